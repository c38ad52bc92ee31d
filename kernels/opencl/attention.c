#include "kernels/opencl/attention.h"

enum {
    FEWEST_VALUE_LANES = 2,
    MOST_VALUE_LANES = 8,
    FEW_ROWS = 8,
};

/* A group cannot be stopped halfway, so no more multiply-adds than this go into one. */
#define LARGEST_GROUP_COST ((int64_t)1 << 30)

View stack_view(const Attention *attention, const Tensor *tensor, const Stack *stack, int64_t rows, int64_t columns)
{
    View view = {.tensor = {tensor->dtype, SCORES_RANK, .data = tensor->data}, .offset = stack->offset};
    for (int axis = 0; axis < STACK_AXES; axis++) {
        view.tensor.dims[axis] = attention->geometry.dims[axis];
        view.strides[axis] = stack->axes[axis];
    }
    view.tensor.dims[QUERY_AXIS] = rows;
    view.tensor.dims[KEY_AXIS] = columns;
    view.strides[QUERY_AXIS] = stack->row;
    view.strides[KEY_AXIS] = stack->column;
    return view;
}

Term read_mask(const Attention *attention, Formula *formula, const Tensor *mask, const Stack *stack, Term key)
{
    View starts = stack_view(attention, mask, stack, attention->geometry.queries, 1);
    Term address = formula_address(formula, starts);
    return formula_read_at(formula, starts,
                           stack->column ? COMPUTE(formula, DTYPE_I32, "$0 + $1", address, key) : address);
}

/* What one group, or one item on a CPU, takes. */
typedef struct AttentionTile {
    KernelSource source;
    int64_t rows, cost;
    int value_lanes;
} AttentionTile;

/* The queries that share their keys and values. */
static int64_t group_rows(const AttentionGeometry *geometry)
{
    return geometry->dims[MEMBER_AXIS] * geometry->queries;
}

static AttentionTile choose_attention_tile(const Job *job, const AttentionGeometry *geometry)
{
    AttentionTile tile;
    if (job->device->variant == VARIANT_CPU)
        tile = (AttentionTile){KERNEL_SOURCE(attention_cpu), CPU_QUERY_TILE};
    else if (group_rows(geometry) <= FEW_ROWS)
        tile = (AttentionTile){KERNEL_SOURCE(attention_row), 1};
    else
        tile = (AttentionTile){KERNEL_SOURCE(attention_gpu), job->group_size / ATTENTION_TEAM * ATTENTION_TEAM_ROWS};
    tile.value_lanes = FEWEST_VALUE_LANES;
    while (tile.value_lanes < MOST_VALUE_LANES && tile.value_lanes * ATTENTION_TEAM < geometry->value_width)
        tile.value_lanes *= 2;
    tile.cost = tile.rows * geometry->keys * (geometry->width + tile.value_lanes * ATTENTION_TEAM);
    return tile;
}

static AttentionArguments attention_arguments(const Attention *attention, const AttentionTile *tile)
{
    Job *job = attention->job;
    const AttentionGeometry *geometry = &attention->geometry;
    int64_t row_tiles = divide_up(group_rows(geometry), tile->rows);
    int64_t column_tiles = divide_up(geometry->value_width, tile->value_lanes * ATTENTION_TEAM);
    return (AttentionArguments){
        .row_tiles = job_divisor(job, row_tiles),
        .column_tiles = job_divisor(job, column_tiles),
        .tiles = job_int(job, stack_count(geometry) / geometry->dims[MEMBER_AXIS] * row_tiles * column_tiles),
        .rows = job_int(job, group_rows(geometry)),
        .keys = job_int(job, geometry->keys),
        .width = job_int(job, geometry->width),
        .value_width = job_int(job, geometry->value_width),
        .query_column = job_int(job, geometry->query.column),
        .key_row = job_int(job, geometry->key.row),
        .key_column = job_int(job, geometry->key.column),
        .value_row = job_int(job, geometry->value.row),
        .value_column = job_int(job, geometry->value.column),
        .output_column = job_int(job, geometry->output.column),
        .query_scale = attention->query_scale,
        .nan_rows = attention->nan_rows,
    };
}

static void launch_attention(const Attention *attention, const AttentionTile *tile)
{
    Job *job = attention->job;
    const AttentionGeometry *geometry = &attention->geometry;
    View outputs = stack_view(attention, &attention->output, &geometry->output, geometry->queries, 1);
    Formula *formula = formula_begin(job, &outputs.tensor);
    formula->takes_any_steps = true;
    /* In the order of QUERY_ADDRESS, KEY_ADDRESS and VALUE_ADDRESS. */
    formula_address(formula, stack_view(attention, &attention->query, &geometry->query, geometry->queries, 1));
    formula_address(formula, stack_view(attention, &attention->key, &geometry->key, 1, 1));
    formula_address(formula, stack_view(attention, &attention->value, &geometry->value, 1, 1));
    Term product = formula_compute(formula, DTYPE_F32, "as_float(sum.x)", NULL);
    Term score = attention->score(attention, formula, product, formula_compute(formula, DTYPE_I32, "sum.y", NULL));

    AttentionArguments arguments = attention_arguments(attention, tile);
    Launch launch = launch_begin(job, tile->source);
    launch_define(&launch, "SUM", "int2");
    launch_define_number(&launch, "VALUE_LANES", tile->value_lanes);
    launch_add_value(&launch, &arguments, sizeof arguments);
    launch_add_tensor(&launch, "X", view_of(&attention->query));
    launch_add_buffer(&launch, view_of(&attention->key));
    launch_add_buffer(&launch, view_of(&attention->value));
    formula_bind(formula, &launch, score, outputs, 0);
    if (job->device->variant == VARIANT_GPU)
        launch_groups(&launch, arguments.tiles, tile->cost);
    else
        launch_items(&launch, arguments.tiles, tile->cost);
}

void write_attention(const Attention *attention)
{
    const Job *job = attention->job;
    if (tensor_count(&attention->output) == 0)
        return;
    AttentionTile tile = choose_attention_tile(job, &attention->geometry);
    bool is_too_long = job->device->variant == VARIANT_GPU && tile.cost > LARGEST_GROUP_COST;
    if (job->device->prefers_general || attention->query.dtype == DTYPE_F64 || is_too_long)
        compose_attention(attention);
    else
        launch_attention(attention, &tile);
}
