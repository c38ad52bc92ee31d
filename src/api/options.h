/* The options of a context. Those that name parts of a model stay text until there is a model; see requests.h. */
#ifndef REFOLD_API_OPTIONS_H
#define REFOLD_API_OPTIONS_H

#include "passes/passes.h"
#include "verify/inputs.h"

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

typedef struct Options {
    Arena *arena;
    DeviceChoice device;
    int threads, repeat; /* 0 when not given */
    int64_t growth_budget;
    bool no_verify, exact, strict, trust_dim_names, explain, freeze_initializers, profile, graph;
    const char *report_path, *output_folder;
    Strings rules, skipped_rules, kept_nodes, kept_outputs;
    Strings input_shapes, dims, test_shapes, input_files;
    GivenInputs inputs;
} Options;

Options options_default(Arena *arena);
Status options_set(Options *options, Diag *diag, const char *name, const char *value);

/* The rules that the options leave, in their usual order. */
RuleList options_rules(Arena *arena, const Options *options);

/* Accepts digits alone, up to |highest|. */
bool parse_count(const char *text, int64_t highest, int64_t *count);

/* The parts of |list| between commas; none when it is empty. */
Strings split_list(Arena *arena, const char *list);

#endif
