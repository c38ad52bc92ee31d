/* What translating a program takes in either direction. */
#include <stdlib.h>
#include <string.h>

#include "formats/paddle/convert/convert.h"
#include "formats/paddle/convert/translator.h"

static const Destination *destination_of(const Translator *t)
{
    return makes_pir(t) ? &pir_destination : &program_desc_destination;
}

static void add_once(Arena *arena, Strings *types, const char *type)
{
    for (size_t i = 0; i < types->count; i++)
        if (!strcmp(types->items[i], type))
            return;
    VECTOR_PUSH(arena, types, type);
}

/* Without the underscore by which PIR marks an operator that works in place. */
static const char *plain_type(Arena *arena, const char *type)
{
    size_t length = strlen(type);
    return length && type[length - 1] == '_' ? arena_printf(arena, "%.*s", (int)length - 1, type) : type;
}

static void put_attributes(Translation *tr)
{
    ProgramFormat format = tr->t->program->format;
    for (const Setting *setting = tr->row->settings; setting->usual; setting++)
        if (setting->names[format])
            put_attribute(tr->t, tr->to, setting->names[format], setting->types[format], setting_value(tr, setting));
}

/* An output that the source leaves out, or that nothing may read. */
static Variable *add_spare_output(Translation *tr, const char *name, const Variable *source)
{
    if (source && source->type.kind == TYPE_TENSOR && dtype_code(source->type.dtype) >= 0)
        return add_variable(tr->t, NULL, source->type);
    if (name_in(name, "Mask ReserveSpace Reserve DropoutState"))
        return add_vector(tr->t, DTYPE_U8, -1);
    return add_vector(tr->t, name_in(name, "Index NmsRoisNum OutIndex") ? DTYPE_I32 : DTYPE_F32, -1);
}

/* Adds the output slot |name|. |from| is the source's, or NULL. */
static void put_result_slot(Translation *tr, const char *name, const Slot *from)
{
    Translator *t = tr->t;
    const Signature *signature = tr->signatures[FORMAT_PIR];
    Slot slot = {name, makes_pir(t) && name_in(name, signature->output_list) ? SLOT_LIST : SLOT_PLAIN};
    size_t count = from ? from->variables.count : 1;
    for (size_t i = 0; i < count; i++) {
        const Variable *source = from ? from->variables.items[i] : NULL;
        bool is_result = source && source->type.kind == TYPE_TENSOR && name_in(name, signature_outputs(signature));
        Variable *variable = is_result ? add_successor(t, source) : add_spare_output(tr, name, source);
        VECTOR_PUSH(t->arena, &slot.variables, variable);
    }
    VECTOR_PUSH(t->arena, &tr->to->outputs, slot);
}

/* NULL past the last. */
static const char *output_name(const Translation *tr, int index)
{
    if (tr->row->outputs)
        return name_at(tr->t->arena, tr->row->outputs, index);
    return signature_pir_output(tr->t->arena, tr->signatures[FORMAT_PIR], index);
}

/* ProgramDesc's outputs are found by name, and PIR's by position. */
static void put_results(Translation *tr)
{
    const Slots *outputs = &tr->from->outputs;
    const char *name;
    for (int i = 0; (name = output_name(tr, i)); i++) {
        if (makes_pir(tr->t))
            put_result_slot(tr, name, slot_find(outputs, name));
        else
            put_result_slot(tr, name, (size_t)i < outputs->count ? &outputs->items[i] : NULL);
    }
}

/* The first operand of an operator that works in place holds its result from here on. */
static void note_overwritten_operand(Translator *t, const OpRecord *record)
{
    const Variable *operand = variable_at(&record->inputs, 0);
    if (operand && !normalizes_with_stored_statistics(record))
        t->current[operand->index] = current_of(t, variable_at(&record->outputs, 0));
}

