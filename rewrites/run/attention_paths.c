#include "rewrites/run/attention_paths.h"

#include "op/attention.h"
#include "rewrites/run/patterns.h"
#include "rewrites/run/scalars.h"
#include "rewrites/shared/match.h"
#include "rewrites/shared/permutation.h"

enum {
    LONGEST_CHAIN = 16
};

/* One axis of a value, as positions along an axis of the source. */
typedef struct Axis {
    Dim length;
    int source;
    int64_t step, count; /* |count| may be WHOLE_AXIS */
    int64_t repeats;     /* of each position */
    bool is_stretched;   /* by an Expand, from what may be a single position */
} Axis;

/* Where the elements of a value lie in the source. */
typedef struct Layout {
    const Specializer *s;
    int64_t starts[MAX_RANK];
    Axis axes[MAX_RANK];
    int rank;
    double factor;
} Layout;

static const Axis unit_axis = {.length = {1}, .count = 1, .repeats = 1};

static bool is_unit(const Layout *layout, Dim dim)
{
    return proves_equal(layout->s, dim, dim_constant(1));
}

static bool is_plain(const Axis *axis)
{
    return axis->count != WHOLE_AXIS && axis->repeats == 1 && !axis->is_stretched;
}

static Axis resized(Axis axis, int64_t step, int64_t count)
{
    return (Axis){dim_constant(count), axis.source, step, count, .repeats = 1};
}

static Layout layout_of(const Specializer *s, const Value *source)
{
    Layout layout = {.s = s, .rank = source->meta.rank, .factor = 1};
    for (int i = 0; i < layout.rank; i++) {
        int64_t count = fixed_length(s, source->meta.dims[i]);
        layout.axes[i] = (Axis){source->meta.dims[i], i, 1, count ? count : WHOLE_AXIS, .repeats = 1};
    }
    return layout;
}

/* ---- Views ---- */

/* Makes |outer| run over |inner| too. */
static bool merge_axes(const Layout *layout, Axis *outer, const Axis *inner)
{
    int64_t length = fixed_length(layout->s, inner->length);
    if (inner->count == 1 && length && outer->repeats == 1) {
        outer->repeats = length;
        outer->length = dim_mul(layout->s->analysis->dims, outer->length, inner->length);
        return true;
    }
    if (!is_plain(outer) || !is_plain(inner) || outer->source != inner->source || outer->step != inner->step * length)
        return false;
    *outer = resized(*inner, inner->step, outer->count * length);
    return true;
}

/* Takes an axis of |length| off the front of the axes from |*next| on. */
static bool take_axis(Layout *rest, int *next, Dim length, Axis *taken)
{
    int64_t wanted = fixed_length(rest->s, length);
    for (; *next < rest->rank; ++*next) {
        Axis *first = &rest->axes[*next];
        int64_t available = fixed_length(rest->s, first->length);
        if (proves_equal(rest->s, first->length, length)) {
            *taken = rest->axes[(*next)++];
            return true;
        }
        if (!wanted || !available)
            return false;
        if (available % wanted == 0 && is_plain(first)) {
            *taken = resized(*first, first->step * (available / wanted), wanted);
            *first = resized(*first, first->step, available / wanted);
            return true;
        }
        if (*next + 1 == rest->rank || !merge_axes(rest, first, first + 1))
            return false;
        first[1] = *first;
    }
    return false;
}

static bool reshape(Layout *layout, const Meta *to)
{
    Layout rest = *layout;
    rest.rank = 0;
    for (int i = 0; i < layout->rank; i++) {
        if (!is_unit(layout, layout->axes[i].length))
            rest.axes[rest.rank++] = layout->axes[i];
    }
    int next = 0;
    layout->rank = to->rank;
    for (int i = 0; i < to->rank; i++) {
        layout->axes[i] = unit_axis;
        if (!is_unit(layout, to->dims[i]) && !take_axis(&rest, &next, to->dims[i], &layout->axes[i]))
            return false;
    }
    return next == rest.rank;
}

/* ---- Other moves ---- */

static bool transpose(Layout *layout, const Node *node)
{
    Permutation order;
    if (!read_permutation(node, &order))
        return false;
    Layout before = *layout;
    for (int i = 0; i < order.rank; i++)
        layout->axes[i] = before.axes[order.axes[i]];
    return true;
}

static void extend_rank(Layout *layout, int rank)
{
    int added = rank - layout->rank;
    for (int i = rank - 1; i >= 0; i--)
        layout->axes[i] = i < added ? unit_axis : layout->axes[i - added];
    layout->rank = rank;
}

static bool expand(Layout *layout, const Meta *to)
{
    extend_rank(layout, to->rank);
    for (int i = 0; i < to->rank; i++) {
        Axis *axis = &layout->axes[i];
        if (proves_equal(layout->s, axis->length, to->dims[i]))
            continue;
        if (axis->repeats > 1 || axis->count > 1)
            return false;
        axis->length = to->dims[i];
        axis->is_stretched = true;
    }
    return true;
}

/* Keeps the positions from |start| up to |end|, which are read as Slice reads them. */
static bool narrow(Layout *layout, int64_t index, int64_t start, int64_t end)
{
    if (!resolve_axis(&index, layout->rank) || !is_plain(&layout->axes[index]))
        return false;
    Axis *axis = &layout->axes[index];
    start = slice_bound(start, axis->count, true);
    end = slice_bound(end, axis->count, true);
    layout->starts[axis->source] += start * axis->step;
    *axis = resized(*axis, axis->step, end - start);
    return start < end;
}

