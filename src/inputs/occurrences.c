#include "inputs/occurrences.h"

enum {
    MAX_FOLLOWED_USES = 1024,
    MAX_FOLLOWED_DEPTH = 16,
};

typedef struct Finder {
    Arena *arena;
    DimStore *dims;
    const Value *input;
    Occurrences found;
    int uses_left;
} Finder;

static Dim count_elements(const Finder *finder, const Value *value)
{
    return dim_product(finder->dims, value->meta.dims, value->meta.rank);
}

static void add_occurrence(Finder *finder, int64_t token, const Value *mask, Dim total)
{
    for (size_t i = 0; i < finder->found.count; i++)
        if (finder->found.items[i].token == token)
            return;
    Occurrence occurrence = {token, total, count_elements(finder, mask)};
    Dim elements = count_elements(finder, finder->input);
    if (dim_is(elements, 0))
        return;
    if (!dim_exact_div(finder->dims, occurrence.candidates, elements, &occurrence.copies))
        occurrence.copies = dim_floor_div(finder->dims, occurrence.candidates, elements);
    VECTOR_PUSH(finder->arena, &finder->found, occurrence);
}

/* The dim or element that tells how many elements of the operand are true, or NULL. */
static const Dim *find_total(const Use *use, const Meta *output)
{
    const Op *op = &use->node->op;
    if (op->kind == OP_NON_ZERO && output->rank == 2)
        return &output->dims[1];
    if (op->kind == OP_COMPRESS && use_index(use) == COMPRESS_CONDITION && output->rank > 0) {
        int64_t axis = output->rank > 1 ? op->optional_axis.axis : 0;
        return &output->dims[axis < 0 ? axis + output->rank : axis];
    }
    bool sums_all = op->kind == OP_REDUCE_SUM && use_index(use) == REDUCE_X && meta_constant_count(output) == 1;
    return sums_all ? output->contents : NULL;
}

/* Each of them equally often, which a node that cuts or picks does not. */
static bool keeps_elements(const Use *use)
{
    OpKind kind = use->node->op.kind;
    return use_index(use) == 0 && (node_has_trait(use->node, OP_VIEW) || kind == OP_CAST || kind == OP_TRANSPOSE ||
                                   kind == OP_EXPAND || kind == OP_TILE);
}

static const int64_t *compared_token(const Use *use)
{
    const Value *other = use->node->op.kind == OP_EQUAL ? node_input(use->node, 1 - use_index(use)) : NULL;
    bool is_token = other && other->meta.contents && meta_constant_count(&other->meta) == 1 &&
                    dim_is_constant(other->meta.contents[0]);
    return is_token ? &other->meta.contents[0].offset : NULL;
}

/* |value| holds the input's elements or, with a |token|, whether they equal it. */
static void follow(Finder *finder, const Value *value, const int64_t *token, int depth)
{
    FOR_EACH_USE (use, value) {
        const Value *output = node_output(use->node, 0);
        if (finder->uses_left-- <= 0 || depth > MAX_FOLLOWED_DEPTH)
            return;
        if (!output || !output->meta.ranked)
            continue;
        const Dim *total = token ? find_total(use, &output->meta) : NULL;
        if (total)
            add_occurrence(finder, *token, value, *total);
        else if (keeps_elements(use))
            follow(finder, output, token, depth + 1);
        else if (!token && compared_token(use))
            follow(finder, output, compared_token(use), depth + 1);
    }
}

Occurrences occurrences_find(Arena *arena, DimStore *dims, const Value *input)
{
    static const int64_t truth = 1;
    Finder finder = {arena, dims, input, .uses_left = MAX_FOLLOWED_USES};
    bool is_bool = input->meta.dtype == DTYPE_BOOL;
    if (input->meta.ranked && (is_bool || dtype_is_integer(input->meta.dtype)))
        follow(&finder, input, is_bool ? &truth : NULL, 0);
    return finder.found;
}
