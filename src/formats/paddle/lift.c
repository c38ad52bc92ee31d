#include <string.h>

#include "formats/paddle/lifter.h"

const char *source_make_name(Arena *arena, Source *source, const char *stem, Variable *variable)
{
    const char *name;
    do
        name = arena_printf(arena, "%s.%u_%08x", stem, ++source->name_count, source->stamp);
    while (name_map_get(&source->variables, name));
    if (variable)
        name_map_set(arena, &source->variables, name, variable);
    return name;
}

Status read_variable(Lifter *lifter, const Variable *variable, Value **value)
{
    *value = variable ? state_of(lifter, variable)->current : NULL;
    if (variable && !*value && variable->type.kind == TYPE_TENSOR)
        return FAIL(lifter->diag, STATUS_BAD_MODEL, "reads '%s', which nothing has written", variable->name);
    return STATUS_OK;
}

static void set_current(Lifter *lifter, const Variable *variable, Value *value)
{
    state_of(lifter, variable)->current = value;
    state_of(lifter, variable)->writes_seen = storage_of(lifter, variable)->writes;
}

void bind_variable(Lifter *lifter, Variable *variable, Value *value)
{
    value->source = variable;
    /* ProgramDesc leaves the dims empty for what it never inferred. */
    if (variable->type.rank > 0 || lifts_pir(lifter) || value->kind != VALUE_RESULT)
        value->declared = state_of(lifter, variable)->writes > 1 ? NULL : &variable->type;
    VECTOR_PUSH(lifter->scratch, &lifter->values, value);
    set_current(lifter, variable, value);
}

const char *name_write(Lifter *lifter, Variable *variable)
{
    if (state_of(lifter, variable)->writes <= 1 && !variable->is_shared)
        return variable->name;
    return source_make_name(lifter->arena, lifter->source, variable->name, variable);
}

void write_variable(Lifter *lifter, Node *node, int index, Variable *variable)
{
    if (variable)
        bind_variable(lifter, variable, node_add_output(node, index, name_write(lifter, variable)));
}

Spelling *attach_record(Lifter *lifter, Node *node, const Record *record)
{
    Spelling *spelling = ARENA_NEW(lifter->arena, Spelling);
    spelling->record = record;
    node->source = spelling;
    node->type = record->type;
    return spelling;
}

static Variables flatten_slots(Arena *arena, const Slots *slots)
{
    Variables all = {0};
    for (size_t i = 0; i < slots->count; i++)
        for (size_t j = 0; j < slots->items[i].variables.count; j++)
            VECTOR_PUSH(arena, &all, slots->items[i].variables.items[j]);
    return all;
}

/* Whether the record reads or writes elements that change behind the back of the variable's current value. */
static bool touches_changing_storage(Lifter *lifter, const Record *record)
{
    Variables read = flatten_slots(lifter->scratch, &record->inputs);
    for (size_t i = 0; i < read.count; i++) {
        const Storage *storage = read.items[i] ? storage_of(lifter, read.items[i]) : NULL;
        if (storage && (storage->is_volatile || storage->writes != state_of(lifter, read.items[i])->writes_seen))
            return true;
    }
    return false;
}

static void fix_variable(Lifter *lifter, Variable *variable)
{
    variable->is_shared = true;
    state_of(lifter, variable)->is_fixed = true;
}

/* An operator that we do not know may add to what its output already holds. */
static void capture_overwritten_outputs(Lifter *lifter, Record *record)
{
    Variables written = flatten_slots(lifter->scratch, &record->outputs);
    Slot earlier = {.name = "", .kind = SLOT_CAPTURED};
    for (size_t i = 0; i < written.count; i++) {
        Variable *variable = written.items[i];
        if (variable && (state_of(lifter, variable)->writes > 1 || variable->is_shared || variable->is_parameter)) {
            fix_variable(lifter, variable);
            VECTOR_PUSH(lifter->arena, &earlier.variables, variable);
        }
    }
    VECTOR_PUSH(lifter->arena, &record->inputs, earlier);
}

static Status read_opaque_operands(Lifter *lifter, const Record *record, Values *operands)
{
    for (size_t i = 0; i < record->inputs.count; i++) {
        const Slot *slot = &record->inputs.items[i];
        for (size_t j = 0; j < slot->variables.count; j++) {
            Variable *variable = slot->variables.items[j];
            Value *value = variable ? state_of(lifter, variable)->current : NULL;
            if (variable && record->blocks.count)
                fix_variable(lifter, variable);
            else if (slot->kind != SLOT_CAPTURED && strcmp(slot->name, "XShape") != 0)
                TRY(read_variable(lifter, variable, &value));
            VECTOR_PUSH(lifter->scratch, operands, value);
        }
    }
    return STATUS_OK;
}

