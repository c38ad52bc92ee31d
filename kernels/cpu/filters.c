/* The weights that go with a Fourier transform: windows and mel filters. */
#include <math.h>

#include "kernels/cpu/general.h"

Status run_cosine_window(const KernelCall *call)
{
    const CosineWindowParams *params = &call->op->cosine_window;
    const Tensor *output = &call->outputs[0];
    double period = (double)(output->dims[0] - !params->periodic);
    for (int64_t i = 0; i < output->dims[0]; i++) {
        double angle = 2 * M_PI * (double)i / period;
        tensor_set_float(output, i, params->alpha - params->beta * cos(angle) + params->gamma * cos(2 * angle));
    }
    return STATUS_OK;
}

static void draw_triangle(const Tensor *output, int64_t band, const int64_t corners[3])
{
    int64_t bands = output->dims[1];
    for (int64_t bin = corners[0]; bin < corners[1]; bin++)
        tensor_set_float(output, bin * bands + band, (double)(bin - corners[0]) / (double)(corners[1] - corners[0]));
    tensor_set_float(output, corners[1] * bands + band, 1);
    for (int64_t bin = corners[1] + 1; bin < corners[2]; bin++)
        tensor_set_float(output, bin * bands + band, (double)(corners[2] - bin) / (double)(corners[2] - corners[1]));
}

Status run_mel_weights(const KernelCall *call)
{
    const Tensor *output = &call->outputs[0];
    int64_t bands = output->dims[1];
    int64_t *corners = ARENA_ARRAY(call->scratch, int64_t, bands + 2);
    for (int64_t i = 0; i < bands + 2; i++) {
        double position = mel_corner(call->inputs, i);
        if (!(position >= 0 && position < (double)output->dims[0]))
            return FAIL(call->diag, STATUS_REJECTED, "the frequencies are outside the spectrum");
        corners[i] = (int64_t)position;
    }
    zero_span(whole_span(output));
    for (int64_t band = 0; band < bands; band++)
        draw_triangle(output, band, corners + band);
    return STATUS_OK;
}
