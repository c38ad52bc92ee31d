/* The matrix product for GPUs when a has few rows, so that the time goes into reading b.
 *
 * A work-item sums OWN_ROWS rows of VECTOR_COLUMNS adjacent columns, over every |split|th step of the depth. A group
 * has GROUP_SIZE / split such strips of columns. Neighbours read along b's contiguous axis, whichever that is. */
#define STEP_DEPTH (B_ALONG_DEPTH ? B_WIDTH : 1)
#define COLUMNS_IN_READ (B_ALONG_DEPTH ? 1 : B_WIDTH)
#define READS (VECTOR_COLUMNS / COLUMNS_IN_READ)

/* Enough reads in flight to cover the time that they take. */
#if B_ALONG_DEPTH
#define UNROLL_STEPS _Pragma("unroll 2")
#else
#define UNROLL_STEPS _Pragma("unroll 4")
#endif

typedef PASTE(SUM, VECTOR_COLUMNS) Strip;

/* Rows and columns past the product's end repeat the last. Their sums are computed, and then dropped. */
INLINE int column_to_read(const ProductArguments *product, int first_column, int read)
{
    return min(first_column + read * COLUMNS_IN_READ, product->columns - COLUMNS_IN_READ);
}

INLINE void read_step(FACTOR_REFERENCE, const Shift columns[READS], int first_column, int depth,
                      Strip strips[STEP_DEPTH])
{
    FACTOR values[VECTOR_COLUMNS * STEP_DEPTH];
    UNROLL
    for (int read = 0; read < READS; read++)
        read_b(THESE_FACTORS, true, columns[read] + depth_shift(product, depth),
               column_to_read(product, first_column, read), depth, values + read * B_WIDTH);
    UNROLL
    for (int k = 0; k < STEP_DEPTH; k++)
        strips[k] = (Strip)((SUM)values[k], (SUM)values[STEP_DEPTH + k], (SUM)values[2 * STEP_DEPTH + k],
                            (SUM)values[3 * STEP_DEPTH + k]);
}

INLINE Strip add_step(FACTOR_REFERENCE, int a_start, int batch, int row, int depth, const Strip strips[STEP_DEPTH],
                      Strip sums)
{
    FACTOR values[STEP_DEPTH];
    UNROLL
    for (int k = 0; k < STEP_DEPTH; k += A_WIDTH)
        read_a(THESE_FACTORS, true, a_start + row * product->a_row + (depth + k) * product->a_depth, batch, row,
               values + k);
    UNROLL
    for (int k = 0; k < STEP_DEPTH; k++)
        sums = MULTIPLY_ADD((Strip)(SUM)values[k], strips[k], sums);
    return sums;
}

INLINE void sum_part(FACTOR_REFERENCE, int batch, int first_row, int first_column, int part, int split,
                     Strip sums[OWN_ROWS])
{
    Starts starts = batch_starts(product, batch);
    Shift columns[READS];
    UNROLL
    for (int read = 0; read < READS; read++)
        columns[read] = column_shift(product, column_to_read(product, first_column, read)) + (Shift)(0, 0, 0, starts.b);
    UNROLL
    for (int row = 0; row < OWN_ROWS; row++)
        sums[row] = 0;
    UNROLL_STEPS
    for (int depth = part * STEP_DEPTH; depth < product->depth; depth += split * STEP_DEPTH) {
        Strip strips[STEP_DEPTH];
        read_step(THESE_FACTORS, columns, first_column, depth, strips);
        UNROLL
        for (int row = 0; row < OWN_ROWS; row++)
            sums[row] = add_step(THESE_FACTORS, starts.a, batch, min(first_row + row, product->rows - 1), depth, strips,
                                 sums[row]);
    }
}

/* Adds the parts up in a fixed tree, which leaves the totals in the first |strips| places of each row. */
INLINE void add_parts(local Strip parts[OWN_ROWS][GROUP_SIZE], int strips)
{
    int item = get_local_id(0);
    for (int distance = GROUP_SIZE / 2; distance >= strips; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL
        for (int row = 0; row < OWN_ROWS; row++)
            if (item < distance)
                parts[row][item] += parts[row][item + distance];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

KERNEL product_vector(FACTOR_PARAMETERS, FORMULA_PARAMETERS, const int split)
{
    local Strip parts[OWN_ROWS][GROUP_SIZE];
    const int strips = GROUP_SIZE / split, width = strips * VECTOR_COLUMNS;
    int batch = group_index();
    int first_row = split_off_by(&batch, (product.rows + OWN_ROWS - 1) / OWN_ROWS) * OWN_ROWS;
    int first_column = split_off_by(&batch, (product.columns + width - 1) / width) * width;
    int outer = get_local_id(0);
    int inner = split_off_by(&outer, B_ALONG_DEPTH ? split : strips);
    int part = B_ALONG_DEPTH ? inner : outer, strip = B_ALONG_DEPTH ? outer : inner;

    Strip sums[OWN_ROWS];
    sum_part(THE_FACTORS, batch, first_row, first_column + strip * VECTOR_COLUMNS, part, split, sums);
    UNROLL
    for (int row = 0; row < OWN_ROWS; row++)
        parts[row][part * strips + strip] = sums[row];
    add_parts(parts, strips);

    for (int i = get_local_id(0); i < OWN_ROWS * width; i += GROUP_SIZE) {
        int row = i;
        int column = split_off_by(&row, width);
        if (first_row + row < product.rows && first_column + column < product.columns)
            write_element(THE_FORMULA, sum_index(&product, batch, first_row + row, first_column + column),
                          ((local const SUM *)parts[row])[column]);
    }
}
