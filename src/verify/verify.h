/* Runs two models on the same inputs and tells whether they compute the same. */
#ifndef REFOLD_VERIFY_VERIFY_H
#define REFOLD_VERIFY_VERIFY_H

#include "inputs/inputs.h"
#include "passes/result.h"
#include "verify/result.h"
#include "verify/samples.h"

typedef struct VerifyOptions {
    /* The CPU always runs: it decides which inputs are valid, and each device is compared with it. */
    Backend *const *devices;
    int device_count;
    /* Called for each device once it is certain that trials will run, before the CPU's first. May be NULL. */
    void (*prepare_device)(Backend *device);
    /* A device that fails, or that disagrees with the CPU on the first model, is then set aside with a note. */
    bool devices_are_optional;
    Threads *threads; /* may be NULL */
    GivenInputs given;
    bool trust_dim_names; /* input dims that share a name always get one size */
    DType float_type;     /* that the second model was converted to, whose tolerance then applies; or unknown */
    bool strict;          /* a proof that a node is unreachable holds for dims past 31 bits too */
    /* For a second model whose batch is dynamic: by input of the first, the axis of its batch or -1, and the size that
     * it has there. Only outputs are then compared, sample by sample. */
    const int *batch_axes;
    int64_t batch_size;
    /* Set when the passes made the second model from the first. A name that both have then denotes the same tensor, and
     * unless rounding changed they must agree bit for bit. With NULL, the outputs decide, within a tolerance. */
    const PassResult *passes;
    Samples *samples; /* gets each set of inputs on which the outputs agreed; may be NULL */
    Progress progress;
} VerifyOptions;

/* Changes that the user asked for in the interface must have been made to |first| too. That the models differ or cannot
 * be compared is a verdict; a failed Status means missing weights, bad |given| inputs, a failed device that is not
 * optional, or cancellation. |result| lives in |arena| and does not refer to the models. Overwrites the metas of both.
 */
Status verify_models(Arena *arena, Diag *diag, Model *first, Model *second, const VerifyOptions *options,
                     VerifyResult *result);

#endif
