#include "tests/opencl/harness.h"

#include <math.h>

#include "infer/concrete.h"
#include "kernels/cpu/cpu.h"
#include "tests/support/onnx_text.h"

enum {
    GUARD_BYTES = 4096,         /* a multiple of any device's alignment */
    GUARD_PATTERN = 0xff,       /* NaN, so that reading a guard shows too */
    MOST_SIMULATED_TWICE = 600, /* elements of a case; Oclgrind is slow to run the interpreter */
};

KernelCall prepare_case(Arena *arena, const Case *test)
{
    Text outputs = {.arena = arena};
    for (int i = 0; i == 0 || i < test->outputs; i++)
        text_printf(&outputs, "%sy%d", i ? ", " : "", i);
    const char *text = arena_printf(arena, "onnx 23 () -> (y0) %s = %s%s", text_string(&outputs),
                                    test->op.kind == OP_OPAQUE ? "" : "test.Operands", test->call);
    const Node *node = value_named(model_from_text(arena, text), "y0")->producer;

    Tensor *inputs = ARENA_ARRAY(arena, Tensor, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i].value)
            inputs[i] = tensor_clone(arena, node->inputs[i].value->constant);
    KernelCall call = {
        .op = test->op.kind == OP_OPAQUE ? &node->op : &test->op,
        .inputs = inputs,
        .outputs = ARENA_ARRAY(arena, Tensor, node->output_count),
        .input_count = node->input_count,
        .output_count = node->output_count,
        .scratch = arena,
        .diag = ARENA_NEW(arena, Diag),
    };
    if (infer_concrete(arena, call.diag, call.op, inputs, call.input_count, call.outputs, call.output_count))
        fail_msg("%s: %s", test->call, call.diag->message);
    return call;
}

/* A buffer of exactly a tensor's size, between two guards. */
typedef struct Guarded {
    Buffer buffer;
    cl_mem whole;
    size_t size, guard;
    const Device *device;
    void *image; /* all its bytes on the host, to fill it with or to read it into; or NULL */
} Guarded;

/* Oclgrind keeps state for each thread, so the harness too leaves its calls to the driver's thread. */
static void call_driver(cl_int (*run)(void *guarded), Guarded *guarded)
{
    Diag diag;
    assert_ok(&diag, driver_call(guarded->device->driver, &diag, (Task){"test", run, guarded, sizeof *guarded}));
}

static cl_int create_memory(void *arguments)
{
    Guarded *guarded = arguments;
    cl_buffer_region region = {guarded->guard, guarded->size ? guarded->size : 1};
    cl_int error = CL_SUCCESS;
    guarded->whole = clCreateBuffer(guarded->device->context, guarded->image ? CL_MEM_COPY_HOST_PTR : 0,
                                    region.size + 2 * guarded->guard, guarded->image, &error);
    guarded->buffer.memory = guarded->whole;
    if (guarded->guard && error == CL_SUCCESS)
        guarded->buffer.memory = clCreateSubBuffer(guarded->whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &error);
    return error;
}

static cl_int read_memory(void *arguments)
{
    const Guarded *guarded = arguments;
    return clEnqueueReadBuffer(guarded->device->queue, guarded->whole, CL_TRUE, 0, guarded->size + 2 * guarded->guard,
                               guarded->image, 0, NULL, NULL);
}

static cl_int release_memory(void *arguments)
{
    const Guarded *guarded = arguments;
    clReleaseMemObject(guarded->buffer.memory);
    return guarded->guard ? clReleaseMemObject(guarded->whole) : CL_SUCCESS;
}

static void release_guarded(void *resource)
{
    Guarded *guarded = resource;
    driver_post(guarded->device->driver, (Task){"test", release_memory, guarded, sizeof *guarded});
}

/* Without data, the buffer stays uninitialized under Oclgrind. There it also lasts to the end, because the check for
 * uninitialized values goes wrong on a buffer that takes the place of a smaller one. */
static Guarded *create_guarded(const Rig *rig, Arena *arena, const Tensor *tensor)
{
    Arena *owner = rig->simulated ? rig->arena : arena;
    Guarded *guarded = ARENA_NEW(owner, Guarded);
    guarded->size = tensor_bytes(tensor);
    guarded->guard = rig->simulated ? 0 : GUARD_BYTES;
    size_t total = (guarded->size ? guarded->size : 1) + 2 * guarded->guard;
    char *image = memset(arena_buffer(arena, total), GUARD_PATTERN, total);
    if (tensor->data)
        memcpy(image + guarded->guard, tensor->data, guarded->size);
    guarded->device = rig->device;
    guarded->image = tensor->data || guarded->guard ? image : NULL;
    call_driver(create_memory, guarded);
    arena_defer(owner, release_guarded, guarded);
    return guarded;
}

static void *read_guarded(Arena *arena, Guarded *guarded)
{
    size_t total = guarded->size + 2 * guarded->guard;
    uint8_t *image = arena_buffer(arena, total);
    guarded->image = image;
    if (total)
        call_driver(read_memory, guarded);
    for (size_t i = 0; i < guarded->guard; i++)
        if (image[i] != GUARD_PATTERN || image[total - 1 - i] != GUARD_PATTERN)
            fail_msg("a kernel wrote outside its output");
    return image + guarded->guard;
}

static Status allocate_exactly(Backend *backend, Diag *diag, size_t size, void **buffer)
{
    (void)diag;
    Rig rig = {device_of(backend)->arena, device_of(backend), true};
    *buffer = create_guarded(&rig, rig.arena, &(Tensor){DTYPE_U8, 1, {(int64_t)size}});
    return STATUS_OK;
}

static void keep_buffer(Backend *backend, void *buffer)
{
    (void)backend;
    (void)buffer;
}

