#include "kernels/opencl/driver.h"

#include <pthread.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    DEFAULT_PATIENCE_SECONDS = 60,
    /* Time is counted in ticks of waiting, so a process that was suspended does not take its device for hung. */
    TICKS_PER_SECOND = 10,
    NANOSECONDS_PER_SECOND = 1000000000,
};

typedef struct Request {
    struct Request *next;
    Task task;
    bool is_awaited, is_done; /* the caller frees a request that it awaits */
    bool is_abandoned;        /* by its caller, so that nobody would release what it makes */
    cl_int error;
    alignas(max_align_t) char arguments[];
} Request;

typedef struct Failure {
    cl_int error;
    const char *action;
} Failure;

struct Driver {
    const char *name;
    double patience_seconds;
    Progress progress;
    pthread_t thread;
    bool was_given_up;

    pthread_mutex_t lock; /* of what follows */
    pthread_cond_t has_work, has_result;
    Request *first, **end;
    uint64_t tasks_done;
    const Request *running;
    Failure posted_failure;
    bool is_closing, is_orphan, has_hung; /* an orphan's thread frees it */

    uint8_t *transfer_area;
};

/* A driver's own threads do not survive a fork, and it then waits for them forever. */
static _Atomic pid_t first_process;
static atomic_int hung_drivers;
static pthread_mutex_t exclusive = PTHREAD_MUTEX_INITIALIZER;

void driver_begin_exclusive(void)
{
    pthread_mutex_lock(&exclusive);
}

void driver_end_exclusive(void)
{
    pthread_mutex_unlock(&exclusive);
}

static bool is_forked(void)
{
    return first_process != getpid();
}

static Status check_process(Diag *diag)
{
    if (is_forked())
        return FAIL(diag, STATUS_DEVICE,
                    "OpenCL does not work in a process that was forked after it had started; spawn workers instead, or "
                    "use the CPU");
    return STATUS_OK;
}

static void free_driver(Driver *driver)
{
    hung_drivers -= driver->has_hung;
    pthread_cond_destroy(&driver->has_result);
    pthread_cond_destroy(&driver->has_work);
    pthread_mutex_destroy(&driver->lock);
    free(driver->transfer_area);
    free(driver);
}

static void note_failure(Driver *driver, cl_int error, const char *action)
{
    if (driver->posted_failure.error == CL_SUCCESS)
        driver->posted_failure = (Failure){error, action};
}

/* Holds the lock, except while the task runs. */
static void serve_first(Driver *driver)
{
    Request *request = driver->first;
    driver->first = request->next;
    if (!driver->first)
        driver->end = &driver->first;
    bool needs_earlier = request->is_awaited || request->task.needs_earlier;
    bool is_left_out = request->is_abandoned || (needs_earlier && driver->posted_failure.error != CL_SUCCESS);
    driver->running = request;
    pthread_mutex_unlock(&driver->lock);
    cl_int error = is_left_out ? CL_SUCCESS : request->task.run(request->arguments);
    pthread_mutex_lock(&driver->lock);
    driver->running = NULL;
    driver->tasks_done++;
    if (request->is_awaited) {
        request->error = error;
        request->is_done = true;
        pthread_cond_signal(&driver->has_result);
    } else {
        note_failure(driver, error, request->task.action);
        free(request);
    }
}

static void *serve(void *context)
{
    Driver *driver = context;
    /* A driver's compiler may put in its own, which the sanitizers would unmap when the thread ends. */
    stack_t signal_stack;
    sigaltstack(NULL, &signal_stack);
    pthread_mutex_lock(&driver->lock);
    while (driver->first || !driver->is_closing) {
        if (driver->first)
            serve_first(driver);
        else
            pthread_cond_wait(&driver->has_work, &driver->lock);
    }
    bool is_orphan = driver->is_orphan;
    pthread_mutex_unlock(&driver->lock);
    if (is_orphan)
        free_driver(driver);
    sigaltstack(&signal_stack, NULL);
    return NULL;
}

