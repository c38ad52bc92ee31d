/* Blocks, loops and conditions. */
#include <string.h>

#include "formats/paddle/lower/lowerer.h"

enum {
    LOOP_BODY_HEAD = 2 /* a body's inputs start with the trip and the condition */
};

static Block *enter_block(Lowerer *lowerer, const Graph *body)
{
    const Block *source = body->source;
    Block *block = ARENA_NEW(lowerer->arena, Block);
    *block = (Block){.index = source->index, .parent = lowerer->block, .raw = source->raw};
    return lowerer->block = block;
}

/* Gives each slot the variable of one of the node's operands. */
static void put_operands(Lowerer *lowerer, OpRecord *record, const Node *node)
{
    for (size_t i = 0; i < record->inputs.count; i++)
        record->inputs.items[i].variables.items[0] = locate_value(lowerer, node_input(node, (int)i));
}

static bool is_earlier_operand(const OpRecord *record, size_t index, const Variable *variable)
{
    for (size_t i = 0; i < index; i++)
        if (record->inputs.items[i].variables.items[0] == variable)
            return true;
    return false;
}

/* Paddle's loop takes over the memory of its operands, so one that is needed again is copied. A parameter is, in
 * the next run. */
static void put_initial_state(Lowerer *lowerer, OpRecord *record, const Node *loop)
{
    for (size_t i = 0; i < record->inputs.count; i++) {
        const Value *value = node_input(loop, 1 + (int)i);
        Variable **variable = &record->inputs.items[i].variables.items[0];
        Variable *located = lowerer->locations[value->id];
        Variable *own = NULL;
        if (!located && value->constant && (value->producer || value->created)) {
            own = new_variable(lowerer, NULL, (*variable)->type);
            emit_constant(lowerer, value->constant, own);
        } else {
            located = locate_value(lowerer, value);
            bool is_shared = located->is_parameter || is_earlier_operand(record, i, located) ||
                             value->graph != loop->graph || is_live(value, loop, LIVE_IN_BODIES);
            if (is_shared && !value->overwritten)
                emit_copy(lowerer, located, own = new_variable(lowerer, NULL, (*variable)->type));
        }
        *variable = own ? own : located;
    }
}

static bool fits_type(const Declared *first, const Declared *state)
{
    bool fits = first->rank == state->rank;
    for (int i = 0; fits && i < state->rank; i++)
        fits = state->dims[i].size < 0 || state->dims[i].size == first->dims[i].size;
    return fits;
}

/* Paddle wants a loop's operands declared as its results are, even one that only stands in until the first trip. */
static void retype_initial_state(Lowerer *lowerer, OpRecord *loop)
{
    for (size_t i = 0; i < loop->outputs.count; i++) {
        Variable **first = &loop->inputs.items[1 + i].variables.items[0];
        Variable *argument = loop->blocks.items[0]->arguments.items[i];
        argument->type = loop->outputs.items[i].variables.items[0]->type;
        argument->retyped = true;
        if (fits_type(&(*first)->type, &argument->type))
            continue;
        Variable *copy = new_variable(lowerer, NULL, argument->type);
        emit_copy(lowerer, *first, copy);
        *first = copy;
    }
}

static Status lower_pir_control(Lowerer *lowerer, const Node *node, OpRecord *record)
{
    if (node->op.kind == OP_LOOP)
        put_initial_state(lowerer, record, node);
    else
        put_operands(lowerer, record, node);
    for (int i = 0; i < node->body_count; i++) {
        const Graph *body = node->bodies[i];
        const Block *source = body->source;
        Block *block = record->blocks.items[i] = enter_block(lowerer, body);
        for (size_t j = LOOP_BODY_HEAD; j < body->inputs.count; j++) {
            Variable *argument = define_value(lowerer, body->inputs.items[j]);
            if (block->arguments.count < source->arguments.count) /* the others are arrays outside */
                VECTOR_PUSH(lowerer->arena, &block->arguments, argument);
        }
        TRY(lower_nodes(lowerer, body));
        OpRecord *yield = record_copy(lowerer->arena, source->records.items[source->records.count - 1]);
        put_operands(lowerer, yield, body->result);
        VECTOR_PUSH(lowerer->arena, &block->records, yield);
        lowerer->block = block->parent;
    }
    for (int i = (int)record->outputs.count; i < node->output_count; i++)
        define_value(lowerer, node->outputs[i]);
    for (size_t i = 0; i < record->outputs.count; i++) {
        Variable **result = &record->outputs.items[i].variables.items[0];
        *result = node->outputs[i] ? define_value(lowerer, node->outputs[i]) : carry_variable(lowerer, *result);
    }
    if (node->op.kind == OP_LOOP && !record->raw)
        retype_initial_state(lowerer, record);
    return STATUS_OK;
}

