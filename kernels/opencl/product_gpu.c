/* Chooses and launches the GPU kernel of a product. */
#include "kernels/opencl/factors.h"
#include "kernels/opencl/tiles.h"
#include "kernels/opencl/tuning.h"

enum {
    FEW_ROWS = 8,            /* up to here, tiles would be mostly empty */
    THIN_DEPTH = 32,         /* beyond this, a work-item alone waits too long for its reads */
    THIN_WINDOW_DEPTH = 128, /* the same for a convolution, which has no kernel for vectors */
    MOST_DEPTHWISE_TAPS = 49,
    MOST_DEPTHWISE_STRIDE = 2,
    VECTOR_ROWS = 4,
    PACKED_VECTOR_WIDTH = 8,
    FEWEST_ADJACENT_STRIPS = 4, /* so that a row of b is read in whole sectors */
    VECTOR_GROUPS_PER_UNIT = 4,
};

static bool has_wide_sums(const Product *product)
{
    return dtype_size(product->a.tensor.dtype) > (int)sizeof(float);
}

static Launch begin_scalar_product(const Product *product, KernelSource source)
{
    const Reading scalar = {1, true};
    return begin_gpu_product(product, source, scalar, scalar, false);
}

static void launch_thin(const Product *product)
{
    Launch launch = begin_scalar_product(product, KERNEL_SOURCE(product_thin));
    launch_items(&launch, tensor_count(&product->epilogue->shape), product->arguments.depth);
}

static bool suits_depthwise(const Product *product)
{
    const ProductArguments *arguments = &product->arguments;
    const WindowAxis *rows = &arguments->window.axes[1];
    const WindowAxis *columns = &arguments->window.axes[2];
    return product->has_windows && arguments->window.rank < SPATIAL_AXES && arguments->rows == 1 &&
           arguments->depth == (int64_t)rows->taps.value * columns->taps.value &&
           arguments->depth <= MOST_DEPTHWISE_TAPS && rows->output.value >= DEPTHWISE_ROWS && rows->dilation == 1 &&
           rows->stride <= MOST_DEPTHWISE_STRIDE;
}

static void launch_depthwise(const Product *product)
{
    Job *job = product->epilogue->job;
    const WindowAxis *rows = &product->arguments.window.axes[1];
    const WindowAxis *columns = &product->arguments.window.axes[2];
    Divisor tiles_down = job_divisor(job, divide_up(rows->output.value, DEPTHWISE_ROWS));
    int tiles = job_int(job, tensor_count(&product->epilogue->shape) / rows->output.value * tiles_down.value);
    Launch launch = begin_scalar_product(product, KERNEL_SOURCE(depthwise_gpu));
    launch_define_number(&launch, "TAP_ROWS", rows->taps.value);
    launch_define_number(&launch, "TAP_COLUMNS", columns->taps.value);
    launch_define_number(&launch, "ROW_STRIDE", rows->stride);
    launch_add_value(&launch, &tiles_down, sizeof tiles_down);
    launch_add_value(&launch, &tiles, sizeof tiles);
    launch_items(&launch, tiles, (int64_t)product->arguments.depth * DEPTHWISE_ROWS);
}

/* A matrix times one column has the same sums, in the same order, as that column's row times the transposed matrix. */
static void transpose_column_product(Product *product)
{
    const Product given = *product;
    ProductArguments *arguments = &product->arguments;
    product->a = given.b;
    product->b = given.a;
    arguments->places[0] = given.arguments.places[1];
    arguments->places[1] = given.arguments.places[0];
    arguments->rows = 1;
    arguments->columns = given.arguments.rows;
    arguments->pixels = job_divisor(product->epilogue->job, arguments->columns);
    arguments->a_depth = given.arguments.b_depth;
    arguments->b_depth = given.arguments.a_depth;
    arguments->b_column = given.arguments.a_row;
    arguments->b_image = 0;
}

static int vector_width(const Job *job, int split)
{
    return job->group_size / split * VECTOR_COLUMNS;
}

/* Splits the depth until the reads are coalesced, a group has no columns to spare, and the device is full. */
static int split_for_vector(const Product *product, Reading b, int own_rows)
{
    const Job *job = product->epilogue->job;
    const ProductArguments *arguments = &product->arguments;
    int64_t most = b.along_depth ? smaller(job->group_size, arguments->depth / b.width)
                                 : smaller(job->group_size / FEWEST_ADJACENT_STRIPS, arguments->depth);
    int split = 1;
    for (; split <= most / 2; split *= 2) {
        int width = vector_width(job, split);
        bool is_coalesced = !b.along_depth || split >= WARP_SIZE;
        bool fills_device =
            count_tiles(arguments, own_rows, width) >= (int64_t)job->device->compute_units * VECTOR_GROUPS_PER_UNIT;
        if (is_coalesced && width / 2 < arguments->columns && fills_device)
            break;
    }
    return split;
}

