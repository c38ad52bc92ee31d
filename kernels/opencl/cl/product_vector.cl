/* The matrix product for GPUs when a has few rows, so that the time goes into reading b.
 *
 * A work-item sums OWN_ROWS rows of VECTOR_COLUMNS adjacent columns, over every |split|th step of the depth. A group
 * has GROUP_SIZE / split such strips of columns. Neighbours read along b's contiguous axis, whichever that is. */
#define STEP_DEPTH (B_ALONG_DEPTH ? B_WIDTH : 1)
#define COLUMNS_IN_READ (B_ALONG_DEPTH ? 1 : B_WIDTH)
#define READS (VECTOR_COLUMNS / COLUMNS_IN_READ)

/* Enough reads in flight to cover the time that they take. */
#define STEPS_AT_ONCE (B_ALONG_DEPTH ? 2 : 4)

#define OWN_SUMS (OWN_ROWS * VECTOR_COLUMNS)

/* The factors of one step: a run of the depth for each row of a, and for each column of b. */
typedef struct Step {
    FACTOR left[OWN_ROWS * STEP_DEPTH], right[VECTOR_COLUMNS * STEP_DEPTH];
} Step;

INLINE void add_step(const Step *step, bool wanted, SUM sums[OWN_SUMS])
{
    UNROLL
    for (int i = 0; i < OWN_SUMS; i++) {
        const FACTOR *left = step->left + i / VECTOR_COLUMNS * STEP_DEPTH;
        const FACTOR *right = step->right + i % VECTOR_COLUMNS * STEP_DEPTH;
        SUM sum = sums[i];
        UNROLL
        for (int k = 0; k < STEP_DEPTH; k++)
            sum = MULTIPLY_ADD((SUM)left[k], (SUM)right[k], sum);
        sums[i] = wanted ? sum : sums[i];
    }
}

/* Rows and columns past the product's end repeat the last. Their sums are computed, and then dropped. */
INLINE void read_step(FACTOR_REFERENCE, const Starts *starts, int batch, int first_row, int first_column, int depth,
                      Step *step)
{
    Shift b_shift = depth_shift(product, depth) + (Shift)(0, 0, 0, starts->b);
    UNROLL
    for (int read = 0; read < READS; read++) {
        int column = min(first_column + read * COLUMNS_IN_READ, product->columns - COLUMNS_IN_READ);
        read_b(THESE_FACTORS, true, column_shift(product, column) + b_shift, column, depth,
               step->right + read * B_WIDTH);
    }
    UNROLL
    for (int i = 0; i < OWN_ROWS * STEP_DEPTH; i += A_WIDTH) {
        int row = min(first_row + i / STEP_DEPTH, product->rows - 1);
        int address = starts->a + row * product->a_row + (depth + i % STEP_DEPTH) * product->a_depth;
        read_a(THESE_FACTORS, true, address, batch, row, step->left + i);
    }
}

/* A step past the last depth repeats the last too, since a branch would keep its reads from overlapping the others'. */
INLINE void sum_part(FACTOR_REFERENCE, int batch, int first_row, int first_column, int part, int split,
                     SUM sums[OWN_SUMS])
{
    const Starts starts = batch_starts(product, batch);
    const int stride = split * STEP_DEPTH;
    for (int first = part * STEP_DEPTH; first < product->depth; first += STEPS_AT_ONCE * stride) {
        UNROLL
        for (int i = 0; i < STEPS_AT_ONCE; i++) {
            int depth = first + i * stride;
            Step step;
            read_step(THESE_FACTORS, &starts, batch, first_row, first_column, min(depth, product->depth - STEP_DEPTH),
                      &step);
            add_step(&step, depth < product->depth, sums);
        }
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
