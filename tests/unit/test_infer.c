/* Inference. On symbolic dims, each row gives a small model and what must be known about its output y. The last tests
 * apply the same rules to concrete operands, as the executor does. */
#include "infer/analysis.h"
#include "infer/concrete.h"
#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"

typedef struct Row {
    const char *inputs, *body;
    const char *expected; /* the meta with "?" for each made-up symbol, then any contents; or "fails: " and why */
} Row;

static void print_known(Text *text, DimStore *dims, const Dim *items, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        Text item = {.arena = text->arena};
        dim_print(&item, dims, dim_simplify(dims, items[i]));
        text_printf(text, "%s%s", i ? "," : "", strstr(text_string(&item), "dim__") ? "?" : text_string(&item));
    }
}

static Analysis *analyse(Arena *arena, const Row *row, AnalysisOptions options)
{
    Model *model = model_from_text(arena, arena_printf(arena, "onnx 18 (%s) -> (y) %s", row->inputs, row->body));
    options.record_requirements = true;
    Analysis *analysis = analysis_create(arena, model, options);
    analysis_run(analysis);
    return analysis;
}

static const char *describe_result(Arena *arena, const Analysis *analysis)
{
    const Meta *meta = &graph_output(analysis->model->graph, 0)->meta;
    for (size_t i = 0; i < analysis->rejections.count; i++)
        if (!analysis->rejections.items[i].node->graph->owner)
            return arena_printf(arena, "fails: %s", analysis->rejections.items[i].reason);
    Text text = {.arena = arena};
    text_printf(&text, "%s[%s", dtype_name(meta->dtype), meta->ranked ? "" : "*");
    print_known(&text, analysis->dims, meta->dims, meta->rank);
    text_append(&text, meta->contents ? "] = " : "]");
    print_known(&text, analysis->dims, meta->contents, meta->contents ? meta_constant_count(meta) : 0);
    return text_string(&text);
}

/* Inferring again must keep the answer and make no new symbol. */
static void check_rows(Arena *arena, const Row *rows, size_t count, AnalysisOptions options)
{
    int failures = 0;
    options.learn_facts = true;
    for (const Row *row = rows; row < rows + count; row++) {
        Analysis *analysis = analyse(arena, row, options);
        const char *first = describe_result(arena, analysis);
        int symbol_count = dim_symbol_count(analysis->dims);
        analysis_run(analysis);
        const char *second = describe_result(arena, analysis);
        if (strcmp(first, row->expected) != 0 || strcmp(second, row->expected) != 0 ||
            symbol_count != dim_symbol_count(analysis->dims)) {
            print_error("(%s) %s\n  gives %s, then %s, not %s\n", row->inputs, row->body, first, second, row->expected);
            failures++;
        }
    }
    assert_int_equal(failures, 0);
}

#define CHECK_ROWS(options, ...) \
    check_rows(*state, (const Row[]){__VA_ARGS__}, COUNT_OF(((const Row[]){__VA_ARGS__})), options)

static const AnalysisOptions by_default = {0};
static const AnalysisOptions strictly = {.strict = true};
static const AnalysisOptions trusting_names = {.trust_dim_names = true};
static const AnalysisOptions for_ordinary_sizes = {.ordinary_sizes = true};

/* Gives b and s, the first two dims of x as vectors. */
#define DIMS_OF_X "h = Shape(x) b = Gather(h, [0]) s = Gather(h, [1]) "

/* Two tensors of one sequence need not agree on a dim that varies. */
static void sequences(void **state)
{
#define TWO_INPUTS "a: f32[N,2], b: f32[M,2], i: i64[], j: i64[]"
    CHECK_ROWS(
        by_default, {TWO_INPUTS, "s = SequenceConstruct(a, a) y = SequenceAt(s, i)", "f32[N,2]"},
        {TWO_INPUTS, "y = SequenceConstruct(a, b)", "f32[varying,2]"},
        {TWO_INPUTS, "s = SequenceConstruct(a, b) y = SequenceAt(s, i)", "f32[?,2]"},
        {TWO_INPUTS, "s = SequenceConstruct(a, b) t = SequenceErase(s) y = SequenceInsert(t, a)", "f32[varying,2]"},
        {TWO_INPUTS, "s = SequenceConstruct(a, b) y = ConcatFromSequence<axis=1>(s)", "f32[?,?]"},
        {TWO_INPUTS,
         "s = SequenceConstruct(a, b) p = SequenceAt(s, i) q = SequenceAt(s, j) "
         "r = Reshape(p, [3,2]) y = Relu(q)",
         "f32[?,2]"},
        {"a: f32[N,2], b: f32[N], i: i64[]", "s = SequenceConstruct(a, b) y = SequenceAt(s, i)", "f32[*]"},
        {"x: f32[5,N]", "y = SplitToSequence(x, [1,4])", "f32[varying,N]"},
        {"x: f32[4,N]", "y = SplitToSequence<keepdims=0>(x, [2,2])", "f32[2,N]"},
        {"x: f32[4,N]", "y = SplitToSequence<keepdims=0>(x, 1)", "f32[*]"});
#undef TWO_INPUTS
}

