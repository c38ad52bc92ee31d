#include "formats/onnx/annotate.h"

#include "formats/onnx/runtime_habits.h"
#include "formats/onnx/tensors.h"
#include "formats/onnx/types.h"
#include "op/disputes.h"

enum {
    LONGEST_DIM_NAME = 200,
    FIRST_OPSET_WITHOUT_OVERHANG = 22,
};

struct Annotator {
    Arena *arena;
    const Model *model;
    bool inputs_changed;
    NameMap retired_dims;   /* names that the inputs' dims had and lost */
    NameMap input_dims;     /* by name, the first input dim that has it */
    NameMap ambiguous_dims; /* names that input dims share without being proved equal */
    bool sizes_disputed;    /* ONNX's checker would contradict the metas */
    bool has_unknown_operator;
    NameMap widened_inputs; /* by declared shape, the first float16 input that a runtime may cast */
    int unique_names;
    Table types; /* of SharedType */
};

typedef struct SharedType {
    const Meta *meta;
    TypeProto *record;
} SharedType;

static bool same_dim(DeclaredDim a, DeclaredDim b)
{
    return a.size == b.size && strcmp(or_empty(a.name), or_empty(b.name)) == 0;
}

/* With the names that the user gave its dims. Sets |is_renamed| if that changed one. */
static Declared *read_renamed(const Annotator *annotator, const TypeProto *record, bool *is_renamed)
{
    const NameMap *new_names = annotator->model->new_dim_names;
    Declared *declared = onnx_read_type(annotator->arena, record);
    for (int i = 0; new_names && i < declared->rank; i++) {
        const char *name = declared->dims[i].name ? name_map_get(new_names, declared->dims[i].name) : NULL;
        declared->dims[i].name = name ? name : declared->dims[i].name;
        *is_renamed |= name != NULL;
    }
    return declared;
}

/* Returns whether the user changed the shape of this input of the model. */
static bool note_redeclaration(Annotator *annotator, const Value *input)
{
    if (!input->source)
        return false;
    const Declared *former = read_renamed(annotator, ((const ValueInfoProto *)input->source)->type, &(bool){false});
    const Declared *current = input->declared;
    bool same_rank = former->ranked == current->ranked && former->rank == current->rank;
    bool changed = !same_rank || former->dtype != current->dtype;
    for (int i = 0; i < former->rank; i++) {
        if (same_rank && same_dim(former->dims[i], current->dims[i]))
            continue;
        changed = true;
        if (former->dims[i].name)
            name_map_set(annotator->arena, &annotator->retired_dims, former->dims[i].name, annotator);
    }
    return changed;
}

static void note_node(void *context, Node *node)
{
    Annotator *annotator = context;
    bool counts_overhang = annotator->model->target.opsets.of[DOMAIN_STANDARD] < FIRST_OPSET_WITHOUT_OVERHANG;
    annotator->sizes_disputed |= counts_overhang && pool_overhang_is_disputed(&node->op);
    annotator->has_unknown_operator |= node->op.kind == OP_OPAQUE;
}

static void note_dim_names(Annotator *annotator, const Value *input)
{
    for (int i = 0; input->declared && input->meta.ranked && i < input->declared->rank; i++) {
        const char *name = input->declared->dims[i].name;
        const Dim *first = name ? name_map_get(&annotator->input_dims, name) : NULL;
        if (name && !first)
            name_map_set(annotator->arena, &annotator->input_dims, name, (void *)&input->meta.dims[i]);
        else if (first && !dim_identical(*first, input->meta.dims[i]))
            name_map_set(annotator->arena, &annotator->ambiguous_dims, name, annotator);
    }
}

Annotator *annotator_create(Arena *arena, const Model *model)
{
    Annotator *annotator = ARENA_NEW(arena, Annotator);
    *annotator = (Annotator){.arena = arena, .model = model, .inputs_changed = model->batch_name != NULL};
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        annotator->inputs_changed |= note_redeclaration(annotator, model->graph->inputs.items[i]);
        note_dim_names(annotator, model->graph->inputs.items[i]);
    }
    graph_walk(model->graph, note_node, annotator);
    return annotator;
}

static bool is_storable(TypeKind kind, DType dtype)
{
    return (kind == TYPE_TENSOR || kind == TYPE_SEQUENCE) && dtype != DTYPE_UNKNOWN;
}

static bool has_shape(const Meta *meta)
{
    return meta->kind == TYPE_TENSOR && meta->ranked;
}

/* A runtime takes dims of one name as equal, and shares buffers by them. It names an unnamed dim after an input's. */
static DeclaredDim unique_dim(Annotator *annotator)
{
    return (DeclaredDim){.size = -1, .name = arena_printf(annotator->arena, "size__%d", ++annotator->unique_names)};
}