static uint64_t hash_attributes(const Record *record)
{
    uint64_t sum = 0; /* their order means nothing */
    for (size_t i = 0; i < record->attributes.count; i++) {
        const Attribute *attribute = &record->attributes.items[i];
        if (word_in(attribute->name, ORIGIN_ATTRIBUTES))
            continue;
        uint64_t hash = hash_bytes(0, attribute->name, strlen(attribute->name));
        if (attribute->text)
            hash = hash_bytes(hash, attribute->text, strlen(attribute->text));
        sum += hash_bytes(hash, attribute->floats, (size_t)attribute->count * sizeof(double));
    }
    return sum;
}

/* Its blocks are not lifted: they are saved as they are, so the variables that they name are fixed. */
static Status lift_opaque(Lifter *lifter, Record *record, Graph *graph, Node **node)
{
    capture_outer_variables(lifter, record);
    capture_overwritten_outputs(lifter, record);
    Values operands = {0};
    TRY(read_opaque_operands(lifter, record, &operands));
    Variables written = flatten_slots(lifter->scratch, &record->outputs);
    *node = node_create(graph->result, &(Op){OP_OPAQUE}, operands.items, (int)operands.count, (int)written.count);
    attach_record(lifter, *node, record);
    (*node)->attribute_hash = hash_attributes(record);
    bool is_read = false;
    for (size_t i = 0; i < written.count; i++) {
        write_variable(lifter, *node, (int)i, written.items[i]);
        is_read |= written.items[i] && state_of(lifter, written.items[i])->reads;
    }
    (*node)->has_effect = !is_read || record->blocks.count || word_in(record->type, "print py_func");
    return STATUS_OK;
}

/* The operand now holds the result, and its views hold something that no value describes. */
static void note_in_place_write(Lifter *lifter, const Record *record, const Node *node)
{
    Variables read = flatten_slots(lifter->scratch, &record->inputs);
    Variables written = flatten_slots(lifter->scratch, &record->outputs);
    for (size_t i = 0; i < read.count && (i == 0 || node->op.kind == OP_OPAQUE); i++)
        storage_of(lifter, read.items[i])->writes++;
    for (size_t i = 0; i < written.count; i++)
        set_current(lifter, written.items[i], state_of(lifter, written.items[i])->current);
    if (read.count && node->op.kind != OP_OPAQUE)
        set_current(lifter, read.items[0], node_output(node, 0));
}

static Status lift_record(Lifter *lifter, Record *record, Graph *graph)
{
    bool is_predictable = !touches_changing_storage(lifter, record), lifted = false;
    if (is_predictable && record->blocks.count)
        TRY(lift_control(lifter, record, graph, &lifted));
    if (lifted)
        return STATUS_OK;
    Node *node = is_predictable && !record->blocks.count ? decode_record(lifter, record, graph) : NULL;
    if (!node)
        TRY(lift_opaque(lifter, record, graph, &node));
    if (writes_in_place(lifter, record))
        note_in_place_write(lifter, record, node);
    return STATUS_OK;
}

static bool is_interface(const Record *record)
{
    return word_in(record->type, INPUT_OPERATORS " fetch");
}

Status lift_records(Lifter *lifter, const Block *block, size_t count, Graph *graph)
{
    for (size_t i = 0; i < count; i++) {
        Record *record = block->records.items[i];
        if (block->parent || !is_interface(record))
            TRY_AT(lifter->diag, lift_record(lifter, record, graph), "%s", record_label(lifter->scratch, record));
    }
    return STATUS_OK;
}

static Variable *only_variable(const Slots *slots)
{
    bool present = slots->count == 1 && slots->items[0].kind == SLOT_PLAIN && slots->items[0].variables.count == 1;
    return present ? slots->items[0].variables.items[0] : NULL;
}

