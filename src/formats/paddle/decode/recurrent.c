/* Paddle's rnn, which is a stack of canonical recurrent layers with its gates in another order. */
#include <string.h>

#include "formats/paddle/decode/decoder.h"

/* The operands of Paddle's operator. After the initial states come all weights, then all biases. */
enum {
    STACK_X,
    STACK_LENGTHS,
    STACK_DROPOUT_STATE,
    STACK_STATES
};

typedef struct Cell {
    const char *mode;
    OpKind kind;
    int gate_count, state_count;
    int gate_order[4]; /* Paddle's index of each canonical gate */
} Cell;

static const Cell cells[] = {
    {"LSTM", OP_LSTM, 4, 2, {0, 3, 1, 2}},
    {"GRU", OP_GRU, 3, 1, {1, 0, 2}},
    {"RNN_TANH", OP_RNN, 1, 1, {0}},
    {"RNN_RELU", OP_RNN, 1, 1, {0}},
};

static const Cell *find_cell(const char *mode)
{
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        if (strcmp(cells[i].mode, mode) == 0)
            return &cells[i];
    return NULL;
}

static Value *reorder_gates(Expander *e, const Cell *cell, Value *weights)
{
    Value **gates = apply_op(e, PLAIN(OP_SPLIT), &weights, 1, cell->gate_count);
    Value *ordered[COUNT_OF(cell->gate_order)];
    for (int i = 0; i < cell->gate_count; i++)
        ordered[i] = gates[cell->gate_order[i]];
    return apply_op(e, op_along(OP_CONCAT, 0), ordered, cell->gate_count, 1)[0];
}

/* |weights| has a pair for each direction: one for the input and one for the state. */
static Value *stack_directions(Expander *e, const Cell *cell, Value *const *weights, int directions)
{
    Value *parts[2];
    for (size_t i = 0; i < (size_t)directions; i++)
        parts[i] = reorder_gates(e, cell, weights[2 * i]);
    return apply_op(e, op_along(OP_STACK, 0), parts, directions, 1)[0];
}

static void build_recurrent_layers(Expander *e, const Cell *cell, Op op, int layers, int directions)
{
    Value *x = e->inputs[STACK_X];
    Value *const *states = &e->inputs[STACK_STATES];
    Value *const *weights = states + cell->state_count;
    Value *const *biases = weights + (ptrdiff_t)2 * directions * layers;
    Value *lengths = e->inputs[STACK_LENGTHS] ? APPLY(e, op_cast(DTYPE_I32), e->inputs[STACK_LENGTHS]) : NULL;
    Value **initial[2];
    Values final[2] = {0};
    for (int i = 0; i < cell->state_count; i++)
        initial[i] = apply_op(e, PLAIN(OP_SPLIT), &states[i], 1, layers);
    for (int layer = 0; layer < layers; layer++) {
        int first = 2 * directions * layer;
        Value *inputs[RECURRENT_CELL + 1] = {x, [RECURRENT_LENGTHS] = lengths};
        inputs[RECURRENT_W] = stack_directions(e, cell, &weights[first], directions);
        inputs[RECURRENT_R] = stack_directions(e, cell, &weights[first + 1], directions);
        Value *input_bias = stack_directions(e, cell, &biases[first], directions);
        Value *state_bias = stack_directions(e, cell, &biases[first + 1], directions);
        inputs[RECURRENT_BIAS] = APPLY(e, op_along(OP_CONCAT, 1), input_bias, state_bias);
        for (int i = 0; i < cell->state_count; i++)
            inputs[RECURRENT_HIDDEN + i] = initial[i][layer];
        Value **outputs = apply_op(e, op, inputs, RECURRENT_HIDDEN + cell->state_count, 1 + cell->state_count);
        for (int i = 0; i < cell->state_count; i++)
            VECTOR_PUSH(e->arena, &final[i], outputs[1 + i]);
        Op merge = {OP_MERGE_AXES, .merge_axes = {2, 3}};
        x = APPLY(e, merge, APPLY(e, TRANSPOSE(e, 0, 2, 1, 3), outputs[0]));
    }
    e->outputs[0] = x;
    for (int i = 0; i < cell->state_count; i++)
        e->outputs[1 + i] = apply_op(e, op_along(OP_CONCAT, 0), final[i].items, layers, 1)[0];
}

bool decode_recurrent(Decoder *decoder)
{
    static const int64_t relu_both_ways[] = {OP_RELU, OP_RELU};
    const OpRecord *record = decoder->record;
    const char *mode = attribute_text(record, "mode", "");
    const Cell *cell = find_cell(mode);
    if (!cell)
        return false;
    int directions = attribute_int(record, "is_bidirec", false) ? 2 : 1;
    int64_t layers = attribute_int(record, "num_layers", 1);
    if (!attribute_int(record, "is_test", false) || layers < 1 || layers > decoder->input_count ||
        decoder->input_count != STACK_STATES + cell->state_count + 4 * layers * directions ||
        decoder->outputs.count != 1 + (size_t)cell->state_count)
        return false;
    Op op = {cell->kind, .recurrent = {attribute_int(record, "hidden_size", 0)}};
    op.recurrent.direction = directions == 2 ? DIRECTION_BOTH : DIRECTION_FORWARD;
    op.recurrent.linear_before_reset = cell->kind == OP_GRU;
    if (!strcmp(mode, "RNN_RELU"))
        op.recurrent.activations = (IntList){relu_both_ways, directions};
    build_recurrent_layers(open_body(decoder), cell, op, (int)layers, directions);
    return true;
}
