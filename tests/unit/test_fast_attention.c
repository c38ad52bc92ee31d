/* Each instruction set's attention against the general kernels in double precision. */
#include <inttypes.h>
#include <math.h>

#include "exec/exec.h"
#include "kernels/cpu/fast/kernels.h"
#include "tests/support/attention_cases.h"
#include "tests/support/testing.h"

#define TOLERANCE 2e-5
#define HALF_TOLERANCE 5e-3 /* a score may round to the next float16 */

static Tensor widened(Arena *arena, const Tensor *tensor)
{
    if (tensor->dtype != DTYPE_F32)
        return *tensor;
    Tensor copy = tensor_allocate(arena, DTYPE_F64, tensor->dims, tensor->rank);
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++)
        tensor_set_float(&copy, i, tensor_get_float(tensor, i));
    return copy;
}

static void assert_close(int round, const Tensor *actual, const Tensor *expected, double tolerance)
{
    for (int64_t i = 0, count = tensor_count(expected); i < count; i++) {
        double got = tensor_get_float(actual, i);
        double wanted = tensor_get_float(expected, i);
        if (!(fabs(got - wanted) <= tolerance) && got != wanted && !(isnan(got) && isnan(wanted)))
            fail_msg("round %d, element %" PRId64 " of %" PRId64 ": %.9g, not %.9g", round, i, count, got, wanted);
    }
}

/* False when the fast kernel leaves the case to the general one. */
static bool run_variant(Arena *arena, Threads *threads, int variant, const AttentionCase *sample, const Tensor *shapes,
                        Tensor *outputs)
{
    for (int i = 0; i < sample->output_count; i++) {
        outputs[i] = tensor_allocate(arena, DTYPE_F32, shapes[i].dims, shapes[i].rank);
        memset(outputs[i].data, 0x55, tensor_bytes(&outputs[i]));
    }
    KernelCall call = {&sample->op, sample->inputs, outputs, sample->input_count, sample->output_count, threads, arena};
    return fast_run_variant(simd_variant(variant), &call);
}

static bool compare(Arena *arena, Threads *threads, int round, const AttentionCase *sample)
{
    Tensor wide[COUNT_OF(sample->inputs)];
    for (int i = 0; i < sample->input_count; i++)
        wide[i] = widened(arena, &sample->inputs[i]);
    Tensor expected[MAX_ATTENTION_CASE_OUTPUTS];
    Diag diag;
    assert_ok(&diag, exec_evaluate(arena, &diag, &sample->op, wide, sample->input_count, expected, sample->output_count,
                                   INT64_MAX));
    bool rounds = sample->op.kind == OP_FUSED_ATTENTION && sample->op.fused_attention.has_half_scores;
    for (int variant = 0; simd_variant(variant); variant++) {
        Tensor alone[MAX_ATTENTION_CASE_OUTPUTS];
        Tensor threaded[MAX_ATTENTION_CASE_OUTPUTS];
        if (!run_variant(arena, NULL, variant, sample, expected, alone))
            return false;
        assert_true(run_variant(arena, threads, variant, sample, expected, threaded));
        for (int i = 0; i < sample->output_count; i++) {
            assert_close(round, &alone[i], &expected[i], rounds ? HALF_TOLERANCE : TOLERANCE);
            assert_true(tensor_identical(&alone[i], &threaded[i]));
        }
    }
    return true;
}

static void compare_random_cases(Arena *arena, OpKind kind)
{
    enum {
        ROUNDS = 100,
        LARGEST_WORK = 100000
    };
    Threads *threads = threads_create(arena, 3);
    Arena *scratch = arena_create(arena);
    Random random = {kind == OP_ATTENTION};
    int compared = 0;
    for (int round = 0; round < ROUNDS; round++) {
        AttentionCase sample = random_attention_case(scratch, &random, kind, LARGEST_WORK);
        compared += compare(scratch, threads, round, &sample);
        arena_clear(scratch);
    }
    assert_in_range(compared, ROUNDS * 3 / 4, ROUNDS);
}

static void fused_attention_matches(void **state)
{
    compare_random_cases(*state, OP_FUSED_ATTENTION);
}

static void attention_matches(void **state)
{
    compare_random_cases(*state, OP_ATTENTION);
}

int main(void)
{
    const struct CMUnitTest tests[] = {ARENA_TEST(fused_attention_matches), ARENA_TEST(attention_matches)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
