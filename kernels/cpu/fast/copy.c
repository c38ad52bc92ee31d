/* Copying and filling floats. Transposed sources are moved in squares of four by four. */
#include <string.h>

#include "kernels/cpu/fast/kernels.h"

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

/* The sizes of |to| are multiples of 4. Its rows are written in strips, which read whole cache lines of |from|. */
static void transpose_squares(const LooseFloat *from, int64_t stride, Tile to)
{
    for (int64_t strip = 0; strip < to.rows; strip += CACHE_LINE_FLOATS) {
        for (int64_t column = 0; column < to.columns; column += 4) {
            for (int64_t row = strip; row < smaller(to.rows, strip + CACHE_LINE_FLOATS); row += 4)
                transpose_square(from + row + column * stride, stride, to.data + row * to.row_stride + column,
                                 to.row_stride);
        }
    }
}

/* For a source whose columns are dense. Copies as much as whole vectors can, and returns that part of |to|. */
static Tile transpose_corner(Matrix from, Tile to)
{
    to.rows = to.rows / 4 * 4;
    if ((to.columns == 2 || to.columns == 3) && to.row_stride == to.columns) {
        interleave_columns(from.data, from.column_stride, to.data, to.rows, to.columns);
        return to;
    }
    to.columns = to.columns / 4 * 4;
    transpose_squares(from.data, from.column_stride, to);
    return to;
}

void copy_matrix(const Matrix *from, const Tile *to)
{
    const Matrix source = *from;
    const Tile target = *to;
    bool is_transposed = source.row_stride == 1 && source.column_stride != 1;
    const Tile corner = is_transposed ? transpose_corner(source, target) : (Tile){0};
    for (int64_t row = corner.columns == target.columns ? corner.rows : 0; row < target.rows; row++) {
        int64_t done = row < corner.rows ? corner.columns : 0;
        copy_row(matrix_at(source, row, done).data, source.column_stride, target.data + row * target.row_stride + done,
                 target.columns - done);
    }
}

void fill_floats(float *to, int64_t count, float value)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = value;
}
