/* Einsum as a chain of matrix products, from left to right. */
#include "op/einsum.h"
#include "kernels/cpu/general.h"

/* Keeps a partial result within the dims that a Walk has room for. */
#define MAX_PARTIAL_ELEMENTS ((int64_t)1 << MAX_WALK_RANK)

/* An operand or a partial result. A stride of 0 means that it lacks the label, or has it on an axis of 1. */
typedef struct Factor {
    Tensor tensor;
    int64_t strides[EINSUM_LABELS];
} Factor;

typedef struct Contraction {
    const KernelCall *call;
    int64_t dims[EINSUM_LABELS];
    int readers[EINSUM_LABELS]; /* how many operands yet to be taken have the label, and one more for the output */
} Contraction;

/* What a label is to the product of two factors. */
typedef enum Role {
    ROLE_NONE,
    ROLE_BATCH,
    ROLE_ROW,
    ROLE_COLUMN,
    ROLE_SUMMED,
    ROLE_COUNT
} Role;

static Role find_role(bool in_left, bool in_right, bool is_kept)
{
    if (!in_left && !in_right)
        return ROLE_NONE;
    if (!is_kept)
        return ROLE_SUMMED;
    if (in_left && in_right)
        return ROLE_BATCH;
    return in_left ? ROLE_ROW : ROLE_COLUMN;
}

/* The factor as a dense [batch, first, second]. */
static Tensor arrange(const Contraction *state, const Factor *factor, const Role *roles, Role first, Role second)
{
    const Role order[] = {ROLE_BATCH, first, second};
    int64_t dims[] = {1, 1, 1};
    Walk walk = WALK_START;
    for (int axis = 0; axis < 3; axis++) {
        for (int label = 0; label < EINSUM_LABELS; label++) {
            if (roles[label] != order[axis])
                continue;
            walk_append(&walk, state->dims[label], factor->strides[label], 0, 0);
            dims[axis] *= state->dims[label];
        }
    }
    if (walk.rank == 1 && walk.strides[0][0] == 1)
        return reshaped(&factor->tensor, dims, 3);
    Tensor arranged = scratch_tensor(state->call, factor->tensor.dtype, dims, 3);
    copy_walk(state->call, &walk, &factor->tensor, &arranged);
    return arranged;
}

/* Replaces |left| by its product with |right|, summed over the labels that neither a later reader nor |also_kept|
 * has. |also_kept| may be NULL. */
static Status contract(const Contraction *state, Factor *left, const Factor *right, const Factor *also_kept)
{
    Role roles[EINSUM_LABELS];
    for (int label = 0; label < EINSUM_LABELS; label++) {
        bool is_kept = state->readers[label] || (also_kept && also_kept->strides[label]);
        roles[label] = find_role(left->strides[label], right->strides[label], is_kept);
    }
    Factor result = {0};
    int64_t count = 1;
    for (Role role = ROLE_COLUMN; role >= ROLE_BATCH; role--) {
        for (int label = EINSUM_LABELS - 1; label >= 0; label--) {
            if (roles[label] != role)
                continue;
            result.strides[label] = count;
            if (__builtin_mul_overflow(count, state->dims[label], &count) || count > MAX_PARTIAL_ELEMENTS)
                return FAIL(state->call->diag, STATUS_LIMIT, "a partial result is too large");
        }
    }
    Tensor factors[] = {arrange(state, left, roles, ROLE_ROW, ROLE_SUMMED),
                        arrange(state, right, roles, ROLE_SUMMED, ROLE_COLUMN)};
    int64_t dims[] = {factors[0].dims[0], factors[0].dims[1], factors[1].dims[2]};
    result.tensor = scratch_tensor(state->call, factors[0].dtype, dims, 3);
    *left = result;
    return run_nested(state->call, (Op){.kind = OP_MATMUL}, factors, 2, &result.tensor);
}

/* Sums over the labels that only |factor| has, so that they do not multiply the work of a product. */
static Status sum_own_labels(const Contraction *state, Factor *factor, const Factor *partial)
{
    for (int label = 0; label < EINSUM_LABELS; label++) {
        if (factor->strides[label] && !state->readers[label] && !partial->strides[label]) {
            Factor one = {scratch_scalar(state->call, factor->tensor.dtype, 1)};
            return contract(state, factor, &one, partial);
        }
    }
    return STATUS_OK;
}

/* A repeated label takes the diagonal, whose stride is the sum. */
static Factor label_operand(const Tensor *tensor, const EinsumTerm *term)
{
    Factor factor = {*tensor};
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->dims[axis] != 1)
            factor.strides[term->labels[axis]] += tensor_span(tensor, axis + 1, tensor->rank);
    return factor;
}

static void count_reader(Contraction *state, const Factor *factor, int change)
{
    for (int label = 0; label < EINSUM_LABELS; label++)
        if (factor->strides[label])
            state->readers[label] += change;
}

static Status evaluate(const KernelCall *call, const EinsumTerm *terms, const EinsumTerm *result)
{
    Contraction state = {call};
    for (int axis = 0; axis < result->rank; axis++)
        state.readers[result->labels[axis]] = 1;
    for (int i = 0; i < call->input_count; i++) {
        Factor factor = label_operand(&call->inputs[i], &terms[i]);
        count_reader(&state, &factor, 1);
        for (int axis = 0; axis < terms[i].rank; axis++)
            state.dims[terms[i].labels[axis]] = larger(state.dims[terms[i].labels[axis]], factor.tensor.dims[axis]);
    }
    Factor partial = {0};
    for (int i = 0; i < call->input_count; i++) {
        Factor factor = label_operand(&call->inputs[i], &terms[i]);
        count_reader(&state, &factor, -1);
        TRY(sum_own_labels(&state, &factor, &partial));
        if (i == 0)
            partial = factor;
        else
            TRY(contract(&state, &partial, &factor, NULL));
    }
    Walk walk = WALK_START;
    for (int axis = 0; axis < result->rank; axis++)
        walk_append(&walk, call->outputs[0].dims[axis], partial.strides[result->labels[axis]], 0, 0);
    copy_walk(call, &walk, &partial.tensor, &call->outputs[0]);
    return STATUS_OK;
}

Status run_einsum(const KernelCall *call)
{
    EinsumTerm *terms = ARENA_ARRAY(call->scratch, EinsumTerm, call->input_count);
    for (int i = 0; i < call->input_count; i++) {
        terms[i].rank = call->inputs[i].rank;
        if (tensor_count(&call->inputs[i]) == 0) {
            zero_span(whole_span(&call->outputs[0]));
            return STATUS_OK;
        }
    }
    EinsumTerm result;
    TRY(einsum_parse(call->diag, call->op->einsum.equation, terms, call->input_count, &result));
    return evaluate(call, terms, &result);
}
