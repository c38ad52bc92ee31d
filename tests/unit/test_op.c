#include "tests/support/testing.h"

#include <math.h>
#include <stdio.h>

#include "op/einsum.h"
#include "op/fields.h"
#include "op/geometry.h"

static const char *printed(Arena *arena, Op op)
{
    Text text = {.arena = arena};
    op_print_params(&text, &op);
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

/* A parameter that the table lacks would let two different operators merge. Counts the declarators of each
 * "...Params" struct in the header, since padding can hide a field from sizeof. */
static int declared_fields(const char *header, const char *member, const char *op_header)
{
    char type[64] = "";
    char pattern[96];
    snprintf(pattern, sizeof pattern, "Params %s;", member);
    const char *start = strstr(op_header, pattern);
    if (!start)
        return 0;
    while (start[-1] != ' ')
        start--;
    assert_int_equal(sscanf(start, "%63s", type), 1);
    snprintf(pattern, sizeof pattern, "typedef struct %s {", type);
    int count = 0;
    for (const char *at = strstr(header, pattern); *at != '}'; at++) {
        if (strncmp(at, "/*", 2) == 0)
            at = strstr(at, "*/");
        count += *at == ',' || *at == ';';
        count += strncmp(at, "Window window", 13) == 0 ? 4 : 0;
    }
    return count;
}

static const char *read_source(Arena *arena, const char *path)
{
    const size_t room = 1 << 16;
    char *text = arena_alloc(arena, room, 1);
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    assert_in_range(fread(text, 1, room, file), 1, room - 1);
    fclose(file);
    return text;
}

static void lists_every_parameter(void **state)
{
#define MEMBER_OF(kind, name, params, traits, sizing) #params,
    static const char *const members[] = {OP_KINDS(MEMBER_OF)};
    const char *params_header = read_source(*state, SOURCE_DIR "/src/op/params.h");
    const char *op_header = read_source(*state, SOURCE_DIR "/src/op/op.h");
    for (OpKind kind = 0; kind < OP_COUNT; kind++) {
        int listed = 0;
        while (op_fields(kind)[listed].name)
            listed++;
        if (listed != declared_fields(params_header, members[kind], op_header))
            fail_msg("fields.c and params.h disagree about %s", op_name(kind));
    }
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
    assert_memory_equal(output.labels, ((uint8_t[]){EINSUM_LABELS - 1, 0, 27}), 3);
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
        ARENA_TEST(prints_only_what_is_set),       cmocka_unit_test(compares_contents_and_bits),
        ARENA_TEST(lists_every_parameter),         cmocka_unit_test(walks_have_as_few_dims_as_possible),
        cmocka_unit_test(parses_einsum_equations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
