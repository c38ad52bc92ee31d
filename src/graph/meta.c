#include "graph/meta.h"

#include <inttypes.h>

int64_t meta_constant_count(const Meta *meta)
{
    if (!meta->ranked)
        return -1;
    int64_t count = 1;
    for (int i = 0; i < meta->rank; i++) {
        Dim dim = meta->dims[i];
        if (!dim_is_constant(dim) || dim.offset < 0 || __builtin_mul_overflow(count, dim.offset, &count))
            return -1;
    }
    return count;
}

bool meta_identical(const Meta *a, const Meta *b)
{
    return a->kind == b->kind && a->dtype == b->dtype && a->ranked == b->ranked && a->rank == b->rank &&
           a->dims == b->dims && a->contents == b->contents && a->constant == b->constant;
}

Shape meta_shape(const Meta *meta)
{
    Shape shape = {.rank = meta->rank};
    for (int i = 0; i < meta->rank; i++)
        shape.dims[i] = meta->dims[i];
    return shape;
}

static void open_type(Text *text, TypeKind kind, DType dtype, bool ranked)
{
    text_printf(text, "%s%s[%s", kind == TYPE_SEQUENCE ? "seq(" : "", dtype_name(dtype), ranked ? "" : "*");
}

static void close_type(Text *text, TypeKind kind)
{
    text_append(text, kind == TYPE_SEQUENCE ? "])" : "]");
}

void meta_print(Text *text, const DimStore *dims, const Meta *meta)
{
    open_type(text, meta->kind, meta->dtype, meta->ranked);
    for (int i = 0; meta->ranked && i < meta->rank; i++) {
        text_append(text, i ? "," : "");
        dim_print(text, dims, meta->dims[i]);
    }
    close_type(text, meta->kind);
}

void declared_print(Text *text, const Declared *declared)
{
    if (declared->element) {
        text_append(text, "optional(");
        declared_print(text, declared->element);
        text_append(text, ")");
        return;
    }
    open_type(text, declared->kind, declared->dtype, declared->ranked);
    for (int i = 0; declared->ranked && i < declared->rank; i++) {
        const DeclaredDim *dim = &declared->dims[i];
        text_append(text, i ? "," : "");
        if (dim->size >= 0)
            text_printf(text, "%" PRId64, dim->size);
        else
            text_append(text, dim->name ? dim->name : "?");
    }
    close_type(text, declared->kind);
}
