#include "verify/stand_in.h"

#include <string.h>

#include "base/map.h"
#include "infer/concrete.h"
#include "verify/draw.h"

enum {
    UNDECLARED_SIZE = 2
};

#define MAX_LOG_BYTES ((size_t)1 << 30)

/* The size that the model's inputs give that name, or -1. */
static int64_t named_size(const StandInLog *log, const Model *model, const char *name)
{
    for (size_t i = 0; name && i < model->graph->inputs.count; i++) {
        const Declared *declared = model->graph->inputs.items[i]->declared;
        const Tensor *tensor = &log->model_inputs[i].tensor;
        for (int axis = 0; declared && declared->ranked && axis < declared->rank && axis < tensor->rank; axis++)
            if (declared->dims[axis].name && strcmp(declared->dims[axis].name, name) == 0)
                return tensor->dims[axis];
    }
    return -1;
}

/* As the model declares it; whatever it leaves open is like the first input. */
static Tensor guess_output(const StandInLog *log, const Value *output, const Tensor *like)
{
    const Declared *declared = output->declared;
    Tensor guess = tensor_is_present(like) ? *like : tensor_describe(DTYPE_F32, NULL, 0);
    if (declared && declared->dtype != DTYPE_UNKNOWN)
        guess.dtype = declared->dtype;
    if (!declared || !declared->ranked)
        return guess;
    guess.rank = declared->rank;
    for (int axis = 0; axis < declared->rank; axis++) {
        const DeclaredDim *dim = &declared->dims[axis];
        int64_t size = dim->size >= 0 ? dim->size : named_size(log, output->graph->model, dim->name);
        guess.dims[axis] = size >= 0 ? size : axis < like->rank ? like->dims[axis] : UNDECLARED_SIZE;
    }
    return guess;
}

static Tensor *describe_outputs(StandInLog *log, const Node *node, const Datum *inputs)
{
    Tensor *operands = ARENA_ARRAY(log->arena, Tensor, node->input_count + 1);
    Tensor *outputs = ARENA_ARRAY(log->arena, Tensor, node->output_count);
    for (int i = 0; i < node->input_count; i++)
        operands[i] = inputs[i].is_sequence ? (Tensor){0} : inputs[i].tensor;
    Diag ignored;
    bool inferred = !node_has_trait(node, OP_DATA_SIZED) &&
                    infer_concrete(log->arena, &ignored, &node->op, operands, node->input_count, outputs,
                                   node->output_count) == STATUS_OK;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && (!inferred || !tensor_is_present(&outputs[i])))
            outputs[i] = guess_output(log, node->outputs[i], operands);
    return outputs;
}

static Status reserve(StandInLog *log, Diag *diag, size_t bytes)
{
    if (bytes > MAX_LOG_BYTES - log->bytes)
        return FAIL(diag, STATUS_LIMIT, "its stand-in would take too much memory");
    log->bytes += bytes;
    return STATUS_OK;
}

/* Whether each element of the output follows from the same element of the only operand. */
static bool maps_elements(const Node *node)
{
    return !node_has_trait(node, OP_IMPURE) && node->input_count == 1 && node->output_count == 1 && node->outputs[0] &&
           (node->op.kind == OP_CAST || node_has_trait(node, OP_ELEMENTWISE));
}

/* Strings have no bytes here, so all are alike. */
static uint64_t hash_element(const Tensor *tensor, int64_t index)
{
    size_t size = (size_t)dtype_size(tensor->dtype);
    return size ? hash_bytes(0, (const char *)tensor->data + (size_t)index * size, size) : 0;
}

/* Equal elements get equal results, so that it does not matter whether they are moved before or after. */
static void map_elements(const Tensor *input, const Tensor *output)
{
    size_t size = (size_t)dtype_size(output->dtype);
    int64_t count = size ? tensor_count(output) : 0;
    for (int64_t i = 0; i < count; i++) {
        Tensor element = {.dtype = output->dtype, .data = (char *)output->data + (size_t)i * size};
        draw_plain(&(Random){hash_element(input, i)}, &element);
    }
}

/* Packed types have no bytes of their own for each element. */
static bool can_map(const Node *node, const Datum *input, const Tensor *output)
{
    return maps_elements(node) && !input->is_sequence && tensor_is_present(&input->tensor) &&
           tensor_same_shape(&input->tensor, output) && dtype_bits(input->tensor.dtype) % 8 == 0 &&
           dtype_bits(output->dtype) % 8 == 0;
}

