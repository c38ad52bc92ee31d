/* Figures and phrases that more than one view derives from a report. Strings live in |arena|, and are not escaped. */
#ifndef REFOLD_REPORT_DIGEST_H
#define REFOLD_REPORT_DIGEST_H

#include "report/report.h"

typedef struct CountChange {
    const char *name;
    int64_t before, after;
} CountChange;

typedef VECTOR(CountChange) CountChanges;

/* Each operator type of either model; the largest reductions come first. */
CountChanges digest_operators(Arena *arena, const Report *report);

/* Nodes, views and shape arithmetic. */
CountChanges digest_totals(Arena *arena, const Report *report);

/* Nodes of one type that stayed for one reason. */
typedef struct RemainderGroup {
    const char *type, *reason;
    Strings nodes;
} RemainderGroup;

typedef VECTOR(RemainderGroup *) RemainderGroups;

/* In order of first appearance. */
RemainderGroups digest_remainders(Arena *arena, const Remainder *remainders, size_t count);

const char *verdict_name(Verdict verdict);
const char *severity_name(Severity severity);

/* "" or "s". */
const char *plural(int64_t count);
/* "174.5 KiB" */
const char *phrase_bytes(Arena *arena, int64_t bytes);
/* "-56%", or "" when there is no change. */
const char *phrase_change(Arena *arena, int64_t before, int64_t after);
/* "CPU", or "OpenCL (its name)". */
const char *phrase_device(Arena *arena, const BackendReport *backend);
/* "80 nodes ran on the device, none fell back to the CPU" */
const char *phrase_placement(Arena *arena, const BackendReport *backend);

/* What verification found, as labelled lines. */
typedef struct Fact {
    const char *label, *text;
} Fact;

typedef VECTOR(Fact) Facts;

/* Lists the sizes of at most |max_trials| sets of inputs. */
Facts digest_verification(Arena *arena, const VerifyResult *result, size_t max_trials);

/* "ONNX, IR 8, opset 17 became ONNX, IR 7, opset 13", or NULL when the format and its version stayed. */
const char *phrase_conversion(Arena *arena, const Report *report);

/* NULL when no fold relied on the names of dims. */
const char *phrase_assumption(Arena *arena, const PassResult *passes);

#endif