static void reshape_targets(void **state)
{
    CHECK_ROWS(
        by_default, {"x: f32[B,S,8]", "y = Reshape(x, [0,-1,2,4])", "f32[B,S,2,4]"},
        {"x: f32[B,S,8]", "y = Reshape(x, [-1,4])", "f32[2*B*S,4]"},
        {"x: f32[N]", "v = Reshape(x, [-1,4]) y = Flatten<axis=0>(v)", "f32[1,N]"},
        {"x: f32[B,S,8]", DIMS_OF_X "t = Concat<axis=0>(s, b, [8]) y = Reshape(x, t)", "f32[?,?,8]"},
        {"x: f32[B,S]", DIMS_OF_X "n = Mul(b, s) t = Concat<axis=0>([1], n) y = Reshape(x, t)", "f32[1,B*S]"},
        {"x: f32[B,S], z: f32[M,N]", DIMS_OF_X "y = Reshape(z, h)", "f32[?,?]"},
        {"x: f32[B,S], z: f32[M,N]", DIMS_OF_X "y = Reshape<allowzero>(z, h)", "f32[B,S]"},
        {"x: f32[B,S], z: f32[M,N]", DIMS_OF_X "e = Sub(h, 1) y = Reshape<allowzero>(z, e)", "f32[?,?]"},
        {"x: f32[N,3]", "y = Reshape(x, [9,3])", "f32[9,3]"},
        {"x: f32[N,3]", "v = Reshape(x, [9,3]) y = Relu(x)", "f32[9,3]"},
        {"x: f32[*]", "y = Reshape(x, [0,-1,3])", "f32[?,?,3]"},
        {"x: f32[N,3], t: i64[K]", "y = Reshape(x, t)", "f32[*]"},
        {"x: f32[N,3], t: i64[2] = [3,-1]", "y = Reshape(x, t)", "f32[?,?]"},
        {"x: f32[N,4]", "y = Reshape(x, [0,0,0])", "fails: entry 2 of the target is 0, but the input has only 2 axes"},
        {"x: f32[N,4]", "y = Reshape(x, [7])",
         "fails: the element counts of the input and the target do not fit: 4*N differs from 7"});
}

static void nothing_but_the_limit_on_dims_is_assumed(void **state)
{
    static const char swap[] = DIMS_OF_X "t = Concat<axis=0>(s, b) y = Reshape(x, t)";
    static const char narrow[] = "h = Shape(x) y = Cast<to=i32>(h)";
    static const char cube[] = DIMS_OF_X "n = Mul(b, b) y = Mul(n, b)";
    static const char doubled[] = "y = Resize(x, _, [1.0,2.0])";
    CHECK_ROWS(trusting_names, {"x: f32[N], z: f32[N]", "y = Add(x, z)", "f32[N]"});
    CHECK_ROWS(for_ordinary_sizes, {"x: f32[B,S]", swap, "f32[S,B]"}, {"x: f32[B,S]", cube, "i64[1] = B*B*B"},
               {"x: f32[B,S]", doubled, "f32[B,2*S]"});
    CHECK_ROWS(by_default, {"x: f32[B,S]", swap, "f32[?,?]"}, {"x: f32[B,2]", narrow, "i32[2] = B,2"},
               {"x: f32[B,S]", cube, "i64[1]"}, {"x: f32[B,S]", doubled, "f32[B,?]"},
               {"x: f32[N], z: f32[N]", "y = Add(x, z)", "f32[broadcast(N,N_1)]"},
               {"x: f32[?], z: f32[?]", "y = Add(x, z)", "f32[broadcast(x_dim0,z_dim0)]"},
               {"x: f32[B,S]", "n = Size(x) y = Cast<to=i32>(n)", "i32[]"},
               {"x: f32[B,S]", "v = Reshape(x, [-1]) n = Size(x) y = Cast<to=i32>(n)", "i32[] = B*S"});
    CHECK_ROWS(strictly, {"x: f32[B,S]", swap, "f32[?,?]"}, {"x: f32[B,2]", narrow, "i32[2] = ?,2"},
               {"x: f32[B,S]", "h = Shape(x) y = Reshape(x, h)", "f32[B,S]"},
               {"x: f32[N], z: f32[N]", "y = Add(x, z)", "f32[broadcast(N,N_1)]"});
}

