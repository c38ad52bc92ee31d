#include "tests/support/attention_cases.h"

#include <float.h>
#include <math.h>

typedef struct Drawing {
    Arena *arena;
    Random *random;
    int64_t batch, key_heads, group_size, queries, keys, width, value_width;
} Drawing;

#define DIMS(...) (const int64_t[]){__VA_ARGS__}, (int)COUNT_OF(((const int64_t[]){__VA_ARGS__}))

static bool one_in(Drawing *d, int64_t count)
{
    return random_between(d->random, 1, count) == 1;
}

static int64_t choose(Drawing *d, const int64_t *items, int count)
{
    return items[random_between(d->random, 0, count - 1)];
}

static void draw_sizes(Drawing *d, int64_t largest_work)
{
    do {
        d->batch = choose(d, DIMS(1, 1, 2, 4));
        d->key_heads = choose(d, DIMS(1, 2));
        d->group_size = choose(d, DIMS(1, 1, 2, 3));
        d->queries = choose(d, DIMS(1, 1, 2, 7, 9, 17, 33, 70));
        d->keys = choose(d, DIMS(1, 5, 16, 35, 97, 300));
        d->width = choose(d, DIMS(1, 3, 16, 21, 64, 70));
        d->value_width = one_in(d, 2) ? d->width : choose(d, DIMS(1, 5, 32, 67, 150));
    } while (d->batch * d->key_heads * d->group_size * d->queries * d->keys * (d->width + d->value_width) >
             largest_work);
    int64_t *sizes[] = {&d->batch, &d->queries, &d->keys, &d->value_width};
    if (one_in(d, 10))
        *sizes[random_between(d->random, 0, COUNT_OF(sizes) - 1)] = 0;
}

/* Now and then one element is not finite. */
static Tensor noise(Drawing *d, const int64_t *dims, int rank)
{
    static const float unusual[] = {INFINITY, -INFINITY, NAN};
    Tensor tensor = tensor_allocate(d->arena, DTYPE_F32, dims, rank);
    float *elements = tensor.data;
    int64_t count = tensor_count(&tensor);
    for (int64_t i = 0; i < count; i++)
        elements[i] = (float)(2 * random_unit(d->random) - 1);
    if (count > 0 && one_in(d, 10))
        elements[random_between(d->random, 0, count - 1)] = unusual[random_between(d->random, 0, 2)];
    return tensor;
}

