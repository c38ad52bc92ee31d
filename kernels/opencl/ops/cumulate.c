/* CumSum and CumProd. The axis is an operand that only the device can see, so the kernel finds the lanes itself. */
#include "kernels/opencl/fold.h"
#include "kernels/opencl/ops/ops.h"

enum {
    SHORTEST_BLOCK = 256
};

static void launch_step(Job *job, CumulateArguments arguments, int step, View totals)
{
    View x = job_input(job, CUMULATE_X);
    arguments.step = step;
    Launch launch = launch_begin(job, KERNEL_SOURCE(cumulate));
    define_combiner(&launch, job->op->kind == OP_CUM_SUM ? COMBINE_SUM : COMBINE_PRODUCT, x.tensor.dtype);
    launch_add_value(&launch, &arguments, sizeof arguments);
    launch_add_fault(&launch);
    launch_add_tensor(&launch, "AXIS", job_input(job, CUMULATE_AXIS));
    launch_add_tensor(&launch, "X", x);
    launch_add_buffer(&launch, job_output(job, 0));
    launch_add_buffer(&launch, totals);
    launch_items(&launch, arguments.count, 1);
}

void queue_cumulate(Job *job)
{
    const Tensor *x = call_input(job->call, CUMULATE_X);
    if (!job_require(job, x->rank > 0 && x->rank <= MAX_GRID_RANK, "this rank"))
        return;
    /* A product of floats keeps its order: a block's own total could overflow, and then meet a 0 before it. */
    bool keeps_order = job->op->kind == OP_CUM_PROD && dtype_is_float(x->dtype);
    CumulateArguments arguments = {
        .count = (int)tensor_count(x),
        .rank = x->rank,
        .exclusive = job->op->cumulate.exclusive,
        .reverse = job->op->cumulate.reverse,
        .shortest_block = keeps_order ? LONGEST_CHAIN : SHORTEST_BLOCK,
    };
    int64_t most_totals = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        arguments.dims[axis] = job_int(job, x->dims[axis]);
        int64_t blocks = divide_up(x->dims[axis], arguments.shortest_block);
        if (blocks > 1)
            most_totals = larger(most_totals, arguments.count / x->dims[axis] * blocks);
    }
    job_require(job, !keeps_order || !most_totals, "a running product this long");
    View totals = job_temporary(job, working_type(x->dtype), &(Tensor){.rank = 1, .dims = {most_totals}});
    if (most_totals) {
        launch_step(job, arguments, CUMULATE_TOTALS, totals);
        launch_step(job, arguments, CUMULATE_CARRIES, totals);
    }
    launch_step(job, arguments, CUMULATE_RESULTS, totals);
}