static void ranks_that_depend_on_sizes(void **state)
{
    CHECK_ROWS(by_default, {"x: f32[N,1,3]", "y = Squeeze(x)", "f32[*]"},
               {"x: f32[2,1,3]", "y = Squeeze(x)", "f32[2,3]"},
               {"x: f32[N,3]", "v = Squeeze(x, [0]) y = Relu(x)", "f32[1,3]"},
               {"x: f32[N,3], a: i64[2]", "y = Unsqueeze(x, a)", "f32[?,?,?,?]"},
               {"x: f32[*]", "y = Conv(x, f32[8,3,3,3])", "f32[?,8,?,?]"},
               {"x: f32[N,3]", "v = com.example.Mystery(x) y = Transpose<perm=[1,0]>(v)", "?[?,?]"});
}

/* ONNX Runtime lets an empty operand have a rank of its own. */
static void concat_takes_its_rank_from_an_operand_with_elements(void **state)
{
    static const char joined[] = "y = Concat<axis=0>(x, z)";
    CHECK_ROWS(by_default, {"x: f32[*], z: f32[0]", joined, "f32[*]"}, {"x: f32[0], z: f32[*]", joined, "f32[*]"},
               {"x: f32[*], z: f32[N]", joined, "f32[*]"}, {"x: f32[N,2], z: f32[*]", joined, "f32[*]"},
               {"x: f32[*], z: f32[3,2]", joined, "f32[?,2]"});
    CHECK_ROWS(for_ordinary_sizes, {"x: f32[*], z: f32[0]", joined, "f32[*]"},
               {"x: f32[*], z: f32[N]", joined, "f32[?]"});
}

static void slices_clamp(void **state)
{
    CHECK_ROWS(by_default, {"x: f32[N]", "y = Slice(x, [0], [9223372036854775807])", "f32[N]"},
               {"x: f32[N]", "y = Slice(x, [-1], [-9223372036854775808], [0], [-1])", "f32[N]"},
               {"x: f32[N]", "y = Slice(x, [0], [4])", "f32[min(N,4)]"},
               {"x: f32[N]", "y = Slice(x, [1], [2147483647])", "f32[max(N,1)-1]"},
               {"x: f32[N]", "y = Slice(x, [0], [2147483647], [0], [2])", "f32[(N+1)//2]"},
               {"x: f32[5]", "y = Slice(x, [-1], [9223372036854775807], [0], [-1])", "f32[?]"},
               {"x: f32[B,S]", DIMS_OF_X "p = Slice(f32[1,512], [0], s, [1]) y = Add(p, x)", "f32[B,S]"});
}

/* The shapes are ONNX Runtime's. */
static void resizing_keeps_the_aspect_of_an_empty_image(void **state)
{
    CHECK_ROWS(by_default,
               {"x: f32[0,1]", "y = Resize<keep_aspect_ratio_policy=not_larger>(x, _, _, [0,2])", "f32[0,1]"},
               {"x: f32[3,0]", "y = Resize<keep_aspect_ratio_policy=not_smaller>(x, _, _, [1,0])", "f32[3,0]"},
               {"x: f32[3,0]", "y = Resize<keep_aspect_ratio_policy=not_larger>(x, _, _, [1,0])", "f32[1,0]"});
}

static void what_success_proves(void **state)
{
    CHECK_ROWS(by_default, {"x: f32[A,B], z: f32[C,D]", "p = MatMul(x, z) y = Relu(z)", "f32[B,D]"},
               {"x: f32[A], z: f32[B]", "p = Add(x, z) y = Relu(z)", "f32[B]"},
               {"x: f32[A]", "p = Add(x, f32[3]) y = Relu(x)", "f32[A]"},
               {"x: f32[1,A], z: f32[1,B]", "p = Concat<axis=0>(x, z) y = Relu(z)", "f32[1,B]"},
               {"x: f32[1,A], z: f32[1,B]", "y = Concat<axis=0>(x, z)", "f32[2,?]"},
               {"x: f32[N,A]", "y = Concat<axis=0>(x, f32[2,3])", "f32[N+2,3]"},
               {"x: f32[1,1,N]", "c = Conv(x, f32[1,1,5]) y = Slice(x, [0], [4], [2])", "f32[1,1,4]"},
               {"x: f32[N]", "a, b = Split<num_outputs=2>(x) y = Concat<axis=0>(b, a)", "f32[N]"},
               {"x: f32[N,3]", "y = MatMul(x, f32[4,2])", "fails: the inner dims do not fit: 3 differs from 4"});
}

