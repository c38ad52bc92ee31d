/* Chooses how a channels-last convolution runs. */
#include "kernels/cpu/fast/images/layer.h"

/* Each phase of a ConvTranspose's output must have taps, and the same ones for every size of image. */
static bool has_plain_phases(const KernelCall *call)
{
    const ConvParams *params = &call->op->conv;
    const Window *window = &params->window;
    const Tensor *weights = &call->inputs[CHANNELS_LAST_WEIGHTS];
    for (int axis = 0; axis < weights->rank - 2; axis++) {
        if ((window->dilations.count && window->dilations.items[axis] != 1) ||
            (window->strides.count && window->strides.items[axis] > weights->dims[axis + 2]))
            return false;
    }
    return params->output_shape.count == 0 && (window->auto_pad == AUTO_PAD_NONE || window->auto_pad == AUTO_PAD_VALID);
}

static bool accepts_conv(const KernelCall *call)
{
    return layer_is_planar(call) && (call->op->kind == OP_CHANNELS_LAST_CONV || has_plain_phases(call));
}

static void describe_weights(Layer *layer)
{
    const KernelCall *call = layer->call;
    const Tensor *bias = call_input(call, CHANNELS_LAST_BIAS);
    layer->weights = call->inputs[CHANNELS_LAST_WEIGHTS].data;
    layer->bias = bias ? bias->data : NULL;
    WeightCache *cache = call->weights ? call->weights : &(WeightCache){.arena = call->scratch};
    if (!cache->packed)
        cache->packed = ARENA_ARRAY(cache->arena, const float *, WEIGHT_FORM_COUNT);
    layer->packing_arena = cache->arena;
    layer->packed = cache->packed;
}

static void convolve_layer(const Layer *layer)
{
    int tile_size = winograd_tile_size(layer);
    if (layer->call->op->kind == OP_CHANNELS_LAST_CONV_TRANSPOSE)
        run_direct_conv_transpose(layer);
    else if (layer_suits_sliding(layer))
        run_sliding_conv(layer);
    else if (tile_size)
        run_winograd(layer, tile_size);
    else
        run_direct_conv(layer, 0, layer->images);
}

static void run_conv(const Simd *simd, const KernelCall *call)
{
    const Tensor *output = &call->outputs[0];
    Layer layer = layer_describe(simd, call);
    describe_weights(&layer);
    Chain *chain = NULL;
    if (!finish_from_fusion(call, &layer.finish)) {
        chain = chain_create(simd, call);
        if (chain_finish(chain, chain_input(chain, output), output->rank - 1) &&
            call->op->kind == OP_CHANNELS_LAST_CONV)
            layer.epilogue = chain;
    }
    convolve_layer(&layer);
    if (chain && !layer.epilogue)
        chain_run(chain);
}

const FastKernel fast_channels_last_conv = {.accepts = accepts_conv, .run = run_conv, .fuses = true};
