/* The integer loops for the instruction set that the compiler was told to use. */
#include "kernels/cpu/fast/integer/simd/blocks.h"
#include "kernels/cpu/fast/integer/simd/conversions.h"
#include "kernels/cpu/fast/integer/simd/sums.h"

#ifndef SIMD_VARIANT
#define SIMD_VARIANT integer_portable
#endif

const IntegerLoops SIMD_VARIANT = {
    .floats = &FLOAT_LOOPS,
    .panel_width = WIDTH,
    .tile_rows = DOT_ROWS,
    .level_offset = LEVEL_OFFSET,
    .saturates = SATURATES,
    .multiply = multiply,
    .multiply_depthwise = multiply_depthwise,
    .sum_rows = sum_rows,
    .subtract_zeros = subtract_zeros,
    .sum_columns = sum_columns,
    .scale_sums = scale_sums,
    .requantize = requantize,
    .requantize_and_add = requantize_and_add,
    .combine = combine,
    .look_up = look_up,
    .range = find_range,
    .quantize = quantize,
    .dequantize = dequantize,
    .multiply_packed = multiply_packed,
    .unpack = unpack,
    .round_row = round_row,
    .multiply_rounded = multiply_rounded,
};
