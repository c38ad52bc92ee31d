#include "inputs/target_inputs.h"

#include "inputs/roles.h"

enum {
    MAX_ROUNDS = 4, /* of inference; each may bring to light the entries of later targets */
    MAX_ENTRY_SYMBOLS = 16,
    LARGEST_COUNT = 1 << 20, /* a product of three still fits */
};

typedef struct Narrowing {
    Analysis *analysis;
    VECTOR(Dim) counts; /* the elements of the inputs that feed sizes */
    VECTOR(Requirement) premises;
} Narrowing;

static void assume_positive(Narrowing *narrowing, const Node *node, Dim dim)
{
    Analysis *analysis = narrowing->analysis;
    if (dim_less_equal(analysis->dims, dim_constant(1), dim) != TRUTH_UNKNOWN)
        return;
    VECTOR_PUSH(analysis->arena, &narrowing->premises, (Requirement){REQUIRE_LESS_EQUAL, dim_constant(1), dim, node});
    dim_assume_less_equal(analysis->dims, dim_constant(1), dim);
}

/* The elements come before the entries, because inference follows arithmetic only within known bounds. */
static void narrow_inputs(Narrowing *narrowing)
{
    const Values *inputs = &narrowing->analysis->model->graph->inputs;
    for (size_t i = 0; i < inputs->count; i++) {
        const Meta *meta = &inputs->items[i]->meta;
        Role role = meta->contents && !meta->constant ? role_of_input(inputs->items[i]) : (Role){0};
        for (int64_t j = 0; role.kind == ROLE_COUNT && role.reshape && j < meta_constant_count(meta); j++) {
            VECTOR_PUSH(narrowing->analysis->arena, &narrowing->counts, meta->contents[j]);
            assume_positive(narrowing, role.reshape, meta->contents[j]);
            dim_assume_less_equal(narrowing->analysis->dims, meta->contents[j], dim_constant(LARGEST_COUNT));
        }
    }
}

static bool has_count(const Narrowing *narrowing, Dim entry)
{
    SymbolId symbols[MAX_ENTRY_SYMBOLS];
    for (int i = dim_symbols(entry, symbols, MAX_ENTRY_SYMBOLS) - 1; i >= 0; i--)
        for (size_t j = 0; j < narrowing->counts.count; j++)
            if (dim_identical(dim_of_symbol(narrowing->analysis->dims, symbols[i]), narrowing->counts.items[j]))
                return true;
    return false;
}

/* A Reshape in a branch says nothing about the other runs. */
static bool narrow_targets(Narrowing *narrowing)
{
    size_t known = narrowing->premises.count;
    FOR_EACH_NODE (node, narrowing->analysis->model->graph) {
        const Value *target = node->op.kind == OP_RESHAPE ? node_input(node, RESHAPE_SHAPE) : NULL;
        for (int64_t i = 0; target && target->meta.contents && i < meta_constant_count(&target->meta); i++)
            if (has_count(narrowing, target->meta.contents[i]))
                assume_positive(narrowing, node, target->meta.contents[i]);
    }
    return narrowing->premises.count > known;
}

void take_target_inputs_as_sizes(Analysis *analysis)
{
    Narrowing narrowing = {analysis};
    narrow_inputs(&narrowing);
    for (int round = 0; narrowing.counts.count && round < MAX_ROUNDS; round++) {
        /* What was learned from a requirement is not recorded again. */
        if (!analysis->options.learn_facts)
            analysis->requirements.count = 0;
        analysis->rejections.count = 0;
        analysis_run(analysis);
        if (!narrow_targets(&narrowing))
            break;
    }
    for (size_t i = 0; i < narrowing.premises.count; i++)
        VECTOR_PUSH(analysis->arena, &analysis->requirements, narrowing.premises.items[i]);
}
