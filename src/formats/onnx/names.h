/* Making up names that nothing in a model has. */
#ifndef REFOLD_FORMATS_ONNX_NAMES_H
#define REFOLD_FORMATS_ONNX_NAMES_H

#include "formats/onnx/records.h"
#include "graph/graph.h"

/* Start one as (NamePool){.arena = arena, .model = model}. It costs nothing until it is first used. */
typedef struct NamePool {
    Arena *arena;
    const Model *model;
    NameMap taken;
    uint64_t serial;
} NamePool;

/* |stem|, which is borrowed, or else |stem| with a number in |results|. It differs from the names in the model's file,
 * from those in its graph at the first call, and from earlier results. */
const char *name_pool_take(NamePool *pool, Arena *results, const char *stem);

#endif
