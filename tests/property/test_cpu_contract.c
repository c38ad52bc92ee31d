/* Whatever infer_concrete() accepts, a CPU kernel must either refuse or answer in full, within its buffers. Draws
 * operators and operands blindly; each buffer is an allocation of its own, so that the sanitizers see an overrun.
 * An argument multiplies the number of steps. */
#include "tests/support/testing.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "infer/concrete.h"
#include "kernels/cpu/cpu.h"
#include "op/fields.h"
#include "op/operands.h"
#include "tests/support/tensor_text.h"

enum {
    MAX_RESULTS = 4,
    MAX_DRAWN_RANK = 4,
    MAX_LIST = 4,
    MAX_ELEMENTS = 4096,
    TRIES_PER_START = 40,
    STEPS_PER_KIND = 1500,
};

typedef struct Sample {
    Op op;
    Tensor inputs[MAX_TEXT_TENSORS];
    double elements[MAX_TEXT_TENSORS][MAX_LIST]; /* repeated to fill each operand */
    int input_count, output_count;
} Sample;

#define PICK(random, choices) (choices)[random_next(random) % COUNT_OF(choices)]

static bool one_in(Random *random, int odds)
{
    return random_between(random, 0, odds - 1) == 0;
}

static double draw_number(Random *random)
{
    static const double usual[] = {0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 4, -1, -1, -2, 0.5};
    static const double extreme[] = {INFINITY, -INFINITY, NAN, 0x1p62, -0x1p62, INT32_MAX, INT32_MIN, 0x1p-30};
    return one_in(random, 16) ? PICK(random, extreme) : PICK(random, usual);
}

static int64_t draw_integer(Random *random)
{
    double number = draw_number(random);
    return tensor_get_int(&(Tensor){DTYPE_F64, .data = &number}, 0);
}

static DType draw_dtype(Random *random)
{
    static const DType common[] = {DTYPE_F32, DTYPE_F32, DTYPE_F64, DTYPE_I64, DTYPE_I64, DTYPE_U8, DTYPE_UNKNOWN};
    return one_in(random, 4) ? (DType)random_between(random, 0, DTYPE_COUNT - 1) : PICK(random, common);
}

static IntList draw_list(Arena *arena, Random *random)
{
    int64_t *items = ARENA_ARRAY(arena, int64_t, MAX_LIST);
    for (int i = 0; i < MAX_LIST; i++)
        items[i] = draw_integer(random);
    return (IntList){items, (int)random_between(random, 0, MAX_LIST)};
}

static void draw_field(Arena *arena, Random *random, const OpField *field, Op *op)
{
    static const char *const equations[] = {"ii->i", "...i", "ij,jk", "i...,...i->i", "a,b,a->", "ab,ab->ba", ","};
    void *place = (char *)op + field->offset;
    int last_choice = 0;
    switch (field->type) {
    case FIELD_BOOL:
        *(bool *)place = random_between(random, 0, 1);
        break;
    case FIELD_INT:
        *(int64_t *)place = draw_integer(random);
        break;
    case FIELD_FLOAT:
        *(float *)place = (float)draw_number(random);
        break;
    case FIELD_DOUBLE:
        *(double *)place = draw_number(random);
        break;
    case FIELD_INTS: /* activations come from a decoder's table, never from a file */
        *(IntList *)place = strcmp(field->name, "activations") != 0 ? draw_list(arena, random) : (IntList){0};
        break;
    case FIELD_STRING:
        *(const char **)place = PICK(random, equations);
        break;
    case FIELD_DTYPE:
        *(DType *)place = draw_dtype(random);
        break;
    case FIELD_CHOICE:
        while (field->choices[last_choice + 1])
            last_choice++;
        *(unsigned *)place = (unsigned)random_between(random, 0, last_choice);
        break;
    }
}

