#include "formats/onnx/annotate.h"

#include "formats/onnx/tensors.h"
#include "formats/onnx/types.h"

enum {
    LONGEST_DIM_NAME = 200,
    FIRST_OPSET_WITHOUT_OVERHANG = 22,
};

struct Annotator {
    Arena *arena;
    const Model *model;
    bool inputs_changed;
    NameMap retired_dims; /* names that the inputs' dims had and lost */
    bool shapes_disputed; /* ONNX's checker would contradict the metas */
    Table types;          /* of SharedType */
};

typedef struct SharedType {
    const Meta *meta;
    TypeProto *record;
} SharedType;

static bool same_dim(DeclaredDim a, DeclaredDim b)
{
    return a.size == b.size && strcmp(or_empty(a.name), or_empty(b.name)) == 0;
}

/* Returns whether the user changed the shape of this input of the model. */
static bool note_redeclaration(Annotator *annotator, const Value *input)
{
    const Declared *former = onnx_read_type(annotator->arena, ((const ValueInfoProto *)input->source)->type);
    const Declared *current = input->declared;
    bool same_rank = former->ranked == current->ranked && former->rank == current->rank;
    bool changed = !same_rank;
    for (int i = 0; i < former->rank; i++) {
        if (same_rank && same_dim(former->dims[i], current->dims[i]))
            continue;
        changed = true;
        if (former->dims[i].name)
            name_map_set(annotator->arena, &annotator->retired_dims, former->dims[i].name, annotator);
    }
    return changed;
}

static int64_t item_or(IntList list, int index, int64_t preset)
{
    return index < list.count ? list.items[index] : preset;
}

/* In older opsets ONNX's inference counts a last window that starts in the padding, and runtimes do not. */
static void note_dispute(void *context, Node *node)
{
    OpKind kind = node->op.kind;
    if ((kind != OP_MAX_POOL && kind != OP_AVERAGE_POOL && kind != OP_LP_POOL) || !node->op.pool.ceil_mode)
        return;
    const Window *window = &node->op.pool.window;
    for (int i = 0; i < window->kernel.count; i++) {
        double reach = ((double)window->kernel.items[i] - 1) * (double)item_or(window->dilations, i, 1) + 1;
        double slack =
            (double)item_or(window->strides, i, 1) + (double)item_or(window->pads, window->kernel.count + i, 0);
        ((Annotator *)context)->shapes_disputed |= slack > reach;
    }
}

Annotator *annotator_create(Arena *arena, const Model *model)
{
    Annotator *annotator = ARENA_NEW(arena, Annotator);
    *annotator = (Annotator){.arena = arena, .model = model};
    for (size_t i = 0; i < model->graph->inputs.count; i++)
        annotator->inputs_changed |= note_redeclaration(annotator, model->graph->inputs.items[i]);
    if (((const OnnxSource *)model->source)->opset < FIRST_OPSET_WITHOUT_OVERHANG)
        graph_walk(model->graph, note_dispute, annotator);
    return annotator;
}

static bool is_storable(TypeKind kind, DType dtype)
{
    return (kind == TYPE_TENSOR || kind == TYPE_SEQUENCE) && dtype != DTYPE_UNKNOWN;
}

static bool has_shape(const Annotator *annotator, const Meta *meta)
{
    return meta->kind == TYPE_TENSOR && meta->ranked && !annotator->shapes_disputed;
}

static DeclaredDim declare_dim(Annotator *annotator, Dim dim)
{
    if (dim_is_constant(dim))
        return (DeclaredDim){.size = dim.offset < 0 ? -1 : dim.offset};
    Text name = {.arena = annotator->arena};
    dim_print(&name, annotator->model->dims, dim);
    return (DeclaredDim){.size = -1, .name = name.length <= LONGEST_DIM_NAME ? text_string(&name) : NULL};
}

static Declared declare_meta(Annotator *annotator, const Meta *meta)
{
    Declared declared = {.kind = meta->kind, .dtype = meta->dtype, .ranked = has_shape(annotator, meta)};
    declared.rank = declared.ranked ? meta->rank : 0;
    declared.dims = ARENA_ARRAY(annotator->arena, DeclaredDim, declared.rank);
    for (int i = 0; i < declared.rank; i++)
        declared.dims[i] = declare_dim(annotator, meta->dims[i]);
    return declared;
}

static bool contradicts(const Declared *stored, const Meta *meta)
{
    if (stored->kind != TYPE_TENSOR || !stored->ranked)
        return false;
    bool differs = stored->rank != meta->rank;
    for (int i = 0; i < meta->rank && !differs; i++)
        differs =
            stored->dims[i].size >= 0 && dim_is_constant(meta->dims[i]) && stored->dims[i].size != meta->dims[i].offset;
    return differs;
}

