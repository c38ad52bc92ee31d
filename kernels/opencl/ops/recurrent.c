/* RNN, GRU and LSTM. One product takes in all inputs; each time step is then a product and a few formulas. */
#include "kernels/opencl/ops/ops.h"
#include "kernels/opencl/product.h"

enum {
    GRU_UPDATE,
    GRU_RESET,
    GRU_CANDIDATE,
    GRU_GATES
};

enum {
    LSTM_INPUT,
    LSTM_OUTPUT,
    LSTM_FORGET,
    LSTM_CANDIDATE,
    LSTM_GATES
};

typedef struct Cell {
    int gate_count, activation_count;
    OpKind default_activations[3];
} Cell;

static const Cell *cell_of(OpKind kind)
{
    static const Cell rnn = {1, 1, {OP_TANH}};
    static const Cell gru = {GRU_GATES, 2, {OP_SIGMOID, OP_TANH}};
    static const Cell lstm = {LSTM_GATES, 3, {OP_SIGMOID, OP_TANH, OP_TANH}};
    if (kind == OP_LSTM)
        return &lstm;
    return kind == OP_GRU ? &gru : &rnn;
}

/* One direction. States are [batch, hidden], in the working type. */
typedef struct Pass {
    Job *job;
    const RecurrentParams *params;
    const Cell *cell_kind;
    DType dtype;
    int direction;
    int64_t time;
    Tensor state_shape;
    View projected;                 /* [time, batch, gates * hidden]: the inputs' share of the gates, with its bias */
    View recurrence;                /* [hidden, gates * hidden] */
    View recurrent_bias, peepholes; /* may be absent */
    View gates;                     /* [batch, gates * hidden]: the hidden state's share */
    View hidden, cell, next_hidden, next_cell;
} Pass;

/* The part of |view|'s last axis that belongs to |count| gates. */
static View gates_of(const Pass *pass, View view, int first, int count)
{
    int64_t size = pass->state_shape.dims[1];
    return view_is_present(view) ? view_slice(view, view.tensor.rank - 1, first * size, count * size) : view;
}

static Term add_optional(Formula *formula, Term sum, View addend)
{
    return view_is_present(addend) ? COMPUTE(formula, sum.dtype, "$0 + $1", sum, formula_read(formula, addend)) : sum;
}

static void multiply(Job *job, View a, View b, View bias, View destination)
{
    Formula *epilogue = formula_begin(job, &destination.tensor);
    Term sum = add_optional(epilogue, product_sum(epilogue, a.tensor.dtype), bias);
    product_of_matrices(a, b, epilogue, sum, destination);
}

static void recur(const Pass *pass, View state, int first, int count)
{
    multiply(pass->job, state, gates_of(pass, pass->recurrence, first, count),
             gates_of(pass, pass->recurrent_bias, first, count), gates_of(pass, pass->gates, first, count));
}

static Term read_projected(const Pass *pass, Formula *formula, int gate)
{
    return formula_read(formula, gates_of(pass, view_select(pass->projected, 0, pass->time), gate, 1));
}

static Term read_gate(const Pass *pass, Formula *formula, int gate)
{
    return add_optional(formula, read_projected(pass, formula, gate), gates_of(pass, pass->gates, gate, 1));
}

static Term activate(const Pass *pass, Formula *formula, int which, Term x)
{
    IntList listed = pass->params->activations;
    int index = pass->direction * pass->cell_kind->activation_count + which;
    Op op = {.kind = index < listed.count ? (OpKind)listed.items[index] : pass->cell_kind->default_activations[which]};
    return apply_operator(formula, &op, pass->dtype, (Term[MAX_STEP_OPERANDS]){x});
}

static Term activate_gate(const Pass *pass, Formula *formula, int which, Term x)
{
    if (pass->params->clip > 0)
        x = COMPUTE(formula, pass->dtype, "$0 < -$1 ? -$1 : $0 > $1 ? $1 : $0", x,
                    formula_float(formula, pass->dtype, pass->params->clip));
    return activate(pass, formula, which, x);
}

/* |value| in the sequences that have not ended, and |otherwise| in the rest; zero if that is absent. */
static Term while_running(const Pass *pass, Formula *formula, Term value, View otherwise)
{
    View lengths = job_input(pass->job, RECURRENT_LENGTHS);
    if (!view_is_present(lengths))
        return value;
    Term length = read_checked_length(formula, view_along(lengths, 0, 2), pass->projected.tensor.dims[0]);
    Term time = formula_int(formula, DTYPE_I32, pass->time);
    return COMPUTE(formula, pass->dtype, view_is_present(otherwise) ? "$0 < $1 ? $2 : $3" : "$0 < $1 ? $2 : 0", time,
                   length, value, formula_read(formula, otherwise));
}

