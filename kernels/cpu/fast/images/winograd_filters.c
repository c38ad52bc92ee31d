#include "kernels/cpu/fast/images/winograd_filters.h"

/* What each point takes of the three taps: its powers, over the product of its distances from the other points. */
static void point_factors(int size, double factors[WINOGRAD_MAX_SIDE][WINOGRAD_TAPS])
{
    const double small[] = {0, 1, -1};
    const double large[] = {0, WINOGRAD_NEAR, -WINOGRAD_NEAR, WINOGRAD_FAR, -WINOGRAD_FAR};
    const double *points = size == 2 ? small : large;
    int finite = size + 1;
    for (int i = 0; i < finite; i++) {
        double distances = size == 2 && i == 0 ? -1 : 1; /* the inputs give that point the other sign */
        for (int other = 0; other < finite; other++)
            distances *= other == i ? 1 : points[i] - points[other];
        factors[i][0] = 1 / distances;
        factors[i][1] = points[i] / distances;
        factors[i][2] = points[i] * points[i] / distances;
    }
    factors[finite][0] = factors[finite][1] = 0;
    factors[finite][2] = 1;
}

typedef struct Packing {
    const Layer *layer;
    const Panels *panels;
    int side;
    double factors[WINOGRAD_MAX_SIDE][WINOGRAD_TAPS];
    float *packed;
} Packing;

typedef double PanelRow[WIDEST_PANEL];

static void pack_channel(const Packing *packing, const Panel *panel, int64_t channel)
{
    const Layer *layer = packing->layer;
    const int side = packing->side;
    PanelRow taps[WINOGRAD_TAPS][WINOGRAD_TAPS] = {{{0}}};
    for (int64_t i = 0; i < panel->filters; i++) {
        const LooseFloat *from =
            layer->weights + ((panel->first + i) * layer->channels + channel) * WINOGRAD_TAPS * WINOGRAD_TAPS;
        for (int tap = 0; tap < WINOGRAD_TAPS * WINOGRAD_TAPS; tap++)
            taps[tap / WINOGRAD_TAPS][tap % WINOGRAD_TAPS][i] = from[tap];
    }
    for (int x = 0; x < side; x++) {
        const double *across = packing->factors[x];
        PanelRow rows[WINOGRAD_TAPS];
        for (int row = 0; row < WINOGRAD_TAPS; row++) {
            for (int i = 0; i < WIDEST_PANEL; i++)
                rows[row][i] = across[0] * taps[row][0][i] + across[1] * taps[row][1][i] + across[2] * taps[row][2][i];
        }
        for (int y = 0; y < side; y++) {
            const double *down = packing->factors[y];
            float *to = packing->packed + panel->offset + ((x * side + y) * layer->channels + channel) * panel->width;
            for (int64_t i = 0, width = panel->width; i < width; i++)
                to[i] = (float)(down[0] * rows[0][i] + down[1] * rows[1][i] + down[2] * rows[2][i]);
        }
    }
}

static void pack_channels(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Packing *packing = context;
    int64_t channels = packing->layer->channels;
    for (int64_t index = begin; index < end; index++) {
        Panel panel = panel_at(packing->panels, index / channels);
        pack_channel(packing, &panel, index % channels);
    }
}

const float *winograd_filters(const Layer *layer, const Panels *panels, int size)
{
    WeightForm form = size == 2 ? WEIGHTS_SMALL_TILES : WEIGHTS_LARGE_TILES;
    if (layer->packed[form])
        return layer->packed[form];
    Packing packing = {layer, panels, size + WINOGRAD_OVERLAP,
                       .packed = arena_buffer(layer->packing_arena, (size_t)panels->floats * sizeof(float))};
    point_factors(size, packing.factors);
    parallel_ranges(layer->call->threads, panels->count * layer->channels, packing.side * packing.side * WIDEST_PANEL,
                    pack_channels, &packing);
    return layer->packed[form] = packing.packed;
}
