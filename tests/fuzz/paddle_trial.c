#include "formats/paddle/file/codecs.h"
#include "formats/paddle/file/parameters.h"
#include "formats/protobuf.h"
#include "schema/paddle.pb-c.h"
#include "tests/fuzz/fuzz.h"

static bool append_parameter(Trial *trial, Text *file, const Declared *declared)
{
    Tensor tensor;
    if (!trial_make_tensor(trial, declared, &tensor))
        return false;
    Paddle__VarType__TensorDesc message = PADDLE__VAR_TYPE__TENSOR_DESC__INIT;
    message.data_type = (Paddle__VarType__Type)dtype_code(tensor.dtype);
    message.n_dims = (size_t)tensor.rank;
    message.dims = tensor.dims;
    const void *packed = NULL;
    size_t size = 0;
    protobuf_pack(trial->arena, &trial->diag, &message.base, &packed, &size);
    const uint32_t header[] = {0, 0, 0, 0, (uint32_t)size};
    text_append_bytes(file, (const char *)header, sizeof header);
    text_append_bytes(file, packed, size);
    text_append_bytes(file, tensor.data, tensor_bytes(&tensor));
    return true;
}

Status trial_exercise_program(Trial *trial, ProgramFormat format)
{
    MappedFile text = {trial->bytes, trial->size};
    PaddleProgram program = {0};
    TRY((format == FORMAT_PIR ? pir_read : program_desc_read)(trial->arena, &trial->diag, text, &program));

    Variables parameters = sorted_parameters(trial->arena, &program);
    Text file = {.arena = trial->arena};
    bool complete = parameters.count > 0;
    for (size_t i = 0; complete && i < parameters.count; i++)
        complete = append_parameter(trial, &file, &parameters.items[i]->type);
    if (complete)
        trial_write_file(trial, "model.pdiparams", file.bytes, file.length);
    const char *name = format == FORMAT_PIR ? "model.json" : "model.pdmodel";
    return trial_exercise(trial, trial_write_file(trial, name, trial->bytes, trial->size));
}
