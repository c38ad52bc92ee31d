/* DFT and STFT, by a mixed-radix FFT in doubles. The work is the length times the sum of its prime factors. */
#include <math.h>
#include <string.h>

#include "kernels/cpu/general.h"

typedef struct Complex {
    double real, imaginary;
} Complex;

typedef struct Transform {
    const KernelCall *call;
    FourierParams params;
    int64_t length;
    const Complex *roots; /* the powers of the length's root of unity */
    Complex *buffers;     /* for each worker: the signal, the spectrum, and the terms of one sum */
    /* Signal i is a line of x, or for STFT a frame of one. These count numbers, real or complex. */
    AxisSplit lines, results;
    int64_t parts, frames, step;
    const double *window; /* may be NULL */
} Transform;

/* Exact at each quarter turn, so that what must be real has no imaginary part at all. */
static Complex root_of_unity(int64_t power, int64_t length)
{
    int64_t quarters = 4 * power / length;
    double angle = M_PI_2 * (double)(4 * power % length) / (double)length;
    Complex root = {cos(angle), sin(angle)};
    for (int64_t i = 0; i < quarters; i++)
        root = (Complex){-root.imaginary, root.real};
    return root;
}

static int64_t least_factor(int64_t number)
{
    for (int64_t factor = 2; factor * factor <= number; factor++)
        if (number % factor == 0)
            return factor;
    return number;
}

/* The sum of terms[i] * roots[i * power]. */
static Complex rotated_sum(const Transform *transform, const Complex *terms, int64_t count, int64_t power)
{
    Complex sum = terms[0];
    for (int64_t i = 1, at = power; i < count; i++) {
        Complex root = transform->roots[at];
        sum.real += terms[i].real * root.real - terms[i].imaginary * root.imaginary;
        sum.imaginary += terms[i].real * root.imaginary + terms[i].imaginary * root.real;
        at += power < transform->length - at ? power : power - transform->length;
    }
    return sum;
}

/* Transforms every |stride|-th number of |signal|, from the transforms of its interleaved parts. */
static void fft(const Transform *transform, const Complex *signal, int64_t stride, Complex *spectrum, Complex *terms)
{
    int64_t length = transform->length / stride;
    int64_t radix = least_factor(length);
    int64_t part = length / radix;
    for (int64_t i = 0; i < radix; i++) {
        if (part == 1)
            spectrum[i] = signal[i * stride];
        else
            fft(transform, signal + i * stride, stride * radix, spectrum + i * part, terms);
    }
    for (int64_t first = 0; first < part; first++) {
        for (int64_t i = 0; i < radix; i++)
            terms[i] = spectrum[first + i * part];
        for (int64_t bin = first; bin < length; bin += part)
            spectrum[bin] = rotated_sum(transform, terms, radix, bin * stride);
    }
}

/* Cuts or pads it to the length. Half a spectrum gets its mirror image. */
static void load_signal(const Transform *transform, int64_t index, Complex *signal)
{
    const Tensor *x = &transform->call->inputs[0];
    int64_t length = transform->length;
    bool is_half = transform->params.inverse && transform->params.onesided;
    Span line = line_span(x, transform->lines, index / transform->frames);
    int64_t first = line.offset + index % transform->frames * transform->step;
    int64_t count = smaller(line.count, is_half ? length / 2 + 1 : length);
    memset(signal, 0, (size_t)length * sizeof *signal);
    for (int64_t i = 0; i < count; i++) {
        int64_t at = (first + i * line.stride) * transform->parts;
        double weight = transform->window ? transform->window[i] : 1;
        signal[i].real = weight * tensor_get_float(x, at);
        signal[i].imaginary = transform->parts == 2 ? weight * tensor_get_float(x, at + 1) : 0;
        if (is_half && i > 0 && 2 * i < length)
            signal[length - i] = (Complex){signal[i].real, -signal[i].imaginary};
    }
}

static void store_spectrum(const Transform *transform, int64_t index, const Complex *spectrum)
{
    const Tensor *output = &transform->call->outputs[0];
    int64_t parts = output->dims[output->rank - 1];
    double divisor = transform->params.inverse ? (double)transform->length : 1;
    Span line = line_span(output, transform->results, index);
    for (int64_t i = 0; i < line.count; i++) {
        int64_t at = (line.offset + i * line.stride) * parts;
        tensor_set_float(output, at, spectrum[i].real / divisor);
        if (parts == 2)
            tensor_set_float(output, at + 1, spectrum[i].imaginary / divisor);
    }
}

static void transform_signals(const void *context, int64_t begin, int64_t end, int worker)
{
    const Transform *transform = context;
    Complex *signal = transform->buffers + 3 * transform->length * worker;
    Complex *spectrum = signal + transform->length;
    for (int64_t index = begin; index < end; index++) {
        load_signal(transform, index, signal);
        fft(transform, signal, 1, spectrum, spectrum + transform->length);
        store_spectrum(transform, index, spectrum);
    }
}

static void run_transform(const KernelCall *call, Transform transform)
{
    enum {
        COST_OF_A_SAMPLE = 32
    };
    Complex *roots = ARENA_ARRAY(call->scratch, Complex, transform.length);
    for (int64_t i = 0; i < transform.length; i++) {
        roots[i] = root_of_unity(i, transform.length);
        roots[i].imaginary *= transform.params.inverse ? 1 : -1;
    }
    transform.call = call;
    transform.roots = roots;
    transform.buffers = worker_buffers(call, 3 * transform.length, sizeof(Complex));
    parallel_ranges(call->threads, transform.results.outer * transform.results.inner,
                    transform.length * COST_OF_A_SAMPLE, transform_signals, &transform);
}

static AxisSplit split_numbers(const Tensor *tensor, int axis)
{
    return (AxisSplit){tensor_span(tensor, 0, axis), tensor->dims[axis],
                       tensor_span(tensor, axis + 1, tensor->rank - 1)};
}

Status run_dft(const KernelCall *call)
{
    const Tensor *x = &call->inputs[DFT_X];
    const Tensor *length = call_input(call, DFT_LENGTH);
    int axis = axis_index(call_input(call, DFT_AXIS) ? tensor_get_int(&call->inputs[DFT_AXIS], 0) : -2, x->rank);
    Transform transform = {
        .params = call->op->fourier,
        .lines = split_numbers(x, axis),
        .results = split_numbers(&call->outputs[0], axis),
        .parts = x->dims[x->rank - 1],
        .frames = 1,
    };
    transform.length = length ? tensor_get_int(length, 0) : x->dims[axis];
    if (transform.params.inverse)
        transform.length = transform.results.length;
    run_transform(call, transform);
    return STATUS_OK;
}

Status run_stft(const KernelCall *call)
{
    const Tensor *x = &call->inputs[STFT_SIGNAL];
    const Tensor *window = call_input(call, STFT_WINDOW);
    const Tensor *length = call_input(call, STFT_LENGTH);
    Transform transform = {
        .params.onesided = call->op->fourier.onesided,
        .length = length ? tensor_get_int(length, 0) : x->dims[1],
        .lines = {x->dims[0], x->dims[1], 1},
        .results = split_numbers(&call->outputs[0], 2),
        .parts = x->rank == 3 ? x->dims[2] : 1,
        .frames = call->outputs[0].dims[1],
        .step = tensor_get_int(&call->inputs[STFT_STEP], 0),
    };
    if (window) {
        transform.length = window->dims[0];
        transform.window = converted(call, window, DTYPE_F64).data;
    }
    run_transform(call, transform);
    return STATUS_OK;
}
