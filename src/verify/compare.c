#include "verify/compare.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MAX_SAMPLES = 1 << 16,    /* elements that a magnitude is judged by */
    STEP_ODDS = 50,           /* one quantized element in so many may be off by one */
    POPULOUS_CHANNEL = 4,     /* elements that are not 0 */
    CHANNEL_HEADROOM = 2,     /* a channel's largest element may be less than is usual for it */
    SPARSE_CHANNEL_NOISE = 4, /* how much more noise a channel is allowed that may be small by chance */
};

/* Finest first. |relative| and |drift| apply to an element and its scale, |noise| to the terms that were summed. */
static const struct Precision {
    DType dtype;
    double relative, drift, noise, tiny;
} precisions[] = {
    {DTYPE_F64, 1e-9, 1e-6, 1e-14, 1e-300},
    {DTYPE_F32, 1e-4, 1e-2, 4e-6, 1e-37},
    {DTYPE_F16, 1e-2, 5e-2, 4e-3, 2e-7},
    {DTYPE_BF16, 6e-2, 1.5e-1, 3e-2, 1e-37},
};

typedef struct Summary {
    double lowest, highest;  /* of the finite elements */
    double largest, typical; /* magnitude and root mean square, masks aside */
    int64_t count, finite;
} Summary;

static const struct Precision *precision_of(DType dtype)
{
    for (size_t i = 1; i < COUNT_OF(precisions); i++)
        if (precisions[i].dtype == dtype)
            return &precisions[i];
    return precisions;
}

DType coarser_type(DType a, DType b)
{
    return precision_of(b) > precision_of(a) ? b : a;
}

/* Of every |stride|th element. */
static Summary summarize(const Tensor *tensor, int64_t stride)
{
    Summary summary = {.lowest = INFINITY, .highest = -INFINITY};
    double squares = 0;
    int64_t count = tensor_count(tensor);
    int64_t unmasked = 0;
    for (int64_t i = 0; i < count; i += stride) {
        double value = element_at(tensor, i);
        summary.count++;
        if (!isfinite(value))
            continue;
        summary.finite++;
        summary.lowest = value < summary.lowest ? value : summary.lowest;
        summary.highest = value > summary.highest ? value : summary.highest;
        if (value > MASK_LEVEL) {
            summary.largest = fabs(value) > summary.largest ? fabs(value) : summary.largest;
            squares += value * value;
            unmasked++;
        }
    }
    summary.typical = unmasked ? fmin(sqrt(squares / (double)unmasked), summary.largest) : 0;
    return summary;
}

/* The stride is odd so that it does not fall in step with the rows. */
static Summary summarize_sample(const Tensor *tensor)
{
    return summarize(tensor, (tensor_count(tensor) / MAX_SAMPLES) | 1);
}

double tensor_magnitude(const Tensor *tensor)
{
    return dtype_is_float(tensor->dtype) ? summarize_sample(tensor).largest : 0;
}

bool datum_is_flat(const Datum *datum)
{
    const Tensor *tensor = datum->is_sequence ? datum->items : &datum->tensor;
    if ((datum->is_sequence && !datum->item_count) || !dtype_is_computable(tensor->dtype) || !tensor_count(tensor))
        return true;
    Summary summary = summarize_sample(tensor);
    if (summary.finite * 4 < summary.count * 3)
        return true;
    if (summary.count == 1)
        return dtype_is_float(tensor->dtype) && (summary.lowest == 0 || fabs(summary.lowest) == 1);
    double resolution = dtype_is_float(tensor->dtype) ? precision_of(tensor->dtype)->relative : 0;
    return summary.highest - summary.lowest <= resolution * summary.largest;
}

/* Two float tensors of one type and shape, and what may lie between them. */
typedef struct FloatPair {
    const Tensor *first, *second;
    Tolerance tolerance;
    double relative, noise, tiny;
} FloatPair;

