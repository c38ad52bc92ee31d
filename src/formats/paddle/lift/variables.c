/* Follows which value each variable holds. */
#include "formats/paddle/lift/lifter.h"

Status read_variable(Lifter *lifter, const Variable *variable, Value **value)
{
    *value = variable ? contents_of(lifter, variable)->current : NULL;
    if (variable && !*value && variable->type.kind == TYPE_TENSOR)
        return FAIL(lifter->diag, STATUS_BAD_MODEL, "reads '%s', which nothing has written", variable->name);
    return STATUS_OK;
}

void set_current(Lifter *lifter, const Variable *variable, Value *value)
{
    contents_of(lifter, variable)->current = value;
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

void attach_record(Lifter *lifter, Node *node, const OpRecord *record)
{
    node->source = arena_copy(lifter->arena, &(NodeSource){record}, sizeof(NodeSource));
    node->type = record->type;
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

static void collect_outer(Lifter *lifter, const Block *body, const Block *block, bool written, Variables *found)
{
    for (size_t i = 0; i < block->records.count; i++) {
        const OpRecord *record = block->records.items[i];
        const Slots *slots = written ? &record->outputs : &record->inputs;
        for (size_t j = 0; j < slots->count; j++) {
            for (size_t k = 0; k < slots->items[j].variables.count; k++) {
                Variable *variable = slots->items[j].variables.items[k];
                if (!variable || block_encloses(body, variable->block) ||
                    state_of(lifter, variable)->mark == lifter->last_mark)
                    continue;
                if (written && (!variable->is_shared || is_idle_write(record, variable)))
                    continue;
                state_of(lifter, variable)->mark = lifter->last_mark;
                VECTOR_PUSH(lifter->arena, found, variable);
            }
        }
        for (size_t j = 0; j < record->blocks.count; j++)
            collect_outer(lifter, body, record->blocks.items[j], written, found);
    }
}

Slot outer_variables(Lifter *lifter, const OpRecord *record, bool written)
{
    Slot slot = {.name = "", .kind = SLOT_CAPTURED};
    lifter->last_mark++;
    for (size_t i = 0; i < record->blocks.count; i++)
        collect_outer(lifter, record->blocks.items[i], record->blocks.items[i], written, &slot.variables);
    return slot;
}
