#include "kernels/cpu/fast/chain.h"

enum {
    PIECE = 512, /* floats in an intermediate result */
    /* Each fused step may become two, with a scalar each or two scalars in all; a call adds a few of its own. */
    MAX_STEPS = 2 * MAX_FUSED_STEPS + 4,
    MAX_INPUTS = MAX_FUSED_EXTRAS + 2 * MAX_FUSED_STEPS + 8,
    MAX_BUFFERS = MAX_FUSED_STEPS + 2,
};

struct Term {
    int number; /* inputs, then from MAX_INPUTS on the steps */
    /* Of an input. */
    const float *data;
    int64_t output_strides[MAX_RANK]; /* by axis of the output */
    int64_t strides[MAX_RANK + 2];    /* by axis of the chain, from chain_finish() on */
    /* Of a step. */
    MapKernel kernel;
    Term *operands[MAP_OPERANDS];
    const Term *last_reader;
    int buffer;
};

struct Chain {
    const Simd *simd;
    const KernelCall *call;
    Term *inputs[MAX_INPUTS], *steps[MAX_STEPS];
    int input_count, step_count;
    /* The output's axes, joined wherever every input allows. There are at least two: rows, and columns. */
    int rank;
    int64_t dims[MAX_RANK + 2];
};

Chain *chain_create(const Simd *simd, const KernelCall *call)
{
    Chain *chain = ARENA_NEW(call->scratch, Chain);
    chain->simd = simd;
    chain->call = call;
    return chain;
}

static const float *as_floats(Arena *arena, const Tensor *tensor)
{
    if (tensor->dtype == DTYPE_F32)
        return tensor->data;
    int64_t count = tensor_count(tensor);
    const uint8_t *truths = tensor->data;
    float *floats = arena_buffer(arena, (size_t)count * sizeof(float));
    for (int64_t i = 0; i < count; i++)
        floats[i] = truths[i];
    return floats;
}

Term *chain_input_at(Chain *chain, const Tensor *tensor, int first_axis)
{
    Term *input = ARENA_NEW(chain->call->scratch, Term);
    input->number = chain->input_count;
    input->data = as_floats(chain->call->scratch, tensor);
    int64_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        if (tensor->dims[axis] != 1)
            input->output_strides[first_axis + axis] = stride;
        stride *= tensor->dims[axis];
    }
    return chain->inputs[chain->input_count++] = input;
}

Term *chain_input(Chain *chain, const Tensor *tensor)
{
    return chain_input_at(chain, tensor, chain->call->outputs[0].rank - tensor->rank);
}

Term *chain_scalar(Chain *chain, float value)
{
    Tensor scalar = {.dtype = DTYPE_F32, .data = arena_copy(chain->call->scratch, &value, sizeof value)};
    return chain_input(chain, &scalar);
}

Term *chain_map(Chain *chain, MapKind kind, Term *x, Term *y, Term *z)
{
    Term *step = ARENA_NEW(chain->call->scratch, Term);
    *step = (Term){.number = MAX_INPUTS + chain->step_count, .kernel = chain->simd->maps[kind], .operands = {x, y, z}};
    for (int k = 0; k < MAP_OPERANDS; k++) {
        if (step->operands[k])
            step->operands[k]->last_reader = step;
    }
    return chain->steps[chain->step_count++] = step;
}

/* A step may write over an operand that it is the last to read. */
static void assign_buffers(Chain *chain)
{
    uint32_t in_use = 0;
    for (int i = 0; i < chain->step_count; i++) {
        Term *step = chain->steps[i];
        for (int k = 0; k < MAP_OPERANDS; k++) {
            const Term *operand = step->operands[k];
            if (operand && operand->kernel && operand->last_reader == step)
                in_use &= ~(1U << operand->buffer);
        }
        step->buffer = __builtin_ctz(~in_use);
        in_use |= 1U << step->buffer;
    }
}

/* Whether each input goes over |axis| of the output in one stride of the chain's last axis so far. */
static bool continues_last_axis(const Chain *chain, int axis, int64_t dim)
{
    for (int k = 0; k < chain->input_count; k++) {
        const Term *input = chain->inputs[k];
        if (input->strides[chain->rank - 1] != input->output_strides[axis] * dim)
            return false;
    }
    return true;
}

/* Makes the chain's axes from the output's. It never joins one before |column_axis| with one from there on. */
static void join_axes(Chain *chain, int column_axis)
{
    const Tensor *output = &chain->call->outputs[0];
    chain->rank = 2;
    chain->dims[0] = chain->dims[1] = 1;
    bool last_is_column = false;
    for (int axis = 0; axis < output->rank; axis++) {
        int64_t dim = output->dims[axis];
        if (dim == 1)
            continue;
        bool is_column = axis >= column_axis;
        bool joins = is_column == last_is_column && continues_last_axis(chain, axis, dim);
        if (!joins && chain->dims[chain->rank - 1] != 1)
            chain->dims[chain->rank++] = 1;
        chain->dims[chain->rank - 1] *= dim;
        for (int k = 0; k < chain->input_count; k++)
            chain->inputs[k]->strides[chain->rank - 1] = chain->inputs[k]->output_strides[axis];
        last_is_column = is_column;
    }
}

