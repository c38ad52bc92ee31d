/* The stored inputs and outputs of ONNX's backend tests. */
#ifndef REFOLD_TESTS_CONFORMANCE_CASE_DATA_H
#define REFOLD_TESTS_CONFORMANCE_CASE_DATA_H

#include "exec/exec.h"

/* Reads |folder|/|stem|_|index|.pb as a value of that kind. STATUS_UNSUPPORTED for types that we do not run. */
Status read_case_datum(Arena *arena, Diag *diag, const char *folder, const char *stem, int index,
                       const Declared *declared, Datum *datum);

/* Within the tolerances of ONNX's own runner. */
Status compare_data(Diag *diag, const Datum *actual, const Datum *expected);

#endif
