#include "formats/npy/npy.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"

static const char MAGIC[] = "\x93NUMPY";

enum {
    MAGIC_SIZE = sizeof MAGIC - 1,
    LENGTH_OFFSET = MAGIC_SIZE + 2, /* after the major and the minor version */
    NEWEST_VERSION = 3,
    DATA_ALIGNMENT = 64,
};

static const char *const type_codes[DTYPE_COUNT] = {
    [DTYPE_BOOL] = "b1", [DTYPE_I8] = "i1",  [DTYPE_I16] = "i2",  [DTYPE_I32] = "i4", [DTYPE_I64] = "i8",
    [DTYPE_U8] = "u1",   [DTYPE_U16] = "u2", [DTYPE_U32] = "u4",  [DTYPE_U64] = "u8", [DTYPE_F16] = "f2",
    [DTYPE_F32] = "f4",  [DTYPE_F64] = "f8", [DTYPE_BF16] = "V2",
};

typedef struct Header {
    Tensor type;
    bool big_endian, column_major;
} Header;

/* Steps over |word| and the blanks before it, if it comes next. */
static bool accept(const char **cursor, const char *word)
{
    const char *start = *cursor + strspn(*cursor, " ");
    if (strncmp(start, word, strlen(word)) != 0)
        return false;
    *cursor = start + strlen(word);
    return true;
}

/* The header is a Python dictionary. Returns where the value of |key| starts, or an empty string. */
static const char *find_value(const char *dictionary, const char *key)
{
    const char *cursor = strstr(dictionary, key);
    return cursor && accept(&cursor, key) && accept(&cursor, ":") ? cursor : "";
}

static Status parse_type(Diag *diag, const char *cursor, Header *header)
{
    if (!accept(&cursor, "'") || !*cursor || !strchr("<>|=", *cursor))
        return FAIL(diag, STATUS_BAD_USAGE, "its header names no plain element type");
    header->big_endian = *cursor++ == '>';
    for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        const char *end = cursor;
        if (type_codes[dtype] && accept(&end, type_codes[dtype]) && *end == '\'') {
            header->type.dtype = dtype;
            return STATUS_OK;
        }
    }
    return FAIL(diag, STATUS_BAD_USAGE, "its element type '%.*s' is not a float, an integer or bool",
                (int)strcspn(cursor, "'"), cursor);
}

static bool parse_size(const char **cursor, int64_t *size)
{
    *cursor += strspn(*cursor, " ");
    const char *start = *cursor;
    for (*size = 0; **cursor >= '0' && **cursor <= '9'; ++*cursor)
        if (__builtin_mul_overflow(*size, 10, size) || __builtin_add_overflow(*size, **cursor - '0', size))
            return false;
    return *cursor != start;
}

static Status parse_shape(Diag *diag, const char *cursor, Tensor *type)
{
    if (!accept(&cursor, "("))
        return FAIL(diag, STATUS_BAD_USAGE, "its header has no shape");
    while (!accept(&cursor, ")")) {
        if (type->rank == MAX_RANK)
            return FAIL(diag, STATUS_LIMIT, "it has more than %d dims", MAX_RANK);
        if (!parse_size(&cursor, &type->dims[type->rank++]))
            return FAIL(diag, STATUS_BAD_USAGE, "its header has a damaged shape");
        accept(&cursor, ",");
    }
    return STATUS_OK;
}

static Status parse_header(Diag *diag, const char *dictionary, Header *header)
{
    TRY(parse_type(diag, find_value(dictionary, "'descr'"), header));
    const char *order = find_value(dictionary, "'fortran_order'");
    header->column_major = accept(&order, "True");
    if (!header->column_major && !accept(&order, "False"))
        return FAIL(diag, STATUS_BAD_USAGE, "its header has no memory order");
    return parse_shape(diag, find_value(dictionary, "'shape'"), &header->type);
}

