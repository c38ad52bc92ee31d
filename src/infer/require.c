/* Conditions on sizes: deciding them, recording them, and learning from them. */
#include "infer/state.h"

static Truth either(Truth a, Truth b)
{
    if (a == TRUTH_YES || b == TRUTH_YES)
        return TRUTH_YES;
    return a == TRUTH_NO && b == TRUTH_NO ? TRUTH_NO : TRUTH_UNKNOWN;
}

static Truth decide(DimStore *dims, RequirementKind kind, Dim a, Dim b)
{
    switch (kind) {
    case REQUIRE_EQUAL:
        return dim_equal(dims, a, b);
    case REQUIRE_LESS_EQUAL:
        return dim_less_equal(dims, a, b);
    case REQUIRE_DIVISIBLE:
        return dim_is(b, 0) ? TRUTH_NO : dim_equal(dims, dim_floor_mod(dims, a, b), DIM_ZERO);
    case REQUIRE_BROADCASTABLE:
        return either(decide(dims, REQUIRE_STRETCHABLE, a, b), dim_equal(dims, b, DIM_ONE));
    case REQUIRE_STRETCHABLE:
        return either(dim_equal(dims, a, b), dim_equal(dims, a, DIM_ONE));
    }
    return TRUTH_UNKNOWN;
}

/* Broadcasting proves an equality only where the other ways to succeed are ruled out or come to the same. */
static void learn_from_broadcast(DimStore *dims, Dim a, Dim b)
{
    bool differ = dim_equal(dims, a, b) == TRUTH_NO;
    if (differ && dim_equal(dims, a, DIM_ONE) == TRUTH_NO)
        dim_assume_equal(dims, b, DIM_ONE);
    else if (differ && dim_equal(dims, b, DIM_ONE) == TRUTH_NO)
        dim_assume_equal(dims, a, DIM_ONE);
    else if (dim_equal_given(dims, a, 1, b, DIM_ONE) && dim_equal_given(dims, b, 1, a, DIM_ONE))
        dim_assume_equal(dims, a, b);
}

static void learn(DimStore *dims, RequirementKind kind, Dim a, Dim b)
{
    if (kind == REQUIRE_EQUAL)
        dim_assume_equal(dims, a, b);
    else if (kind == REQUIRE_LESS_EQUAL)
        dim_assume_less_equal(dims, a, b);
    else if (kind == REQUIRE_DIVISIBLE)
        dim_assume_equal(dims, dim_floor_mod(dims, a, b), DIM_ZERO);
    else
        learn_from_broadcast(dims, a, b);
}

static void record(Infer *in, RequirementKind kind, Dim a, Dim b)
{
    Analysis *analysis = in->analysis;
    if (analysis->options.record_requirements && !analysis->state->muted)
        VECTOR_PUSH(analysis->arena, &analysis->requirements, (Requirement){kind, a, b, in->node});
}

static Status reject(Infer *in, RequirementKind kind, Dim a, Dim b, const char *what)
{
    static const char *const complaints[] = {
        [REQUIRE_EQUAL] = " differs from ",
        [REQUIRE_LESS_EQUAL] = " exceeds ",
        [REQUIRE_DIVISIBLE] = " is not divisible by ",
        [REQUIRE_BROADCASTABLE] = " cannot be broadcast with ",
        [REQUIRE_STRETCHABLE] = " cannot be broadcast to ",
    };
    if (!in->analysis && (!dim_is_constant(a) || !dim_is_constant(b)))
        return REJECT(in, "%s are too large", what);
    Text text = {.arena = in->scratch};
    dim_print(&text, in->dims, a);
    text_append(&text, complaints[kind]);
    dim_print(&text, in->dims, b);
    return REJECT(in, "%s do not fit: %s", what, text_string(&text));
}

