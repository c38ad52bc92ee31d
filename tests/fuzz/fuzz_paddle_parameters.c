#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return trial_run(trial_exercise_parameters, bytes, size);
}
