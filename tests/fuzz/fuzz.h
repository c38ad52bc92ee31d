/* What the fuzz targets share. Each is a libFuzzer target under REFOLD_FUZZ, and otherwise replays files. */
#ifndef REFOLD_TESTS_FUZZ_FUZZ_H
#define REFOLD_TESTS_FUZZ_FUZZ_H

#include <protobuf-c/protobuf-c.h>

#include "formats/format.h"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);
// NOLINTEND(readability-identifier-naming)

enum {
    BYTEWISE_SHARE = 5 /* one mutation in this many ignores the structure */
};

/* One input, with an arena whose allocations may fail. */
typedef struct Trial {
    Arena *arena;
    Diag diag;
    const uint8_t *bytes;
    size_t size;
    const char *folder; /* for its files; NULL until it needs one */
} Trial;

/* Returns what libFuzzer expects. |body| may fail; a finding aborts. */
int trial_run(Status (*body)(Trial *trial), const uint8_t *bytes, size_t size);

/* Loads the model at |path|, or with NULL the trial's bytes, and checks, rewrites, saves, reloads and runs it. */
Status trial_exercise(Trial *trial, const char *path);

/* The bytes are a Paddle program to be named |name|. It gets the seed's parameters if they fit, and else none. */
Status trial_exercise_program(Trial *trial, const char *name);

/* The bytes are the parameters of the seed program. */
Status trial_exercise_parameters(Trial *trial);

/* Changes fields of a message, which gets far deeper than changing its bytes. Now and then it does that too. */
size_t mutate_message(const ProtobufCMessageDescriptor *type, uint8_t *bytes, size_t size, size_t capacity,
                      unsigned seed);

/* A number at which sizes, axes and indices tend to go wrong. */
int64_t awkward_number(uint64_t choice);

#endif
