/* The average over all pixels of a channels-last image. Chunks whose size does not depend on the threads are summed in
 * float, and their sums in double. */
#include "kernels/cpu/fast/images/layer.h"

enum {
    CHUNK_FLOATS = 16 << 10,
    MIN_CHUNK_PIXELS = 32,
    MAX_CHUNK_PIXELS = 512,
};

typedef struct MeanWork {
    const ImageLoops *loops;
    const float *input;
    int64_t pixels, channels, chunks; /* of an image */
    float *sums;                      /* a row for each chunk */
    int64_t sum_stride;
} MeanWork;

static void sum_chunks(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const MeanWork *work = context;
    int64_t length = divide_up(work->pixels, work->chunks);
    for (int64_t index = begin; index < end; index++) {
        int64_t first = smaller(index % work->chunks * length, work->pixels);
        const float *pixels = work->input + (index / work->chunks * work->pixels + first) * work->channels;
        work->loops->add_pixels(pixels, smaller(length, work->pixels - first), work->channels,
                                work->sums + index * work->sum_stride);
    }
}

static void average_chunks(const MeanWork *work, int64_t image, double *totals, float *means)
{
    const float *sums = work->sums + image * work->chunks * work->sum_stride;
    for (int64_t channel = 0; channel < work->channels; channel++)
        totals[channel] = 0;
    for (int64_t chunk = 0; chunk < work->chunks; chunk++, sums += work->sum_stride) {
        for (int64_t channel = 0; channel < work->channels; channel++)
            totals[channel] += sums[channel];
    }
    for (int64_t channel = 0; channel < work->channels; channel++)
        means[channel] = (float)(totals[channel] / (double)work->pixels);
}

static void run_mean(const Simd *simd, const KernelCall *call)
{
    const Tensor *x = &call->inputs[0];
    int64_t images = x->dims[0];
    MeanWork work = {simd->images, x->data, .pixels = tensor_span(x, 1, x->rank - 1), .channels = x->dims[x->rank - 1]};
    int64_t length = smaller(larger(CHUNK_FLOATS / work.channels, MIN_CHUNK_PIXELS), MAX_CHUNK_PIXELS);
    work.chunks = divide_up(work.pixels, length);
    work.sum_stride = divide_up(work.channels, CACHE_LINE_FLOATS) * CACHE_LINE_FLOATS;
    work.sums = arena_buffer(call->scratch, (size_t)(images * work.chunks * work.sum_stride) * sizeof(float));
    parallel_ranges(call->threads, images * work.chunks, length * work.channels, sum_chunks, &work);
    double *totals = arena_buffer(call->scratch, (size_t)work.channels * sizeof(double));
    for (int64_t image = 0; image < images; image++)
        average_chunks(&work, image, totals, (float *)call->outputs[0].data + image * work.channels);
}

const FastKernel fast_channels_last_mean = {.run = run_mean};
