/* Coordinates in the windows of convolutions and pools, and in the operands of a product. */

typedef struct Point {
    int slice, row, column;
} Point;

/* Splits an output's coordinates off |index|, leaving the plane. */
INLINE Point split_off_output(int *index, const WindowArguments *window)
{
    Point output;
    output.column = split_off(index, window->axes[2].output);
    output.row = split_off(index, window->axes[1].output);
    output.slice = split_off(index, window->axes[0].output);
    return output;
}

#ifdef HAS_WINDOWS

/* What a column or a depth adds to an address in b, and to the coordinates that must lie in the image. Addresses of
 * padding may wrap. */
typedef struct Shift {
    uint address;
    Point point;
} Shift;

INLINE Shift shift_in_image(const WindowArguments *window, uint plane_address, Point point)
{
    uint line = (uint)point.slice * window->axes[1].input + point.row;
    Shift shift = {plane_address + line * window->axes[2].input + point.column, point};
    return shift;
}

INLINE Shift column_shift(const ProductArguments *product, int column)
{
    const WindowAxis *axes = product->window.axes;
    int image = column;
    if (!HAS_WINDOWS) {
        int pixel = split_off(&image, product->pixels);
        Shift shift = {image * product->b_image + pixel * product->b_column, {0, 0, 0}};
        return shift;
    }
    Point output = split_off_output(&image, &product->window);
    Point corner = {HAS_SLICES ? output.slice * axes[0].stride - axes[0].pad_begin : 0,
                    output.row * axes[1].stride - axes[1].pad_begin,
                    output.column * axes[2].stride - axes[2].pad_begin};
    return shift_in_image(&product->window, image * product->b_image, corner);
}

INLINE Shift depth_shift(const ProductArguments *product, int depth)
{
    const WindowAxis *axes = product->window.axes;
    Point tap = {0, 0, 0};
    if (HAS_WINDOWS) {
        tap.column = split_off(&depth, axes[2].taps) * axes[2].dilation;
        tap.row = split_off(&depth, axes[1].taps) * axes[1].dilation;
    }
    if (HAS_SLICES)
        tap.slice = split_off(&depth, axes[0].taps) * axes[0].dilation;
    return shift_in_image(&product->window, depth * product->b_depth, tap);
}

/* An element of b, or 0 in the padding. */
INLINE SUM read_b(const ProductArguments *product, global const B_STORED *b, Shift column, Shift depth)
{
    const WindowAxis *axes = product->window.axes;
    bool inside = !HAS_WINDOWS || ((uint)(column.point.column + depth.point.column) < (uint)axes[2].input &
                                   (uint)(column.point.row + depth.point.row) < (uint)axes[1].input);
    if (HAS_SLICES)
        inside &= (uint)(column.point.slice + depth.point.slice) < (uint)axes[0].input;
    return inside ? (SUM)B_LOAD(b[(int)(column.address + depth.address)]) : 0;
}

/* The index among the epilogue's elements of a sum. */
INLINE int sum_index(const ProductArguments *product, int batch, int row, int column)
{
    int image = column;
    int pixel = split_off(&image, product->pixels);
    return image * product->image_sums + (batch * product->rows + row) * product->pixels.value + pixel;
}

#define PRODUCT_PARAMETERS \
    const ProductArguments product, global const A_STORED *restrict a, global const B_STORED *restrict b

#endif
