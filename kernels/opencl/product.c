#include "kernels/opencl/product.h"

#include <limits.h>

#include "kernels/opencl/product_launch.h"
#include "kernels/opencl/window.h"

DType sum_type(DType factors)
{
    if (dtype_is_float(factors))
        return working_type(factors);
    return dtype_size(factors) == sizeof(int64_t) ? DTYPE_U64 : DTYPE_U32;
}

/* A CPU device's product is slow to compile, so it is the same program whatever follows it. So is a general one. */
static bool runs_epilogue(const Device *device)
{
    return device->variant == VARIANT_GPU && !device->prefers_general;
}

Term product_sum(Formula *epilogue, DType factors)
{
    Job *job = epilogue->job;
    job_require(job, dtype_is_float(factors) || dtype_is_integer(factors), "this element type");
    if (runs_epilogue(job->device))
        return formula_compute(epilogue, working_type(factors), "sum", NULL);
    epilogue->sums = job_temporary(job, sum_type(factors), &epilogue->shape);
    Term sum = formula_read(epilogue, epilogue->sums);
    return dtype_is_float(factors) ? sum : COMPUTE(epilogue, factors, "$0", sum);
}

bool product_decodes_levels(const Job *job)
{
    return !job->device->prefers_general;
}

bool product_decodes_bytes(const Job *job)
{
    return product_decodes_levels(job) && job->device->variant == VARIANT_GPU;
}

static void add_code(Launch *launch, Text *buffers, const char *prefix, const char *name, View code)
{
    if (!view_is_present(code))
        return;
    launch_add_tensor(launch, prefix, code);
    text_printf(buffers, "BUFFER(%s_STORED, %s)", prefix, name);
}

static void add_coding(Launch *launch, const Coding *coding)
{
    Text buffers = {.arena = launch->job->scratch};
    if (coding) {
        add_code(launch, &buffers, "A_ZEROS", "a_zeros", coding->a_zeros);
        add_code(launch, &buffers, "B_ZEROS", "b_zeros", coding->b_zeros);
        add_code(launch, &buffers, "SCALES", "scales", coding->scales);
        launch_define_flag(launch, "ZEROS_ARE_PACKED", coding->b_zeros.tensor.dtype == DTYPE_U8);
    }
    launch_define_number(launch, "PACKED_BITS", coding ? coding->bits : 0);
    launch_define(launch, "FOR_EACH_CODE(BUFFER)", text_string(&buffers));
}

Launch begin_product(const Product *product, KernelSource source)
{
    DType factors = product->a.tensor.dtype;
    Launch launch = launch_begin(product->epilogue->job, source);
    launch_define(&launch, "SUM", device_type(launch.job, sum_type(factors))->value);
    launch_define(&launch, "MULTIPLY_ADD(a, b, c)", dtype_is_float(factors) ? "fma(a, b, c)" : "((a) * (b) + (c))");
    if (launch.job->device->prefers_general && source.text == product_cpu_cl)
        launch_define(&launch, "HAS_WINDOWS", "(product->window.rank > 0)");
    else
        launch_define_flag(&launch, "HAS_WINDOWS", product->has_windows);
    launch_define_flag(&launch, "HAS_SLICES", product->has_windows && product->arguments.window.rank == SPATIAL_AXES);
    launch_add_value(&launch, &product->arguments, sizeof product->arguments);
    launch_add_tensor(&launch, "A", product->a);
    launch_add_tensor(&launch, "B", product->b);
    add_coding(&launch, product->coding);
    return launch;
}

Product without_epilogue(Job *job, const Product *product, View sums)
{
    Product plain = *product;
    plain.epilogue = formula_begin(job, &product->epilogue->shape);
    plain.result = formula_compute(plain.epilogue, sums.tensor.dtype, "sum", NULL);
    plain.destination = sums;
    return plain;
}

static void launch_plain_sums(Product *product, View sums)
{
    Job *job = product->epilogue->job;
    if (job->device->variant == VARIANT_CPU) {
        launch_on_cpu(product, sums);
        return;
    }
    Product plain = without_epilogue(job, product, sums);
    launch_on_gpu(&plain);
}

static void launch_sums_then_epilogue(Product *product)
{
    Formula *epilogue = product->epilogue;
    View destination = product->destination;
    bool sums_are_final = formula_term_count(epilogue) == 1 &&
                          destination.tensor.dtype == epilogue->sums.tensor.dtype && view_is_whole(&destination);
    launch_plain_sums(product, sums_are_final ? destination : epilogue->sums);
    if (!sums_are_final)
        formula_write(epilogue, product->result, destination);
}

static bool varies(View zeros)
{
    return view_is_present(zeros) && tensor_count(&zeros.tensor) > 1;
}

static void describe_coding(Job *job, const Coding *coding, ProductArguments *arguments)
{
    arguments->a_zeros_step = varies(coding->a_zeros);
    arguments->b_zeros_step = varies(coding->b_zeros);
    if (!coding->bits)
        return;
    int64_t blocks = divide_up(arguments->depth, coding->block_size);
    int64_t zeros_together = coding->b_zeros.tensor.dtype == DTYPE_U8 ? CHAR_BIT / coding->bits : 1;
    arguments->blocks = job_int(job, blocks);
    arguments->block_shift = doublings_to_reach(coding->block_size);
    arguments->b_zeros_step = job_int(job, round_up(blocks, zeros_together));
}