/* It broadcasts along some of |dims|. Rows are hidden at random, in their first part, or whole. */
static Tensor draw_mask(Drawing *d, const int64_t *dims, int rank, float hidden)
{
    int64_t own[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        own[axis] = one_in(d, axis == rank - 1 ? 8 : 2) ? 1 : dims[axis];
    own[rank - 1] = smaller(own[rank - 1], dims[rank - 1]); /* Attention takes no mask that is longer than its keys */
    Tensor mask = one_in(d, 2) ? noise(d, own, rank) : tensor_allocate(d->arena, DTYPE_BOOL, own, rank);
    int64_t length = own[rank - 1];
    for (int64_t start = 0; start < tensor_count(&mask); start += length) {
        int64_t first_visible = choose(d, DIMS(0, 0, 0, length / 2, length));
        for (int64_t i = 0; i < length; i++) {
            bool is_hidden = i < first_visible || one_in(d, 5);
            if (mask.dtype == DTYPE_BOOL || is_hidden)
                tensor_set_float(&mask, start + i, mask.dtype == DTYPE_BOOL ? !is_hidden : hidden);
        }
    }
    return mask;
}

static IntList list(Drawing *d, const int64_t *items, int count)
{
    return (IntList){arena_copy(d->arena, items, (size_t)count * sizeof *items), count};
}

/* [batch, heads, length, width]: as it is, transposed, or as the second half of each token. */
static Tensor draw_heads(Drawing *d, int64_t heads, int64_t length, int64_t width, IntList *path)
{
    if (one_in(d, 4)) {
        *path = list(d, DIMS(0, 0, 0, 0, 0, 1, WHOLE_AXIS, 1, 1, WHOLE_AXIS, 3, 1, WHOLE_AXIS, 2, 1, WHOLE_AXIS));
        return noise(d, DIMS(d->batch, heads, width, length));
    }
    if (width == 0 || one_in(d, 2))
        return noise(d, DIMS(one_in(d, 8) ? 1 : d->batch, heads, length, width));
    *path = list(d, DIMS(0, 0, heads * width, 0, 1, WHOLE_AXIS, 2, width, heads, 1, 1, WHOLE_AXIS, 2, 1, width));
    return noise(d, DIMS(d->batch, length, 2 * heads * width));
}

static void draw_fused_masks(Drawing *d, AttentionCase *sample)
{
    FusedAttentionParams *params = &sample->op.fused_attention;
    int64_t heads = d->key_heads * d->group_size;
    params->hidden_score = one_in(d, 2) ? -INFINITY : -FLT_MAX;
    for (int64_t i = 0, count = choose(d, DIMS(0, 1, 1, 2, 3)); i < count; i++) {
        Tensor *mask = &sample->inputs[sample->input_count++];
        float hidden = i == 0 ? params->hidden_score : -INFINITY; /* two large numbers overflow only in float32 */
        params->inverted_masks |= (int64_t)one_in(d, 3) << i;
        if (d->batch < 2 || sample->inputs[FUSED_QUERY].dims[0] == 1 || one_in(d, 2)) {
            *mask = draw_mask(d, DIMS(d->batch, heads, d->queries, d->keys), hidden);
            continue;
        }
        params->windows = 2;
        params->windowed_masks |= (int64_t)1 << i;
        *mask = draw_mask(d, DIMS(d->batch / 2, 2, heads, d->queries, d->keys), hidden);
    }
}

static void draw_fused_attention(Drawing *d, AttentionCase *sample)
{
    FusedAttentionParams *params = &sample->op.fused_attention;
    sample->inputs[FUSED_QUERY] =
        draw_heads(d, d->key_heads * d->group_size, d->queries, d->width, &params->query_path);
    sample->inputs[FUSED_KEY] = draw_heads(d, d->key_heads, d->keys, d->width, &params->key_path);
    sample->inputs[FUSED_VALUE] = draw_heads(d, d->key_heads, d->keys, d->value_width, &params->value_path);
    sample->input_count = FUSED_FIRST_MASK;
    if (d->group_size > 1 && (d->key_heads > 1 || one_in(d, 2))) {
        params->key_heads = d->key_heads;
        params->group_size = d->group_size;
    }
    if (one_in(d, 2))
        params->output_axes = list(d, DIMS(0, 2, 1, 3));
    params->query_scale = one_in(d, 2) ? 1 : 0.5F;
    params->scale = one_in(d, 2) ? 1 : -0.75F;
    params->softcap = one_in(d, 5) ? 2 : 0;
    params->zeroes_nan = one_in(d, 2);
    params->has_half_scores = one_in(d, 8);
    draw_fused_masks(d, sample);
}

static Tensor draw_tokens(Drawing *d, bool has_head_axis, int64_t heads, int64_t length, int64_t width)
{
    return has_head_axis ? noise(d, DIMS(d->batch, heads, length, width))
                         : noise(d, DIMS(d->batch, length, heads * width));
}

static void draw_attention_options(Drawing *d, AttentionParams *params)
{
    *params = (AttentionParams){.q_num_heads = d->key_heads * d->group_size, .kv_num_heads = d->key_heads};
    params->scale = 0.4F;
    params->has_scale = one_in(d, 2);
    params->softcap = one_in(d, 5) ? 2 : 0;
    params->is_causal = one_in(d, 3);
    params->has_left_window = one_in(d, 4);
    params->left_window_size = random_between(d->random, -1, 20);
    params->has_right_window = one_in(d, 4);
    params->right_window_size = random_between(d->random, -1, 20);
}

static void draw_attention(Drawing *d, AttentionCase *sample)
{
    draw_attention_options(d, &sample->op.attention);
    int64_t heads = d->key_heads * d->group_size;
    bool has_head_axis = one_in(d, 2);
    bool has_past = one_in(d, 3);
    int64_t past = has_past ? random_between(d->random, 0, larger(d->keys - 1, 0)) : 0;
    sample->inputs[ATTENTION_QUERY] = draw_tokens(d, has_head_axis, heads, d->queries, d->width);
    sample->inputs[ATTENTION_KEY] = draw_tokens(d, has_head_axis, d->key_heads, d->keys - past, d->width);
    sample->inputs[ATTENTION_VALUE] = draw_tokens(d, has_head_axis, d->key_heads, d->keys - past, d->value_width);
    if (one_in(d, 2)) {
        int64_t covered = one_in(d, 4) ? d->keys / 2 : d->keys;
        sample->inputs[ATTENTION_MASK] = draw_mask(d, DIMS(d->batch, heads, d->queries, covered), -INFINITY);
    }
    if (has_past) {
        sample->inputs[ATTENTION_PAST_KEY] = draw_tokens(d, true, d->key_heads, past, d->width);
        sample->inputs[ATTENTION_PAST_VALUE] = draw_tokens(d, true, d->key_heads, past, d->value_width);
    }
    if (one_in(d, 4)) {
        sample->inputs[ATTENTION_KEY_LENGTHS] = tensor_allocate(d->arena, DTYPE_I64, DIMS(d->batch));
        for (int64_t i = 0; i < d->batch; i++)
            tensor_set_int(&sample->inputs[ATTENTION_KEY_LENGTHS], i, random_between(d->random, -1, d->keys + 1));
    }
    sample->input_count = ATTENTION_KEY_LENGTHS + 1;
    sample->output_count = one_in(d, 2) ? MAX_ATTENTION_CASE_OUTPUTS : 1;
}

AttentionCase random_attention_case(Arena *arena, Random *random, OpKind kind, int64_t largest_work)
{
    Drawing drawing = {arena, random};
    draw_sizes(&drawing, largest_work);
    AttentionCase sample = {.output_count = 1};
    sample.op.kind = kind;
    if (kind == OP_ATTENTION)
        draw_attention(&drawing, &sample);
    else
        draw_fused_attention(&drawing, &sample);
    return sample;
}
