#include "tests/fuzz/fuzz.h"
#include "tests/support/test_files.h"

/* The program's parameters are a weight, a scalar, a reshape's target and indices. Their dims are mostly dynamic, so
 * that many files fit it. */
static Status load_parameters(FuzzCase *fuzz)
{
    MappedFile program = read_test_file(fuzz->arena, SOURCE_DIR "/tests/fuzz/cases/paddle_program/parameters.pdmodel");
    fuzz_write_file(fuzz, "model.pdiparams", fuzz->bytes, fuzz->size);
    return fuzz_exercise(fuzz, fuzz_write_file(fuzz, "model.pdmodel", program.bytes, program.size));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return fuzz_run(load_parameters, bytes, size);
}
