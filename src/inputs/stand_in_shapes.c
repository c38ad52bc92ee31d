/* Hill climbing over dry runs: where a node rejects its operands, the stand-ins just before it try the sizes that the
 * node's operands suggest, and the change that gets furthest is kept. */
#include "inputs/stand_in_shapes.h"

#include <string.h>

#include "inputs/dry_run.h"

enum {
    UNDECLARED_SIZE = 2,
    MAX_SUSPECTS = 3, /* stand-ins that are changed for one failure */
    MAX_SIZES = 16,
    MAX_PROPOSALS = 256,
    MAX_GROWTH = 1 << 22, /* in elements, of a stand-in in one change */
    LEAST_STEPS = 20000,
    STEPS_PER_NODE = 200,
};

/* The size that the model's inputs give that name, or -1. */
static int64_t named_size(const StandInShapes *shapes, const Model *model, const char *name)
{
    for (size_t i = 0; name && i < model->graph->inputs.count; i++) {
        const Declared *declared = model->graph->inputs.items[i]->declared;
        const Tensor *tensor = &shapes->model_inputs[i].tensor;
        for (int axis = 0; declared && declared->ranked && axis < declared->rank && axis < tensor->rank; axis++)
            if (declared->dims[axis].name && strcmp(declared->dims[axis].name, name) == 0)
                return tensor->dims[axis];
    }
    return -1;
}

static Tensor fit_to_declaration(const StandInShapes *shapes, const Value *output, const Tensor *like)
{
    const Declared *declared = output->declared;
    Tensor guess = tensor_describe(tensor_is_present(like) ? like->dtype : DTYPE_F32, like->dims, like->rank);
    if (declared && declared->dtype != DTYPE_UNKNOWN)
        guess.dtype = declared->dtype;
    if (!declared || !declared->ranked)
        return guess;
    guess.rank = declared->rank;
    for (int axis = 0; axis < declared->rank; axis++) {
        const DeclaredDim *dim = &declared->dims[axis];
        int64_t size = dim->size >= 0 ? dim->size : named_size(shapes, output->graph->model, dim->name);
        int64_t otherwise = axis < like->rank ? like->dims[axis] : UNDECLARED_SIZE;
        guess.dims[axis] = size >= 0 ? size : otherwise;
    }
    return guess;
}

Tensor stand_in_guess(const StandInShapes *shapes, const Value *output, const Tensor *first_operand)
{
    const Tensor *learned = shapes->learned ? shapes->learned[output->id] : NULL;
    return learned ? *learned : fit_to_declaration(shapes, output, first_operand);
}

/* ---- The stand-ins that a node depends on ---- */

typedef VECTOR(const Value *) ValueList;

static void push_operands(Arena *arena, const Node *node, bool *seen, ValueList *queue)
{
    for (int i = 0; i < node->input_count; i++) {
        const Value *operand = node_input(node, i);
        if (operand && !operand->constant && !seen[operand->id]) {
            seen[operand->id] = true;
            VECTOR_PUSH(arena, queue, operand);
        }
    }
}

/* The nearest come first. */
static ValueList find_suspects(Arena *arena, const Node *node)
{
    bool *seen = ARENA_ARRAY(arena, bool, node->graph->model->value_count);
    ValueList queue = {0};
    ValueList suspects = {0};
    push_operands(arena, node, seen, &queue);
    for (size_t next = 0; next < queue.count && suspects.count < MAX_SUSPECTS; next++) {
        const Value *value = queue.items[next];
        const Node *producer = value->producer;
        if (producer && producer->op.kind == OP_OPAQUE) {
            VECTOR_PUSH(arena, &suspects, value);
        } else if (producer) {
            push_operands(arena, producer, seen, &queue);
            for (int i = 0; i < producer->body_count; i++)
                push_operands(arena, producer->bodies[i]->result, seen, &queue);
        } else if (value->graph->owner) {
            push_operands(arena, value->graph->owner, seen, &queue);
        }
    }
    return suspects;
}

const Value *stand_in_nearest(Arena *arena, const Node *node)
{
    ValueList suspects = find_suspects(arena, node);
    return suspects.count ? suspects.items[0] : NULL;
}

/* ---- What to try ---- */