static void launch_vector(const Product *product)
{
    const ProductArguments *arguments = &product->arguments;
    bool is_packed = product->coding && product->coding->bits;
    Reading b = reading_of_b(product, is_packed ? PACKED_VECTOR_WIDTH : VECTOR_WIDTH);
    bool steps_are_wide = b.along_depth && b.width > 1 && arguments->a_depth == 1;
    Reading a = {steps_are_wide ? reading_of_a(product, VECTOR_WIDTH).width : 1, true};
    int own_rows = arguments->rows == 1 || has_wide_sums(product) ? 1 : VECTOR_ROWS;
    int split = split_for_vector(product, b, own_rows);

    Launch launch = begin_gpu_product(product, KERNEL_SOURCE(product_vector), a, b, false);
    launch_define_number(&launch, "OWN_ROWS", own_rows);
    launch_add_value(&launch, &split, sizeof split);
    int width = vector_width(launch.job, split);
    launch_groups(&launch, count_tiles(arguments, own_rows, width), (int64_t)own_rows * width * arguments->depth);
}

/* A product with the tiles that may compute it. */
typedef struct TiledProduct {
    const Product *product;
    Reading a, b;
    bool in_half;
    GpuTiles candidates;
} TiledProduct;

static void launch_tiles(const TiledProduct *tiled, const GpuTile *tile, int times)
{
    const ProductArguments *arguments = &tiled->product->arguments;
    Job *job = tiled->product->epilogue->job;
    int group_size = job->group_size;
    job->group_size = tile->group_size;
    Launch launch = begin_gpu_product(tiled->product, KERNEL_SOURCE(product_gpu), tiled->a, tiled->b, tiled->in_half);
    launch_define_number(&launch, "TILE_ROWS", tile->shape.rows);
    launch_define_number(&launch, "TILE_COLUMNS", tile->shape.columns);
    launch_define_number(&launch, "OWN_ROWS", tile->shape.own_rows);
    launch_define_number(&launch, "OWN_COLUMNS", tile->shape.own_columns);
    launch_define_number(&launch, "SLAB_DEPTH", tile->slab_depth);
    for (int i = 0; i < times; i++)
        launch_groups(&launch, count_tiles(arguments, tile->shape.rows, tile->shape.columns),
                      (int64_t)tile->shape.rows * tile->shape.columns * arguments->depth);
    job->group_size = group_size;
}

/* A trial has no epilogue, so that all products with the same kind of factors share its programs. */
static void queue_trial(Job *trial, const void *context, int candidate, int times)
{
    TiledProduct tiled = *(const TiledProduct *)context;
    View sums = job_temporary(trial, sum_type(tiled.product->a.tensor.dtype), &tiled.product->epilogue->shape);
    Product plain = without_epilogue(trial, tiled.product, sums);
    tiled.product = &plain;
    launch_tiles(&tiled, &tiled.candidates.items[candidate], times);
}

/* Sizes count only up to a factor of two, so that a sequence that grows is not timed at every length. */
static const char *describe_contest(Arena *arena, const TiledProduct *tiled)
{
    const Product *product = tiled->product;
    const ProductArguments *sizes = &product->arguments;
    Text text = {.arena = arena};
    text_printf(&text, "%s by %s of %d bits, half %d, windows %d, reads %d %d %d %d, sizes %d %d %d %d, tiles",
                dtype_name(product->a.tensor.dtype), dtype_name(product->b.tensor.dtype),
                product->coding ? product->coding->bits : 0, tiled->in_half, product->has_windows, tiled->a.width,
                tiled->a.along_depth, tiled->b.width, tiled->b.along_depth, doublings_to_reach(sizes->batches.count),
                doublings_to_reach(sizes->rows), doublings_to_reach(sizes->columns), doublings_to_reach(sizes->depth));
    for (int i = 0; i < tiled->candidates.count; i++) {
        const GpuTile *tile = &tiled->candidates.items[i];
        text_printf(&text, " %dx%dx%d/%d", tile->shape.rows, tile->shape.columns, tile->slab_depth, tile->group_size);
    }
    return text_string(&text);
}

static void launch_tiled(const Product *product)
{
    Job *job = product->epilogue->job;
    const Device *device = job->device;
    DType sums = sum_type(product->a.tensor.dtype);
    int split = depth_split(device, &product->arguments, sums);
    bool has_halves = product->a.tensor.dtype == DTYPE_F16 && !product->coding;
    TiledProduct tiled = {
        .product = product,
        .a = reading_of_a(product, VECTOR_WIDTH),
        .b = reading_of_b(product, VECTOR_WIDTH),
        .in_half = has_halves && device->has_half && !device->prefers_general && split == 1,
    };
    tiled.candidates = candidate_tiles(job, &product->arguments, factor_type(product, tiled.in_half), split);
    int choice = device->tuning.untimed_choice % tiled.candidates.count;
    if (job_is_live(job) && device->tuning.is_on && tiled.candidates.count > 1) {
        Contest contest = {describe_contest(job->scratch, &tiled), tiled.candidates.count, queue_trial, &tiled};
        choice = fastest_candidate(job, &contest);
    }
    launch_tiles(&tiled, &tiled.candidates.items[choice], 1);
}

void launch_on_gpu(Product *product)
{
    const ProductArguments *arguments = &product->arguments;
    bool specializes = !product->epilogue->job->device->prefers_general;
    if (specializes && arguments->columns == 1 && !product->has_windows && !product->coding)
        transpose_column_product(product);
    bool has_few_rows = arguments->rows <= FEW_ROWS;
    if (specializes && suits_depthwise(product))
        launch_depthwise(product);
    else if (has_few_rows && arguments->depth <= (product->has_windows ? THIN_WINDOW_DEPTH : THIN_DEPTH))
        launch_thin(product);
    else if (specializes && has_few_rows && !product->has_windows)
        launch_vector(product);
    else
        launch_tiled(product);
}
