/* MaxPool of 8-bit integers, as between the convolutions of a quantized model. */
#include "kernels/cpu/fast/images/layer.h"
#include "op/levels.h"

enum {
    CHUNK = 16 /* channels; the compiler makes one vector of them */
};

typedef struct BytePool {
    Layer layer;
    const Extent *rows, *columns;
    uint8_t flip; /* turns the order of the elements into that of unsigned bytes */
} BytePool;

static inline void pool_chunk(const BytePool *pool, const uint8_t *corner, const Extent *rows, const Extent *columns,
                              uint8_t *to, int64_t count)
{
    const Layer *layer = &pool->layer;
    const uint8_t flip = pool->flip;
    uint8_t best[CHUNK] = {0};
    for (int64_t y = 0; y < rows->count; y++) {
        for (int64_t x = 0; x < columns->count; x++) {
            const uint8_t *pixel =
                corner + (y * layer->y.dilation * layer->x.input + x * layer->x.dilation) * layer->channels;
            for (int64_t i = 0; i < count; i++) {
                uint8_t value = pixel[i] ^ flip;
                best[i] = value > best[i] ? value : best[i];
            }
        }
    }
    for (int64_t i = 0; i < count; i++)
        to[i] = best[i] ^ flip;
}

static void pool_rows(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const BytePool *pool = context;
    const Layer *layer = &pool->layer;
    const int64_t channels = layer->channels;
    const uint8_t *input = layer->call->inputs[0].data;
    uint8_t *to = (uint8_t *)layer->call->outputs[0].data + begin * layer->x.output * channels;
    for (int64_t row = begin; row < end; row++) {
        const Extent *rows = &pool->rows[row % layer->y.output];
        int64_t first_pixel = (row / layer->y.output * layer->y.input + rows->first) * layer->x.input;
        for (int64_t column = 0; column < layer->x.output; column++, to += channels) {
            const Extent *columns = &pool->columns[column];
            const uint8_t *corner = input + (first_pixel + columns->first) * channels;
            int64_t done = 0;
            for (; done + CHUNK <= channels; done += CHUNK)
                pool_chunk(pool, corner + done, rows, columns, to + done, CHUNK);
            if (done < channels)
                pool_chunk(pool, corner + done, rows, columns, to + done, channels % CHUNK);
        }
    }
}

bool fast_byte_max_pool(const KernelCall *call)
{
    DType dtype = call->inputs[0].dtype;
    if (call->op->kind != OP_CHANNELS_LAST_MAX_POOL || !dtype_is_8_bit(dtype) || !layer_is_planar(call))
        return false;
    BytePool pool = {layer_describe(simd_variant(0), call), .flip = unsigned_flip(dtype)};
    const Layer *layer = &pool.layer;
    pool.rows = layer_extents(layer, layer->window.rank - 2, false);
    pool.columns = layer_extents(layer, layer->window.rank - 1, false);
    parallel_ranges(call->threads, layer->images * layer->y.output, layer->x.output * layer->channels, pool_rows,
                    &pool);
    return true;
}
