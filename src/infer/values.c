/* The metas of inputs and constants, and the symbols that belong to values. */
#include <string.h>

#include "base/map.h"
#include "infer/state.h"

static Bounds size_bounds(const Analysis *analysis)
{
    return (Bounds){0, analysis->options.strict ? BEYOND_ANY_SIZE : INT32_MAX};
}

static Bounds element_bounds(DType dtype)
{
    if (dtype != DTYPE_BOOL && !dtype_is_integer(dtype))
        return (Bounds){INT64_MIN, INT64_MAX};
    return (Bounds){dtype_lowest(dtype), dtype_highest(dtype)};
}

static ValueSymbols *find_symbols(const Analysis *analysis, const Value *value)
{
    const AnalysisState *state = analysis->state;
    return value->id < state->symbols.capacity ? state->symbols.items[value->id] : NULL;
}

static ValueSymbols *symbols_of(Analysis *analysis, const Value *value)
{
    AnalysisState *state = analysis->state;
    state->symbols.items = vector_reserve(analysis->arena, state->symbols.items, (size_t)value->id + 1,
                                          &state->symbols.capacity, sizeof(ValueSymbols *));
    if (!state->symbols.items[value->id])
        state->symbols.items[value->id] = ARENA_NEW(analysis->arena, ValueSymbols);
    return state->symbols.items[value->id];
}

static Dim symbol_at(Analysis *analysis, Symbols *symbols, int index, Bounds bounds)
{
    symbols->items =
        vector_reserve(analysis->arena, symbols->items, (size_t)index + 1, &symbols->capacity, sizeof(Dim));
    if (dim_is_constant(symbols->items[index]))
        symbols->items[index] = dim_symbol(analysis->dims, NULL, bounds);
    return dim_simplify(analysis->dims, symbols->items[index]);
}

Dim value_dim_symbol(Analysis *analysis, const Value *value, int axis)
{
    return symbol_at(analysis, &symbols_of(analysis, value)->dims, axis, size_bounds(analysis));
}

Dim value_element_symbol(Analysis *analysis, const Value *value, DType dtype, int index)
{
    if (value->overwritten)
        return dim_symbol(analysis->dims, NULL, element_bounds(dtype));
    return symbol_at(analysis, &symbols_of(analysis, value)->elements, index, element_bounds(dtype));
}

bool meta_can_hold_contents(const Meta *meta)
{
    bool fits_a_dim = meta->dtype == DTYPE_BOOL || (dtype_is_integer(meta->dtype) && meta->dtype != DTYPE_U64);
    if (meta->kind != TYPE_TENSOR || !fits_a_dim)
        return false;
    int64_t count = meta_constant_count(meta);
    return count >= 0 && count <= MAX_CONTENTS;
}

static const Dim *simplified_array(DimStore *dims, Arena *arena, const Dim *items, int64_t count)
{
    Dim *copy = NULL;
    for (int64_t i = 0; items && i < count; i++) {
        Dim simplified = dim_simplify(dims, items[i]);
        if (!copy && !dim_identical(simplified, items[i]))
            copy = arena_copy(arena, items, (size_t)count * sizeof(Dim));
        if (copy)
            copy[i] = simplified;
    }
    return copy ? copy : items;
}

Meta meta_simplified(Analysis *analysis, Arena *arena, const Meta *meta)
{
    Meta result = *meta;
    result.dims = simplified_array(analysis->dims, arena, meta->dims, meta->rank);
    if (meta->contents)
        result.contents = simplified_array(analysis->dims, arena, meta->contents, meta_constant_count(meta));
    return result;
}

/* Ties the symbol that stood for something to what is now known of it, so that metas spelled with it gain too. */
static void refine_symbol(Analysis *analysis, const Symbols *symbols, int index, Dim known)
{
    if (analysis->options.learn_facts && (size_t)index < symbols->capacity && !dim_is_constant(symbols->items[index]))
        dim_assume_equal(analysis->dims, symbols->items[index], known);
}

