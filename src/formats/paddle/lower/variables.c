/* Gives each value a variable. Most get one of their own. Loop state shares one, so a value that is still needed when
 * its variable is written again is copied away first. */
#include <string.h>

#include "formats/paddle/lower/lowerer.h"

OpRecord *new_record(Lowerer *lowerer, const char *legacy_type, const char *pir_type)
{
    OpRecord *record = ARENA_NEW(lowerer->arena, OpRecord);
    record->type = lowers_to_pir(lowerer) ? pir_type : legacy_type;
    return record;
}

Variable *finish_record(Lowerer *lowerer, OpRecord *record, Variable *result)
{
    slot_set(lowerer->arena, &record->outputs, "Out", result);
    VECTOR_PUSH(lowerer->arena, &lowerer->block->records, record);
    return result;
}

void emit_copy(Lowerer *lowerer, Variable *from, Variable *to)
{
    OpRecord *record = new_record(lowerer, "assign", "assign");
    slot_set(lowerer->arena, &record->inputs, "X", from);
    finish_record(lowerer, record, to);
}

/* The open block that stands for one of the source's, or for the nearest around it when a rule has dissolved that. */
static Block *counterpart_of(const Lowerer *lowerer, const Block *source)
{
    for (; source->parent; source = source->parent)
        for (Block *block = lowerer->block; block; block = block->parent)
            if (block->raw == source->raw)
                return block;
    return lowerer->program->main;
}

static Variable *declare_copy(Lowerer *lowerer, const Variable *variable)
{
    Block *block = counterpart_of(lowerer, variable->block);
    Variable *copy = variable_create(lowerer->arena, lowerer->program, block, variable->name);
    size_t index = copy->index;
    *copy = *variable;
    copy->index = index;
    copy->block = block;
    return copy;
}

Variable *carry_variable(Lowerer *lowerer, const Variable *variable)
{
    if (variable && !lowerer->copies[variable->index])
        lowerer->copies[variable->index] = declare_copy(lowerer, variable);
    return variable ? lowerer->copies[variable->index] : NULL;
}

Variable *new_variable(Lowerer *lowerer, const char *name, Declared type)
{
    while (!name) {
        name = arena_printf(lowerer->arena, "refold.tmp_%d", lowerer->name_count++);
        if (name_map_get(&lowerer->source->variables, name))
            name = NULL;
    }
    Variable *variable = variable_create(lowerer->arena, lowerer->program, lowerer->block, name);
    variable->id = ++lowerer->program->last_id;
    variable->type = type;
    variable->retyped = true;
    return variable;
}

/* Where inference knows no rank, |recorded| is all that there is. It may be NULL. */
static Declared inferred_type(Lowerer *lowerer, const Meta *meta, const Declared *recorded)
{
    DType dtype = meta->dtype != DTYPE_UNKNOWN || !recorded ? meta->dtype : recorded->dtype;
    int recorded_rank = recorded && recorded->ranked ? recorded->rank : 1;
    int rank = meta->ranked ? meta->rank : recorded_rank;
    int64_t dims[MAX_RANK];
    for (int i = 0; i < rank; i++) {
        Dim dim = meta->ranked ? dim_simplify(lowerer->model->dims, meta->dims[i]) : dim_constant(-1);
        dims[i] = dim_is_constant(dim) ? dim.offset : -1;
    }
    return declare_tensor(lowerer->arena, dtype, dims, rank);
}

const Variable *home_of(const Lowerer *lowerer, const Value *value)
{
    const Variable *variable = value->name ? name_map_get(&lowerer->source->variables, value->name) : NULL;
    return variable && variable->is_shared ? variable : NULL;
}

void occupy(Lowerer *lowerer, const Variable *shared, const Value *value)
{
    lowerer->occupants[shared->index] = value;
    if (value)
        lowerer->locations[value->id] = carry_variable(lowerer, shared);
}

/* A value that kept its name is the tensor that the file described, so it keeps that description too. */
Variable *define_value(Lowerer *lowerer, const Value *value)
{
    const Variable *named = name_map_get(&lowerer->source->variables, value->name);
    Variable *variable;
    if (named && (named->is_shared || (!strcmp(named->name, value->name) && !lowerer->copies[named->index]))) {
        variable = carry_variable(lowerer, named);
        bool is_stale = lowerer->inputs_changed && named->type.kind == TYPE_TENSOR && !named->is_parameter;
        if (!named->raw || (is_stale && dtype_code(named->type.dtype) >= 0)) {
            variable->type = inferred_type(lowerer, named->is_shared ? &(Meta){0} : &value->meta, &named->type);
            variable->retyped = true;
        }
        if (named->is_shared)
            occupy(lowerer, named, value);
    } else {
        const char *name = named && !strcmp(named->name, value->name) ? NULL : value->name;
        variable = new_variable(lowerer, name, inferred_type(lowerer, &value->meta, named ? &named->type : NULL));
    }
    return lowerer->locations[value->id] = variable;
}

/* A reader outside the graph of |node| was seen to when the lowering entered that graph. */
bool is_live(const Value *value, const Node *node, unsigned liveness)
{
    FOR_EACH_USE (use, value) {
        const Node *reader = use->node;
        if (reader->op.kind == OP_PACK) { /* its readers read the members themselves */
            if (is_live(reader->outputs[0], node, liveness))
                return true;
            continue;
        }
        while (reader && reader->graph != node->graph)
            reader = reader->graph->owner;
        unsigned place = use->node == node ? LIVE_IN_OPERANDS : LIVE_IN_BODIES;
        if ((reader == node && liveness & place) || (reader && reader->order > node->order))
            return true;
    }
    return false;
}

void vacate(Lowerer *lowerer, const Variable *shared, const Node *node, unsigned liveness)
{
    Variable *variable = carry_variable(lowerer, shared);
    const Value *occupant = lowerer->occupants[shared->index];
    if (!occupant || !is_live(occupant, node, liveness))
        return;
    Variable *saved = new_variable(lowerer, NULL, inferred_type(lowerer, &occupant->meta, &variable->type));
    emit_copy(lowerer, variable, saved);
    lowerer->locations[occupant->id] = saved;
    lowerer->occupants[shared->index] = NULL;
}

static bool reads_variable(const OpRecord *record, const Variable *variable)
{
    for (size_t i = 0; i < record->inputs.count; i++)
        for (size_t j = 0; j < record->inputs.items[i].variables.count; j++)
            if (record->inputs.items[i].variables.items[j] == variable)
                return true;
    return false;
}

/* Only an operator that the file already ran in place may write over its operand. */
void vacate_outputs(Lowerer *lowerer, const Node *node)
{
    const NodeSource *node_source = node->source;
    for (int i = 0; i < node->output_count; i++) {
        const Variable *home = node->outputs[i] ? home_of(lowerer, node->outputs[i]) : NULL;
        if (home && !node->outputs[i]->overwritten)
            vacate(lowerer, home, node,
                   node_source && reads_variable(node_source->record, home) ? 0 : LIVE_IN_OPERANDS);
    }
}