/* The records of those types, in the order of their "col" attributes. PIR's inputs have none, and keep their order. */
static Status order_by_column(Lifter *lifter, const char *types, const Record ***ordered, size_t *count)
{
    const Block *main = lifter->source->program.main;
    *count = 0;
    for (size_t i = 0; i < main->records.count; i++)
        *count += word_in(main->records.items[i]->type, types);
    *ordered = ARENA_ARRAY(lifter->arena, const Record *, *count);
    for (size_t i = 0, position = 0; i < main->records.count; i++) {
        const Record *record = main->records.items[i];
        if (!word_in(record->type, types))
            continue;
        uint64_t column = (uint64_t)attribute_int(record, "col", (int64_t)position++);
        if (column >= *count || (*ordered)[column])
            return FAIL(lifter->diag, STATUS_BAD_MODEL, "the %s operators are not numbered from 0 to %zu", record->type,
                        *count - 1);
        bool has_operand = !lifts_pir(lifter) || !strcmp(record->type, "fetch");
        if (!only_variable(&record->outputs) || record->blocks.count ||
            (has_operand ? !only_variable(&record->inputs) : record->inputs.count > 0))
            return FAIL(lifter->diag, STATUS_BAD_MODEL, "a %s operator does not name one variable", record->type);
        (*ordered)[column] = record;
    }
    return STATUS_OK;
}

/* Users know these variables by name. */
static Status claim_name(Lifter *lifter, Variable *variable, const char *name)
{
    const Variable *holder = name_map_get(&lifter->source->variables, name);
    if (holder && holder != variable)
        return FAIL(lifter->diag, STATUS_BAD_MODEL, "two inputs, outputs or parameters are named '%s'", name);
    variable->name = name;
    name_map_set(lifter->arena, &lifter->source->variables, name, variable);
    return STATUS_OK;
}

/* A block may declare a name that another block has too. The later one gives way. */
static Status claim_names(Lifter *lifter)
{
    Source *source = lifter->source;
    const Variables *variables = &source->program.variables;
    for (size_t i = 0; i < variables->count; i++)
        if (variables->items[i]->is_parameter)
            TRY(claim_name(lifter, variables->items[i], variables->items[i]->name));
    for (size_t i = 0; i < source->feeds.count; i++) {
        Variable *variable = only_variable(&source->feeds.items[i]->outputs);
        TRY(claim_name(lifter, variable, attribute_text(source->feeds.items[i], "name", variable->name)));
    }
    for (size_t i = 0; i < source->fetches.count && lifts_pir(lifter); i++) {
        Variable *variable = only_variable(&source->fetches.items[i]->outputs);
        const char *name = attribute_text(source->fetches.items[i], "name", variable->name);
        if (!name_map_get(&source->variables, name))
            TRY(claim_name(lifter, variable, name));
    }
    for (size_t i = 0; i < variables->count; i++) {
        Variable *variable = variables->items[i];
        const Variable *holder = name_map_get(&source->variables, variable->name);
        if (!holder)
            name_map_set(lifter->arena, &source->variables, variable->name, variable);
        else if (holder != variable && !source->program.has_grad_blocks)
            variable->name = source_make_name(lifter->arena, source, variable->name, variable);
    }
    return STATUS_OK;
}

/* Paddle's predictor checks no declared size, and its users rely on that. */
static const Declared *declare_input(Arena *arena, const Declared *type)
{
    Declared *hinted = arena_copy(arena, type, sizeof *type);
    hinted->dims = ARENA_ARRAY(arena, DeclaredDim, type->rank);
    for (int i = 0; i < type->rank; i++)
        hinted->dims[i] = (DeclaredDim){.size = -1, .hint = type->dims[i].size > 0 ? type->dims[i].size : 0};
    return hinted;
}

static Status lift_inputs(Lifter *lifter, Graph *graph)
{
    Source *source = lifter->source;
    for (size_t i = 0; i < source->program.variables.count; i++) {
        Variable *variable = source->program.variables.items[i];
        if (variable->is_parameter)
            bind_variable(lifter, variable, graph_add_constant(graph, variable->name, variable->tensor));
    }
    for (size_t i = 0; i < source->feeds.count; i++) {
        Variable *variable = only_variable(&source->feeds.items[i]->outputs);
        if (state_of(lifter, variable)->current)
            return FAIL(lifter->diag, STATUS_BAD_MODEL, "input '%s' is fed twice, or is a parameter", variable->name);
        Value *input = graph_add_input(graph, variable->name);
        bind_variable(lifter, variable, input);
        input->declared = declare_input(lifter->arena, &variable->type);
        VECTOR_PUSH(lifter->arena, &source->inputs, variable);
    }
    return STATUS_OK;
}