/* Whether the channel at |position| along |axis| is within tolerance. If not, |worst| is its furthest element. */
static bool channel_agrees(const FloatPair *pair, int axis, int64_t position, int64_t *worst)
{
    const Tensor *first = pair->first;
    const Rounding *rounding = &pair->tolerance.rounding;
    int64_t run = tensor_span(first, axis + 1, first->rank);
    int64_t period = run * first->dims[axis];
    int64_t count = tensor_count(first);
    int64_t population = 0;
    double largest = 0, gross = 0, excess = 0;
    for (int64_t start = position * run; start < count; start += period) {
        for (int64_t i = start; i < start + run; i++) {
            double a = element_at(first, i);
            double beyond = fabs(a - element_at(pair->second, i)) - pair->relative * fabs(a);
            if (!isfinite(beyond) || a <= MASK_LEVEL)
                continue;
            population += a != 0;
            largest = fabs(a) > largest ? fabs(a) : largest;
            gross = rounding_gross_at(rounding, i) > gross ? rounding_gross_at(rounding, i) : gross;
            if (beyond > excess) {
                excess = beyond;
                *worst = i;
            }
        }
    }
    bool is_sparse = population < POPULOUS_CHANNEL;
    if (is_sparse && pair->tolerance.channels != CHANNELS_ALL)
        return true;
    double noise = pair->noise * sqrt(1.0 + rounding->depth) * (is_sparse ? SPARSE_CHANNEL_NOISE : 1);
    return excess <= pair->relative * CHANNEL_HEADROOM * largest + noise * gross + pair->tiny;
}

static bool channels_agree(const FloatPair *pair, int64_t *worst)
{
    for (int axis = 0; axis < pair->first->rank; axis++)
        for (int64_t position = 0; pair->first->dims[axis] > 1 && position < pair->first->dims[axis]; position++)
            if (!channel_agrees(pair, axis, position, worst))
                return false;
    return true;
}

static Comparison compare_elements(const FloatPair *pair)
{
    const Tolerance *tolerance = &pair->tolerance;
    Summary summary = summarize(pair->first, 1);
    double scale = tolerance->kind == TOLERATE_LOCAL ? summary.typical : summary.largest;
    double floor = pair->relative * scale + pair->noise * tolerance->rounding.gross + pair->tiny;
    Comparison comparison = {AGREE_EQUAL};
    double worst = -1;
    for (int64_t i = 0; i < summary.count; i++) {
        double a = element_at(pair->first, i);
        double b = element_at(pair->second, i);
        if (a == b || (isnan(a) && isnan(b)))
            continue;
        double gap = isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
        double excess = isfinite(gap) ? gap / (floor + pair->relative * fabs(a)) : INFINITY;
        double error = isfinite(gap) ? gap / (fabs(a) > summary.largest ? fabs(a) : summary.largest + pair->tiny) : gap;
        if (tolerance->rounding.overflowed && !isfinite(a))
            excess = 0;
        comparison.error = error > comparison.error ? error : comparison.error;
        if (excess > worst) {
            worst = excess;
            comparison.index = i;
        }
    }
    if (worst >= 0)
        comparison.agreement = worst <= 1 && tolerance->kind != TOLERATE_NOTHING ? AGREE_CLOSE : DIFFER_IN_VALUES;
    return comparison;
}

static Comparison compare_floats(const Tensor *first, const Tensor *second, Tolerance tolerance)
{
    const struct Precision *precision = precision_of(coarser_type(first->dtype, tolerance.rounding.precision));
    double relative = tolerance.kind == TOLERATE_DRIFT ? precision->drift : precision->relative;
    FloatPair pair = {first, second, tolerance, relative, precision->noise, precision->tiny};
    Comparison comparison = compare_elements(&pair);
    if (comparison.agreement == AGREE_CLOSE && tolerance.channels != CHANNELS_NONE &&
        !channels_agree(&pair, &comparison.index)) {
        comparison.agreement = DIFFER_IN_VALUES;
        comparison.only_in_channel = true;
    }
    return comparison;
}