/* Nested control flow has listed what its own blocks read. */
static Variables outer_reads(Lowerer *lowerer, const Block *block)
{
    Variables found = {0};
    NameMap seen = {0};
    for (size_t i = 0; i < block->records.count; i++) {
        const Slots *slots = &block->records.items[i]->inputs;
        for (size_t j = 0; j < slots->count; j++) {
            for (size_t k = 0; k < slots->items[j].variables.count; k++) {
                Variable *variable = slots->items[j].variables.items[k];
                if (!variable || variable->block == block || name_map_get(&seen, variable->name))
                    continue;
                name_map_set(lowerer->arena, &seen, variable->name, variable);
                VECTOR_PUSH(lowerer->arena, &found, variable);
            }
        }
    }
    return found;
}

/* Paddle's exporter also lists as a loop's operands the variables that it only writes. paddle2onnx relies on that. */
static void list_written_state(Lowerer *lowerer, Variables *listed, const Variables *state, const Variable *condition)
{
    for (size_t i = 0; i < state->count; i++) {
        Variable *variable = carry_variable(lowerer, state->items[i]);
        bool is_listed = variable == condition;
        for (size_t j = 0; j < listed->count; j++)
            is_listed |= listed->items[j] == variable;
        if (!is_listed)
            VECTOR_PUSH(lowerer->arena, listed, variable);
    }
}

/* Puts each value of the state where the block expects it: a loop's from its operands, and a branch's from what the
 * other branch, which the file does not have, passes on. */
static Status enter_state(Lowerer *lowerer, const Node *node, const Variables *state)
{
    bool is_loop = node->op.kind == OP_LOOP;
    if (!is_loop)
        TRY(lower_nodes(lowerer, node->bodies[1]));
    for (size_t i = 0; i < state->count; i++) {
        const Value *value =
            is_loop ? node_input(node, LOOP_BODY_HEAD + (int)i) : graph_output(node->bodies[1], (int)i);
        hold(lowerer, state->items[i], value, node);
    }
    for (size_t i = 0; i < state->count; i++)
        vacate(lowerer, state->items[i], node, is_loop ? LIVE_IN_BODIES : 0);
    for (size_t i = 0; i < state->count && is_loop; i++)
        occupy(lowerer, state->items[i], node->bodies[0]->inputs.items[LOOP_BODY_HEAD + i]);
    return STATUS_OK;
}

static Status lower_legacy_control(Lowerer *lowerer, const Node *node, OpRecord *record)
{
    Arena *arena = lowerer->arena;
    bool is_loop = node->op.kind == OP_LOOP;
    const Graph *body = node->bodies[0];
    const Variables state = record->outputs.items[--record->outputs.count].variables;
    TRY(enter_state(lowerer, node, &state));
    Variable **condition = &slot_find(&record->inputs, "Condition Cond")->variables.items[0];
    *condition = is_loop ? carry_variable(lowerer, *condition) : locate_value(lowerer, node_input(node, 0));

    Block *block = record->blocks.items[0] = enter_block(lowerer, body);
    TRY(lower_nodes(lowerer, body));
    for (size_t i = 0; i < state.count; i++)
        hold(lowerer, state.items[i], graph_output(body, is_loop + (int)i), body->result);
    lowerer->block = block->parent;

    Variables operands = outer_reads(lowerer, block);
    if (is_loop)
        list_written_state(lowerer, &operands, &state, *condition);
    slot_get(arena, &record->inputs, is_loop ? "X" : "Input")->variables = operands;
    slot_set(arena, &record->outputs, "Out", NULL);
    for (size_t i = 0; i < record->outputs.count; i++) {
        Variables *scopes = &record->outputs.items[i].variables;
        for (size_t j = 0; j < scopes->count; j++)
            scopes->items[j] = carry_variable(lowerer, scopes->items[j]);
    }
    Slot *written = slot_get(arena, &record->outputs, "Out");
    for (size_t i = 0; i < state.count; i++) {
        VECTOR_PUSH(arena, &written->variables, carry_variable(lowerer, state.items[i]));
        occupy(lowerer, state.items[i], node->outputs[i]);
    }
    return STATUS_OK;
}

