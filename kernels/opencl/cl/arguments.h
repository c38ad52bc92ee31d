/* What the host and the kernels must agree on. This file is both C and OpenCL C. */
#ifndef REFOLD_KERNELS_OPENCL_CL_ARGUMENTS_H
#define REFOLD_KERNELS_OPENCL_CL_ARGUMENTS_H

#ifdef __OPENCL_C_VERSION__
typedef ulong Bits64;
#else
#include <stdint.h>
typedef uint64_t Bits64;
#endif

/* A program's GROUP_SIZE is a power of two between these on a GPU, and 1 on a CPU. */
#define MIN_GROUP_SIZE 64
#define MAX_GROUP_SIZE 256

/* What every device offers a kernel. */
#define LOCAL_BYTES 32768
#define ARGUMENT_BYTES 1024

/* The most elements that one work-item takes in turn, where each waits for memory. */
#define LONGEST_CHAIN 65536

/* Leaves room in an int for a loop to step past its end. */
#define MAX_ELEMENTS 2000000000

#define MAX_GRID_RANK 7
#define MAX_OPERANDS 12
#define MAX_CONSTANTS 12
#define SPATIAL_AXES 3

/* A work-item of product_cpu computes a tile, a block of rows at a time. */
#define CPU_TILE_ROWS 264
#define CPU_TILE_COLUMNS 64
#define CPU_BLOCK_ROWS 6

/* Attention works in teams of this many work-items on a GPU, and on a CPU with that many lanes and tiles of rows. */
#define ATTENTION_TEAM 16
#define ATTENTION_TEAM_ROWS 4
#define CPU_QUERY_TILE 48

/* A tile of depthwise_cpu has this many rows, and its inputs must fit this many elements. */
#define PATCH_ROWS 12
#define PATCH_ELEMENTS 8192

/* The elements after each line of a slab of product_gpu. */
#define SLAB_PADDING 4

/* The columns that a work-item of product_vector sums, and the rows that one of depthwise_gpu does. */
#define VECTOR_COLUMNS 4
#define DEPTHWISE_ROWS 4

/* A kernel reports the first bad element value as its operator's kind times FAULT_COUNT, plus one of these. */
enum {
    FAULT_NONE,
    FAULT_INDEX,
    FAULT_DIVISION,
    FAULT_COUNT
};

/* For n from 0 to INT_MAX, n / value is (mul_hi(n, multiplier) + n) >> shift. */
typedef struct Divisor {
    int value;
    unsigned multiplier, shift;
} Divisor;

/* A shape whose adjacent axes are merged where every operand allows, innermost first. */
typedef struct Grid {
    int count, rank;
    Divisor dims[MAX_GRID_RANK];
} Grid;

/* Where an operand's elements lie along a grid. */
typedef struct Place {
    int offset, strides[MAX_GRID_RANK];
} Place;

/* Stands for an innermost stride that is neither 0 nor 1, or that a kernel does not know before it runs. */
#define ANY_STEP 2

/* A kernel that is made for one formula is passed only the places that it has. */
#ifdef OPERAND_COUNT
#define FORMULA_PLACES OPERAND_COUNT
#else
#define FORMULA_PLACES MAX_OPERANDS
#endif

typedef struct FormulaArguments {
    Bits64 constants[MAX_CONSTANTS];
    Grid grid;
    Place places[FORMULA_PLACES];
    int padding;
} FormulaArguments;

typedef struct FoldArguments {
    int rows, length;
    int team; /* work-items that share a row on a GPU; a power of two */
    float epsilon;
    int takes_max;          /* for a COMBINE and an IDENTITY that look at |fold| */
    int parts, part_length; /* a GPU may fold each row in several parts, with a result for each */
    int count;              /* what the finish takes a row's length to be */
} FoldArguments;

/* The operands of an attention's formula that lead to a query, and to its keys and values. */
enum {
    QUERY_ADDRESS = 1,
    KEY_ADDRESS,
    VALUE_ADDRESS
};

/* What becomes of the weights of a row whose Softmax is NaN. */
enum {
    NAN_ROWS_STAY,
    NAN_ROWS_ZERO,
    NAN_ROWS_ZERO_IF_HIDDEN /* if the masks hide every key */
};

/* |rows| queries in turn share their keys and values. */
typedef struct AttentionArguments {
    Divisor row_tiles, column_tiles;
    int tiles, rows, keys, width, value_width;
    int query_column, key_row, key_column, value_row, value_column, output_column; /* strides */
    float query_scale;
    int nan_rows;
} AttentionArguments;

/* Tap t of output o reads input o * stride - pad_begin + t * dilation. */
typedef struct WindowAxis {
    Divisor output, taps;
    int input, stride, dilation, pad_begin, pad_end;
} WindowAxis;

/* Slices, rows and columns; the axes before the last |rank| have length 1. */
typedef struct WindowArguments {
    WindowAxis axes[SPATIAL_AXES];
    int rank;
} WindowArguments;

/* The columns of a convolution run over the |pixels| of each image in turn. A plain product has one image. */
typedef struct ProductArguments {
    int rows, columns, depth;
    int a_row, a_depth, b_depth, b_column, b_image; /* strides; with windows, b_depth is that of channels */
    int b_count;                                    /* elements of b's buffer that may be read */
    int image_sums;
    int tile_rows; /* of product_cpu */
    /* Of quantized factors: the zero points of a batch of a, the strides of zero points by row and by column, and the
     * blocks of a packed column, which are 2^block_shift deep. */
    int a_zeros_batch, a_zeros_step, b_zeros_step, blocks, block_shift;
    Divisor pixels;
    Grid batches;
    Place places[2];
    WindowArguments window;
} ProductArguments;

/* Over all channels of all images, with |count| outputs. */
typedef struct PoolArguments {
    WindowArguments window;
    int count;
    int counts_padding, column_major_indices;
    float power;
} PoolArguments;

/* A tensor as [outer, length, inner], of which each work-item takes the |length| elements of a lane. */
typedef struct LaneArguments {
    int lanes, length, inner;
} LaneArguments;

typedef struct ResampleArguments {
    Divisor inner, outputs;
    int count, inputs, taps;
} ResampleArguments;

/* Each lane has |entries| positions, in sorted runs of |run_length| but for the last. */
typedef struct MergeArguments {
    LaneArguments shape;
    int entries, run_length, merged_length;
    int is_first_pass, largest;
} MergeArguments;

/* The sorted updates from |first| up to |end|. With an |order_inner| of 1, neighbouring lanes share their order. */
typedef struct StretchArguments {
    LaneArguments shape;
    int first, end, order_inner;
} StretchArguments;

enum {
    CUMULATE_TOTALS,
    CUMULATE_CARRIES,
    CUMULATE_RESULTS
};

typedef struct CumulateArguments {
    int count, rank, dims[MAX_GRID_RANK];
    int exclusive, reverse;
    int shortest_block, step;
} CumulateArguments;

#endif
