#include "op/attention.h"

#include <math.h>

#include "op/optional.h"

/* A stack of matrices with as many axes as its operator gives it. */
typedef struct Strided {
    int rank;
    int64_t offset, dims[MAX_RANK], strides[MAX_RANK];
} Strided;

IntList attention_path(const FusedAttentionParams *params, int operand)
{
    if (operand == FUSED_QUERY)
        return params->query_path;
    return operand == FUSED_KEY ? params->key_path : params->value_path;
}

static Strided follow_path(const Tensor *tensor, IntList path)
{
    Strided whole = {.rank = tensor->rank};
    dense_strides(tensor, whole.strides);
    for (int axis = 0; axis < tensor->rank; axis++)
        whole.dims[axis] = tensor->dims[axis];
    if (path.count == 0)
        return whole;
    Strided found = {.rank = (path.count - tensor->rank) / PATH_FIELDS};
    for (int axis = 0; axis < tensor->rank; axis++)
        found.offset += path.items[axis] * whole.strides[axis];
    for (int axis = 0; axis < found.rank; axis++) {
        const int64_t *fields = path.items + tensor->rank + axis * PATH_FIELDS;
        int64_t source = fields[PATH_SOURCE];
        found.dims[axis] = fields[PATH_LENGTH] == WHOLE_AXIS ? whole.dims[source] : fields[PATH_LENGTH];
        found.strides[axis] = found.dims[axis] > 1 ? fields[PATH_STEP] * whole.strides[source] : 0;
    }
    return found;
}

/* What |output| is a Transpose of. */
static Strided untransposed(const Tensor *output, IntList axes)
{
    Strided dense = follow_path(output, (IntList){0});
    Strided result = dense;
    for (int axis = 0; axis < axes.count; axis++) {
        int source = axis_index(axes.items[axis], output->rank);
        result.dims[source] = dense.dims[axis];
        result.strides[source] = dense.strides[axis];
    }
    return result;
}

/* |axis| is negative, and counts from the end. */
static int64_t broadcast_stride(const Strided *x, int axis)
{
    axis += x->rank;
    return axis < 0 || x->dims[axis] == 1 ? 0 : x->strides[axis];
}

/* How the axes before the matrices become those of a Stack. The first is cut in two by |windows|, the last by
 * |group_size|, and the others move along. */
typedef struct Cuts {
    int rank;
    int64_t windows, group_size;
} Cuts;

typedef enum StackRole {
    STACK_PLAIN,
    STACK_SHARED,   /* has one matrix for each group */
    STACK_WINDOWED, /* has its first axis cut already */
} StackRole;

static Stack make_stack(const Strided *x, Cuts cuts, StackRole role)
{
    Stack stack = {.offset = x->offset, .row = broadcast_stride(x, -2), .column = broadcast_stride(x, -1)};
    int place = MEMBER_AXIS;
    for (int axis = -3; axis >= -cuts.rank; axis--)
        stack.axes[--place] = broadcast_stride(x, axis);
    stack.axes[place - 1] =
        role == STACK_WINDOWED ? broadcast_stride(x, -cuts.rank - 1) : stack.axes[place] * cuts.windows;
    if (role != STACK_SHARED) {
        stack.axes[MEMBER_AXIS] = stack.axes[MEMBER_AXIS - 1];
        stack.axes[MEMBER_AXIS - 1] *= cuts.group_size;
    }
    return stack;
}

static AttentionGeometry make_geometry(Cuts cuts, const Strided *query, const Strided *key, const Strided *value,
                                       const Strided *output)
{
    AttentionGeometry geometry = {
        .dims = {1, 1, 1, 1, cuts.group_size},
        .queries = output->dims[cuts.rank - 2],
        .keys = value->dims[cuts.rank - 2],
        .width = query->dims[cuts.rank - 1],
        .value_width = output->dims[cuts.rank - 1],
        .query = make_stack(query, cuts, STACK_PLAIN),
        .key = make_stack(key, cuts, STACK_SHARED),
        .value = make_stack(value, cuts, STACK_SHARED),
        .output = make_stack(output, cuts, STACK_PLAIN),
    };
    int place = MEMBER_AXIS;
    for (int axis = cuts.rank - 3; axis >= 0; axis--)
        geometry.dims[--place] = output->dims[axis];
    geometry.dims[MEMBER_AXIS - 1] /= cuts.group_size;
    if (cuts.windows > 1) {
        geometry.dims[place - 1] = geometry.dims[place] / cuts.windows;
        geometry.dims[place] = cuts.windows;
    }
    return geometry;
}

