/* The operators of Paddle's detectors that make and decode boxes. */
#include <math.h>
#include <string.h>

#include "op/expansion.h"
#include "op/expansions/steps.h"

enum {
    MAX_LISTED = 1024 /* anchors, sizes or ratios of one operator */
};

/* A tensor with those dims and elements, of the type of |like|. */
static Value *table_like(Expander *e, const double *items, IntList dims, Value *like)
{
    Tensor *table = ARENA_NEW(e->arena, Tensor);
    *table = tensor_allocate(e->arena, DTYPE_F32, dims.items, dims.count);
    for (int64_t i = 0; i < tensor_count(table); i++)
        tensor_set_float(table, i, items[i]);
    return APPLY(e, PLAIN(OP_CAST_LIKE), literal_tensor(e, table), like);
}

static Value *vector_like(Expander *e, const double *items, int count, Value *like)
{
    return table_like(e, items, (IntList){&(int64_t){count}, 1}, like);
}

/* Paddle's attributes are floats. */
static Value *factor_like(Expander *e, double number, Value *like)
{
    return number_like(e, (float)number, like);
}

static Value *width_and_height(Expander *e, Value *image, Value *like)
{
    Value *sides = APPLY(e, op_along(OP_GATHER, 0), apply_shape(e, image), INT_VECTOR(e, 3, 2));
    return APPLY(e, PLAIN(OP_CAST_LIKE), sides, like);
}

static Value *count_along(Expander *e, Value *x, int axis)
{
    return APPLY(e, PLAIN(OP_CAST_LIKE), count_below_scalar(e, scalar_dim(e, x, axis)), x);
}

/* [H,W,2]: the column and the row of each cell of a feature map. */
static Value *cell_positions(Expander *e, Value *map)
{
    Value *columns = UNSQUEEZE(e, count_along(e, map, 3), 1);
    Value *rows = UNSQUEEZE(e, count_along(e, map, 2), 1, 2);
    return ADD(e, MUL(e, columns, vector_like(e, (double[]){1, 0}, 2, map)),
               MUL(e, rows, vector_like(e, (double[]){0, 1}, 2, map)));
}

static Value **split_last_axis(Expander *e, Value *x, const int64_t *sizes, int count)
{
    return apply_op(e, (Op){OP_SPLIT, .split = {-1}}, (Value *[]){x, literal_ints(e, sizes, count)}, 2, count);
}

/* ---- YOLO ---- */

/* From [N, anchors * entries, H, W] to [N, anchors, H, W, entries]. */
static Value *by_anchor(Expander *e, Value *x, int64_t anchors, int64_t entries)
{
    Value *batch = APPLY(e, op_shape(0, 1), x);
    Value *split = RESHAPE(e, x, batch, INT_VECTOR(e, anchors, entries), APPLY(e, op_shape(2, 4), x));
    return APPLY(e, TRANSPOSE(e, 0, 1, 3, 4, 2), split);
}

/* The other way, to [N, anchors * H * W, entries], with zeros for what is dropped. */
static Value *list_kept(Expander *e, Value *is_dropped, Value *x)
{
    Value *kept = WHERE(e, is_dropped, number_like(e, 0, x), x);
    return APPLY(e, ((Op){OP_MERGE_AXES, .merge_axes = {1, 3}}), kept);
}

static Value *yolo_corners(Expander *e, Value *offset, Value *log_size, const double *anchors, int anchor_count)
{
    enum {
        X,
        IMAGE_SIZES
    };
    Value *x = e->inputs[X];
    Value *swapped = APPLY(e, op_along(OP_GATHER, 1), e->inputs[IMAGE_SIZES], INT_VECTOR(e, 1, 0));
    Value *image = UNSQUEEZE(e, APPLY(e, PLAIN(OP_CAST_LIKE), swapped, x), 1, 2, 3);
    Value *cells = width_and_height(e, x, x);
    float stretch = (float)float_attribute(e, "scale_x_y", 1);
    Value *within = APPLY(e, op_scale(stretch, -0.5F * (stretch - 1)), APPLY(e, PLAIN(OP_SIGMOID), offset));
    Value *center = DIV(e, MUL(e, ADD(e, cell_positions(e, x), within), image), cells);

    Value *anchor_sizes = table_like(e, anchors, (IntList){(int64_t[]){anchor_count, 1, 1, 2}, 4}, x);
    Value *twice_the_input = MUL(e, cells, number_like(e, 2 * (double)int_attribute(e, "downsample_ratio", 32), x));
    Value *half = DIV(e, MUL(e, MUL(e, APPLY(e, PLAIN(OP_EXP), log_size), anchor_sizes), image), twice_the_input);
    Value *low = SUB(e, center, half);
    Value *high = ADD(e, center, half);
    if (int_attribute(e, "clip_bbox", true)) {
        low = APPLY(e, PLAIN(OP_RELU), low);
        high = APPLY(e, PLAIN(OP_MIN), high, SUB(e, image, number_like(e, 1, x)));
    }
    return CONCAT(e, 4, low, high);
}

