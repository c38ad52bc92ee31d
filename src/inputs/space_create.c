/* Finds the unknowns of a model's inputs, and the conditions on them. */
#include <inttypes.h>

#include "inputs/space.h"
#include "inputs/target_inputs.h"

enum {
    MAX_RANK_SEARCHES = 8, /* further inputs without a rank take the first that is offered */
    ITEM_SIZE = 2,         /* of the dynamic dims of the items of a sequence */
    MAX_AMPLE_SIZE = 256,
    MAX_AMPLE_DIMS = 4096,
};

static const int offered_ranks[RANK_CHOICES] = {3, 4, 2, 1, 5, 0};

/* An input that may be left out is taken at its default. With a symbol for each dim of a shared name, expressions stay
 * small only if the equalities between them are learned. */
static Analysis *analyze(Arena *arena, const InputSpace *space)
{
    const Tensor **defaults = ARENA_ARRAY(arena, const Tensor *, space->input_count);
    for (int i = 0; i < space->input_count; i++)
        defaults[i] = space->inputs[i].given ? NULL : space->inputs[i].value->fallback;
    AnalysisOptions options = {.trust_dim_names = space->options.joins_names,
                               .learn_facts = !space->options.joins_names && !space->options.explains,
                               .ordinary_sizes = true,
                               .guesses_shapes = space->options.guesses_shapes,
                               .record_requirements = true,
                               .inputs = defaults};
    Analysis *analysis = analysis_create(arena, space->model, options);
    analysis_run(analysis);
    return analysis;
}

static void declare_rank(Arena *arena, Value *input, int rank)
{
    Declared *declared = ARENA_NEW(arena, Declared);
    if (input->declared)
        *declared = *input->declared;
    declared->kind = declared->kind == TYPE_UNKNOWN ? TYPE_TENSOR : declared->kind;
    declared->ranked = true;
    declared->rank = rank;
    declared->dims = ARENA_ARRAY(arena, DeclaredDim, rank);
    for (int i = 0; i < rank; i++)
        declared->dims[i].size = -1;
    input->declared = declared;
}

static bool is_rejected(Arena *arena, const InputSpace *space)
{
    Arena *scratch = arena_create(arena);
    const Analysis *analysis = analyze(scratch, space);
    bool rejected = false;
    for (size_t i = 0; i < analysis->rejections.count; i++)
        rejected |= !analysis->rejections.items[i].node->graph->owner;
    arena_destroy(scratch);
    return rejected;
}

static int choose_rank(Arena *arena, const InputSpace *space, Value *input)
{
    int suitable[RANK_CHOICES];
    int count = 0;
    for (int i = 0; i < RANK_CHOICES && count <= space->options.rank_choice; i++) {
        declare_rank(arena, input, offered_ranks[i]);
        if (!is_rejected(arena, space))
            suitable[count++] = offered_ranks[i];
    }
    return count ? suitable[space->options.rank_choice % count] : offered_ranks[0];
}

/* Analyzes the model as if each input had a declared rank, and each optional one an element. */
static void analyze_with_ranks(Arena *arena, InputSpace *space)
{
    Value **inputs = space->model->graph->inputs.items;
    const Declared **originals = ARENA_ARRAY(arena, const Declared *, space->input_count);
    int searches = 0;
    for (int i = 0; i < space->input_count; i++) {
        const GivenInput *given = space->inputs[i].given;
        originals[i] = inputs[i]->declared;
        const Declared *declared = value_is_optional(inputs[i]) ? originals[i]->element : originals[i];
        inputs[i]->declared = declared;
        if ((declared && (declared->ranked || declared->kind == TYPE_OTHER)) || (inputs[i]->fallback && !given))
            continue;
        int rank = given ? given->tensor.rank : offered_ranks[space->options.rank_choice];
        if (!given && searches++ < MAX_RANK_SEARCHES)
            rank = choose_rank(arena, space, inputs[i]);
        declare_rank(arena, inputs[i], rank);
    }
    space->chose_ranks = searches > 0;
    space->analysis = analyze(arena, space);
    if (!space->options.explains)
        take_target_inputs_as_sizes(space->analysis);
    for (int i = 0; i < space->input_count; i++)
        inputs[i]->declared = originals[i];
}