AttentionGeometry fused_attention_geometry(const FusedAttentionParams *params, const Tensor *inputs, int input_count,
                                           const Tensor *output)
{
    Strided query = follow_path(&inputs[FUSED_QUERY], params->query_path);
    Strided key = follow_path(&inputs[FUSED_KEY], params->key_path);
    Strided value = follow_path(&inputs[FUSED_VALUE], params->value_path);
    Strided result = untransposed(output, params->output_axes);
    Cuts cuts = {output->rank, larger(params->windows, 1), larger(params->group_size, 1)};
    bool shares_one_head = cuts.rank > 3 && key.dims[cuts.rank - 3] == 1 && value.dims[cuts.rank - 3] == 1;
    if (shares_one_head)
        cuts.group_size = larger(result.dims[cuts.rank - 3], 1);
    AttentionGeometry geometry = make_geometry(cuts, &query, &key, &value, &result);
    for (int i = 0; i < ATTENTION_MASKS && FUSED_FIRST_MASK + i < input_count; i++) {
        Strided mask = follow_path(&inputs[FUSED_FIRST_MASK + i], (IntList){0});
        geometry.masks[i] = make_stack(&mask, cuts, params->windowed_masks >> i & 1 ? STACK_WINDOWED : STACK_PLAIN);
    }
    return geometry;
}

/* As [batch, heads, positions, width]. */
static Strided as_heads(const Tensor *x, int64_t heads)
{
    Strided dense = follow_path(x, (IntList){0});
    if (x->rank == 4)
        return dense;
    int64_t width = x->dims[2] / heads;
    return (Strided){4, 0, {x->dims[0], heads, x->dims[1], width}, {dense.strides[0], width, dense.strides[1], 1}};
}

AttentionGeometry attention_geometry(const AttentionParams *params, const Tensor *query, const Tensor *key,
                                     const Tensor *value, const Tensor *mask, const Tensor *output)
{
    Strided queries = as_heads(query, params->q_num_heads);
    Strided keys = as_heads(key, params->kv_num_heads);
    Strided values = as_heads(value, params->kv_num_heads);
    Strided result = as_heads(output, params->q_num_heads);
    Cuts cuts = {4, 1, larger(queries.dims[1] / larger(keys.dims[1], 1), 1)};
    AttentionGeometry geometry = make_geometry(cuts, &queries, &keys, &values, &result);
    if (mask) {
        Strided dense = follow_path(mask, (IntList){0});
        geometry.masks[0] = make_stack(&dense, cuts, STACK_PLAIN);
    }
    return geometry;
}

int64_t stack_count(const AttentionGeometry *geometry)
{
    int64_t count = 1;
    for (int axis = 0; axis < STACK_AXES; axis++)
        count *= geometry->dims[axis];
    return count;
}

int64_t stack_offset(const AttentionGeometry *geometry, const Stack *stack, int64_t index)
{
    int64_t offset = stack->offset;
    for (int axis = STACK_AXES - 1; index > 0; index /= geometry->dims[axis--])
        offset += index % geometry->dims[axis] * stack->axes[axis];
    return offset;
}

double attention_scale(const AttentionParams *params, int64_t width)
{
    return params->has_scale ? params->scale : 1 / sqrt((double)width);
}

/* The queries come after the past, or end where the valid keys do. A mask that is too short hides what it lacks. */
Sight attention_sight(const AttentionParams *params, const Tensor *inputs, int input_count)
{
    const Tensor *past = operand_at(inputs, input_count, ATTENTION_PAST_KEY);
    const Tensor *mask = operand_at(inputs, input_count, ATTENTION_MASK);
    int positions = inputs[ATTENTION_QUERY].rank - 2;
    Sight sight = {
        .first_query = past ? past->dims[2] : 0,
        .before = params->has_left_window ? larger(params->left_window_size, NO_WINDOW) : NO_WINDOW,
        .after = params->has_right_window ? larger(params->right_window_size, NO_WINDOW) : NO_WINDOW,
        .lengths = operand_at(inputs, input_count, ATTENTION_KEY_LENGTHS),
    };
    sight.keys = mask ? mask->dims[mask->rank - 1] : sight.first_query + inputs[ATTENTION_KEY].dims[positions];
    if (params->is_causal)
        sight.after = 0;
    sight.follows_lengths = sight.lengths && !past;
    if (sight.follows_lengths)
        sight.first_query = -inputs[ATTENTION_QUERY].dims[positions];
    return sight;
}

KeyRange visible_keys(const Sight *sight, int64_t sample, int64_t query)
{
    KeyRange keys = {0, sight->keys};
    int64_t position = sight->first_query + query;
    if (sight->lengths) {
        int64_t length = larger(tensor_get_int(sight->lengths, sample), 0);
        keys.end = smaller(keys.end, length);
        position += sight->follows_lengths ? length : 0;
    }
    if (sight->before != NO_WINDOW && position > sight->before)
        keys.begin = position - sight->before;
    if (sight->after != NO_WINDOW && keys.end - position > sight->after)
        keys.end = larger(position + sight->after + 1, 0);
    return keys;
}
