#include "op/op.h"

#include <inttypes.h>
#include <string.h>

#include "base/map.h"
#include "op/fields.h"

static const struct {
    const char *name;
    unsigned traits;
} kinds[OP_COUNT] = {
#define OP(kind, name, traits, ...) {name, traits},
#include "op/defs/all.def"
};

const char *op_name(OpKind kind)
{
    return kinds[kind].name;
}

bool op_has_trait(OpKind kind, unsigned traits)
{
    return (kinds[kind].traits & traits) != 0;
}

typedef struct FieldBytes {
    const void *data;
    size_t size;
} FieldBytes;

/* Floats count by their bits, so that NaN equals itself and -0 differs from 0. */
static FieldBytes field_bytes(const Op *op, const OpField *field)
{
    static const size_t sizes[] = {
        [FIELD_BOOL] = sizeof(bool),     [FIELD_INT] = sizeof(int64_t), [FIELD_FLOAT] = sizeof(float),
        [FIELD_DOUBLE] = sizeof(double), [FIELD_DTYPE] = sizeof(DType), [FIELD_CHOICE] = sizeof(unsigned),
    };
    const void *place = (const char *)op + field->offset;
    if (field->type == FIELD_INTS) {
        const IntList *list = place;
        return (FieldBytes){list->count ? (const void *)list->items : "", (size_t)list->count * sizeof(int64_t)};
    }
    if (field->type == FIELD_STRING) {
        const char *string = *(const char *const *)place;
        return string ? (FieldBytes){string, strlen(string)} : (FieldBytes){"", 0};
    }
    return (FieldBytes){place, sizes[field->type]};
}

static bool field_equal(const Op *a, const Op *b, const OpField *field)
{
    FieldBytes left = field_bytes(a, field);
    FieldBytes right = field_bytes(b, field);
    return left.size == right.size && memcmp(left.data, right.data, left.size) == 0;
}

bool op_equal(const Op *a, const Op *b)
{
    if (a->kind != b->kind)
        return false;
    for (const OpField *field = op_fields(a->kind); field->name; field++)
        if (!field_equal(a, b, field))
            return false;
    return true;
}

uint64_t op_hash(const Op *op)
{
    uint64_t hash = hash_mix(0, op->kind);
    for (const OpField *field = op_fields(op->kind); field->name; field++) {
        FieldBytes bytes = field_bytes(op, field);
        hash = hash_bytes(hash, bytes.data, bytes.size);
    }
    return hash;
}

static void print_value(Text *text, const OpField *field, FieldBytes value)
{
    switch (field->type) {
    case FIELD_BOOL:
        text_append(text, *(const bool *)value.data ? "" : "=0");
        break;
    case FIELD_INT:
        text_printf(text, "=%" PRId64, *(const int64_t *)value.data);
        break;
    case FIELD_FLOAT:
        text_printf(text, "=%g", *(const float *)value.data);
        break;
    case FIELD_DOUBLE:
        text_printf(text, "=%g", *(const double *)value.data);
        break;
    case FIELD_INTS:
        for (size_t i = 0; i < value.size / sizeof(int64_t); i++)
            text_printf(text, "%s%" PRId64, i ? "," : "=[", ((const int64_t *)value.data)[i]);
        text_append(text, "]");
        break;
    case FIELD_STRING:
        text_append(text, "=\"");
        text_append_escaped(text, value.data);
        text_append(text, "\"");
        break;
    case FIELD_DTYPE:
        text_printf(text, "=%s", dtype_name(*(const DType *)value.data));
        break;
    case FIELD_CHOICE:
        text_printf(text, "=%s", field->choices[*(const unsigned *)value.data]);
        break;
    }
}

/* Whether the field is a list of a Window that says what its absence would. */
static bool is_neutral_list(const Op *op, const OpField *field)
{
    bool is_padding = strcmp(field->name, "pads") == 0;
    if (!is_padding && strcmp(field->name, "strides") != 0 && strcmp(field->name, "dilations") != 0)
        return false;
    FieldBytes list = field_bytes(op, field);
    for (size_t i = 0; i < list.size / sizeof(int64_t); i++)
        if (((const int64_t *)list.data)[i] != (is_padding ? 0 : 1))
            return false;
    return true;
}

void op_print_params(Text *text, const Op *op, const Op *defaults)
{
    static const Op zeroed;
    bool any = false;
    for (const OpField *field = op_fields(op->kind); field->name; field++) {
        if (field_equal(op, defaults ? defaults : &zeroed, field) || (defaults && is_neutral_list(op, field)))
            continue;
        text_printf(text, "%s%s", any ? ", " : "<", field->name);
        print_value(text, field, field_bytes(op, field));
        any = true;
    }
    if (any)
        text_append(text, ">");
}