/* What is proved, under the names that the author chose where they still apply. */
static Declared refresh(Annotator *annotator, const Declared *stored, const Meta *meta)
{
    Declared fresh = *stored;
    if (has_shape(annotator, meta))
        fresh = declare_meta(annotator, meta);
    for (int i = 0; fresh.rank == stored->rank && i < fresh.rank; i++) {
        const char *name = stored->dims[i].name;
        if (name && name_map_get(&annotator->retired_dims, name))
            name = NULL;
        if (!has_shape(annotator, meta) || (name && fresh.dims[i].size < 0))
            fresh.dims[i] = (DeclaredDim){.size = -1, .name = name};
    }
    return fresh;
}

static ValueInfoProto *make_info(Annotator *annotator, const char *name, const ValueInfoProto *former)
{
    ValueInfoProto *info = copy_or_new_record(annotator->arena, former, &onnx__value_info_proto__descriptor);
    info->name = (char *)name;
    return info;
}

static void update_type(Annotator *annotator, ValueInfoProto *info, const Meta *meta)
{
    const Declared *stored = onnx_read_type(annotator->arena, info->type);
    bool is_stale = annotator->inputs_changed || (has_shape(annotator, meta) && contradicts(stored, meta));
    if (is_stale && (stored->kind == TYPE_TENSOR || stored->kind == TYPE_SEQUENCE)) {
        Declared fresh = refresh(annotator, stored, meta);
        info->type = onnx_write_type(annotator->arena, &fresh, info->type);
    }
}

static bool is_same_type(const void *shared, const void *key)
{
    const Meta *a = ((const SharedType *)shared)->meta;
    const Meta *b = key;
    bool same = a->kind == b->kind && a->dtype == b->dtype && a->ranked == b->ranked && a->rank == b->rank;
    for (int i = 0; same && a->ranked && i < a->rank; i++)
        same = dim_identical(a->dims[i], b->dims[i]);
    return same;
}

/* A large graph has few distinct types, so they share their records. */
static TypeProto *type_of_meta(Annotator *annotator, const Meta *meta)
{
    uint64_t hash = meta->dtype;
    for (int i = 0; meta->ranked && i < meta->rank; i++)
        hash = hash_mix(hash_mix(hash, (uint64_t)meta->dims[i].offset), (uintptr_t)meta->dims[i].terms);
    SharedType *shared = table_find(&annotator->types, hash, is_same_type, meta);
    if (!shared) {
        Declared declared = declare_meta(annotator, meta);
        shared = ARENA_NEW(annotator->arena, SharedType);
        *shared = (SharedType){meta, onnx_write_type(annotator->arena, &declared, NULL)};
        table_insert(annotator->arena, &annotator->types, hash, shared);
    }
    return shared->record;
}

ValueInfoProto *annotate_interface(Annotator *annotator, const Value *value, const char *name,
                                   const ValueInfoProto *former)
{
    ValueInfoProto *info = make_info(annotator, name, former);
    if (value->kind == VALUE_INPUT && !value->graph->owner && value->source == former) {
        if (annotator->inputs_changed && note_redeclaration(annotator, value))
            info->type = onnx_write_type(annotator->arena, value->declared, info->type);
    } else if (former) {
        update_type(annotator, info, &value->meta);
    } else if (is_storable(value->meta.kind, value->meta.dtype)) {
        info->type = type_of_meta(annotator, &value->meta);
    }
    return info;
}

ValueInfoProto *annotate_result(Annotator *annotator, const Value *value)
{
    const Meta *meta = &value->meta;
    const ValueInfoProto *former = value->source;
    bool is_inferred = is_storable(meta->kind, meta->dtype);
    if (!former && (!is_inferred || value->constant))
        return NULL;
    ValueInfoProto *info = make_info(annotator, value->name, former);
    /* Behind an unknown operator, what the author stored is all that anyone knows. */
    if (is_inferred && (!former || has_shape(annotator, meta)))
        info->type = type_of_meta(annotator, meta);
    else
        update_type(annotator, info, meta);
    return info;
}

ValueInfoProto *annotate_initializer(Annotator *annotator, const TensorProto *tensor)
{
    ValueInfoProto *info = make_info(annotator, tensor->name, NULL);
    const Declared *declared =
        onnx_declare_tensor(annotator->arena, onnx_dtype(tensor->data_type), tensor->dims, tensor->n_dims);
    info->type = onnx_write_type(annotator->arena, declared, NULL);
    return info;
}
