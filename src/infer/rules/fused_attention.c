/* FusedAttention. */
#include "infer/rules.h"
#include "op/attention.h"

/* Sums of products of such numbers cannot overflow. */
#define LARGEST_PATH_ITEM ((int64_t)1 << 28)

static bool is_moderate(int64_t number)
{
    return number >= 0 && number <= LARGEST_PATH_ITEM;
}

/* Adds the axis that |fields| describe to |found|, and how far it goes to |reach|. */
static Status take_axis(Infer *in, const Meta *x, const int64_t *fields, int64_t *reach, AxisSet *whole, Shape *found)
{
    int64_t source = fields[PATH_SOURCE];
    int64_t length = fields[PATH_LENGTH];
    if (source < 0 || source >= x->rank || !is_moderate(fields[PATH_STEP]))
        return REFUSE(in, "a path leaves its operand");
    if (length == WHOLE_AXIS && fields[PATH_STEP] == 1 && !axis_set_has(*whole, (int)source)) {
        *whole |= 1U << source;
        shape_push(found, x->dims[source]);
        return STATUS_OK;
    }
    if (length < 1 || !is_moderate(length))
        return REFUSE(in, "a path has a bad length");
    reach[source] += (length - 1) * fields[PATH_STEP];
    shape_push(found, dim_constant(length));
    return STATUS_OK;
}

static Status follow_path(Infer *in, const Meta *x, IntList path, Shape *found)
{
    *found = meta_shape(x);
    if (path.count == 0)
        return STATUS_OK;
    int fields = path.count - x->rank;
    if (fields < 0 || fields % PATH_FIELDS || fields > MAX_ATTENTION_RANK * PATH_FIELDS)
        return REFUSE(in, "a path does not suit an operand with %d axes", x->rank);
    int64_t reach[MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++) {
        reach[axis] = path.items[axis];
        if (!is_moderate(reach[axis]))
            return REFUSE(in, "a path leaves its operand");
    }
    AxisSet whole = 0;
    found->rank = 0;
    for (int at = x->rank; at < path.count; at += PATH_FIELDS)
        TRY(take_axis(in, x, path.items + at, reach, &whole, found));
    for (int axis = 0; axis < x->rank; axis++) {
        if (!axis_set_has(whole, axis))
            TRY(infer_expect(in, REQUIRE_LESS_EQUAL, dim_constant(reach[axis] + 1), x->dims[axis],
                             "the part that is read and its axis"));
        else if (reach[axis] > 0)
            return REFUSE(in, "a path leaves its operand");
    }
    return STATUS_OK;
}

static Status repeat_heads(Infer *in, const FusedAttentionParams *params, Shape *shared)
{
    if (params->group_size == 0)
        return STATUS_OK;
    if (shared->rank < 4 || !is_moderate(params->group_size) || !is_moderate(params->key_heads))
        return REFUSE(in, "the heads cannot be grouped");
    Dim *heads = &shared->dims[shared->rank - 3];
    TRY(infer_expect(in, REQUIRE_STRETCHABLE, *heads, dim_constant(params->key_heads), "the heads and their groups"));
    *heads = dim_constant(params->key_heads * params->group_size);
    return STATUS_OK;
}

static Status broadcast_with_masks(Infer *in, const FusedAttentionParams *params, Shape *scores)
{
    for (int i = 0; i < ATTENTION_MASKS; i++) {
        const Meta *mask = infer_input(in, FUSED_FIRST_MASK + i);
        if (mask && mask->dtype != DTYPE_BOOL && !dtype_is_float(mask->dtype))
            return REFUSE(in, "a mask holds neither floats nor bools");
        if (!mask || params->windowed_masks >> i & 1)
            continue;
        if (mask->rank > scores->rank)
            return REFUSE(in, "a mask has more axes than the scores");
        TRY(infer_broadcast_into(in, scores, mask->dims, mask->rank));
    }
    return STATUS_OK;
}

static Status check_windows(Infer *in, const FusedAttentionParams *params, const Shape *scores)
{
    if (params->windows == 0 && params->windowed_masks == 0)
        return STATUS_OK;
    if (scores->rank < 3 || params->windows < 2 || !is_moderate(params->windows))
        return REFUSE(in, "the first axis cannot be cut into windows");
    Dim windows = dim_constant(params->windows);
    TRY(infer_expect(in, REQUIRE_DIVISIBLE, scores->dims[0], windows, "the first axis and its windows"));
    Shape cut = *SHAPE(dim_floor_div(in->dims, scores->dims[0], windows), windows);
    shape_append(&cut, scores->dims + 1, scores->rank - 1);
    for (int i = 0; i < ATTENTION_MASKS; i++) {
        if (params->windowed_masks >> i & 1)
            TRY(infer_expect_stretch(in, FUSED_FIRST_MASK + i, cut.dims, cut.rank));
    }
    return STATUS_OK;
}

static Status infer_scores(Infer *in, const FusedAttentionParams *params, const Shape *parts, Shape *scores)
{
    const Shape *query = &parts[FUSED_QUERY];
    const Shape *key = &parts[FUSED_KEY];
    const Shape *value = &parts[FUSED_VALUE];
    int rows = query->rank - 2;
    TRY(infer_require(in, REQUIRE_EQUAL, query->dims[rows + 1], key->dims[rows + 1], "the inner dims"));
    *scores = *query;
    scores->rank = rows;
    TRY(infer_broadcast_into(in, scores, key->dims, rows));
    TRY(infer_broadcast_into(in, scores, value->dims, rows));
    shape_push(scores, query->dims[rows]);
    shape_push(scores, key->dims[rows]);
    TRY(broadcast_with_masks(in, params, scores));
    TRY(check_windows(in, params, scores));
    return infer_require(in, REQUIRE_EQUAL, scores->dims[rows + 1], value->dims[rows], "the inner dims");
}

Status infer_fused_attention(Infer *in, const Op *op, Meta *out)
{
    const FusedAttentionParams *params = &op->fused_attention;
    for (int i = 0; i < in->input_count; i++) {
        if (in->inputs[i] && !in->inputs[i]->ranked)
            return STATUS_OK;
    }
    Shape parts[FUSED_FIRST_MASK];
    for (int i = FUSED_QUERY; i <= FUSED_VALUE; i++) {
        TRY(follow_path(in, in->inputs[i], attention_path(params, i), &parts[i]));
        if (parts[i].rank < 2 || parts[i].rank > MAX_ATTENTION_RANK || parts[i].rank != parts[FUSED_QUERY].rank)
            return REFUSE(in, "operand %d gives %d axes", i, parts[i].rank);
    }
    TRY(repeat_heads(in, params, &parts[FUSED_KEY]));
    TRY(repeat_heads(in, params, &parts[FUSED_VALUE]));
    Shape result;
    TRY(infer_scores(in, params, parts, &result));
    result.dims[result.rank - 1] = parts[FUSED_VALUE].dims[result.rank - 1];
    int axes[MAX_RANK];
    TRY(infer_axis_list(in, params->output_axes, result.rank, result.rank, axes));
    Shape transposed = {0};
    for (int axis = 0; axis < result.rank; axis++)
        shape_push(&transposed, result.dims[axes[axis]]);
    return infer_set_shape(in, out, &transposed);
}
