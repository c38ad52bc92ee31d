/* Tensor arrays. In both formats one is a variable that each write changes, so it is lifted as a loop's state is. */
#include <string.h>

#include "formats/paddle/lift/lifter.h"

#define ARRAY_WRITERS "write_to_array array_write_"

static const char array_operators[] =
    ARRAY_WRITERS " read_from_array array_read lod_array_length array_length tensor_array_to_tensor array_to_tensor "
                  "create_array assign while conditional_block if 2.yield";

static bool holds_array(Lifter *lifter, const Slots *slots)
{
    Variables variables = flatten_slots(lifter->scratch, slots);
    for (size_t i = 0; i < variables.count; i++)
        if (variables.items[i] && variables.items[i]->is_array)
            return true;
    return false;
}

/* The array that a write changes, or NULL. PIR's result is that array again, under a second name. */
static Variable *written_array(const Lifter *lifter, const OpRecord *record)
{
    const Slots *slots = lifts_pir(lifter) ? &record->inputs : &record->outputs;
    bool is_plain = slots->count && slots->items[0].kind == SLOT_PLAIN && slots->items[0].variables.count == 1;
    Variable *array = is_plain && record->outputs.count == 1 ? slots->items[0].variables.items[0] : NULL;
    return array && array->is_array ? array : NULL;
}

static bool understands_uses(Lifter *lifter, const Block *block)
{
    for (size_t i = 0; i < block->records.count; i++) {
        const OpRecord *record = block->records.items[i];
        if ((holds_array(lifter, &record->inputs) || holds_array(lifter, &record->outputs)) &&
            !name_in(record->type, array_operators))
            return false;
        if (name_in(record->type, ARRAY_WRITERS) && !written_array(lifter, record))
            return false;
        for (size_t j = 0; j < record->blocks.count; j++)
            if (!understands_uses(lifter, record->blocks.items[j]))
                return false;
    }
    return true;
}

/* Makes a write both read and write its array, in a slot that is not saved. */
static void expose_write(Lifter *lifter, OpRecord *record)
{
    Variable *array = written_array(lifter, record);
    Slot unspelled = {.name = "Array", .kind = SLOT_CAPTURED};
    VECTOR_PUSH(lifter->arena, &unspelled.variables, array);
    if (!lifts_pir(lifter)) {
        VECTOR_PUSH(lifter->arena, &record->inputs, unspelled);
        return;
    }
    const Variables *result = &record->outputs.items[0].variables;
    if (result->count && result->items[0] && result->items[0] != array) {
        state_of(lifter, result->items[0])->same_array = array;
        result->items[0]->is_array = false;
    }
    VECTOR_PUSH(lifter->arena, &record->outputs, unspelled);
}

static void expose_writes(Lifter *lifter, const Block *block)
{
    for (size_t i = 0; i < block->records.count; i++) {
        OpRecord *record = block->records.items[i];
        for (size_t j = 0; j < record->inputs.count; j++) {
            Variables *operands = &record->inputs.items[j].variables;
            for (size_t k = 0; k < operands->count; k++)
                if (operands->items[k] && state_of(lifter, operands->items[k])->same_array)
                    operands->items[k] = state_of(lifter, operands->items[k])->same_array;
        }
        if (name_in(record->type, ARRAY_WRITERS))
            expose_write(lifter, record);
        for (size_t j = 0; j < record->blocks.count; j++)
            expose_writes(lifter, record->blocks.items[j]);
    }
}

void find_arrays(Lifter *lifter)
{
    const PaddleProgram *program = &lifter->source->program;
    bool has_array = false;
    for (size_t i = 0; i < program->variables.count; i++) {
        const Variable *variable = program->variables.items[i];
        /* One that a ProgramDesc block declares may outlive a trip, or not. */
        bool has_clear_life = !variable->is_parameter && (lifts_pir(lifter) || variable->block == program->main);
        if (variable->is_array && !(has_clear_life && dtype_is_computable(variable->item_dtype)))
            return;
        has_array |= variable->is_array;
    }
    if (!has_array || !understands_uses(lifter, program->main))
        return;
    expose_writes(lifter, program->main);
    for (size_t i = 0; i < program->variables.count; i++) {
        Variable *variable = program->variables.items[i];
        if (variable->is_array) {
            variable->type = (Declared){TYPE_SEQUENCE, variable->item_dtype};
            fix_variable(lifter, variable);
        }
    }
}

void lift_empty_arrays(Lifter *lifter, Graph *graph)
{
    const Variables *variables = &lifter->source->program.variables;
    for (size_t i = 0; i < variables->count && !lifts_pir(lifter); i++) {
        if (variables->items[i]->type.kind != TYPE_SEQUENCE)
            continue;
        Op op = {OP_SEQUENCE_EMPTY, .cast = {variables->items[i]->type.dtype}};
        Node *node = node_create(graph->result, &op, NULL, 0, 1);
        node->implicit = true;
        write_variable(lifter, node, 0, variables->items[i]);
    }
}
