/* Each instruction set's attention against the general kernels in double precision. */
#include "exec/exec.h"
#include "tests/support/attention_cases.h"
#include "tests/support/kernel_bench.h"
#include "tests/support/testing.h"

#define TOLERANCE 2e-5
#define HALF_TOLERANCE 5e-3 /* a score may round to the next float16 */

/* False when the fast kernel leaves the case to the general one. */
static bool run_variant(Arena *arena, Threads *threads, int variant, const AttentionCase *sample, const Tensor *shapes,
                        Tensor *outputs)
{
    for (int i = 0; i < sample->output_count; i++)
        outputs[i] = unwritten_tensor(arena, DTYPE_F32, shapes[i].dims, shapes[i].rank);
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
    Tolerance tolerance = {rounds ? HALF_TOLERANCE : TOLERANCE};
    for (int variant = 0; simd_variant(variant); variant++) {
        Tensor alone[MAX_ATTENTION_CASE_OUTPUTS];
        Tensor threaded[MAX_ATTENTION_CASE_OUTPUTS];
        if (!run_variant(arena, NULL, variant, sample, expected, alone))
            return false;
        assert_true(run_variant(arena, threads, variant, sample, expected, threaded));
        for (int i = 0; i < sample->output_count; i++) {
            assert_tensors_close(arena_printf(arena, "round %d", round), &alone[i], &expected[i], tolerance);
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

/* More queries than pass over a block of keys together. Under the causal window, whole blocks are hidden both before
 * and after those that a query sees. */
static void long_sequences_match(void **state)
{
    Bench bench = bench_create(*state, 1);
    AttentionCase sample = {
        .op = {OP_ATTENTION, .attention = {.is_causal = true, .has_left_window = true, .left_window_size = 30}},
        .inputs = {NOISE(&bench, 1, 2, 205, 3), NOISE(&bench, 1, 1, 205, 3), NOISE(&bench, 1, 1, 205, 2)},
        .input_count = ATTENTION_VALUE + 1,
        .output_count = 1,
    };
    assert_true(compare(bench.arena, bench.threads, 0, &sample));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(fused_attention_matches),
        ARENA_TEST(attention_matches),
        ARENA_TEST(long_sequences_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