/* Returns the unknown that |dim| is, which starts as |fresh| if it is new, or NULL when |dim| is no symbol. */
static Unknown *add_unknown(Arena *arena, InputSpace *space, Dim dim, Unknown fresh)
{
    if (!dim_is_symbol(space->analysis->dims, dim, &fresh.symbol))
        return NULL;
    fresh.name = dim_symbol_name(space->analysis->dims, fresh.symbol);
    fresh.namesake = -1;
    int *index = &space->unknown_of_symbol[fresh.symbol];
    if (*index < 0) {
        *index = (int)space->unknowns.count;
        VECTOR_PUSH(arena, &space->unknowns, fresh);
    }
    return &space->unknowns.items[*index];
}

/* |last_of_name| leads from a name to the index of the last unknown that has it. */
static void link_namesake(Arena *arena, InputSpace *space, NameMap *last_of_name, const char *name, Unknown *unknown)
{
    int index = (int)(unknown - space->unknowns.items);
    const int *last = name_map_get(last_of_name, name);
    if (last && *last != index)
        unknown->namesake = *last;
    name_map_set(arena, last_of_name, name, arena_copy(arena, &index, sizeof index));
}

static void add_dims(Arena *arena, InputSpace *space, NameMap *last_of_name, int input)
{
    const InputSlot *slot = &space->inputs[input];
    const Declared *declared = slot->value->declared;
    for (int axis = 0; axis < slot->meta.rank; axis++) {
        DeclaredDim dim =
            declared && declared->ranked && axis < declared->rank ? declared->dims[axis] : (DeclaredDim){0};
        Unknown fresh = {.input = input, .index = axis, .range = {0, MAX_CHOSEN_SIZE}, .hint = dim.hint, .ample = 2};
        Unknown *unknown = add_unknown(arena, space, slot->meta.dims[axis], fresh);
        if (unknown && dim.name)
            link_namesake(arena, space, last_of_name, dim.name, unknown);
        if (unknown && !unknown->is_given && slot->given && slot->given->tensor.dims[axis] >= 0) {
            unknown->is_given = true;
            unknown->given = slot->given->tensor.dims[axis];
        }
    }
}

/* Elements with a more demanding role are drawn for that role once the sizes are known. */
static void add_elements(Arena *arena, InputSpace *space, int input)
{
    const InputSlot *slot = &space->inputs[input];
    int64_t count = slot->meta.contents ? meta_constant_count(&slot->meta) : 0;
    bool has_data = slot->given && slot->given->has_data;
    if (!has_data && (slot->role.kind > ROLE_COUNT || (count > 1 && slot->role.kind != ROLE_COUNT)))
        return;
    for (int i = 0; i < count; i++) {
        Unknown fresh = {.input = input, .index = i, .is_element = true, .is_given = has_data, .ample = 2};
        fresh.range = (Bounds){dtype_lowest(slot->meta.dtype), dtype_highest(slot->meta.dtype)};
        fresh.given = has_data ? tensor_get_int(&slot->given->tensor, i) : 0;
        add_unknown(arena, space, slot->meta.contents[i], fresh);
    }
}

static bool has_symbol(Dim dim, SymbolId symbol)
{
    SymbolId symbols[MAX_DIM_UNKNOWNS];
    for (int i = dim_symbols(dim, symbols, MAX_DIM_UNKNOWNS) - 1; i >= 0; i--)
        if (symbols[i] == symbol)
            return true;
    return false;
}

/* The first node that requires something of |dim|, if that is a symbol and not yet an unknown. */
static const Node *find_demanding_node(const InputSpace *space, Dim dim)
{
    SymbolId symbol;
    if (!dim_is_symbol(space->analysis->dims, dim, &symbol) || space->unknown_of_symbol[symbol] >= 0)
        return NULL;
    for (size_t i = 0; i < space->conditions.constraints.count; i++) {
        const Constraint *constraint = &space->conditions.constraints.items[i];
        if (has_symbol(constraint->test.a, symbol) || has_symbol(constraint->test.b, symbol))
            return constraint->node;
    }
    return NULL;
}

/* Keeps the occurrences whose number matters to some node. Where the input can grow, one element stays free of the
 * token, so that both cases are computed. */
