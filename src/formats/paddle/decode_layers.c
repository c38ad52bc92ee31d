/* Normalizations, products, windows and recurrent layers. */
#include <string.h>

#include "formats/paddle/decoder.h"

bool decode_norm(Decoder *decoder)
{
    const Record *record = decoder->record;
    NormParams *norm = &decoder->op.norm;
    norm->epsilon = (float)attribute_float(record, "epsilon", 1e-5);
    if (decoder->op.kind == OP_LAYER_NORM) {
        norm->axis = attribute_int(record, "begin_norm_axis", 1);
        norm->flat_weights = true;
    }
    if (decoder->op.kind == OP_GROUP_NORM)
        norm->num_groups = attribute_int(record, "groups", 1);
    return is_channels_first(record) &&
           (decoder->op.kind != OP_BATCH_NORM || normalizes_with_stored_statistics(record));
}

bool decode_matmul(Decoder *decoder)
{
    const Record *record = decoder->record;
    decoder->op.matmul.transpose_a = attribute_int(record, "trans_x transpose_x transpose_X", false);
    decoder->op.matmul.transpose_b = attribute_int(record, "trans_y transpose_y transpose_Y", false);
    double alpha = attribute_float(record, "alpha", 1);
    if (alpha != 1) {
        open_body(decoder);
        Value *product = APPLY(decoder, decoder->op, decoder->inputs[0], decoder->inputs[1]);
        decoder->results[0] = APPLY(decoder, op_scale(alpha, 0), product);
    }
    /* The first matmul has rules of its own for vectors. */
    bool is_old = !lifts_pir(decoder->lifter) && !strcmp(record->type, "matmul");
    return attribute_int(record, "head_number", 1) == 1 &&
           !(is_old && (type_of(decoder->inputs[0])->rank == 1 || type_of(decoder->inputs[1])->rank == 1));
}

/* mul and fc flatten both operands to matrices, and give the outer dims back afterwards. */
bool decode_flat_product(Decoder *decoder)
{
    const Record *record = decoder->record;
    int64_t x_axis = attribute_int(record, "x_num_col_dims in_num_col_dims", 1);
    int64_t y_axis = attribute_int(record, "y_num_col_dims", 1);
    const char *activation = attribute_text(record, "activation_type", "");
    open_body(decoder);
    Value *x = decoder->inputs[0], *y = decoder->inputs[1];
    Value *left = APPLY(decoder, op_along(OP_FLATTEN, x_axis), x),
          *right = APPLY(decoder, op_along(OP_FLATTEN, y_axis), y);
    Value *product = APPLY(decoder, PLAIN(OP_MATMUL), left, right);
    if (decoder->input_count > 2 && decoder->inputs[2])
        product = APPLY(decoder, PLAIN(OP_ADD), product, decoder->inputs[2]);
    if (activation[0])
        product = APPLY(decoder, PLAIN(OP_RELU), product);
    Value *rows = APPLY(decoder, op_shape(0, x_axis), x), *columns = APPLY(decoder, op_shape(y_axis, INT64_MAX), y);
    decoder->results[0] = APPLY(decoder, op_reshape(), product, APPLY(decoder, op_along(OP_CONCAT, 0), rows, columns));
    return !activation[0] || !strcmp(activation, "relu");
}

/* Paddle lists one padding for each axis, or a pair for each. */
static bool decode_window(Decoder *decoder, Window *window)
{
    const Record *record = decoder->record;
    int rank = strstr(record->type, "3d") ? 3 : 2;
    const char *algorithm = attribute_text(record, "padding_algorithm", "EXPLICIT");
    window->strides = attribute_ints(record, "strides");
    if (!strcmp(algorithm, "SAME")) {
        window->auto_pad = AUTO_PAD_SAME_UPPER; /* and dilations are ignored */
        return is_channels_first(record);
    }
    window->dilations = attribute_ints(record, "dilations");
    IntList paddings = attribute_ints(record, "paddings");
    if (paddings.count != rank && paddings.count != 2 * rank)
        return false;
    int64_t *pads = ARENA_ARRAY(decoder->arena, int64_t, 2 * rank);
    for (int i = 0; i < 2 * rank && strcmp(algorithm, "VALID") != 0; i++)
        pads[i / 2 + i % 2 * rank] = paddings.items[paddings.count == rank ? i / 2 : i];
    window->pads = (IntList){pads, 2 * rank};
    return is_channels_first(record);
}

bool decode_conv(Decoder *decoder)
{
    ConvParams *conv = &decoder->op.conv;
    conv->group = attribute_int(decoder->record, "groups", 1);
    conv->output_padding = attribute_ints(decoder->record, "output_padding");
    IntList output_size = {0};
    if (!decode_window(decoder, &conv->window) || !take_ints(decoder, "output_size", "output_size", &output_size))
        return false;
    return decoder->op.kind == OP_CONV || (!output_size.count && conv->window.auto_pad == AUTO_PAD_NONE);
}

static bool all_ones(IntList list)
{
    for (int i = 0; i < list.count; i++)
        if (list.items[i] != 1)
            return false;
    return true;
}

