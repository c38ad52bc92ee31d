/* One model on one backend, run again and again under changing watchers. */
#ifndef REFOLD_INPUTS_RUNNER_H
#define REFOLD_INPUTS_RUNNER_H

#include "exec/exec.h"

typedef struct Watcher {
    void (*start)(void *context); /* before each attempt at the run */
    ExecHooks hooks;              /* none is called without an |interest| that asks for it */
    /* Fills the outputs of an opaque, random or kernel-less node with data that outlasts the run. */
    Status (*stand_in)(void *context, const Node *node, const Datum *inputs, Datum *outputs);
    double max_work; /* 0 for no limit */
} Watcher;

typedef struct Runner {
    const Model *model;
    bool on_device;
    Executor *executor;
    bool *reached; /* by node id, over all runs */
    /* Of the last run: the nodes begun, and on the CPU a repeatable estimate of its cost, in about nanoseconds. */
    int64_t steps;
    double work;
    /* Kinds of which some node had no kernel. Such nodes are evaluated here, and stood in for where that fails. */
    bool doubtful[OP_COUNT];
    const Watcher *watcher; /* of the run in progress */
    Diag *diag;
} Runner;

/* |options| gives the device, the threads, the progress callback and perhaps a lower limit on memory. */
Runner *runner_create(Arena *arena, const Model *model, ExecOptions options);

/* As executor_run(). The outputs are put in |results|. */
Status runner_run(Runner *runner, Arena *results, Diag *diag, const Watcher *watcher, const Datum *inputs,
                  Datum **outputs);

/* Whether that status ends the whole verification, rather than telling something about a model. */
static inline bool status_is_fatal(Status status)
{
    return status == STATUS_NO_MEMORY || status == STATUS_DEVICE || status == STATUS_CANCELLED || status == STATUS_IO;
}

#endif