/* Finds the dictionary, which the elements follow. */
static Status locate_header(Diag *diag, const uint8_t *bytes, size_t size, size_t *start, size_t *length)
{
    if (size < LENGTH_OFFSET || memcmp(bytes, MAGIC, MAGIC_SIZE) != 0)
        return FAIL(diag, STATUS_BAD_USAGE, "not a .npy file; write one array with numpy.save()");
    int version = bytes[MAGIC_SIZE];
    if (version < 1 || version > NEWEST_VERSION)
        return FAIL(diag, STATUS_BAD_USAGE, "version %d of the .npy format is unknown", version);
    *start = LENGTH_OFFSET + (version == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
    uint32_t stored = 0;
    if (size >= *start)
        memcpy(&stored, bytes + LENGTH_OFFSET, *start - LENGTH_OFFSET);
    if (size < *start || size - *start < stored)
        return FAIL(diag, STATUS_BAD_USAGE, "the file ends within its header");
    *length = stored;
    return STATUS_OK;
}

static void copy_elements(const Header *header, const uint8_t *source, const Tensor *tensor)
{
    uint8_t *target = tensor->data;
    if (!header->big_endian && !header->column_major) {
        memcpy(target, source, tensor_bytes(tensor));
        return;
    }
    int width = dtype_size(tensor->dtype);
    int64_t count = tensor_count(tensor);
    for (int64_t i = 0; i < count; i++) {
        int64_t stored_at = header->column_major ? column_major_index(tensor->dims, tensor->rank, i) : i;
        const uint8_t *element = source + width * stored_at;
        for (int byte = 0; byte < width; byte++)
            *target++ = element[header->big_endian ? width - 1 - byte : byte];
    }
}

Status npy_parse(Arena *arena, Diag *diag, const void *bytes, size_t size, Tensor *tensor)
{
    size_t start;
    size_t length;
    TRY(locate_header(diag, bytes, size, &start, &length));
    Text dictionary = {.arena = arena};
    text_append_bytes(&dictionary, (const char *)bytes + start, length);
    Header header = {0};
    TRY(parse_header(diag, text_string(&dictionary), &header));

    const Tensor *type = &header.type;
    size_t need;
    size_t have = size - start - length;
    if (!tensor_checked_size(type->dtype, type->dims, type->rank, &need))
        return FAIL(diag, STATUS_BAD_USAGE, "its dims are too large");
    if (have != need)
        return FAIL(diag, STATUS_BAD_USAGE, "it holds %zu bytes of elements, its dims need %zu", have, need);
    *tensor = tensor_allocate(arena, type->dtype, type->dims, type->rank);
    copy_elements(&header, (const uint8_t *)bytes + start + length, tensor);
    return STATUS_OK;
}

Status npy_load(Arena *arena, Diag *diag, const char *path, Tensor *tensor)
{
    Arena *mapping = arena_create(arena);
    MappedFile file;
    TRY_AT(diag, file_map(mapping, diag, path, &file), "%s", path);
    TRY_AT(diag, npy_parse(arena, diag, file.bytes, file.size, tensor), "%s", path);
    TRY(files_check(diag, mapping));
    arena_destroy(mapping);
    return STATUS_OK;
}

Status npy_print_header(Text *text, Diag *diag, const Tensor *tensor)
{
    if (!type_codes[tensor->dtype])
        return FAIL(diag, STATUS_UNSUPPORTED, "a .npy file cannot hold %s", dtype_name(tensor->dtype));
    Text dictionary = {.arena = text->arena};
    text_printf(&dictionary, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                dtype_size(tensor->dtype) == 1 ? '|' : '<', type_codes[tensor->dtype]);
    for (int i = 0; i < tensor->rank; i++)
        text_printf(&dictionary, "%s%" PRId64, i ? ", " : "", tensor->dims[i]);
    text_append(&dictionary, tensor->rank == 1 ? ",), }" : "), }");
    while ((LENGTH_OFFSET + sizeof(uint16_t) + dictionary.length + 1) % DATA_ALIGNMENT)
        text_append(&dictionary, " ");
    text_append(&dictionary, "\n");

    const uint8_t version_and_length[] = {1, 0, dictionary.length & UINT8_MAX, dictionary.length >> 8};
    text_append(text, MAGIC);
    text_append_bytes(text, (const char *)version_and_length, sizeof version_and_length);
    text_append(text, text_string(&dictionary));
    return STATUS_OK;
}
