/* What the backend promises beside its arithmetic: the cache, memory and errors. */
#include "tests/opencl/harness.h"

#include <semaphore.h>

#include "kernels/opencl/cl/arguments.h"
#include "kernels/opencl/programs.h"
#include "tests/support/test_files.h"

/* Opens the device anew, runs one kernel, and returns whether its program came from the cache. */
static bool run_with_cache(Arena *parent, const char *folder, const char *driver_suffix)
{
    Arena *arena = arena_create(parent);
    Diag diag;
    Backend *backend = NULL;
    assert_ok(&diag, opencl_open(arena, &diag, 0, &backend));
    Device *device = device_of(backend);
    device->cache_folder = folder;
    device->identity = arena_printf(arena, "%s%s", device->identity, driver_suffix);
    check_once(&(Rig){arena, device}, "Neg(f32[5])");
    assert_int_equal(device->programs_loaded + device->programs_compiled, 1);
    bool was_cached = device->programs_loaded;
    arena_destroy(arena);
    return was_cached;
}

static void programs_are_cached_for_each_driver(void **state)
{
    Arena *arena = ((Rig *)*state)->arena;
    const char *folder = path_join(arena, make_test_folder(arena), "not/yet/made");
    assert_false(run_with_cache(arena, folder, ""));
    assert_true(run_with_cache(arena, folder, ""));
    assert_false(run_with_cache(arena, folder, " updated"));
    assert_true(run_with_cache(arena, folder, ""));
}

static void a_damaged_entry_is_replaced(void **state)
{
    Arena *arena = ((Rig *)*state)->arena;
    const char *folder = make_test_folder(arena);
    run_with_cache(arena, folder, "");
    const char *path = path_join(arena, folder, list_test_folder(arena, folder));
    MappedFile entry = read_test_file(arena, path);
    uint8_t *damaged = arena_copy(arena, entry.bytes, entry.size);
    damaged[entry.size / 2] ^= 1;
    const size_t sizes[] = {entry.size, entry.size / 3, 0};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        write_test_file(path, damaged, sizes[i]);
        assert_false(run_with_cache(arena, folder, ""));
        assert_true(run_with_cache(arena, folder, ""));
    }
}

static void kernels_run_without_a_usable_cache(void **state)
{
    Arena *arena = ((Rig *)*state)->arena;
    const char *file = path_join(arena, make_test_folder(arena), "file");
    write_test_file(file, "", 0);
    assert_false(run_with_cache(arena, path_join(arena, file, "folder"), ""));
    assert_false(run_with_cache(arena, NULL, ""));
}

static void failures_name_their_cause(void **state)
{
    const Rig *rig = *state;
    Backend *backend = &rig->device->backend, *missing = NULL;
    Diag diag;
    void *buffer = NULL;
    assert_int_equal(backend->allocate(backend, &diag, SIZE_MAX, &buffer), STATUS_DEVICE);
    assert_contains(diag.message, "cannot allocate 18446744073709551615 bytes");
    assert_contains(diag.message, backend->name);

    DeviceProgram *program = NULL;
    KernelSource broken = {"broken", "KERNEL broken(global int *y) { *y = undeclared; }"};
    assert_int_equal(program_get(rig->device, &diag, broken, "", &program), STATUS_DEVICE);
    assert_contains(diag.message, "cannot compile the kernel broken");
    assert_contains(diag.message, "undeclared");

    assert_int_equal(opencl_open(rig->arena, &diag, 999, &missing), STATUS_DEVICE);
    assert_contains(diag.message, "refold devices");
}

static bool can_transpose(Device *device, int64_t rows, int64_t columns)
{
    Tensor input = {DTYPE_U8, 2, {rows, columns}}, output = {DTYPE_U8, 2, {columns, rows}};
    KernelCall call = {&(Op){OP_TRANSPOSE}, &input, &output, 1, 1};
    return device->backend.supports(&device->backend, &call);
}

static void what_kernels_cannot_count_is_refused(void **state)
{
    Device device = *((Rig *)*state)->device;
    device.max_buffer_bytes = SIZE_MAX;
    assert_true(can_transpose(&device, 1 << 16, 1 << 14));
    assert_false(can_transpose(&device, 1 << 16, 1 << 15));
}

static void what_exceeds_a_limit_of_the_device_is_refused(void **state)
{
    Device device = *((Rig *)*state)->device;
    device.max_buffer_bytes = 1000;
    assert_true(can_transpose(&device, 10, 100));
    assert_false(can_transpose(&device, 7, 143));
    device.max_argument_bytes = 256;
    assert_false(can_transpose(&device, 10, 100));
}

static bool supports(Device *device, Arena *arena, const Case *test)
{
    KernelCall call = prepare_case(arena, test);
    return device->backend.supports(&device->backend, &call);
}

static void what_one_work_item_would_take_too_long_for_is_refused(void **state)
{
    const Rig *rig = *state;
    Device gpu = *rig->device;
    gpu.variant = VARIANT_GPU;
    gpu.group_size = MAX_GROUP_SIZE;
    assert_true(supports(&gpu, rig->arena, &(Case){"(f32[65536], 0)", .op = {OP_CUM_PROD}}));
    assert_false(supports(&gpu, rig->arena, &(Case){"(f32[65537], 0)", .op = {OP_CUM_PROD}}));
    assert_true(supports(&gpu, rig->arena, &(Case){"MaxPool<kernel_shape=[1024,1024]>(f32[1,1,1024,1024])"}));
    assert_false(supports(&gpu, rig->arena, &(Case){"MaxPool<kernel_shape=[1024,1025]>(f32[1,1,1024,1025])"}));
}

