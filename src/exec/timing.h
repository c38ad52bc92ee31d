/* Where the time of a run goes: in sum for each type of operator, and step by step. */
#ifndef REFOLD_EXEC_TIMING_H
#define REFOLD_EXEC_TIMING_H

#include "exec/machine.h"

/* In seconds, on a clock that never goes back. */
double timing_now(void);

/* Adds an operation that has just ended to the machine's stats. */
void timing_record(Machine *machine, const Operation *operation, double start);

#endif