static Status make_outputs(StandInLog *log, Diag *diag, const Node *node, const Datum *inputs, const Tensor *shapes,
                           Datum *outputs)
{
    Random random = {hash_mix(0, log->calls.count)};
    for (int i = 0; i < node->output_count; i++) {
        size_t bytes = SIZE_MAX;
        if (!node->outputs[i])
            continue;
        TRY(reserve(log, diag,
                    tensor_checked_size(shapes[i].dtype, shapes[i].dims, shapes[i].rank, &bytes) ? bytes : SIZE_MAX));
        outputs[i] = (Datum){tensor_allocate(log->arena, shapes[i].dtype, shapes[i].dims, shapes[i].rank)};
        if (can_map(node, inputs, &shapes[i]))
            map_elements(&inputs->tensor, &outputs[i].tensor);
        else
            draw_plain(&random, &outputs[i].tensor);
    }
    return STATUS_OK;
}

Status stand_in_invent(StandInLog *log, Diag *diag, const Node *node, const Datum *inputs, Datum *outputs)
{
    Datum *kept = ARENA_ARRAY(log->arena, Datum, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        const Value *operand = node_input(node, i);
        if (operand && operand->constant) {
            kept[i].tensor = *operand->constant;
            continue;
        }
        TRY(reserve(log, diag, datum_bytes(&inputs[i])));
        kept[i] = datum_clone(log->arena, &inputs[i]);
    }
    TRY(make_outputs(log, diag, node, kept, describe_outputs(log, node, kept), outputs));
    const Datum *invented = arena_copy(log->arena, outputs, (size_t)node->output_count * sizeof *outputs);
    VECTOR_PUSH(log->arena, &log->calls, (StandInCall){node, kept, invented});
    return STATUS_OK;
}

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

static bool has_only_elements_of(Arena *arena, const Tensor *part, const Tensor *whole)
{
    Arena *scratch = arena_create(arena);
    Table seen = {0};
    for (int64_t i = 0; i < tensor_count(whole); i++)
        hash_is_new(scratch, &seen, hash_element(whole, i));
    bool all = true;
    for (int64_t i = 0; all && i < tensor_count(part); i++)
        all = !hash_is_new(scratch, &seen, hash_element(part, i));
    arena_destroy(scratch);
    return all;
}

/* Whether the first model applied the same map to these elements, though perhaps to more or fewer, or in another order.
 */
static bool was_mapped(const StandInLog *log, const Node *node, const Tensor *input)
{
    for (size_t i = 0; i < log->calls.count; i++) {
        const StandInCall *call = &log->calls.items[i];
        if (!op_equal(&call->node->op, &node->op) || !maps_elements(call->node))
            continue;
        const Tensor *mapped = &call->inputs->tensor;
        if (mapped->dtype == input->dtype &&
            (has_only_elements_of(log->arena, input, mapped) || has_only_elements_of(log->arena, mapped, input)))
            return true;
    }
    return false;
}

static bool mapped_to_strings(const StandInLog *log)
{
    for (size_t i = 0; i < log->calls.count; i++)
        if (maps_elements(log->calls.items[i].node) && log->calls.items[i].outputs->tensor.dtype == DTYPE_STRING)
            return true;
    return false;
}

/* Whether a node that matches no call is explained by a map and a movement of elements having changed places. */
static bool has_changed_places(const StandInLog *log, const Node *node, const Datum *inputs, const Tensor *output)
{
    if (can_map(node, inputs, output))
        return was_mapped(log, node, &inputs->tensor);
    return node_has_trait(node, OP_MOVES | OP_VIEW) && output->dtype == DTYPE_STRING && mapped_to_strings(log);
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
    const Tensor *shapes = describe_outputs(log, node, inputs);
    if (!has_twin && node->output_count && has_changed_places(log, node, inputs, shapes))
        return make_outputs(log, diag, node, inputs, shapes, outputs);
    if (objection || has_twin)
        return FAIL(diag, STATUS_REJECTED, "%s", objection ? objection : "it does not run in the first model");
    return FAIL(diag, STATUS_UNSUPPORTED, "there is no kernel for this operator, and the first model does not use it");
}