static bool translate_operator(Translator *t, const OpRecord *record)
{
    const Destination *destination = destination_of(t);
    ProgramFormat from = t->source->program.format;
    ProgramFormat to = t->program->format;
    const char *type = plain_type(t->arena, record->type);
    const char *other = destination->choose_type ? destination->choose_type(record) : NULL;
    Translation tr = {t, record, .row = find_counterpart(t->arena, from, type, &other)};
    if (!tr.row || passes_array(t->arena, record))
        return false;
    tr.signatures[from] = name_map_get(&t->signatures[from], type);
    tr.signatures[to] = name_map_get(&t->signatures[to], plain_type(t->arena, other));
    if (!tr.signatures[from] || !tr.signatures[to])
        return false;
    tr.to = start_record(t, other, NULL);
    put_attributes(&tr);
    if (!destination->put_operands(&tr))
        return false;
    put_results(&tr);
    if (!put_channels_first(&tr))
        return false;
    for (const Adjustment *adjustment = destination->adjustments; adjustment->types; adjustment++)
        if (name_in(type, adjustment->types) && !adjustment->adjust(&tr))
            return false;
    append_record(t, tr.to);
    if (tr.afterwards)
        append_record(t, tr.afterwards);
    if (type != record->type)
        note_overwritten_operand(t, record);
    return true;
}

/* Its results stand in, so that all else that cannot be translated is found too. */
static void refuse(Translator *t, const OpRecord *record)
{
    add_once(t->arena, t->refused, record->type);
    for (size_t i = 0; i < record->outputs.count; i++)
        for (size_t j = 0; j < record->outputs.items[i].variables.count; j++)
            if (record->outputs.items[i].variables.items[j])
                add_successor(t, record->outputs.items[i].variables.items[j]);
}

static bool is_node_of(const void *node, const void *record)
{
    return ((const NodeSource *)((const Node *)node)->source)->record == record;
}

const Node *node_of(const Translator *t, const OpRecord *record)
{
    return table_find(&t->nodes, hash_mix(0, (uintptr_t)record), is_node_of, record);
}

/* PIR's views have none. */
static bool gives_xshape(const Node *node)
{
    const NodeSource *source = node->source;
    const Variable *xshape = source ? slot_single(&source->record->outputs, "XShape") : NULL;
    const Value *last = xshape && node->output_count > 1 ? node->outputs[node->output_count - 1] : NULL;
    return last && last->source == xshape;
}

static bool is_untranslatable(const Node *node)
{
    return node && (node->op.kind == OP_OPAQUE || gives_xshape(node));
}

/* False when it reads a result that a translated record lacks. */
static bool reads_only_known_variables(const Translator *t, const OpRecord *record)
{
    for (size_t i = 0; i < record->inputs.count; i++) {
        const Variables *variables = &record->inputs.items[i].variables;
        for (size_t j = 0; j < variables->count; j++)
            if (!variables->items[j] || (!current_of(t, variables->items[j]) && !variables->items[j]->is_unstored))
                return false;
    }
    return true;
}

static bool translate_record(Translator *t, const OpRecord *record)
{
    if (is_untranslatable(node_of(t, record)))
        return false;
    if (!record->blocks.count && !reads_only_known_variables(t, record))
        return false;
    return translate_array_record(t, record) || destination_of(t)->put_control_flow(t, record) ||
           translate_operator(t, record);
}

void translate_records(Translator *t, const Block *block, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const OpRecord *record = block->records.items[i];
        if (!block->parent && name_in(record->type, INPUT_OPERATORS " fetch"))
            continue;
        if (!translate_record(t, record))
            refuse(t, record);
    }
}