bool decode_pool(Decoder *decoder)
{
    const Record *record = decoder->record;
    bool takes_max = decoder->op.kind == OP_MAX_POOL || !strcmp(attribute_text(record, "pooling_type", "max"), "max");
    bool adaptive = attribute_int(record, "adaptive", false);
    IntList size = {0};
    if (!take_ints(decoder, "ksize", "ksize kernel_size", &size) || !size.count || !is_channels_first(record))
        return false;
    if (attribute_int(record, "global_pooling", false) || (adaptive && all_ones(size))) {
        decoder->op = PLAIN(takes_max ? OP_GLOBAL_MAX_POOL : OP_GLOBAL_AVERAGE_POOL);
        return true;
    }
    PoolParams *pool = &decoder->op.pool;
    pool->window.kernel = size;
    if (adaptive) {
        decoder->op.kind = takes_max ? OP_ADAPTIVE_MAX_POOL : OP_ADAPTIVE_AVERAGE_POOL;
        return true;
    }
    decoder->op.kind = takes_max ? OP_MAX_POOL : OP_AVERAGE_POOL;
    pool->keeps_overhang = pool->ceil_mode = attribute_int(record, "ceil_mode", false);
    pool->count_include_pad = !takes_max && !attribute_int(record, "exclusive", true);
    return decode_window(decoder, &pool->window);
}

static Value *literal_scales(Decoder *decoder, const Attribute *scale)
{
    Tensor *tensor = ARENA_NEW(decoder->arena, Tensor);
    *tensor = tensor_allocate(decoder->arena, DTYPE_F32, (int64_t[]){2}, 1);
    for (int i = 0; i < 2; i++)
        tensor_set_float(tensor, i, scale->floats[i]);
    return graph_add_literal(decoder->graph, tensor);
}

/* With aligned corners Paddle samples by the sizes, which it rounds down, and not by the scales. */
static void resize_by_rounded_sizes(Decoder *decoder)
{
    Value *scales = decoder->inputs[2];
    open_body(decoder);
    Value *x = decoder->inputs[0], *image = APPLY(decoder, op_cast(DTYPE_F32), APPLY(decoder, op_shape(2, 4), x));
    Value *sizes = APPLY(decoder, op_cast(DTYPE_I64), APPLY(decoder, PLAIN(OP_MUL), image, scales));
    decoder->results[0] = APPLY(decoder, decoder->op, x, NULL, NULL, sizes);
}

bool decode_resize(Decoder *decoder)
{
    static const int64_t image_axes[] = {2, 3};
    const Record *record = decoder->record;
    bool is_linear = strstr(record->type, "bilinear") != NULL, aligns = attribute_int(record, "align_corners", true);
    ResizeParams *resize = &decoder->op.resize;
    *resize = (ResizeParams){is_linear ? INTERPOLATE_LINEAR : INTERPOLATE_NEAREST, RESIZE_ASYMMETRIC, NEAREST_FLOOR,
                             .axes = {image_axes, COUNT_OF(image_axes)}};
    if (aligns) {
        resize->coordinates = RESIZE_ALIGN_CORNERS;
        resize->nearest_mode = NEAREST_ROUND_PREFER_CEIL;
    } else if (is_linear && attribute_int(record, "align_mode", 1) == 0) {
        resize->coordinates = RESIZE_PYTORCH_HALF_PIXEL;
    }
    const Attribute *scale = attribute_find(record, "scale");
    bool has_scale = scale && scale->count > 0;
    if (!is_channels_first(record) || (has_scale && (scale->count != 2 || decoder->inputs[3])))
        return false;
    if (has_scale)
        decoder->inputs[2] = literal_scales(decoder, scale);
    else if (!decoder->inputs[3])
        decoder->inputs[3] =
            INT_VECTOR(decoder, attribute_int(record, "out_h", -1), attribute_int(record, "out_w", -1));
    if (has_scale && aligns)
        resize_by_rounded_sizes(decoder);
    return true;
}

typedef struct Cell {
    const char *mode;
    OpKind kind;
    int gate_count, state_count;
    int gate_order[4]; /* Paddle's index of each canonical gate */
} Cell;

static const Cell cells[] = {
    {"LSTM", OP_LSTM, 4, 2, {0, 3, 1, 2}},
    {"GRU", OP_GRU, 3, 1, {1, 0, 2}},
    {"RNN_TANH", OP_RNN, 1, 1, {0}},
    {"RNN_RELU", OP_RNN, 1, 1, {0}},
};

static Value *reorder_gates(Decoder *decoder, const Cell *cell, Value *weights)
{
    const Node *gates = apply_node(decoder, PLAIN(OP_SPLIT), &weights, 1, cell->gate_count);
    Value *ordered[COUNT_OF(cell->gate_order)];
    for (int i = 0; i < cell->gate_count; i++)
        ordered[i] = gates->outputs[cell->gate_order[i]];
    return apply_node(decoder, op_along(OP_CONCAT, 0), ordered, cell->gate_count, 1)->outputs[0];
}

