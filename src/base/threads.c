#include "base/threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
    MAX_THREADS = 256,
    CACHE_LINE = 64,
    /* Loops follow each other within microseconds, and waking a sleeper takes far longer. A thread that waits therefore
     * keeps looking for about a millisecond, and now and then offers its core to whoever else wants it. */
    LOOKS_BEFORE_SLEEP = 1 << 15,
    LOOKS_PER_YIELD = 1 << 7,
};

/* A stretch of a loop's indices. One worker starts on it, and the others help once theirs are done. */
typedef struct Share {
    _Alignas(CACHE_LINE) _Atomic int64_t next;
    int64_t end;
} Share;

typedef struct Worker {
    Threads *pool;
    pthread_t thread;
    int number;
} Worker;

struct Threads {
    /* The current loop. Workers read it only while they are counted in |busy| and |epoch| is odd. */
    _Atomic uint64_t epoch; /* grows when a loop opens and when it closes */
    void (*task)(void *context, int64_t index, int worker);
    void *context;
    Share *shares;
    int share_count;
    atomic_int busy, sleepers;
    atomic_bool stopping;

    _Alignas(CACHE_LINE) int count;
    Worker *workers;
    int started;    /* -1 until the first loop that needs workers */
    unsigned forks; /* |fork_count| when they were started */
    pthread_mutex_t lock;
    pthread_cond_t wakeup;
};

static atomic_uint fork_count; /* that led to this process */

static void count_fork(void)
{
    fork_count++;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

static void pause_briefly(unsigned look)
{
    if (look % LOOKS_PER_YIELD == LOOKS_PER_YIELD - 1)
        sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static void take_tasks(Threads *pool, int worker)
{
    int share_count = pool->share_count;
    for (int i = 0; i < share_count; i++) {
        Share *share = &pool->shares[(worker + i) % share_count];
        if (i > 0 && share->next >= share->end)
            continue;
        for (int64_t index = share->next++; index < share->end; index = share->next++)
            pool->task(pool->context, index, worker);
    }
}

static void await_change(Threads *pool, uint64_t seen)
{
    for (unsigned look = 0; look < LOOKS_BEFORE_SLEEP; look++) {
        if (pool->epoch != seen || pool->stopping)
            return;
        pause_briefly(look);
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
    if (pool->started >= 0 && pool->forks != fork_count)
        forget_workers(pool);
}

static void start_workers(Threads *pool)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pool->forks = fork_count;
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
    Threads *pool = arena_buffer(arena, sizeof *pool);
    *pool = (Threads){.count = count < MAX_THREADS ? count : MAX_THREADS};
    pool->workers = ARENA_ARRAY(arena, Worker, pool->count - 1);
    pool->shares = arena_buffer(arena, (size_t)pool->count * sizeof(Share));
    forget_workers(pool);
    arena_defer(arena, stop_workers, pool);
    return pool;
}

int threads_count(const Threads *threads)
{
    return threads ? threads->count : 1;
}

static void share_out(Threads *pool, int64_t count)
{
    int share_count = count < pool->count ? (int)count : pool->count;
    int64_t begin = 0;
    for (int i = 0; i < share_count; i++) {
        int64_t end = begin + count / share_count + (i < count % share_count);
        pool->shares[i] = (Share){begin, end};
        begin = end;
    }
    pool->share_count = share_count;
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
    share_out(threads, count);
    threads->task = task;
    threads->context = context;
    threads->epoch++;
    if (threads->sleepers)
        wake_sleepers(threads);
    take_tasks(threads, 0);

    /* A worker that arrives after this finds the loop closed, so a descheduled one holds nobody up. */
    threads->epoch++;
    for (unsigned look = 0; threads->busy; look++)
        pause_briefly(look);
}