static void write_hidden(const Pass *pass, Formula *formula, Term hidden)
{
    formula_write(formula, while_running(pass, formula, hidden, pass->hidden), pass->next_hidden);
}

static void step_rnn(const Pass *pass)
{
    recur(pass, pass->hidden, 0, 1);
    Formula *formula = formula_begin(pass->job, &pass->state_shape);
    write_hidden(pass, formula, activate_gate(pass, formula, 0, read_gate(pass, formula, 0)));
}

static void step_gru(const Pass *pass)
{
    bool resets_late = pass->params->linear_before_reset;
    recur(pass, pass->hidden, 0, resets_late ? GRU_GATES : GRU_CANDIDATE);
    if (!resets_late) {
        Formula *formula = formula_begin(pass->job, &pass->state_shape);
        Term reset = activate_gate(pass, formula, 0, read_gate(pass, formula, GRU_RESET));
        Term kept = COMPUTE(formula, pass->dtype, "$0 * $1", reset, formula_read(formula, pass->hidden));
        formula_write(formula, kept, pass->next_hidden);
        recur(pass, pass->next_hidden, GRU_CANDIDATE, 1);
    }
    Formula *formula = formula_begin(pass->job, &pass->state_shape);
    Term recurrent_part = formula_read(formula, gates_of(pass, pass->gates, GRU_CANDIDATE, 1));
    if (resets_late)
        recurrent_part = COMPUTE(formula, pass->dtype, "$0 * $1", recurrent_part,
                                 activate_gate(pass, formula, 0, read_gate(pass, formula, GRU_RESET)));
    Term candidate =
        COMPUTE(formula, pass->dtype, "$0 + $1", read_projected(pass, formula, GRU_CANDIDATE), recurrent_part);
    candidate = activate_gate(pass, formula, 1, candidate);
    Term update = activate_gate(pass, formula, 0, read_gate(pass, formula, GRU_UPDATE));
    Term previous = formula_read(formula, pass->hidden);
    write_hidden(pass, formula, COMPUTE(formula, pass->dtype, "(1 - $0) * $1 + $0 * $2", update, candidate, previous));
}

static Term lstm_gate(const Pass *pass, Formula *formula, int gate, Term cell)
{
    Term sum = read_gate(pass, formula, gate);
    if (view_is_present(pass->peepholes))
        sum = COMPUTE(formula, pass->dtype, "$0 + $1 * $2", sum, cell,
                      formula_read(formula, gates_of(pass, pass->peepholes, gate, 1)));
    return activate_gate(pass, formula, 0, sum);
}

static void step_lstm(const Pass *pass)
{
    recur(pass, pass->hidden, 0, LSTM_GATES);
    Formula *formula = formula_begin(pass->job, &pass->state_shape);
    Term cell = formula_read(formula, pass->cell);
    Term input = lstm_gate(pass, formula, LSTM_INPUT, cell);
    Term forget = pass->params->input_forget ? COMPUTE(formula, pass->dtype, "1 - $0", input)
                                             : lstm_gate(pass, formula, LSTM_FORGET, cell);
    Term candidate = activate_gate(pass, formula, 1, read_gate(pass, formula, LSTM_CANDIDATE));
    cell = COMPUTE(formula, pass->dtype, "$0 * $1 + $2 * $3", forget, cell, input, candidate);
    formula_write(formula, while_running(pass, formula, cell, pass->cell), pass->next_cell);

    formula = formula_begin(pass->job, &pass->state_shape);
    cell = formula_read(formula, pass->next_cell);
    Term output = lstm_gate(pass, formula, LSTM_OUTPUT, cell);
    write_hidden(pass, formula, COMPUTE(formula, pass->dtype, "$0 * $1", output, activate(pass, formula, 2, cell)));
}

/* This direction's part of a weight. */
static View own_weights(const Pass *pass, int operand)
{
    View weights = job_input(pass->job, operand);
    return view_is_present(weights) ? view_select(weights, 0, pass->direction) : weights;
}

/* This direction's part of an initial or final state. */
static View own_state(const Pass *pass, View states)
{
    return view_select(states, pass->params->batch_first ? 1 : 0, pass->direction);
}

