/* Recognizes the fusions that a convolution can apply in its registers. */
#include <float.h>
#include <math.h>

#include "kernels/cpu/fast/images/layer.h"

/* Reads a fusion's steps in order. Step |next| would take result |next|, which is the latest. */
typedef struct FusionReader {
    const Fusion *fusion;
    int next;
} FusionReader;

static bool is_result(FusedOperand operand, int index)
{
    return operand.origin == FUSED_RESULT && operand.index == index;
}

/* The next step, if it applies |kind| to the latest result; else NULL. */
static const FusedStep *next_unary(const FusionReader *reader, OpKind kind)
{
    if (reader->next == reader->fusion->step_count)
        return NULL;
    const FusedStep *step = &reader->fusion->steps[reader->next];
    return step->op->kind == kind && is_result(step->operands[0], reader->next) ? step : NULL;
}

/* What the next step combines with the latest result by |kind|, which commutes. It is absent for any other step. */
static FusedOperand next_partner(const FusionReader *reader, OpKind kind)
{
    if (reader->next == reader->fusion->step_count)
        return (FusedOperand){FUSED_ABSENT};
    const FusedStep *step = &reader->fusion->steps[reader->next];
    for (int k = 0; k < 2 && step->op->kind == kind; k++) {
        if (is_result(step->operands[k], reader->next))
            return step->operands[1 - k];
    }
    return (FusedOperand){FUSED_ABSENT};
}

/* The elements of |operand| if it is an extra with |count| floats; else NULL. */
static const float *extra_floats(const FusionReader *reader, FusedOperand operand, int64_t count)
{
    if (operand.origin != FUSED_EXTRA)
        return NULL;
    const Tensor *extra = &reader->fusion->extras[operand.index];
    return extra->dtype == DTYPE_F32 && tensor_count(extra) == count ? extra->data : NULL;
}

static void read_residual(FusionReader *reader, int64_t count, Finish *finish)
{
    finish->residual = extra_floats(reader, next_partner(reader, OP_ADD), count);
    if (!finish->residual)
        finish->residual = extra_floats(reader, next_partner(reader, OP_SUM), count);
    reader->next += finish->residual != NULL;
}

/* Leaves |bound| as it is for an absent operand. */
static bool read_bound(const FusionReader *reader, FusedOperand operand, float *bound)
{
    const float *given = extra_floats(reader, operand, 1);
    if (given)
        *bound = *given;
    return given || operand.origin == FUSED_ABSENT;
}

static void take_activation(FusionReader *reader, int steps, Activation activation, float first, float second,
                            Finish *finish)
{
    reader->next += steps;
    finish->activation = activation;
    finish->parameters[0] = first;
    finish->parameters[1] = second;
}

static void read_activation(FusionReader *reader, Finish *finish)
{
    const FusedStep *clip = next_unary(reader, OP_CLIP);
    const FusedStep *gate = next_unary(reader, OP_HARD_SIGMOID);
    float low = -FLT_MAX;
    float high = FLT_MAX;
    if (next_unary(reader, OP_RELU))
        take_activation(reader, 1, ACTIVATION_CLAMP, 0, INFINITY, finish);
    else if (next_unary(reader, OP_HARD_SWISH))
        take_activation(reader, 1, ACTIVATION_GATE, 1.0F / 6, 0.5F, finish);
    else if (clip && read_bound(reader, clip->operands[1], &low) && read_bound(reader, clip->operands[2], &high))
        take_activation(reader, 1, ACTIVATION_CLAMP, low, high, finish);
    else if (gate && is_result(next_partner(&(FusionReader){reader->fusion, reader->next + 1}, OP_MUL), reader->next))
        take_activation(reader, 2, ACTIVATION_GATE, gate->op->activation.alpha, gate->op->activation.beta, finish);
}

static void read_rescaling(FusionReader *reader, Finish *finish)
{
    const float *scale = extra_floats(reader, next_partner(reader, OP_MUL), 1);
    reader->next += scale != NULL;
    const float *shift = extra_floats(reader, next_partner(reader, OP_ADD), 1);
    reader->next += shift != NULL;
    finish->rescales = scale || shift;
    finish->scale = scale ? *scale : 1;
    finish->shift = shift ? *shift : -0.0F; /* unlike 0, this changes no zero's sign */
}

bool finish_from_fusion(const KernelCall *call, Finish *out)
{
    *out = (Finish){0};
    if (!call->fusion)
        return true;
    FusionReader reader = {call->fusion};
    Finish finish = {0};
    read_residual(&reader, tensor_count(&call->outputs[0]), &finish);
    read_activation(&reader, &finish);
    read_rescaling(&reader, &finish);
    if (reader.next < call->fusion->step_count)
        return false;
    *out = finish;
    return true;
}