static void a_long_launch_is_cut_into_slices(void **state)
{
    const Rig *rig = *state;
    Device *device = rig->device;
    if (device->variant != VARIANT_GPU)
        skip();
    int64_t usual_cost = device->slice_cost;
    uint64_t before = device->launches;
    device->slice_cost = (int64_t)device->compute_units * device->group_size;
    const char *call = arena_printf(rig->arena, "Neg(f32[%d])", (int)(2 * device->slice_cost + 1));
    check_once(rig, call);
    device->slice_cost = usual_cost;
    assert_int_equal(device->launches - before, 3);
}

/* Uploads on either side of the size of the transfer area, into buffers that are reused. */
static void uploads_are_taken_at_once(void **state)
{
    const Rig *rig = *state;
    Backend *backend = &rig->device->backend;
    const size_t sizes[] = {1, 1 << 20, 999, 1 << 20, 5 << 20, 1};
    uint8_t *host = arena_buffer(rig->arena, 5 << 20);
    void *buffers[COUNT_OF(sizes)];
    Diag diag;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_ok(&diag, backend->allocate(backend, &diag, sizes[i], &buffers[i]));
        assert_ok(&diag, backend->upload(backend, &diag, buffers[i], memset(host, (int)i, sizes[i]), sizes[i]));
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_ok(&diag, backend->download(backend, &diag, host, buffers[i], sizes[i]));
        assert_true(host[0] == i && host[sizes[i] - 1] == i);
        backend->release(backend, buffers[i]);
        void *again = NULL;
        assert_ok(&diag, backend->allocate(backend, &diag, sizes[i], &again));
        assert_ptr_equal(again, buffers[i]);
    }
}

static cl_int run_out_of_memory(void *arguments)
{
    (void)arguments;
    return CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

/* |x| and |y| are buffers of one float. */
static Status negate(Device *device, Diag *diag, void *x, void *y)
{
    Tensor input = {DTYPE_F32, 1, {1}, x};
    Tensor output = {DTYPE_F32, 1, {1}, y};
    return device->backend.run(&device->backend, &(KernelCall){&(Op){OP_NEG}, &input, &output, 1, 1, .diag = diag});
}

/* It would read what the failed step did not write, and might take that for addresses. */
static void no_kernel_runs_after_a_failure(void **state)
{
    Device *device = ((Rig *)*state)->device;
    Backend *backend = &device->backend;
    Diag diag;
    void *x = NULL;
    void *y = NULL;
    float value = 1;
    assert_ok(&diag, backend->allocate(backend, &diag, sizeof value, &x));
    assert_ok(&diag, backend->allocate(backend, &diag, sizeof value, &y));
    assert_ok(&diag, backend->upload(backend, &diag, x, &value, sizeof value));
    assert_ok(&diag, negate(device, &diag, x, y));
    value = 2;
    assert_ok(&diag, backend->upload(backend, &diag, x, &value, sizeof value));

    driver_post(device->driver, (Task){"write a tensor", run_out_of_memory});
    assert_ok(&diag, negate(device, &diag, y, x));
    assert_int_equal(backend->finish(backend, &diag), STATUS_DEVICE);
    assert_contains(diag.message, "cannot write a tensor");
    assert_ok(&diag, backend->download(backend, &diag, &value, x, sizeof value));
    assert_true(value == 2);
}

static cl_int wait_for_cancelling(void *semaphore)
{
    return sem_wait(*(sem_t **)semaphore) == 0 ? CL_SUCCESS : CL_INVALID_OPERATION;
}

static bool cancel(void *semaphore, const char *stage, int64_t done, int64_t total)
{
    (void)stage;
    (void)done;
    (void)total;
    sem_post(semaphore);
    return false;
}

/* On PoCL, each buffer holds one. */
static cl_uint references_to_context(Device *device)
{
    Diag diag;
    cl_uint count = 0;
    assert_ok(&diag, driver_call(device->driver, &diag, device_drain(device)));
    assert_int_equal(clGetContextInfo(device->context, CL_CONTEXT_REFERENCE_COUNT, sizeof count, &count, NULL),
                     CL_SUCCESS);
    return count;
}

/* The allocation waits behind what looks like a compilation, which ends once the caller has cancelled. */
static void a_cancelled_allocation_leaves_no_buffer(void **state)
{
    static sem_t cancelled;
    sem_t *semaphore = &cancelled;
    Device *device = ((Rig *)*state)->device;
    cl_uint before = references_to_context(device);
    sem_init(semaphore, 0, 0);
    driver_watch(device->driver, (Progress){cancel, semaphore});
    driver_post(device->driver, (Task){"wait", wait_for_cancelling, (void *)&semaphore, sizeof(sem_t *), "compiling"});

    Diag diag;
    void *buffer = NULL;
    Status status = device->backend.allocate(&device->backend, &diag, 7 << 20, &buffer);
    driver_watch(device->driver, (Progress){0});
    assert_int_equal(status, STATUS_CANCELLED);
    assert_int_equal(references_to_context(device), before);
}

int test_runtime(Rig *rig)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(programs_are_cached_for_each_driver),
        RIG_TEST(a_damaged_entry_is_replaced),
        RIG_TEST(kernels_run_without_a_usable_cache),
        RIG_TEST(failures_name_their_cause),
        RIG_TEST(what_kernels_cannot_count_is_refused),
        RIG_TEST(uploads_are_taken_at_once),
        RIG_TEST(no_kernel_runs_after_a_failure),
        RIG_TEST(a_cancelled_allocation_leaves_no_buffer),
        RIG_TEST(what_one_work_item_would_take_too_long_for_is_refused),
        RIG_TEST(a_long_launch_is_cut_into_slices),
        RIG_TEST(what_exceeds_a_limit_of_the_device_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
