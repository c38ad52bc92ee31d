#include "schema/paddle.pb-c.h"
#include "tests/fuzz/fuzz.h"

static Status load_program(Trial *trial)
{
    return trial_exercise_program(trial, "model.pdmodel");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return trial_run(load_program, bytes, size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    return mutate_message(&paddle__program_desc__descriptor, bytes, size, capacity, seed);
}
