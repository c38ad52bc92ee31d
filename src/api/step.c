/* A run with as little around it as can be, for loops such as a decoder's. */
#include "api/runner.h"
#include "api/tracing.h"

typedef struct StepArguments {
    const refold_tensor *inputs;
    size_t input_count;
    Arena *data; /* has the outputs' buffers until the call is known to have succeeded */
    const refold_tensor *outputs;
    size_t output_count;
} StepArguments;

static Status borrow_inputs(const Call *call, const StepArguments *arguments, GivenInputs *given)
{
    size_t count = arguments->input_count;
    *given = (GivenInputs){ARENA_ARRAY(call->scratch, GivenInput, count), count, count};
    for (size_t i = 0; i < count; i++) {
        given->items[i] = (GivenInput){arguments->inputs[i].name, .has_data = true};
        TRY(borrow_input(call->diag, &arguments->inputs[i], &given->items[i].tensor));
    }
    return STATUS_OK;
}

static Status step(Call *call)
{
    StepArguments *arguments = call->arguments;
    Options *options = arena_copy(call->scratch, call->options, sizeof *options);
    TRY(borrow_inputs(call, arguments, &options->inputs));
    options->profile = false;
    call->options = options;

    Execution execution;
    Staging *trace;
    TRY(execution_prepare(call, &execution));
    TRY(trace_open(call, &trace));
    arguments->data = arena_create(call->context->arena);
    TRY(execution_run(call, &execution, arguments->data));

    Arena *descriptions = execution.runner->step_arena;
    arena_recycle(descriptions);
    RunValues outputs = execution_outputs(descriptions, &execution);
    arguments->outputs = public_tensors(descriptions, &outputs);
    arguments->output_count = outputs.count;
    if (!trace)
        return STATUS_OK;
    TRY(trace_write(call, trace, executor_stats(execution.runner->executor)));
    TRY(files_check(call->diag, call->model->graph_arena));
    TRY(staging_commit(call->diag, trace));
    call->has_saved = true;
    return STATUS_OK;
}

refold_status refold_step(refold_model *model, const refold_tensor *inputs, size_t input_count,
                          const refold_tensor **outputs, size_t *output_count)
{
    StepArguments arguments = {inputs, input_count};
    Call call = {model->context, model, .arguments = &arguments, .quiet_stage = "running"};
    refold_status status = call_run(call, step, NULL);
    *outputs = status == REFOLD_OK ? arguments.outputs : NULL;
    *output_count = status == REFOLD_OK ? arguments.output_count : 0;
    for (size_t i = 0; i < *output_count; i++)
        if ((*outputs)[i].data)
            movable_move((*outputs)[i].data, NULL);
    arena_destroy(arguments.data);
    runner_recover(model, status);
    return status;
}

void refold_data_free(const void *data)
{
    movable_free(data);
}
