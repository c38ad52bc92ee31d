#include "inputs/dry_run.h"

#include <string.h>

#include "exec/evaluate.h"
#include "infer/concrete.h"

enum {
    SMALL_BYTES = 256
};

static bool is_small(const Tensor *tensor)
{
    return dtype_is_computable(tensor->dtype) && tensor_bytes(tensor) <= SMALL_BYTES;
}

Tensor dry_run_value(const DryRun *run, const Value *value)
{
    if (!value)
        return (Tensor){0};
    return value->constant ? *value->constant : run->values[value->id];
}

static void assign(DryRun *run, const Value *value, Tensor tensor)
{
    if (!value)
        return;
    void **elements = &run->elements[value->id];
    if (tensor.data && is_small(&tensor)) {
        *elements = *elements ? *elements : ARENA_ARRAY(run->arena, int64_t, SMALL_BYTES / sizeof(int64_t));
        tensor.data = memcpy(*elements, tensor.data, tensor_bytes(&tensor));
    } else {
        tensor.data = NULL;
    }
    run->values[value->id] = tensor;
}

DryRun dry_run_create(Arena *arena, const Model *model, const Datum *inputs)
{
    DryRun run = {.arena = arena,
                  .scratch = arena_create(arena),
                  .values = ARENA_ARRAY(arena, Tensor, model->value_count),
                  .elements = ARENA_ARRAY(arena, void *, model->value_count),
                  .reach_before = ARENA_ARRAY(arena, int64_t, model->node_count)};
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const Value *input = model->graph->inputs.items[i];
        const Tensor *tensor = tensor_is_present(&inputs[i].tensor) ? &inputs[i].tensor : input->fallback;
        if (tensor && !inputs[i].is_sequence)
            assign(&run, input, *tensor);
    }
    return run;
}

/* Any failure but STATUS_REJECTED means that the results are unknown. */
static Status find_results(DryRun *run, const Node *node, Tensor *results)
{
    Tensor *operands = ARENA_ARRAY(run->scratch, Tensor, node->input_count);
    bool computes = true;
    for (int i = 0; i < node->input_count; i++) {
        operands[i] = dry_run_value(run, node_input(node, i));
        if (node_input(node, i) && !tensor_is_present(&operands[i]))
            return STATUS_UNSUPPORTED;
        computes &= !node_input(node, i) || (operands[i].data && is_small(&operands[i]));
    }
    Diag ignored;
    TRY(infer_concrete(run->scratch, &ignored, &node->op, operands, node->input_count, results, node->output_count));
    if (node_has_trait(node, OP_DATA_SIZED) || !node->output_count)
        return STATUS_UNSUPPORTED;
    if (node_has_trait(node, OP_MEASURES)) {
        *results = tensor_allocate(run->scratch, results->dtype, results->dims, results->rank);
        measure_operand(&node->op, operands, results);
    } else if (computes && is_small(results)) {
        return exec_evaluate(run->scratch, &ignored, &node->op, operands, node->input_count, results,
                             node->output_count, (int64_t)node->output_count * SMALL_BYTES);
    }
    return STATUS_OK;
}

/* The body of a call, or the branch that is known to be taken; else NULL. */
static const Graph *entered_body(const DryRun *run, const Node *node)
{
    if (node->op.kind == OP_CALL && node->body_count == 1)
        return node->bodies[0];
    if (node->op.kind != OP_IF || node->body_count != 2)
        return NULL;
    Tensor condition = dry_run_value(run, node_input(node, IF_CONDITION));
    bool is_known = condition.data && condition.dtype == DTYPE_BOOL && tensor_count(&condition) == 1;
    return is_known ? node->bodies[!tensor_get_int(&condition, 0)] : NULL;
}

static const Node *run_nodes(DryRun *run, const Node *start);

static const Node *run_control(DryRun *run, const Node *node)
{
    const Graph *body = entered_body(run, node);
    for (size_t i = 0; body && i < body->inputs.count; i++)
        assign(run, body->inputs.items[i], dry_run_value(run, node_input(node, (int)i)));
    const Node *failed = body ? run_nodes(run, body->first) : NULL;
    for (int i = 0; !failed && i < node->output_count; i++)
        assign(run, node->outputs[i], dry_run_value(run, body ? node_input(body->result, i) : NULL));
    return failed;
}

static void run_opaque(DryRun *run, const Node *node)
{
    Tensor first = dry_run_value(run, node_input(node, 0));
    bool is_known = !node_input(node, 0) || tensor_is_present(&first);
    for (int i = 0; i < node->output_count; i++) {
        Tensor guess = node->outputs[i] && is_known ? run->guess(run->context, node->outputs[i], &first) : (Tensor){0};
        size_t bytes;
        bool fits = tensor_is_present(&guess) && tensor_checked_size(guess.dtype, guess.dims, guess.rank, &bytes);
        guess.data = NULL;
        assign(run, node->outputs[i], fits ? guess : (Tensor){0});
    }
}

static bool run_operator(DryRun *run, const Node *node)
{
    arena_clear(run->scratch);
    Tensor *results = ARENA_ARRAY(run->scratch, Tensor, node->output_count);
    Status status = find_results(run, node, results);
    for (int i = 0; i < node->output_count; i++)
        assign(run, node->outputs[i], status == STATUS_OK ? results[i] : (Tensor){0});
    return status != STATUS_REJECTED;
}

static const Node *run_nodes(DryRun *run, const Node *start)
{
    for (const Node *node = start; node != start->graph->result; node = node->next) {
        run->reach_before[node->id] = run->reach;
        if (node->op.kind == OP_CONSTANT)
            continue;
        run->steps++;
        const Node *failed = NULL;
        if (node->op.kind == OP_OPAQUE)
            run_opaque(run, node);
        else if (node_has_trait(node, OP_CONTROL))
            failed = run_control(run, node);
        else if (!run_operator(run, node))
            failed = node;
        if (failed)
            return failed;
        run->reach++;
    }
    return NULL;
}

const Node *dry_run_from(DryRun *run, const Node *start)
{
    run->reach = run->reach_before[start->id];
    return run_nodes(run, start);
}
