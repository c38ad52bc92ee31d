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

#define OWN_SUMS (OWN_ROWS * VECTOR_COLUMNS)

/* Rows and columns past the product's end repeat the last. Their sums are computed, and then dropped. */
INLINE int column_to_read(const ProductArguments *product, int first_column, int read)
{
    return min(first_column + read * COLUMNS_IN_READ, product->columns - COLUMNS_IN_READ);
}

/* |right| has STEP_DEPTH elements for each column. */
INLINE void add_step(FACTOR_REFERENCE, int a_start, int batch, int row, int depth, const FACTOR *right,
                     SUM sums[VECTOR_COLUMNS])
{
    FACTOR left[STEP_DEPTH];
    UNROLL
    for (int k = 0; k < STEP_DEPTH; k += A_WIDTH)
        read_a(THESE_FACTORS, true, a_start + row * product->a_row + (depth + k) * product->a_depth, batch, row,
               left + k);
    UNROLL
    for (int column = 0; column < VECTOR_COLUMNS; column++) {
        UNROLL
        for (int k = 0; k < STEP_DEPTH; k++)
            sums[column] = MULTIPLY_ADD((SUM)left[k], (SUM)right[column * STEP_DEPTH + k], sums[column]);
    }
}

INLINE void sum_part(FACTOR_REFERENCE, int batch, int first_row, int first_column, int part, int split,
                     SUM sums[OWN_SUMS])
{
    Starts starts = batch_starts(product, batch);
    Shift columns[READS];
    UNROLL
    for (int read = 0; read < READS; read++)
        columns[read] = column_shift(product, column_to_read(product, first_column, read)) + (Shift)(0, 0, 0, starts.b);
    UNROLL_STEPS
    for (int depth = part * STEP_DEPTH; depth < product->depth; depth += split * STEP_DEPTH) {
        FACTOR right[VECTOR_COLUMNS * STEP_DEPTH];
        UNROLL
        for (int read = 0; read < READS; read++)
            read_b(THESE_FACTORS, true, columns[read] + depth_shift(product, depth),
                   column_to_read(product, first_column, read), depth, right + read * B_WIDTH);
        UNROLL
        for (int row = 0; row < OWN_ROWS; row++)
            add_step(THESE_FACTORS, starts.a, batch, min(first_row + row, product->rows - 1), depth, right,
                     sums + row * VECTOR_COLUMNS);
    }
}

/* Adds the parts up in a fixed tree, which leaves the totals in the first |strips| places of each line. */
INLINE void add_parts(local SUM parts[OWN_SUMS][GROUP_SIZE], int strips)
{
    int item = get_local_id(0);
    for (int distance = GROUP_SIZE / 2; distance >= strips; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < distance) {
            UNROLL
            for (int i = 0; i < OWN_SUMS; i++)
                parts[i][item] += parts[i][item + distance];
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

KERNEL product_vector(FACTOR_PARAMETERS, FORMULA_PARAMETERS, const int split)
{
    local SUM parts[OWN_SUMS][GROUP_SIZE];
    const int strips = GROUP_SIZE / split, width = strips * VECTOR_COLUMNS;
    int batch = group_index();
    int first_row = split_off_by(&batch, (product.rows + OWN_ROWS - 1) / OWN_ROWS) * OWN_ROWS;
    int first_column = split_off_by(&batch, (product.columns + width - 1) / width) * width;
    int outer = get_local_id(0);
    int inner = split_off_by(&outer, B_ALONG_DEPTH ? split : strips);
    int part = B_ALONG_DEPTH ? inner : outer, strip = B_ALONG_DEPTH ? outer : inner;

    SUM sums[OWN_SUMS] = {0};
    sum_part(THE_FACTORS, batch, first_row, first_column + strip * VECTOR_COLUMNS, part, split, sums);
    UNROLL
    for (int i = 0; i < OWN_SUMS; i++)
        parts[i][part * strips + strip] = sums[i];
    add_parts(parts, strips);

    for (int i = get_local_id(0); i < OWN_ROWS * width; i += GROUP_SIZE) {
        int row = i;
        int column = split_off_by(&row, width);
        SUM total = parts[row * VECTOR_COLUMNS + (uint)column % VECTOR_COLUMNS][(uint)column / VECTOR_COLUMNS];
        if (first_row + row < product.rows && first_column + column < product.columns)
            write_element(THE_FORMULA, sum_index(&product, batch, first_row + row, first_column + column), total);
    }
}
