/* Operators on packed weights, which stay packed on the device. A product reads them in place where it can, and
 * otherwise unpacks a few columns at a time. */
#include "op/packed.h"

#include <float.h>

#include "kernels/opencl/fold.h"
#include "kernels/opencl/ops/ops.h"
#include "kernels/opencl/product.h"

enum {
    TILE_FLOATS = 1 << 21
};

static Term int_term(Formula *formula, int64_t value)
{
    return formula_int(formula, DTYPE_I32, job_int(formula->job, value));
}

typedef struct Quotient {
    Term whole, rest;
} Quotient;

/* Oclgrind cannot check what compilers make of / and % on the same operands. */
static Quotient divide(Formula *formula, Term dividend, Term divisor)
{
    Term whole = COMPUTE(formula, DTYPE_I32, "$0 / $1", dividend, divisor);
    return (Quotient){whole, COMPUTE(formula, DTYPE_I32, "$0 - $1 * $2", dividend, whole, divisor)};
}

/* Level |index| of those that begin at byte |start|. */
static Term read_level(Formula *formula, View packed, Term start, Term index, int64_t bits)
{
    packed.tensor.dtype = DTYPE_U8;
    Term width = formula_compute(formula, DTYPE_I32, arena_printf(formula->job->scratch, "%d", (int)bits), NULL);
    Term address = COMPUTE(formula, DTYPE_I32, "$0 + (int)((uint)$1 / (8 / $2))", start, index, width);
    Term byte = formula_read_at(formula, packed, address);
    return COMPUTE(formula, DTYPE_I32, "($0 >> (($1 & (8 / $2 - 1)) * $2)) & ((1 << $2) - 1)", byte, index, width);
}

static Term product_of(Formula *formula, Term term, int64_t factor)
{
    return COMPUTE(formula, DTYPE_I32, "$0 * $1", term, int_term(formula, factor));
}

/* As floats [count, depth]. */
static View unpack_columns(Job *job, int64_t first, int64_t count)
{
    const NBitsParams *params = &job->op->nbits;
    PackedColumn layout = packed_column(params);
    Formula *formula = formula_begin(job, &(Tensor){.rank = 2, .dims = {count, params->depth}});
    Term column = COMPUTE(formula, DTYPE_I32, "$0 + $1", formula_position(formula, 0), int_term(formula, first));
    Term row = formula_position(formula, 1);
    Term blocks = int_term(formula, layout.blocks);
    View groups = job_input(job, NBITS_GROUPS);
    View zeros = job_input(job, NBITS_ZEROS);
    Term block = view_is_present(groups)
                     ? COMPUTE(formula, DTYPE_I32, "checked_index(FAULT, $0 < 0 ? $1 : $0, $1)",
                               formula_read_at(formula, groups, row), blocks)
                     : COMPUTE(formula, DTYPE_I32, "$0 / $1", row, int_term(formula, params->block_size));
    Term place = COMPUTE(formula, DTYPE_I32, "$0 * $1 + $2", column, blocks, block);
    Term zero;
    if (!view_is_present(zeros))
        zero = int_term(formula, 1 << (params->bits - 1));
    else if (zeros.tensor.dtype == DTYPE_U8)
        zero = read_level(formula, zeros, product_of(formula, column, layout.zero_bytes), block, params->bits);
    else
        zero = formula_read_at(formula, zeros, place);
    Term start = product_of(formula, column, layout.weight_bytes);
    Term level = read_level(formula, job_input(job, NBITS_WEIGHTS), start, row, params->bits);
    Term scale = formula_read_at(formula, job_input(job, NBITS_SCALES), place);
    return formula_evaluate(formula, COMPUTE(formula, DTYPE_F32, "(($T)$0 - $1) * $2", level, zero, scale));
}

/* The largest size in each block of each row. A short last block repeats its last element. */
static View block_extremes(Job *job, View a)
{
    const NBitsParams *params = &job->op->nbits;
    Tensor shape = {.rank = 3, .dims = {a.tensor.dims[0], packed_column(params).blocks, params->block_size}};
    Formula *formula = formula_begin(job, &shape);
    Term row = formula_position(formula, 0);
    Term block = formula_position(formula, 1);
    Term rest = formula_position(formula, 2);
    Term depth = int_term(formula, params->depth);
    Term size = int_term(formula, params->block_size);
    Term address = COMPUTE(formula, DTYPE_I32, "$0 * $3 + min($1 * $4 + $2, $3 - 1)", row, block, rest, depth, size);
    Term element = COMPUTE(formula, DTYPE_F32, "fabs($0)", formula_read_at(formula, a, address));
    return fold_evaluate(formula, element, (Fold){COMBINE_MAX, 1U << 2});
}

