/* Normalizations, products, windows, and the operators that decode a model's results. */
#include <string.h>

#include "formats/paddle/decode/decoder.h"

/* Completes an operator whose first operand is an image. With channels last, it goes between two transposes. */
static bool arrange_channels(Decoder *decoder)
{
    if (is_channels_first(decoder->record))
        return true;
    int rank = type_of(decoder->inputs[0])->rank;
    if (decoder->call || decoder->outputs.count != 1 || rank < 2 ||
        !name_in(attribute_text(decoder->record, "data_format data_layout", ""), "NLC NHWC NDHWC"))
        return false;
    int64_t to_first[MAX_RANK] = {0};
    int64_t to_last[MAX_RANK] = {0};
    for (int i = 1; i < rank; i++) {
        to_first[i] = i == 1 ? rank - 1 : i - 1;
        to_last[to_first[i]] = i;
    }
    Expander *e = open_body(decoder);
    Value **operands = arena_copy(decoder->around.scratch, e->inputs, (size_t)e->input_count * sizeof(Value *));
    operands[0] = APPLY(e, op_transpose(e, to_first, rank), operands[0]);
    Value *result = apply_op(e, decoder->op, operands, e->input_count, 1)[0];
    e->outputs[0] = APPLY(e, op_transpose(e, to_last, rank), result);
    return true;
}

bool decode_norm(Decoder *decoder)
{
    const OpRecord *record = decoder->record;
    NormParams *norm = &decoder->op.norm;
    norm->epsilon = (float)attribute_float(record, "epsilon", 1e-5);
    if (decoder->op.kind == OP_LAYER_NORM) {
        norm->axis = attribute_int(record, "begin_norm_axis", 1);
        norm->flat_weights = true;
    }
    if (decoder->op.kind == OP_GROUP_NORM)
        norm->num_groups = attribute_int(record, "groups", 1);
    return (decoder->op.kind != OP_BATCH_NORM || normalizes_with_stored_statistics(record)) &&
           arrange_channels(decoder);
}

bool decode_matmul(Decoder *decoder)
{
    const OpRecord *record = decoder->record;
    decoder->op.matmul.transpose_a = attribute_int(record, "trans_x transpose_x transpose_X", false);
    decoder->op.matmul.transpose_b = attribute_int(record, "trans_y transpose_y transpose_Y", false);
    double alpha = attribute_float(record, "alpha", 1);
    if (alpha != 1) {
        Expander *e = open_body(decoder);
        Value *product = APPLY(e, decoder->op, e->inputs[MATMUL_A], e->inputs[MATMUL_B]);
        e->outputs[0] = APPLY(e, op_scale(alpha, 0), product);
    }
    /* The first matmul has rules of its own for vectors. */
    bool is_old = !decodes_pir(decoder) && !strcmp(record->type, "matmul");
    return attribute_int(record, "head_number", 1) == 1 && !(is_old && (type_of(decoder->inputs[MATMUL_A])->rank == 1 ||
                                                                        type_of(decoder->inputs[MATMUL_B])->rank == 1));
}

/* Paddle lists one padding for each axis, or a pair for each. */
static bool decode_window(Decoder *decoder, Window *window)
{
    const OpRecord *record = decoder->record;
    int rank = strstr(record->type, "3d") ? 3 : 2;
    const char *algorithm = attribute_text(record, "padding_algorithm", "EXPLICIT");
    window->strides = attribute_ints(record, "strides");
    if (!strcmp(algorithm, "SAME")) {
        window->auto_pad = AUTO_PAD_SAME_UPPER; /* and dilations are ignored */
        return true;
    }
    window->dilations = attribute_ints(record, "dilations");
    IntList paddings = attribute_ints(record, "paddings");
    if (paddings.count != rank && paddings.count != 2 * rank)
        return false;
    int64_t *pads = ARENA_ARRAY(decoder->arena, int64_t, 2 * rank);
    for (int i = 0; i < 2 * rank && strcmp(algorithm, "VALID") != 0; i++)
        pads[i / 2 + i % 2 * rank] = paddings.items[paddings.count == rank ? i / 2 : i];
    window->pads = (IntList){pads, 2 * rank};
    return true;
}

bool decode_conv(Decoder *decoder)
{
    ConvParams *conv = &decoder->op.conv;
    conv->group = attribute_int(decoder->record, "groups", 1);
    conv->output_padding = attribute_ints(decoder->record, "output_padding");
    IntList output_size = {0};
    if (!decode_window(decoder, &conv->window) || !take_ints(decoder, "output_size", "output_size", &output_size))
        return false;
    return (decoder->op.kind == OP_CONV || (!output_size.count && conv->window.auto_pad == AUTO_PAD_NONE)) &&
           arrange_channels(decoder);
}

bool decode_deform_conv(Decoder *decoder)
{
    ConvParams *conv = &decoder->op.conv;
    conv->group = attribute_int(decoder->record, "groups", 1);
    conv->offset_group = attribute_int(decoder->record, "deformable_groups", 1);
    return decode_window(decoder, &conv->window);
}