static DeclaredDim declare_dim(Annotator *annotator, Dim dim)
{
    if (dim_is_constant(dim) && annotator->sizes_disputed)
        return unique_dim(annotator);
    if (dim_is_constant(dim))
        return (DeclaredDim){.size = dim.offset < 0 ? -1 : dim.offset};
    Text name = {.arena = annotator->arena};
    dim_print(&name, annotator->model->dims, dim);
    return name.length <= LONGEST_DIM_NAME ? (DeclaredDim){.size = -1, .name = text_string(&name)}
                                           : unique_dim(annotator);
}

static Declared declare_meta(Annotator *annotator, const Meta *meta)
{
    Declared declared = {.kind = meta->kind, .dtype = meta->dtype, .ranked = has_shape(meta)};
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
    if (has_shape(meta))
        fresh = declare_meta(annotator, meta);
    for (int i = 0; fresh.rank == stored->rank && i < fresh.rank; i++) {
        const char *name = stored->dims[i].name;
        if (name && name_map_get(&annotator->retired_dims, name))
            name = NULL;
        if (!has_shape(meta) || (name && fresh.dims[i].size < 0))
            fresh.dims[i] = (DeclaredDim){.size = -1, .name = name};
    }
    return fresh;
}

static ValueInfoProto *make_info(Annotator *annotator, const char *name, const ValueInfoProto *former)
{
    ValueInfoProto *info = copy_or_new_record(annotator->arena, former, &onnx__value_info_proto__descriptor);
    info->name = (char *)name;
    bool is_renamed = false;
    const Declared *declared =
        annotator->model->new_dim_names ? read_renamed(annotator, info->type, &is_renamed) : NULL;
    if (is_renamed)
        info->type = onnx_write_type(annotator->arena, declared, info->type);
    return info;
}

/* Whether a runtime would act on a size that is declared and not proved. */
static bool may_mislead(const Annotator *annotator, const Declared *stored, const Value *value)
{
    const Meta *meta = &value->meta;
    if (!value->producer || value->producer->keeps_stored_shapes || annotator->has_unknown_operator)
        return false;
    bool gives_all = true;
    bool is_unproved = false;
    for (int i = 0; i < stored->rank; i++) {
        gives_all &= stored->dims[i].size >= 0;
        is_unproved |=
            stored->dims[i].size >= 0 && !(has_shape(meta) && i < meta->rank && dim_is_constant(meta->dims[i]));
    }
    return is_unproved && runtime_relies_on_shape(value, gives_all);
}

/* Says whether a dim that |stored| leaves open is proved to be a number, which it then gets. */
static bool fill_in_proved_sizes(const Annotator *annotator, Declared *stored, const Value *output)
{
    const Meta *meta = &output->meta;
    if (stored->kind != TYPE_TENSOR || !stored->ranked || !has_shape(meta) || stored->rank != meta->rank ||
        annotator->sizes_disputed || (output->producer && output->producer->keeps_stored_shapes))
        return false;
    bool changed = false;
    for (int i = 0; i < meta->rank; i++) {
        if (stored->dims[i].size < 0 && dim_is_constant(meta->dims[i]) && meta->dims[i].offset >= 0) {
            stored->dims[i] = (DeclaredDim){.size = meta->dims[i].offset};
            changed = true;
        }
    }
    return changed;
}

bool annotate_sharpens_outputs(Arena *arena, const Model *model)
{
    const Annotator *annotator = annotator_create(arena, model);
    const GraphProto *record = model->graph->source;
    for (size_t i = 0; i < record->n_output; i++)
        if (fill_in_proved_sizes(annotator, onnx_read_type(arena, record->output[i]->type),
                                 graph_output(model->graph, (int)i)))
            return true;
    return false;
}

