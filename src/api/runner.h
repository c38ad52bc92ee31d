/* The executor that stays with a model from run to run, and the inputs and outputs of those runs. */
#ifndef REFOLD_API_RUNNER_H
#define REFOLD_API_RUNNER_H

#include "api/model.h"

typedef struct Runner {
    Arena *arena;
    Arena *step_arena;  /* describes the outputs of the last refold_step() */
    const Model *model; /* as it is stored; the executor has a specialized copy */
    Executor *executor; /* NULL when it has to be made anew */
    const char *device_name;

    /* The options that it was made for. */
    DeviceChoice device;
    int threads;
    bool profile, trace;

    Progress progress; /* of the current call */
} Runner;

/* What one run needs. The arrays are parallel to the main graph's, and are in the call's scratch memory. */
typedef struct Execution {
    Runner *runner;
    GivenInputs given;
    Datum *inputs, *outputs;
} Execution;

/* Readies the call's model, and checks the inputs that the options give, or seeds them. */
Status execution_prepare(const Call *call, Execution *execution);

/* Each output's data is a movable buffer of |results|. */
Status execution_run(const Call *call, const Execution *execution, Arena *results);

/* A sequence gives one for each of its tensors. The list and the names are in |arena|. */
RunValues execution_outputs(Arena *arena, const Execution *execution);

/* They borrow from |values|. */
refold_tensor *public_tensors(Arena *arena, const RunValues *values);

/* Drops what a call that ended with |status| may have left unfit for the next. */
void runner_recover(refold_model *handle, refold_status status);

#endif
