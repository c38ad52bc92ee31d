/* Gathers and scatters. Each first turns its indices into addresses in x, checking them on the device. */
#include "kernels/opencl/fold.h"
#include "kernels/opencl/ops/ops.h"

enum {
    LONGEST_UNSORTED = 128, /* a GPU sorts longer lanes of updates, so that it can apply them side by side */
    UPDATE_COST = 32,
};

_Static_assert((int)SCATTER_X == (int)SCATTER_ND_X && (int)SCATTER_UPDATES == (int)SCATTER_ND_UPDATES,
               "scatter() takes either");

/* |address|, moved along |axis| of x by the index that |indices| holds. */
static Term add_index(Formula *formula, Term address, View indices, View x, int axis)
{
    /* A bad index is replaced by 0, which an empty axis lacks too. */
    job_require(formula->job, x.tensor.dims[axis] > 0 || !tensor_count(&formula->shape), "indices into an empty axis");
    Term index = formula_read(formula, indices);
    Term length = formula_int(formula, DTYPE_I32, x.tensor.dims[axis]);
    Term stride = formula_int(formula, DTYPE_I32, x.strides[axis]);
    return COMPUTE(formula, DTYPE_I32, "$0 + checked_index(FAULT, $1, $2) * $3", address, index, length, stride);
}

/* For each position in the formula's shape, the address in x of that position with |axis| replaced by an index. */
static Term address_along(Formula *formula, View x, int axis, View indices)
{
    return add_index(formula, formula_address(formula, view_slice(x, axis, 0, 1)), indices, x, axis);
}

static void write_gathered(Formula *formula, View x, Term address, View y)
{
    y = view_reshape(view_as_bits(y), formula->shape.dims, formula->shape.rank);
    formula_write(formula, formula_read_at(formula, view_as_bits(x), address), y);
}

static void gather(Job *job, View x, int64_t axis, View indices, View y)
{
    AxisSplit split = split_at_axis(&x.tensor, axis);
    int64_t count = tensor_count(&indices.tensor);
    Formula *formula = formula_begin(job, &(Tensor){.rank = 3, .dims = {split.outer, count, split.inner}});
    write_gathered(formula, x, address_along(formula, view_split(x, split), 1, VIEW_AS(indices, count, 1)), y);
}

void queue_gather(Job *job)
{
    gather(job, job_input(job, GATHER_X), job->op->along.axis, job_input(job, GATHER_INDICES), job_output(job, 0));
}

View gather_by_table(Job *job, View x, int axis, int64_t *indices, int64_t count, View output)
{
    if (!view_is_present(output))
        output = job_temporary_along(job, x.tensor.dtype, &x.tensor, axis, count);
    Tensor table = tensor_describe(DTYPE_I64, &count, 1);
    table.data = indices;
    gather(job, x, axis, job_upload(job, &table), output);
    return output;
}

void queue_gather_elements(Job *job)
{
    View x = job_input(job, GATHER_ELEMENTS_X);
    View y = job_output(job, 0);
    Formula *formula = formula_begin(job, &y.tensor);
    int axis = axis_index(job->op->along.axis, x.tensor.rank);
    write_gathered(formula, x, address_along(formula, x, axis, job_input(job, GATHER_ELEMENTS_INDICES)), y);
}

/* Starts a formula over [batches, tuples in each, elements that a tuple selects], and gives their addresses in x. */
static Formula *address_tuples(Job *job, View x, View indices, int batch_dims, Term *address)
{
    int last = indices.tensor.rank - 1, depth = (int)indices.tensor.dims[last];
    int64_t batches = tensor_span(&x.tensor, 0, batch_dims);
    int64_t tuples = tensor_span(&indices.tensor, batch_dims, last);
    int64_t part = tensor_span(&x.tensor, batch_dims + depth, x.tensor.rank);
    Formula *formula = formula_begin(job, &(Tensor){.rank = 3, .dims = {batches, tuples, part}});
    View parts = VIEW_AS(x, batches, tensor_span(&x.tensor, batch_dims, batch_dims + depth), part);
    *address = formula_address(formula, view_slice(parts, 1, 0, 1));
    indices = VIEW_AS(indices, batches, tuples, depth);
    for (int i = 0; i < depth; i++)
        *address = add_index(formula, *address, view_slice(indices, 2, i, 1), x, batch_dims + i);
    return formula;
}