static void put_parameters(Translator *t)
{
    const Variables *variables = &t->source->program.variables;
    for (size_t i = 0; i < variables->count; i++) {
        const Variable *source = variables->items[i];
        if (!source->is_parameter)
            continue;
        Variable *parameter = add_successor(t, source);
        parameter->is_parameter = true;
        parameter->tensor = source->tensor;
        parameter->stored = source->stored;
        parameter->stored_size = source->stored_size;
        if (source->tensor)
            parameter->type = declare_tensor(t->arena, source->type.dtype, source->tensor->dims, source->tensor->rank);
        if (!makes_pir(t))
            parameter->raw = blank_declaration(t->arena, VARIABLE_PARAMETER);
    }
}

static void note_rank(void *context, Value *value)
{
    Translator *t = context;
    if (value->source && value->meta.ranked)
        t->ranks[((const Variable *)value->source)->index] = value->meta.rank;
}

static void note_node(void *context, Node *node)
{
    Translator *t = context;
    const NodeSource *source = node->source;
    if (source && !node_of(t, source->record))
        table_insert(t->arena, &t->nodes, hash_mix(0, (uintptr_t)source->record), node);
    if (is_untranslatable(node))
        add_once(t->arena, t->refused, node->type);
}

/* The other format could not declare them. */
static void refuse_unknown_inputs(Translator *t)
{
    for (size_t i = 0; i < t->source->feeds.count; i++) {
        const Declared *type = &variable_at(&t->source->feeds.items[i]->outputs, 0)->type;
        if (type->kind != TYPE_TENSOR || dtype_code(type->dtype) < 0)
            add_once(t->arena, t->refused, t->source->feeds.items[i]->type);
    }
}

/* A value of PIR is named by its id, and a name that two models share must denote the same tensor. */
static int64_t last_id_among_names(const Variables *variables)
{
    int64_t last = 0;
    for (size_t i = 0; i < variables->count; i++) {
        int64_t id = variables->items[i]->name[0] == '%' ? strtoll(variables->items[i]->name + 1, NULL, 10) : 0;
        last = id > last && id < INT32_MAX / 2 ? id : last;
    }
    return last;
}

Status translate_program(Diag *diag, const Model *model, PaddleProgram *program, Strings *refused)
{
    Arena *arena = model->arena;
    const PaddleSource *source = model->source;
    const Variables *variables = &source->program.variables;
    TRY(blank_program(arena, diag, source->program.format == FORMAT_PIR ? FORMAT_PROGRAM_DESC : FORMAT_PIR, program));
    program->last_id = last_id_among_names(variables);
    Translator t = {arena, source, program, program->main, .refused = refused};
    t.signatures[FORMAT_PROGRAM_DESC] = signatures_index(arena, FORMAT_PROGRAM_DESC);
    t.signatures[FORMAT_PIR] = signatures_index(arena, FORMAT_PIR);
    t.current = ARENA_ARRAY(arena, Variable *, variables->count);
    t.ranks = ARENA_ARRAY(arena, int, variables->count);
    for (size_t i = 0; i < variables->count; i++)
        t.ranks[i] = variables->items[i]->type.rank;
    graph_walk_values(model->graph, note_rank, &t);
    graph_walk(model->graph, note_node, &t);
    refuse_unknown_inputs(&t);

    put_parameters(&t);
    destination_of(&t)->put_inputs(&t);
    put_arrays(&t);
    translate_records(&t, source->program.main, source->program.main->records.count);
    if (!refused->count)
        destination_of(&t)->put_outputs(&t);
    return STATUS_OK;
}

static void note_opaque_type(void *types, Node *node)
{
    if (node->op.kind == OP_OPAQUE)
        add_once(node->graph->model->arena, types, node->type);
}

void list_opaque_types(const Model *model, Strings *types)
{
    graph_walk(model->graph, note_opaque_type, types);
}

static void forget_value_list(void *context, Node *node)
{
    (void)context;
    if (node->op.kind == OP_CONSTANT && name_in(node->type, "assign_value"))
        node->source = NULL;
}

void forget_value_lists(Graph *graph)
{
    graph_walk(graph, forget_value_list, NULL);
}