static bool rounds_its_activations(const Job *job)
{
    return rounds_activations(job->op, job_input(job, NBITS_ZEROS).tensor.dtype, call_input(job->call, NBITS_GROUPS));
}

/* As floats [rows, depth]. */
static View activations(Job *job, int64_t rows)
{
    const NBitsParams *params = &job->op->nbits;
    View a = VIEW_AS(job_input(job, NBITS_A), rows, params->depth);
    bool rounds = rounds_its_activations(job);
    if (!rounds && a.tensor.dtype == DTYPE_F32)
        return a;
    Formula *formula = formula_begin(job, &a.tensor);
    Term element = COMPUTE(formula, DTYPE_F32, "$0", formula_read(formula, a));
    if (rounds) {
        Term start = product_of(formula, formula_position(formula, 0), packed_column(params).blocks);
        Term position = formula_position(formula, 1);
        Term place =
            COMPUTE(formula, DTYPE_I32, "$0 + $1 / $2", start, position, int_term(formula, params->block_size));
        Term largest = formula_read_at(formula, block_extremes(job, a), place);
        Term limit = formula_float(formula, DTYPE_F32, INT8_LIMIT);
        Term too_small = formula_float(formula, DTYPE_F32, INT8_LIMIT / FLT_MAX); /* to divide the limit by */
        element = COMPUTE(formula, DTYPE_F32, "rint($0 * ($1 > $3 ? $2 / $1 : 0)) * ($1 / $2)", element, largest, limit,
                          too_small);
    }
    return formula_evaluate(formula, element);
}

/* For the columns of |epilogue|, which start at |first|. */
static Term biased_sum(Formula *epilogue, int64_t first)
{
    Job *job = epilogue->job;
    View bias = job_input(job, NBITS_BIAS);
    Term result = product_sum(epilogue, DTYPE_F32);
    if (view_is_present(bias)) {
        int64_t count = epilogue->shape.dims[epilogue->shape.rank - 1];
        bias = view_slice(VIEW_AS(bias, job->op->nbits.columns), 0, first, count);
        result = COMPUTE(epilogue, DTYPE_F32, "$0 + $1", result, formula_read(epilogue, bias));
    }
    return COMPUTE(epilogue, epilogue->shape.dtype, "$0", result);
}

static void multiply_columns(Job *job, View a, int64_t first, View y)
{
    View weights = unpack_columns(job, first, y.tensor.dims[1]);
    Formula *epilogue = formula_begin(job, &y.tensor);
    product_of_matrices(a, view_swap_axes(weights, 0, 1), epilogue, biased_sum(epilogue, first), y);
}

static void multiply_unpacked(Job *job, int64_t rows)
{
    const NBitsParams *params = &job->op->nbits;
    int64_t width = larger(1, TILE_FLOATS / params->depth);
    View a = activations(job, rows);
    View y = VIEW_AS(job_output(job, 0), rows, params->columns);
    for (int64_t first = 0; first < params->columns && job->status == STATUS_OK; first += width) {
        Job step = job_begin_step(job);
        multiply_columns(&step, a, first, view_slice(y, 1, first, smaller(width, params->columns - first)));
        job->status = job_end(&step);
    }
}

/* With those that fill up the last block. */
static int64_t levels_in_column(const NBitsParams *params)
{
    return packed_column(params).blocks * params->block_size;
}

static void multiply_in_place(Job *job, int64_t rows)
{
    const NBitsParams *params = &job->op->nbits;
    View y = job_output(job, 0);
    View a =
        rounds_its_activations(job) ? activations(job, rows) : VIEW_AS(job_input(job, NBITS_A), rows, params->depth);
    View levels = VIEW_AS(job_input(job, NBITS_WEIGHTS), params->columns, levels_in_column(params));
    Coding coding = {
        .b_zeros = job_input(job, NBITS_ZEROS),
        .bits = (int)params->bits,
        .block_size = params->block_size,
        .scales = job_input(job, NBITS_SCALES),
    };
    Formula *epilogue = formula_begin(job, &y.tensor);
    product_of_coded_matrices(a, view_swap_axes(view_slice(levels, 1, 0, params->depth), 0, 1), &coding, epilogue,
                              apply_fusion(epilogue, biased_sum(epilogue, 0)), y);
}