static Status lower_control(Lowerer *lowerer, const Node *node)
{
    OpRecord *record = record_copy(lowerer->arena, ((const NodeSource *)node->source)->record);
    TRY(lowers_to_pir(lowerer) ? lower_pir_control(lowerer, node, record)
                               : lower_legacy_control(lowerer, node, record));
    VECTOR_PUSH(lowerer->arena, &lowerer->block->records, record);
    return STATUS_OK;
}

static bool is_fetch(const Node *node)
{
    return node->source && !strcmp(((const NodeSource *)node->source)->record->type, "fetch") && node->implicit;
}

/* Other constants, and lists, are written when an operator needs them in a variable. */
static bool must_stay_in_place(const Lowerer *lowerer, const Value *constant)
{
    bool is_yielded = constant->graph->owner && constant->use_count == 1 && constant->uses->node->op.kind == OP_RESULT;
    return constant->overwritten || constant->producer->pinned || is_yielded || home_of(lowerer, constant);
}

/* Whether |value| is in a variable that was the state of a loop or a condition, and no longer is. */
static bool was_state(const Lowerer *lowerer, const Value *value)
{
    const Variable *home = home_of(lowerer, value);
    return home && !lowerer->is_state[home->index] && !value->overwritten;
}

/* Says whether |node| is a copy that only served a condition which a rule has settled. It then gets no record. */
static bool skip_needless_copy(Lowerer *lowerer, const Node *node)
{
    if (node->op.kind != OP_IDENTITY || node->has_effect || lowers_to_pir(lowerer))
        return false;
    const Value *x = node_input(node, 0);
    const Value *copy = node->outputs[0];
    if (!was_state(lowerer, home_of(lowerer, copy) ? copy : x) || locate_value(lowerer, x)->is_shared)
        return false;
    lowerer->locations[copy->id] = locate_value(lowerer, x);
    return true;
}

void note_state(void *lowerer, Node *node)
{
    for (int i = 0; i < node->output_count && (node->op.kind == OP_IF || node->op.kind == OP_LOOP); i++) {
        const Variable *home = node->outputs[i] ? home_of(lowerer, node->outputs[i]) : NULL;
        if (home)
            ((Lowerer *)lowerer)->is_state[home->index] = true;
    }
}

static Status lower_node(Lowerer *lowerer, const Node *node)
{
    if (skip_needless_copy(lowerer, node))
        return STATUS_OK;
    if (node->op.kind == OP_SEQUENCE_EMPTY && node->implicit) {
        define_value(lowerer, node->outputs[0]);
        return STATUS_OK;
    }
    if (node->op.kind == OP_IF || node->op.kind == OP_LOOP)
        return lower_control(lowerer, node);
    if (node->op.kind != OP_CONSTANT && node->op.kind != OP_PACK && !is_fetch(node))
        return lower_operator(lowerer, node);
    if (node->op.kind == OP_CONSTANT && must_stay_in_place(lowerer, node->outputs[0]))
        lower_constant_node(lowerer, node);
    return STATUS_OK;
}

Status lower_nodes(Lowerer *lowerer, const Graph *graph)
{
    FOR_EACH_NODE (node, graph)
        TRY_AT(lowerer->diag, lower_node(lowerer, node), "%s '%s'", node->type, node_label(node));
    return STATUS_OK;
}
