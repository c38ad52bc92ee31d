/* RNN, GRU and LSTM. Matrix products are in the operands' type, and each step's cell is computed in doubles. */
#include <math.h>

#include "kernels/cpu/fast/fast.h"
#include "kernels/cpu/general.h"

/* Gates of R, which multiply the hidden state at every step. */
typedef struct Recurrence {
    Tensor weights; /* [gates * size, size] */
    WeightCache cache;
    Arena *scratch;
} Recurrence;

static Recurrence *start_recurrence(const KernelCall *call, int64_t first_row, int64_t rows)
{
    const Tensor *all = &call->inputs[RECURRENT_R];
    Recurrence *recurrence = ARENA_NEW(call->scratch, Recurrence);
    *recurrence =
        (Recurrence){reshaped(all, (int64_t[]){rows, all->dims[2]}, 2), {call->scratch}, arena_create(call->scratch)};
    recurrence->weights.data = (char *)all->data + first_row * all->dims[2] * dtype_size(all->dtype);
    return recurrence;
}

static void recur(const KernelCall *call, Recurrence *recurrence, const Tensor *hidden, Tensor product)
{
    Op op = {OP_MATMUL, .matmul = {.transpose_b = true}};
    Tensor factors[] = {*hidden, recurrence->weights};
    KernelCall step = {&op, factors, &product, 2, 1, call->threads, recurrence->scratch, call->diag};
    step.weights = &recurrence->cache;
    if (!fast_run(&step))
        batched_product(&step, &op.matmul, hidden, &recurrence->weights, &product);
    arena_clear(recurrence->scratch);
}

/* One direction of one call. Vectors of doubles have |size| elements for each gate. */
typedef struct Layer {
    const KernelCall *call;
    const RecurrentParams *params;
    int64_t steps, batch, size, gates, directions, direction;
    const int64_t *lengths;
    Op activations[3];
    Tensor projected; /* x times W, a row for each row of x */
    Tensor hidden;    /* [batch, size] */
    Tensor recurred;  /* hidden times R: [batch, gates * size] */
    Recurrence *all_gates, *candidate;
    Tensor reset_hidden, reset_recurred; /* one row of a GRU that resets before its candidate's product */
    double *input_bias, *recurrent_bias, *peepholes;
    double *cells; /* [batch, size] */
    double *from_input, *from_state, *state;
} Layer;

typedef struct CellType {
    int gates, activation_count;
    OpKind activations[3];
    void (*advance)(const Layer *layer, int64_t row); /* from |from_input| and |from_state| to |state| */
} CellType;

/* Applies the layer's activation |which| to the sums of |count| gates from |first| on, and returns them. */
static double *activate(const Layer *layer, int which, int first, int count)
{
    double *values = layer->from_input + first * layer->size;
    const double *recurred = layer->from_state + first * layer->size;
    double clip = layer->params->clip > 0 ? layer->params->clip : INFINITY;
    for (int64_t i = 0; i < count * layer->size; i++) {
        double sum = values[i] + recurred[i];
        values[i] = fabs(sum) > clip ? copysign(clip, sum) : sum;
    }
    apply_unary(&layer->activations[which], values, count * layer->size);
    return values;
}

static void advance_rnn(const Layer *layer, int64_t row)
{
    (void)row;
    const double *next = activate(layer, 0, 0, 1);
    for (int64_t i = 0; i < layer->size; i++)
        layer->state[i] = next[i];
}

static void load_biased(Span span, const double *bias, double *values)
{
    load_reals(span, values);
    for (int64_t i = 0; i < span.count; i++)
        values[i] += bias[i];
}

/* The gates are update, reset and candidate. */
static void advance_gru(const Layer *layer, int64_t row)
{
    (void)row;
    int64_t size = layer->size;
    const double *update = activate(layer, 0, 0, 2);
    const double *reset = update + size;
    double *recurred = layer->from_state + 2 * size;
    const double *unreset = layer->params->linear_before_reset ? recurred : layer->state;
    for (int64_t i = 0; i < size; i++)
        recurred[i] = reset[i] * unreset[i];
    if (!layer->params->linear_before_reset) {
        store_reals(whole_span(&layer->reset_hidden), recurred);
        recur(layer->call, layer->candidate, &layer->reset_hidden, layer->reset_recurred);
        load_biased(whole_span(&layer->reset_recurred), layer->recurrent_bias + 2 * size, recurred);
    }
    const double *candidate = activate(layer, 1, 2, 1);
    for (int64_t i = 0; i < size; i++)
        layer->state[i] = (1 - update[i]) * candidate[i] + update[i] * layer->state[i];
}

