/* Recurrent layers, attention and rotary embeddings. */
#include "infer/rules.h"

typedef struct Cell {
    int gates, activations;
} Cell;

static Cell cell_of(OpKind kind)
{
    if (kind == OP_LSTM)
        return (Cell){4, 3};
    return kind == OP_GRU ? (Cell){3, 2} : (Cell){1, 1};
}

Status infer_recurrent(Infer *in, const Op *op, Meta *out)
{
    const RecurrentParams *params = &op->recurrent;
    Cell cell = cell_of(op->kind);
    int direction_count = params->direction == DIRECTION_BOTH ? 2 : 1;
    if (params->hidden_size < 1 || params->hidden_size > INT32_MAX)
        return REFUSE(in, "the hidden size is out of range");
    if (params->activations.count && params->activations.count < cell.activations * direction_count)
        return REFUSE(in, "there are too few activations");
    if (out->dtype == DTYPE_UNKNOWN)
        out->dtype = in->inputs[RECURRENT_W]->dtype;
    const Dim *x;
    TRY(infer_ranked(in, RECURRENT_X, 3, &x));
    Dim steps = x[params->batch_first ? 1 : 0];
    Dim batch = x[params->batch_first ? 0 : 1];
    Dim directions = dim_constant(direction_count);
    Dim hidden = dim_constant(params->hidden_size);
    Dim gates = dim_constant(cell.gates * params->hidden_size);
    const Shape *state = params->batch_first ? SHAPE(batch, directions, hidden) : SHAPE(directions, batch, hidden);

    /* ONNX Runtime aborts on these. */
    if (op->kind != OP_RNN)
        TRY(infer_expect(in, REQUIRE_LESS_EQUAL, DIM_ONE, batch, "the least batch and the batch"));
    if (op->kind == OP_GRU)
        TRY(infer_expect(in, REQUIRE_LESS_EQUAL, DIM_ONE, steps, "the least number of steps and the steps"));
    TRY(infer_expect_shape(in, RECURRENT_W, SHAPE(directions, gates, x[2])));
    TRY(infer_expect_shape(in, RECURRENT_R, SHAPE(directions, gates, hidden)));
    TRY(infer_expect_shape(in, RECURRENT_BIAS, SHAPE(directions, dim_constant(2 * gates.offset))));
    TRY(infer_expect_shape(in, RECURRENT_LENGTHS, SHAPE(batch)));
    TRY(infer_expect_shape(in, RECURRENT_HIDDEN, state));
    TRY(infer_expect_shape(in, RECURRENT_CELL, state));
    TRY(infer_expect_shape(in, RECURRENT_PEEPHOLES, SHAPE(directions, dim_constant(3 * hidden.offset))));
    TRY(infer_set_output(in, RECURRENT_OUT_HIDDEN, out->dtype, state));
    TRY(infer_set_output(in, RECURRENT_OUT_CELL, out->dtype, state));
    return infer_set_shape(in, out,
                           params->batch_first ? SHAPE(batch, steps, directions, hidden)
                                               : SHAPE(steps, directions, batch, hidden));
}

/* An operand that is [batch, heads, length, size], or [batch, length, heads * size]. */
typedef struct Heads {
    Dim batch, heads, length, size;
} Heads;

static Status read_heads(Infer *in, int operand, int rank, int64_t head_count, Heads *heads)
{
    const Dim *x;
    if (rank != 4 && (rank != 3 || head_count < 1))
        return REFUSE(in, "operand %d needs 4 axes, or 3 and a number of heads", operand);
    TRY(infer_ranked(in, operand, rank, &x));
    if (rank == 4) {
        *heads = (Heads){x[0], x[1], x[2], x[3]};
        return STATUS_OK;
    }
    Dim count = dim_constant(head_count);
    *heads = (Heads){x[0], count, x[1], dim_floor_div(in->dims, x[2], count)};
    return infer_expect(in, REQUIRE_DIVISIBLE, x[2], count, "the hidden size and the heads");
}

static Status match_heads(Infer *in, const Heads *query, const Heads *key, const Heads *value)
{
    TRY(infer_expect(in, REQUIRE_EQUAL, query->batch, key->batch, "the batches of the queries and the keys"));
    TRY(infer_expect(in, REQUIRE_EQUAL, query->batch, value->batch, "the batches of the queries and the values"));
    TRY(infer_expect(in, REQUIRE_EQUAL, query->size, key->size, "the head sizes of the queries and the keys"));
    TRY(infer_expect(in, REQUIRE_EQUAL, key->heads, value->heads, "the heads of the keys and the values"));
    TRY(infer_expect(in, REQUIRE_EQUAL, key->length, value->length, "the lengths of the keys and the values"));
    return infer_expect(in, REQUIRE_DIVISIBLE, query->heads, key->heads, "the heads of the queries and the keys");
}

/* The length of the cache. */
static Status read_past(Infer *in, const Heads *key, const Heads *value, Dim *length)
{
    *length = DIM_ZERO;
    if (!infer_input(in, ATTENTION_PAST_KEY) != !infer_input(in, ATTENTION_PAST_VALUE))
        return REFUSE(in, "past keys and past values must come together");
    if (!infer_input(in, ATTENTION_PAST_KEY))
        return STATUS_OK;
    const Dim *past;
    TRY(infer_ranked(in, ATTENTION_PAST_KEY, 4, &past));
    *length = past[2];
    TRY(infer_expect_shape(in, ATTENTION_PAST_KEY, SHAPE(key->batch, key->heads, *length, key->size)));
    return infer_expect_shape(in, ATTENTION_PAST_VALUE, SHAPE(key->batch, key->heads, *length, value->size));
}

