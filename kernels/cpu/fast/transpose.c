/* Transpose. */
#include "kernels/cpu/fast/kernels.h"

enum {
    STRIP_FLOATS = 2048 /* the least that is worth finding a strip's place for */
};

/* The output as a stack of matrices. Their columns are its last axis, and their rows the axis that is contiguous in the
 * input, so that both sides move in runs. */
typedef struct Transposition {
    Matrix from;
    Tile to;
    Walk planes; /* in the input and the output */
    int64_t strip_rows, strips;
} Transposition;

static void transpose_strips(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Transposition *job = context;
    for (int64_t index = begin; index < end; index++) {
        int64_t offsets[WALK_OPERANDS];
        walk_offsets(&job->planes, index / job->strips, offsets);
        int64_t row = index % job->strips * job->strip_rows;
        Matrix from = matrix_at(job->from, row, 0);
        from.data += offsets[0];
        Tile to = job->to;
        to.data += offsets[1] + row * to.row_stride;
        to.rows = smaller(job->strip_rows, to.rows - row);
        copy_matrix(&from, &to);
    }
}

static void run_transpose(const Simd *simd, const KernelCall *call)
{
    (void)simd;
    Walk walk = movement_walk(call->op, call->inputs, call->input_count, &call->outputs[0]);
    int last = walk.rank - 1;
    int row_axis = last - 1;
    for (int axis = 0; axis < last; axis++) {
        if (walk.strides[0][axis] == 1)
            row_axis = axis;
    }
    Transposition job = {
        .from = {.data = call->inputs[0].data, .column_stride = walk.strides[0][last]},
        .to = {.data = call->outputs[0].data, .rows = 1, .columns = walk.dims[last]},
        .planes = WALK_START,
    };
    int64_t output_stride = walk_count(&walk);
    for (int axis = 0; axis < last; axis++) {
        output_stride /= walk.dims[axis];
        if (axis == row_axis) {
            job.from.row_stride = walk.strides[0][axis];
            job.to.row_stride = output_stride;
            job.to.rows = walk.dims[axis];
        } else {
            walk_append(&job.planes, walk.dims[axis], walk.strides[0][axis], output_stride, 0);
        }
    }
    job.strip_rows = round_up(divide_up(STRIP_FLOATS, job.to.columns), CACHE_LINE_FLOATS);
    job.strips = divide_up(job.to.rows, job.strip_rows);
    parallel_ranges(call->threads, walk_count(&job.planes) * job.strips,
                    smaller(job.to.rows, job.strip_rows) * job.to.columns, transpose_strips, &job);
}

const FastKernel fast_transpose = {.run = run_transpose};
