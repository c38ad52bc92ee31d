/* Holds symbolic inference against execution. */
#ifndef REFOLD_TESTS_SUPPORT_PREDICTIONS_H
#define REFOLD_TESTS_SUPPORT_PREDICTIONS_H

#include "exec/exec.h"
#include "infer/analysis.h"

/* Runs the analysed model on |inputs|, and sets |ran| if it accepts them without breaking an assumption. Then fails
 * if a meta contradicts the type, the shape or the elements that its value had, or if the analysis rejected a node
 * that ran. A symbol takes its value from the first place where it stands alone. Adds to |checked| the number of dims
 * and elements that could be evaluated. */
Status check_predictions(Arena *arena, Diag *diag, const Analysis *analysis, const Datum *inputs, bool *ran,
                         int64_t *checked);

#endif
