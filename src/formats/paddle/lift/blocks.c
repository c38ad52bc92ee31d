/* Blocks, loops and conditions. PIR passes their state as values; ProgramDesc's blocks write the variables outside. */
#include <string.h>

#include "formats/paddle/lift/lifter.h"

enum {
    MAX_PLACEHOLDER_ELEMENTS = 4096
};

static Graph *add_body(Lifter *lifter, Node *node, const Block *block)
{
    Graph *body = node_add_body(node);
    body->source = block;
    if (node->op.kind == OP_LOOP) {
        graph_add_input(body, source_make_name(lifter->arena, lifter->source, "trip", NULL));
        graph_add_input(body, source_make_name(lifter->arena, lifter->source, "condition", NULL));
    }
    return body;
}

/* False unless each slot is one tensor or array. */
static bool single_tensors(Arena *arena, const Slots *slots, Variables *variables)
{
    for (size_t i = 0; i < slots->count; i++) {
        const Slot *slot = &slots->items[i];
        if (slot->kind != SLOT_PLAIN || !slot->variables.count || !is_followed(slot->variables.items[0]))
            return false;
        VECTOR_PUSH(arena, variables, slot->variables.items[0]);
    }
    return true;
}

static bool yields(Lifter *lifter, const Block *block, size_t argument_count, size_t count, Variables *yielded)
{
    const OpRecord *last = block->records.count ? block->records.items[block->records.count - 1] : NULL;
    return last && !strcmp(last->type, "2.yield") && block->arguments.count == argument_count &&
           single_tensors(lifter->scratch, &last->inputs, yielded) && yielded->count == count;
}

/* Appends the current values of |variables|. */
static Status read_all(Lifter *lifter, const Variables *variables, Values *values)
{
    for (size_t i = 0; i < variables->count; i++) {
        Value *value;
        TRY(read_variable(lifter, variables->items[i], &value));
        VECTOR_PUSH(lifter->scratch, values, value);
    }
    return STATUS_OK;
}

static void bind_arguments(Lifter *lifter, Graph *body, const Variables *variables)
{
    for (size_t i = 0; i < variables->count; i++)
        bind_variable(lifter, variables->items[i], graph_add_input(body, name_write(lifter, variables->items[i])));
}

static Status finish_body(Lifter *lifter, Graph *body, size_t record_count, const Variables *yielded)
{
    Values outputs = {0};
    TRY(lift_records(lifter, body->source, record_count, body));
    TRY(read_all(lifter, yielded, &outputs));
    graph_set_outputs(body, outputs.items, (int)outputs.count);
    return STATUS_OK;
}

static void note_effect(void *owner, Node *node)
{
    ((Node *)owner)->has_effect |= node->has_effect;
}

static void finish_node(Lifter *lifter, Node *node, const Variables *results)
{
    for (int i = 0; i < node->body_count; i++)
        graph_walk(node->bodies[i], note_effect, node);
    for (size_t i = 0; i < results->count; i++)
        write_variable(lifter, node, (int)i, results->items[i]);
}

static void append_variables(Lifter *lifter, Variables *list, const Variables *more)
{
    for (size_t i = 0; i < more->count; i++)
        VECTOR_PUSH(lifter->scratch, list, more->items[i]);
}

static Status lift_pir_control(Lifter *lifter, const OpRecord *record, Graph *graph, bool *lifted)
{
    bool is_loop = !strcmp(record->type, "while");
    Variables operands = {0};
    Variables results = {0};
    Variables yielded[2] = {0};
    if (!name_in(record->type, "while if") || record->blocks.count != (is_loop ? 1 : 2) ||
        !single_tensors(lifter->scratch, &record->inputs, &operands) ||
        !single_tensors(lifter->scratch, &record->outputs, &results))
        return STATUS_OK;
    size_t carried = is_loop ? results.count : 0;
    *lifted = operands.count == carried + 1;
    for (size_t i = 0; i < record->blocks.count; i++)
        *lifted &= yields(lifter, record->blocks.items[i], carried, results.count + is_loop, &yielded[i]);
    if (!*lifted)
        return STATUS_OK;

    /* The arrays outside that a block writes are further state, which the file does not list. */
    Variables arrays = outer_variables(lifter, record, true).variables;
    append_variables(lifter, &results, &arrays);
    if (is_loop)
        append_variables(lifter, &operands, &arrays);
    Values values = {0};
    if (is_loop)
        VECTOR_PUSH(lifter->scratch, &values, NULL); /* no trip count */
    TRY(read_all(lifter, &operands, &values));
    Op op = {is_loop ? OP_LOOP : OP_IF};
    Node *node = node_create(graph->result, &op, values.items, (int)values.count, (int)results.count);
    attach_record(lifter, node, record);
    Values before = {0};
    TRY(read_all(lifter, &arrays, &before));
    for (size_t i = 0; i < record->blocks.count; i++) {
        const Block *block = record->blocks.items[i];
        Graph *body = add_body(lifter, node, block);
        append_variables(lifter, &yielded[i], &arrays);
        for (size_t j = 0; j < arrays.count; j++)
            set_current(lifter, arrays.items[j], before.items[j]);
        bind_arguments(lifter, body, &block->arguments);
        if (is_loop)
            bind_arguments(lifter, body, &arrays);
        TRY(finish_body(lifter, body, block->records.count - 1, &yielded[i]));
    }
    finish_node(lifter, node, &results);
    return STATUS_OK;
}

