/* Normalizations, products, windows, and the operators that decode a model's results. */
#include <string.h>

#include "formats/paddle/decode/decoder.h"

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
           arrange_channels(decoder, NULL);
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
    /* ProgramDesc's "matmul", unlike "matmul_v2", has rules of its own for vectors. */
    bool is_old = !decodes_pir(decoder) && !strcmp(record->type, "matmul");
    bool has_vector = type_of(decoder->inputs[MATMUL_A])->rank == 1 || type_of(decoder->inputs[MATMUL_B])->rank == 1;
    return attribute_int(record, "head_number", 1) == 1 && !(is_old && has_vector);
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
    bool has_pairs = paddings.count == 2 * rank;
    if (!has_pairs && paddings.count != rank)
        return false;
    int64_t *pads = ARENA_ARRAY(decoder->arena, int64_t, 2 * rank);
    for (ptrdiff_t axis = 0; axis < rank && strcmp(algorithm, "VALID") != 0; axis++) {
        pads[axis] = paddings.items[has_pairs ? 2 * axis : axis];
        pads[rank + axis] = paddings.items[has_pairs ? 2 * axis + 1 : axis];
    }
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
           arrange_channels(decoder, NULL);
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
    const char *method = attribute_text(record, "pooling_type", "max");
    bool takes_max = decoder->op.kind == OP_MAX_POOL || !strcmp(method, "max");
    bool adaptive = attribute_int(record, "adaptive", false);
    IntList size = {0};
    if (!name_in(method, "max avg") || !take_ints(decoder, "ksize", "ksize kernel_size", &size) || !size.count)
        return false;
    if (attribute_int(record, "global_pooling", false) || (adaptive && all_ones(size))) {
        decoder->op = PLAIN(takes_max ? OP_GLOBAL_MAX_POOL : OP_GLOBAL_AVERAGE_POOL);
        return arrange_channels(decoder, NULL);
    }
    PoolParams *pool = &decoder->op.pool;
    pool->window.kernel = size;
    if (adaptive) {
        decoder->op.kind = takes_max ? OP_ADAPTIVE_MAX_POOL : OP_ADAPTIVE_AVERAGE_POOL;
        return arrange_channels(decoder, NULL);
    }
    decoder->op.kind = takes_max ? OP_MAX_POOL : OP_AVERAGE_POOL;
    pool->keeps_overhang = pool->ceil_mode = attribute_int(record, "ceil_mode", false);
    pool->count_include_pad = !takes_max && !attribute_int(record, "exclusive", true);
    if (!decode_window(decoder, &pool->window))
        return false;
    if (all_ones(size)) /* SAME adds nothing then, yet ONNX Runtime would work out a negative padding */
        pool->window.auto_pad = AUTO_PAD_NONE;
    return arrange_channels(decoder, NULL);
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
