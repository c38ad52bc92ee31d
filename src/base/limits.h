/* Bounds on what a model may ask of us, each far above real models. docs/limits.md says what happens past them. */
#ifndef REFOLD_BASE_LIMITS_H
#define REFOLD_BASE_LIMITS_H

#include <stdint.h>

enum {
    MAX_RANK = 16,
    MAX_NESTING = 32,             /* bodies within bodies, function calls included */
    MAX_BODIES = 64,              /* of one node */
    MAX_EXPANDED_NODES = 2000000, /* nodes that all function calls together may expand to */
    MAX_CONTENTS = 64,            /* elements of a tensor whose contents are followed symbolically */
    MAX_DIM_TERMS = 32,           /* terms in one dim expression */
    MAX_DIM_DEPTH = 32,           /* divisions, minima and maxima within each other in one dim expression */
    MAX_VERIFY_TRIPS = 100000,    /* loop trips in one verification run */
    MAX_TRACE_EVENTS = 200000,    /* steps in the trace of one run */
};

#define MAX_SPARSE_BYTES ((size_t)1 << 27)  /* all sparse tensors of a model, with their zeros */
#define MAX_FOLD_BYTES ((int64_t)1 << 30)   /* results of one constant fold */
#define MAX_FOLD_WORK ((int64_t)1 << 32)    /* multiply-adds of one constant fold */
#define MAX_VERIFY_BYTES ((int64_t)8 << 30) /* live values of one verification run */

#endif
