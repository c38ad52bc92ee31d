/* How the GPU kernels of products read their factors, if this is one.
 *
 * One read takes A_WIDTH or B_WIDTH adjacent elements, which the host has found aligned, and gives them as FACTOR. They
 * lie along the depth if A_ALONG_DEPTH or B_ALONG_DEPTH. Quantized factors are decoded here: product.h describes them.
 */
#ifdef FACTOR

#if IN_HALF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

/* These are used as FORMULA_PARAMETERS and its kin are. With restrict factors, NVIDIA's compiler would move their reads
 * past a barrier, and leave them no time to arrive. */
#define FACTOR_BUFFERS global const A_STORED *a, global const B_STORED *b CODE_PARAMETERS
#define FACTOR_PARAMETERS const ProductArguments product, FACTOR_BUFFERS
#define THE_FACTORS &product, a, b THE_CODES
#define FACTOR_REFERENCE const ProductArguments *product, FACTOR_BUFFERS
#define THESE_FACTORS product, a, b THE_CODES

/* What one read takes. The vector tells the compiler that it is aligned, which vload4() would not. */
typedef union ARead {
    A_VECTOR vector;
    A_STORED elements[sizeof(A_VECTOR) / sizeof(A_STORED)];
} ARead;

typedef union BRead {
    B_VECTOR vector;
    B_STORED elements[sizeof(B_VECTOR) / sizeof(B_STORED)];
} BRead;

INLINE FACTOR decode_a(FACTOR_REFERENCE, A_STORED element, int batch, int row)
{
#if IN_HALF
    return as_half(element);
#elif defined(A_ZEROS_STORED)
    return element - a_zeros[(batch * product->a_zeros_batch + row) * product->a_zeros_step];
#else
    return A_LOAD(element);
#endif
}

/* Past the last depth, where it is not |wanted|, a is -0 and b is 0, whose product changes no sum. */
INLINE void read_a(FACTOR_REFERENCE, bool wanted, uint address, int batch, int row, FACTOR values[A_WIDTH])
{
    UNROLL
    for (int i = 0; i < A_WIDTH; i++)
        values[i] = -(FACTOR)0;
    if (!wanted)
        return;
    ARead read;
    read.vector = *(global const A_VECTOR *)(a + (int)address);
    UNROLL
    for (int i = 0; i < A_WIDTH; i++)
        values[i] = decode_a(THESE_FACTORS, read.elements[i], batch, row + (A_ALONG_DEPTH ? 0 : i));
}

#if PACKED_BITS

/* A read lies within one block. */
INLINE void decode_b(FACTOR_REFERENCE, const BRead *read, uint address, int column, int depth, FACTOR values[B_WIDTH])
{
    int block = depth >> product->block_shift;
    float zero = zero_of_block(product THE_CODES, column, block);
    float scale = scale_of_block(product THE_CODES, column, block);
    UNROLL
    for (int i = 0; i < B_WIDTH; i++)
        values[i] = (level_in(read->elements[i / LEVELS_IN_B_STORED], B_WIDTH == 1 ? address : i) - zero) * scale;
}

#else

INLINE void decode_b(FACTOR_REFERENCE, const BRead *read, uint address, int column, int depth, FACTOR values[B_WIDTH])
{
    UNROLL
    for (int i = 0; i < B_WIDTH; i++) {
#if IN_HALF
        values[i] = as_half(read->elements[i]);
#elif defined(B_ZEROS_STORED)
        values[i] = read->elements[i] - b_zeros[(column + (B_ALONG_DEPTH ? 0 : i)) * product->b_zeros_step];
#else
        values[i] = B_LOAD(read->elements[i]);
#endif
    }
}

#endif

INLINE bool is_in_image(const ProductArguments *product, Shift place)
{
    const WindowAxis *axes = product->window.axes;
    bool inside = true;
    if (HAS_WINDOWS)
        inside &= place.x < (uint)axes[2].input & place.y < (uint)axes[1].input;
    if (HAS_SLICES)
        inside &= place.z < (uint)axes[0].input;
    return inside;
}

/* |place| is the sum of the shifts of the column and the depth. The padding of an image is 0. */
INLINE void read_b(FACTOR_REFERENCE, bool wanted, Shift place, int column, int depth, FACTOR values[B_WIDTH])
{
    UNROLL
    for (int i = 0; i < B_WIDTH; i++)
        values[i] = 0;
    if (!(wanted & is_in_image(product, place)))
        return;
    BRead read;
    read.vector = *(global const B_VECTOR *)(b + place.w / LEVELS_IN_B_STORED);
    decode_b(THESE_FACTORS, &read, place.w, column, depth, values);
}

#endif
