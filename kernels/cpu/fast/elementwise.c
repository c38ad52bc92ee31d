/* The operators that are a chain and nothing else. */
#include <math.h>

#include "kernels/cpu/fast/chain.h"

static bool accepts_elementwise(const KernelCall *call)
{
    OpKind kind = call->op->kind;
    if (!chain_accepts_op(call->op, call->input_count, DTYPE_F32))
        return false;
    for (int i = 0; i < call->input_count; i++) {
        if (call_input(call, i) && call->inputs[i].dtype != (kind == OP_WHERE && i == 0 ? DTYPE_BOOL : DTYPE_F32))
            return false;
    }
    return true;
}

static void run_elementwise(const Simd *simd, const KernelCall *call)
{
    const Op *op = call->op;
    int rank = call->outputs[0].rank;
    bool anchored = op_has_trait(op->kind, OP_BROADCASTING) && op->broadcast.anchored;
    Chain *chain = chain_create(simd, call);
    Term *operands[MAX_STEP_OPERANDS] = {0};
    for (int i = 0; i < call->input_count; i++) {
        const Tensor *input = call_input(call, i);
        if (input && anchored && input->rank < rank)
            operands[i] = chain_input_at(chain, input, axis_index(op->broadcast.axis, rank));
        else if (input)
            operands[i] = chain_input(chain, input);
    }
    chain_finish(chain, chain_op(chain, op, operands), 0);
    chain_run(chain);
}

const FastKernel fast_elementwise = {.accepts = accepts_elementwise, .run = run_elementwise, .fuses = true};

static bool accepts_batch_norm(const KernelCall *call)
{
    for (int i = NORM_SCALE; i <= NORM_VARIANCE; i++) {
        if (call->inputs[i].rank != 1)
            return false;
    }
    return call->inputs[NORM_X].rank >= 2;
}

static void run_batch_norm(const Simd *simd, const KernelCall *call)
{
    const float *scale = call->inputs[NORM_SCALE].data;
    const float *variance = call->inputs[NORM_VARIANCE].data;
    Tensor factors = tensor_allocate(call->scratch, DTYPE_F32, call->inputs[NORM_SCALE].dims, 1);
    for (int64_t i = 0; i < factors.dims[0]; i++)
        ((float *)factors.data)[i] = scale[i] / sqrtf(variance[i] + call->op->norm.epsilon);
    Chain *chain = chain_create(simd, call);
    Term *term = chain_input(chain, &call->inputs[NORM_X]);
    term = chain_map(chain, MAP_SUB, term, chain_input_at(chain, &call->inputs[NORM_MEAN], 1), NULL);
    term = chain_map(chain, MAP_MUL, term, chain_input_at(chain, &factors, 1), NULL);
    term = chain_map(chain, MAP_ADD, term, chain_input_at(chain, &call->inputs[NORM_BIAS], 1), NULL);
    chain_finish(chain, term, 0);
    chain_run(chain);
}

const FastKernel fast_batch_norm = {.accepts = accepts_batch_norm, .run = run_batch_norm, .fuses = true};
