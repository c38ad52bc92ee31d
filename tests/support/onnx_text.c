#include "tests/support/onnx_text.h"

#include "formats/protobuf.h"
#include "tests/support/test_files.h"
#include "tests/support/testing.h"

Status onnx_text_bytes(Arena *arena, Diag *diag, const char *text, const void **bytes, size_t *size)
{
    ModelProto *record = NULL;
    TRY(onnx_text_parse(arena, diag, text, &record));
    return protobuf_pack(arena, diag, &record->base, bytes, size);
}

Status onnx_text_load(Arena *arena, Diag *diag, const char *text, Model **model)
{
    const void *bytes = NULL;
    size_t size = 0;
    TRY(onnx_text_bytes(arena, diag, text, &bytes, &size));
    return model_load_memory(arena, diag, bytes, size, (LoadOptions){0}, model);
}

Model *model_from_text(Arena *arena, const char *text)
{
    Diag diag;
    Model *model = NULL;
    if (onnx_text_load(arena, &diag, text, &model) != STATUS_OK)
        fail_msg("%s, in:\n%s", diag.message, text);
    return model;
}

void onnx_text_write_file(Arena *arena, const char *text, const char *path)
{
    Diag diag;
    const void *bytes = "";
    size_t size = 0;
    assert_ok(&diag, onnx_text_bytes(arena, &diag, text, &bytes, &size));
    write_test_file(path, bytes, size);
}

static Value *find_among(Value *const *values, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] && strcmp(values[i]->name, name) == 0)
            return values[i];
    return NULL;
}

static Value *find_value(const Graph *graph, const char *name)
{
    Value *value = find_among(graph->inputs.items, graph->inputs.count, name);
    if (!value)
        value = find_among(graph->constants.items, graph->constants.count, name);
    for (const Node *node = graph->first; node && !value; node = node->next) {
        value = find_among(node->outputs, (size_t)node->output_count, name);
        for (int i = 0; i < node->body_count && !value; i++)
            value = find_value(node->bodies[i], name);
    }
    return value;
}

Value *value_named(const Model *model, const char *name)
{
    Value *value = find_value(model->graph, name);
    if (!value)
        fail_msg("no value is named %s", name);
    return value;
}
