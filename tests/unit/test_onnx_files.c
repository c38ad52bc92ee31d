/* External data, files from strangers, and files that are no models. */
#include <sys/stat.h>
#include <unistd.h>

#include "formats/protobuf.h"
#include "tests/support/onnx_text.h"
#include "tests/support/test_files.h"
#include "tests/support/testing.h"

#define BYTES(literal) literal, sizeof(literal) - 1

typedef struct Reference {
    const char *location, *offset, *length;
} Reference;

typedef struct BadFile {
    const char *bytes;
    size_t size;
    const char *message;
} BadFile;

static const float stored[] = {9, 1, 2, 3, 4};

static EntryProto *entry(Arena *arena, const char *key, const char *value)
{
    EntryProto *record = new_record(arena, &onnx__string_string_entry_proto__descriptor);
    record->key = (char *)key;
    record->value = (char *)value;
    return record;
}

/* Writes a model whose weight w, of four floats, is at |reference|. */
static void write_external_model(Arena *arena, const char *path, Reference reference)
{
    Diag diag;
    ModelProto *record = NULL;
    assert_ok(&diag, onnx_text_parse(arena, &diag, "onnx 17 (x: f32[4]) -> (y)  w = f32[4]  y = Add(x, w)", &record));
    EntryProto *entries[] = {entry(arena, "location", reference.location), entry(arena, "offset", reference.offset),
                             entry(arena, "length", reference.length)};
    TensorProto *tensor = record->graph->initializer[0];
    tensor->has_raw_data = false;
    tensor->has_data_location = true;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    tensor->external_data = entries;
    tensor->n_external_data = reference.length ? 3 : 2;
    const void *bytes = NULL;
    size_t size = 0;
    assert_ok(&diag, protobuf_pack(arena, &diag, &record->base, &bytes, &size));
    write_test_file(path, bytes, size);
}

static const char *make_subfolder(Arena *arena, const char *folder, const char *name)
{
    const char *path = path_join(arena, folder, name);
    assert_int_equal(mkdir(path, S_IRWXU), 0);
    return path;
}

static Model *load_with_weight(Arena *arena, const char *path)
{
    Diag diag;
    Model *model = NULL;
    assert_ok(&diag, model_load(arena, &diag, path, (LoadOptions){0}, &model));
    assert_memory_equal(value_named(model, "w")->constant->data, stored + 1, 4 * sizeof(float));
    return model;
}

static void save(Arena *arena, const Model *model, const char *path)
{
    Diag diag;
    StagedModel staged;
    Arena *scratch = arena_create(arena);
    assert_ok(&diag, model_stage(scratch, &diag, model, path, (Progress){0}, &staged));
    load_with_weight(scratch, staged.path);
    assert_ok(&diag, model_commit(&diag, &staged));
    arena_destroy(scratch);
}

static void expect_error(Arena *arena, const char *path, const char *message)
{
    Diag diag;
    Model *model = NULL;
    assert_int_not_equal(model_load(arena, &diag, path, (LoadOptions){0}, &model), STATUS_OK);
    assert_contains(diag.message, path);
    assert_contains(diag.message, message);
}

static void data_is_saved_under_a_name_that_is_not_in_use(void **state)
{
    const char *folder = make_test_folder(*state);
    const char *path = path_join(*state, folder, "ré seau.ONNX");
    write_test_file(path_join(*state, make_subfolder(*state, folder, "weights"), "all"), stored, sizeof stored);
    write_external_model(*state, path, (Reference){"./weights/all", "4"});
    save(*state, load_with_weight(*state, path), path);
    save(*state, load_with_weight(*state, path), path);
    load_with_weight(*state, path);
    assert_string_equal(list_test_folder(*state, folder), "ré seau.ONNX ré seau.ONNX.1.data ré seau.ONNX.data weights");
}

static void a_model_saved_to_memory_holds_its_data(void **state)
{
    const char *folder = make_test_folder(*state);
    const char *path = path_join(*state, folder, "m.onnx");
    write_test_file(path_join(*state, folder, "data"), stored, sizeof stored);
    write_external_model(*state, path, (Reference){"data", "4", "16"});
    Diag diag;
    Model *model = NULL;
    MappedFile file = read_test_file(*state, path);
    assert_int_equal(model_load_memory(*state, &diag, file.bytes, file.size, (LoadOptions){0}, &model),
                     STATUS_BAD_USAGE);

    const void *bytes = NULL;
    size_t size = 0;
    assert_ok(&diag, model_save_memory(*state, &diag, load_with_weight(*state, path), &bytes, &size));
    assert_ok(&diag, model_load_memory(*state, &diag, bytes, size, (LoadOptions){0}, &model));
    assert_memory_equal(value_named(model, "w")->constant->data, stored + 1, 4 * sizeof(float));
}