void queue_packed_product(Job *job)
{
    const NBitsParams *params = &job->op->nbits;
    const Tensor *y = call_output(job->call, 0);
    if (!job_require(job, y->dtype != DTYPE_F64, "this element type"))
        return;
    int64_t rows = tensor_count(y) / params->columns;
    bool can_count_levels = params->columns <= MAX_ELEMENTS / levels_in_column(params);
    if (product_decodes_levels(job) && can_count_levels && !call_input(job->call, NBITS_GROUPS))
        multiply_in_place(job, rows);
    else
        multiply_unpacked(job, rows);
}

static Term table_level(Formula *formula, const PackedTable *table, int operand, Term index)
{
    Term start = formula_compute(formula, DTYPE_I32, "0", NULL);
    Term level = read_level(formula, job_input(formula->job, operand), start, index, table->bits);
    return table->sign ? COMPUTE(formula, DTYPE_I32, "($0 ^ $1) - $1", level, int_term(formula, table->sign)) : level;
}

static Term table_element(Formula *formula, const PackedTable *table, Term index)
{
    Job *job = formula->job;
    Term inner = int_term(formula, table->quantized.inner);
    Term length = int_term(formula, table->quantized.length);
    Term blocks = int_term(formula, table->blocks);
    Term size = int_term(formula, table->block_size);
    Quotient line = divide(formula, index, inner);
    Quotient outer = divide(formula, line.whole, length);
    Term place = COMPUTE(formula, DTYPE_I32, "($0 * $1 + $2 / $3) * $4 + $5", outer.whole, blocks, outer.rest, size,
                         inner, line.rest);
    Term zero;
    if (call_input(job->call, GATHER_BLOCKS_ZEROS)) {
        Term scale_row = int_term(formula, table->scale_row);
        Term zero_row = int_term(formula, table->zero_row);
        Quotient row = divide(formula, place, scale_row);
        Term zero_place = COMPUTE(formula, DTYPE_I32, "$0 * $1 + $2", row.whole, zero_row, row.rest);
        zero = table_level(formula, table, GATHER_BLOCKS_ZEROS, zero_place);
    } else {
        zero = int_term(formula, table->default_zero);
    }
    Term level = table_level(formula, table, GATHER_BLOCKS_TABLE, index);
    Term scale = formula_read_at(formula, job_input(job, GATHER_BLOCKS_SCALES), place);
    return COMPUTE(formula, DTYPE_F32, "($T)($0 - $1) * $2", level, zero, scale);
}

void queue_gather_blocks(Job *job)
{
    PackedTable table = packed_table(&job->op->gather_blocks, call_input(job->call, GATHER_BLOCKS_TABLE),
                                     call_input(job->call, GATHER_BLOCKS_SCALES));
    AxisSplit split = table.gathered;
    job_require(job, job_int(job, split.outer * split.length * split.inner) > 0, "an empty table");
    View indices = job_input(job, GATHER_BLOCKS_INDICES);
    int64_t count = tensor_count(&indices.tensor);
    View y = VIEW_AS(job_output(job, 0), split.outer, count, split.inner);
    Formula *formula = formula_begin(job, &y.tensor);
    Term given = formula_read(formula, VIEW_AS(indices, count, 1));
    Term length = int_term(formula, split.length);
    Term is_inside = COMPUTE(formula, DTYPE_I32, "$0 >= -$1 && $0 < $1", given, length);
    Term line = COMPUTE(formula, DTYPE_I32, "!$2 ? 0 : $0 < 0 ? $0 + $1 : $0", given, length, is_inside);
    Term outer = formula_position(formula, 0);
    Term inner = formula_position(formula, 2);
    Term index = COMPUTE(formula, DTYPE_I32, "($0 * $1 + $2) * $3 + $4", outer, length, line,
                         int_term(formula, split.inner), inner);
    Term element = table_element(formula, &table, index);
    formula_write(formula, COMPUTE(formula, y.tensor.dtype, "$0 ? $1 : 0", is_inside, element), y);
}