static void contents_are_followed(void **state)
{
    CHECK_ROWS(
        by_default, {"x: f32[B,S,4]", "h = Shape(x) y = Slice(h, [-1], [-9], [0], [-1])", "i64[3] = 4,S,B"},
        {"x: f32[B,4]", "h = Shape(x) y = ReduceProd(h)", "i64[1] = 4*B"},
        {"x: f32[B,S,4]", "h = Shape(x) a, y = Split(h, [1,2])", "i64[2] = S,4"},
        {"x: f32[B,S]", "h = Shape(x) t = Tile(h, [2]) m = Reshape(t, [2,2]) y = Transpose(m)", "i64[2,2] = B,B,S,S"},
        {"x: f32[B,S]", "h = Shape(x) y = ScatterND(h, i64[1,1]{-1}, [7])", "i64[2] = B,7"},
        {"x: f32[B,S]", "h = Shape(x) y = GatherElements(h, [1,1,0])", "i64[3] = S,S,B"},
        {"x: f32[B,S]", "h = Shape(x) y = Pad(h, [1,-1], 5)", "i64[2] = 5,B"},
        {"x: f32[B,S]", DIMS_OF_X "t = Concat<axis=0>(b, [-1]) e = Equal(t, -1) y = Where(e, 1, t)", "i64[2] = B,1"},
        {"x: f32[B,S]", DIMS_OF_X "n = Neg(s) y = Div(n, 2)", "i64[1] = -(S//2)"},
        {"x: f32[B,S]", DIMS_OF_X "y = Greater(s, 0)", "bool[1] = min(S,1)"},
        {"x: f32[B,S]", DIMS_OF_X "e = Add(s, 2) y = Range(s, e, 1)", "i64[2] = S,S+1"},
        {"x: f32[B,S]", DIMS_OF_X "y = Mul(s, 4611686018427387904)", "i64[1]"},
        {"k: i64[2]", "y = Gather(k, 1)", "i64[] = k[1]"}, {"k: i64[2]", "y = Add(k, 1)", "i64[2]"},
        {"", "y = Add(i8[2]{100,1}, i8[2]{100,1})", "i8[2] = ?,2"});
}

#define IF(then_body, else_body) "If<then_branch=() -> (p) {" then_body "}, else_branch=() -> (q) {" else_body "}>"

static void branches(void **state)
{
    /* In the second branch S and T need not be broadcastable, though with T = 4 that would give 4 too. */
    CHECK_ROWS(by_default,
               {"x: f32[S], z: f32[T], c: bool[]", "y = " IF("p = Add(x, z)", "q = Reshape(z, [4])") "(c)", "f32[?]"});
    CHECK_ROWS(
        by_default, {"x: f32[B,S], c: bool[]", "y = " IF("p = Relu(x)", "q = Concat<axis=1>(x, x)") "(c)", "f32[B,?]"},
        {"x: f32[B,S]", "y = " IF("p = Relu(x)", "q = Flatten<axis=0>(x)") "(false)", "f32[1,B*S]"},
        {"x: f32[B,S], c: bool[]", "v = " IF("p = Squeeze(x, [0])", "q = Relu(x)") "(c) y = Relu(x)", "f32[B,S]"},
        {"x: f32[B,S], c: bool[]", "y = " IF("p = Squeeze(x, [0])", "q = Relu(x)") "(c)", "f32[*]"},
        {"x: f32[B,2], c: bool[]", "v = " IF("p = Squeeze(x, [1])", "q = Relu(x)") "(c) y = Identity(c)", "bool[] = 0"},
        {"x: f32[B,2]", "y = " IF("p = Squeeze(x, [1])", "q = Relu(x)") "(true)",
         "fails: no branch that it can take can run"},
        {"x: f32[B,S]",
         DIMS_OF_X
         "c = Equal(s, 1) v = " IF("p = Squeeze(x, [1])", "q = Relu(x)") "(c) w = Transpose<perm=[0]>(v) y = Relu(x)",
         "f32[B,1]"},
        {"x: f32[B,S]", DIMS_OF_X "c = Equal(s, 1) v = " IF("p = Squeeze(x, [1])", "q = Relu(x)") "(c) y = Relu(v)",
         "f32[*]"});
}