static void add_occurrences(Arena *arena, InputSpace *space, int input)
{
    InputSlot *slot = &space->inputs[input];
    Occurrences all = slot->occurrences;
    slot->occurrences = (Occurrences){0};
    for (size_t i = 0; i < all.count; i++) {
        Occurrence occurrence = all.items[i];
        const Node *node = find_demanding_node(space, occurrence.total);
        if (!node)
            continue;
        Unknown fresh = {.input = input,
                         .index = (int)slot->occurrences.count,
                         .is_element = true,
                         .is_occurrence = true,
                         .range = {0, MAX_CHOSEN_SIZE},
                         .ample = 2};
        add_unknown(arena, space, occurrence.total, fresh)->name =
            arena_printf(arena, "count(%s=%" PRId64 ")", slot->value->name, occurrence.token);
        VECTOR_PUSH(arena, &slot->occurrences, occurrence);
        Dim most = occurrence.candidates;
        most.offset -= !dim_is_constant(most) && !slot->given;
        const Test tests[] = {{REQUIRE_LESS_EQUAL, false, occurrence.total, most},
                              {REQUIRE_DIVISIBLE, false, occurrence.total, occurrence.copies}};
        for (size_t j = 0; j < COUNT_OF(tests); j++)
            VECTOR_PUSH(arena, &space->conditions.constraints, (Constraint){tests[j], NULL, node});
    }
}

static void raise_ample_size(const InputSpace *space, Dim dim)
{
    int unknowns[MAX_DIM_UNKNOWNS];
    if (space_unknowns_in(space, dim, unknowns) != 1)
        return;
    Unknown *unknown = &space->unknowns.items[unknowns[0]];
    int64_t *size = &space->symbols[unknown->symbol];
    for (*size = unknown->ample; *size <= MAX_AMPLE_SIZE && !unknown->is_element; ++*size) {
        if (space_evaluate(space, dim, 0) >= 2) {
            unknown->ample = *size;
            return;
        }
    }
}

typedef struct AmpleSearch {
    Arena *arena;
    const InputSpace *space;
    Table seen;
} AmpleSearch;

static void find_ample_sizes(void *context, Node *node)
{
    AmpleSearch *search = context;
    const Value *output = node_output(node, 0);
    for (int i = 0; output && output->meta.ranked && i < output->meta.rank; i++) {
        Dim dim = output->meta.dims[i];
        if (!dim_is_constant(dim) && search->seen.count < MAX_AMPLE_DIMS &&
            hash_is_new(search->arena, &search->seen, dim_hash(0, dim)))
            raise_ample_size(search->space, dim);
    }
}

/* Inference leaves the items of a sequence open, since they need not be alike. */
static Meta input_meta(Arena *arena, const Value *input)
{
    Meta meta = input->meta;
    const Declared *declared = input->declared;
    if (meta.ranked || !declared || !declared->ranked)
        return meta;
    Dim *dims = ARENA_ARRAY(arena, Dim, declared->rank);
    for (int i = 0; i < declared->rank; i++)
        dims[i] = dim_constant(declared->dims[i].size >= 0 ? declared->dims[i].size : ITEM_SIZE);
    return (Meta){meta.kind, meta.dtype, .ranked = true, .rank = declared->rank, .dims = dims};
}

InputSpace *space_create(Arena *arena, Model *model, SpaceOptions options)
{
    InputSpace *space = ARENA_NEW(arena, InputSpace);
    const Values *inputs = &model->graph->inputs;
    *space = (InputSpace){.model = model, .options = options, .input_count = (int)inputs->count};
    space->inputs = ARENA_ARRAY(arena, InputSlot, inputs->count);
    for (size_t i = 0; i < inputs->count; i++)
        space->inputs[i] = (InputSlot){inputs->items[i], given_find(options.given, inputs->items[i]->name)};
    analyze_with_ranks(arena, space);
    space->conditions = conditions_collect(arena, space->analysis);
    for (size_t i = 0; i < inputs->count && !options.explains; i++)
        if (!(space->inputs[i].given && space->inputs[i].given->has_data))
            space->inputs[i].occurrences = occurrences_find(arena, space->analysis->dims, inputs->items[i]);

    int symbol_count = dim_symbol_count(space->analysis->dims);
    space->unknown_of_symbol = ARENA_ARRAY(arena, int, symbol_count);
    space->symbols = ARENA_ARRAY(arena, int64_t, symbol_count);
    for (int i = 0; i < symbol_count; i++) {
        space->unknown_of_symbol[i] = -1;
        space->symbols[i] = DIM_UNBOUND;
    }
    NameMap last_of_name = {0};
    for (int i = 0; i < space->input_count; i++) {
        space->inputs[i].meta = input_meta(arena, inputs->items[i]);
        space->inputs[i].role = role_of_input(inputs->items[i]);
        add_dims(arena, space, &last_of_name, i);
    }
    for (int i = 0; i < space->input_count; i++) {
        add_elements(arena, space, i);
        add_occurrences(arena, space, i);
    }
    graph_walk(model->graph, find_ample_sizes, &(AmpleSearch){arena, space});
    return space;
}
