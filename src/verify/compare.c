#include "verify/compare.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    MAX_SAMPLES = 1 << 16, /* elements that a magnitude is judged by */
    STEP_ODDS = 50,        /* one quantized element in so many may be off by one */
};

/* Attention masks are at or below this. They would drown the scores beside them. */
#define MASK_LEVEL (-9000.0)

/* Finest first. |relative| applies to an element and its tensor's scale, |noise| to the terms that were summed. */
static const struct Precision {
    DType dtype;
    double relative, noise, tiny;
} precisions[] = {
    {DTYPE_F64, 1e-9, 1e-14, 1e-300},
    {DTYPE_F32, 1e-4, 4e-6, 1e-37},
    {DTYPE_F16, 1e-2, 4e-3, 2e-7},
    {DTYPE_BF16, 6e-2, 3e-2, 1e-37},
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

static inline double element(const Tensor *tensor, int64_t index)
{
    if (tensor->dtype != DTYPE_F32)
        return tensor_get_float(tensor, index);
    float value;
    memcpy(&value, (const char *)tensor->data + index * (int64_t)sizeof value, sizeof value);
    return value;
}

/* Of every |stride|th element. */
static Summary summarize(const Tensor *tensor, int64_t stride)
{
    Summary summary = {.lowest = INFINITY, .highest = -INFINITY};
    double squares = 0;
    int64_t count = tensor_count(tensor);
    int64_t unmasked = 0;
    for (int64_t i = 0; i < count; i += stride) {
        double value = element(tensor, i);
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

static Comparison compare_floats(const Tensor *first, const Tensor *second, Tolerance tolerance)
{
    const struct Precision *precision = precision_of(coarser_type(first->dtype, tolerance.rounding.precision));
    Summary summary = summarize(first, 1);
    double scale = tolerance.kind == TOLERATE_LOCAL ? summary.typical : summary.largest;
    double floor = precision->relative * scale + precision->noise * tolerance.rounding.gross + precision->tiny;
    Comparison comparison = {AGREE_EQUAL};
    double worst = -1;
    for (int64_t i = 0; i < summary.count; i++) {
        double a = element(first, i);
        double b = element(second, i);
        if (a == b || (isnan(a) && isnan(b)))
            continue;
        double gap = isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
        double excess = isfinite(gap) ? gap / (floor + precision->relative * fabs(a)) : INFINITY;
        double error = gap / (fabs(a) > summary.largest ? fabs(a) : summary.largest + precision->tiny);
        comparison.error = error > comparison.error ? error : comparison.error;
        if (excess > worst) {
            worst = excess;
            comparison.index = i;
        }
    }
    if (worst >= 0)
        comparison.agreement = worst <= 1 && tolerance.kind != TOLERATE_NOTHING ? AGREE_CLOSE : DIFFER_IN_VALUES;
    return comparison;
}

static Comparison compare_integers(const Tensor *first, const Tensor *second, Tolerance tolerance)
{
    int64_t count = tensor_count(first);
    bool may_step = tolerance.rounding.stepped && tolerance.kind != TOLERATE_NOTHING;
    int64_t steps_left = may_step ? 1 + count / STEP_ODDS : 0;
    Comparison comparison = {AGREE_EQUAL};
    for (int64_t i = 0; i < count; i++) {
        if (tensor_get_int(first, i) == tensor_get_int(second, i))
            continue;
        if (steps_left-- <= 0 || fabs(element(first, i) - element(second, i)) > 1)
            return (Comparison){DIFFER_IN_VALUES, .index = i};
        comparison.agreement = AGREE_CLOSE;
    }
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
    for (int64_t i = 0; i < first->item_count && agrees(worst); i++) {
        Comparison comparison = compare_tensors(&first->items[i], &second->items[i], tolerance);
        comparison.item = i;
        if (comparison.agreement > worst.agreement || comparison.error > worst.error)
            worst = comparison;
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
        text_printf(text, "%.*g", tensor->dtype == DTYPE_F64 ? 17 : 9, element(tensor, index));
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

Datum datum_clone(Arena *arena, const Datum *datum)
{
    Datum clone = *datum;
    if (datum->is_sequence) {
        Tensor *items = ARENA_ARRAY(arena, Tensor, datum->item_count);
        for (int64_t i = 0; i < datum->item_count; i++)
            items[i] = tensor_clone(arena, &datum->items[i]);
        clone.items = items;
    } else if (tensor_is_present(&datum->tensor)) {
        clone.tensor = tensor_clone(arena, &datum->tensor);
    }
    return clone;
}

size_t datum_bytes(const Datum *datum)
{
    size_t bytes = sizeof *datum;
    for (int64_t i = 0; i < datum->item_count; i++)
        bytes += sizeof(Tensor) + tensor_bytes(&datum->items[i]);
    return bytes + (datum->is_sequence || !tensor_is_present(&datum->tensor) ? 0 : tensor_bytes(&datum->tensor));
}