typedef struct Learner {
    Arena *arena, *scratch;
    StandInShapes *shapes;
    DryRun run;
    int64_t max_steps;
    const Node *stale; /* from this node of the main graph on, the run's values may be those of a discarded proposal */
} Learner;

/* Other types and shapes for one stand-in, the likelier ones first. */
typedef struct Proposals {
    const Learner *learner;
    const Value *output;
    Tensor current;
    VECTOR(Tensor) list;
} Proposals;

typedef struct SizeSet {
    int count;
    int64_t sizes[MAX_SIZES];
} SizeSet;

static void add_size(SizeSet *set, int64_t size)
{
    for (int i = 0; i < set->count; i++)
        if (set->sizes[i] == size)
            return;
    if (size >= 0 && size <= MAX_GROWTH && set->count < MAX_SIZES)
        set->sizes[set->count++] = size;
}

static void add_dims(SizeSet *set, const Tensor *tensor)
{
    for (int axis = tensor->rank - 1; axis >= 0; axis--)
        add_size(set, tensor->dims[axis]);
}

/* The elements of a list such as a Reshape's target, and what they multiply and add up to. */
static void add_listed_sizes(SizeSet *set, const Tensor *list)
{
    int64_t product = 1;
    int64_t sum = 0;
    for (int64_t i = tensor_count(list) - 1; i >= 0; i--) {
        int64_t size = tensor_get_int(list, i);
        if (size < 1 || size > MAX_GROWTH)
            continue;
        product = product > MAX_GROWTH ? product : product * size;
        sum += size;
        add_size(set, size);
        add_size(set, product);
    }
    add_size(set, sum);
}

static bool same_type(const Tensor *a, const Tensor *b)
{
    return a->dtype == b->dtype && tensor_same_shape(a, b);
}

static void propose(Proposals *proposals, Tensor like)
{
    Tensor type = fit_to_declaration(proposals->learner->shapes, proposals->output, &like);
    size_t bytes;
    if (!tensor_checked_size(type.dtype, type.dims, type.rank, &bytes) ||
        tensor_count(&type) - tensor_count(&proposals->current) > MAX_GROWTH || same_type(&type, &proposals->current))
        return;
    for (size_t i = 0; i < proposals->list.count; i++)
        if (same_type(&type, &proposals->list.items[i]))
            return;
    if (proposals->list.count < MAX_PROPOSALS)
        VECTOR_PUSH(proposals->learner->scratch, &proposals->list, type);
}

static void propose_dim(Proposals *proposals, int axis, int64_t size)
{
    Tensor like = proposals->current;
    like.dims[axis] = size;
    propose(proposals, like);
}

static void propose_types(Proposals *proposals)
{
    static const DType usual_types[] = {DTYPE_F32, DTYPE_I64, DTYPE_BOOL};
    for (size_t i = 0; i < COUNT_OF(usual_types); i++)
        propose(proposals, tensor_describe(usual_types[i], proposals->current.dims, proposals->current.rank));
}

/* The element type or the shape of one of the node's operands. */
static void propose_like_operands(Proposals *proposals, const Node *node)
{
    const Tensor *current = &proposals->current;
    for (int i = 0; i < node->input_count; i++) {
        Tensor operand = dry_run_value(&proposals->learner->run, node_input(node, i));
        if (!dtype_is_computable(operand.dtype))
            continue;
        propose(proposals, tensor_describe(operand.dtype, current->dims, current->rank));
        if (operand.rank >= current->rank)
            propose(proposals, tensor_describe(current->dtype, operand.dims, operand.rank));
    }
}

/* One dim becomes one of the |sizes|, or changes by the ratio of two, as when the node sees it split into heads. */
static void propose_sizes(Proposals *proposals, const SizeSet *sizes)
{
    const Tensor *current = &proposals->current;
    for (int axis = current->rank - 1; axis >= 0; axis--)
        for (int i = 0; i < sizes->count; i++)
            propose_dim(proposals, axis, sizes->sizes[i]);
    for (int axis = current->rank - 1; axis >= 0; axis--) {
        int64_t dim = current->dims[axis];
        for (int from = 0; from < sizes->count && dim <= MAX_GROWTH; from++)
            for (int to = 0; to < sizes->count && sizes->sizes[from] > 1 && dim % sizes->sizes[from] == 0; to++)
                propose_dim(proposals, axis, dim / sizes->sizes[from] * sizes->sizes[to]);
    }
}

