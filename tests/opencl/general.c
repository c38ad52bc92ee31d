/* When general kernels run, and that the interpreter reads expressions as the device's compiler does. */
#include "tests/opencl/harness.h"

#include "kernels/opencl/formula.h"

/* Opens the device anew, as a verification does. */
static Rig open_for_verification(Arena *parent)
{
    Arena *arena = arena_create(parent);
    Diag diag;
    Backend *backend = NULL;
    assert_ok(&diag, opencl_open(arena, &diag, 0, &backend));
    device_of(backend)->cache_folder = NULL;
    opencl_prefer_general(backend);
    return (Rig){arena, device_of(backend)};
}

static void common_operators_share_two_programs(void **state)
{
    static const char *const calls[] = {
        "Add(f32[3,1,37], f32[5,1])",
        "Mul(f16[37], f16[37])",
        "Div(i64[5]{-9~9}, i64[5]{1~9})",
        "Pow(f32[5], 2.0)",
        "Gelu(f32[300])",
        "Gelu<approximate=tanh>(f32[5])",
        "HardSwish(f32[5])",
        "Sigmoid(f32[5])",
        "Cos(f32[5])",
        "Clip(f32[9], 0.0, 0.5)",
        "Cast<to=i32>(f32[5])",
        "Equal(i64[5]{0~1}, i64[5]{0~1})",
        "Where(bool[3,1], f32[5], f32[3,5])",
        "Transpose(u8[3,5])",
        "Gather<axis=1>(f32[3,5,7], [0,-1])",
        "Trilu(f32[3,5])",
        "QuantizeLinear(f32[5], 0.01, u8{3})",
        "DequantizeLinear(i8[5], 0.01, i8{3})",
        "ReduceMean(f32[3,5,7], [1])",
        "Softmax(f32[3,37])",
        "LayerNormalization(f32[3,37], f32[37], f32[37])",
        "BatchNormalization(f32[2,3,5], f32[3], f32[3], f32[3], f32[3]{1~2})",
    };
    Rig rig = open_for_verification(((Rig *)*state)->arena);
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        check_once(&rig, calls[i]);
        if (rig.device->programs.count > 2)
            fail_msg("%s has a program of its own", calls[i]);
    }
    arena_destroy(rig.arena);
}

static void products_share_a_program_on_a_cpu(void **state)
{
    if (((Rig *)*state)->device->variant != VARIANT_CPU)
        skip();
    Rig rig = open_for_verification(((Rig *)*state)->arena);
    check_once(&rig, "Gemm<transB=1>(f32[7,9], f32[5,9], f32[5])");
    check_once(&rig, "Conv(f32[2,3,7,5], f32[11,3,1,1], f32[11])");
    check_once(&rig, "Conv<pads=[1,1,1,1]>(f32[2,3,7,5], f32[11,3,3,3])");
    check_once(&rig, "Conv<group=3>(f32[2,3,7,5], f32[3,1,3,3])");
    assert_int_equal(rig.device->programs.count, 2); /* with the interpreter */
    arena_destroy(rig.arena);
}

static void much_work_earns_a_specialized_kernel(void **state)
{
    Rig rig = open_for_verification(((Rig *)*state)->arena);
    rig.device->most_general_work = 10000;
    check_once(&rig, "Neg(f32[2000])");
    check_once(&rig, "Add(f32[2000], f32[2000])");
    assert_int_equal(rig.device->programs.count, 1);
    check_once(&rig, "Neg(f32[2000])");
    assert_int_equal(rig.device->programs.count, 2);
    arena_destroy(rig.arena);
}

/* Under a leak checker, this also shows that nothing is left behind. */
static void a_device_may_close_while_it_builds(void **state)
{
    Rig rig = open_for_verification(((Rig *)*state)->arena);
    assert_int_equal(rig.device->programs.count, 1);
    assert_int_equal(rig.device->programs_compiled, 0);
    arena_destroy(rig.arena);
}

/* Computes the expression of the operator's equation from three operands. */
static void queue_expression(Job *job)
{
    const KernelCall *call = job->call;
    Formula *formula = formula_begin(job, &call->outputs[0]);
    Term terms[3];
    for (size_t i = 0; i < COUNT_OF(terms); i++)
        terms[i] = formula_read(formula, job_upload(job, &call->inputs[i]));
    View y = formula_evaluate(formula, formula_compute(formula, DTYPE_I64, job->op->einsum.equation, terms));
    Backend *backend = &job->device->backend;
    if (job_is_live(job))
        job->status =
            backend->download(backend, job->diag, call->outputs[0].data, y.tensor.data, tensor_bytes(&y.tensor));
}

static Tensor evaluate(const Rig *rig, const char *expression, bool prefers_general)
{
    const Tensor inputs[] = {
        prepare_case(rig->arena, &(Case){"Neg(i8[300]{-128~127})"}).inputs[0],
        prepare_case(rig->arena, &(Case){"BitwiseNot(u32[300]{0~4294967295})"}).inputs[0],
        prepare_case(rig->arena, &(Case){"Neg(f32[300]{-99~99})"}).inputs[0],
    };
    Tensor y = tensor_allocate(rig->arena, DTYPE_I64, inputs[0].dims, 1);
    Diag diag;
    KernelCall call = {&(Op){OP_EINSUM, .einsum.equation = expression}, inputs, &y, COUNT_OF(inputs), 1, .diag = &diag};
    rig->device->prefers_general = prefers_general;
    Status status = job_run(rig->device, &call, false, queue_expression);
    rig->device->prefers_general = false;
    assert_ok(&diag, status);
    return y;
}

/* $0 is a char, $1 a uint and $2 a float. */
static void expressions_follow_the_rules_of_c(void **state)
{
    static const char *const expressions[] = {
        "$0 - 3 - $0 / 7 * 2 + ($0 < $1) + ((long)$0 < $1) * 2 + $0 * $1 + (long)($0 + $1) * 3",
        "($0 >> 2) + ($1 >> ($0 & 63)) + ((ulong)$1 << 33 >> 7) + ($0 & 12 | $1 ^ ~$0 == 5) + abs($0) + min($0, $0)",
        "$0 > 9 && $2 >= 1.5f || !$0 ? -$0 : $2 <= -0x1p3f ? (int)($2 * (float)0.37 + $0) : ($T)$1 / ($0 | 1)",
    };
    const Rig *rig = *state;
    evaluate(rig, "$0", true);
    for (size_t i = 0; i < COUNT_OF(expressions); i++) {
        size_t programs = rig->device->programs.count;
        Tensor interpreted = evaluate(rig, expressions[i], true);
        assert_int_equal(rig->device->programs.count, programs);
        Tensor compiled = evaluate(rig, expressions[i], false);
        if (!tensor_identical(&interpreted, &compiled))
            fail_msg("the interpreter misreads %s", expressions[i]);
    }
}

/* The interpreter computes both arms, so it must leave this to the compiler. */
static void a_fault_in_a_skipped_arm_is_not_reported(void **state)
{
    const Rig *rig = *state;
    Diag diag;
    evaluate(rig, "$0 >= 0 && $0 < 5 ? checked_index(FAULT, $0, 5) : 0", true);
    assert_ok(&diag, rig->device->backend.finish(&rig->device->backend, &diag));
}

int test_general(Rig *rig)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(common_operators_share_two_programs),  RIG_TEST(products_share_a_program_on_a_cpu),
        RIG_TEST(much_work_earns_a_specialized_kernel), RIG_TEST(a_device_may_close_while_it_builds),
        RIG_TEST(expressions_follow_the_rules_of_c),    RIG_TEST(a_fault_in_a_skipped_arm_is_not_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
