/* Chains of Squeeze and Unsqueeze on a tensor of unknown rank.
 *
 * An axis counts from one end, so beyond some rank the two ends no longer meet and a chain acts alike on every rank.
 * A shorter spelling is read off at such a rank, and then checked at every rank up to it. */
#include "rewrites/fold/families.h"
#include "rewrites/shared/match.h"

enum {
    LONGEST_CHAIN = 6,
    FARTHEST_AXIS = 8, /* from either end */
    MOST_AXES = 8,     /* in the whole chain */
    SIMULATED_RANK = 2 * (FARTHEST_AXIS + MOST_AXES) + 2,
    NEW_AXIS = -1,
};

typedef struct Step {
    Op op;
    Integers axes;
} Step;

/* Each dim is an axis of the input, or NEW_AXIS. */
typedef struct Labels {
    int rank;
    int dims[SIMULATED_RANK + MOST_AXES];
    bool is_one[SIMULATED_RANK]; /* the input's axes that a Squeeze has proved to be 1 */
} Labels;

static bool read_step(const Node *node, Step *step)
{
    bool is_plain = node && (node->op.kind == OP_UNSQUEEZE || node->op.kind == OP_SQUEEZE);
    if (!is_plain || !constant_integers(node_input(node, VIEW_SIZES), &step->axes) || step->axes.count == 0)
        return false;
    step->op = node->op;
    for (int i = 0; i < step->axes.count; i++)
        if (step->axes.items[i] < -FARTHEST_AXIS || step->axes.items[i] >= FARTHEST_AXIS)
            return false;
    return true;
}

/* False when an axis is out of range or repeated. */
static bool mark_axes(const int64_t *axes, int count, int rank, bool *marked)
{
    for (int i = 0; i < count; i++) {
        int64_t axis = axes[i];
        if (!resolve_axis(&axis, rank) || marked[axis])
            return false;
        marked[axis] = true;
    }
    return true;
}

static bool insert_axes(Labels *labels, const int64_t *axes, int count)
{
    bool marked[COUNT_OF(labels->dims)] = {0};
    if (!mark_axes(axes, count, labels->rank + count, marked))
        return false;
    int old = labels->rank;
    labels->rank += count;
    for (int i = labels->rank - 1; i >= 0; i--)
        labels->dims[i] = marked[i] ? NEW_AXIS : labels->dims[--old];
    return true;
}

typedef enum Fate {
    FATE_RUNS,
    FATE_FAILS,
    FATE_DEPENDS /* on sizes */
} Fate;

static Fate remove_axes(Labels *labels, const Step *step)
{
    bool marked[COUNT_OF(labels->dims)] = {0};
    for (int i = 0; i < step->axes.count; i++) {
        int64_t axis = step->axes.items[i];
        if (!resolve_axis(&axis, labels->rank))
            return step->op.squeeze.lenient ? FATE_DEPENDS : FATE_FAILS;
        if (marked[axis]) /* ONNX forbids naming an axis twice, but runtimes accept it */
            return FATE_DEPENDS;
        marked[axis] = true;
    }
    int kept = 0;
    for (int i = 0; i < labels->rank; i++) {
        int label = labels->dims[i];
        if (!marked[i])
            labels->dims[kept++] = label;
        else if (label != NEW_AXIS && step->op.squeeze.lenient)
            return FATE_DEPENDS;
        else if (label != NEW_AXIS)
            labels->is_one[label] = true;
    }
    labels->rank = kept;
    return FATE_RUNS;
}

static Fate apply_step(Labels *labels, const Step *step)
{
    if (step->op.kind == OP_SQUEEZE)
        return remove_axes(labels, step);
    int at_once = step->op.unsqueeze.sequential ? 1 : step->axes.count;
    for (int i = 0; i < step->axes.count; i += at_once)
        if (!insert_axes(labels, step->axes.items + i, at_once))
            return FATE_FAILS;
    return FATE_RUNS;
}

static Fate simulate(const Step *steps, int count, int rank, Labels *labels)
{
    *labels = (Labels){.rank = rank};
    for (int i = 0; i < rank; i++)
        labels->dims[i] = i;
    Fate fate = FATE_RUNS;
    for (int i = 0; i < count && fate == FATE_RUNS; i++)
        fate = apply_step(labels, &steps[i]);
    return fate;
}

/* Whether |shorter| gives what |chain| does, needing no dim to be 1 that the chain does not. */
static bool same_outcome(const Labels *chain, const Labels *shorter)
{
    for (int i = 0; i < SIMULATED_RANK; i++)
        if (shorter->is_one[i] && !chain->is_one[i])
            return false;
    for (int i = 0; i < chain->rank && chain->rank == shorter->rank; i++) {
        int label = shorter->dims[i];
        if (chain->dims[i] != (label != NEW_AXIS && chain->is_one[label] ? NEW_AXIS : label))
            return false;
    }
    return chain->rank == shorter->rank;
}

