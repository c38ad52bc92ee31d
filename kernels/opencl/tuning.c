#include "kernels/opencl/tuning.h"

#include <math.h>

#include "base/clock.h"
#include "kernels/opencl/cache.h"

enum {
    BUDGET_MS = 5000, /* for all contests of an open device, with their compilations */
    SAMPLE_MS = 2,    /* a timing repeats its launch until it takes about this long */
    MOST_REPEATS = 16,
    SAMPLES = 2,
};

static Status drain(const Job *job)
{
    return driver_call(job->device->driver, job->diag, device_drain(job->device));
}

/* For each of that many launches, or infinity if they fail. Only cancelling them ends the job. */
static double time_launches(Job *job, const Contest *contest, int candidate, int times)
{
    Diag unheard;
    bool groups_too_large = false;
    Job trial = job_begin_step(job);
    trial.diag = &unheard;
    trial.groups_too_large = &groups_too_large;
    double start = now_ms();
    contest->queue(&trial, contest->context, candidate, times);
    Status drained = trial.status == STATUS_CANCELLED ? STATUS_CANCELLED : drain(&trial);
    double elapsed = now_ms() - start;
    Status queued = job_end(&trial);
    if (drained == STATUS_CANCELLED)
        job->status = FAIL(job->diag, STATUS_CANCELLED, "interrupted");
    return queued == STATUS_OK && drained == STATUS_OK ? elapsed / times : INFINITY;
}

/* The first launch compiles, and the second tells how many make a sample. */
static double time_candidate(Job *job, const Contest *contest, int candidate)
{
    if (isinf(time_launches(job, contest, candidate, 1)))
        return INFINITY;
    double best = time_launches(job, contest, candidate, 1);
    int times = (int)fmin(SAMPLE_MS / best, MOST_REPEATS);
    for (int sample = 0; times > 0 && sample < SAMPLES; sample++)
        best = fmin(best, time_launches(job, contest, candidate, times));
    return best;
}

/* Returns whether the result is final. A contest that the budget cuts short is left to a later run, unless it had the
 * whole budget to itself. */
static bool hold_contest(Job *job, const Contest *contest, uint8_t *winner)
{
    Tuning *tuning = &job->device->tuning;
    bool is_first = tuning->spent_ms == 0;
    double best = INFINITY;
    int candidate = 0;
    for (; candidate < contest->candidates && tuning->spent_ms < BUDGET_MS && job_is_live(job); candidate++) {
        double start = now_ms();
        double time = time_candidate(job, contest, candidate);
        tuning->spent_ms += now_ms() - start;
        if (time < best) {
            best = time;
            *winner = (uint8_t)candidate;
        }
    }
    return job_is_live(job) && !isinf(best) && (candidate == contest->candidates || is_first);
}

static bool load_winner(Job *job, const char *folder, const char *key, const Contest *contest, uint8_t *winner)
{
    MappedFile entry;
    if (!cache_load(job->scratch, folder, key, &entry) || entry.size != 1 || entry.bytes[0] >= contest->candidates)
        return false;
    *winner = entry.bytes[0];
    return true;
}

static uint8_t find_winner(Job *job, const Contest *contest)
{
    const Device *device = job->device;
    const char *folder = device->cache_folder ? path_join(job->scratch, device->cache_folder, "tiles") : NULL;
    const char *key = arena_printf(job->scratch, "%s\n%s", device->identity, contest->description);
    uint8_t winner = 0;
    if ((folder && load_winner(job, folder, key, contest, &winner)) || device->tuning.spent_ms >= BUDGET_MS)
        return winner;
    job->status = drain(job); /* so that a failure of earlier work is not taken for a candidate's */
    if (hold_contest(job, contest, &winner) && folder)
        cache_store(job->scratch, folder, key, &winner, sizeof winner);
    return winner;
}

int fastest_candidate(Job *job, const Contest *contest)
{
    Device *device = job->device;
    const uint8_t *known = name_map_get(&device->tuning.winners, contest->description);
    if (known)
        return *known;
    uint8_t winner = find_winner(job, contest);
    if (!job_is_live(job))
        return 0;
    name_map_set(device->arena, &device->tuning.winners, arena_strdup(device->arena, contest->description),
                 arena_copy(device->arena, &winner, sizeof winner));
    return winner;
}
