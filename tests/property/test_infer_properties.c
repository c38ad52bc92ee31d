/* Random graphs of shape arithmetic and the operators that it feeds: at every size that runs, each dim and element that
 * inference predicted must be the one that comes out. An argument sets the number of graphs. */
#include <stdlib.h>

#include "base/random.h"
#include "tests/support/onnx_text.h"
#include "tests/support/predictions.h"
#include "tests/support/testing.h"

enum {
    STEPS = 14,
    ATTEMPTS = 60,
    SIZE_SETS = 40,
};

static long graph_count = 100;

/* Each makes a matrix or a number, which is an int64 vector of one element. "@" stands for the result, M for any
 * matrix, N for any number, K for a small constant, A for an axis, and a letter after "~" for a helper value. */
static const char *const number_makers[] = {
    "~h = Shape(M) @ = Gather(~h, [A])",
    "~h = Shape(M) @ = Gather(~h, [A])",
    "~h = Shape(M) @ = ReduceProd(~h)",
    "@ = Add(N, N)",
    "@ = Sub(N, N)",
    "@ = Mul(N, N)",
    "@ = Div(N, N)",
    "@ = Mod(N, N)",
    "@ = Min(N, N)",
    "@ = Max(N, N)",
    "@ = Neg(N)",
    "~c = Less(N, N) @ = Where(~c, N, N)",
    "~c = Equal(N, N) @ = Cast<to=i64>(~c)",
    "~c = Cast<to=i8>(N) ~d = Mul(~c, i8{50}) @ = Cast<to=i64>(~d)",
    "~c = Cast<to=f32>(N) ~d = Div(~c, 3.0) ~e = Ceil(~d) @ = Cast<to=i64>(~e)",
    "~c = Cast<to=f32>(N) ~d = Mul(~c, 0.5) ~e = Floor(~d) @ = Cast<to=i64>(~e)",
    "~c = Cast<to=f32>(N) ~d = Cast<to=f32>(N) ~e = Div(~c, ~d) @ = Cast<to=i64>(~e)",
};

static const char *const matrix_makers[] = {
    "~t = Concat<axis=0>(N, N) @ = Reshape(M, ~t)",
    "~t = Concat<axis=0>(N, [-1]) @ = Reshape(M, ~t)",
    "~t = Concat<axis=0>([-1], N) @ = Reshape(M, ~t)",
    "~t = Concat<axis=0>(N, N) @ = Reshape<allowzero>(M, ~t)",
    "~t = Concat<axis=0>(N, N) @ = Expand(M, ~t)",
    "~t = Concat<axis=0>(N, N) @ = ConstantOfShape(~t)",
    "~t = Concat<axis=0>(N, [1]) @ = Tile(M, ~t)",
    "~t = Concat<axis=0>(N, [0], [K], N) @ = Pad(M, ~t)",
    "@ = Slice(M, N, N, [A])",
    "@ = Slice(M, N, N, [A], [K])",
    "@ = Slice(M, N, [9223372036854775807], [A])",
    "@ = Concat<axis=A>(M, M)",
    "@ = Add(M, M)",
    "@ = MatMul(M, M)",
    "@ = Transpose(M)",
    "@ = Gather<axis=A>(M, N)",
    "~r, @ = Split<axis=A, num_outputs=2>(M)",
    "~r = Range(N, N, K) ~f = Cast<to=f32>(~r) @ = Flatten<axis=A>(~f)",
    "~u = Unsqueeze(M, [1]) ~p = MaxPool<kernel_shape=[3], strides=[2], ceil_mode=A>(~u) @ = Squeeze(~p, [1])",
    "~u = Unsqueeze(M, [1]) ~p = Conv<strides=[2], pads=[A,0]>(~u, f32[1,1,3]) @ = Squeeze(~p, [1])",
    ("~c = Equal(N, N) @ = If<then_branch=() -> (~p) { ~p = MatMul(M, M) }, else_branch=() -> (~q) { ~q = Relu(M) "
     "}>(~c)"),
    "~c = Less(N, N) @ = If<then_branch=() -> (~p) { ~p = Relu(M) }, else_branch=() -> (~q) { ~q = Add(M, M) }>(~c)",
    ("~c = Equal(N, N) ~v = If<then_branch=() -> (~p) { ~p = Squeeze(M, [A]) }, "
     "else_branch=() -> (~q) { ~q = Relu(M) }>(~c) ~w = Transpose<perm=[0]>(~v) @ = Flatten(~w)"),
    "~n = Min(N, 3) @ = Loop<body=(~i, ~g, ~v) -> (~m, ~w) { ~m = Identity(~g) ~w = Concat<axis=A>(~v, M) }>(~n, _, M)",
    "~n = Min(N, 3) @ = Loop<body=(~i, ~g, ~v) -> (~m, ~w) { ~m = Identity(~g) ~w = MatMul(~v, M) }>(~n, _, M)",
};

typedef struct Builder {
    Arena *arena;
    Random random;
    const char *body;
    int matrices, numbers; /* named m0, m1... and n0, n1... */
} Builder;

