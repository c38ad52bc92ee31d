/* Where the time of a run goes: in sum for each type of operator, and step by step. */
#ifndef REFOLD_EXEC_TIMING_H
#define REFOLD_EXEC_TIMING_H

#include "exec/machine.h"

/* Adds an operation that has just ended to the machine's stats. It started at that time of now_ms(). */
void timing_record(Machine *machine, const Operation *operation, double start_ms);

#endif
