/* Softmax and reductions along one run of axes. Lines that are not contiguous are first copied into rows, so that a
 * result does not depend on which axis its line lay along. */
#include "kernels/cpu/fast/chain.h"

enum {
    LINES_TOGETHER = 16
};

typedef struct AlongWork {
    const Simd *simd;
    OpKind kind;
    AxisSplit split;
    int64_t result_length; /* of a line */
    const float *x;
    float *y;
    Workspaces rows;
} AlongWork;

/* |y| may be |x|. */
static void compute_line(const AlongWork *work, const float *x, float *y)
{
    int64_t length = work->split.length;
    if (work->kind == OP_SOFTMAX)
        work->simd->softmax(x, y, length);
    else if (work->kind == OP_REDUCE_MAX || work->kind == OP_GLOBAL_MAX_POOL)
        *y = work->simd->max(x, length);
    else
        *y = (float)(work->simd->sum(x, length) / (work->kind == OP_REDUCE_SUM ? 1 : (double)length));
}

static void compute_rows(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const AlongWork *work = context;
    for (int64_t row = begin; row < end; row++)
        compute_line(work, work->x + row * work->split.length, work->y + row * work->result_length);
}

static void compute_bundles(const void *context, int64_t begin, int64_t end, int worker)
{
    const AlongWork *work = context;
    int64_t length = work->split.length;
    int64_t inner = work->split.inner;
    int64_t bundles = divide_up(inner, LINES_TOGETHER);
    float *rows = workspace(work->rows, worker);
    for (int64_t index = begin; index < end; index++) {
        int64_t outer = index / bundles;
        int64_t first = index % bundles * LINES_TOGETHER;
        int64_t lines = smaller(LINES_TOGETHER, inner - first);
        copy_matrix(&(Matrix){work->x + outer * length * inner + first, 1, inner},
                    &(Tile){rows, length, lines, length});
        for (int64_t line = 0; line < lines; line++)
            compute_line(work, rows + line * length, rows + line * length);
        Tile results = {work->y + outer * work->result_length * inner + first, inner, work->result_length, lines};
        copy_matrix(&(Matrix){rows, 1, length}, &results);
    }
}

static void run_along(const Simd *simd, const KernelCall *call, AxisSplit split, int64_t result_length)
{
    AlongWork work = {simd, call->op->kind, split, result_length, call->inputs[0].data, call->outputs[0].data};
    if (split.inner == 1) {
        parallel_ranges(call->threads, split.outer, split.length, compute_rows, &work);
        return;
    }
    int64_t bundle_size = smaller(LINES_TOGETHER, split.inner) * split.length;
    work.rows = workspaces_create(call->scratch, call->threads, bundle_size);
    parallel_ranges(call->threads, split.outer * divide_up(split.inner, LINES_TOGETHER), bundle_size, compute_bundles,
                    &work);
}

static void run_softmax(const Simd *simd, const KernelCall *call)
{
    AxisSplit split = softmax_split(&call->op->softmax, &call->inputs[0]);
    run_along(simd, call, split, split.length);
    Chain *chain = chain_create(simd, call);
    chain_finish(chain, chain_input(chain, &call->outputs[0]), 0);
    chain_run(chain);
}

const FastKernel fast_softmax = {.run = run_softmax, .fuses = true};

static Reduction describe_reduction(const KernelCall *call)
{
    return reduction_geometry(&call->inputs[0], reduced_axes(call->op, call->inputs, call->input_count));
}

static bool accepts_reduce(const KernelCall *call)
{
    if (tensor_count(&call->inputs[0]) == 0)
        return false;
    Reduction reduction = describe_reduction(call);
    return reduction.reduced.rank == 1 && reduction.reduced.dims[0] > 1;
}

static void run_reduce(const Simd *simd, const KernelCall *call)
{
    Reduction reduction = describe_reduction(call);
    int64_t inner = reduction.reduced.strides[0][0];
    run_along(simd, call, (AxisSplit){tensor_count(&call->outputs[0]) / inner, reduction.reduced.dims[0], inner}, 1);
}

const FastKernel fast_reduce = {.accepts = accepts_reduce, .run = run_reduce};