/* PIR's fetch gives the output its name, so it becomes a node. In ProgramDesc the variable's last value takes it. */
static Status lift_output(Lifter *lifter, const Record *fetch, Graph *graph, Value **output)
{
    Variable *variable = only_variable(&fetch->inputs);
    *output = state_of(lifter, variable)->current;
    if (!*output)
        return FAIL(lifter->diag, STATUS_BAD_MODEL, "nothing writes the output '%s'", variable->name);
    if (lifts_pir(lifter)) {
        OpKind kind = touches_changing_storage(lifter, fetch) ? OP_OPAQUE : OP_IDENTITY;
        Node *node = node_create(graph->result, &(Op){kind}, output, 1, 1);
        attach_record(lifter, node, fetch);
        node->pinned = node->implicit = true;
        write_variable(lifter, node, 0, only_variable(&fetch->outputs));
        *output = node->outputs[0];
    } else if ((*output)->kind == VALUE_RESULT) {
        (*output)->name = variable->name;
        /* paddle.jit.load finds an output of such a name only behind its scale. */
        (*output)->producer->pinned |= strstr(variable->name, "save_infer_model/scale_") == variable->name;
        const Value *copied = node_input((*output)->producer, 0);
        if (copied && copied->source &&
            (((const Variable *)copied->source)->is_shared || copied->kind == VALUE_CONSTANT))
            (*output)->producer->pinned |= word_in((*output)->producer->type, "assign scale");
        for (size_t i = 0; i < lifter->source->inputs.count; i++)
            if (lifter->source->inputs.items[i] == variable)
                fix_variable(lifter, variable);
    }
    return STATUS_OK;
}

/* The writer puts back any copy to or from a shared variable that a rule removes, so those are pinned. */
static void mark_value(Lifter *lifter, Value *value)
{
    Variable *variable = (Variable *)value->source;
    const Storage *storage = storage_of(lifter, variable);
    if (storage->is_volatile)
        fix_variable(lifter, variable);
    value->overwritten = state_of(lifter, variable)->is_fixed || may_be_mutated(lifter, variable);
    Node *producer = value->producer;
    if (!producer)
        return;
    producer->has_effect |= value->overwritten;
    const Variable *copied = producer->op.kind == OP_IDENTITY ? node_input(producer, 0)->source : NULL;
    producer->pinned |=
        (variable->is_shared && (copied || producer->op.kind == OP_CONSTANT)) || (copied && copied->is_shared);
}

/* A constant that only served as an attribute is no node of its own. */
static void drop_absorbed_constant(const Lifter *lifter, const Value *value)
{
    Node *producer = value->producer;
    if (producer && producer->graph && !value->use_count && !value->overwritten && producer->output_count == 1 &&
        (producer->op.kind == OP_CONSTANT || producer->op.kind == OP_CONSTANT_OF_SHAPE) &&
        state_of(lifter, value->source)->reads)
        node_remove(producer);
}

Status lift_program(Diag *diag, Model *model)
{
    Source *source = model->source;
    Lifter lifter = {model->arena, arena_create(model->arena), diag, source};
    lifter.states = ARENA_ARRAY(lifter.scratch, VariableState, source->program.variables.count);
    source->signatures = signatures_index(model->arena, source->program.format);
    source->stamp = (uint32_t)hash_bytes(0, source->text.bytes, source->text.size);
    TRY(order_by_column(&lifter, INPUT_OPERATORS, &source->feeds.items, &source->feeds.count));
    TRY(order_by_column(&lifter, "fetch", &source->fetches.items, &source->fetches.count));
    if (!source->fetches.count)
        return FAIL(diag, STATUS_BAD_MODEL, "has no fetch operator, so no outputs; save it as an inference model");
    TRY(claim_names(&lifter));
    survey_program(&lifter);

    Graph *graph = model->graph;
    TRY(lift_inputs(&lifter, graph));
    TRY(lift_records(&lifter, source->program.main, source->program.main->records.count, graph));
    Value **outputs = ARENA_ARRAY(lifter.scratch, Value *, source->fetches.count);
    for (size_t i = 0; i < source->fetches.count; i++)
        TRY(lift_output(&lifter, source->fetches.items[i], graph, &outputs[i]));
    graph_set_outputs(graph, outputs, (int)source->fetches.count);

    for (size_t i = 0; i < lifter.values.count; i++)
        mark_value(&lifter, lifter.values.items[i]);
    protect_fusions(graph);
    for (size_t i = 0; i < lifter.values.count; i++)
        drop_absorbed_constant(&lifter, lifter.values.items[i]);
    arena_destroy(lifter.scratch);
    return STATUS_OK;
}