static void launch_product(Product *product)
{
    ProductArguments *arguments = &product->arguments;
    Job *job = product->epilogue->job;
    arguments->b_count = job_int(job, product->b.offset + view_extent(&product->b));
    if (product->coding)
        describe_coding(job, product->coding, arguments);
    if (!tensor_count(&product->epilogue->shape))
        return;
    if (runs_epilogue(job->device))
        launch_on_gpu(product);
    else
        launch_sums_then_epilogue(product);
}

static View batch_axes(View matrices)
{
    matrices.tensor.rank -= 2;
    return matrices;
}

static Tensor broadcast_shape(const Tensor *a, const Tensor *b)
{
    const Tensor *shorter = a->rank < b->rank ? a : b;
    Tensor shape = shorter == a ? *b : *a;
    for (int axis = 0; axis < shorter->rank; axis++)
        if (shorter->dims[axis] != 1)
            shape.dims[shape.rank - shorter->rank + axis] = shorter->dims[axis];
    return shape;
}

/* Batches that share b, and whose rows of a follow on, are one taller product. */
static void merge_batches_into_rows(ProductArguments *arguments)
{
    if (arguments->batches.rank != 1 || arguments->places[1].strides[0] != 0)
        return;
    int batch_stride = arguments->places[0].strides[0];
    if (arguments->rows == 1)
        arguments->a_row = batch_stride;
    if (batch_stride == (int64_t)arguments->rows * arguments->a_row) {
        arguments->rows *= arguments->batches.count;
        arguments->batches.count = 1;
    }
}

void product_of_matrices(View a, View b, Formula *epilogue, Term result, View destination)
{
    product_of_coded_matrices(a, b, NULL, epilogue, result, destination);
}

void product_of_coded_matrices(View a, View b, const Coding *coding, Formula *epilogue, Term result, View destination)
{
    Job *job = epilogue->job;
    int a_last = a.tensor.rank - 1;
    int b_last = b.tensor.rank - 1;
    ProductArguments arguments = {
        .rows = job_int(job, a.tensor.dims[a_last - 1]),
        .columns = job_int(job, b.tensor.dims[b_last]),
        .depth = job_int(job, a.tensor.dims[a_last]),
        .a_row = job_int(job, a.strides[a_last - 1]),
        .a_depth = job_int(job, a.strides[a_last]),
        .b_depth = job_int(job, b.strides[b_last - 1]),
        .b_column = job_int(job, b.strides[b_last]),
        .pixels = job_divisor(job, b.tensor.dims[b_last]),
    };
    View batches[] = {batch_axes(a), batch_axes(b)};
    Tensor shape = broadcast_shape(&batches[0].tensor, &batches[1].tensor);
    arguments.batches = make_grid(job, &shape, 0, batches, 2, arguments.places);
    if (!coding || !varies(coding->a_zeros))
        merge_batches_into_rows(&arguments);
    launch_product(&(Product){arguments, a, b, false, epilogue, result, destination, coding});
}

static bool is_pointwise(const WindowGeometry *geometry)
{
    for (int axis = 0; axis < geometry->rank; axis++)
        if (geometry->kernel[axis] != 1 || geometry->strides[axis] != 1 || geometry->pads_begin[axis] != 0 ||
            geometry->pads_end[axis] != 0)
            return false;
    return true;
}

/* Each group is a batch. Its rows are its filters, and its columns the output pixels of all images. */
void product_of_windows(View images, View filters, const Coding *coding, const WindowGeometry *geometry,
                        Formula *epilogue, Term result, View destination)
{
    Job *job = epilogue->job;
    int64_t groups = job->op->conv.group;
    int64_t channels = filters.tensor.dims[1];
    int64_t rows = filters.tensor.dims[0] / groups;
    int64_t depth = tensor_span(&filters.tensor, 1, filters.tensor.rank);
    ProductArguments arguments = {
        .rows = job_int(job, rows),
        .columns = job_int(job, images.tensor.dims[0] * geometry->output_size),
        .depth = job_int(job, depth),
        .a_row = job_int(job, depth),
        .a_depth = 1,
        .b_depth = job_int(job, geometry->input_size),
        .b_column = 1,
        .b_image = job_int(job, images.strides[0]),
        .pixels = job_divisor(job, geometry->output_size),
        .image_sums = job_int(job, filters.tensor.dims[0] * geometry->output_size),
        .a_zeros_batch = job_int(job, rows),
        .window = window_arguments(job, geometry),
    };
    Tensor shape = {.rank = 1, .dims = {groups}};
    View batches[] = {{shape, 0, {rows * depth}}, {shape, 0, {channels * geometry->input_size}}};
    arguments.batches = make_grid(job, &shape, 0, batches, 2, arguments.places);
    bool has_windows = !is_pointwise(geometry);
    if (!has_windows)
        arguments.window.rank = 0; /* which tells a general kernel */
    launch_product(&(Product){arguments, filters, images, has_windows, epilogue, result, destination, coding});
}