static const Dim *keep_array(Analysis *analysis, const Dim *items, int64_t count, const Dim *old, int64_t old_count)
{
    size_t size = (size_t)count * sizeof(Dim);
    return old && count == old_count && memcmp(items, old, size) == 0 ? old : arena_copy(analysis->arena, items, size);
}

static const Dim *keep_dims(Analysis *analysis, const Value *value, const Meta *meta)
{
    const ValueSymbols *symbols = find_symbols(analysis, value);
    Dim dims[MAX_RANK];
    for (int axis = 0; axis < meta->rank; axis++) {
        Dim dim = meta->dims[axis];
        if (dim_is_unknown(dim)) {
            dim = meta->kind == TYPE_SEQUENCE ? analysis->varying : value_dim_symbol(analysis, value, axis);
        } else if (meta->kind != TYPE_SEQUENCE && !analysis->state->drafting) { /* a sequence may be empty */
            if (symbols)
                refine_symbol(analysis, &symbols->dims, axis, dim);
            dim_assume_less_equal(analysis->dims, DIM_ZERO, dim);
            dim_assume_less_equal(analysis->dims, dim, dim_constant(size_bounds(analysis).high));
        }
        dims[axis] = dim_simplify(analysis->dims, dim);
    }
    return keep_array(analysis, dims, meta->rank, value->meta.dims, value->meta.rank);
}

/* NULL when nothing is known about any element. */
static const Dim *keep_contents(Analysis *analysis, const Value *value, const Meta *meta)
{
    int count = (int)meta_constant_count(meta);
    int unknown = 0;
    for (int i = 0; i < count; i++)
        unknown += dim_is_unknown(meta->contents[i]);
    if (count > 0 && unknown == count)
        return NULL;
    const ValueSymbols *symbols = find_symbols(analysis, value);
    Dim contents[MAX_CONTENTS];
    for (int i = 0; i < count; i++) {
        Dim element = meta->contents[i];
        if (dim_is_unknown(element))
            element = value_element_symbol(analysis, value, meta->dtype, i);
        else if (symbols)
            refine_symbol(analysis, &symbols->elements, i, element);
        contents[i] = dim_simplify(analysis->dims, element);
    }
    return keep_array(analysis, contents, count, value->meta.contents, meta_constant_count(&value->meta));
}

void value_set_meta(Analysis *analysis, Value *value, Meta meta)
{
    if (analysis->state->looking_ahead)
        VECTOR_PUSH(analysis->arena, &analysis->state->saved, (SavedMeta){value, value->meta});
    if (meta.ranked)
        meta.dims = keep_dims(analysis, value, &meta);
    bool followed = meta.contents && !value->overwritten && meta_can_hold_contents(&meta);
    meta.contents = followed ? keep_contents(analysis, value, &meta) : NULL;
    value_store_meta(value, meta);
}

void restore_metas(Analysis *analysis)
{
    AnalysisState *state = analysis->state;
    while (state->saved.count) {
        const SavedMeta *saved = &state->saved.items[--state->saved.count];
        value_store_meta(saved->value, saved->meta);
    }
}

/* |tensor| may lack data. */
static Meta describe_tensor(Analysis *analysis, const Tensor *tensor)
{
    Dim *dims = ARENA_ARRAY(analysis->arena, Dim, tensor->rank);
    for (int axis = 0; axis < tensor->rank; axis++)
        dims[axis] = dim_constant(tensor->dims[axis]);
    Meta meta = {TYPE_TENSOR, tensor->dtype, true, tensor->rank, dims};
    if (!tensor->data && tensor_count(tensor) > 0)
        return meta;
    meta.constant = tensor;
    if (!meta_can_hold_contents(&meta))
        return meta;
    Dim *contents = ARENA_ARRAY(analysis->arena, Dim, tensor_count(tensor));
    for (int64_t i = 0; i < tensor_count(tensor); i++)
        contents[i] = dim_constant(tensor_get_int(tensor, i));
    meta.contents = contents;
    return meta;
}

