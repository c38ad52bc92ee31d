#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/job.h"
#include "base/threads.h"
#include "tests/support/testing.h"

enum {
    WORKERS = 4,
    TASKS = 100,
};

typedef struct Tally {
    int calls[TASKS];
    atomic_int running[WORKERS];
    atomic_bool shared_a_worker;
} Tally;

static void count_call(void *context, int64_t index, int worker)
{
    Tally *tally = context;
    if (tally->running[worker]++)
        tally->shared_a_worker = true;
    tally->calls[index]++;
    tally->running[worker]--;
}

static void every_index_runs_once_in_every_loop(void **state)
{
    Threads *pools[] = {NULL, threads_create(*state, 1), threads_create(*state, WORKERS)};
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        Tally tally = {0};
        for (int count = 0; count <= TASKS; count++)
            threads_for(pools[i], count, count_call, &tally);
        for (int index = 0; index < TASKS; index++)
            assert_int_equal(tally.calls[index], TASKS - index);
        assert_false(tally.shared_a_worker);
    }
}

static void wait_for_all(void *context, int64_t index, int worker)
{
    (void)index;
    atomic_int *arrived = context;
    *arrived |= 1 << worker;
    while (*arrived != (1 << WORKERS) - 1)
        sched_yield();
}

static void all_workers_take_part(void **state)
{
    Threads *threads = threads_create(*state, WORKERS);
    assert_int_equal(threads_count(threads), WORKERS);
    atomic_int arrived = 0;
    threads_for(threads, WORKERS, wait_for_all, &arrived);
    assert_int_equal(arrived, (1 << WORKERS) - 1);
}

static Status ask_for_too_much(Arena *arena, Diag *diag, Progress progress, void *context)
{
    (void)diag, (void)progress, (void)context;
    arena_alloc(arena, SIZE_MAX, 2);
    return STATUS_OK;
}

static void a_job_out_of_memory_gives_an_error(void **state)
{
    Diag diag;
    Job *job = job_start(*state, ask_for_too_much, NULL);
    assert_int_equal(job_finish(&diag, job, (Progress){0}, "waiting"), STATUS_NO_MEMORY);
    assert_string_equal(diag.message, "out of memory");
}

static Status run_until_stopped(Arena *arena, Diag *diag, Progress progress, void *was_stopped)
{
    (void)arena;
    while (progress_step(progress, diag, "running", 0, 0) == STATUS_OK)
        sched_yield();
    *(bool *)was_stopped = true;
    return STATUS_CANCELLED;
}

static bool cancel(void *context, const char *stage, int64_t done, int64_t total)
{
    (void)context, (void)stage, (void)done, (void)total;
    return false;
}

static void a_cancelled_job_ends_with_its_arena(void **state)
{
    bool was_stopped = false;
    Arena *owner = arena_create(*state);
    Job *job = job_start(owner, run_until_stopped, &was_stopped);
    assert_int_equal(job_finish(&(Diag){0}, job, (Progress){cancel}, "waiting"), STATUS_CANCELLED);
    arena_destroy(owner);
    assert_true(was_stopped);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_index_runs_once_in_every_loop),
        ARENA_TEST(all_workers_take_part),
        ARENA_TEST(a_job_out_of_memory_gives_an_error),
        ARENA_TEST(a_cancelled_job_ends_with_its_arena),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