/* Returns NULL when out of memory. The caller holds the lock. */
static Request *submit(Driver *driver, Task task, bool is_awaited)
{
    Request *request = malloc(sizeof *request + task.size);
    if (!request)
        return NULL;
    *request = (Request){.task = task, .is_awaited = is_awaited};
    if (task.size)
        memcpy(request->arguments, task.arguments, task.size);
    *driver->end = request;
    driver->end = &request->next;
    pthread_cond_signal(&driver->has_work);
    return request;
}

void driver_post(Driver *driver, Task task)
{
    if (is_forked())
        return;
    pthread_mutex_lock(&driver->lock);
    if (!submit(driver, task, false))
        note_failure(driver, CL_OUT_OF_HOST_MEMORY, task.action);
    pthread_mutex_unlock(&driver->lock);
}

static void wait_one_tick(Driver *driver)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_nsec += NANOSECONDS_PER_SECOND / TICKS_PER_SECOND;
    deadline.tv_sec += deadline.tv_nsec / NANOSECONDS_PER_SECOND;
    deadline.tv_nsec %= NANOSECONDS_PER_SECOND;
    pthread_cond_timedwait(&driver->has_result, &driver->lock, &deadline);
}

/* Holds the lock. A compilation that is in the way is named instead of the request. */
static Status give_up(Driver *driver, Diag *diag, const Request *request)
{
    const Request *culprit = driver->running && driver->running->task.stage ? driver->running : request;
    driver->has_hung = true;
    hung_drivers++;
    return FAIL(diag, STATUS_DEVICE,
                "cannot %s on %s: it has not answered for %g s (if it is only slow, set REFOLD_DEVICE_TIMEOUT to more "
                "seconds)",
                culprit->task.action, driver->name, driver->patience_seconds);
}

/* Holds the lock. Patience starts anew whenever a task ends. A caller that cancels still gives the task a second,
 * since a thread that is left inside the driver may outlive it at exit. */
static Status await(Driver *driver, Diag *diag, const Request *request)
{
    Status status = STATUS_OK;
    uint64_t seen = driver->tasks_done;
    for (int64_t idle_ticks = 1; !request->is_done; idle_ticks++) {
        wait_one_tick(driver);
        if (request->is_done)
            break;
        if (driver->tasks_done != seen)
            idle_ticks = 0;
        seen = driver->tasks_done;
        if ((double)idle_ticks >= driver->patience_seconds * TICKS_PER_SECOND)
            return status == STATUS_OK ? give_up(driver, diag, request) : status;
        bool is_long = idle_ticks >= TICKS_PER_SECOND;
        const char *stage = driver->running ? driver->running->task.stage : NULL;
        if (status == STATUS_OK && (stage || is_long)) {
            pthread_mutex_unlock(&driver->lock);
            status = progress_step(driver->progress, diag, stage ? stage : "waiting for the device", 0, 0);
            pthread_mutex_lock(&driver->lock);
        }
        if (status != STATUS_OK && is_long)
            break;
    }
    return status;
}

Status driver_try(Driver *driver, Diag *diag, Task task, cl_int *error)
{
    TRY(check_process(diag));
    if (driver->was_given_up)
        return FAIL(diag, STATUS_DEVICE, "cannot %s on %s: it has stopped answering", task.action, driver->name);
    pthread_mutex_lock(&driver->lock);
    Request *request = submit(driver, task, true);
    Status status = request ? await(driver, diag, request) : FAIL(diag, STATUS_NO_MEMORY, "out of memory");
    Failure earlier = driver->posted_failure;
    driver->posted_failure.error = CL_SUCCESS;
    if (request && request->is_done) {
        if (task.size)
            memcpy(task.arguments, request->arguments, task.size);
        *error = request->error;
        free(request);
    } else if (request) {
        request->is_awaited = false;
        request->is_abandoned = true;
        driver->was_given_up = true;
    }
    pthread_mutex_unlock(&driver->lock);
    TRY(status);
    return driver_check(driver, diag, earlier.error, earlier.action);
}

