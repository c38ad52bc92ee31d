/* Makes a fixed batch dynamic: at any batch, each sample gets what the model gave that sample. */
#ifndef REFOLD_REWRITES_EDIT_BATCH_BATCH_H
#define REFOLD_REWRITES_EDIT_BATCH_BATCH_H

#include "passes/passes.h"

#define BATCH_NAME "batch"

enum {
    NO_AXIS = -1
};

/* Where the inputs have their batch, and the size that the graph was made for. */
typedef struct BatchInputs {
    int *axes; /* by input; NO_AXIS for one that all samples share */
    int64_t size;
    const char *name; /* of the dynamic dim */
} BatchInputs;

/* The axis whose dim is named as the batch, or NO_AXIS. */
int batch_named_axis(const Declared *declared);

/* That axis, or else the first. NO_AXIS for an input that has none, or has a default. */
int batch_usual_axis(const Value *input);

/* Completes |batch|, whose axes are set, and fixes those dims of the inputs at its size. Overwrites the metas. */
Status batch_fix_inputs(Diag *diag, Model *model, BatchInputs *batch);

/* For a model that batch_fix_inputs() has seen. It is folded before and on the way, of which |result| tells, and must
 * be folded again. STATUS_UNSUPPORTED names the node that stands in the way; the model is then good for nothing. */
Status batch_make_dynamic(Arena *arena, Diag *diag, Model *model, const BatchInputs *batch, const PassOptions *folding,
                          PassResult *result);

/* Adds what batch_make_dynamic() told to what the later folding did. */
void batch_add_result(Arena *arena, PassResult *result, const PassResult *earlier, RuleList rules);

#endif
