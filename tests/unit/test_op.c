/* The declarations of operators, their parameters, and the geometry that they share. */
#include "tests/support/testing.h"

#include <math.h>

#include "op/einsum.h"
#include "op/geometry.h"
#include "op/operands.h"

static const char *printed(Arena *arena, Op op)
{
    Text text = {.arena = arena};
    op_print_params(&text, &op, NULL);
    return text_string(&text);
}

static void prints_only_what_is_set(void **state)
{
    assert_string_equal(printed(*state, (Op){OP_RELU}), "");
    assert_string_equal(printed(*state, (Op){OP_ARG_MAX, .arg = {-1, true}}), "<axis=-1, keepdims>");
    assert_string_equal(printed(*state, (Op){OP_CAST, .cast = {DTYPE_F16}}), "<to=f16>");
    assert_string_equal(printed(*state, (Op){OP_SCALE, .scale = {0.5}}), "<factor=0.5>");
    assert_string_equal(printed(*state, (Op){OP_EINSUM, .einsum = {"i\n->"}}), "<equation=\"i\\x0a->\">");
    Window window = {.strides = {(int64_t[]){2, 1}, 2}, .auto_pad = AUTO_PAD_VALID};
    assert_string_equal(printed(*state, (Op){OP_CONV, .conv = {window, 4}}),
                        "<strides=[2,1], auto_pad=VALID, group=4>");
}

static void compares_contents_and_bits(void **state)
{
    (void)state;
    Op swap = {OP_TRANSPOSE, .transpose = {{(int64_t[]){1, 0}, 2}}};
    Op same = {OP_TRANSPOSE, .transpose = {{(int64_t[]){1, 0, 2}, 2}}};
    assert_true(op_equal(&swap, &same));
    assert_int_equal(op_hash(&swap), op_hash(&same));
    same.transpose.perm.count = 3;
    assert_false(op_equal(&swap, &same));
    assert_false(op_equal(&(Op){OP_ADD}, &(Op){OP_SUB}));
    assert_true(op_equal(&(Op){OP_ELU, .activation = {NAN}}, &(Op){OP_ELU, .activation = {NAN}}));
    assert_false(op_equal(&(Op){OP_ELU, .activation = {0.0F}}, &(Op){OP_ELU, .activation = {-0.0F}}));
}

static void assert_arity(Arity arity, int required, int most)
{
    assert_int_equal(arity.required, required);
    assert_int_equal(arity.most, most);
}

static void counts_operands_and_outputs(void **state)
{
    (void)state;
    assert_arity(op_operand_arity(OP_SLICE), 3, 5);
    assert_arity(op_operand_arity(OP_SLICE_ASSIGN), 6, 6);
    assert_arity(op_operand_arity(OP_CONCAT), 1, VARIADIC);
    assert_arity(op_operand_arity(OP_LOOP), 0, VARIADIC);
    assert_arity(op_operand_arity(OP_SEQUENCE_EMPTY), 0, 0);
    assert_arity(op_output_arity(OP_RELU), 1, 1);
    assert_arity(op_output_arity(OP_LSTM), 0, 3);
    assert_null(op_operand(OP_SLICE, SLICE_ASSIGNED));
    assert_true(op_operand(OP_CONCAT, 100)->same_type);
    assert_true(op_is_sizing_operand(OP_PAD, PAD_AXES));
    assert_false(op_is_sizing_operand(OP_PAD, PAD_VALUE));
    assert_int_equal(op_limiting_axis(&(Op){OP_TOP_K, .top_k = {-2}}), -2);
    assert_int_equal(op_limiting_axis(&(Op){OP_SCATTER_ND, .scatter = {1}}), 0);
}