static bool agree_at_every_rank(const Step *chain, int chain_count, const Step *shorter, int shorter_count)
{
    for (int rank = 0; rank <= SIMULATED_RANK; rank++) {
        Labels old_labels;
        Labels new_labels;
        Fate fate = simulate(chain, chain_count, rank, &old_labels);
        if (fate == FATE_DEPENDS)
            return false;
        if (fate == FATE_RUNS && (simulate(shorter, shorter_count, rank, &new_labels) != FATE_RUNS ||
                                  !same_outcome(&old_labels, &new_labels)))
            return false;
    }
    return true;
}

static void push_axis(Step *step, int axis, int rank)
{
    step->axes.items[step->axes.count++] = axis < rank / 2 ? axis : axis - rank;
}

/* At most a Squeeze and an Unsqueeze that turn an input of SIMULATED_RANK into |labels|. Returns how many. */
static int spell(const Labels *labels, Step *steps)
{
    Step squeeze = {.op = {.kind = OP_SQUEEZE}};
    Step unsqueeze = {.op = {.kind = OP_UNSQUEEZE}};
    int axis = 0;
    for (int i = 0; i <= labels->rank; i++) {
        int label = i < labels->rank ? labels->dims[i] : SIMULATED_RANK;
        if (label != NEW_AXIS) {
            while (axis < label)
                push_axis(&squeeze, axis++, SIMULATED_RANK);
            axis++;
        } else if (axis < SIMULATED_RANK && labels->is_one[axis]) {
            axis++; /* a dim of 1 that went and came back can just stay */
        } else {
            push_axis(&unsqueeze, i, labels->rank);
        }
    }
    int count = 0;
    if (squeeze.axes.count > 0)
        steps[count++] = squeeze;
    if (unsqueeze.axes.count > 0)
        steps[count++] = unsqueeze;
    return count;
}

/* |mapping|, if any, is an elementwise node within the chain, which gives the same in any layout. */
static Outcome shorten(Rewriter *rw, Value *x, Node *mapping, const Step *chain, int count)
{
    Labels labels;
    Step shorter[2];
    if (simulate(chain, count, SIMULATED_RANK, &labels) != FATE_RUNS)
        return OUTCOME_DECLINED;
    int shorter_count = spell(&labels, shorter);
    if (shorter_count >= count || !agree_at_every_rank(chain, count, shorter, shorter_count))
        return decline(rw, "no shorter chain is right for every rank");
    if (mapping)
        x = draft_successor(rw, &mapping->op, OPERANDS(x), mapping);
    for (int i = 0; i < shorter_count; i++)
        x = draft(rw, &shorter[i].op, OPERANDS(x, draft_vector(rw, shorter[i].axes.items, shorter[i].axes.count)));
    return shorter_count < 2 && !mapping ? replace(rw, x) : replace_if_cheaper(rw, x);
}

/* Terminates because each use shortens a chain. */
static Outcome compose_axes(Rewriter *rw, Node *root)
{
    const Node *inner = producer_of(node_input(root, 0));
    if (!inner || !only_first_output_is_read(root) || has_shape(root->outputs[0]))
        return OUTCOME_DECLINED;
    bool drops_every_unit = root->op.kind == OP_SQUEEZE && !node_input(root, VIEW_SIZES);
    if (drops_every_unit && (inner->op.kind == OP_SQUEEZE || inner->op.kind == OP_UNSQUEEZE))
        return replace_operand(rw, 0, node_input(inner, 0));

    Step steps[LONGEST_CHAIN];
    int first = LONGEST_CHAIN;
    int axis_count = 0;
    Node *mapping = NULL;
    for (const Node *node = root; first > 0 && read_step(node, &steps[first - 1]);) {
        axis_count += steps[--first].axes.count;
        if (axis_count > MOST_AXES)
            break;
        Value *x = node_input(node, 0);
        if (node != root && shorten(rw, x, mapping, steps + first, LONGEST_CHAIN - first) == OUTCOME_FIRED)
            return OUTCOME_FIRED;
        Node *before = producer_of(x);
        if (!mapping && before && node_has_trait(before, OP_ELEMENTWISE) && before->input_count == 1 &&
            sole_producer(x)) {
            mapping = before;
            before = producer_of(node_input(mapping, 0));
        }
        node = before;
    }
    return OUTCOME_DECLINED;
}

const Rule rule_compose_axes = {
    .name = "compose-axes",
    .summary = "Merges Squeezes and Unsqueezes on a tensor of unknown rank",
    .root_kinds = {OP_SQUEEZE, OP_UNSQUEEZE},
    .apply = compose_axes,
};
