/* The executor on small models: node by node, with a plan, and on a stand-in device. */
#include <stdlib.h>

#include "exec/store.h"
#include "kernels/cpu/cpu.h"
#include "tests/support/models.h"
#include "tests/support/onnx_text.h"
#include "tests/support/testing.h"

enum {
    MAX_OUTPUTS = 6
};

/* Computes with the CPU kernels, and counts what the executor asks of it. It has no Sin. */
typedef struct FakeDevice {
    Backend backend;
    int buffers, uploads, downloads;
} FakeDevice;

static bool fake_supports(Backend *backend, const KernelCall *call)
{
    (void)backend;
    return call->op->kind != OP_SIN;
}

static Status fake_run(Backend *backend, const KernelCall *call)
{
    (void)backend;
    return cpu_run(call);
}

static Status fake_allocate(Backend *backend, Diag *diag, size_t size, void **buffer)
{
    (void)diag;
    ((FakeDevice *)backend)->buffers++;
    *buffer = malloc(size);
    return STATUS_OK;
}

static void fake_release(Backend *backend, void *buffer)
{
    ((FakeDevice *)backend)->buffers--;
    free(buffer);
}

static Status fake_upload(Backend *backend, Diag *diag, void *buffer, const void *host, size_t size)
{
    (void)diag;
    ((FakeDevice *)backend)->uploads++;
    memcpy(buffer, host, size);
    return STATUS_OK;
}

static Status fake_download(Backend *backend, Diag *diag, void *host, void *buffer, size_t size)
{
    (void)diag;
    ((FakeDevice *)backend)->downloads++;
    memcpy(host, buffer, size);
    return STATUS_OK;
}

static Status fake_finish(Backend *backend, Diag *diag)
{
    (void)backend;
    (void)diag;
    return STATUS_OK;
}

static FakeDevice fake_device(void)
{
    return (FakeDevice){{.supports = fake_supports,
                         .run = fake_run,
                         .allocate = fake_allocate,
                         .release = fake_release,
                         .upload = fake_upload,
                         .download = fake_download,
                         .finish = fake_finish}};
}

typedef struct Run {
    Arena *arena;
    const Model *model;
    Executor *executor;
    Datum *inputs;
    Datum outputs[MAX_OUTPUTS];
    Diag diag;
} Run;

static Run prepare(Arena *arena, const char *text, ExecOptions options)
{
    const Model *model = model_from_text(arena, text);
    return (Run){.arena = arena, .model = model, .executor = executor_create(arena, model, options)};
}

/* Inputs without a default count from 1. Dynamic dims get |size|. */
static void feed(Run *run, int64_t size)
{
    run->inputs = noise_inputs(run->arena, run->model, size);
    for (size_t i = 0; i < run->model->graph->inputs.count; i++) {
        const Tensor *tensor = &run->inputs[i].tensor;
        for (int64_t j = 0; tensor_is_present(tensor) && j < tensor_count(tensor); j++)
            tensor_set_float(tensor, j, (double)j + 1);
    }
}

static Status execute(Run *run)
{
    return executor_run(run->executor, run->arena, &run->diag, run->inputs, run->outputs);
}

static void print_tensor(Text *text, const Tensor *tensor)
{
    tensor_print_type(text, tensor);
    for (int64_t i = 0; i < tensor_count(tensor); i++)
        text_printf(text, " %g", tensor_get_float(tensor, i));
    text_printf(text, "; ");
}

static const char *print_outputs(const Run *run)
{
    Text text = {.arena = run->arena};
    for (int i = 0; i < graph_output_count(run->model->graph); i++) {
        const Datum *output = &run->outputs[i];
        if (!output->is_sequence)
            print_tensor(&text, &output->tensor);
        for (int64_t j = 0; j < output->item_count; j++)
            print_tensor(&text, &output->items[j]);
    }
    return text_string(&text);
}

