#include "formats/onnx/onnx.h"

#include <inttypes.h>

#include "formats/mistakes.h"
#include "formats/onnx/annotate.h"
#include "formats/onnx/convert.h"
#include "formats/onnx/element_types.h"
#include "formats/onnx/external.h"
#include "formats/onnx/functions.h"
#include "formats/onnx/imports.h"
#include "formats/onnx/load.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/rebuild.h"
#include "formats/onnx/spell.h"
#include "formats/protobuf.h"
#include "graph/detach.h"

static const char *describe(Arena *arena, int64_t ir_version, int64_t opset)
{
    return arena_printf(arena, "ONNX, IR %" PRId64 ", opset %" PRId64, ir_version, opset);
}

static Status read_model(Arena *arena, Diag *diag, const char *path, MappedFile file, LoadOptions options,
                         Model **result)
{
    OnnxSource *source = ARENA_NEW(arena, OnnxSource);
    if (path)
        VECTOR_PUSH(arena, &source->files, file);
    ProtobufCMessage *message = NULL;
    source->records = arena_create(arena);
    TRY(protobuf_unpack(source->records, diag, &onnx__model_proto__descriptor, file.bytes, file.size, &message));
    ModelProto *record = (ModelProto *)message;
    source->record = record;
    if (!record->graph)
        return FAIL(diag, STATUS_BAD_MODEL, "is truncated or not an ONNX model: it has no graph");
    if (!record->n_opset_import)
        return FAIL(diag, STATUS_BAD_MODEL, "is truncated or older than IR version 3: it names no opset");
    TRY(onnx_check_element_types(diag, record, record->ir_version));
    TRY(onnx_index_functions(arena, diag, source));
    TRY(onnx_attach_external_data(arena, diag, path, record, source));
    if (options.files_only)
        return STATUS_OK;

    Model *model = model_create(arena, (Target){&onnx_format, source->opsets}, path ? path : "model in memory");
    model->source = source;
    model->files = &source->files;
    model->description = describe(arena, record->ir_version, source->opsets.of[DOMAIN_STANDARD]);
    if (source->opsets.of[DOMAIN_STANDARD] > NEWEST_OPSET)
        model->why_opaque = arena_printf(arena, "its opset is %" PRId64 ", and the newest that refold reads is %d",
                                         source->opsets.of[DOMAIN_STANDARD], NEWEST_OPSET);
    model->file_bytes = (int64_t)file.size;
    for (size_t i = 1; i < source->files.count; i++)
        model->file_bytes += (int64_t)source->files.items[i].size;
    TRY(onnx_load_graph(diag, model, options));
    file_drop_pages(&source->files, file.bytes, file.size);
    *result = model;
    return STATUS_OK;
}

Status onnx_load_bytes(Arena *arena, Diag *diag, const char *path, MappedFile file, LoadOptions options, Model **model)
{
    const char *mistake = mistaken_file(file);
    if (mistake)
        return FAIL(diag, STATUS_BAD_MODEL, "%s", mistake);
    Status status = read_model(arena, diag, path, file, options, model);
    const uint8_t ir_version_key = 0x08; /* the first byte that every exporter writes */
    if (status == STATUS_BAD_MODEL && file.bytes[0] != ir_version_key)
        diag_locate(diag, "not an ONNX model");
    return status;
}

static Status onnx_load(Arena *arena, Diag *diag, const char *path, LoadOptions options, Model **model)
{
    MappedFile file;
    TRY_AT(diag, file_map(arena, diag, path, &file), "%s", path);
    TRY_AT(diag, onnx_load_bytes(arena, diag, path, file, options, model), "%s", path);
    return STATUS_OK;
}

static void onnx_drop_records(Model *model)
{
    const OnnxSource *source = model->source;
    if (source->record->n_functions)
        return; /* all calls of one share its records, and copies for each could take far more */
    model_detach(model, source->records);
    arena_destroy(source->records);
}

static Status current_record(Arena *arena, Diag *diag, const Model *model, const ModelProto **record)
{
    bool is_as_read = model->source && !model->rewritten && target_keeps_records(model);
    if (is_as_read && !(model->dims && annotate_sharpens_outputs(arena, model)))
        *record = ((const OnnxSource *)model->source)->record;
    else
        TRY_AT(diag, onnx_rebuild(arena, diag, model, record), "%s", model->path);
    return STATUS_OK;
}

static Status onnx_stage(Arena *arena, Diag *diag, const Model *model, const char *path, Progress progress,
                         StagedModel *staged)
{
    const char *name = path_name(path);
    if (!name[0] || path_is_folder(path))
        return FAIL(diag, STATUS_BAD_USAGE, "'%s' is a folder; give the path of a file to write", path);
    Staging *staging = NULL;
    TRY(staging_open(arena, diag, path_folder(arena, path), progress, &staging));

    Arena *scratch = arena_create(arena);
    const ModelProto *record = NULL;
    TRY(current_record(scratch, diag, model, &record));
    TRY(onnx_write_external_data(scratch, diag, staging, name, model, &record));
    StagedFile *file = NULL;
    TRY(staging_add(staging, diag, name, model->files, &file));
    TRY_AT(diag, protobuf_write(diag, &record->base, file), "%s", path);
    TRY(staged_file_close(diag, file));
    arena_destroy(scratch);
    *staged = (StagedModel){.path = staging_path(staging, name),
                            .final_path = arena_strdup(arena, path),
                            .bytes = staging_bytes(staging),
                            .staging = staging};
    return STATUS_OK;
}

Status onnx_save_memory(Arena *arena, Diag *diag, const Model *model, const void **bytes, size_t *size)
{
    Arena *scratch = arena_create(arena);
    const ModelProto *record = NULL;
    TRY(current_record(scratch, diag, model, &record));
    TRY(protobuf_pack(arena, diag, onnx_embed_external_data(scratch, &record->base), bytes, size));
    arena_destroy(scratch);
    return STATUS_OK;
}

static Status onnx_prepare_opset(Diag *diag, Model *model, int opset)
{
    const OnnxSource *source = model->source;
    if (source && source->record->n_training_info)
        return FAIL(diag, STATUS_UNSUPPORTED, "%s has graphs for training, which cannot be converted", model->path);
    int64_t ir_version = onnx_ir_version_for(opset);
    Diag cause;
    if (source && onnx_check_element_types(&cause, source->record, ir_version) != STATUS_OK)
        return FAIL(diag, STATUS_UNSUPPORTED, "%s: in opset %d, %s", model->path, opset, cause.message);
    model->description = describe(model->arena, ir_version, opset);
    return STATUS_OK;
}

/* Graphs for training refer to the main graph's values by name. */
static Status onnx_adopt_interface(Diag *diag, Model *model)
{
    const OnnxSource *source = model->source;
    if (source && source->record->n_training_info && model->new_dim_names)
        return FAIL(diag, STATUS_UNSUPPORTED, "has graphs for training, so nothing can be renamed");
    return STATUS_OK;
}

const Format onnx_format = {"onnx",
                            .load = onnx_load,
                            .stage = onnx_stage,
                            .drop_records = onnx_drop_records,
                            .spell = onnx_spell,
                            .adopt_interface = onnx_adopt_interface,
                            .spell_node = onnx_spell_node,
                            .prepare_opset = onnx_prepare_opset,
                            .oldest_opset = 11,
                            .newest_opset = NEWEST_OPSET};