static int draw(Builder *builder, int low, int high)
{
    return (int)random_between(&builder->random, low, high);
}

static const char *instantiate(Builder *builder, const char *pattern, const char *result)
{
    Text text = {.arena = builder->arena};
    for (const char *at = pattern; *at; at++) {
        bool stands_alone = at[1] < 'a' || at[1] > 'z';
        if (*at == '@' || *at == '~')
            text_append(&text, result);
        else if (*at == 'M' && stands_alone)
            text_printf(&text, "m%d", draw(builder, 0, builder->matrices - 1));
        else if (*at == 'N' && stands_alone && builder->numbers && draw(builder, 0, 2))
            text_printf(&text, "n%d", draw(builder, 0, builder->numbers - 1));
        else if ((*at == 'N' || *at == 'K') && stands_alone)
            text_printf(&text, *at == 'N' ? "[%d]" : "%d", draw(builder, -2, 4));
        else if (*at == 'A' && stands_alone)
            text_printf(&text, "%d", draw(builder, 0, 1));
        else
            text_append_bytes(&text, at, 1);
    }
    return text_string(&text);
}

/* Sizes for the symbols B, S and T, and an element for k. Returns how many of the runs succeeded. */
static int run_at_many_sizes(Arena *parent, const char *text, AnalysisOptions options, int64_t *checked)
{
    static const int64_t sizes[] = {0, 1, 1, 2, 2, 3, 4, 6};
    Arena *arena = arena_create(parent);
    options.record_requirements = true;
    Analysis *analysis = analysis_create(arena, model_from_text(arena, text), options);
    analysis_run(analysis);
    analysis_run(analysis);
    Random random = {1};
    int runs = 0;
    for (int set = 0; set < SIZE_SETS; set++) {
        int64_t dims[3], k = random_between(&random, -2, 3);
        for (int i = 0; i < 3; i++)
            dims[i] = sizes[random_between(&random, 0, COUNT_OF(sizes) - 1)];
        float *zeros = ARENA_ARRAY(arena, float, dims[1] * (dims[0] + dims[2]));
        Datum inputs[] = {{{DTYPE_F32, 2, {dims[0], dims[1]}, zeros}},
                          {{DTYPE_F32, 2, {dims[2], dims[1]}, zeros}},
                          {{DTYPE_I64, 1, {1}, &k}}};
        Diag diag;
        bool ran;
        if (check_predictions(arena, &diag, analysis, inputs, &ran, checked) != STATUS_OK)
            fail_msg("%s\nat B=%d S=%d T=%d k=%d, strict=%d: %s", text, (int)dims[0], (int)dims[1], (int)dims[2],
                     (int)k, options.strict, diag.message);
        runs += ran;
    }
    arena_destroy(arena);
    return runs;
}

static const char *whole_model(const Builder *builder, const char *body)
{
    Text outputs = {.arena = builder->arena};
    for (int i = 0; i < builder->matrices; i++)
        text_printf(&outputs, "m%d, ", i);
    for (int i = 0; i < builder->numbers; i++)
        text_printf(&outputs, "n%d, ", i);
    return arena_printf(builder->arena, "onnx 18 (m0: f32[B,S], m1: f32[T,S], n0: i64[1]) -> (%sy)\ny = Relu(m0)%s",
                        text_string(&outputs), body);
}

/* Keeps the step only if the graph still runs at some sizes. */
static void try_step(Builder *builder, int64_t *checked)
{
    Builder grown = *builder;
    bool makes_number = draw(&grown, 0, 1);
    const char *pattern = makes_number ? number_makers[draw(&grown, 0, COUNT_OF(number_makers) - 1)]
                                       : matrix_makers[draw(&grown, 0, COUNT_OF(matrix_makers) - 1)];
    const char *result = makes_number ? arena_printf(grown.arena, "n%d", grown.numbers)
                                      : arena_printf(grown.arena, "m%d", grown.matrices);
    grown.body = arena_printf(grown.arena, "%s\n%s", grown.body, instantiate(&grown, pattern, result));
    ++*(makes_number ? &grown.numbers : &grown.matrices);
    AnalysisOptions options = {
        .strict = draw(&grown, 0, 2) == 0, .trust_dim_names = true, .learn_facts = draw(&grown, 0, 3) > 0};
    builder->random = grown.random;
    if (run_at_many_sizes(grown.arena, whole_model(&grown, grown.body), options, checked) >= 2)
        *builder = grown;
}

static void predictions_come_true(void **state)
{
    int64_t checked = 0;
    for (long seed = 0; seed < graph_count; seed++) {
        Builder builder = {*state, {(uint64_t)seed}, "", 2, 1};
        for (int attempt = 0; attempt < ATTEMPTS && builder.matrices + builder.numbers < STEPS; attempt++)
            try_step(&builder, &checked);
        arena_clear(*state);
    }
    assert_true(checked > 1000 * graph_count);
}

int main(int count, char **arguments)
{
    if (count > 1)
        graph_count = strtol(arguments[1], NULL, 10);
    const struct CMUnitTest tests[] = {ARENA_TEST(predictions_come_true)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
