/* Loops and conditions, whose state PIR passes as values. */
#include <string.h>

#include "formats/paddle/convert/to_pir/to_pir.h"

static void push_slot(Translator *t, Slots *slots, Variable *variable)
{
    Slot slot = {""};
    VECTOR_PUSH(t->arena, &slot.variables, variable);
    VECTOR_PUSH(t->arena, slots, slot);
}

/* Before its first write a variable holds something that a valid program never looks at. */
static void push_values(Translator *t, Slots *slots, const Variables *sources)
{
    for (size_t i = 0; i < sources->count; i++) {
        const Variable *source = sources->items[i];
        int64_t ones[MAX_RANK];
        IntList shape = {ones, t->ranks[source->index]};
        for (int axis = 0; axis < shape.count; axis++)
            ones[axis] = 1;
        Variable *value = current_of(t, source);
        push_slot(t, slots, value ? value : append_fill(t, source->type.dtype, shape, 0, PLACE_ANYWHERE));
    }
}

static void enter_block(Translator *t, OpRecord *record)
{
    t->block = blank_block(t->arena, t->program, t->block, record);
}

/* |condition| is NULL for a branch. */
static void leave_block(Translator *t, const Variable *condition, const Variables *yielded)
{
    OpRecord *yield = start_record(t, "2.yield", current_of(t, condition));
    push_values(t, &yield->inputs, yielded);
    append_record(t, yield);
    t->block = t->block->parent;
}

static void finish_control(Translator *t, OpRecord *record, const Variables *results)
{
    for (size_t i = 0; i < results->count; i++)
        push_slot(t, &record->outputs, add_successor(t, results->items[i]));
    append_record(t, record);
}

/* Lifting has listed what the block writes. PIR's blocks write arrays where they are. */
static const Variables *tensor_state_of(Translator *t, const OpRecord *record)
{
    const Variables *written = &record->outputs.items[record->outputs.count - 1].variables;
    Variables *tensors = ARENA_NEW(t->arena, Variables);
    for (size_t i = 0; i < written->count; i++)
        if (!written->items[i]->is_array)
            VECTOR_PUSH(t->arena, tensors, written->items[i]);
    return tensors;
}

static void put_loop(Translator *t, const OpRecord *from)
{
    const Variables *state = tensor_state_of(t, from);
    const Variable *condition = slot_single(&from->inputs, "Condition");
    OpRecord *record = start_record(t, "while", current_of(t, condition));
    push_values(t, &record->inputs, state);
    enter_block(t, record);
    for (size_t i = 0; i < state->count; i++) {
        Variable *argument = add_successor(t, state->items[i]);
        argument->id = -++t->argument_count;
        VECTOR_PUSH(t->arena, &t->block->arguments, argument);
    }
    translate_records(t, from->blocks.items[0], from->blocks.items[0]->records.count);
    leave_block(t, condition, state);
    finish_control(t, record, state);
}

/* The branch that the source lacks passes on what the variables held before. */
static void put_condition(Translator *t, const OpRecord *from)
{
    const Variables *state = tensor_state_of(t, from);
    Variable **before = ARENA_ARRAY(t->arena, Variable *, state->count);
    for (size_t i = 0; i < state->count; i++)
        before[i] = current_of(t, state->items[i]);
    OpRecord *record = start_record(t, "if", current_of(t, slot_single(&from->inputs, "Cond")));
    enter_block(t, record);
    translate_records(t, from->blocks.items[0], from->blocks.items[0]->records.count);
    leave_block(t, NULL, state);
    for (size_t i = 0; i < state->count; i++)
        t->current[state->items[i]->index] = before[i];
    enter_block(t, record);
    leave_block(t, NULL, state);
    finish_control(t, record, state);
}

static void put_choice(Translator *t, const OpRecord *from)
{
    Variable *mask = current_of(t, slot_single(&from->inputs, "Mask"));
    OpRecord *record = start_record(t, "if", append_cast(t, mask, DTYPE_BOOL));
    Variable **choices = slot_find(&from->inputs, "X")->variables.items;
    for (int i = 1; i >= 0; i--) { /* the branch for true comes first */
        enter_block(t, record);
        leave_block(t, NULL, &(Variables){&choices[i], 1, 1});
    }
    finish_control(t, record, &slot_find(&from->outputs, "Out")->variables);
}

bool put_pir_control_flow(Translator *t, const OpRecord *record)
{
    if (!strcmp(record->type, "while"))
        put_loop(t, record);
    else if (!strcmp(record->type, "conditional_block"))
        put_condition(t, record);
    else if (!strcmp(record->type, "select_input"))
        put_choice(t, record);
    else
        return false;
    return true;
}
