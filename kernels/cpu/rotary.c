/* RotaryEmbedding and RotateHalves. */
#include "kernels/cpu/general.h"

typedef struct Rotation {
    bool interleaved;
    int64_t pairs;
    Walk tokens;              /* from a head's vector to its token */
    const int64_t *positions; /* by token, its row in the caches */
    int64_t cache_width;
    const Tensor *cosines, *sines;
} Rotation;

static void rotate_head(const LineMap *map, int64_t index, const double *head, double *result)
{
    const Rotation *rotation = map->context;
    int64_t token[WALK_OPERANDS];
    walk_offsets(&rotation->tokens, index, token);
    int64_t angles = rotation->positions[token[0]] * rotation->cache_width;
    for (int64_t pair = 0; pair < rotation->pairs; pair++) {
        int64_t first = rotation->interleaved ? 2 * pair : pair;
        int64_t second = first + (rotation->interleaved ? 1 : rotation->pairs);
        double cosine = tensor_get_float(rotation->cosines, angles + pair);
        double sine = tensor_get_float(rotation->sines, angles + pair);
        result[first] = head[first] * cosine - head[second] * sine;
        result[second] = head[first] * sine + head[second] * cosine;
    }
    for (int64_t i = 2 * rotation->pairs; i < map->split.length; i++)
        result[i] = head[i];
}

/* Without position ids the caches have a row for each token. A single sample of either serves the whole batch. */
Status run_rotary_embedding(const KernelCall *call)
{
    const RotaryParams *params = &call->op->rotary;
    const Tensor *x = &call->inputs[ROTARY_X];
    const Tensor *ids = call_input(call, ROTARY_POSITIONS);
    int64_t heads = x->rank == 4 ? x->dims[1] : params->num_heads;
    int64_t sequence = x->dims[x->rank - 2];
    int64_t size = x->rank == 4 ? x->dims[3] : x->dims[2] / heads;
    Rotation rotation = {params->interleaved, (params->rotary_embedding_dim ? params->rotary_embedding_dim : size) / 2,
                         WALK_START, .cosines = &call->inputs[ROTARY_COSINES], .sines = &call->inputs[ROTARY_SINES]};
    rotation.cache_width = rotation.cosines->dims[rotation.cosines->rank - 1];
    int64_t cache_rows = tensor_span(rotation.cosines, 0, rotation.cosines->rank - 1);
    int64_t tokens = ids ? tensor_count(ids) : cache_rows;
    if (!tensor_same_shape(rotation.cosines, rotation.sines) || rotation.pairs < 0 ||
        rotation.pairs > smaller(rotation.cache_width, size / 2) ||
        (tokens != sequence && tokens != x->dims[0] * sequence))
        return FAIL(call->diag, STATUS_REJECTED, "the caches or the positions do not fit the input");
    int64_t *positions = ARENA_ARRAY(call->scratch, int64_t, tokens);
    for (int64_t i = 0; i < tokens; i++) {
        positions[i] = ids ? tensor_get_int(ids, i) : i;
        if (positions[i] < 0 || positions[i] >= cache_rows)
            return FAIL(call->diag, STATUS_REJECTED, "a position is out of range");
    }
    rotation.positions = positions;
    walk_append(&rotation.tokens, x->dims[0], tokens == sequence ? 0 : sequence, 0, 0);
    walk_append(&rotation.tokens, x->rank == 4 ? heads : 1, 0, 0, 0);
    walk_append(&rotation.tokens, sequence, 1, 0, 0);
    walk_append(&rotation.tokens, x->rank == 4 ? 1 : heads, 0, 0, 0);
    map_lines(call, (LineMap){x, call->outputs, {tensor_count(x) / size, size, 1}, size, rotate_head, &rotation});
    return STATUS_OK;
}

typedef struct HalvesWork {
    const KernelCall *call;
    Walk rows; /* from a row of the output to those of the operands */
} HalvesWork;

static void rotate_row(int64_t pairs, const float *const *fronts, const float *const *backs, float *restrict y)
{
    const float *first = fronts[ROTATED_X];
    const float *second = backs[ROTATED_X];
    for (int64_t i = 0; i < pairs; i++)
        y[i] = first[i] * fronts[ROTATED_COSINES][i] - second[i] * fronts[ROTATED_SINES][i];
    for (int64_t i = 0; i < pairs; i++)
        y[pairs + i] = second[i] * backs[ROTATED_COSINES][i] + first[i] * backs[ROTATED_SINES][i];
}

static void rotate_rows(const void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const HalvesWork *work = context;
    const KernelCall *call = work->call;
    int64_t pairs = call->op->rotate_halves.pairs;
    for (Cursor at = cursor_start(&work->rows, begin, end, 1); at.count; cursor_advance(&at)) {
        const float *fronts[WALK_OPERANDS];
        const float *backs[WALK_OPERANDS];
        for (int k = ROTATED_X; k <= ROTATED_SINES; k++) {
            int64_t length = call->inputs[k].dims[call->inputs[k].rank - 1];
            fronts[k] = (const float *)call->inputs[k].data + at.offsets[k] * length;
            backs[k] = length == pairs ? fronts[k] : fronts[k] + pairs;
        }
        rotate_row(pairs, fronts, backs, (float *)call->outputs[0].data + at.index * 2 * pairs);
    }
}

Status run_rotate_halves(const KernelCall *call)
{
    if (call->outputs[0].dtype != DTYPE_F32)
        return FAIL(call->diag, STATUS_UNSUPPORTED, "no kernel for %s elements", dtype_name(call->outputs[0].dtype));
    Tensor rows[] = {call->inputs[ROTATED_X], call->inputs[ROTATED_COSINES], call->inputs[ROTATED_SINES]};
    Tensor output_rows = call->outputs[0];
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        rows[i].rank--;
    output_rows.rank--;
    HalvesWork work = {call, broadcast_walk(NULL, rows, COUNT_OF(rows), &output_rows)};
    parallel_ranges(call->threads, walk_count(&work.rows), 2 * call->op->rotate_halves.pairs, rotate_rows, &work);
    return STATUS_OK;
}