bool decode_grid_sample(Decoder *decoder)
{
    static const char *const paddings[] = {
        [GRID_ZEROS] = "zeros", [GRID_BORDER] = "border", [GRID_REFLECTION] = "reflection"};
    const OpRecord *record = decoder->record;
    const char *mode = attribute_text(record, "mode", "bilinear");
    GridSampleParams *sample = &decoder->op.grid_sample;
    sample->mode = strcmp(mode, "nearest") == 0 ? INTERPOLATE_NEAREST : INTERPOLATE_LINEAR;
    sample->align_corners = attribute_int(record, "align_corners", true);
    for (size_t i = 0; i < COUNT_OF(paddings); i++) {
        sample->padding_mode = (GridPadding)i;
        if (!strcmp(attribute_text(record, "padding_mode", "zeros"), paddings[i]))
            return name_in(mode, "bilinear nearest");
    }
    return false;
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
    const OpRecord *record = decoder->record;
    bool takes_max = decoder->op.kind == OP_MAX_POOL || !strcmp(attribute_text(record, "pooling_type", "max"), "max");
    bool adaptive = attribute_int(record, "adaptive", false);
    IntList size = {0};
    if (!take_ints(decoder, "ksize", "ksize kernel_size", &size) || !size.count)
        return false;
    if (attribute_int(record, "global_pooling", false) || (adaptive && all_ones(size))) {
        decoder->op = PLAIN(takes_max ? OP_GLOBAL_MAX_POOL : OP_GLOBAL_AVERAGE_POOL);
        return arrange_channels(decoder);
    }
    PoolParams *pool = &decoder->op.pool;
    pool->window.kernel = size;
    if (adaptive) {
        decoder->op.kind = takes_max ? OP_ADAPTIVE_MAX_POOL : OP_ADAPTIVE_AVERAGE_POOL;
        return arrange_channels(decoder);
    }
    decoder->op.kind = takes_max ? OP_MAX_POOL : OP_AVERAGE_POOL;
    pool->keeps_overhang = pool->ceil_mode = attribute_int(record, "ceil_mode", false);
    pool->count_include_pad = !takes_max && !attribute_int(record, "exclusive", true);
    return decode_window(decoder, &pool->window) && arrange_channels(decoder);
}

static Value *literal_scales(Decoder *decoder, const Attribute *scale)
{
    Tensor *tensor = ARENA_NEW(decoder->arena, Tensor);
    *tensor = tensor_allocate(decoder->arena, DTYPE_F32, (int64_t[]){2}, 1);
    for (int i = 0; i < 2; i++)
        tensor_set_float(tensor, i, scale->floats[i]);
    return literal_tensor(decoder->e, tensor);
}

/* With aligned corners Paddle samples by the sizes, which it rounds down, and not by the scales. */
static void resize_by_rounded_sizes(Decoder *decoder)
{
    Value *scales = decoder->inputs[RESIZE_SCALES];
    Expander *e = open_body(decoder);
    Value *x = e->inputs[RESIZE_X];
    Value *image = APPLY(e, op_cast(DTYPE_F32), APPLY(e, op_shape(2, 4), x));
    Value *sizes = APPLY(e, op_cast(DTYPE_I64), APPLY(e, PLAIN(OP_MUL), image, scales));
    e->outputs[0] = APPLY(e, decoder->op, x, NULL, NULL, sizes);
}

bool decode_resize(Decoder *decoder)
{
    static const int64_t image_axes[] = {2, 3};
    const OpRecord *record = decoder->record;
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
    if (has_scale && (scale->count != 2 || decoder->inputs[RESIZE_SIZES]))
        return false;
    if (has_scale)
        decoder->inputs[RESIZE_SCALES] = literal_scales(decoder, scale);
    else if (!decoder->inputs[RESIZE_SIZES])
        decoder->inputs[RESIZE_SIZES] =
            INT_VECTOR(decoder->e, attribute_int(record, "out_h", -1), attribute_int(record, "out_w", -1));
    if (has_scale && aligns)
        resize_by_rounded_sizes(decoder);
    return arrange_channels(decoder);
}

bool decode_viterbi(Decoder *decoder)
{
    decoder->op.viterbi.has_boundary_tags = attribute_int(decoder->record, "include_bos_eos_tag", true);
    return true;
}

bool decode_nms(Decoder *decoder)
{
    const OpRecord *record = decoder->record;
    decoder->op.multiclass_nms = (MulticlassNmsParams){
        .background_label = attribute_int(record, "background_label", 0),
        .nms_top_k = attribute_int(record, "nms_top_k", -1),
        .keep_top_k = attribute_int(record, "keep_top_k", -1),
        .score_threshold = (float)attribute_float(record, "score_threshold", 0),
        .nms_threshold = (float)attribute_float(record, "nms_threshold", 0.3),
        .nms_eta = (float)attribute_float(record, "nms_eta", 1),
        .normalized = attribute_int(record, "normalized", true),
    };
    return type_of(decoder->inputs[NMS_SCORES])->rank != 2;
}