#define LOOP(body) "Loop<body=(i, go, v) -> (more, w, each) { more = Identity(go) " body "}>"

static void loops(void **state)
{
    CHECK_ROWS(trusting_names,
               {"x: f32[B,S], z: f32[1,S]",
                DIMS_OF_X
                "y, all = " LOOP("j = Unsqueeze(i, [0]) e = Add(j, 1) w = Slice(x, j, e) each = Neg(z)") "(b, true, z)",
                "f32[1,S]"});
    CHECK_ROWS(by_default,
               {"x: f32[B,S], n: i64[]", "y, all = " LOOP("w = Relu(v) each = Neg(v)") "(n, true, x)", "f32[B,S]"},
               {"x: f32[B,S], n: i64[]", "last, y = " LOOP("w = Relu(v) each = Neg(v)") "(n, true, x)", "f32[*]"},
               {"x: f32[B,S]", "last, y = " LOOP("w = Relu(v) each = Neg(v)") "(3, true, x)", "f32[3,B,S]"},
               {"x: f32[B,S]", "y, all = " LOOP("w = Concat<axis=1>(v, x) each = Neg(x)") "(3, true, x)", "f32[B,?]"},
               {"x: f32[2,3]", "y, all = " LOOP("w = Transpose(v) each = Neg(x)") "(3, true, x)", "f32[?,?]"},
               {"x: f32[B]", "y, all = " LOOP("w = Unsqueeze(v, [0]) each = Neg(x)") "(3, true, x)", "f32[*]"},
               {"", "y, all = " LOOP("w = Add(v, [0,1]) each = Neg(v)") "(3, true, [5,5])", "i64[2] = 5,?"},
               {"x: f32[B,S], n: i64[]",
                "u, all = " LOOP("w = Relu(v) each = Squeeze(x, [0])") "(n, true, x) y = Relu(x)", "f32[B,S]"},
               {"x: f32[4,N]",
                "u, y = Scan<num_scan_inputs=1, scan_output_axes=[1], body=(v, e) -> (w, o) { w = Relu(v) o = Neg(e) "
                "}>(0.5, x)",
                "f32[N,4]"},
               {"x: f32[B,S]", "y = local.Flip(x) function local.Flip(p) -> (q) { q = Transpose(p) }", "f32[S,B]"});
}

static void requirements_are_recorded_without_being_learned(void **state)
{
    const Row row = {"x: f32[1,1,N]", "c = Conv(x, f32[1,1,5]) v = Reshape(x, [-1,4]) y = Gather<axis=2>(x, 11)"};
    const Analysis *analysis = analyse(*state, &row, (AnalysisOptions){0});
    for (int64_t length = 0; length <= 16; length++) {
        bool met = true;
        for (size_t i = 0; i < analysis->requirements.count; i++) {
            const Requirement *need = &analysis->requirements.items[i];
            int64_t a, b;
            assert_true(dim_evaluate(analysis->dims, need->a, &length, &a));
            assert_true(dim_evaluate(analysis->dims, need->b, &length, &b));
            met &= need->kind == REQUIRE_DIVISIBLE ? a % b == 0 : a <= b;
        }
        assert_int_equal(met, length == 12 || length == 16);
    }
}

static Tensor vector_of(Arena *arena, const int64_t *items, int64_t count)
{
    return (Tensor){DTYPE_I64, 1, {count}, arena_copy(arena, items, (size_t)count * sizeof *items)};
}

#define INTS(...) vector_of(*state, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))
#define FLOATS(...) ((Tensor){DTYPE_F32, COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define CONCRETE(op, ...) concrete(*state, op, (Tensor[]){__VA_ARGS__}, COUNT_OF(((Tensor[]){__VA_ARGS__})))

static const char *concrete(Arena *arena, Op op, const Tensor *inputs, int count)
{
    Diag diag;
    Tensor output;
    if (infer_concrete(arena, &diag, &op, inputs, count, &output, 1) != STATUS_OK)
        return arena_strdup(arena, diag.message);
    Text text = {.arena = arena};
    tensor_print_type(&text, &output);
    return text_string(&text);
}