/* Twice each: node by node, with a plan, and on the device. */
static void expect(Arena *arena, const char *text, int64_t size, const char *expected)
{
    FakeDevice device = fake_device();
    const ExecOptions ways[] = {{0}, {.plan = true}, {.device = &device.backend}};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        Run run = prepare(arena, text, ways[i]);
        feed(&run, size);
        for (int repeat = 0; repeat < 2; repeat++) {
            assert_ok(&run.diag, execute(&run));
            assert_string_equal(print_outputs(&run), expected);
        }
    }
    assert_int_equal(device.buffers, 0);
}

static void expect_failure(Arena *arena, const char *text, ExecOptions options, Status status, const char *message)
{
    for (int plan = 0; plan < 2; plan++) {
        FakeDevice device = fake_device();
        options.plan = plan;
        options.device = &device.backend;
        Run run = prepare(arena, text, options);
        feed(&run, 2);
        assert_int_equal(execute(&run), status);
        assert_contains(run.diag.message, message);
        assert_non_null(executor_stats(run.executor)->failed_node);
        assert_int_equal(device.buffers, 0);
    }
}

static void views_follow_computed_shapes(void **state)
{
    const char *text = "onnx 17 (x: i8[N,2], k: i64[1] = [-1]) -> (y, s, x)"
                       " s = Shape<start=-1>(x)  t = Concat<axis=0>(s, k)  r = Reshape(x, t)  y = Unsqueeze(r, [0])";
    expect(*state, text, 3, "i8[1,2,3] 1 2 3 4 5 6; i64[1] 2; i8[3,2] 1 2 3 4 5 6; ");
    expect(*state, text, 0, "i8[1,2,0]; i64[1] 2; i8[0,2]; ");
}

static void bodies_read_outer_values(void **state)
{
    const char *text = "onnx 17 (x: f32[N]) -> (y)  n = Size(x)  c = Greater(n, 2)  d = Add(x, x)  f = Cast<to=f32>(n)"
                       " y = If<then_branch=() -> (a) { a = If<then_branch=() -> (p) { p = local.Less(d) },"
                       "                                       else_branch=() -> (q) { q = Neg(x) }>(c) },"
                       "        else_branch=() -> (b) { b = Mul(x, f) }>(c)"
                       " function local.Less(u) -> (v) { v = Sub(u, 1.0) }";
    expect(*state, text, 3, "f32[3] 1 3 5; ");
    expect(*state, text, 2, "f32[2] 2 4; ");
}

static void loops_carry_and_stack(void **state)
{
    const char *text = "onnx 17 (x: f32[2], m: f32[N]) -> (sum, trail)  n = Size(m)"
                       " sum, trail = Loop<body=(i: i64[], go: bool[], s: f32[2]) -> (more, next, seen: f32[2]) {"
                       "   next = Add(s, x)  seen = Identity(s)  more = Less(i, 2) }>(n, true, x)";
    expect(*state, text, 2, "f32[2] 3 6; f32[2,2] 1 2 2 4; ");
    expect(*state, text, 9, "f32[2] 4 8; f32[3,2] 1 2 2 4 3 6; ");
    expect(*state, text, 0, "f32[2] 1 2; f32[0,2]; ");
}

static void scans_follow_axes_and_directions(void **state)
{
    expect(*state,
           "onnx 17 (x: f32[2,3]) -> (total, sums)"
           " total, sums = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1],"
           "   scan_output_axes=[-1], scan_output_directions=[1],"
           "   body=(s, column) -> (next, shown) { next = Add(s, column)  shown = Identity(next) }>(f32[2]{0}, x)",
           0, "f32[2] 6 15; f32[2,3] 6 5 3 15 11 6; ");
}

static void sequences_are_split_edited_and_joined(void **state)
{
    expect(*state,
           "onnx 17 (x: f32[5]) -> (edited, joined, n, last)  parts = SplitToSequence(x, 2)"
           " first = SequenceAt(parts, 0)  grown = SequenceInsert(parts, first, -1)  edited = SequenceErase(grown, 0)"
           " joined = ConcatFromSequence<axis=0>(edited)  n = SequenceLength(grown)"
           " ones = SplitToSequence<keepdims=0>(x)  last = SequenceAt(ones, -1)",
           0, "f32[2] 3 4; f32[2] 1 2; f32[1] 5; f32[5] 3 4 1 2 5; i64[] 4; f32[] 5; ");
    expect_failure(*state, "onnx 17 (x: f32[2]) -> (y)  s = SequenceConstruct(x)  y = SequenceAt(s, 1)",
                   (ExecOptions){0}, STATUS_REJECTED, "position 1 is outside");
}