Status infer_require(Infer *in, RequirementKind kind, Dim a, Dim b, const char *what)
{
    Truth holds = decide(in->dims, kind, a, b);
    if (holds == TRUTH_NO || (holds == TRUTH_UNKNOWN && !in->analysis))
        return reject(in, kind, a, b, what);
    if (holds == TRUTH_UNKNOWN)
        record(in, kind, a, b);
    /* An equality that is known may still teach more, once a common factor has been proved not to be 0. */
    if (in->analysis && in->analysis->options.learn_facts && (holds == TRUTH_UNKNOWN || kind == REQUIRE_EQUAL))
        learn(in->dims, kind, a, b);
    return STATUS_OK;
}

void infer_recommend(Infer *in, RequirementKind kind, Dim a, Dim b)
{
    if (in->analysis && in->analysis->options.record_requirements && decide(in->dims, kind, a, b) == TRUTH_UNKNOWN)
        record(in, kind, a, b);
}

bool infer_guess_at_least(Infer *in, Dim dim, int64_t least)
{
    if (!in->analysis)
        return false;
    in->analysis->could_guess = true;
    if (in->analysis->options.guesses_shapes)
        infer_recommend(in, REQUIRE_LESS_EQUAL, dim_constant(least), dim);
    return in->analysis->options.guesses_shapes;
}

Status infer_expect(Infer *in, RequirementKind kind, Dim a, Dim b, const char *what)
{
    if (!in->analysis)
        return infer_require(in, kind, a, b, what);
    if (in->analysis->options.record_requirements && decide(in->dims, kind, a, b) != TRUTH_YES)
        record(in, kind, a, b);
    return STATUS_OK;
}

Status infer_broadcast(Infer *in, Dim a, Dim b, Dim *result)
{
    if (!dim_identical(a, b))
        TRY(infer_require(in, REQUIRE_BROADCASTABLE, a, b, "the operands' dims"));
    *result = dim_broadcast(in->dims, a, b);
    return STATUS_OK;
}

Status infer_broadcast_into(Infer *in, Shape *shape, const Dim *dims, int rank)
{
    int added = rank > shape->rank ? rank - shape->rank : 0;
    if (rank > MAX_RANK)
        return FAIL(in->diag, STATUS_LIMIT, "the output has more than %d axes", MAX_RANK);
    shape->rank += added;
    for (int axis = shape->rank - 1; added && axis >= 0; axis--)
        shape->dims[axis] = axis < added ? DIM_ONE : shape->dims[axis - added];
    Dim *aligned = shape->dims + shape->rank - rank;
    for (int axis = 0; axis < rank; axis++)
        TRY(infer_broadcast(in, aligned[axis], dims[axis], &aligned[axis]));
    return STATUS_OK;
}

static const Meta *ranked_operand(const Infer *in, int operand)
{
    const Meta *meta = infer_input(in, operand);
    return meta && meta->ranked ? meta : NULL;
}

Status infer_expect_shape(Infer *in, int operand, const Shape *shape)
{
    const Meta *meta = ranked_operand(in, operand);
    if (meta && meta->rank != shape->rank && !in->analysis)
        return REJECT(in, "operand %d has %d axes, not %d", operand, meta->rank, shape->rank);
    for (int axis = 0; meta && meta->rank == shape->rank && axis < meta->rank; axis++)
        TRY_AT(in->diag, infer_expect(in, REQUIRE_EQUAL, meta->dims[axis], shape->dims[axis], "its dims"), "operand %d",
               operand);
    return STATUS_OK;
}

Status infer_expect_count(Infer *in, int operand, Dim count)
{
    const Meta *meta = ranked_operand(in, operand);
    if (meta)
        TRY_AT(in->diag, infer_expect(in, REQUIRE_EQUAL, infer_count(in, meta), count, "its elements"), "operand %d",
               operand);
    return STATUS_OK;
}

Status infer_expect_stretch(Infer *in, int operand, const Dim *dims, int rank)
{
    const Meta *meta = ranked_operand(in, operand);
    for (int axis = 0; meta && axis < meta->rank; axis++) {
        int aligned = axis + rank - meta->rank;
        Dim target = aligned < 0 ? DIM_ONE : dims[aligned];
        TRY_AT(in->diag, infer_expect(in, REQUIRE_STRETCHABLE, meta->dims[axis], target, "its dims"), "operand %d",
               operand);
    }
    return STATUS_OK;
}