static void draw_operand(Random *random, Sample *sample, int index)
{
    static const int64_t dims[] = {0, 1, 1, 1, 1, 2, 2, 3, 4};
    Tensor *operand = &sample->inputs[index];
    *operand = (Tensor){draw_dtype(random), (int)random_between(random, 0, MAX_DRAWN_RANK)};
    for (int axis = 0; axis < operand->rank; axis++)
        operand->dims[axis] = PICK(random, dims);
    if (!tensor_is_present(operand))
        *operand = (Tensor){0};
    for (int i = 0; i < MAX_LIST; i++)
        sample->elements[index][i] = draw_number(random);
}

/* A dim or a type is replaced in all the operands at once, since they mostly have to agree. */
typedef enum OperandChange {
    REDRAW_ONE,
    REPLACE_DIM,
    REPLACE_TYPE,
    ELEMENT_ONLY,
} OperandChange;

static void mutate_operands(Random *random, Sample *sample)
{
    int index = (int)random_between(random, 0, sample->input_count - 1);
    int64_t old_dim = random_between(random, 0, 4);
    int64_t new_dim = random_between(random, 0, 4);
    DType old_dtype = sample->inputs[index].dtype;
    DType new_dtype = draw_dtype(random);
    OperandChange change = (OperandChange)random_between(random, REDRAW_ONE, ELEMENT_ONLY);
    if (change == REDRAW_ONE)
        draw_operand(random, sample, index);
    sample->elements[index][random_between(random, 0, MAX_LIST - 1)] = draw_number(random);
    for (Tensor *operand = sample->inputs; operand < sample->inputs + sample->input_count; operand++) {
        for (int axis = 0; change == REPLACE_DIM && axis < operand->rank; axis++)
            if (operand->dims[axis] == old_dim && !one_in(random, 4))
                operand->dims[axis] = new_dim;
        if (change == REPLACE_TYPE && operand->dtype == old_dtype && old_dtype && new_dtype)
            operand->dtype = new_dtype;
    }
}

/* Changes a few things, so that a walk from one accepted sample to the next reaches operators with many rules. */
static void mutate(Arena *arena, Random *random, Sample *sample)
{
    for (const OpField *field = op_fields(sample->op.kind); field->name; field++)
        if (one_in(random, 6))
            draw_field(arena, random, field, &sample->op);
    if (one_in(random, 4))
        sample->input_count = (int)random_between(random, 1, MAX_TEXT_TENSORS);
    if (one_in(random, 4))
        sample->output_count = (int)random_between(random, 1, MAX_RESULTS);
    mutate_operands(random, sample);
}

static void *allocate_exactly(Arena *arena, const Tensor *tensor, int filler)
{
    size_t bytes = tensor_bytes(tensor);
    void *data = malloc(bytes ? bytes : 1);
    assert_non_null(data);
    arena_defer(arena, free, data);
    return memset(data, filler, bytes);
}

static Status run_once(Arena *arena, const Sample *sample, int filler, Tensor *outputs)
{
    Diag diag;
    Tensor inputs[MAX_TEXT_TENSORS];
    for (int i = 0; i < sample->input_count; i++) {
        inputs[i] = sample->inputs[i];
        inputs[i].data = tensor_is_present(&inputs[i]) ? allocate_exactly(arena, &inputs[i], 0) : NULL;
        for (int64_t j = 0; dtype_is_computable(inputs[i].dtype) && j < tensor_count(&inputs[i]); j++)
            tensor_set_float(&inputs[i], j, sample->elements[i][j % MAX_LIST]);
    }
    TRY(infer_concrete(arena, &diag, &sample->op, inputs, sample->input_count, outputs, sample->output_count));
    bool has_work = op_has_trait(sample->op.kind, OP_DATA_SIZED);
    for (int i = 0; i < sample->output_count && !op_has_trait(sample->op.kind, OP_DATA_SIZED); i++) {
        if (tensor_count(&outputs[i]) > MAX_ELEMENTS)
            return STATUS_LIMIT;
        outputs[i].data = allocate_exactly(arena, &outputs[i], filler);
        has_work |= tensor_count(&outputs[i]) > 0;
    }
    KernelCall call = {&sample->op, inputs, outputs, sample->input_count, sample->output_count, NULL, arena, &diag};
    return has_work ? cpu_run(&call) : STATUS_OK;
}

