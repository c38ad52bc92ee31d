/* Interpolations of images. */
#include <math.h>
#include <string.h>

#include "formats/paddle/decode/decoder.h"
#include "op/expansions/steps.h"
#include "op/resample.h"

enum {
    HEIGHT_AXIS = 2,
    IMAGE_RANK = 2
};

static Value *literal_pair(Expander *e, DType dtype, const double *numbers)
{
    Tensor *tensor = ARENA_NEW(e->arena, Tensor);
    *tensor = tensor_allocate(e->arena, dtype, &(int64_t){IMAGE_RANK}, 1);
    for (int i = 0; i < IMAGE_RANK; i++)
        tensor_set_float(tensor, i, numbers[i]);
    return literal_tensor(e, tensor);
}

static const double *listed_scales(const Decoder *decoder)
{
    return attribute_find(decoder->record, "scale")->floats;
}

bool has_double_scales(const OpRecord *record)
{
    const Attribute *scale = attribute_find(record, "scale");
    for (int i = 0; scale && i < scale->count; i++)
        if ((float)scale->floats[i] != scale->floats[i])
            return true;
    return false;
}

static Value *image_sizes(Expander *e, Value *x)
{
    return dims_between(e, x, HEIGHT_AXIS, HEIGHT_AXIS + IMAGE_RANK);
}

/* Paddle multiplies in the precision in which the file has the scales, and rounds down. */
static Value *scaled_sizes(Decoder *decoder, Value *x)
{
    Expander *e = decoder->e;
    DType dtype = has_double_scales(decoder->record) ? DTYPE_F64 : DTYPE_F32;
    Value *sizes = APPLY(e, op_cast(dtype), image_sizes(e, x));
    return as_longs(e, MUL(e, sizes, literal_pair(e, dtype, listed_scales(decoder))));
}

/* Whether |scale| enlarges so little that two pixels or more can stay as many. */
static bool may_keep_size(double scale)
{
    const double least_that_enlarges = 1.5;
    return scale > 1 && scale < least_that_enlarges;
}

/* Whether an image can keep both its sizes although sampling would change it. */
static bool may_be_copied(const double *scales)
{
    return (may_keep_size(scales[0]) || may_keep_size(scales[1])) && floor(scales[0]) == 1 && floor(scales[1]) == 1;
}

/* Paddle then copies it. */
static Value *keeps_sizes(Expander *e, Value *x, Value *sizes)
{
    Value *growth = APPLY(e, PLAIN(OP_ABS), SUB(e, sizes, image_sizes(e, x)));
    return APPLY(e, PLAIN(OP_EQUAL), APPLY(e, PLAIN(OP_REDUCE_SUM), growth), literal_number(e, DTYPE_I64, 0));
}

static Value *resize_by(Decoder *decoder, Value *x, Value *scales)
{
    Expander *e = decoder->e;
    if (may_be_copied(listed_scales(decoder)))
        scales = WHERE(e, keeps_sizes(e, x, scaled_sizes(decoder, x)), literal_number(e, DTYPE_F32, 1), scales);
    return APPLY(e, decoder->op, x, NULL, scales);
}

static Value *resize_or_copy(Decoder *decoder, Value **operands)
{
    return resize_by(decoder, operands[RESIZE_X], operands[RESIZE_SCALES]);
}

/* With aligned corners Paddle samples by the sizes, and not by the scales. */
static Value *resize_to_scaled_sizes(Decoder *decoder, Value **operands)
{
    Value *x = operands[RESIZE_X];
    return APPLY(decoder->e, decoder->op, x, NULL, NULL, scaled_sizes(decoder, x));
}

/* Resize takes floats. The next larger ones give at most a row and a column too many. */
static Value *resize_and_crop(Decoder *decoder, Value **operands)
{
    Expander *e = decoder->e;
    double larger_scales[IMAGE_RANK];
    for (int i = 0; i < IMAGE_RANK; i++)
        larger_scales[i] = nextafterf((float)listed_scales(decoder)[i], INFINITY);
    Value *x = operands[RESIZE_X];
    Value *resized = resize_by(decoder, x, literal_pair(e, DTYPE_F32, larger_scales));
    return APPLY(e, PLAIN(OP_SLICE), resized, INT_VECTOR(e, 0, 0), scaled_sizes(decoder, x),
                 INT_VECTOR(e, HEIGHT_AXIS, HEIGHT_AXIS + 1));
}

