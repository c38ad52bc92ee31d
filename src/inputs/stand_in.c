#include "inputs/stand_in.h"

#include <string.h>

#include "base/map.h"
#include "infer/concrete.h"
#include "inputs/draw.h"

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

Tensor *stand_in_describe(StandInLog *log, const Node *node, const Datum *inputs)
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
           node_has_trait(node, OP_ELEMENTWISE);
}

uint64_t stand_in_hash_element(const Tensor *tensor, int64_t index)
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
        draw_plain(&(Random){stand_in_hash_element(input, i)}, &element);
    }
}

/* Packed types have no bytes of their own for each element. */
bool stand_in_maps(const Node *node, const Datum *input, const Tensor *output)
{
    return maps_elements(node) && !input->is_sequence && tensor_is_present(&input->tensor) &&
           tensor_same_shape(&input->tensor, output) && dtype_bits(input->tensor.dtype) % 8 == 0 &&
           dtype_bits(output->dtype) % 8 == 0;
}

Status stand_in_fill(StandInLog *log, Diag *diag, const Node *node, const Datum *inputs, const Tensor *shapes,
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
        if (stand_in_maps(node, inputs, &shapes[i]))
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
    TRY(stand_in_fill(log, diag, node, kept, stand_in_describe(log, node, kept), outputs));
    const Datum *invented = arena_copy(log->arena, outputs, (size_t)node->output_count * sizeof *outputs);
    VECTOR_PUSH(log->arena, &log->calls, (StandInCall){node, kept, invented});
    return STATUS_OK;
}
