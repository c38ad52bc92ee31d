/* Dim names that are formulas over other names, as exporters write them: "past + seq", "floor(height/2) - 1". */
#ifndef REFOLD_REWRITES_EDIT_DIM_FORMULA_H
#define REFOLD_REWRITES_EDIT_DIM_FORMULA_H

#include <stdbool.h>
#include <stdint.h>

#include "base/map.h"

/* |sizes| maps names to int64_t. False unless |formula| uses some of them and no others, and comes to a size. */
bool dim_formula_evaluate(const char *formula, const NameMap *sizes, int64_t *size);

#endif