static View initial_state(const Pass *pass, int operand)
{
    View given = job_input(pass->job, operand);
    Formula *formula = formula_begin(pass->job, &pass->state_shape);
    bool is_used = view_is_present(given) && pass->projected.tensor.dims[0] > 0;
    Term element = is_used ? formula_read(formula, own_state(pass, given)) : (Term){0};
    return formula_evaluate(formula, COMPUTE(formula, pass->dtype, element.id ? "$0" : "0", element));
}

static void prepare(Pass *pass, View x)
{
    Job *job = pass->job;
    int gate_count = pass->cell_kind->gate_count;
    int64_t width = gate_count * pass->state_shape.dims[1];
    View bias = own_weights(pass, RECURRENT_BIAS);
    View recurrence = view_swap_axes(own_weights(pass, RECURRENT_R), 0, 1);
    pass->projected = job_temporary_along(job, pass->dtype, &x.tensor, 2, width);
    multiply(job, x, view_swap_axes(own_weights(pass, RECURRENT_W), 0, 1), gates_of(pass, bias, 0, gate_count),
             pass->projected);
    pass->recurrence = job_temporary(job, pass->dtype, &recurrence.tensor);
    copy_view(job, recurrence, pass->recurrence);
    pass->recurrent_bias = gates_of(pass, bias, gate_count, gate_count);
    pass->peepholes = own_weights(pass, RECURRENT_PEEPHOLES);
    pass->gates = job_temporary_along(job, pass->dtype, &pass->state_shape, 1, width);
    pass->hidden = initial_state(pass, RECURRENT_HIDDEN);
    pass->next_hidden = job_temporary(job, pass->dtype, &pass->state_shape);
    if (job->op->kind == OP_LSTM) {
        pass->cell = initial_state(pass, RECURRENT_CELL);
        pass->next_cell = job_temporary(job, pass->dtype, &pass->state_shape);
    }
}

static void swap(View *a, View *b)
{
    View first = *a;
    *a = *b;
    *b = first;
}

/* Writes |state| to this direction's part of |states|, with zeros for the sequences that have ended. */
static void write_running(const Pass *pass, View state, View states)
{
    Formula *formula = formula_begin(pass->job, &pass->state_shape);
    formula_write(formula, while_running(pass, formula, formula_read(formula, state), (View){0}),
                  own_state(pass, states));
}

static void take_step(Pass *pass)
{
    Job *job = pass->job;
    if (job->op->kind == OP_LSTM)
        step_lstm(pass);
    else if (job->op->kind == OP_GRU)
        step_gru(pass);
    else
        step_rnn(pass);
    swap(&pass->hidden, &pass->next_hidden);
    swap(&pass->cell, &pass->next_cell);

    View all = job_output(job, RECURRENT_OUT);
    if (view_is_present(all))
        write_running(pass, pass->hidden, view_select(all, pass->params->batch_first ? 1 : 0, pass->time));
}

/* A sequence of length 0 ends in zeros, as in ONNX Runtime. */
static void write_final_state(Pass *pass, View state, int output)
{
    View states = job_output(pass->job, output);
    pass->time = 0;
    if (view_is_present(states))
        write_running(pass, state, states);
}

/* A reverse pass starts at the last time for all sequences; the shorter ones keep their state until they begin. One
 * step tells a dry run enough. */
static void run_pass(Pass *pass, View x, bool is_reverse)
{
    Job *job = pass->job;
    prepare(pass, x);
    int64_t steps = x.tensor.dims[0];
    for (int64_t done = 0; done < steps && (done == 0 || job_is_live(job)); done++) {
        Job step = job_begin_step(job);
        pass->job = &step;
        pass->time = is_reverse ? steps - 1 - done : done;
        take_step(pass);
        job->status = job_end(&step);
    }
    pass->job = job;
    write_final_state(pass, pass->hidden, RECURRENT_OUT_HIDDEN);
    write_final_state(pass, pass->cell, RECURRENT_OUT_CELL);
}

void queue_recurrent(Job *job)
{
    const RecurrentParams *params = &job->op->recurrent;
    View x = job_input(job, RECURRENT_X);
    if (params->batch_first)
        x = view_swap_axes(x, 0, 1);
    job_require(job, dtype_is_float(x.tensor.dtype), "this element type");
    Tensor state_shape = {.rank = 2, .dims = {x.tensor.dims[1], job->call->inputs[RECURRENT_R].dims[2]}};
    for (int direction = 0; direction < (params->direction == DIRECTION_BOTH ? 2 : 1); direction++) {
        Pass pass = {job, params, cell_of(job->op->kind), working_type(x.tensor.dtype), direction, 0, state_shape};
        run_pass(&pass, x, params->direction == DIRECTION_REVERSE || direction == 1);
    }
}
