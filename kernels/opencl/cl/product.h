/* What the kernels of matrix products share, if this is one. */
#ifdef HAS_WINDOWS

/* What a column or a depth adds to the Point that must lie in the image (xyz), and to an address in b (w). Both wrap in
 * the padding. Like Point, it must not be a struct. */
typedef uint4 Shift;

INLINE Shift shift_in_image(const WindowArguments *window, uint plane_address, Point point)
{
    uint line = (uint)point.z * window->axes[1].input + point.y;
    return (Shift)(point.x, point.y, point.z, plane_address + line * window->axes[2].input + point.x);
}

INLINE Shift column_shift(const ProductArguments *product, int column)
{
    const WindowAxis *axes = product->window.axes;
    int image = column;
    if (!HAS_WINDOWS) {
        int pixel = split_off(&image, product->pixels);
        return (Shift)(0, 0, 0, image * product->b_image + pixel * product->b_column);
    }
    Point output = split_off_output(&image, &product->window);
    Point corner = (Point)(output.x * axes[2].stride - axes[2].pad_begin, output.y * axes[1].stride - axes[1].pad_begin,
                           HAS_SLICES ? output.z * axes[0].stride - axes[0].pad_begin : 0);
    return shift_in_image(&product->window, image * product->b_image, corner);
}

INLINE Shift depth_shift(const ProductArguments *product, int depth)
{
    const WindowAxis *axes = product->window.axes;
    Point tap = 0;
    if (HAS_WINDOWS) {
        tap.x = split_off(&depth, axes[2].taps) * axes[2].dilation;
        tap.y = split_off(&depth, axes[1].taps) * axes[1].dilation;
    }
    if (HAS_SLICES)
        tap.z = split_off(&depth, axes[0].taps) * axes[0].dilation;
    return shift_in_image(&product->window, (uint)depth * product->b_depth, tap);
}

/* Where a batch starts in a and in b. */
typedef struct Starts {
    int a, b;
} Starts;

INLINE Starts batch_starts(const ProductArguments *product, int batch)
{
    const Place *a = &product->places[0], *b = &product->places[1];
    int position = split_off(&batch, product->batches.dims[0]);
    Starts starts = {a->offset + position * a->strides[0], b->offset + position * b->strides[0]};
    FOR_EACH_OUTER_DIM (dim, product->batches) {
        position = split_off(&batch, product->batches.dims[dim]);
        starts.a += position * a->strides[dim];
        starts.b += position * b->strides[dim];
    }
    return starts;
}

/* The index among the epilogue's elements of a sum. */
INLINE int sum_index(const ProductArguments *product, int batch, int row, int column)
{
    int image = column;
    int pixel = split_off(&image, product->pixels);
    return image * product->image_sums + (batch * product->rows + row) * product->pixels.value + pixel;
}

/* The zero points and scales of quantized factors, each after a comma. */
#define CODE_PARAMETERS FOR_EACH_CODE(FUNCTION_BUFFER)
#define THE_CODES FOR_EACH_CODE(BUFFER_NAME)

#define PRODUCT_PARAMETERS \
    const ProductArguments product, global const A_STORED *restrict a, global const B_STORED *restrict b CODE_PARAMETERS

/* An address in a packed b counts levels, of which several share a byte. */
#if PACKED_BITS
#define LEVELS_IN_B_STORED (8 / PACKED_BITS)
#else
#define LEVELS_IN_B_STORED 1
#endif

#if PACKED_BITS

/* Level |index| of an array, from the byte that holds it. */
INLINE int level_in(uint byte, uint index)
{
    return byte >> (index % LEVELS_IN_B_STORED * PACKED_BITS) & ((1 << PACKED_BITS) - 1);
}

INLINE float zero_of_block(const ProductArguments *product CODE_PARAMETERS, int column, int block)
{
#ifdef B_ZEROS_STORED
    uint index = column * product->b_zeros_step + block;
    return ZEROS_ARE_PACKED ? level_in(b_zeros[index / LEVELS_IN_B_STORED], index) : B_ZEROS_LOAD(b_zeros[index]);
#else
    return 1 << (PACKED_BITS - 1);
#endif
}

INLINE float scale_of_block(const ProductArguments *product CODE_PARAMETERS, int column, int block)
{
    return SCALES_LOAD(scales[column * product->blocks + block]);
}

#endif

#if !ON_GPU

#define LANES 16
#define PANELS (CPU_TILE_COLUMNS / LANES)

typedef PASTE(SUM, LANES) Lanes;

/* Together these cover |count| elements. The last vector overlaps the one before it, so no remainder is left. */
#define FOR_EACH_VECTOR(i, count) \
    KEEP_ROLLED                   \
    for (int next = 0, i = 0; count >= LANES && next < count; next += LANES, i = min(next, count - LANES))
#define FOR_EACH_IF_SHORT(i, count) \
    KEEP_ROLLED                     \
    for (int i = 0; count < LANES && i < count; i++)

INLINE Lanes read_lanes(global const B_STORED *b, int step)
{
    SUM values[LANES];
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = B_LOAD(b[lane * step]);
    return vload16(0, values);
}

/* Copies rows of a tile to lines that are |pitch| apart. */
INLINE void write_sums(const SUM *sums, int rows, int columns, global SUM *line, int pitch)
{
    KEEP_ROLLED
    for (int row = 0; row < rows; row++, sums += CPU_TILE_COLUMNS, line += pitch) {
        FOR_EACH_VECTOR (i, columns)
            vstore16(vload16(0, sums + i), 0, line + i);
        FOR_EACH_IF_SHORT (i, columns)
            line[i] = sums[i];
    }
}

#endif
#endif
