/* Constant folding by the executor's kernels. */
#include <string.h>

#include "exec/exec.h"
#include "op/disputes.h"
#include "op/rounding.h"
#include "passes/state.h"

enum {
    MAX_FOLD_DEPTH = 64,
    MAX_FOLD_STEPS = 256, /* nodes evaluated for one fold */
};

/* What nodes that are too large to be saved as constants may take on the way to one that is not. */
#define MAX_INTERMEDIATE_BYTES ((int64_t)64 << 20)

typedef struct Evaluated {
    const Node *node;
    Tensor *outputs;
} Evaluated;

typedef struct Evaluation {
    Rewriter *rw;
    VECTOR(Evaluated) done;
    int64_t bytes_left;
} Evaluation;

static int fold_depth(const Rewriter *rw, const Value *value)
{
    return value->id < rw->value_notes.capacity ? rw->value_notes.items[value->id].fold_depth : 0;
}

bool value_is_foldable(const Rewriter *rw, const Value *value)
{
    return value->constant || fold_depth(rw, value) > 0;
}

/* Computes |op| in the place of |node|. One that fails here stays, and fails or not at run time. Running it first
 * checks its operands. */
static bool compute(Rewriter *rw, const Node *node, const Op *op, const Tensor *inputs, int input_count,
                    Tensor *outputs, int output_count, int64_t bytes_left)
{
    Diag ignored;
    if (bytes_left <= 0 ||
        exec_evaluate(rw->scratch, &ignored, op, inputs, input_count, outputs, output_count, bytes_left) != STATUS_OK)
        return false;
    if (runtimes_disagree(op, inputs, input_count))
        return false;
    if (result_is_reproducible(op, inputs, input_count, outputs))
        return true;
    rw->has_rounded = true;
    return !rounding_must_stay(rw, node);
}

static bool evaluate_value(Evaluation *evaluation, const Value *value, Tensor *result);

/* NULL when the node cannot be run. */
static Tensor *evaluate_node(Evaluation *evaluation, const Node *node)
{
    Arena *scratch = evaluation->rw->scratch;
    for (size_t i = 0; i < evaluation->done.count; i++)
        if (evaluation->done.items[i].node == node)
            return evaluation->done.items[i].outputs;
    Tensor *inputs = ARENA_ARRAY(scratch, Tensor, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && !evaluate_value(evaluation, node_input(node, i), &inputs[i]))
            return NULL;
    Tensor *outputs = ARENA_ARRAY(scratch, Tensor, node->output_count);
    if (evaluation->done.count == MAX_FOLD_STEPS || !compute(evaluation->rw, node, &node->op, inputs, node->input_count,
                                                             outputs, node->output_count, evaluation->bytes_left))
        return NULL;
    for (int i = 0; i < node->output_count && !node_has_trait(node, OP_VIEW); i++)
        evaluation->bytes_left -= (int64_t)tensor_bytes(&outputs[i]);
    VECTOR_PUSH(scratch, &evaluation->done, (Evaluated){node, outputs});
    return outputs;
}

static bool evaluate_value(Evaluation *evaluation, const Value *value, Tensor *result)
{
    if (value->constant) {
        *result = *value->constant;
        return true;
    }
    const Node *node = value->producer;
    const Tensor *outputs = value_is_foldable(evaluation->rw, value) ? evaluate_node(evaluation, node) : NULL;
    for (int i = 0; outputs && i < node->output_count; i++)
        if (node->outputs[i] == value)
            *result = outputs[i];
    return outputs != NULL;
}

/* Moves a result out of the scratch arena. */
static Value *keep(Rewriter *rw, const Tensor *result)
{
    if (tensor_is_present(result) && tensor_bytes(result) <= NEGLIGIBLE_BYTES)
        return draft_copied_constant(rw, result);
    Tensor kept = *result;
    if (!tensor_is_present(result) || !draft_allocate(rw, &kept))
        return NULL;
    memcpy(kept.data, result->data, tensor_bytes(result));
    return draft_constant(rw, &kept);
}

Value *draft_evaluated(Rewriter *rw, const Op *op, Value *const *inputs, int input_count)
{
    Tensor *operands = ARENA_ARRAY(rw->scratch, Tensor, input_count);
    for (int i = 0; i < input_count; i++) {
        if (inputs[i] && !inputs[i]->constant)
            return NULL;
        if (inputs[i])
            operands[i] = *inputs[i]->constant;
    }
    Tensor result = {0};
    if (!compute(rw, rw->root, op, operands, input_count, &result, 1, MAX_FOLD_BYTES - rw->folded_bytes))
        return NULL;
    return keep(rw, &result);
}

/* The bytes of the outputs that are read, as far as their metas tell. */
static int64_t expected_bytes(const Node *node)
{
    int64_t total = 0;
    for (int i = 0; i < node->output_count; i++) {
        const Value *output = node->outputs[i];
        int64_t count = output && output->use_count ? meta_constant_count(&output->meta) : 0;
        if (count > MAX_FOLD_BYTES * 64)
            return INT64_MAX;
        int64_t bytes = count > 0 ? count * dtype_bits(output->meta.dtype) / 8 : 0;
        total += bytes > NEGLIGIBLE_BYTES ? bytes : 0;
    }
    return total;
}

static void postpone(Rewriter *rw, const Node *node)
{
    int depth = 0;
    for (int i = 0; i < node->input_count; i++)
        if (node_input(node, i) && fold_depth(rw, node_input(node, i)) > depth)
            depth = fold_depth(rw, node_input(node, i));
    for (int i = 0; i < node->output_count && depth < MAX_FOLD_DEPTH; i++)
        if (node->outputs[i])
            value_notes(rw, node->outputs[i])->fold_depth = (uint8_t)(depth + 1);
}

const char *draft_folded(Rewriter *rw, Value **outputs)
{
    const Node *root = rw->root;
    int64_t bytes = expected_bytes(root);
    int64_t saved = measure_saving(rw, root->outputs, root->output_count, NULL, 0).bytes;
    if (bytes > saved && bytes - saved > rw->growth_budget - rw->growth) {
        if (bytes <= MAX_INTERMEDIATE_BYTES)
            postpone(rw, root);
        return "as a constant it would pass the growth budget";
    }

    bool aliases = node_has_trait(root, OP_VIEW) && node_input(root, 0)->constant;
    if (!aliases && bytes > MAX_FOLD_BYTES - rw->folded_bytes)
        return "folding has used all the memory that it may";
    Evaluation evaluation = {.rw = rw, .bytes_left = bytes + MAX_INTERMEDIATE_BYTES};
    const Tensor *results = evaluate_node(&evaluation, root);
    for (int i = 0; results && i < root->output_count; i++)
        if (root->outputs[i] && root->outputs[i]->use_count > 0)
            outputs[i] = aliases && i == 0 ? draft_constant(rw, results) : keep(rw, &results[i]);
    return results ? NULL : "its operands are constants, but it cannot be computed from them as every runtime would";
}
