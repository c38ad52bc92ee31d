#include "inputs/runner.h"

/* For the estimate of work. */
enum {
    NODE_COST = 1000,
    PRODUCTS_PER_UNIT = 32,
    USUAL_DEPTH = 64, /* of a product of two computed tensors */
};

static double estimate_work(const Node *node, const Tensor *output)
{
    double elements = tensor_is_present(output) && !node_has_trait(node, OP_VIEW) ? (double)tensor_count(output) : 0;
    if (!node_has_trait(node, OP_CONTRACTS) || elements == 0)
        return NODE_COST + elements;
    const Tensor *weight = node_input(node, 1) ? node_input(node, 1)->constant : NULL;
    if (!weight || !weight->rank || !tensor_count(weight))
        return NODE_COST + elements + elements * USUAL_DEPTH / PRODUCTS_PER_UNIT;
    double weights = (double)tensor_count(weight);
    double depth = weights / (double)weight->dims[weight->rank > 2 ? 0 : weight->rank - 1];
    return NODE_COST + elements + weights / 2 + elements * depth / PRODUCTS_PER_UNIT;
}

static bool always_stands_in(const Node *node)
{
    return node->op.kind == OP_OPAQUE;
}

static unsigned watcher_interest(const Runner *runner, const Node *node)
{
    const ExecHooks *hooks = &runner->watcher->hooks;
    return hooks->interest ? hooks->interest(hooks->context, node) : 0;
}

static unsigned find_interest(void *context, const Node *node)
{
    Runner *runner = context;
    runner->reached[node->id] = true;
    runner->steps++;
    bool may_stand_in = always_stands_in(node) || runner->doubtful[node->op.kind];
    /* Looking at a value on a device means waiting for it and copying it. */
    return watcher_interest(runner, node) | (may_stand_in ? EXEC_OFFER : 0) | (runner->on_device ? 0 : EXEC_OBSERVE);
}

static Status evaluate(const Runner *runner, Arena *scratch, const Node *node, const Datum *inputs, Datum *outputs)
{
    Tensor *operands = ARENA_ARRAY(scratch, Tensor, node->input_count);
    Tensor *results = ARENA_ARRAY(scratch, Tensor, node->output_count);
    for (int i = 0; i < node->input_count; i++) {
        operands[i] = inputs[i].tensor;
        if (inputs[i].is_sequence || (node_input(node, i) && !tensor_is_present(&operands[i])))
            return STATUS_UNSUPPORTED;
    }
    TRY(exec_evaluate(scratch, runner->diag, &node->op, operands, node->input_count, results, node->output_count,
                      MAX_VERIFY_BYTES));
    for (int i = 0; i < node->output_count; i++)
        outputs[i].tensor = results[i];
    return STATUS_OK;
}

static Status provide(void *context, Arena *scratch, const Node *node, const Datum *inputs, Datum *outputs,
                      Provided *provided)
{
    const Runner *runner = context;
    const Watcher *watcher = runner->watcher;
    if (watcher_interest(runner, node) & EXEC_OFFER)
        return watcher->hooks.provide(watcher->hooks.context, scratch, node, inputs, outputs, provided);
    Status status = always_stands_in(node) ? STATUS_UNSUPPORTED : evaluate(runner, scratch, node, inputs, outputs);
    *provided = status == STATUS_UNSUPPORTED ? PROVIDED_LASTING : PROVIDED_BRIEFLY;
    return status == STATUS_UNSUPPORTED ? watcher->stand_in(watcher->hooks.context, node, inputs, outputs) : status;
}

static Status observe(void *context, const Node *node, Datum *outputs)
{
    Runner *runner = context;
    const Watcher *watcher = runner->watcher;
    runner->work += estimate_work(node, node->output_count && !outputs->is_sequence ? &outputs->tensor : &(Tensor){0});
    if (watcher->max_work > 0 && runner->work > watcher->max_work)
        return FAIL(runner->diag, STATUS_LIMIT, "the run takes too long");
    if (watcher_interest(runner, node) & EXEC_OBSERVE)
        return watcher->hooks.observe(watcher->hooks.context, node, outputs);
    return STATUS_OK;
}

Runner *runner_create(Arena *arena, const Model *model, ExecOptions options)
{
    Runner *runner = ARENA_NEW(arena, Runner);
    options.hooks = (ExecHooks){.interest = find_interest, .provide = provide, .observe = observe, .context = runner};
    if (!options.max_bytes || options.max_bytes > MAX_VERIFY_BYTES)
        options.max_bytes = MAX_VERIFY_BYTES;
    options.max_trips = MAX_VERIFY_TRIPS;
    runner->model = model;
    runner->on_device = options.device;
    runner->reached = ARENA_ARRAY(arena, bool, model->node_count);
    runner->executor = executor_create(arena, model, options);
    return runner;
}

Status runner_run(Runner *runner, Arena *results, Diag *diag, const Watcher *watcher, const Datum *inputs,
                  Datum **outputs)
{
    runner->watcher = watcher;
    runner->diag = diag;
    *outputs = ARENA_ARRAY(results, Datum, graph_output_count(runner->model->graph));
    for (;;) {
        runner->steps = 0;
        runner->work = 0;
        watcher->start(watcher->hooks.context);
        Status status = executor_run(runner->executor, results, diag, inputs, *outputs);
        const Node *failed = executor_stats(runner->executor)->failed_node;
        if (status != STATUS_UNSUPPORTED || !failed || always_stands_in(failed) || runner->doubtful[failed->op.kind] ||
            node_has_trait(failed, OP_CONTROL | OP_SEQUENCE))
            return status;
        runner->doubtful[failed->op.kind] = true;
    }
}