static Comparison compare_integers(const Tensor *first, const Tensor *second, Tolerance tolerance)
{
    int64_t count = tensor_count(first);
    bool may_step = tolerance.rounding.stepped && tolerance.kind != TOLERATE_NOTHING;
    int64_t steps_left = may_step ? 1 + count / STEP_ODDS : 0;
    Comparison comparison = {AGREE_EQUAL};
    double largest = 1, widest_gap = 0;
    for (int64_t i = 0; i < count; i++) {
        largest = fmax(largest, fabs(element_at(first, i)));
        if (tensor_get_int(first, i) == tensor_get_int(second, i))
            continue;
        double gap = fmax(1, fabs(element_at(first, i) - element_at(second, i)));
        widest_gap = fmax(widest_gap, gap);
        if (agrees(comparison))
            comparison = (Comparison){steps_left-- > 0 && gap == 1 ? AGREE_CLOSE : DIFFER_IN_VALUES, .index = i};
    }
    comparison.error = widest_gap / largest;
    return comparison;
}

static Comparison compare_tensors(const Tensor *first, const Tensor *second, Tolerance tolerance)
{
    if (first->dtype != second->dtype || !tensor_same_shape(first, second))
        return (Comparison){DIFFER_IN_TYPE};
    size_t bytes = tensor_is_present(first) ? tensor_bytes(first) : 0;
    if (!bytes || first->data == second->data || memcmp(first->data, second->data, bytes) == 0)
        return (Comparison){AGREE_IDENTICAL};
    if (dtype_is_float(first->dtype))
        return compare_floats(first, second, tolerance);
    if (dtype_is_computable(first->dtype))
        return compare_integers(first, second, tolerance);
    return (Comparison){DIFFER_IN_VALUES};
}

Comparison compare_data(const Datum *first, const Datum *second, Tolerance tolerance)
{
    if (first->is_sequence != second->is_sequence || first->item_count != second->item_count)
        return (Comparison){DIFFER_IN_TYPE, .item = -1};
    if (!first->is_sequence)
        return compare_tensors(&first->tensor, &second->tensor, tolerance);
    Comparison worst = {AGREE_IDENTICAL};
    for (int64_t i = 0; i < first->item_count && (agrees(worst) || worst.only_in_channel); i++) {
        Comparison comparison = compare_tensors(&first->items[i], &second->items[i], tolerance);
        comparison.item = i;
        double error = fmax(worst.error, comparison.error);
        if (comparison.agreement >= worst.agreement)
            worst = comparison;
        worst.error = error;
    }
    return worst;
}

static void print_type(Text *text, const Datum *datum, int64_t item)
{
    if (datum->is_sequence && item < 0)
        text_printf(text, "a sequence of %" PRId64, datum->item_count);
    else
        tensor_print_type(text, datum->is_sequence ? &datum->items[item] : &datum->tensor);
}

static void print_element(Text *text, const Tensor *tensor, int64_t index)
{
    if (dtype_is_float(tensor->dtype))
        text_printf(text, "%.*g", tensor->dtype == DTYPE_F64 ? 17 : 9, element_at(tensor, index));
    else
        text_printf(text, "%" PRId64, tensor_get_int(tensor, index));
}

const char *comparison_print(Arena *arena, const Datum *first, const Datum *second, Comparison comparison)
{
    Text text = {.arena = arena};
    if (first->is_sequence && comparison.item >= 0)
        text_printf(&text, "in item %" PRId64 ", ", comparison.item);
    if (comparison.agreement == DIFFER_IN_TYPE) {
        text_append(&text, "in type or shape: ");
        print_type(&text, first, comparison.item);
        text_append(&text, ", then ");
        print_type(&text, second, comparison.item);
        return text_string(&text);
    }
    const Tensor *a = first->is_sequence ? &first->items[comparison.item] : &first->tensor;
    const Tensor *b = second->is_sequence ? &second->items[comparison.item] : &second->tensor;
    if (!dtype_is_computable(a->dtype))
        return "in its bytes";
    text_append(&text, "at [");
    for (int axis = 0; axis < a->rank; axis++)
        text_printf(&text, "%s%" PRId64, axis ? "," : "",
                    comparison.index / tensor_span(a, axis + 1, a->rank) % a->dims[axis]);
    text_append(&text, "]: ");
    print_element(&text, a, comparison.index);
    text_append(&text, ", then ");
    print_element(&text, b, comparison.index);
    return text_string(&text);
}