Status driver_call(Driver *driver, Diag *diag, Task task)
{
    cl_int error = CL_SUCCESS;
    TRY(driver_try(driver, diag, task, &error));
    return driver_check(driver, diag, error, task.action);
}

static cl_int do_nothing(void *arguments)
{
    (void)arguments;
    return CL_SUCCESS;
}

Status driver_catch_up(Driver *driver, Diag *diag, const char *action)
{
    return driver_call(driver, diag, (Task){action, do_nothing});
}

static void close_driver(void *resource)
{
    Driver *driver = resource;
    if (is_forked())
        return;
    Diag ignored;
    driver->progress = (Progress){0};
    bool has_caught_up = driver_catch_up(driver, &ignored, "close") != STATUS_NO_MEMORY;
    bool is_orphan = driver->was_given_up || !has_caught_up;
    pthread_t thread = driver->thread;
    pthread_mutex_lock(&driver->lock);
    driver->is_closing = true;
    driver->is_orphan = is_orphan;
    pthread_cond_signal(&driver->has_work);
    pthread_mutex_unlock(&driver->lock);
    if (is_orphan) {
        pthread_detach(thread);
    } else {
        pthread_join(thread, NULL);
        free_driver(driver);
    }
}

static double patience_seconds(void)
{
    const char *text = getenv("REFOLD_DEVICE_TIMEOUT");
    double seconds = text ? strtod(text, NULL) : 0;
    return seconds > 0 ? seconds : DEFAULT_PATIENCE_SECONDS;
}

Status driver_open(Arena *arena, Diag *diag, const char *name, Driver **result)
{
    if (!first_process)
        first_process = getpid();
    TRY(check_process(diag));
    if (hung_drivers)
        return FAIL(diag, STATUS_DEVICE, "OpenCL has not answered an earlier call; restart the program to try again");
    Driver *driver = malloc(sizeof *driver);
    if (!driver)
        return FAIL(diag, STATUS_NO_MEMORY, "out of memory");
    *driver = (Driver){name, patience_seconds(), .end = &driver->first, .transfer_area = malloc(TRANSFER_BYTES)};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&driver->has_result, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_cond_init(&driver->has_work, NULL);
    pthread_mutex_init(&driver->lock, NULL);
    if (!driver->transfer_area || pthread_create(&driver->thread, NULL, serve, driver) != 0) {
        free_driver(driver);
        return FAIL(diag, STATUS_DEVICE, "the system has no thread or memory left for OpenCL");
    }
    arena_defer(arena, close_driver, driver);
    *result = driver;
    return STATUS_OK;
}

void driver_watch(Driver *driver, Progress progress)
{
    driver->progress = progress;
}

uint8_t *driver_transfer_area(Driver *driver)
{
    return driver->transfer_area;
}

static const char *error_meaning(cl_int error)
{
    switch (error) {
    case CL_DEVICE_NOT_AVAILABLE:
        return "the device is not available";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
        return "the device is out of memory";
    case CL_OUT_OF_RESOURCES:
        return "the device is out of resources";
    case CL_OUT_OF_HOST_MEMORY:
        return "the driver is out of host memory";
    case CL_INVALID_BUFFER_SIZE:
        return "the device allows no buffer of that size";
    case CL_INVALID_WORK_GROUP_SIZE:
        return "the device allows no work-group of that size";
    default:
        return "the driver refused";
    }
}

Status driver_check(const Driver *driver, Diag *diag, cl_int error, const char *action)
{
    if (error == CL_SUCCESS)
        return STATUS_OK;
    return FAIL(diag, STATUS_DEVICE, "cannot %s on %s: %s (OpenCL error %d)", action, driver->name,
                error_meaning(error), error);
}
