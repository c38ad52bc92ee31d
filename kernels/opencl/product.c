#include "kernels/opencl/product.h"

#include <limits.h>

#include "kernels/opencl/product_launch.h"
#include "kernels/opencl/tiles.h"
#include "kernels/opencl/workloads.h"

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

static void launch_cpu_tiles(Product *product, View sums)
{
    ProductArguments *arguments = &product->arguments;
    arguments->tile_rows = cpu_tile_rows(product->epilogue->job->device, arguments);
    Launch launch = begin_product(product, KERNEL_SOURCE(product_cpu));
    launch_define(&launch, "MASK", dtype_size(sums.tensor.dtype) == sizeof(int64_t) ? "long16" : "int16");
    launch_add_buffer(&launch, sums);
    launch_items(&launch, count_tiles(arguments, arguments->tile_rows, CPU_TILE_COLUMNS),
                 (int64_t)arguments->depth * CPU_TILE_COLUMNS);
}

static int64_t patch_side(const WindowAxis *axis, int64_t outputs)
{
    return outputs * axis->stride + (int64_t)(axis->taps.value - 1) * axis->dilation;
}

static bool suits_patches(const ProductArguments *arguments)
{
    const WindowAxis *rows = &arguments->window.axes[1], *columns = &arguments->window.axes[2];
    return arguments->window.rank < SPATIAL_AXES && arguments->rows < CPU_BLOCK_ROWS && columns->stride <= 2 &&
           arguments->depth == (int64_t)rows->taps.value * columns->taps.value &&
           patch_side(rows, PATCH_ROWS) <= PATCH_ELEMENTS / patch_side(columns, CPU_TILE_COLUMNS);
}

static void launch_cpu_patches(const Product *product, View sums)
{
    Launch launch = begin_product(product, KERNEL_SOURCE(depthwise_cpu));
    launch_define_flag(&launch, "SKIPS_COLUMNS", product->arguments.window.axes[2].stride == 2);
    launch_add_buffer(&launch, sums);
    launch_items(&launch, tensor_count(&sums.tensor), 1);
}

/* Tiles serve a depthwise convolution too, though more slowly. */
static bool earns_patches(const Product *product, View sums)
{
    static const char workloads[][16] = {"dense patches", "sparse patches"};
    Job *job = product->epilogue->job;
    if (!job->device->prefers_general || !job_is_live(job))
        return true;
    const char *key = workloads[product->arguments.window.axes[2].stride == 2];
    return !workload_stays_general(job->device, workload_of(job->device, key, sizeof *workloads),
                                   tensor_count(&sums.tensor) * product->arguments.depth);
}

static void launch_plain_sums(Product *product, View sums)
{
    Job *job = product->epilogue->job;
    if (job->device->variant == VARIANT_GPU) {
        Product plain = *product;
        plain.epilogue = formula_begin(job, &product->epilogue->shape);
        plain.result = formula_compute(plain.epilogue, sums.tensor.dtype, "sum", NULL);
        plain.destination = sums;
        launch_on_gpu(&plain);
    } else if (product->has_windows && suits_patches(&product->arguments) && earns_patches(product, sums)) {
        launch_cpu_patches(product, sums);
    } else {
        launch_cpu_tiles(product, sums);
    }
}

static void launch_sums_then_epilogue(Product *product)
{
    Formula *epilogue = product->epilogue;
    View destination = product->destination;
    bool sums_are_final = epilogue->term_count == 1 && destination.tensor.dtype == epilogue->sums.tensor.dtype &&
                          view_is_whole(&destination);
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
    arguments->block_shift = (int)job_divisor(job, coding->block_size).shift;
    arguments->b_zeros_step = job_int(job, divide_up(blocks, zeros_together) * zeros_together);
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
    int a_last = a.tensor.rank - 1, b_last = b.tensor.rank - 1;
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

WindowArguments window_arguments(Job *job, const WindowGeometry *geometry)
{
    WindowArguments window = {.rank = geometry->rank};
    job_require(job, geometry->rank <= SPATIAL_AXES, "this many spatial axes");
    for (int i = 0; i < SPATIAL_AXES; i++) {
        int axis = geometry->rank - SPATIAL_AXES + i;
        Divisor one = job_divisor(job, 1);
        window.axes[i] = (WindowAxis){.input = 1, .output = one, .taps = one, .stride = 1, .dilation = 1};
        if (axis < 0)
            continue;
        WindowAxis given = {
            .input = job_int(job, geometry->input[axis]),
            .output = job_divisor(job, geometry->output[axis]),
            .taps = job_divisor(job, geometry->kernel[axis]),
            .stride = job_int(job, geometry->strides[axis]),
            .dilation = job_int(job, geometry->dilations[axis]),
            .pad_begin = job_int(job, geometry->pads_begin[axis]),
            .pad_end = job_int(job, geometry->pads_end[axis]),
        };
        /* Bounds every coordinate that a kernel forms. */
        job_int(job, (int64_t)given.output.value * given.stride + (int64_t)given.taps.value * given.dilation +
                         given.input + given.pad_begin + given.pad_end);
        window.axes[i] = given;
    }
    return window;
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
    int64_t groups = job->op->conv.group, channels = filters.tensor.dims[1];
    int64_t rows = filters.tensor.dims[0] / groups, depth = tensor_span(&filters.tensor, 1, filters.tensor.rank);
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