/* Element |index| of an integer vector. |*item| stays as it is if there is no such operand. */
static bool read_item(const Layout *layout, const Value *vector, int index, int64_t *item)
{
    if (!vector)
        return true;
    if (!vector->meta.contents || index >= meta_constant_count(&vector->meta))
        return false;
    Dim element = dim_simplify(layout->s->analysis->dims, vector->meta.contents[index]);
    *item = element.offset;
    return dim_is_constant(element);
}

static bool slice(Layout *layout, const Node *node)
{
    int64_t count = meta_constant_count(&node_input(node, SLICE_STARTS)->meta);
    for (int i = 0; i < count; i++) {
        int64_t items[] = {[SLICE_AXES] = i, [SLICE_STEPS] = 1};
        for (int operand = SLICE_STARTS; operand <= SLICE_STEPS; operand++) {
            if (!read_item(layout, node_input(node, operand), i, &items[operand]))
                return false;
        }
        if (items[SLICE_STEPS] != 1 || !narrow(layout, items[SLICE_AXES], items[SLICE_STARTS], items[SLICE_ENDS]))
            return false;
    }
    return count >= 0;
}

static bool gather(Layout *layout, const Node *node)
{
    const Value *indices = node_input(node, GATHER_INDICES);
    int64_t index = 0;
    return meta_constant_count(&indices->meta) == 1 && read_item(layout, indices, 0, &index) && index >= 0 &&
           index < INT64_MAX && narrow(layout, node->op.along.axis, index, index + 1);
}

static bool split(Layout *layout, const Node *node, const Value *part)
{
    int axis = axis_index(node->op.split.axis, layout->rank);
    int64_t start = 0;
    for (int i = 0; has_shape(node->outputs[i]); i++) {
        int64_t length = fixed_length(layout->s, node->outputs[i]->meta.dims[axis]);
        if (!length || node->outputs[i] == part)
            return narrow(layout, axis, start, start + length);
        start += length;
    }
    return false;
}

/* ---- Chains of moves ---- */

/* The value that |value| is a move or a multiple of, or NULL. */
static Value *step_back(Specializer *s, const Value *value, unsigned options)
{
    const Node *node = value->producer;
    if (!node_may_be_specialized(node))
        return NULL;
    OpKind kind = node->op.kind;
    if (node_has_trait(node, OP_VIEW) || kind == OP_TRANSPOSE || kind == OP_SLICE || kind == OP_GATHER ||
        kind == OP_SPLIT || (kind == OP_EXPAND && options & TRACE_EXPANDS))
        return node_input(node, 0);
    double factor;
    return options & TRACE_SCALINGS && value->use_count == 1 ? scaled_operand(s, node, &factor) : NULL;
}

/* From the layout of step_back(value) to that of |value|. */
static bool step_forward(Specializer *s, Layout *layout, const Value *value)
{
    const Node *node = value->producer;
    double factor = 1;
    switch (node->op.kind) {
    case OP_TRANSPOSE:
        return transpose(layout, node);
    case OP_EXPAND:
        return expand(layout, &value->meta);
    case OP_SPLIT:
        return split(layout, node, value);
    case OP_SLICE:
        return slice(layout, node) && reshape(layout, &value->meta);
    case OP_GATHER:
        return gather(layout, node) && reshape(layout, &value->meta);
    default:
        if (scaled_operand(s, node, &factor))
            layout->factor *= factor;
        return reshape(layout, &value->meta);
    }
}

/* Only heads may repeat, and nothing within a matrix may be stretched. */
static bool describe(Specializer *s, const Layout *layout, Value *source, Trace *trace)
{
    int count = source->meta.rank;
    int64_t items[MAX_RANK + MAX_ATTENTION_RANK * PATH_FIELDS];
    *trace = (Trace){.source = source, .factor = layout->factor};
    for (int i = 0; i < count; i++)
        items[i] = layout->starts[i];
    for (int i = 0; i < layout->rank; i++, count += PATH_FIELDS) {
        const Axis *axis = &layout->axes[i];
        bool may_repeat = i > 0 && i == layout->rank - 3 && fixed_length(layout->s, axis->length);
        if ((axis->repeats > 1 && !may_repeat) || (axis->is_stretched && i >= layout->rank - 2))
            return false;
        if (axis->repeats > 1) {
            trace->heads = fixed_length(layout->s, axis->length) / axis->repeats;
            trace->group_size = axis->repeats;
        }
        trace->relies_on_broadcast |= axis->is_stretched;
        items[count + PATH_SOURCE] = axis->source;
        items[count + PATH_STEP] = axis->step;
        items[count + PATH_LENGTH] = axis->count;
    }
    trace->path = (IntList){arena_copy(s->model->arena, items, (size_t)count * sizeof *items), count};
    return is_moderate_factor(trace->factor);
}

/* chain[0] is the traced value, and chain[start] the source. */
static bool trace_from(Specializer *s, Value *const *chain, int start, int rank, unsigned options, Trace *trace)
{
    Layout layout = layout_of(s, chain[start]);
    for (int i = start - 1; i >= 0; i--) {
        if (!step_forward(s, &layout, chain[i]))
            return false;
    }
    extend_rank(&layout, rank);
    if (options & TRACE_TRANSPOSED) {
        Axis last = layout.axes[rank - 1];
        layout.axes[rank - 1] = layout.axes[rank - 2];
        layout.axes[rank - 2] = last;
    }
    return describe(s, &layout, chain[start], trace);
}

Trace trace_operand(Specializer *s, Value *value, int rank, unsigned options)
{
    Value *chain[LONGEST_CHAIN] = {value};
    int start = 0;
    for (; start + 1 < LONGEST_CHAIN; start++) {
        chain[start + 1] = step_back(s, chain[start], options);
        if (!has_shape(chain[start + 1]) || chain[start + 1]->meta.rank == 0)
            break;
    }
    Trace trace;
    while (!trace_from(s, chain, start, rank, options, &trace))
        start--;
    return trace;
}
