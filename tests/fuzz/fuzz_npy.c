#include <stdlib.h>

#include "exec/exec.h"
#include "formats/npy/npy.h"
#include "tests/fuzz/fuzz.h"

/* Whatever is read must come back the same when it is written, and be fit to compute with. */
static Status read_array(FuzzCase *fuzz)
{
    Tensor tensor;
    Tensor again;
    TRY(npy_parse(fuzz->arena, &fuzz->diag, fuzz->bytes, fuzz->size, &tensor));
    Text file = {.arena = fuzz->arena};
    TRY(npy_print_header(&file, &fuzz->diag, &tensor));
    text_append_bytes(&file, tensor.data, tensor_bytes(&tensor));
    if (npy_parse(fuzz->arena, &fuzz->diag, file.bytes, file.length, &again) != STATUS_OK ||
        !tensor_identical(&tensor, &again))
        abort();
    Op cast = {.kind = OP_CAST, .cast.to = DTYPE_I32};
    return exec_evaluate(fuzz->arena, &fuzz->diag, &cast, &tensor, 1, &again, 1, INT32_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return fuzz_run(read_array, bytes, size);
}
