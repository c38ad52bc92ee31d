/* The inner loops for the instruction set that the compiler was told to use. */
#include "kernels/cpu/fast/simd/attention.h"
#include "kernels/cpu/fast/simd/few_rows.h"
#include "kernels/cpu/fast/simd/images/loops.h"
#include "kernels/cpu/fast/simd/maps.h"
#include "kernels/cpu/fast/simd/products.h"
#include "kernels/cpu/fast/simd/rows.h"
#include "kernels/cpu/fast/simd/windows.h"

#ifndef SIMD_VARIANT
#define SIMD_VARIANT simd_portable
#endif

#define MAP_ENTRY(kind, name) [MAP_##kind] = map_##name,

const Simd SIMD_VARIANT = {
    .panel_width = PANEL_WIDTH,
    .lanes = LANES,
    .pack_rows = pack_rows,
    .pack_patches = pack_patches,
    .multiply = multiply,
    .multiply_few_rows = multiply_few_rows,
    .weigh_windows = weigh_windows,
    .max_windows = max_windows,
    .rows_to_panel = rows_to_panel,
    .panel_to_rows = panel_to_rows,
    .advance_softmax = advance_softmax,
    .dot_rows = dot_rows,
    .mix_rows = mix_rows,
    .images = &IMAGE_LOOPS_OF(SIMD_VARIANT),
    .maps = {MAP_KINDS(MAP_ENTRY)},
    .sum = row_sum,
    .sum_squared_distances = row_sum_squared_distances,
    .max = row_max,
    .normalize = row_normalize,
    .softmax = row_softmax,
};
