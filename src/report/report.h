/* The result of one command as plain data, and its three views. Strings may quote a model; the views escape them. */
#ifndef REFOLD_REPORT_REPORT_H
#define REFOLD_REPORT_REPORT_H

#include "check/result.h"
#include "graph/census.h"
#include "passes/result.h"
#include "verify/result.h"

typedef enum ReportKind {
    REPORT_OPTIMIZE,
    REPORT_VERIFY,
    REPORT_CHECK,
    REPORT_INSPECT,
    REPORT_RUN,
    REPORT_DEVICES,
    REPORT_RULES,
} ReportKind;

typedef struct ModelSummary {
    const char *path, *format, *description;
    int64_t bytes;
    Census census;
} ModelSummary;

/* An input or an output of a model. */
typedef struct Port {
    const char *name;
    Declared type;
    bool has_default;
} Port;

typedef VECTOR(Port) Ports;

typedef struct InspectReport {
    Ports inputs, outputs;
    const char *graph; /* lines that are escaped already, or NULL */
} InspectReport;

typedef struct RunValue {
    const char *name;
    Tensor tensor; /* an input's has no data */
    bool seeded;
    const char *file; /* where an output was saved, or NULL */
} RunValue;

typedef VECTOR(RunValue) RunValues;

typedef struct ProfileRow {
    const char *type;
    int64_t calls;
    double ms;
} ProfileRow;

typedef struct RunReport {
    BackendReport backend; /* without what concerns a comparison */
    RunValues inputs, outputs;
    int repeat; /* timed runs after the first */
    double first_ms, median_ms, min_ms;
    bool profiled;
    VECTOR(ProfileRow) profile; /* of the last run, slowest first */
} RunReport;

typedef struct DeviceRow {
    const char *name, *platform, *driver, *type;
    int compute_units;
    int64_t memory_bytes;
} DeviceRow;

typedef struct RuleRow {
    const char *name, *summary;
    bool exact;
} RuleRow;

/* Each kind fills in its own parts, and leaves the others zeroed. */
typedef struct Report {
    ReportKind kind;
    ModelSummary first, second; /* the model, and the result or the model it is compared with */
    PassResult passes;
    bool explains, saved;
    Strings unused_files; /* that the model at OUT needed before the save, and no longer does */
    VerifyResult verification;
    CheckResult check;
    InspectReport inspection;
    RunReport run;
    VECTOR(DeviceRow) devices;
    VECTOR(RuleRow) rules; /* for optimize, those that were tried */
} Report;

void report_print_text(Text *text, const Report *report, bool color);

/* Fails only for lack of memory. */
Status report_print_json(Text *text, Diag *diag, const Report *report);

/* One self-contained page, for REPORT_OPTIMIZE. */
void report_print_html(Text *text, const Report *report);

#endif
