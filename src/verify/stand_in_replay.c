#include "verify/stand_in_replay.h"

#include <string.h>

#include "inputs/conditions.h"

void stand_in_rewind(StandInLog *log)
{
    log->cursor = 0;
    for (size_t i = 0; i < log->calls.count; i++)
        log->calls.items[i].replayed = false;
}

static bool same_operator(const Node *a, const Node *b)
{
    return a->op.kind == b->op.kind && (a->op.kind != OP_OPAQUE || strcmp(a->type, b->type) == 0);
}

/* Returns NULL when |call| can stand for this one, or else why not. */
static const char *find_objection(const StandInLog *log, const StandInCall *call, const Node *node, const Datum *inputs,
                                  Tolerance tolerance)
{
    if (!op_equal(&call->node->op, &node->op) || call->node->attribute_hash != node->attribute_hash)
        return "it has other attributes than in the first model";
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && !node_output(call->node, i))
            return "it has other outputs than in the first model";
    const Datum absent = {0};
    for (int i = 0; i < node->input_count || i < call->node->input_count; i++) {
        const Datum *first = i < call->node->input_count ? &call->inputs[i] : &absent;
        const Datum *second = i < node->input_count ? &inputs[i] : &absent;
        Comparison comparison = compare_data(first, second, tolerance);
        if (!agrees(comparison))
            return arena_printf(log->arena, "its input %d differs %s", i,
                                comparison_print(log->arena, first, second, comparison));
    }
    return NULL;
}

static bool is_map(const StandInCall *call)
{
    return call->node->output_count && stand_in_maps(call->node, call->inputs, &call->outputs->tensor);
}

static bool has_only_elements_of(Arena *arena, const Tensor *part, const Tensor *whole)
{
    Arena *scratch = arena_create(arena);
    Table seen = {0};
    for (int64_t i = 0; i < tensor_count(whole); i++)
        hash_is_new(scratch, &seen, stand_in_hash_element(whole, i));
    bool all = true;
    for (int64_t i = 0; all && i < tensor_count(part); i++)
        all = !hash_is_new(scratch, &seen, stand_in_hash_element(part, i));
    arena_destroy(scratch);
    return all;
}

/* Whether the first model applied the same map to these elements, though perhaps to more or fewer, or in another order.
 */
static bool was_mapped(const StandInLog *log, const Node *node, const Tensor *input)
{
    for (size_t i = 0; i < log->calls.count; i++) {
        const StandInCall *call = &log->calls.items[i];
        if (!op_equal(&call->node->op, &node->op) || !is_map(call))
            continue;
        const Tensor *mapped = &call->inputs->tensor;
        if (mapped->dtype == input->dtype &&
            (has_only_elements_of(log->arena, input, mapped) || has_only_elements_of(log->arena, mapped, input)))
            return true;
    }
    return false;
}

/* Whether a node that matches no call is explained by a map and a movement of elements having changed places. */
static bool has_changed_places(const StandInLog *log, const Node *node, const Datum *inputs, const Tensor *output)
{
    return stand_in_maps(node, inputs, output) && was_mapped(log, node, &inputs->tensor);
}

Status stand_in_replay(StandInLog *log, Diag *diag, const Node *node, const Node *twin, const Datum *inputs,
                       Tolerance tolerance, Datum *outputs)
{
    const char *objection = NULL;
    bool has_twin = twin && same_operator(twin, node);
    for (size_t i = 0; i < log->calls.count; i++) {
        size_t index = (log->cursor + i) % log->calls.count;
        StandInCall *call = &log->calls.items[index];
        if (has_twin ? call->node != twin : !same_operator(call->node, node))
            continue;
        const char *found = call->replayed ? "it runs more often than in the first model"
                                           : find_objection(log, call, node, inputs, tolerance);
        if (found) {
            objection = objection ? objection : found;
            continue;
        }
        call->replayed = true;
        log->cursor = index + 1;
        for (int output = 0; output < node->output_count; output++)
            if (node->outputs[output])
                outputs[output] = call->outputs[output];
        return STATUS_OK;
    }
    const Tensor *shapes = stand_in_describe(log, node, inputs);
    if (!has_twin && node->output_count && has_changed_places(log, node, inputs, shapes))
        return stand_in_fill(log, diag, node, inputs, shapes, outputs);
    if (objection || has_twin)
        return FAIL(diag, STATUS_REJECTED, "%s", objection ? objection : "it does not run in the first model");
    return FAIL(diag, STATUS_UNSUPPORTED, "there is no kernel for this operator, and the first model does not use it");
}