/* Two runs over different garbage agree only if the kernel writes every element. */
static bool succeeds(Arena *scratch, const Sample *sample)
{
    Tensor first[MAX_RESULTS];
    Tensor second[MAX_RESULTS];
    arena_clear(scratch);
    if (run_once(scratch, sample, 0x55, first) != STATUS_OK)
        return false;
    assert_int_equal(run_once(scratch, sample, 0xaa, second), STATUS_OK);
    for (int i = 0; i < sample->output_count; i++)
        if (!tensor_identical(&first[i], &second[i]))
            fail_msg("%s leaves part of output %d unwritten", op_name(sample->op.kind), i);
    return true;
}

/* Each operator accepts one of these with some parameters. Their elements are 1, until that has failed. */
static const char *const starts[] = {
    "f32[2,2]",
    "f32[1,4,2,2]",
    "i64[1]",
    "f32[2,2]; f32[2,2]",
    "f32[2,2]; i64[1]",
    "f32[2,2]; i64[2]",
    "f32[2,2]; i64[4]",
    "f32[2,2]; i64[2,2]",
    "f32[2,2]; bool[2]",
    "f32[2,2]; f32[]",
    "u8[2,2]; f32[]",
    "u8[1,2,2]; u8[2,2,2]",
    "f32[2,2,2]; f32[2,2,2]",
    "f32[2,4]; f32[2,2]; f32[4]",
    "f32[2,2]; f32[2,2]; f32[2,2]; bool[2]",
    "f32[2,2,2,2]; f32[2,1,2,2]; f32[2,1,2,2]; f32[2,2]",
    "f32[1,1,2,2]; f32[1,2,2,2]",
    "f32[1,2,4]; f32[1,2,2]",
    "f32[1,2,4]; f32[1,2,2]; i64[1]; f32[1]",
    "i64[]; i64[]; i64[]",
    "i64[2]; i64[]; f32[2]",
    "bool[2]; f32[2]; f32[2]",
    "f32[2,2]; i64[1]; i64[1]",
    "f32[2,2]; i64[1]; i64[1]; ; ; f32[]",
    "f32[2,2]; i64[2,2]; f32[2,2]",
    "f32[2,2]; i64[2,1]; f32[2,2]",
    "f32[2,2]; ; f32[2]",
    "f32[2,2]; f32[4]; ; i64[2]",
    "f32[1,2,2]; f32[2]; f32[2]",
    "f32[1,2,2]; f32[2]; f32[2]; f32[2]; f32[2]",
    "f32[1,2,2]; f32[2,2]; i64[1]",
    "f32[2,1,2,2]; f32[1,4]; i64[1]",
    "f32[2,2,2]; f32[1,1,2]; f32[1,1,1]; f32[1,2]; i32[2]; f32[1,2,1]",
    "f32[2,2,2]; f32[1,3,2]; f32[1,3,1]; f32[1,6]; i32[2]; f32[1,2,1]",
    "f32[2,2,2]; f32[1,4,2]; f32[1,4,1]; f32[1,8]; i32[2]; f32[1,2,1]; f32[1,2,1]; f32[1,3]",
    "f32[1,2,2,2]; f32[1,1,2,2]; f32[1,1,2,2]; f32[2,2]; f32[1,1,1,2]; f32[1,1,1,2]",
    "f32[1,2,2,2]; f32[2,1]; f32[2,1]; i64[1,2]",
    "f32[1,2,2]; f32[2,2,1]; f32[1,1,2]; f32[2]; f32[1,1,2]",
    "f32[2,1,2]; f32[2,1,2]; f32[2,1,2]; f32[2,1,3,2]; f32[2,1,3,2]; i32[2]; i32[]; f32[4,1]; f32[4,1]",
    "f32[1,1,3]; ; ; f32[1,1,2,1]; f32[1,1,2,1]; i32[1]; i32[1]",
    "f32[2,2,1]; i64[1]; i64[1]",
    "i64[]; i64[]; i64[]; f32[]; f32[]",
    "u8[1,2,2]; f32[]; u8[]; u8[2,2,2]; f32[2]; u8[2]; f32[]; u8[]",
    "f32[2,1]; u8[2,4]; f32[1]; u8[1]; ; f32[1]",
    "u8[2,2]; i64[1]; f32[2,1]; u8[2,1]",
    "u8[1,2,2]; u8[2,2,2]; u8[]; u8[2]; f32[]; f32[2]; i32[2]; f32[]; u8[]",
    "u8[2,2]; u8[2]; f32[]; u8[]; f32[]; u8[]; f32[]; u8[]",
    "u8[1,2,2]; f32[]; u8[]; f32[]; u8[]",
    "u8[2]; u8[256]",
};

