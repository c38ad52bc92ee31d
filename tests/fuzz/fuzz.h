/* What the fuzz targets share. Each is a libFuzzer target under REFOLD_FUZZ, and otherwise replays files. */
#ifndef REFOLD_TESTS_FUZZ_FUZZ_H
#define REFOLD_TESTS_FUZZ_FUZZ_H

#include <protobuf-c/protobuf-c.h>

#include "base/file.h"
#include "formats/format.h"
#include "formats/paddle/file/program.h"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *host, size_t host_size, const uint8_t *donor, size_t donor_size,
                                 uint8_t *result, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);
// NOLINTEND(readability-identifier-naming)

enum {
    BYTEWISE_SHARE = 10 /* one mutation in this many ignores the structure */
};

/* One input, with an arena whose allocations may fail. */
typedef struct FuzzCase {
    Arena *arena;
    Diag diag;
    const uint8_t *bytes;
    size_t size;
    const char *folder; /* for its files; NULL until it needs one */
} FuzzCase;

/* Returns what libFuzzer expects. |body| may fail; a finding aborts. */
int fuzz_run(Status (*body)(FuzzCase *fuzz), const uint8_t *bytes, size_t size);

/* Loads the model at |path|, or with NULL the case's bytes, and checks, converts, folds, saves and runs it. */
Status fuzz_exercise(FuzzCase *fuzz, const char *path);

/* Converts that model in a way that its bytes choose. Returns the result's path, or NULL when it was refused. */
const char *fuzz_convert(FuzzCase *fuzz, const char *path, bool may_run);

/* A tensor of that type, whose dynamic dims depend on the case. False for a large one, and for other kinds of type. */
bool fuzz_make_tensor(FuzzCase *fuzz, const Declared *declared, Tensor *tensor);

/* In a folder of the case's own. */
const char *fuzz_path(FuzzCase *fuzz, const char *name);

/* Returns the file's path. */
const char *fuzz_write_file(FuzzCase *fuzz, const char *name, const void *bytes, size_t size);

/* The bytes are a Paddle program. It gets made-up parameters that fit it, unless they would be large. */
Status fuzz_exercise_program(FuzzCase *fuzz, ProgramFormat format);

/* Changes fields of a message, which gets far deeper than changing its bytes. Now and then it does that too. */
size_t mutate_message(const ProtobufCMessageDescriptor *type, uint8_t *bytes, size_t size, size_t capacity,
                      unsigned seed);

/* Gives a part of |host| something that a part of the same type has in |donor|. Returns 0 when it cannot. */
size_t graft_message(const ProtobufCMessageDescriptor *type, MappedFile host, MappedFile donor, uint8_t *result,
                     size_t capacity, unsigned seed);

/* A number at which sizes, axes and indices tend to go wrong. */
int64_t awkward_number(uint64_t choice);

#endif
