#include "inputs/stand_in.h"

#include "base/map.h"
#include "infer/concrete.h"
#include "inputs/draw.h"

#define MAX_LOG_BYTES ((size_t)1 << 30)

static Tensor *describe_outputs(StandInLog *log, const StandInShapes *shapes, const Node *node, const Datum *inputs)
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
            outputs[i] = stand_in_guess(shapes, node->outputs[i], operands);
    return outputs;
}

Tensor *stand_in_describe(StandInLog *log, const Node *node, const Datum *inputs)
{
    return describe_outputs(log, &(StandInShapes){log->shapes.model_inputs}, node, inputs);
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
        if (!node->outputs[i])
            continue;
        size_t bytes;
        bool has_size = tensor_checked_size(shapes[i].dtype, shapes[i].dims, shapes[i].rank, &bytes);
        TRY(reserve(log, diag, has_size ? bytes : SIZE_MAX));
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
    if (node->op.kind == OP_OPAQUE && !log->shapes.learned)
        stand_in_learn(log->arena, node->graph->model, &log->shapes);
    TRY(stand_in_fill(log, diag, node, kept, describe_outputs(log, &log->shapes, node, kept), outputs));
    const Datum *invented = arena_copy(log->arena, outputs, (size_t)node->output_count * sizeof *outputs);
    VECTOR_PUSH(log->arena, &log->calls, (StandInCall){node, kept, invented});
    return STATUS_OK;
}