static void sequences_that_share_a_start_stay_apart(void **state)
{
    expect(*state,
           "onnx 17 (x: f32[1]) -> (a, b, c, d)  n = Neg(x)  s = SequenceConstruct(x)  a = SequenceInsert(s, x)"
           " b = SequenceInsert(a, n)  c = SequenceInsert(a, x)  d = SequenceInsert(s, n)",
           0, "f32[1] 1; f32[1] 1; f32[1] 1; f32[1] 1; f32[1] -1; f32[1] 1; f32[1] 1; f32[1] 1; f32[1] 1; f32[1] -1; ");
}

static void appending_moves_each_item_about_once(void **state)
{
    enum {
        ITEMS = 3000
    };
    Diag diag;
    Store *store = store_create(*state, &(ExecOptions){.max_bytes = 4 * sizeof(Live *) * ITEMS}, NULL);
    Live *item;
    Live *sequence;
    assert_ok(&diag, live_scalar(store, &diag, DTYPE_I64, 0, 7, &item));
    assert_ok(&diag, live_sequence(store, &diag, DTYPE_I64, 0, &sequence));
    int64_t moved = 0;
    for (int i = 0; i < ITEMS; i++) {
        Live *longer;
        assert_ok(&diag, live_append(store, &diag, sequence, item, &longer));
        moved += longer->items == sequence->items ? 0 : sequence->item_count;
        live_release(store, sequence);
        sequence = longer;
    }
    assert_int_equal(sequence->item_count, ITEMS);
    assert_in_range(moved, 0, 2 * ITEMS);
    live_release(store, sequence);
    assert_int_equal(item->references, 1);
}

static void shapes_may_depend_on_data(void **state)
{
    expect(*state,
           "onnx 17 (x: f32[N]) -> (y, n)  c = Greater(x, 1.5)  i = NonZero(c)  n = Shape(i)  g = Gather(x, i)"
           " h = Mul(g, g)  y = Neg(h)",
           3, "f32[1,2] -4 -9; i64[2] 1 2; ");
}

static void failures_name_the_node_and_free_the_device(void **state)
{
    const ExecOptions none = {0};
    expect_failure(*state, "onnx 17 (x: f32[N]) -> (y)  r = Relu(x)  y = Reshape(r, [3])", none, STATUS_REJECTED,
                   "Reshape 'y'");
    expect_failure(*state, "onnx 17 (x: f32[N]) -> (y)  y = com.example.Mystery(x)", none, STATUS_UNSUPPORTED,
                   "com.example.Mystery 'y'");
    expect_failure(*state, "onnx 17 (x: f32[1]) -> (y)  y = Expand(x, [1001])", (ExecOptions){.max_bytes = 4000},
                   STATUS_LIMIT, "4000 bytes");
    expect_failure(*state,
                   "onnx 17 (x: f32[1]) -> (y)"
                   " y = Loop<body=(i, go, s) -> (more, t) { t = Neg(s)  more = Identity(go) }>(11, true, x)",
                   (ExecOptions){.max_trips = 10}, STATUS_LIMIT, "10 trips");
}

/* The limit is room for two tensors. */
static void values_go_after_their_last_use_and_views_cost_nothing(void **state)
{
    Run run = prepare(*state,
                      "onnx 17 (x: f32[1000]) -> (y)  a = Neg(x)  unused = Abs(a)  b = Neg(a)"
                      " c = Unsqueeze(b, [0])  d = Flatten<axis=0>(b)  e = Add(c, d)  y = Neg(e)",
                      (ExecOptions){.max_bytes = 8000});
    feed(&run, 0);
    assert_ok(&run.diag, execute(&run));
    assert_ok(&run.diag, execute(&run));
}