/* |weights| has a pair for each direction: one for the input and one for the state. */
static Value *stack_directions(Decoder *decoder, const Cell *cell, Value *const *weights, int directions)
{
    Value *parts[2];
    for (size_t i = 0; i < (size_t)directions; i++)
        parts[i] = reorder_gates(decoder, cell, weights[2 * i]);
    return apply_node(decoder, op_along(OP_STACK, 0), parts, directions, 1)->outputs[0];
}

/* The operands are the input, the lengths, the dropout state, the initial states, all weights, then all biases. */
static void build_recurrent_layers(Decoder *decoder, const Cell *cell, Op op, int layers, int directions)
{
    static const int64_t directions_inside[] = {0, 2, 1, 3};
    Value *x = decoder->inputs[0], *const *states = &decoder->inputs[3];
    Value *const *weights = states + cell->state_count, *const *biases = weights + (ptrdiff_t)2 * directions * layers;
    Value *lengths = decoder->inputs[1] ? APPLY(decoder, op_cast(DTYPE_I32), decoder->inputs[1]) : NULL;
    const Node *initial[2];
    Values final[2] = {0};
    for (int i = 0; i < cell->state_count; i++)
        initial[i] = apply_node(decoder, PLAIN(OP_SPLIT), &states[i], 1, layers);
    for (int layer = 0; layer < layers; layer++) {
        int first = 2 * directions * layer;
        Value *inputs[7] = {x, [4] = lengths};
        inputs[1] = stack_directions(decoder, cell, &weights[first], directions);
        inputs[2] = stack_directions(decoder, cell, &weights[first + 1], directions);
        Value *input_bias = stack_directions(decoder, cell, &biases[first], directions);
        Value *state_bias = stack_directions(decoder, cell, &biases[first + 1], directions);
        inputs[3] = APPLY(decoder, op_along(OP_CONCAT, 1), input_bias, state_bias);
        for (int i = 0; i < cell->state_count; i++)
            inputs[5 + i] = initial[i]->outputs[layer];
        const Node *node = apply_node(decoder, op, inputs, 5 + cell->state_count, 1 + cell->state_count);
        for (int i = 0; i < cell->state_count; i++)
            VECTOR_PUSH(decoder->lifter->scratch, &final[i], node->outputs[1 + i]);
        Op transpose = {OP_TRANSPOSE, .transpose = {{directions_inside, COUNT_OF(directions_inside)}}};
        Op merge = {OP_MERGE_AXES, .merge_axes = {2, 3}};
        x = APPLY(decoder, merge, APPLY(decoder, transpose, node->outputs[0]));
    }
    decoder->results[0] = x;
    for (int i = 0; i < cell->state_count; i++)
        decoder->results[1 + i] = apply_node(decoder, op_along(OP_CONCAT, 0), final[i].items, layers, 1)->outputs[0];
}

bool decode_recurrent(Decoder *decoder)
{
    static const int64_t relu_both_ways[] = {OP_RELU, OP_RELU};
    const Record *record = decoder->record;
    const char *mode = attribute_text(record, "mode", "");
    const Cell *cell = cells;
    while (strcmp(cell->mode, mode) != 0)
        if (++cell == cells + COUNT_OF(cells))
            return false;
    int directions = attribute_int(record, "is_bidirec", false) ? 2 : 1;
    int64_t layers = attribute_int(record, "num_layers", 1);
    if (!attribute_int(record, "is_test", false) || layers < 1 || layers > decoder->input_count ||
        decoder->input_count != 3 + cell->state_count + 4 * layers * directions ||
        decoder->outputs.count != 1 + (size_t)cell->state_count)
        return false;
    Op op = {cell->kind, .recurrent = {attribute_int(record, "hidden_size", 0)}};
    op.recurrent.direction = directions == 2 ? DIRECTION_BOTH : DIRECTION_FORWARD;
    op.recurrent.linear_before_reset = cell->kind == OP_GRU;
    if (!strcmp(mode, "RNN_RELU"))
        op.recurrent.activations = (IntList){relu_both_ways, directions};
    open_body(decoder);
    build_recurrent_layers(decoder, cell, op, (int)layers, directions);
    return true;
}

bool decode_viterbi(Decoder *decoder)
{
    decoder->op.viterbi.has_boundary_tags = attribute_int(decoder->record, "include_bos_eos_tag", true);
    return true;
}

bool decode_nms(Decoder *decoder)
{
    const Record *record = decoder->record;
    decoder->op.multiclass_nms = (MulticlassNmsParams){
        .background_label = attribute_int(record, "background_label", 0),
        .nms_top_k = attribute_int(record, "nms_top_k", -1),
        .keep_top_k = attribute_int(record, "keep_top_k", -1),
        .score_threshold = (float)attribute_float(record, "score_threshold", 0),
        .nms_threshold = (float)attribute_float(record, "nms_threshold", 0.3),
        .nms_eta = (float)attribute_float(record, "nms_eta", 1),
        .normalized = attribute_int(record, "normalized", true),
    };
    return type_of(decoder->inputs[1])->rank != 2;
}
