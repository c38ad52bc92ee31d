/* The options of a context. Those that name parts of a model stay text until there is a model; see requests.h. */
#ifndef REFOLD_API_OPTIONS_H
#define REFOLD_API_OPTIONS_H

#include "inputs/inputs.h"
#include "passes/passes.h"

typedef enum DeviceKind {
    DEVICE_DEFAULT,
    DEVICE_CPU,
    DEVICE_OPENCL,
    DEVICE_ALL
} DeviceKind;

typedef struct DeviceChoice {
    DeviceKind kind;
    int index; /* among the OpenCL devices */
} DeviceChoice;

/* What else fails a command. */
typedef enum FailOn {
    FAIL_ON_PARTIAL = 1,
    FAIL_ON_WARNING = 2,
} FailOn;

/* What each kind of option holds. One that was not given is zero, but a number of bytes is -1. */
#define HOLDS_FLAG bool
#define HOLDS_PATH const char *
#define HOLDS_NAMES Strings
#define HOLDS_RULES Strings
#define HOLDS_SHAPES Strings  /* each NAME:DIMS */
#define HOLDS_SIZES Strings   /* each NAME=SIZE */
#define HOLDS_FILES Strings   /* each NAME=FILE */
#define HOLDS_RENAMES Strings /* each OLD=NEW */
#define HOLDS_OPSET int
#define HOLDS_RANK int
#define HOLDS_FLOAT_TYPE DType
#define HOLDS_FAILURES unsigned /* of FailOn */
#define HOLDS_BYTES int64_t
#define HOLDS_DEVICE DeviceChoice
#define HOLDS_THREADS int
#define HOLDS_REPEATS int

typedef struct Options {
    Arena *arena;
#define OPTION(field, name, kind, ...) HOLDS_##kind field;
#include "api/options.def"
    GivenInputs inputs;
} Options;

Options options_default(Arena *arena);
Status options_set(Options *options, Diag *diag, const char *name, const char *value);

/* Fails when --fail-on was given, but not with the value that the command has a use for. */
Status options_check_fail_on(const Options *options, Diag *diag, FailOn usable);

/* The rules that the options leave, in their usual order. */
RuleList options_rules(Arena *arena, const Options *options);

/* Accepts digits alone, up to |highest|. */
bool parse_count(const char *text, int64_t highest, int64_t *count);

/* The parts of |list| between commas; none when it is empty. */
Strings split_list(Arena *arena, const char *list);

#endif
