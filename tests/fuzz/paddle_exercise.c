#include "formats/paddle/file/codecs.h"
#include "formats/paddle/file/parameters.h"
#include "formats/protobuf.h"
#include "schema/paddle.pb-c.h"
#include "tests/fuzz/fuzz.h"

static bool append_parameter(FuzzCase *fuzz, Text *file, const Declared *declared)
{
    Tensor tensor;
    if (!fuzz_make_tensor(fuzz, declared, &tensor))
        return false;
    Paddle__VarType__TensorDesc message = PADDLE__VAR_TYPE__TENSOR_DESC__INIT;
    message.data_type = (Paddle__VarType__Type)dtype_code(tensor.dtype);
    message.n_dims = (size_t)tensor.rank;
    message.dims = tensor.dims;
    const void *packed = NULL;
    size_t size = 0;
    protobuf_pack(fuzz->arena, &fuzz->diag, &message.base, &packed, &size);
    const uint32_t header[] = {0, 0, 0, 0, (uint32_t)size};
    text_append_bytes(file, (const char *)header, sizeof header);
    text_append_bytes(file, packed, size);
    text_append_bytes(file, tensor.data, tensor_bytes(&tensor));
    return true;
}

Status fuzz_exercise_program(FuzzCase *fuzz, ProgramFormat format)
{
    MappedFile text = {fuzz->bytes, fuzz->size};
    PaddleProgram program = {0};
    TRY((format == FORMAT_PIR ? pir_read : program_desc_read)(fuzz->arena, &fuzz->diag, text, &program));

    Variables parameters = sorted_parameters(fuzz->arena, &program);
    Text file = {.arena = fuzz->arena};
    bool complete = parameters.count > 0;
    for (size_t i = 0; complete && i < parameters.count; i++)
        complete = append_parameter(fuzz, &file, &parameters.items[i]->type);
    if (complete)
        fuzz_write_file(fuzz, "model.pdiparams", file.bytes, file.length);
    const char *name = format == FORMAT_PIR ? "model.json" : "model.pdmodel";
    return fuzz_exercise(fuzz, fuzz_write_file(fuzz, name, fuzz->bytes, fuzz->size));
}