static void declarations_are_consistent(void **state)
{
    (void)state;
    for (OpKind kind = 0; kind < OP_COUNT; kind++) {
        for (OpKind other = 0; other < kind; other++)
            assert_string_not_equal(op_name(kind), op_name(other));
        const OpOperand *operand = op_operand(kind, 0);
        for (int i = 1; operand; i++) {
            const OpOperand *next = op_operand(kind, i);
            if (operand->repeats && next != operand)
                fail_msg("%s repeats an operand that is not its last", op_name(kind));
            if (operand->limit != LIMIT_NONE && (operand->role < ROLE_INDEX || operand->role > ROLE_PARTS))
                fail_msg("%s limits an operand whose role has no use for that", op_name(kind));
            operand = operand->repeats ? NULL : next;
        }
    }
}

/* Code that serves a whole family uses one name for the operand. */
static void families_agree_on_their_operands(void **state)
{
    (void)state;
    const int pairs[][2] = {
        {GATHER_INDICES, GATHER_ELEMENTS_INDICES},
        {GATHER_INDICES, GATHER_ND_INDICES},
        {GATHER_INDICES, SCATTER_INDICES},
        {GATHER_INDICES, SCATTER_ND_INDICES},
        {SCATTER_UPDATES, SCATTER_ND_UPDATES},
        {NORM_SCALE, LAYER_NORM_SCALE},
        {NORM_BIAS, LAYER_NORM_BIAS},
        {QUANTIZE_SCALE, DEQUANTIZE_SCALE},
        {QUANTIZE_ZERO, DEQUANTIZE_ZERO},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_int_equal(pairs[i][0], pairs[i][1]);
}

static void walks_have_as_few_dims_as_possible(void **state)
{
    (void)state;
    Tensor inputs[] = {{DTYPE_F32, 4, {2, 3, 4, 5}}, {DTYPE_F32, 1, {3}}};
    Walk walk = broadcast_walk(&(BroadcastParams){true, 1}, inputs, 2, &inputs[0]);
    assert_int_equal(walk.rank, 3);
    assert_memory_equal(walk.dims, ((int64_t[]){2, 3, 20}), 3 * sizeof(int64_t));
    int64_t offsets[WALK_OPERANDS];
    walk_offsets(&walk, 107, offsets);
    assert_int_equal(offsets[0], 107);
    assert_int_equal(offsets[1], 2);
    assert_int_equal(broadcast_walk(NULL, inputs, 1, &inputs[0]).rank, 1);
}

static Status parse(const char *equation, int left_rank, int right_rank, EinsumTerm *output)
{
    Diag diag;
    return einsum_parse(&diag, equation, (EinsumTerm[]){{left_rank}, {right_rank}}, 2, output);
}

static void parses_einsum_equations(void **state)
{
    (void)state;
    EinsumTerm output;
    assert_int_equal(parse("b...k, kA", 3, 2, &output), STATUS_OK);
    assert_int_equal(output.rank, 3);
    const uint8_t ellipsis = EINSUM_LABELS - 1, capital_a = 0, small_b = 27;
    assert_memory_equal(output.labels, ((uint8_t[]){ellipsis, capital_a, small_b}), 3);
    const char *malformed[] = {"",         "ij",       "ij,",       "ij,jk,kl",       "ijk,kl",  "i,jk",
                               "ij,jk->x", "ij,jk-ik", "ij,jk->ii", "i......,jk->ik", "i..j,jk", "ij,jk->i1"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        if (parse(malformed[i], 2, 2, &output) != STATUS_REJECTED)
            fail_msg("accepted \"%s\"", malformed[i]);
    assert_int_equal(parse("abcdefghi,jklmnopqr", 9, 9, &output), STATUS_LIMIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(prints_only_what_is_set),          ARENA_TEST(compares_contents_and_bits),
        ARENA_TEST(counts_operands_and_outputs),      ARENA_TEST(declarations_are_consistent),
        ARENA_TEST(families_agree_on_their_operands), ARENA_TEST(walks_have_as_few_dims_as_possible),
        ARENA_TEST(parses_einsum_equations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