bool chain_finish(Chain *chain, Term *result, int column_axis)
{
    const Tensor *output = &chain->call->outputs[0];
    if (chain->call->fusion)
        chain_append_fusion(chain, chain->call->fusion, result);
    assign_buffers(chain);
    join_axes(chain, column_axis);
    return chain->dims[chain->rank - 1] == tensor_span(output, column_axis, output->rank);
}

/* |terms| has the inputs, from the piece's corner on, and room for the steps. */
static void run_piece(const Chain *chain, Matrix *terms, Tile piece)
{
    _Alignas(64) float buffers[MAX_BUFFERS][PIECE];
    for (int i = 0; i < chain->step_count; i++) {
        const Term *step = chain->steps[i];
        Matrix operands[MAP_OPERANDS];
        Tile out = piece;
        if (i + 1 < chain->step_count)
            out = (Tile){buffers[step->buffer], piece.columns, piece.rows, piece.columns};
        terms[step->number] = (Matrix){out.data, out.row_stride, 1};
        bool is_one_row = out.row_stride == out.columns;
        for (int k = 0; k < MAP_OPERANDS && step->operands[k]; k++) {
            operands[k] = terms[step->operands[k]->number];
            is_one_row &= operands[k].row_stride == operands[k].column_stride * out.columns;
        }
        if (is_one_row)
            out = (Tile){out.data, 0, 1, out.rows * out.columns};
        step->kernel(operands, &out);
    }
}

/* The rows lie in one plane, which the axes before the last two select. */
static void apply_in_plane(const Chain *chain, int64_t first_row, int64_t rows, int64_t first_column, int64_t columns)
{
    const int last = chain->rank - 1;
    Matrix corners[MAX_INPUTS];
    Matrix terms[MAX_INPUTS + MAX_STEPS];
    for (int k = 0; k < chain->input_count; k++) {
        const Term *input = chain->inputs[k];
        corners[k] = (Matrix){input->data, input->strides[last - 1], input->strides[last]};
    }
    for (int64_t axis = last - 1, rest = first_row; rest; rest /= chain->dims[axis--]) {
        int64_t position = rest % chain->dims[axis];
        for (int k = 0; k < chain->input_count; k++)
            corners[k].data += position * chain->inputs[k]->strides[axis];
    }
    int64_t width = chain->dims[last];
    float *output = (float *)chain->call->outputs[0].data + first_row * width + first_column;
    int64_t piece_columns = chain->step_count == 1 ? columns : smaller(columns, PIECE);
    int64_t piece_rows = chain->step_count == 1 ? rows : PIECE / piece_columns;
    for (int64_t row = 0; row < rows; row += piece_rows) {
        for (int64_t column = 0; column < columns; column += piece_columns) {
            for (int k = 0; k < chain->input_count; k++)
                terms[k] = matrix_at(corners[k], row, first_column + column);
            Tile piece = {output + row * width + column, width, smaller(piece_rows, rows - row),
                          smaller(piece_columns, columns - column)};
            run_piece(chain, terms, piece);
        }
    }
}

void chain_apply(const Chain *chain, int64_t row, int64_t rows, int64_t column, int64_t columns)
{
    int64_t plane_rows = chain->dims[chain->rank - 2];
    for (int64_t end = row + rows; row < end && chain->step_count;) {
        int64_t count = smaller(end - row, plane_rows - row % plane_rows);
        apply_in_plane(chain, row, count, column, columns);
        row += count;
    }
}

static void apply_to_rows(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Chain *chain = context;
    chain_apply(chain, begin, end - begin, 0, chain->dims[chain->rank - 1]);
}

static void apply_to_columns(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Chain *chain = context;
    int64_t columns = chain->dims[chain->rank - 1];
    chain_apply(chain, 0, tensor_count(&chain->call->outputs[0]) / columns, begin * PIECE,
                smaller(end * PIECE, columns) - begin * PIECE);
}

void chain_run(Chain *chain)
{
    Threads *threads = chain->call->threads;
    int64_t columns = chain->dims[chain->rank - 1];
    int64_t rows = tensor_count(&chain->call->outputs[0]) / columns;
    if (rows * PIECE >= columns)
        parallel_ranges(threads, rows, columns * chain->step_count, apply_to_rows, chain);
    else
        parallel_ranges(threads, divide_up(columns, PIECE), rows * PIECE * chain->step_count, apply_to_columns, chain);
}
