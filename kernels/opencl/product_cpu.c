/* Chooses and launches the CPU kernel of a product. */
#include "kernels/opencl/product_launch.h"
#include "kernels/opencl/tiles.h"
#include "kernels/opencl/workloads.h"

enum {
    TILES_PER_UNIT = 4 /* so that the cores end at about the same time */
};

/* Every tile packs its columns of b anew, so tiles are as tall as the cores' balance allows. */
static int tile_rows(const Device *device, const ProductArguments *product)
{
    int64_t parts = divide_up(product->rows, CPU_TILE_ROWS);
    int64_t strips = count_tiles(product, product->rows, CPU_TILE_COLUMNS);
    while (parts * strips < (int64_t)device->compute_units * TILES_PER_UNIT &&
           product->rows / (parts + 1) >= CPU_TILE_ROWS / TILES_PER_UNIT)
        parts++;
    return (int)round_up(divide_up(product->rows, parts), CPU_BLOCK_ROWS);
}

static void launch_tiles(Product *product, View sums)
{
    ProductArguments *arguments = &product->arguments;
    arguments->tile_rows = tile_rows(product->epilogue->job->device, arguments);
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
    const WindowAxis *rows = &arguments->window.axes[1];
    const WindowAxis *columns = &arguments->window.axes[2];
    return arguments->window.rank < SPATIAL_AXES && arguments->rows < CPU_BLOCK_ROWS && columns->stride <= 2 &&
           arguments->depth == (int64_t)rows->taps.value * columns->taps.value &&
           patch_side(rows, PATCH_ROWS) <= PATCH_ELEMENTS / patch_side(columns, CPU_TILE_COLUMNS);
}

static void launch_patches(const Product *product, View sums)
{
    Launch launch = begin_product(product, KERNEL_SOURCE(depthwise_cpu));
    launch_define_flag(&launch, "SKIPS_COLUMNS", product->arguments.window.axes[2].stride == 2);
    launch_add_buffer(&launch, sums);
    launch_items(&launch, tensor_count(&sums.tensor), 1);
}

/* Tiles serve a depthwise convolution too, though more slowly. */
static bool is_worth_compiling_patches(const Product *product, View sums)
{
    static const char workloads[][16] = {"dense patches", "sparse patches"};
    Job *job = product->epilogue->job;
    if (!job->device->prefers_general || !job_is_live(job))
        return true;
    const char *key = workloads[product->arguments.window.axes[2].stride == 2];
    return !workload_stays_general(job->device, workload_of(job->device, key, sizeof *workloads),
                                   tensor_count(&sums.tensor) * product->arguments.depth);
}

void launch_on_cpu(Product *product, View sums)
{
    if (product->has_windows && suits_patches(&product->arguments) && is_worth_compiling_patches(product, sums))
        launch_patches(product, sums);
    else
        launch_tiles(product, sums);
}