static const double *peeping_gate(const Layer *layer, int gate, const double *cell)
{
    for (int64_t i = 0; call_input(layer->call, RECURRENT_PEEPHOLES) && i < layer->size; i++)
        layer->from_state[gate * layer->size + i] += layer->peepholes[gate * layer->size + i] * cell[i];
    return activate(layer, 0, gate, 1);
}

/* The gates are input, output, forget and candidate. */
static void advance_lstm(const Layer *layer, int64_t row)
{
    double *cell = layer->cells + row * layer->size;
    const double *input = peeping_gate(layer, 0, cell);
    const double *forget = peeping_gate(layer, 2, cell);
    const double *candidate = activate(layer, 1, 3, 1);
    for (int64_t i = 0; i < layer->size; i++) {
        cell[i] = (layer->params->input_forget ? 1 - input[i] : forget[i]) * cell[i] + input[i] * candidate[i];
        layer->state[i] = cell[i];
    }
    const double *output = peeping_gate(layer, 1, cell);
    apply_unary(&layer->activations[2], layer->state, layer->size);
    for (int64_t i = 0; i < layer->size; i++)
        layer->state[i] *= output[i];
}

static const CellType cell_types[OP_COUNT] = {
    [OP_RNN] = {1, 1, {OP_TANH}, advance_rnn},
    [OP_GRU] = {3, 2, {OP_SIGMOID, OP_TANH}, advance_gru},
    [OP_LSTM] = {4, 3, {OP_SIGMOID, OP_TANH, OP_TANH}, advance_lstm},
};

/* A row of an initial or final state. */
static Span state_span(const Layer *layer, const Tensor *tensor, int64_t row)
{
    int64_t index =
        layer->params->batch_first ? row * layer->directions + layer->direction : layer->direction * layer->batch + row;
    return (Span){tensor, index * layer->size, 1, layer->size};
}

static Span hidden_span(const Layer *layer, int64_t row)
{
    return (Span){&layer->hidden, row * layer->size, 1, layer->size};
}

/* This direction's |count| elements of an optional operand; zeros when it is absent. */
static double *load_optional(const Layer *layer, int operand, int64_t count)
{
    double *values = ARENA_ARRAY(layer->call->scratch, double, count);
    if (call_input(layer->call, operand))
        load_reals((Span){&layer->call->inputs[operand], layer->direction * count, 1, count}, values);
    return values;
}

static void start_direction(Layer *layer, const CellType *type)
{
    const KernelCall *call = layer->call;
    IntList listed = layer->params->activations;
    for (int i = 0; i < type->activation_count; i++) {
        int64_t index = layer->direction * type->activation_count + i;
        layer->activations[i].kind = index < listed.count ? (OpKind)listed.items[index] : type->activations[i];
    }
    int64_t width = layer->gates * layer->size;
    layer->all_gates = start_recurrence(call, layer->direction * width, width);
    layer->candidate = start_recurrence(call, (layer->direction + 1) * width - layer->size, layer->size);
    layer->input_bias = load_optional(layer, RECURRENT_BIAS, 2 * width);
    layer->recurrent_bias = layer->input_bias + width;
    layer->peepholes = load_optional(layer, RECURRENT_PEEPHOLES, 3 * layer->size);
    layer->cells = ARENA_ARRAY(call->scratch, double, layer->batch * layer->size);
    zero_span(whole_span(&layer->hidden));
    for (int64_t row = 0; row < layer->batch; row++) {
        if (layer->lengths[row] == 0) /* ONNX Runtime gives zeros as the final state of an empty sequence */
            continue;
        if (call_input(call, RECURRENT_HIDDEN))
            copy_span(hidden_span(layer, row), state_span(layer, &call->inputs[RECURRENT_HIDDEN], row));
        if (call_input(call, RECURRENT_CELL))
            load_reals(state_span(layer, &call->inputs[RECURRENT_CELL], row), layer->cells + row * layer->size);
    }
    int64_t features = call->inputs[RECURRENT_X].dims[2];
    matrix_product(call, layer->steps * layer->batch, width, features,
                   (Submatrix){&call->inputs[RECURRENT_X], 0, features, 1},
                   (Submatrix){&call->inputs[RECURRENT_W], layer->direction * width * features, 1, features},
                   (Submatrix){&layer->projected, 0, width, 1});
}

