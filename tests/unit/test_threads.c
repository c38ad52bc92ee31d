/* The pool of worker threads. */
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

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

static void a_forked_process_gets_workers_of_its_own(void **state)
{
#if defined(__SANITIZE_THREAD__) || defined(EMULATED)
    skip_because("ThreadSanitizer and qemu cannot start threads after a fork");
#endif
    Arena *arena = arena_create(*state);
    Threads *threads = threads_create(arena, WORKERS);
    atomic_int arrived = 0;
    threads_for(threads, WORKERS, wait_for_all, &arrived);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        arrived = 0;
        threads_for(threads, WORKERS, wait_for_all, &arrived);
        arena_destroy(arena);
        _exit(0);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(every_index_runs_once_in_every_loop),
        ARENA_TEST(all_workers_take_part),
        ARENA_TEST(a_forked_process_gets_workers_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
