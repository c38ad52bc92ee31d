/* Einsum of one or two operands, as a batch of matrix products. */
#include "op/einsum.h"

#include "kernels/opencl/ops/ops.h"
#include "kernels/opencl/product.h"

/* The part that a label of an Einsum plays in a matrix product. */
typedef enum Role {
    ROLE_UNUSED,
    ROLE_BATCH,
    ROLE_ROW,
    ROLE_COLUMN,
    ROLE_DEPTH,
} Role;

enum {
    MATRIX_AXES = 3, /* a batch axis and two more */
    OUTPUT_TERM = 2,
};

typedef struct Contraction {
    Job *job;
    EinsumTerm terms[OUTPUT_TERM + 1];
    int64_t lengths[EINSUM_LABELS];
    Role roles[EINSUM_LABELS];
} Contraction;

static Role role_of(const Contraction *contraction, int label)
{
    bool in_a = einsum_find_label(&contraction->terms[0], label) >= 0;
    bool in_b = einsum_find_label(&contraction->terms[1], label) >= 0;
    if (einsum_find_label(&contraction->terms[OUTPUT_TERM], label) < 0)
        return in_a || in_b ? ROLE_DEPTH : ROLE_UNUSED;
    if (in_a && in_b)
        return ROLE_BATCH;
    return in_a ? ROLE_ROW : ROLE_COLUMN;
}

static bool read_equation(Contraction *contraction)
{
    const KernelCall *call = contraction->job->call;
    if (call->input_count > OUTPUT_TERM)
        return false;
    for (int i = 0; i < call->input_count; i++)
        contraction->terms[i].rank = call->inputs[i].rank;
    if (einsum_parse(contraction->job->diag, call->op->einsum.equation, contraction->terms, call->input_count,
                     &contraction->terms[OUTPUT_TERM]) != STATUS_OK)
        return false;
    int used = 0;
    for (int label = 0; label < EINSUM_LABELS; label++) {
        contraction->lengths[label] = 1;
        contraction->roles[label] = role_of(contraction, label);
        used += contraction->roles[label] != ROLE_UNUSED;
    }
    for (int i = 0; i < call->input_count; i++)
        for (int axis = 0; axis < call->inputs[i].rank; axis++)
            if (call->inputs[i].dims[axis] != 1)
                contraction->lengths[contraction->terms[i].labels[axis]] = call->inputs[i].dims[axis];
    return used <= MAX_RANK;
}

/* |view| with an axis for each label of those roles in turn. A repeated label walks a diagonal. */
static View arrange(const Contraction *contraction, View view, int term, const Role *roles, int64_t *spans)
{
    View arranged = {.tensor = view.tensor};
    arranged.tensor.rank = 0;
    for (int part = 0; part < MATRIX_AXES; part++) {
        int first = arranged.tensor.rank;
        for (int label = 0; label < EINSUM_LABELS; label++) {
            if (contraction->roles[label] != roles[part])
                continue;
            for (int axis = 0; axis < view.tensor.rank; axis++)
                if (contraction->terms[term].labels[axis] == label)
                    arranged.strides[arranged.tensor.rank] += view_broadcast_stride(&view, axis, view.tensor.rank);
            arranged.tensor.dims[arranged.tensor.rank++] = contraction->lengths[label];
        }
        spans[part] = tensor_span(&arranged.tensor, first, arranged.tensor.rank);
    }
    return arranged;
}

static View arrange_factor(const Contraction *contraction, int operand, const Role *roles)
{
    Job *job = contraction->job;
    int64_t spans[MATRIX_AXES];
    View arranged = arrange(contraction, job_input(job, operand), operand, roles, spans);
    View dense = job_temporary(job, arranged.tensor.dtype, &arranged.tensor);
    copy_view(job, arranged, dense);
    return view_reshape(dense, spans, MATRIX_AXES);
}

/* One operand is multiplied by a column of ones. */
void queue_einsum(Job *job)
{
    Contraction contraction = {job};
    if (!job_require(job, read_equation(&contraction), "this equation"))
        return;
    View a = arrange_factor(&contraction, 0, (Role[]){ROLE_BATCH, ROLE_ROW, ROLE_DEPTH});
    View b;
    if (job->call->input_count > 1) {
        b = arrange_factor(&contraction, 1, (Role[]){ROLE_BATCH, ROLE_DEPTH, ROLE_COLUMN});
    } else {
        Formula *ones = formula_begin(job, &(Tensor){.rank = 2, .dims = {a.tensor.dims[2], 1}});
        b = formula_evaluate(ones, formula_compute(ones, a.tensor.dtype, "1", NULL));
    }
    int64_t spans[MATRIX_AXES];
    View y = arrange(&contraction, job_output(job, 0), OUTPUT_TERM, (Role[]){ROLE_BATCH, ROLE_ROW, ROLE_COLUMN}, spans);
    Formula *epilogue = formula_begin(job, &y.tensor);
    product_of_matrices(a, b, epilogue, product_sum(epilogue, y.tensor.dtype), y);
}