/* Paddle multiplies each position by a float that is near 1 / scale, and copies an image that keeps its sizes. */
static Value *gather_nearest(Decoder *decoder, Value **operands)
{
    Expander *e = decoder->e;
    Value *x = operands[RESIZE_X];
    Value *sizes = scaled_sizes(decoder, x);
    Value *is_copy = keeps_sizes(e, x, sizes);
    for (int i = IMAGE_RANK - 1; i >= 0; i--) {
        Value *inverse = literal_number(e, DTYPE_F32, 1 / listed_scales(decoder)[i]);
        Value *stride = WHERE(e, is_copy, literal_number(e, DTYPE_F32, 1), inverse);
        Value *size = APPLY(e, op_along(OP_GATHER, 0), sizes, literal_number(e, DTYPE_I64, i));
        Value *sources = as_longs(e, MUL(e, as_floats(e, count_below_scalar(e, size)), stride));
        x = APPLY(e, op_along(OP_GATHER, HEIGHT_AXIS + i), x, sources);
    }
    return x;
}

/* Whether dividing by |scale|, as Resize does, picks the same pixels as gather_nearest(). */
static bool is_plain_scale(double scale)
{
    const double sixteenths = 16 * scale;
    return sixteenths == floor(sixteenths) && inverse_steps_exactly(scale) && !may_keep_size(scale);
}

/* NULL where Resize itself does what Paddle does with these scales. */
static ImageStep *step_for_scales(const Decoder *decoder)
{
    const double *scales = listed_scales(decoder);
    if (decoder->op.resize.coordinates == RESIZE_ALIGN_CORNERS)
        return resize_to_scaled_sizes;
    if (decoder->op.resize.mode == INTERPOLATE_NEAREST)
        return is_plain_scale(scales[0]) && is_plain_scale(scales[1]) ? NULL : gather_nearest;
    if (has_double_scales(decoder->record))
        return resize_and_crop;
    return may_be_copied(scales) ? resize_or_copy : NULL;
}

static ResizeParams resize_params(const OpRecord *record, bool is_linear)
{
    static const int64_t image_axes[] = {HEIGHT_AXIS, HEIGHT_AXIS + 1};
    ResizeParams resize = {is_linear ? INTERPOLATE_LINEAR : INTERPOLATE_NEAREST, RESIZE_ASYMMETRIC, NEAREST_FLOOR,
                           .axes = {image_axes, IMAGE_RANK}};
    if (attribute_int(record, "align_corners", true)) {
        resize.coordinates = RESIZE_ALIGN_CORNERS;
        resize.nearest_mode = NEAREST_ROUND_PREFER_CEIL;
    } else if (is_linear && attribute_int(record, "align_mode", 1) == 0) {
        resize.coordinates = RESIZE_PYTORCH_HALF_PIXEL;
    }
    return resize;
}

/* Paddle's kernel goes by "interp_method", whatever the operator is called. */
bool decode_resize(Decoder *decoder)
{
    const OpRecord *record = decoder->record;
    bool is_linear = strstr(record->type, "bilinear") != NULL;
    const char *method = is_linear ? "bilinear" : "nearest";
    if (strcmp(attribute_text(record, "interp_method", method), method) != 0 ||
        type_of(decoder->inputs[RESIZE_X])->rank > HEIGHT_AXIS + IMAGE_RANK)
        return false;
    decoder->op.resize = resize_params(record, is_linear);
    const Attribute *scale = attribute_find(record, "scale");
    bool has_scales = scale && scale->count;
    decoder->op.resize.steps_by_ratio =
        !is_linear && (!has_scales || decoder->op.resize.coordinates == RESIZE_ALIGN_CORNERS);
    if (!has_scales) {
        if (!decoder->inputs[RESIZE_SIZES])
            decoder->inputs[RESIZE_SIZES] =
                INT_VECTOR(decoder->e, attribute_int(record, "out_h", -1), attribute_int(record, "out_w", -1));
        return arrange_channels(decoder, NULL);
    }
    if (scale->count != IMAGE_RANK || decoder->inputs[RESIZE_SIZES] || !(scale->floats[0] > 0 && scale->floats[1] > 0))
        return false;
    decoder->inputs[RESIZE_SCALES] = literal_pair(decoder->e, DTYPE_F32, scale->floats);
    return arrange_channels(decoder, step_for_scales(decoder));
}