static void the_host_does_not_wait_for_the_device(void **state)
{
    FakeDevice device = fake_device();
    Run run =
        prepare(*state,
                "onnx 17 (x: f32[N,4]) -> (y)  a = Relu(x)  s = Shape(a)  n = Gather(s, [0])"
                " t = Concat<axis=0>(n, [2,2])  b = Reshape(a, t)  f = Cast<to=f32>(n)  r = Sqrt(f)  y = Div(b, r)",
                (ExecOptions){.device = &device.backend});
    feed(&run, 4);
    assert_ok(&run.diag, execute(&run));
    assert_int_equal(device.uploads, 2);
    assert_int_equal(device.downloads, 1);
    assert_int_equal(executor_stats(run.executor)->device_nodes, 2);
    assert_int_equal(executor_stats(run.executor)->fallback_nodes, 0);

    run = prepare(*state, "onnx 17 (x: f32[4]) -> (y)  a = Sin(x)  b = Neg(a)  y = Sin(b)",
                  (ExecOptions){.device = &device.backend});
    feed(&run, 0);
    assert_ok(&run.diag, execute(&run));
    assert_int_equal(executor_stats(run.executor)->fallback_nodes, 2);
    assert_int_equal(executor_stats(run.executor)->fallback_types.count, 1);
}

static Status stand_in(void *context, Arena *scratch, const Node *node, const Datum *inputs, Datum *outputs,
                       Provided *provided)
{
    (void)context;
    if (node->op.kind == OP_OPAQUE) {
        outputs[0].tensor = tensor_clone(scratch, &inputs[0].tensor);
        *provided = PROVIDED_BRIEFLY;
    }
    return STATUS_OK;
}

static Status replace_relu(void *context, const Node *node, Datum *outputs)
{
    if (node->op.kind == OP_RELU)
        outputs[0].tensor.data = context;
    return STATUS_OK;
}

static void hooks_provide_and_replace_values(void **state)
{
    float replacement[] = {10, 20};
    Run run = prepare(*state, "onnx 17 (x: f32[2]) -> (y)  a = com.example.Mystery(x)  b = Relu(a)  y = Add(a, b)",
                      (ExecOptions){.hooks = {.provide = stand_in, .observe = replace_relu, .context = replacement}});
    feed(&run, 0);
    assert_ok(&run.diag, execute(&run));
    assert_string_equal(print_outputs(&run), "f32[2] 11 22; ");
}

static void evaluation_checks_its_budget_and_reads_unaligned_data(void **state)
{
    char *bytes = arena_alloc(*state, 1, 16);
    Tensor x = {DTYPE_F32, 1, {3}, bytes + 1}, y;
    tensor_set_float(&x, 2, 4);
    Diag diag;
    assert_int_equal(exec_evaluate(*state, &diag, &(Op){OP_SIGN}, &x, 1, &y, 1, 11), STATUS_LIMIT);
    assert_ok(&diag, exec_evaluate(*state, &diag, &(Op){OP_SIGN}, &x, 1, &y, 1, 12));
    assert_true(tensor_get_float(&y, 2) == 1);
    assert_ok(&diag, exec_evaluate(*state, &diag, &(Op){OP_FLATTEN}, &x, 1, &y, 1, 0));
    assert_ptr_equal(y.data, x.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(views_follow_computed_shapes),
        ARENA_TEST(bodies_read_outer_values),
        ARENA_TEST(loops_carry_and_stack),
        ARENA_TEST(scans_follow_axes_and_directions),
        ARENA_TEST(sequences_are_split_edited_and_joined),
        ARENA_TEST(sequences_that_share_a_start_stay_apart),
        ARENA_TEST(appending_moves_each_item_about_once),
        ARENA_TEST(shapes_may_depend_on_data),
        ARENA_TEST(failures_name_the_node_and_free_the_device),
        ARENA_TEST(values_go_after_their_last_use_and_views_cost_nothing),
        ARENA_TEST(the_host_does_not_wait_for_the_device),
        ARENA_TEST(hooks_provide_and_replace_values),
        ARENA_TEST(evaluation_checks_its_budget_and_reads_unaligned_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