/* Dynamic dims are DIM_UNKNOWN, in |dims|. */
static Meta describe_declared(const Declared *declared, Dim dims[MAX_RANK])
{
    if (!declared)
        return (Meta){0};
    Meta meta = {.kind = declared->kind, .dtype = declared->dtype};
    if (declared->kind != TYPE_TENSOR || !declared->ranked || declared->rank > MAX_RANK)
        return meta;
    for (int axis = 0; axis < declared->rank; axis++)
        dims[axis] = declared->dims[axis].size >= 0 ? dim_constant(declared->dims[axis].size) : DIM_UNKNOWN;
    return (Meta){TYPE_TENSOR, declared->dtype, true, declared->rank, dims};
}

void analysis_describe_constant(Analysis *analysis, Value *value)
{
    Dim dims[MAX_RANK];
    if (!value->constant) {
        value_set_meta(analysis, value, describe_declared(value->declared, dims));
    } else if (value->meta.constant != value->constant) {
        Meta meta = describe_tensor(analysis, value->constant);
        if (value->overwritten) {
            meta.constant = NULL;
            meta.contents = NULL;
        }
        value_store_meta(value, meta);
    }
}

/* ---- The model's inputs ---- */

typedef struct NamedDim {
    Dim symbol; /* constant until an input needs it */
} NamedDim;

static Dim input_dim_symbol(Analysis *analysis, const NameMap *names, const Value *input, int axis)
{
    const char *name = input->declared->dims[axis].name;
    if (!name) {
        name = arena_printf(analysis->arena, "%s_dim%d", input->name, axis);
        while (name_map_get(names, name))
            name = arena_printf(analysis->arena, "%s_", name);
        return dim_symbol(analysis->dims, name, size_bounds(analysis));
    }
    NamedDim *named = name_map_get(names, name);
    bool is_batch = analysis->model->batch_name && strcmp(name, analysis->model->batch_name) == 0;
    if (!(analysis->options.trust_dim_names || is_batch) || dim_is_constant(named->symbol))
        named->symbol = dim_symbol(analysis->dims, name, (Bounds){is_batch, size_bounds(analysis).high});
    return named->symbol;
}

static NameMap collect_dim_names(Arena *arena, const Values *inputs)
{
    NameMap names = {0};
    for (size_t i = 0; i < inputs->count; i++) {
        const Declared *declared = inputs->items[i]->declared;
        for (int axis = 0; declared && declared->ranked && axis < declared->rank; axis++)
            if (declared->dims[axis].name)
                name_map_set(arena, &names, declared->dims[axis].name, ARENA_NEW(arena, NamedDim));
    }
    return names;
}

static void name_input_elements(Analysis *analysis, Value *input)
{
    Meta *meta = &input->meta;
    if (meta->constant || input->overwritten || !meta_can_hold_contents(meta))
        return;
    int count = (int)meta_constant_count(meta);
    Dim *contents = ARENA_ARRAY(analysis->arena, Dim, count);
    for (int i = 0; i < count; i++) {
        const char *name = count == 1 ? input->name : arena_printf(analysis->arena, "%s[%d]", input->name, i);
        contents[i] = dim_symbol(analysis->dims, name, element_bounds(meta->dtype));
    }
    meta->contents = contents;
}

void describe_model_inputs(Analysis *analysis)
{
    const Values *inputs = &analysis->model->graph->inputs;
    NameMap names = collect_dim_names(analysis->state->scratch, inputs);
    for (size_t i = 0; i < inputs->count; i++) {
        Value *input = inputs->items[i];
        const Tensor *given = analysis->options.inputs ? analysis->options.inputs[i] : NULL;
        if (given) {
            input->meta = describe_tensor(analysis, given);
            continue;
        }
        Dim dims[MAX_RANK];
        Meta meta = describe_declared(input->declared, dims);
        for (int axis = 0; axis < meta.rank; axis++)
            if (dim_is_unknown(dims[axis]))
                dims[axis] = input_dim_symbol(analysis, &names, input, axis);
        value_set_meta(analysis, input, meta);
    }
    analysis->input_symbol_count = dim_symbol_count(analysis->dims);
    for (size_t i = 0; i < inputs->count; i++)
        name_input_elements(analysis, inputs->items[i]);
}
