#include "base/threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

enum {
    MAX_THREADS = 256,
    /* Loops follow each other within microseconds, and waking a sleeper takes far longer. */
    LOOKS_BEFORE_SLEEP = 500,
};

typedef struct Worker {
    Threads *pool;
    pthread_t thread;
    int number;
} Worker;

struct Threads {
    int count;
    Worker *workers;
    int started;   /* -1 until the first loop that needs workers */
    pid_t process; /* in which they were started */

    /* The current loop. Workers read it only while they are counted in |busy| and |epoch| is odd. */
    void (*task)(void *context, int64_t index, int worker);
    void *context;
    int64_t task_count;
    _Atomic int64_t next_index;

    _Atomic uint64_t epoch; /* grows when a loop opens and when it closes */
    atomic_int busy, sleepers;
    atomic_bool stopping;
    pthread_mutex_t lock;
    pthread_cond_t wakeup;
};

static void take_tasks(Threads *pool, int worker)
{
    for (int64_t index = pool->next_index++; index < pool->task_count; index = pool->next_index++)
        pool->task(pool->context, index, worker);
}

static void await_change(Threads *pool, uint64_t seen)
{
    for (int look = 0; look < LOOKS_BEFORE_SLEEP; look++) {
        if (pool->epoch != seen || pool->stopping)
            return;
        sched_yield();
    }
    pthread_mutex_lock(&pool->lock);
    pool->sleepers++;
    while (pool->epoch == seen && !pool->stopping)
        pthread_cond_wait(&pool->wakeup, &pool->lock);
    pool->sleepers--;
    pthread_mutex_unlock(&pool->lock);
}

static void *work(void *argument)
{
    const Worker *self = argument;
    Threads *pool = self->pool;
    while (!pool->stopping) {
        uint64_t epoch = pool->epoch;
        if (epoch % 2) {
            pool->busy++;
            if (pool->epoch == epoch)
                take_tasks(pool, self->number);
            pool->busy--;
        }
        await_change(pool, epoch);
    }
    return NULL;
}

static void wake_sleepers(Threads *pool)
{
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&pool->wakeup);
    pthread_mutex_unlock(&pool->lock);
}

static void forget_workers(Threads *pool)
{
    pool->started = -1;
    pool->busy = 0;
    pool->sleepers = 0;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wakeup, NULL);
}

/* A forked process has none of the workers, and may have their lock in any state. */
static void notice_fork(Threads *pool)
{
    if (pool->started >= 0 && pool->process != getpid())
        forget_workers(pool);
}

static void start_workers(Threads *pool)
{
    pool->process = getpid();
    for (pool->started = 0; pool->started < pool->count - 1; pool->started++) {
        Worker *worker = &pool->workers[pool->started];
        *worker = (Worker){.pool = pool, .number = pool->started + 1};
        if (pthread_create(&worker->thread, NULL, work, worker) != 0)
            return;
    }
}

static void stop_workers(void *resource)
{
    Threads *pool = resource;
    notice_fork(pool);
    pool->stopping = true;
    wake_sleepers(pool);
    for (int i = 0; i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_cond_destroy(&pool->wakeup);
    pthread_mutex_destroy(&pool->lock);
}

static int usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

Threads *threads_create(Arena *arena, int count)
{
    if (count <= 0)
        count = usable_cores();
    Threads *pool = ARENA_NEW(arena, Threads);
    pool->count = count < MAX_THREADS ? count : MAX_THREADS;
    pool->workers = ARENA_ARRAY(arena, Worker, pool->count - 1);
    forget_workers(pool);
    arena_defer(arena, stop_workers, pool);
    return pool;
}

int threads_count(const Threads *threads)
{
    return threads ? threads->count : 1;
}

void threads_for(Threads *threads, int64_t count, void (*task)(void *context, int64_t index, int worker), void *context)
{
    if (threads_count(threads) == 1 || count <= 1) {
        for (int64_t index = 0; index < count; index++)
            task(context, index, 0);
        return;
    }
    notice_fork(threads);
    if (threads->started < 0)
        start_workers(threads);
    threads->task = task;
    threads->context = context;
    threads->task_count = count;
    threads->next_index = 0;
    threads->epoch++;
    if (threads->sleepers)
        wake_sleepers(threads);
    take_tasks(threads, 0);

    /* A worker that arrives after this finds the loop closed, so a descheduled one holds nobody up. */
    threads->epoch++;
    while (threads->busy)
        sched_yield();
}