/* With short lists and small numbers, which are the likeliest to be accepted. */
static Op draw_plain_op(Arena *arena, Random *random, OpKind kind, int try)
{
    static const int64_t ones[] = {1, 1};
    Op op = {kind};
    for (const OpField *field = op_fields(kind); field->name; field++) {
        void *place = (char *)&op + field->offset;
        if (strcmp(field->name, "kernel") == 0)
            *(IntList *)place = (IntList){ones, try % 3};
        else if (strcmp(field->name, "bits") == 0)
            *(int64_t *)place = 4;
        else if (strcmp(field->name, "block_size") == 0 && try % 2)
            *(int64_t *)place = 16;
        else if (field->type == FIELD_INT)
            *(int64_t *)place = random_between(random, 0, 1);
        else if (field->type != FIELD_INTS)
            draw_field(arena, random, field, &op);
    }
    return op;
}

/* Looks for parameters with which the operator accepts these operands. */
static bool find_start(Arena *arena, Arena *scratch, Random *random, const char *operands, Sample *sample)
{
    sample->input_count = tensors_from_text(arena, operands, sample->inputs);
    int required = op_output_arity(sample->op.kind).required;
    sample->output_count = required > 1 ? required : 1;
    for (int i = 0; i < MAX_TEXT_TENSORS * MAX_LIST; i++)
        sample->elements[i / MAX_LIST][i % MAX_LIST] = 1;
    for (int try = 0; try < TRIES_PER_START; try++) {
        sample->op = draw_plain_op(arena, random, sample->op.kind, try);
        for (int i = 0; try >= TRIES_PER_START / 2 && i < sample->input_count; i++)
            sample->elements[i][0] = i == try % sample->input_count ? 4 : 1;
        if (succeeds(scratch, sample))
            return true;
    }
    return false;
}

static long effort = 1;

static void kernels_keep_within_what_inference_accepts(void **state)
{
    Random random = {(uint64_t)effort};
    Arena *scratch = arena_create(*state);
    for (OpKind kind = 0; kind < OP_COUNT; kind++) {
        if (!cpu_has_kernel(kind))
            continue;
        Arena *arena = arena_create(*state);
        Sample samples[COUNT_OF(starts)] = {0};
        size_t count = 0;
        for (size_t i = 0; i < COUNT_OF(starts); i++) {
            samples[count] = (Sample){.op.kind = kind};
            count += find_start(arena, scratch, &random, starts[i], &samples[count]);
        }
        if (count == 0)
            fail_msg("%s accepts none of the starts", op_name(kind));
        for (size_t step = 0; count && step < (size_t)effort * STEPS_PER_KIND; step++) {
            Sample changed = samples[step % count];
            mutate(arena, &random, &changed);
            if (succeeds(scratch, &changed))
                samples[step % count] = changed;
        }
        arena_destroy(arena);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1)
        effort = strtol(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {ARENA_TEST(kernels_keep_within_what_inference_accepts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
