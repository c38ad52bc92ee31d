/* Paddle's default predictor miscomputes, or throws on, some valid programs. A result is kept clear of those. */
#ifndef REFOLD_FORMATS_PADDLE_FAULTS_FAULTS_H
#define REFOLD_FORMATS_PADDLE_FAULTS_FAULTS_H

#include "formats/paddle/file/program.h"

/* Changes |program|, but not what it computes, so that no known fault strikes it. Operators that this adds are guards.
 * |taken| has names that no new variable may get. */
void avoid_faults(Arena *arena, PaddleProgram *program, const NameMap *taken);

/* A guard does nothing that the program needs, and must stay all the same. */
bool is_guard(const OpRecord *record);

#endif
