#include "schema/onnx.pb-c.h"
#include "tests/fuzz/fuzz.h"

static Status load_from_memory(FuzzCase *fuzz)
{
    return fuzz_exercise(fuzz, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return fuzz_run(load_from_memory, bytes, size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    return mutate_message(&onnx__model_proto__descriptor, bytes, size, capacity, seed);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *host, size_t host_size, const uint8_t *donor, size_t donor_size,
                                 uint8_t *result, size_t capacity, unsigned seed)
{
    return graft_message(&onnx__model_proto__descriptor, (MappedFile){host, host_size}, (MappedFile){donor, donor_size},
                         result, capacity, seed);
}
