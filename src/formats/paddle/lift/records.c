/* Lifts records one by one, and follows which value each variable holds. */
#include <string.h>

#include "formats/paddle/lift/lifter.h"

const char *source_make_name(Arena *arena, PaddleSource *source, const char *stem, Variable *variable)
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

NodeSource *attach_record(Lifter *lifter, Node *node, const OpRecord *record)
{
    NodeSource *node_source = ARENA_NEW(lifter->arena, NodeSource);
    node_source->record = record;
    node->source = node_source;
    node->type = record->type;
    return node_source;
}

static Variables flatten_slots(Arena *arena, const Slots *slots)
{
    Variables all = {0};
    for (size_t i = 0; i < slots->count; i++)
        for (size_t j = 0; j < slots->items[i].variables.count; j++)
            VECTOR_PUSH(arena, &all, slots->items[i].variables.items[j]);
    return all;
}

bool touches_changing_storage(Lifter *lifter, const OpRecord *record)
{
    Variables read = flatten_slots(lifter->scratch, &record->inputs);
    for (size_t i = 0; i < read.count; i++) {
        const Storage *storage = read.items[i] ? storage_of(lifter, read.items[i]) : NULL;
        if (storage && (storage->is_volatile || storage->writes != state_of(lifter, read.items[i])->writes_seen))
            return true;
    }
    return false;
}

void fix_variable(Lifter *lifter, Variable *variable)
{
    variable->is_shared = true;
    state_of(lifter, variable)->is_fixed = true;
}

/* An operator that we do not know may add to what its output already holds. */
static void capture_overwritten_outputs(Lifter *lifter, OpRecord *record)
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

static Status read_opaque_operands(Lifter *lifter, const OpRecord *record, Values *operands)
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

static uint64_t hash_attributes(const OpRecord *record)
{
    uint64_t sum = 0; /* their order means nothing */
    for (size_t i = 0; i < record->attributes.count; i++) {
        const Attribute *attribute = &record->attributes.items[i];
        if (name_in(attribute->name, ORIGIN_ATTRIBUTES))
            continue;
        uint64_t hash = hash_bytes(0, attribute->name, strlen(attribute->name));
        if (attribute->text)
            hash = hash_bytes(hash, attribute->text, strlen(attribute->text));
        sum += hash_bytes(hash, attribute->floats, (size_t)attribute->count * sizeof(double));
    }
    return sum;
}

/* Its blocks are not lifted: they are saved as they are, so the variables that they name are fixed. */
static Status lift_opaque(Lifter *lifter, OpRecord *record, Graph *graph, Node **node)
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
    (*node)->has_effect = !is_read || record->blocks.count || name_in(record->type, "print py_func");
    return STATUS_OK;
}

/* The operand now holds the result, and its views hold something that no value describes. */
static void note_in_place_write(Lifter *lifter, const OpRecord *record, const Node *node)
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

static Status lift_record(Lifter *lifter, OpRecord *record, Graph *graph)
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

Status lift_records(Lifter *lifter, const Block *block, size_t count, Graph *graph)
{
    for (size_t i = 0; i < count; i++) {
        OpRecord *record = block->records.items[i];
        if (block->parent || !is_interface(record))
            TRY_AT(lifter->diag, lift_record(lifter, record, graph), "%s", record_label(lifter->scratch, record));
    }
    return STATUS_OK;
}
