#include "verify/stand_in.h"

#include <string.h>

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
    const Tensor *shapes = describe_outputs(log, node, kept);
    Random random = {hash_mix(0, log->calls.count)};
    for (int i = 0; i < node->output_count; i++) {
        size_t bytes = SIZE_MAX;
        if (!node->outputs[i])
            continue;
        TRY(reserve(log, diag,
                    tensor_checked_size(shapes[i].dtype, shapes[i].dims, shapes[i].rank, &bytes) ? bytes : SIZE_MAX));
        outputs[i] = (Datum){tensor_allocate(log->arena, shapes[i].dtype, shapes[i].dims, shapes[i].rank)};
        draw_plain(&random, &outputs[i].tensor);
    }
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
    if (objection || has_twin)
        return FAIL(diag, STATUS_REJECTED, "%s", objection ? objection : "it does not run in the first model");
    return FAIL(diag, STATUS_UNSUPPORTED, "there is no kernel for this operator, and the first model does not use it");
}
