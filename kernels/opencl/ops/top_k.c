/* TopK, and the sort behind it. */
#include "kernels/opencl/ops/ops.h"

enum {
    SEARCH_STEP_COST = 16 /* two reads from anywhere */
};

/* A run stands for |span| elements, and keeps only the |count| best of them. */
View best_positions(Job *job, View lanes, int64_t count, bool largest)
{
    AxisSplit split = split_at_axis(&lanes.tensor, 1);
    View runs = job_temporary(job, DTYPE_I32, &lanes.tensor);
    View merged = job_temporary(job, DTYPE_I32, &lanes.tensor);
    int passes = (int)larger(doublings_to_reach(split.length), 1);
    for (int pass = 0; pass < passes; pass++) {
        int64_t span = (int64_t)1 << pass;
        int64_t run_length = smaller(span, count);
        MergeArguments arguments = {
            .shape = lane_arguments(job, split),
            .entries = job_int(job, split.length / span * run_length + smaller(split.length % span, count)),
            .run_length = job_int(job, run_length),
            .merged_length = job_int(job, smaller(2 * span, count)),
            .is_first_pass = pass == 0,
            .largest = largest,
        };
        Launch launch = launch_begin(job, KERNEL_SOURCE(merge_runs));
        launch_add_value(&launch, &arguments, sizeof arguments);
        launch_add_tensor(&launch, "X", lanes);
        launch_add_buffer(&launch, runs);
        launch_add_buffer(&launch, merged);
        launch_items(&launch, (int64_t)arguments.shape.lanes * arguments.entries,
                     smaller(pass + 1, run_length) * SEARCH_STEP_COST);
        View spent = runs;
        runs = merged;
        merged = spent;
    }
    return view_slice(runs, 1, 0, count);
}

static void write_values(Job *job, View lanes, View positions, View values)
{
    Formula *formula = formula_begin(job, &positions.tensor);
    Term start = formula_address(formula, view_slice(lanes, 1, 0, 1));
    Term position = formula_read(formula, positions);
    Term step = formula_int(formula, DTYPE_I32, lanes.strides[1]);
    Term address = COMPUTE(formula, DTYPE_I32, "$0 + $1 * $2", start, position, step);
    formula_write(formula, formula_read_at(formula, view_as_bits(lanes), address), view_as_bits(values));
}

void queue_top_k(Job *job)
{
    View x = job_input(job, TOP_K_X);
    View values = job_output(job, 0);
    View indices = job_output(job, TOP_K_OUT_INDICES);
    job_require(job, dtype_is_computable(x.tensor.dtype), "this element type");
    AxisSplit kept = split_at_axis(view_is_present(values) ? &values.tensor : &indices.tensor, job->op->top_k.axis);
    View lanes = view_split(x, split_at_axis(&x.tensor, job->op->top_k.axis));
    View positions = best_positions(job, lanes, kept.length, job->op->top_k.largest);
    if (view_is_present(values))
        write_values(job, lanes, positions, view_split(values, kept));
    if (view_is_present(indices))
        copy_view(job, positions, view_split(indices, kept));
}