static void paddle_views(void **state)
{
    Op unsqueeze = {OP_UNSQUEEZE, .unsqueeze = {.sequential = true}}, squeeze = {OP_SQUEEZE, .squeeze = {true}};
    Op reshape = {OP_RESHAPE, .reshape = {ZERO_COPIES_UNLESS_EMPTY}};
    assert_string_equal(CONCRETE(unsqueeze, FLOATS(3, 4), INTS(2, 0)), "f32[1,3,4,1]");
    assert_string_equal(CONCRETE(unsqueeze, FLOATS(3, 4), INTS(-2, -1)), "f32[3,1,4,1]");
    assert_string_equal(CONCRETE(unsqueeze, FLOATS(3, 4), INTS(0, 0)), "f32[1,1,3,4]");
    assert_contains(CONCRETE(unsqueeze, FLOATS(3, 4), INTS(3, 0)), "out of range");
    assert_string_equal(CONCRETE(squeeze, FLOATS(1, 3, 1), INTS(0, 1)), "f32[3,1]");
    assert_string_equal(CONCRETE(reshape, FLOATS(2, 0, 3), INTS(0, 0, 3)), "f32[0,0,3]");
    assert_string_equal(CONCRETE(reshape, FLOATS(2, 3), INTS(0, 3)), "f32[2,3]");
    assert_string_equal(CONCRETE(reshape, FLOATS(3, 2, 0), INTS(0, -1)), "f32[0,6]");
    assert_contains(CONCRETE(reshape, FLOATS(3, 0, 0), INTS(0, -1)), "beside the target's -1");
    assert_string_equal(CONCRETE(((Op){OP_MERGE_AXES, .merge_axes = {2, -1}}), FLOATS(2, 3, 4, 5)), "f32[2,3,20]");
    assert_string_equal(CONCRETE(((Op){OP_ADD, .broadcast = {true, 1}}), FLOATS(2, 1, 4), FLOATS(3)), "f32[2,3,4]");
}

static void concrete_operands_are_checked(void **state)
{
    const int64_t huge = (int64_t)1 << 40;
    assert_contains(CONCRETE((Op){OP_ADD}, FLOATS(2), INTS(1, 2)), "operand 1 is i64, not f32");
    assert_contains(CONCRETE((Op){OP_ADD}, FLOATS(2)), "operand 1 is missing");
    assert_contains(CONCRETE((Op){OP_RELU}, FLOATS(2), FLOATS(2)), "more than 1 operands");
    assert_contains(CONCRETE((Op){OP_GATHER}, FLOATS(2), FLOATS(2)), "operand 1 cannot be f32");
    assert_contains(CONCRETE((Op){OP_RESHAPE}, FLOATS(0), INTS(huge, huge, huge)), "too large");
    assert_contains(CONCRETE((Op){OP_TILE}, FLOATS(huge), INTS(huge)), "too large");
    assert_contains(CONCRETE((Op){OP_EXPAND}, FLOATS(1), INTS(huge, huge)), "too large");
    assert_contains(CONCRETE((Op){OP_UNSQUEEZE}, FLOATS(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1), INTS(0)),
                    "more than 16 axes");
    assert_string_equal(CONCRETE((Op){OP_NON_ZERO}, FLOATS(2, 3)), "i64[2,-1]");
}

static void every_operator_has_a_rule(void **state)
{
    for (OpKind kind = OP_IDENTITY; kind < OP_COUNT; kind++) {
        Op op = {kind};
        bool lacks_rule = strstr(concrete(*state, op, NULL, 0), "no infer-meta rule") != NULL;
        assert_int_equal(lacks_rule, op_has_trait(kind, OP_CONTROL));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(sequences),
        ARENA_TEST(reshape_targets),
        ARENA_TEST(nothing_but_the_limit_on_dims_is_assumed),
        ARENA_TEST(ranks_that_depend_on_sizes),
        ARENA_TEST(concat_takes_its_rank_from_an_operand_with_elements),
        ARENA_TEST(slices_clamp),
        ARENA_TEST(resizing_keeps_the_aspect_of_an_empty_image),
        ARENA_TEST(what_success_proves),
        ARENA_TEST(contents_are_followed),
        ARENA_TEST(branches),
        ARENA_TEST(loops),
        ARENA_TEST(requirements_are_recorded_without_being_learned),
        ARENA_TEST(paddle_views),
        ARENA_TEST(concrete_operands_are_checked),
        ARENA_TEST(every_operator_has_a_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