static void propose_ranks(Proposals *proposals, const SizeSet *sizes)
{
    Tensor like = proposals->current;
    for (like.rank--; like.rank >= 0; like.rank--)
        propose(proposals, like);
    like = proposals->current;
    while (like.rank < MAX_RANK && like.rank < proposals->current.rank + 2) {
        like.rank++;
        for (int i = 0; i <= sizes->count; i++) {
            like.dims[like.rank - 1] = i < sizes->count ? sizes->sizes[i] : UNDECLARED_SIZE;
            propose(proposals, like);
        }
    }
}

static Proposals collect_proposals(const Learner *learner, const Value *output, const Node *failed)
{
    Proposals proposals = {learner, output, dry_run_value(&learner->run, output)};
    if (!tensor_is_present(&proposals.current))
        return proposals;
    SizeSet sizes = {0};
    for (int i = failed->input_count - 1; i >= 0; i--) {
        Tensor operand = dry_run_value(&learner->run, node_input(failed, i));
        if (op_is_sizing_operand(failed->op.kind, i) && operand.data && dtype_is_integer(operand.dtype))
            add_listed_sizes(&sizes, &operand);
        else
            add_dims(&sizes, &operand);
    }
    propose_like_operands(&proposals, failed);
    propose_like_operands(&proposals, output->producer);
    propose_types(&proposals);
    propose_ranks(&proposals, &sizes);
    propose_sizes(&proposals, &sizes);
    return proposals;
}

/* ---- The search ---- */

static Tensor guess_in_dry_run(void *context, const Value *output, const Tensor *first_operand)
{
    return stand_in_guess(context, output, first_operand);
}

/* Runs on from the stand-in for |output|, which has changed. */
static const Node *run_from(Learner *learner, const Value *output)
{
    const Node *changed = output->producer;
    while (changed->graph->owner)
        changed = changed->graph->owner;
    const Node *start = learner->stale && learner->stale->order < changed->order ? learner->stale : changed;
    learner->stale = changed;
    return dry_run_from(&learner->run, start);
}

/* Makes the change that gets furthest past |failed|, and returns its value; NULL when none helps. */
static const Value *improve(Learner *learner, const Node *failed)
{
    ValueList suspects = find_suspects(learner->scratch, failed);
    Proposals proposals[MAX_SUSPECTS];
    for (size_t i = 0; i < suspects.count; i++)
        proposals[i] = collect_proposals(learner, suspects.items[i], failed);
    const Value *best_output = NULL;
    const Tensor *best = NULL;
    int64_t best_reach = learner->run.reach;
    for (size_t i = 0; i < suspects.count; i++) {
        const Tensor **learned = &learner->shapes->learned[suspects.items[i]->id];
        const Tensor *before = *learned;
        for (size_t j = 0; j < proposals[i].list.count && failed && learner->run.steps < learner->max_steps; j++) {
            *learned = &proposals[i].list.items[j];
            failed = run_from(learner, suspects.items[i]);
            if (learner->run.reach > best_reach) {
                best_output = suspects.items[i];
                best = *learned;
                best_reach = learner->run.reach;
            }
        }
        *learned = before;
    }
    if (best)
        learner->shapes->learned[best_output->id] = arena_copy(learner->arena, best, sizeof *best);
    return best_output;
}

void stand_in_learn(Arena *arena, const Model *model, StandInShapes *shapes)
{
    Arena *temporary = arena_create(arena);
    shapes->learned = ARENA_ARRAY(arena, const Tensor *, model->value_count);
    Learner learner = {arena, arena_create(temporary), shapes, dry_run_create(temporary, model, shapes->model_inputs),
                       .max_steps = LEAST_STEPS + STEPS_PER_NODE * (int64_t)model->node_count};
    learner.run.guess = guess_in_dry_run;
    learner.run.context = shapes;
    const Node *failed = dry_run_from(&learner.run, model->graph->first);
    while (failed) {
        arena_clear(learner.scratch);
        const Value *changed = improve(&learner, failed);
        shapes->has_learned |= changed != NULL;
        failed = changed ? run_from(&learner, changed) : NULL;
        learner.stale = NULL;
    }
    shapes->steps = learner.run.steps;
    arena_destroy(temporary);
}
