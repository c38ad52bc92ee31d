/* The loops over images for the instruction set that the compiler was told to use. */
#include "kernels/cpu/fast/simd/images/products.h"
#include "kernels/cpu/fast/simd/images/windows.h"
#include "kernels/cpu/fast/simd/images/winograd.h"

#ifndef SIMD_VARIANT
#define SIMD_VARIANT simd_portable
#endif

const ImageLoops IMAGE_LOOPS_OF(SIMD_VARIANT) = {
    .lanes = LANES,
    .panel_vectors = PANEL_VECTORS,
#if LANES == 16
    .narrower = &simd_avx2_images,
#endif
    .multiply = multiply_pixels,
    .slide = slide_windows,
    .slides_groups = slides_groups,
    .add_pixels = add_pixels,
    .winograd_transform_input = winograd_transform_input,
    .winograd_transform_output = winograd_transform_output,
};