static void update_type(Annotator *annotator, ValueInfoProto *info, const Value *value)
{
    const Meta *meta = &value->meta;
    const Declared *stored = onnx_read_type(annotator->arena, info->type);
    bool became_disputed = annotator->sizes_disputed &&
                           annotator->model->read_as.opsets.of[DOMAIN_STANDARD] >= FIRST_OPSET_WITHOUT_OVERHANG;
    bool is_stale = annotator->inputs_changed || became_disputed ||
                    (has_shape(meta) && !annotator->sizes_disputed && contradicts(stored, meta)) ||
                    may_mislead(annotator, stored, value);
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

/* ONNX Runtime casts a float16 input for the nodes that compute with it, and shares the buffers of two such copies by
 * the names of the inputs' dims. Only the inputs themselves can say that those may differ. */
static bool would_share_buffer(Annotator *annotator, const Value *input)
{
    const Node *reader = input->meta.dtype == DTYPE_F16 && has_shape(&input->meta) ? reader_that_widens(input) : NULL;
    if (!reader)
        return false;
    Text shape = {.arena = annotator->arena};
    declared_print(&shape, input->declared);
    const Value *first = name_map_get(&annotator->widened_inputs, text_string(&shape));
    if (!first)
        name_map_set(annotator->arena, &annotator->widened_inputs, text_string(&shape), (void *)input);
    bool may_differ = false;
    for (int i = 0; first && i < input->meta.rank; i++)
        may_differ |= input->declared->dims[i].name && !dim_identical(first->meta.dims[i], input->meta.dims[i]);
    return may_differ && reader_that_widens(first) != reader;
}

static void update_input_type(Annotator *annotator, ValueInfoProto *info, const Value *input)
{
    if (annotator->inputs_changed && note_redeclaration(annotator, input))
        info->type = onnx_write_type(annotator->arena, input->declared, info->type);
    if (would_share_buffer(annotator, input)) {
        Declared distinct = declare_meta(annotator, &input->meta);
        info->type = onnx_write_type(annotator->arena, &distinct, info->type);
    }
}

static bool is_model_output(const Value *value)
{
    FOR_EACH_USE (use, value)
        if (use->node == value->graph->model->graph->result)
            return true;
    return false;
}

static void sharpen_output(Annotator *annotator, ValueInfoProto *info, const Value *output)
{
    Declared *stored = onnx_read_type(annotator->arena, info->type);
    if (fill_in_proved_sizes(annotator, stored, output))
        info->type = onnx_write_type(annotator->arena, stored, info->type);
}

ValueInfoProto *annotate_interface(Annotator *annotator, const Value *value, const char *name,
                                   const ValueInfoProto *former)
{
    ValueInfoProto *info = make_info(annotator, name, former);
    bool is_fed = value->kind == VALUE_INPUT && !value->graph->owner;
    const Declared *declared = value->declared;
    bool has_only_declaration =
        !former && !value->source && declared && (declared->element || is_storable(declared->kind, declared->dtype));
    /* Without its record, what the file declared still serves where nothing is proved. */
    if (has_only_declaration && (is_fed || !has_shape(&value->meta))) {
        info->type = onnx_write_type(annotator->arena, declared, NULL);
    } else if (is_fed && value->source == former) {
        update_input_type(annotator, info, value);
    } else if (former) {
        update_type(annotator, info, value);
        if (!is_fed && is_model_output(value))
            sharpen_output(annotator, info, value);
    } else if (is_storable(value->meta.kind, value->meta.dtype)) {
        info->type = type_of_meta(annotator, &value->meta);
    }
    return info;
}

static void rename_ambiguous_dims(Annotator *annotator, ValueInfoProto *info)
{
    const Declared *stored = onnx_read_type(annotator->arena, info->type);
    bool is_renamed = false;
    for (int i = 0; stored->kind == TYPE_TENSOR && i < stored->rank; i++) {
        if (stored->dims[i].name && name_map_get(&annotator->ambiguous_dims, stored->dims[i].name)) {
            stored->dims[i] = unique_dim(annotator);
            is_renamed = true;
        }
    }
    if (is_renamed)
        info->type = onnx_write_type(annotator->arena, stored, info->type);
}

/* Whether the original named the batch here as an input does, so that a runtime made the slow fusion in it too. */
static bool stores_named_batch(const Annotator *annotator, const ValueInfoProto *former)
{
    const Declared *stored = former ? onnx_read_type(annotator->arena, former->type) : NULL;
    const char *name = stored && stored->ranked && stored->rank > 0 ? stored->dims[0].name : NULL;
    return name && name_map_get(&annotator->input_dims, name);
}

static TypeProto *type_with_own_batch(Annotator *annotator, const Meta *meta)
{
    Declared declared = declare_meta(annotator, meta);
    declared.dims[0] = unique_dim(annotator);
    return onnx_write_type(annotator->arena, &declared, NULL);
}

ValueInfoProto *annotate_result(Annotator *annotator, const Value *value)
{
    const Meta *meta = &value->meta;
    const ValueInfoProto *former = value->source;
    bool is_inferred = is_storable(meta->kind, meta->dtype);
    if (!former && (!is_inferred || value->constant || value->producer->keeps_stored_shapes))
        return NULL;
    ValueInfoProto *info = make_info(annotator, value->name, former);
    if (value->producer->keeps_stored_shapes && !annotator->inputs_changed)
        return info;
    /* Behind an unknown operator, what the author stored is all that anyone knows. */
    if (is_inferred && (!former || has_shape(meta) || !annotator->has_unknown_operator)) {
        bool hides_batch = invites_slow_fusion(value) && !stores_named_batch(annotator, former);
        info->type = hides_batch ? type_with_own_batch(annotator, meta) : type_of_meta(annotator, meta);
    } else {
        update_type(annotator, info, value);
        rename_ambiguous_dims(annotator, info);
    }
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