/* A mask may be shorter than the keys. */
static Status check_mask(Infer *in, Shape scores)
{
    const Meta *mask = infer_input(in, ATTENTION_MASK);
    if (!mask || !mask->ranked)
        return STATUS_OK;
    if (mask->rank < 1 || mask->rank > 4)
        return REFUSE(in, "the mask has %d axes", mask->rank);
    TRY(infer_expect(in, REQUIRE_LESS_EQUAL, mask->dims[mask->rank - 1], scores.dims[3], "the mask and the keys"));
    scores.dims[3] = mask->dims[mask->rank - 1];
    return infer_expect_stretch(in, ATTENTION_MASK, scores.dims, scores.rank);
}

Status infer_attention(Infer *in, const Op *op, Meta *out)
{
    int rank = in->inputs[ATTENTION_QUERY]->rank;
    infer_set_type(in, ATTENTION_OUT_VALUE, in->inputs[ATTENTION_VALUE]->dtype);
    if (!in->inputs[ATTENTION_QUERY]->ranked)
        return STATUS_OK;
    Heads query, key, value;
    Dim past;
    TRY(read_heads(in, ATTENTION_QUERY, rank, op->attention.q_num_heads, &query));
    TRY(read_heads(in, ATTENTION_KEY, rank, op->attention.kv_num_heads, &key));
    TRY(read_heads(in, ATTENTION_VALUE, rank, op->attention.kv_num_heads, &value));
    TRY(match_heads(in, &query, &key, &value));
    TRY(read_past(in, &key, &value, &past));
    Dim total = dim_add(in->dims, past, key.length);
    const Shape *scores = SHAPE(query.batch, query.heads, query.length, total);
    TRY(check_mask(in, *scores));
    TRY(infer_expect_shape(in, ATTENTION_KEY_LENGTHS, SHAPE(query.batch)));

    TRY(infer_set_output(in, ATTENTION_OUT_KEY, out->dtype, SHAPE(query.batch, key.heads, total, key.size)));
    TRY(infer_set_output(in, ATTENTION_OUT_VALUE, in->inputs[ATTENTION_VALUE]->dtype,
                         SHAPE(query.batch, key.heads, total, value.size)));
    TRY(infer_set_output(in, ATTENTION_OUT_SCORES, out->dtype, scores));
    Dim hidden = dim_mul(in->dims, query.heads, value.size);
    return infer_set_shape(in, out,
                           rank == 4 ? SHAPE(query.batch, query.heads, query.length, value.size)
                                     : SHAPE(query.batch, query.length, hidden));
}

Status infer_rotate_halves(Infer *in, const Op *op, Meta *out)
{
    int64_t pairs = op->rotate_halves.pairs;
    if (pairs < 1 || pairs > INT32_MAX)
        return REFUSE(in, "the number of pairs is out of range");
    Dim width = dim_constant(2 * pairs);
    Shape shape = {0};
    for (int i = ROTATED_X; i <= ROTATED_SINES; i++) {
        const Meta *operand = in->inputs[i];
        if (!operand->ranked)
            return STATUS_OK;
        if (operand->rank == 0)
            return REJECT(in, "operand %d has no axis", i);
        Dim last = operand->dims[operand->rank - 1];
        if (i == ROTATED_X)
            TRY(infer_expect(in, REQUIRE_LESS_EQUAL, width, last, "the rotated size and the head size"));
        else if (!dim_is(last, pairs))
            TRY(infer_expect(in, REQUIRE_EQUAL, last, width, "the angles and the rotated size"));
        TRY(infer_broadcast_into(in, &shape, operand->dims, operand->rank - 1));
    }
    shape.dims[shape.rank++] = width;
    return infer_set_shape(in, out, &shape);
}

Status infer_rotary_embedding(Infer *in, const Op *op, Meta *out)
{
    const Meta *x = in->inputs[ROTARY_X];
    if (!x->ranked)
        return STATUS_OK;
    if (op->rotary.rotary_embedding_dim < 0)
        return REFUSE(in, "the rotated size is negative");
    Heads heads;
    TRY(read_heads(in, ROTARY_X, x->rank, op->rotary.num_heads, &heads));
    Dim rotated = op->rotary.rotary_embedding_dim ? dim_constant(op->rotary.rotary_embedding_dim) : heads.size;
    TRY(infer_expect(in, REQUIRE_LESS_EQUAL, rotated, heads.size, "the rotated size and the head size"));
    TRY(infer_expect(in, REQUIRE_DIVISIBLE, rotated, dim_constant(2), "the rotated size and its pairs"));
    Dim pairs = dim_floor_div(in->dims, rotated, dim_constant(2));
    Shape cache = *SHAPE(heads.batch, heads.length, pairs);
    if (infer_input(in, ROTARY_POSITIONS)) {
        const Dim *table;
        TRY(infer_ranked(in, ROTARY_COSINES, 2, &table));
        TRY(infer_expect_shape(in, ROTARY_POSITIONS, SHAPE(heads.batch, heads.length)));
        cache = *SHAPE(table[0], pairs);
    }
    TRY(infer_expect_shape(in, ROTARY_COSINES, &cache));
    TRY(infer_expect_shape(in, ROTARY_SINES, &cache));
    return infer_copy_shape(out, x);
}
