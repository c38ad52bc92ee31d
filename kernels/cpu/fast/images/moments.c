/* Averages over all pixels of a channels-last image, and the normalization that uses them. Chunks whose size does not
 * depend on the threads are summed in float, and their sums in double. */
#include <math.h>

#include "kernels/cpu/fast/images/layer.h"

enum {
    CHUNK_FLOATS = 16 << 10,
    MIN_CHUNK_PIXELS = 32,
    MAX_CHUNK_PIXELS = 512,
};

typedef struct MeanWork {
    const ImageLoops *loops;
    const float *input;
    const float *centers;             /* by image and channel; may be NULL */
    int64_t pixels, channels, chunks; /* of an image */
    float *sums;                      /* a row for each chunk */
    int64_t sum_stride;
} MeanWork;

static void sum_chunks(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const MeanWork *work = context;
    for (int64_t index = begin; index < end; index++) {
        int64_t image = index / work->chunks;
        int64_t first = share_start(work->pixels, work->chunks, index % work->chunks);
        int64_t count = share_start(work->pixels, work->chunks, index % work->chunks + 1) - first;
        work->loops->add_pixels(work->input + (image * work->pixels + first) * work->channels, count, work->channels,
                                work->centers ? work->centers + image * work->channels : NULL,
                                work->sums + index * work->sum_stride);
    }
}

/* Gives each of the |means| the average of its group, which is |width| channels. */
static void average_chunks(const MeanWork *work, int64_t image, int64_t width, double *totals, float *means)
{
    const float *sums = work->sums + image * work->chunks * work->sum_stride;
    for (int64_t channel = 0; channel < work->channels; channel++)
        totals[channel] = sums[channel];
    for (int64_t chunk = 1; chunk < work->chunks; chunk++) {
        for (int64_t channel = 0; channel < work->channels; channel++)
            totals[channel] += sums[chunk * work->sum_stride + channel];
    }
    for (int64_t first = 0; width > 1 && first < work->channels; first += width) {
        for (int64_t i = 1; i < width; i++)
            totals[first] += totals[first + i];
        for (int64_t i = 1; i < width; i++)
            totals[first + i] = totals[first];
    }
    const double share = 1 / (double)(work->pixels * width);
    for (int64_t channel = 0; channel < work->channels; channel++)
        means[channel] = (float)(totals[channel] * share);
}

/* Of the call's first operand or, with |centers|, of its squared distances from those. */
static void find_means(const Simd *simd, const KernelCall *call, int64_t width, const float *centers, float *means)
{
    const Tensor *x = &call->inputs[0];
    int64_t images = x->dims[0];
    MeanWork work = {simd->images, x->data, centers, tensor_span(x, 1, x->rank - 1), x->dims[x->rank - 1]};
    int64_t length = smaller(larger(CHUNK_FLOATS / work.channels, MIN_CHUNK_PIXELS), MAX_CHUNK_PIXELS);
    work.chunks = divide_up(work.pixels, length);
    work.sum_stride = round_up(work.channels, CACHE_LINE_FLOATS);
    work.sums = arena_buffer(call->scratch, (size_t)(images * work.chunks * work.sum_stride) * sizeof(float));
    parallel_ranges(call->threads, images * work.chunks, length * work.channels, sum_chunks, &work);
    double *totals = arena_buffer(call->scratch, (size_t)work.channels * sizeof(double));
    for (int64_t image = 0; image < images; image++)
        average_chunks(&work, image, width, totals, means + image * work.channels);
}

static void run_mean(const Simd *simd, const KernelCall *call)
{
    find_means(simd, call, 1, NULL, call->outputs[0].data);
}

const FastKernel fast_channels_last_mean = {.run = run_mean};

/* A float for each image and channel, shaped to broadcast over the pixels. */
static Tensor by_image_and_channel(const KernelCall *call)
{
    Tensor shape = call->inputs[NORM_X];
    for (int axis = 1; axis < shape.rank - 1; axis++)
        shape.dims[axis] = 1;
    return tensor_allocate(call->scratch, DTYPE_F32, shape.dims, shape.rank);
}

static void run_group_norm(const Simd *simd, const KernelCall *call)
{
    const Tensor *x = &call->inputs[NORM_X];
    int64_t channels = x->dims[x->rank - 1];
    int64_t width = channels / call->op->norm.num_groups;
    Tensor means = by_image_and_channel(call);
    Tensor factors = by_image_and_channel(call);
    Tensor biases = by_image_and_channel(call);
    float *factor = factors.data;
    find_means(simd, call, width, NULL, means.data);
    find_means(simd, call, width, means.data, factor); /* the variances, until they are replaced below */
    for (int64_t i = 0, count = tensor_count(&factors); i < count; i++) {
        float deviation = sqrtf(factor[i] + call->op->norm.epsilon);
        factor[i] = *channel_weight(&call->inputs[NORM_SCALE], i % channels, channels) / deviation;
        ((float *)biases.data)[i] = *channel_weight(&call->inputs[NORM_BIAS], i % channels, channels);
    }
    Chain *chain = chain_create(simd, call);
    Term *term = chain_map(chain, MAP_SUB, chain_input(chain, x), chain_input(chain, &means), NULL);
    term = chain_map(chain, MAP_MUL, term, chain_input(chain, &factors), NULL);
    term = chain_map(chain, MAP_ADD, term, chain_input(chain, &biases), NULL);
    chain_finish(chain, term, 0);
    chain_run(chain);
}

const FastKernel fast_channels_last_group_norm = {.run = run_group_norm, .fuses = true};
