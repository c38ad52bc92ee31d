/* Does once for each input shape whatever does not depend on the inputs' elements. A plan is a shorter schedule for the
 * same machine, so steps whose shapes only a run can tell stay in it as they were. */
#ifndef REFOLD_EXEC_PLAN_H
#define REFOLD_EXEC_PLAN_H

#include "exec/machine.h"

typedef struct Planner Planner;

/* It lasts as long as the machine's store, and keeps its weight caches in the steps of |schedule|. */
Planner *planner_create(Machine *machine, Schedule *schedule);

/* Finds or makes the plan for |inputs| and gives the machine the values that it holds ready. |arguments| are the inputs
 * as references, and some may be exchanged. */
Status planner_prepare(Planner *planner, const Datum *inputs, Live **arguments, const Schedule **out);

#endif
