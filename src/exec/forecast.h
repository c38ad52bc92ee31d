/* What the shapes of the inputs settle before a run: the shapes of most values, and the elements of those that are made
 * from shapes and constants alone. When sizes change, only what depends on them is worked out again. */
#ifndef REFOLD_EXEC_FORECAST_H
#define REFOLD_EXEC_FORECAST_H

#include "exec/machine.h"

/* How much of a value is known before the run. Each level includes those before it. */
typedef enum Knowledge {
    KNOWS_NOTHING,
    KNOWS_SHAPE,
    KNOWS_ELEMENTS,
    KNOWS_FOR_EVERY_SIZE,
} Knowledge;

typedef struct Forecast {
    Machine *machine;
    const Schedule *whole;

    /* By value. */
    Knowledge *knowledge;
    Tensor **shapes; /* NULL where unknown; each keeps its address */
    bool *is_kept;   /* the machine holds its elements from run to run */

    /* By step of |whole|. */
    Knowledge *step_knowledge; /* of its outputs. From KNOWS_ELEMENTS on, a run leaves the step out. */
    Prepared *prepared;
    bool *is_stale;

    size_t *step_of;              /* by node of the main graph, counting from 1; else 0 */
    VECTOR(const Step *) resized; /* those that a run needs, and whose shapes the last update inferred */
    bool is_complete;             /* it has been updated once */
    Arena *arena, *step_arena;
} Forecast;

/* |arguments| are those of the main graph, and |inputs| tells which were given. The others are taken as constants. */
Forecast *forecast_create(Arena *arena, Machine *machine, const Schedule *whole, const Datum *inputs,
                          Live *const *arguments);

/* Brings it up to date with the shapes of |arguments|. It fails as the run would, when a node rejects them. */
Status forecast_update(Forecast *forecast, Live *const *arguments);

/* Gives up the elements that the machine holds for it. */
void forecast_release(Forecast *forecast);

#endif