void bypass_pool(Device *device)
{
    device->backend.allocate = allocate_exactly;
    device->backend.release = keep_buffer;
}

Status run_on_device(const Rig *rig, const KernelCall *call, Tensor *outputs)
{
    Backend *backend = &rig->device->backend;
    Arena *arena = call->scratch;
    KernelCall moved = *call;
    Tensor *inputs = arena_copy(arena, call->inputs, sizeof(Tensor) * (size_t)call->input_count);
    moved.inputs = inputs;
    moved.outputs = outputs;
    for (int i = 0; i < call->input_count; i++)
        if (tensor_is_present(&inputs[i]) && !op_is_sizing_operand(call->op->kind, i))
            inputs[i].data = create_guarded(rig, arena, &inputs[i]);
    for (int i = 0; i < call->output_count; i++) {
        outputs[i] = tensor_describe(call->outputs[i].dtype, call->outputs[i].dims, call->outputs[i].rank);
        outputs[i].data = create_guarded(rig, arena, &outputs[i]);
    }
    bool is_supported = backend->supports(backend, &moved);
    Status status = backend->run(backend, &moved);
    assert_true(is_supported == (status != STATUS_UNSUPPORTED));
    TRY(status);
    TRY(backend->finish(backend, call->diag));
    for (int i = 0; i < call->output_count; i++)
        outputs[i].data = read_guarded(arena, outputs[i].data);
    return STATUS_OK;
}

static double tolerance_of(DType dtype)
{
    static const double tolerances[DTYPE_COUNT] = {
        [DTYPE_F16] = 2e-3, [DTYPE_BF16] = 2e-2, [DTYPE_F32] = 1e-5, [DTYPE_F64] = 1e-7};
    return tolerances[dtype];
}

void assert_close(const char *what, const Tensor *actual, const Tensor *expected)
{
    if (tensor_identical(actual, expected))
        return;
    assert_true(actual->dtype == expected->dtype && tensor_same_shape(actual, expected));
    for (int64_t i = 0; dtype_is_computable(actual->dtype) && i < tensor_count(actual); i++) {
        double got = tensor_get_float(actual, i), wanted = tensor_get_float(expected, i);
        bool agrees = got == wanted || (isnan(got) && isnan(wanted)) ||
                      (isfinite(wanted) && fabs(got - wanted) <= tolerance_of(actual->dtype) * (1 + fabs(wanted)));
        if (!agrees)
            fail_msg("%s: element %lld is %.9g, not %.9g", what, (long long)i, got, wanted);
    }
    if (!dtype_is_float(actual->dtype))
        fail_msg("%s: the bits differ", what);
}

const Tensor *check_call(const Rig *rig, const char *what, const KernelCall *call)
{
    Arena *arena = call->scratch;
    Tensor *actual = ARENA_ARRAY(arena, Tensor, call->output_count);
    if (run_on_device(rig, call, actual) != STATUS_OK)
        fail_msg("%s: %s", what, call->diag->message);
    for (int i = 0; i < call->output_count; i++)
        call->outputs[i] = tensor_allocate(arena, actual[i].dtype, actual[i].dims, actual[i].rank);
    assert_ok(call->diag, cpu_run(call));
    for (int i = 0; i < call->output_count; i++) {
        assert_close(what, &actual[i], &call->outputs[i]);
        if (op_has_trait(call->op->kind, OP_MOVES) && !tensor_identical(&actual[i], &call->outputs[i]))
            fail_msg("%s: the bits differ", what);
    }
    return actual;
}

static int64_t count_elements(const KernelCall *call)
{
    int64_t count = tensor_count(&call->outputs[0]);
    for (int i = 0; i < call->input_count; i++)
        count += tensor_count(&call->inputs[i]);
    return count;
}

/* Which NaN comes of an operation is the compiler's choice. */
static void assert_same_bits(const char *what, const Tensor *general, const Tensor *specialized)
{
    size_t size = (size_t)dtype_size(general->dtype);
    for (int64_t i = 0; i < tensor_count(general); i++) {
        size_t at = (size_t)i * size;
        bool are_nan = dtype_is_float(general->dtype) && isnan(tensor_get_float(general, i)) &&
                       isnan(tensor_get_float(specialized, i));
        if (!are_nan && memcmp((char *)general->data + at, (char *)specialized->data + at, size) != 0)
            fail_msg("%s: element %lld has other bits on general kernels", what, (long long)i);
    }
}

static void check_on_general_kernels(const Rig *rig, const char *what, const KernelCall *call,
                                     const Tensor *specialized)
{
    if (rig->simulated && count_elements(call) > MOST_SIMULATED_TWICE)
        return;
    rig->device->prefers_general = true;
    const Tensor *general = check_call(rig, arena_printf(call->scratch, "%s on general kernels", what), call);
    rig->device->prefers_general = false;
    OpKind kind = call->op->kind;
    bool is_cpu_product = rig->device->variant == VARIANT_CPU && (kind == OP_MATMUL || kind == OP_CONV);
    if (is_cpu_product || op_has_trait(kind, OP_ELEMENTWISE) || op_has_trait(kind, OP_BROADCASTING) ||
        op_has_trait(kind, OP_REDUCES))
        assert_same_bits(what, general, specialized);
}

void check_once(const Rig *rig, const char *text)
{
    KernelCall call = prepare_case(rig->arena, &(Case){text});
    check_call(rig, text, &call);
}

void check_cases(const Rig *rig, const Case *cases, size_t count)
{
    Arena *arena = arena_create(rig->arena);
    for (size_t i = 0; i < count; i++) {
        KernelCall call = prepare_case(arena, &cases[i]);
        check_on_general_kernels(rig, cases[i].call, &call, check_call(rig, cases[i].call, &call));
        arena_clear(arena);
    }
}
