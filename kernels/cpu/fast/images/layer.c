#include "kernels/cpu/fast/images/layer.h"

#include "op/channels_last.h"

bool layer_is_planar(const KernelCall *call)
{
    return call->inputs[0].rank <= 4 && tensor_count(&call->inputs[0]) > 0;
}

Layer layer_describe(const Simd *simd, const KernelCall *call)
{
    const Tensor *x = &call->inputs[0];
    const Tensor *output = &call->outputs[0];
    Layer layer = {
        .call = call,
        .loops = simd->images,
        .window = channels_last_window(call->op, x, call_input(call, CHANNELS_LAST_WEIGHTS), output),
        .images = x->dims[0],
        .channels = x->dims[x->rank - 1],
        .filters = output->dims[x->rank - 1],
        .input = x->data,
        .output = output->data,
    };
    layer.y = image_axis(&layer.window, layer.window.rank - 2);
    layer.x = image_axis(&layer.window, layer.window.rank - 1);
    if (layer.filters < layer.loops->lanes && layer.loops->narrower &&
        layer.filters % layer.loops->narrower->lanes == 0)
        layer.loops = layer.loops->narrower;
    return layer;
}

const Extent *layer_extents(const Layer *layer, int axis, bool counts_padding)
{
    int64_t positions = image_axis(&layer->window, axis).output;
    Extent *extents = arena_buffer(layer->call->scratch, (size_t)positions * sizeof(Extent));
    for (int64_t i = 0; i < positions; i++)
        extents[i] = window_extent(&layer->window, axis, i, counts_padding);
    return extents;
}
