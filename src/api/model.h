/* A model handle: where the model comes from, and its graph for as long as that can be used again. */
#ifndef REFOLD_API_MODEL_H
#define REFOLD_API_MODEL_H

#include "api/call.h"
#include "base/file.h"

typedef struct ModelLocation {
    const char *path; /* NULL for a model in memory */
    const void *bytes;
    size_t size;
} ModelLocation;

struct refold_model {
    refold_context *context;
    Arena *arena;
    ModelLocation location;
    Arena *location_arena; /* holds what |location| points to, apart from the caller's bytes */
    FileStamps files;      /* as first read, in |location_arena|; every later read must find the same */
    const char *main_file; /* the one of them that names the others */
    Arena *saved_arena;    /* holds the result of refold_save_memory() */

    Model *graph; /* NULL until needed; the rest goes with its arena */
    Arena *graph_arena;
    bool is_frozen, is_spent; /* loaded with freeze_initializers; perhaps no longer what |location| holds */
    struct Runner *runner;
};

Status location_load(const Call *call, Arena *arena, const ModelLocation *location, Model **model);

/* The model as it is stored. It lasts until the next of these three functions is called on |handle|. */
Status handle_read(const Call *call, refold_model *handle, Model **model);

/* The model with the changes to its interface that the options ask for, which the caller may change further. */
Status handle_take(const Call *call, refold_model *handle, Model **model);
void handle_unload(refold_model *handle);

/* Makes |handle| stand for |location|, which lives in |arena|, a child of the handle's. Does not allocate. */
void handle_replace(refold_model *handle, Arena *arena, ModelLocation location);

#endif