void queue_gather_nd(Job *job)
{
    View x = job_input(job, GATHER_ND_X);
    Term address;
    Formula *formula =
        address_tuples(job, x, job_input(job, GATHER_ND_INDICES), (int)job->op->gather_nd.batch_dims, &address);
    write_gathered(formula, x, address, job_output(job, 0));
}

static Launch begin_scatter(Job *job, KernelSource source, View addresses)
{
    static const Combiner combiners[] = {
        [SCATTER_ADD] = COMBINE_SUM,
        [SCATTER_MUL] = COMBINE_PRODUCT,
        [SCATTER_MAX] = COMBINE_MAX,
        [SCATTER_MIN] = COMBINE_MIN,
    };
    View y = job_output(job, 0);
    Launch launch = launch_begin(job, source);
    if (job->op->scatter.reduction == SCATTER_REPLACE) {
        launch_define(&launch, "COMBINE(old, update)", "(update)");
        y = view_as_bits(y);
    } else {
        define_combiner(&launch, combiners[job->op->scatter.reduction], y.tensor.dtype);
    }
    launch_add_buffer(&launch, addresses);
    launch_add_buffer(&launch, job_input(job, SCATTER_UPDATES));
    launch_add_tensor(&launch, "Y", y);
    return launch;
}

static void scatter_in_turn(Job *job, View addresses)
{
    LaneArguments shape = lane_arguments(job, split_at_axis(&addresses.tensor, 1));
    Launch launch = begin_scatter(job, KERNEL_SOURCE(scatter), addresses);
    launch_add_value(&launch, &shape, sizeof shape);
    launch_items(&launch, shape.lanes, (int64_t)shape.length * UPDATE_COST);
}

/* All updates of a lane may have one address, so a launch takes no more of them than one work-item can. */
static void scatter_sorted(Job *job, View addresses)
{
    LaneArguments shape = lane_arguments(job, split_at_axis(&addresses.tensor, 1));
    View keys = addresses;
    if (job->op->kind == OP_SCATTER_ND && shape.inner > 1) { /* a tuple's elements all sort alike */
        keys = job_temporary_along(job, DTYPE_I32, &addresses.tensor, 2, 1);
        copy_view(job, view_slice(addresses, 2, 0, 1), keys);
    }
    View order = best_positions(job, keys, shape.length, false);
    for (int first = 0; first < shape.length; first += LONGEST_CHAIN) {
        int end = (int)smaller(first + LONGEST_CHAIN, shape.length);
        StretchArguments stretch = {shape, first, end, (int)keys.tensor.dims[2]};
        Launch launch = begin_scatter(job, KERNEL_SOURCE(scatter_sorted), addresses);
        launch_add_buffer(&launch, order);
        launch_add_value(&launch, &stretch, sizeof stretch);
        launch_items(&launch, (int64_t)shape.lanes * (end - first), UPDATE_COST);
    }
}

/* Updates in different lanes of |split| never have the same address. Both ways give the same bits. */
static void scatter(Job *job, View addresses, AxisSplit split)
{
    copy_view(job, job_input(job, SCATTER_X), job_output(job, 0));
    int64_t longest_unsorted = job->device->prefers_general ? LONGEST_CHAIN : LONGEST_UNSORTED;
    if (job->device->variant == VARIANT_GPU && split.length > longest_unsorted)
        scatter_sorted(job, view_split(addresses, split));
    else
        scatter_in_turn(job, view_split(addresses, split));
}

void queue_scatter_elements(Job *job)
{
    View x = job_input(job, SCATTER_X);
    View indices = job_input(job, SCATTER_INDICES);
    View updates = job_input(job, SCATTER_UPDATES);
    int axis = axis_index(job->op->scatter.axis, x.tensor.rank);
    job_require(job, tensor_same_shape(&indices.tensor, &updates.tensor), "updates that differ from their indices");
    Formula *formula = formula_begin(job, &indices.tensor);
    View addresses = formula_evaluate(formula, address_along(formula, x, axis, indices));
    scatter(job, addresses, split_at_axis(&indices.tensor, axis));
}

void queue_scatter_nd(Job *job)
{
    Term address;
    Formula *formula =
        address_tuples(job, job_input(job, SCATTER_ND_X), job_input(job, SCATTER_ND_INDICES), 0, &address);
    scatter(job, formula_evaluate(formula, address), split_at_axis(&formula->shape, 1));
}
