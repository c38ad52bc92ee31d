/* Functions for formulas. Those for floats end in their type, so that a formula can call erf_$T. */

/* NaN if either is. */
#define MAXIMUM(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define MINIMUM(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))

/* The drivers' erf and tanh branch, which keeps loops from being vectorized. These are minimax polynomials on either
 * side of a threshold, good to 2 ulp. */
INLINE float erf_float(float x)
{
    float square = x * x;
    float near = fma(7.853773423e-05f, square, -8.010168676e-04f);
    near = fma(near, square, 5.188324954e-03f);
    near = fma(near, square, -2.685381100e-02f);
    near = fma(near, square, 1.128358543e-01f);
    near = fma(near, square, -3.761262596e-01f);
    near = fma(near, square, 1.283791661e-01f);

    float size = fabs(x) > 4 ? 4 : fabs(x);
    float far = fma(-1.413308382e-05f, size, 3.523243649e-04f);
    far = fma(far, size, -3.764627501e-03f);
    far = fma(far, size, 2.402543649e-02f);
    far = fma(far, size, -1.065490171e-01f);
    far = fma(far, size, -6.349583268e-01f);
    far = fma(far, size, -1.286971420e-01f);
    float complement = exp(fma(far, size, -size));
    return size < 1 ? fma(near, x, x) : copysign(1 - complement, x);
}

INLINE float tanh_float(float x)
{
    float square = x * x;
    float near = fma(-5.716966931e-03f, square, 2.065052092e-02f);
    near = fma(near, square, -5.374347791e-02f);
    near = fma(near, square, 1.333149076e-01f);
    near = fma(near, square, -3.333328366e-01f);

    float size = fabs(x);
    float far = 1 - 2 / (exp(2 * size) + 1);
    return copysign(size < 0.625f ? fma(near * square, size, size) : far, x);
}

#define FLOAT_FUNCTIONS(T)                                                                               \
    INLINE T softplus_##T(T x)                                                                           \
    {                                                                                                    \
        return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));                                                   \
    }                                                                                                    \
    INLINE T unit_clamp_##T(T x)                                                                         \
    {                                                                                                    \
        return x < 0 ? 0 : x > 1 ? 1 : x;                                                                \
    }                                                                                                    \
    /* Squares and cubes are common, and pow() is slow. */                                               \
    INLINE T power_##T(T x, T exponent)                                                                  \
    {                                                                                                    \
        if (exponent == 2 || exponent == 3)                                                              \
            return exponent == 2 ? x * x : x * x * x;                                                    \
        return pow(x, exponent);                                                                         \
    }                                                                                                    \
    INLINE T modulo_##T(T x, T divisor)                                                                  \
    {                                                                                                    \
        T rest = fmod(x, divisor);                                                                       \
        return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;                         \
    }                                                                                                    \
    INLINE T divide_floor_##T(T a, T b)                                                                  \
    {                                                                                                    \
        return b == 0 || !isfinite(a) || !isfinite(b) ? floor(a / b) : rint((a - modulo_##T(a, b)) / b); \
    }

FLOAT_FUNCTIONS(float)

#if HAS_DOUBLE
#define erf_double erf
#define tanh_double tanh
FLOAT_FUNCTIONS(double)
#endif

/* Saturates, with NaN as 0. */
#define integer_part(x) ((x) != (x) ? 0 : convert_long_sat(x))

/* The lowest integer over -1 wraps. */
INLINE long divide_signed(FAULT_PARAMETERS, long a, long b)
{
    if (b == 0)
        return report(FAULT, FAULT_DIVISION);
    return b == -1 ? (long)(0 - (ulong)a) : a / b;
}

INLINE ulong divide_unsigned(FAULT_PARAMETERS, ulong a, ulong b)
{
    return b == 0 ? report(FAULT, FAULT_DIVISION) : a / b;
}

INLINE long divide_floor(FAULT_PARAMETERS, long a, long b)
{
    long truncated = divide_signed(FAULT, a, b);
    return (ulong)truncated * (ulong)b != (ulong)a && (a < 0) != (b < 0) ? truncated - 1 : truncated;
}

/* A negative exponent gives the truncated reciprocal. */
INLINE ulong power_integer(long base, long exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    ulong result = 1, square = base;
    for (ulong bits = exponent; bits; bits >>= 1) {
        if (bits & 1)
            result *= square;
        square *= square;
    }
    return result;
}
