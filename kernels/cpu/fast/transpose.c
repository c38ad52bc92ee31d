#include <string.h>

#include "kernels/cpu/fast/kernels.h"

enum {
    STRIP_ROWS = 16,     /* rows written together, which read whole cache lines of a transposed source */
    STRIP_FLOATS = 2048, /* the least that is worth finding a strip's place for */
};

typedef float Quad __attribute__((vector_size(16), aligned(1), may_alias));

static void transpose_square(const LooseFloat *from, int64_t from_stride, float *to, int64_t to_stride)
{
    Quad a = *(const Quad *)from;
    Quad b = *(const Quad *)(from + from_stride);
    Quad c = *(const Quad *)(from + 2 * from_stride);
    Quad d = *(const Quad *)(from + 3 * from_stride);
    Quad ab_low = {a[0], b[0], a[1], b[1]};
    Quad ab_high = {a[2], b[2], a[3], b[3]};
    Quad cd_low = {c[0], d[0], c[1], d[1]};
    Quad cd_high = {c[2], d[2], c[3], d[3]};
    *(Quad *)to = (Quad){ab_low[0], ab_low[1], cd_low[0], cd_low[1]};
    *(Quad *)(to + to_stride) = (Quad){ab_low[2], ab_low[3], cd_low[2], cd_low[3]};
    *(Quad *)(to + 2 * to_stride) = (Quad){ab_high[0], ab_high[1], cd_high[0], cd_high[1]};
    *(Quad *)(to + 3 * to_stride) = (Quad){ab_high[2], ab_high[3], cd_high[2], cd_high[3]};
}

static void copy_row(const LooseFloat *from, int64_t stride, float *to, int64_t count)
{
    if (stride == 1) {
        memcpy(to, from, (size_t)count * sizeof(float));
        return;
    }
    int64_t i = 0;
    for (; stride == 2 && i + 4 < count; i += 4) {
        Quad low = *(const Quad *)(from + 2 * i);
        Quad high = *(const Quad *)(from + 2 * i + 4);
        *(Quad *)(to + i) = (Quad){low[0], low[2], high[0], high[2]};
    }
    for (; i < count; i++)
        to[i] = from[i * stride];
}

/* Dense rows of two or three floats, as a channel shuffle or an RGB image has them.
 * |rows| is a multiple of 4. */
static void interleave_columns(const LooseFloat *from, int64_t stride, float *to, int64_t rows, int64_t columns)
{
    for (int64_t row = 0; row < rows; row += 4, to += 4 * columns) {
        Quad a = *(const Quad *)(from + row);
        Quad b = *(const Quad *)(from + row + stride);
        if (columns == 2) {
            *(Quad *)to = (Quad){a[0], b[0], a[1], b[1]};
            *(Quad *)(to + 4) = (Quad){a[2], b[2], a[3], b[3]};
            continue;
        }
        Quad c = *(const Quad *)(from + row + 2 * stride);
        *(Quad *)to = (Quad){a[0], b[0], c[0], a[1]};
        *(Quad *)(to + 4) = (Quad){b[1], c[1], a[2], b[2]};
        *(Quad *)(to + 8) = (Quad){c[2], a[3], b[3], c[3]};
    }
}

void copy_matrix(const Matrix *from, const Tile *to)
{
    const Matrix source = *from;
    const Tile target = *to;
    bool is_transposed = source.row_stride == 1 && source.column_stride != 1;
    int64_t rows = is_transposed ? target.rows / 4 * 4 : 0;
    int64_t columns = target.columns / 4 * 4;
    if (is_transposed && (target.columns == 2 || target.columns == 3) && target.row_stride == target.columns) {
        interleave_columns(source.data, source.column_stride, target.data, rows, target.columns);
        columns = target.columns;
    }
    for (int64_t strip = 0; strip < rows && target.columns >= 4; strip += STRIP_ROWS) {
        for (int64_t column = 0; column < columns; column += 4) {
            for (int64_t row = strip; row < smaller(rows, strip + STRIP_ROWS); row += 4)
                transpose_square(source.data + row + column * source.column_stride, source.column_stride,
                                 target.data + row * target.row_stride + column, target.row_stride);
        }
    }
    for (int64_t row = columns == target.columns ? rows : 0; row < target.rows; row++) {
        int64_t done = row < rows ? columns : 0;
        copy_row(matrix_at(source, row, done).data, source.column_stride, target.data + row * target.row_stride + done,
                 target.columns - done);
    }
}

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
    job.strip_rows = divide_up(STRIP_FLOATS / STRIP_ROWS, job.to.columns) * STRIP_ROWS;
    job.strips = divide_up(job.to.rows, job.strip_rows);
    parallel_ranges(call->threads, walk_count(&job.planes) * job.strips,
                    smaller(job.to.rows, job.strip_rows) * job.to.columns, transpose_strips, &job);
}

const FastKernel fast_transpose = {.run = run_transpose};