/* Stands for what a variable holds before its first write, which a valid program never looks at. It has the declared
 * shape, as far as that is cheap, so that inference keeps that shape where two branches meet. */
static Value *placeholder(Lifter *lifter, Graph *graph, const Variable *variable)
{
    Tensor *tensor = ARENA_NEW(lifter->arena, Tensor);
    *tensor = (Tensor){.dtype = variable->type.dtype, .rank = variable->type.rank};
    int64_t count = 1;
    for (int i = tensor->rank - 1; i >= 0; i--) {
        int64_t size = variable->type.dims[i].size;
        tensor->dims[i] = size > 0 && size <= MAX_PLACEHOLDER_ELEMENTS / count ? size : 0;
        count *= tensor->dims[i] ? size : 1;
    }
    tensor->data = arena_alloc(lifter->arena, tensor_bytes(tensor), 1);
    Value *value = graph_add_literal(graph, tensor);
    value->source = variable;
    return value;
}

static void read_or_stand_in(Lifter *lifter, Graph *graph, const Variables *variables, Values *values)
{
    for (size_t i = 0; i < variables->count; i++) {
        Value *value = contents_of(lifter, variables->items[i])->current;
        VECTOR_PUSH(lifter->scratch, values, value ? value : placeholder(lifter, graph, variables->items[i]));
    }
}

static Status lift_legacy_loop(Lifter *lifter, Node *node, const Block *block, Variable *condition,
                               const Variables *state)
{
    Variables yielded = {0};
    VECTOR_PUSH(lifter->scratch, &yielded, condition);
    append_variables(lifter, &yielded, state);
    Graph *body = add_body(lifter, node, block);
    bind_arguments(lifter, body, state);
    return finish_body(lifter, body, block->records.count, &yielded);
}

/* A conditional_block has one branch. The other passes on what the variables held before. */
static Status lift_legacy_branch(Lifter *lifter, Node *node, const Block *block, const Variables *state)
{
    Graph *taken = add_body(lifter, node, block);
    Graph *skipped = add_body(lifter, node, NULL);
    Values before = {0};
    read_or_stand_in(lifter, skipped, state, &before);
    graph_set_outputs(skipped, before.items, (int)before.count);
    return finish_body(lifter, taken, block->records.count, state);
}

static Status lift_legacy_control(Lifter *lifter, OpRecord *record, Graph *graph, bool *lifted)
{
    bool is_loop = !strcmp(record->type, "while");
    bool is_branch = !strcmp(record->type, "conditional_block") && attribute_int(record, "is_scalar_condition", false);
    Variable *condition = slot_single(&record->inputs, "Condition Cond");
    if (!(is_loop || is_branch) || !condition || !contents_of(lifter, condition)->current ||
        record->blocks.count != 1 || lifter->source->program.has_grad_blocks)
        return STATUS_OK;
    Slot state = outer_variables(lifter, record, true);
    *lifted = !is_loop || state_of(lifter, condition)->mark == lifter->last_mark;
    for (size_t i = 0; i < record->inputs.count; i++)
        *lifted &= name_in(record->inputs.items[i].name, is_loop ? "Condition X" : "Cond Input");
    for (size_t i = 0; i < state.variables.count; i++) {
        const Variable *variable = state.variables.items[i];
        *lifted &= dtype_is_computable(variable->type.dtype) && !storage_of(lifter, variable)->is_volatile;
    }
    if (!*lifted)
        return STATUS_OK;

    Values operands = {0};
    if (is_loop)
        VECTOR_PUSH(lifter->scratch, &operands, NULL); /* no trip count */
    VECTOR_PUSH(lifter->scratch, &operands, contents_of(lifter, condition)->current);
    if (is_loop)
        read_or_stand_in(lifter, graph, &state.variables, &operands);
    Op op = {is_loop ? OP_LOOP : OP_IF};
    Node *node = node_create(graph->result, &op, operands.items, (int)operands.count, (int)state.variables.count);
    attach_record(lifter, node, record);
    VECTOR_PUSH(lifter->arena, &record->outputs, state);
    if (is_loop)
        TRY(lift_legacy_loop(lifter, node, record->blocks.items[0], condition, &state.variables));
    else
        TRY(lift_legacy_branch(lifter, node, record->blocks.items[0], &state.variables));
    finish_node(lifter, node, &state.variables);
    return STATUS_OK;
}

/* A feed or a fetch in a block means nothing, but would if a rule moved it out. */
static bool holds_interface(const Block *block)
{
    for (size_t i = 0; i < block->records.count; i++)
        if (is_interface(block->records.items[i]))
            return true;
    return false;
}

/* |lifted| stays false for a record that is no loop or condition, or must stay opaque. */
static Status lift_control(Lifter *lifter, OpRecord *record, Graph *graph, bool *lifted)
{
    for (size_t i = 0; i < record->blocks.count; i++)
        if (holds_interface(record->blocks.items[i]))
            return STATUS_OK;
    return lifts_pir(lifter) ? lift_pir_control(lifter, record, graph, lifted)
                             : lift_legacy_control(lifter, record, graph, lifted);
}

static Status lift_record(Lifter *lifter, OpRecord *record, Graph *graph)
{
    bool lifted = false;
    if (record->blocks.count && !touches_changing_storage(lifter, record))
        TRY(lift_control(lifter, record, graph, &lifted));
    return lifted ? STATUS_OK : lift_operator(lifter, record, graph);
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
