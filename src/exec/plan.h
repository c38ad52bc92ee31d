/* Settles what runs have in common: the steps, their fusions and lifetimes, and where packed weights are kept. One plan
 * serves inputs of every size. */
#ifndef REFOLD_EXEC_PLAN_H
#define REFOLD_EXEC_PLAN_H

#include "exec/machine.h"

typedef struct Planner Planner;

/* Lives in the machine's arena. */
Planner *planner_create(Machine *machine, Schedule *schedule);

/* Gives the steps to run on |arguments|, which were made from |inputs|, and loads the machine with what was computed
 * ahead. It may exchange an argument for one that it has kept. */
Status planner_prepare(Planner *planner, const Datum *inputs, Live **arguments, const Schedule **out);

#endif