static void advance_row(const Layer *layer, const CellType *type, int64_t row, int64_t time)
{
    bool batch_first = layer->params->batch_first;
    int64_t width = layer->gates * layer->size;
    int64_t x_row = batch_first ? row * layer->steps + time : time * layer->batch + row;
    load_biased((Span){&layer->projected, x_row * width, 1, width}, layer->input_bias, layer->from_input);
    load_biased((Span){&layer->recurred, row * width, 1, width}, layer->recurrent_bias, layer->from_state);
    load_reals(hidden_span(layer, row), layer->state);
    type->advance(layer, row);
    store_reals(hidden_span(layer, row), layer->state);
    int64_t y_row = batch_first ? x_row * layer->directions + layer->direction
                                : (time * layer->directions + layer->direction) * layer->batch + row;
    if (call_output(layer->call, 0))
        store_reals((Span){&layer->call->outputs[0], y_row * layer->size, 1, layer->size}, layer->state);
}

static void run_direction(Layer *layer, const CellType *type)
{
    const KernelCall *call = layer->call;
    bool backwards = layer->params->direction == DIRECTION_REVERSE || layer->direction == 1;
    start_direction(layer, type);
    for (int64_t step = 0; step < layer->steps; step++) {
        recur(call, layer->all_gates, &layer->hidden, layer->recurred);
        for (int64_t row = 0; row < layer->batch; row++)
            if (step < layer->lengths[row])
                advance_row(layer, type, row, backwards ? layer->lengths[row] - 1 - step : step);
    }
    for (int64_t row = 0; row < layer->batch; row++) {
        if (call_output(call, RECURRENT_OUT_HIDDEN))
            copy_span(state_span(layer, &call->outputs[RECURRENT_OUT_HIDDEN], row), hidden_span(layer, row));
        if (call_output(call, RECURRENT_OUT_CELL))
            store_reals(state_span(layer, &call->outputs[RECURRENT_OUT_CELL], row), layer->cells + row * layer->size);
    }
}

Status run_recurrent(const KernelCall *call)
{
    const CellType *type = &cell_types[call->op->kind];
    const Tensor *x = &call->inputs[RECURRENT_X];
    Layer layer = {.call = call, .params = &call->op->recurrent, .gates = type->gates};
    layer.steps = x->dims[layer.params->batch_first];
    layer.batch = x->dims[!layer.params->batch_first];
    layer.directions = call->inputs[RECURRENT_R].dims[0];
    layer.size = call->inputs[RECURRENT_R].dims[2];
    TRY(load_lengths(call, RECURRENT_LENGTHS, layer.batch, layer.steps, &layer.lengths));
    int64_t width = layer.gates * layer.size;
    layer.projected = scratch_tensor(call, x->dtype, (int64_t[]){layer.steps, layer.batch, width}, 3);
    layer.recurred = scratch_tensor(call, x->dtype, (int64_t[]){layer.batch, width}, 2);
    layer.hidden = scratch_tensor(call, x->dtype, (int64_t[]){layer.batch, layer.size}, 2);
    layer.reset_hidden = scratch_tensor(call, x->dtype, (int64_t[]){1, layer.size}, 2);
    layer.reset_recurred = scratch_tensor(call, x->dtype, (int64_t[]){1, layer.size}, 2);
    layer.from_input = ARENA_ARRAY(call->scratch, double, width);
    layer.from_state = ARENA_ARRAY(call->scratch, double, width);
    layer.state = ARENA_ARRAY(call->scratch, double, layer.size);
    if (call_output(call, 0))
        zero_span(whole_span(&call->outputs[0]));
    for (; layer.direction < layer.directions; layer.direction++)
        run_direction(&layer, type);
    return STATUS_OK;
}
