#include "tests/fuzz/fuzz.h"
#include "tests/support/test_files.h"

/* The program's parameters are a weight, a scalar, a reshape's target and indices. Their dims are mostly dynamic, so
 * that many files fit it. */
static Status load_parameters(Trial *trial)
{
    MappedFile program = read_test_file(trial->arena, SOURCE_DIR "/tests/fuzz/cases/paddle_program/parameters.pdmodel");
    trial_write_file(trial, "model.pdiparams", trial->bytes, trial->size);
    return trial_exercise(trial, trial_write_file(trial, "model.pdmodel", program.bytes, program.size));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return trial_run(load_parameters, bytes, size);
}
