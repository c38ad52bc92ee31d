/* How kernels are declared, share out work, convert elements and report bad ones. */

/* Only fma() fuses, so that an element's bits are the same in a vectorized loop and in its remainder. */
#pragma OPENCL FP_CONTRACT OFF
#if HAS_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

/* Only kernels have restrict parameters, since Oclgrind cannot run what inlining makes of others. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define KEEP_ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")
/* Runs are often short, and what is left over from an interleaved loop is not vectorized. */
#define VECTOR_LOOP _Pragma("clang loop interleave_count(1) unroll(disable)")
#define PASTE(a, b) PASTE_EXPANDED(a, b)
#define PASTE_EXPANDED(a, b) a##b

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

/* For the bulk of a large kernel. PoCL generates the code of a kernel's own body three times. */
#if ON_GPU
#define OUT_OF_LINE INLINE
#else
#define OUT_OF_LINE static __attribute__((noinline))
#endif

#if ON_GPU

/* A long launch reaches the device in slices, of which get_group_id() and get_global_size() see only one. A slice's
 * offsets are the number of work-items before it, and the number outside it. */
INLINE int group_index(void)
{
    return get_global_offset(0) / GROUP_SIZE + get_group_id(0);
}

INLINE int work_item_count(void)
{
    return get_global_size(0) + get_global_offset(1);
}

/* Neighbouring work-items take neighbouring items. */
#define FOR_EACH_ITEM(item, count) for (int item = get_global_id(0); item < (count); item += work_item_count())

#else

/* The start of the |part|th of the equal, consecutive shares that the work-items take. */
INLINE int share_start(int count, size_t part)
{
    return (ulong)count * part / get_global_size(0);
}

#define FOR_EACH_ITEM(item, count)                                                                              \
    for (int item = share_start(count, get_global_id(0)), share_end = share_start(count, get_global_id(0) + 1); \
         item < share_end; item++)

#endif

INLINE int quotient(int n, Divisor divisor)
{
    return (mul_hi((uint)n, divisor.multiplier) + (uint)n) >> divisor.shift;
}

/* Returns the remainder, and leaves the quotient in |n|. */
INLINE int split_off(int *n, Divisor divisor)
{
    int whole = *n;
    *n = quotient(whole, divisor);
    return whole - *n * divisor.value;
}

/* The same for a plain divisor. Oclgrind cannot check what compilers make of / and % on the same operands. */
INLINE int split_off_by(int *n, int divisor)
{
    int whole = *n;
    *n = whole / divisor;
    return whole - *n * divisor;
}

/* Visits all but the innermost dim of a grid. A GPU needs constant subscripts to keep arguments in registers. */
#if ON_GPU
#define FOR_EACH_OUTER_DIM(dim, grid)             \
    UNROLL                                        \
    for (int dim = 1; dim < MAX_GRID_RANK; dim++) \
        if (dim < (grid).rank)
#else
#define FOR_EACH_OUTER_DIM(dim, grid) \
    KEEP_ROLLED                       \
    for (int dim = 1; dim < (grid).rank; dim++)
#endif

/* The address of the first element of a lane, in a tensor with |length| elements in each. */
INLINE int lane_start(int lane, int length, int inner)
{
    int position = split_off_by(&lane, inner);
    return lane * length * inner + position;
}

INLINE float load_f16(ushort bits)
{
    return vload_half(0, (const half *)&bits);
}

INLINE ushort store_f16(float value)
{
    ushort bits;
    vstore_half_rte(value, 0, (half *)&bits);
    return bits;
}

INLINE float float_from_bits(ulong bits)
{
    return as_float((uint)bits);
}

INLINE float load_bf16(ushort bits)
{
    return as_float((uint)bits << 16);
}

INLINE ushort store_bf16(float value)
{
    uint bits = as_uint(value);
    return value != value ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* For the lists of buffers that the host defines. */
#define KERNEL_BUFFER(type, name) , global const type *restrict name
#define FUNCTION_BUFFER(type, name) , global const type *name
#define BUFFER_NAME(type, name) , name

#define FAULT_PARAMETERS global int *fault, int first_code
#define FAULT fault, first_code

/* Returns 0, to stand in for the bad value. */
INLINE int report(FAULT_PARAMETERS, int code)
{
    atomic_cmpxchg(fault, FAULT_NONE, first_code + code);
    return 0;
}

/* An index that may count from the end. */
INLINE int checked_index(FAULT_PARAMETERS, long index, int length)
{
    if (index < -length || index >= length)
        return report(FAULT, FAULT_INDEX);
    return index < 0 ? index + length : index;
}
