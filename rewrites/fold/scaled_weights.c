#include "rewrites/fold/scaled_weights.h"

#include <math.h>
#include <string.h>

static void add_rounding(Rounding *rounding, double exact, double stored)
{
    rounding->magnitude += fabs(exact);
    rounding->error += fabs(stored - exact);
}

/* Scales the elements from |begin| to |end|. Nearly all weights are float32, which is worth a loop of its own. */
static Rounding scale_run(const Tensor *from, const Tensor *to, int64_t begin, int64_t end, double factor,
                          Rounding rounding)
{
    if (from->dtype == DTYPE_F32) {
        float *results = to->data;
        for (int64_t i = begin; i < end; i++) {
            float weight; /* it may be unaligned */
            memcpy(&weight, (const char *)from->data + (size_t)i * sizeof weight, sizeof weight);
            results[i] = (float)(weight * factor);
            add_rounding(&rounding, weight * factor, results[i]);
        }
        return rounding;
    }
    for (int64_t i = begin; i < end; i++) {
        double exact = tensor_get_float(from, i) * factor;
        tensor_set_float(to, i, exact);
        add_rounding(&rounding, exact, tensor_get_float(to, i));
    }
    return rounding;
}

/* Overflow and underflow both show as an error above the type's own rounding. In wider types, a channel that underflows
 * is negligible, as the dead channels of trained models are. */
static bool weights_fit(DType dtype, const Rounding *channels, int64_t count)
{
    double unit = ldexp(1, -dtype_significand_bits(dtype));
    Rounding total = {0};
    for (int64_t c = 0; c < count; c++) {
        if (is_half(dtype) && !(channels[c].error <= channels[c].magnitude * unit))
            return false;
        total.magnitude += channels[c].magnitude;
        total.error += channels[c].error;
    }
    return isfinite(total.error) && total.error <= total.magnitude * 2 * unit;
}

Value *draft_scaled_weights(Rewriter *rw, const Value *old, WeightLayout layout, const double *scale,
                            Rounding *roundings)
{
    Tensor weights = *old->constant;
    if (!can_afford_copy(rw, old) || !draft_allocate(rw, &weights))
        return NULL;
    int64_t row_size = layout.group_channels * layout.run;
    int64_t rows = tensor_count(&weights) / row_size;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t i = 0; i < layout.group_channels; i++) {
            int64_t channel = row / layout.rows * layout.group_channels + i;
            int64_t begin = row * row_size + i * layout.run;
            roundings[channel] =
                scale_run(old->constant, &weights, begin, begin + layout.run, scale[channel], roundings[channel]);
        }
    }
    bool fits = weights_fit(weights.dtype, roundings, rows / layout.rows * layout.group_channels);
    return fits ? draft_constant(rw, &weights) : NULL;
}
