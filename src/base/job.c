#include "base/job.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

enum {
    NANOSECONDS_PER_SECOND = 1000000000,
    NANOSECONDS_PER_REPORT = 20000000,
};

struct Job {
    JobBody body;
    void *context;
    Arena *arena; /* the root of a tree of its own */
    Diag diag;
    Status status;
    pthread_t thread;
    bool is_running; /* until it has been joined */
    atomic_bool is_stopping;
};

static bool may_go_on(void *context, const char *stage, int64_t done, int64_t total)
{
    (void)stage, (void)done, (void)total;
    const Job *job = context;
    return !job->is_stopping;
}

static Status run_body(void *context)
{
    Job *job = context;
    return job->body(job->arena, &job->diag, (Progress){may_go_on, job}, job->context);
}

static void *run_thread(void *context)
{
    Job *job = context;
    job->status = arena_guard(job->arena, &job->diag, run_body, job);
    return NULL;
}

static void release_job(void *resource)
{
    Job *job = resource;
    job->is_stopping = true;
    if (job->is_running)
        pthread_join(job->thread, NULL);
    arena_destroy(job->arena);
}

Job *job_start(Arena *owner, JobBody body, void *context)
{
    Job *job = ARENA_NEW(owner, Job);
    job->body = body;
    job->context = context;
    arena_defer(owner, release_job, job);
    job->arena = arena_create_root();
    job->is_running = job->arena && pthread_create(&job->thread, NULL, run_thread, job) == 0;
    return job->is_running ? job : NULL;
}

static bool ends_before_next_report(const Job *job)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += NANOSECONDS_PER_REPORT;
    deadline.tv_sec += deadline.tv_nsec / NANOSECONDS_PER_SECOND;
    deadline.tv_nsec %= NANOSECONDS_PER_SECOND;
    return pthread_timedjoin_np(job->thread, NULL, &deadline) == 0;
}

Status job_finish(Diag *diag, Job *job, Progress progress, const char *stage)
{
    while (!ends_before_next_report(job))
        TRY(progress_step(progress, diag, stage, 0, 0));
    job->is_running = false;
    if (job->status != STATUS_OK)
        *diag = job->diag;
    return job->status;
}