/* When |iou_aware|, a channel for each anchor comes first, and weighs its confidence. */
static bool yolo_box(Expander *e)
{
    enum {
        OFFSET,
        LOG_SIZE,
        CONFIDENCE,
        CLASSES,
        PART_COUNT
    };
    const double *anchors;
    int listed = floats_attribute(e, "anchors", &anchors);
    int count = listed / 2;
    int64_t classes = int_attribute(e, "class_num", 0);
    if (!count || listed % 2 || listed > MAX_LISTED || classes < 1 || classes > INT32_MAX)
        return false;
    bool is_iou_aware = int_attribute(e, "iou_aware", false);
    Value *x = e->inputs[0];
    Value *entries = is_iou_aware ? slice_along(e, x, 1, INT_VECTOR(e, count), INT_VECTOR(e, INT64_MAX)) : x;
    Value **parts =
        split_last_axis(e, by_anchor(e, entries, count, 5 + classes), (int64_t[]){2, 2, 1, classes}, PART_COUNT);
    Value *confidence = APPLY(e, PLAIN(OP_SIGMOID), parts[CONFIDENCE]);
    if (is_iou_aware) {
        double weight = float_attribute(e, "iou_aware_factor", 0.5);
        Value *overlaps = slice_front(e, x, 1, INT_VECTOR(e, count));
        Value *overlap = APPLY(e, PLAIN(OP_SIGMOID), UNSQUEEZE(e, overlaps, 4));
        confidence = MUL(e, APPLY(e, PLAIN(OP_POW), confidence, factor_like(e, 1 - weight, x)),
                         APPLY(e, PLAIN(OP_POW), overlap, factor_like(e, weight, x)));
    }
    Value *is_dropped = LESS(e, confidence, factor_like(e, float_attribute(e, "conf_thresh", 0.01), x));
    set_output(e, 0, list_kept(e, is_dropped, yolo_corners(e, parts[OFFSET], parts[LOG_SIZE], anchors, count)));
    set_output(e, 1, list_kept(e, is_dropped, MUL(e, confidence, APPLY(e, PLAIN(OP_SIGMOID), parts[CLASSES]))));
    return true;
}

/* ---- SSD ---- */

typedef VECTOR(double) Numbers;

/* They start with 1, and one that is listed again is left out. */
static Numbers aspect_ratios(Expander *e, const double *listed, int count)
{
    Numbers ratios = {0};
    VECTOR_PUSH(e->arena, &ratios, 1.0);
    for (int i = 0; i < count; i++) {
        bool is_new = true;
        for (size_t j = 0; j < ratios.count; j++)
            is_new &= fabs(listed[i] - ratios.items[j]) >= 1e-6;
        if (is_new)
            VECTOR_PUSH(e->arena, &ratios, listed[i]);
        if (is_new && int_attribute(e, "flip", false))
            VECTOR_PUSH(e->arena, &ratios, 1.0F / (float)listed[i]);
    }
    return ratios;
}

static void add_prior(Expander *e, Numbers *corners, double side, double ratio)
{
    double half_width = side * sqrt(ratio) / 2;
    double half_height = side / sqrt(ratio) / 2;
    const double offsets[] = {-half_width, -half_height, half_width, half_height};
    for (size_t i = 0; i < COUNT_OF(offsets); i++)
        VECTOR_PUSH(e->arena, corners, offsets[i]);
}

/* The corners of a cell's boxes, as seen from its center. Empty when the attributes do not go together. */
static Numbers prior_corners(Expander *e)
{
    const double *smallest, *largest, *listed_ratios;
    int size_count = floats_attribute(e, "min_sizes", &smallest);
    int large_count = floats_attribute(e, "max_sizes", &largest);
    int ratio_count = floats_attribute(e, "aspect_ratios", &listed_ratios);
    Numbers corners = {0};
    if ((large_count && large_count != size_count) || (int64_t)size_count * (ratio_count + 1) > MAX_LISTED)
        return corners;
    Numbers ratios = aspect_ratios(e, listed_ratios, size_count ? ratio_count : 0);
    size_t before_large = int_attribute(e, "min_max_aspect_ratios_order", false) ? 0 : ratios.count - 1;
    for (int i = 0; i < size_count; i++) {
        for (size_t j = 0; j < ratios.count; j++) {
            add_prior(e, &corners, smallest[i], ratios.items[j]);
            if (large_count && j == before_large)
                add_prior(e, &corners, sqrt(smallest[i] * largest[i]), 1);
        }
    }
    return corners;
}

