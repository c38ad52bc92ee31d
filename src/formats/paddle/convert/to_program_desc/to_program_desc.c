/* ProgramDesc's loops, conditions, inputs and outputs. The writer lists what each block reads and writes. */
#include "formats/paddle/convert/to_program_desc/to_program_desc.h"

#include <string.h>

static Variable *append_copy(Translator *t, Variable *from, Variable *to)
{
    return append_with_result(t, start_record(t, "assign", from), to);
}

static Variable *add_special_variable(Translator *t, const char *name, VariableKind kind)
{
    Variable *variable = add_variable(t, name, (Declared){TYPE_OTHER});
    variable->raw = blank_declaration(t->arena, kind);
    variable->retyped = false;
    return variable;
}

/* Translates |block| as the body of |record|, which then copies what it yields to |targets|. */
static void put_body(Translator *t, OpRecord *record, const Block *block, const Variables *targets)
{
    Block *outer = t->block;
    t->block = blank_block(t->arena, t->program, outer, record);
    translate_records(t, block, block->records.count - 1);
    const Slots *yielded = &block->records.items[block->records.count - 1]->inputs;
    Variable **values = ARENA_ARRAY(t->arena, Variable *, targets->count);
    for (size_t i = 0; i < targets->count; i++) {
        values[i] = current_of(t, variable_at(yielded, i));
        for (size_t earlier = 0; earlier < i; earlier++)
            if (values[i] == targets->items[earlier])
                values[i] = append_copy(t, values[i], add_variable(t, NULL, values[i]->type));
    }
    for (size_t i = 0; i < targets->count; i++)
        if (values[i] && values[i] != targets->items[i])
            append_copy(t, values[i], targets->items[i]);
    t->block = outer;
    slot_get(t->arena, &record->outputs, "Out")->variables = *targets;
    append_record(t, record);
}

/* The condition is written in every trip, even where it stays the same. */
static void put_loop(Translator *t, const OpRecord *from)
{
    const Block *block = from->blocks.items[0];
    Variable *condition = current_of(t, variable_at(&from->inputs, 0));
    condition = append_copy(t, condition, add_variable(t, NULL, condition->type));
    Variables state = {0};
    VECTOR_PUSH(t->arena, &state, condition);
    for (size_t i = 0; i < from->outputs.count; i++) {
        Variable *first = current_of(t, variable_at(&from->inputs, 1 + i));
        Variable *variable = append_copy(t, first, add_successor(t, variable_at(&from->outputs, i)));
        t->current[block->arguments.items[i]->index] = variable;
        VECTOR_PUSH(t->arena, &state, variable);
    }
    OpRecord *record = start_record(t, "while", NULL);
    slot_set(t->arena, &record->inputs, "Condition", condition);
    slot_set(t->arena, &record->outputs, "StepScopes", add_special_variable(t, NULL, VARIABLE_SCOPES));
    attribute_set_int(t->arena, record, "is_test", ATTRIBUTE_BOOL, true);
    put_body(t, record, block, &state);
}

static Variables put_branch(Translator *t, const OpRecord *from, size_t index, Variable *condition)
{
    Variables results = {0};
    for (size_t i = 0; i < from->outputs.count; i++)
        VECTOR_PUSH(t->arena, &results, add_variable(t, NULL, variable_at(&from->outputs, i)->type));
    OpRecord *record = start_record(t, "conditional_block", NULL);
    slot_set(t->arena, &record->inputs, "Cond", condition);
    slot_set(t->arena, &record->outputs, "Scope", add_special_variable(t, NULL, VARIABLE_SCOPES));
    attribute_set_int(t->arena, record, "is_scalar_condition", ATTRIBUTE_BOOL, true);
    put_body(t, record, from->blocks.items[index], &results);
    return results;
}

/* As Paddle exports it: a block for each branch, and a choice between their results. */
static void put_condition(Translator *t, const OpRecord *from)
{
    Variable *condition = current_of(t, variable_at(&from->inputs, 0));
    Variables if_true = put_branch(t, from, 0, condition);
    Variable *opposite =
        append_with_result(t, start_record(t, "logical_not", condition), add_variable(t, NULL, condition->type));
    Variables if_false = put_branch(t, from, 1, opposite);
    Variable *mask = append_cast(t, condition, DTYPE_I32);
    for (size_t i = 0; i < from->outputs.count; i++) {
        OpRecord *record = start_record(t, "select_input", if_false.items[i]);
        VECTOR_PUSH(t->arena, &record->inputs.items[0].variables, if_true.items[i]);
        slot_set(t->arena, &record->inputs, "Mask", mask);
        append_with_result(t, record, add_successor(t, variable_at(&from->outputs, i)));
    }
}

static bool put_control_flow(Translator *t, const OpRecord *record)
{
    if (passes_array(t->arena, record))
        return false;
    if (!strcmp(record->type, "while"))
        put_loop(t, record);
    else if (!strcmp(record->type, "if"))
        put_condition(t, record);
    else
        return false;
    return true;
}

static void append_interface(Translator *t, const char *type, Variable *x, Variable *out, size_t column)
{
    OpRecord *record = start_record(t, type, x);
    attribute_set_int(t->arena, record, "col", ATTRIBUTE_INT, (int64_t)column);
    append_with_result(t, record, out);
}

static void put_inputs(Translator *t)
{
    Variable *holder = add_special_variable(t, "feed", VARIABLE_FEED_HOLDER);
    for (size_t i = 0; i < t->source->feeds.count; i++) {
        Variable *input = add_successor(t, variable_at(&t->source->feeds.items[i]->outputs, 0));
        input->raw = blank_declaration(t->arena, VARIABLE_INPUT);
        append_interface(t, "feed", holder, input, i);
    }
}

/* An output is known by the name of its variable. */
static void put_outputs(Translator *t)
{
    Variable *holder = add_special_variable(t, "fetch", VARIABLE_FETCH_HOLDER);
    for (size_t i = 0; i < t->source->fetches.count; i++) {
        const OpRecord *fetch = t->source->fetches.items[i];
        Variable *value = current_of(t, variable_at(&fetch->inputs, 0));
        Variable *named = append_copy(t, value, add_successor(t, variable_at(&fetch->outputs, 0)));
        append_interface(t, "fetch", named, holder, i);
    }
}

const Destination program_desc_destination = {put_inputs, put_outputs, put_control_flow,
                                              .put_operands = put_legacy_operands,
                                              .adjustments = adjustments_for_program_desc};