static void a_cache_of_links_to_blobs_is_read(void **state)
{
    const char *folder = make_test_folder(*state);
    const char *blobs = make_subfolder(*state, folder, "blobs");
    const char *snapshot = make_subfolder(*state, folder, "snapshot");
    write_test_file(path_join(*state, blobs, "a1"), stored, sizeof stored);
    write_external_model(*state, path_join(*state, blobs, "b2"), (Reference){"model.onnx_data", "4"});
    const char *path = path_join(*state, snapshot, "model.onnx");
    assert_int_equal(symlink("../blobs/b2", path), 0);
    assert_int_equal(symlink("../blobs/a1", path_join(*state, snapshot, "model.onnx_data")), 0);

    MappedFile before = read_test_file(*state, path);
    save(*state, load_with_weight(*state, path), path);
    assert_memory_equal(read_test_file(*state, path_join(*state, blobs, "b2")).bytes, before.bytes, before.size);
}

static void data_must_lie_within_the_folder_and_the_file(void **state)
{
    const char *outside = make_test_folder(*state);
    const char *folder = make_subfolder(*state, outside, "model");
    const char *other = path_join(*state, outside, "model-notes");
    const char *path = path_join(*state, folder, "m.onnx");
    write_test_file(other, stored, sizeof stored);
    write_test_file(path_join(*state, folder, "data"), stored, sizeof stored);
    assert_int_equal(symlink(other, path_join(*state, folder, "link")), 0);
    assert_int_equal(symlink("..", path_join(*state, folder, "up")), 0);
    assert_int_equal(mkfifo(path_join(*state, folder, "pipe"), S_IRWXU), 0);
    const struct {
        Reference reference;
        const char *message;
    } cases[] = {
        {{other, "0"}, "is not a relative path within the model's folder"},
        {{"../model-notes", "0"}, "is not a relative path"},
        {{"", "0"}, "is not a relative path"},
        {{"link", "0"}, "is a link that leaves the model's folder"},
        {{"up/model-notes", "0"}, "is a link that leaves"},
        {{"pipe", "0"}, "not a regular file"},
        {{"absent", "0"}, "tensor 'w': external data 'absent': cannot open: No such file"},
        {{"data", "8"}, "is truncated: it has 20 bytes, the tensor needs 16 from offset 8"},
        {{"data", "9223372036854775807", "9223372036854775807"}, "is truncated"},
        {{"data", "-4"}, "the offset '-4' is not a size"},
        {{"data", "0", "12"}, "holds 12 bytes, its dims need 16"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_external_model(*state, path, cases[i].reference);
        expect_error(*state, path, cases[i].message);
    }
}

static void other_files_get_their_own_message(void **state)
{
    static const BadFile cases[] = {
        {BYTES(""), "is empty"},
        {BYTES("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"), "git lfs pull"},
        {BYTES("PK\3\4\0\0"), "PyTorch checkpoint"},
        {BYTES("\x80\2\x8a\n"), "PyTorch checkpoint"},
        {BYTES("\x40\0\0\0\0\0\0\0{\"w\":"), "safetensors"},
        {BYTES("<!DOCTYPE html>"), "web page"},
        {BYTES("these are my notes\n"), "not an ONNX model"},
        {BYTES("\x08\x08\x12\x03"
               "a\0b"),
         "holds a NUL"},
        {BYTES("\x08\x08\x3a\0\x3a\0"), "'graph' occurs twice"},
        {BYTES("\x08\x08\x3a\2\x0a\5\x10\1"), "damaged at byte 4: a field runs past the end of its message"},
    };
    const char *path = path_join(*state, make_test_folder(*state), "m.onnx");
    expect_error(*state, path, "No such file");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_test_file(path, cases[i].bytes, cases[i].size);
        expect_error(*state, path, cases[i].message);
    }
}

static void bad_destinations_are_refused(void **state)
{
    const char *folder = make_test_folder(*state);
    const char *pipe = path_join(*state, folder, "pipe");
    assert_int_equal(mkfifo(pipe, S_IRWXU), 0);
    const char *cases[][2] = {{folder, "is a folder"},
                              {pipe, "not a regular file"},
                              {path_join(*state, folder, "m.json"), "give a .onnx file"},
                              {path_join(*state, folder, "absent/m.onnx"), "cannot write to this folder"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Diag diag;
        StagedModel staged;
        Arena *scratch = arena_create(*state);
        Model *model = model_from_text(scratch, "onnx 17 (x) -> (x)");
        assert_int_not_equal(model_stage(scratch, &diag, model, cases[i][0], (Progress){0}, &staged), STATUS_OK);
        assert_contains(diag.message, cases[i][1]);
        arena_destroy(scratch);
        assert_string_equal(list_test_folder(*state, folder), "pipe");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(data_is_saved_under_a_name_that_is_not_in_use),
        ARENA_TEST(a_model_saved_to_memory_holds_its_data),
        ARENA_TEST(a_cache_of_links_to_blobs_is_read),
        ARENA_TEST(data_must_lie_within_the_folder_and_the_file),
        ARENA_TEST(other_files_get_their_own_message),
        ARENA_TEST(bad_destinations_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