static bool prior_box(Expander *e)
{
    enum {
        MAP,
        IMAGE
    };
    const double *variances;
    Numbers corners = prior_corners(e);
    if (!corners.count || floats_attribute(e, "variances", &variances) != 4)
        return false;
    Value *map = e->inputs[MAP];
    Value *image = width_and_height(e, e->inputs[IMAGE], map);
    const double steps[] = {float_attribute(e, "step_w", 0), float_attribute(e, "step_h", 0)};
    Value *step =
        steps[0] != 0 && steps[1] != 0 ? vector_like(e, steps, 2, map) : DIV(e, image, width_and_height(e, map, map));
    Value *center =
        MUL(e, ADD(e, cell_positions(e, map), factor_like(e, float_attribute(e, "offset", 0.5), map)), step);
    Value *centers = UNSQUEEZE(e, CONCAT(e, 2, center, center), 2);
    Value *offsets = table_like(e, corners.items, (IntList){(int64_t[]){(int64_t)corners.count / 4, 4}, 2}, map);
    Value *boxes = DIV(e, ADD(e, centers, offsets), CONCAT(e, 0, image, image));
    if (int_attribute(e, "clip", false))
        boxes = APPLY(e, PLAIN(OP_CLIP), boxes, number_like(e, 0, map), number_like(e, 1, map));
    set_output(e, 0, boxes);
    set_output(e, 1, APPLY(e, PLAIN(OP_EXPAND), vector_like(e, variances, 4, map), apply_shape(e, boxes)));
    return true;
}

/* The first two entries of the last axis, and the other two. */
typedef struct Pairs {
    Value *first, *second;
} Pairs;

static Pairs split_pairs(Expander *e, Value *x)
{
    Value **parts = split_last_axis(e, x, (int64_t[]){2, 2}, 2);
    return (Pairs){parts[0], parts[1]};
}

/* In pixels, a box includes its last column and row. */
static Value *add_last_pixel(Expander *e, Value *x, double sign)
{
    return int_attribute(e, "box_normalized", true) ? x : ADD(e, x, number_like(e, sign, x));
}

static Value *halve(Expander *e, Value *x)
{
    return MUL(e, x, number_like(e, 0.5, x));
}

/* |variance| may be NULL, here and below. */
static Value *encode_boxes(Expander *e, Value *boxes, Value *prior_center, Value *prior_size, Value *variance)
{
    Pairs box = split_pairs(e, UNSQUEEZE(e, boxes, 1));
    Value *shift = DIV(e, SUB(e, halve(e, ADD(e, box.second, box.first)), prior_center), prior_size);
    Value *ratio = DIV(e, add_last_pixel(e, SUB(e, box.second, box.first), 1), prior_size);
    Value *codes = CONCAT(e, -1, shift, APPLY(e, PLAIN(OP_LOG), APPLY(e, PLAIN(OP_ABS), ratio)));
    return variance ? DIV(e, codes, variance) : codes;
}

static Value *decode_boxes(Expander *e, Value *codes, Value *prior_center, Value *prior_size, Value *variance)
{
    Pairs code = split_pairs(e, variance ? MUL(e, variance, codes) : codes);
    Value *center = ADD(e, MUL(e, code.first, prior_size), prior_center);
    Value *half = halve(e, MUL(e, APPLY(e, PLAIN(OP_EXP), code.second), prior_size));
    return CONCAT(e, -1, SUB(e, center, half), add_last_pixel(e, ADD(e, center, half), -1));
}

static bool box_coder(Expander *e)
{
    enum {
        PRIORS,
        VARIANCES,
        TARGETS
    };
    const char *direction = text_attribute(e, "code_type", "encode_center_size");
    bool decodes = !strcmp(direction, "decode_center_size");
    const double *listed;
    int listed_count = floats_attribute(e, "variance", &listed);
    Value *priors = e->inputs[PRIORS];
    Value *variance = input_at(e, VARIANCES);
    if ((!decodes && strcmp(direction, "encode_center_size") != 0) || (listed_count && (variance || listed_count != 4)))
        return false;
    if (decodes && int_attribute(e, "axis", 0) != 0) { /* a prior for each row of the targets, not for each column */
        priors = UNSQUEEZE(e, priors, 1);
        variance = variance ? UNSQUEEZE(e, variance, 1) : NULL;
    }
    if (listed_count)
        variance = vector_like(e, listed, 4, priors);
    Pairs prior = split_pairs(e, priors);
    Value *size = add_last_pixel(e, SUB(e, prior.second, prior.first), 1);
    Value *center = ADD(e, prior.first, halve(e, size));
    return give_result(e, (decodes ? decode_boxes : encode_boxes)(e, e->inputs[TARGETS], center, size, variance));
}

const Expansion box_expansions[] = {
    {"YoloBox", yolo_box},
    {"PriorBox", prior_box},
    {"BoxCoder", box_coder},
    {0},
};
