#include "kernels/opencl/interpret.h"

#include <limits.h>

#include "kernels/opencl/expression.h"
#include "kernels/opencl/workloads.h"

enum {
    WORD_BITS = 32,
    SCALAR_COST = 24, /* of an instruction that takes one element at a time, against one that takes vectors */
};

/* A formula on its way to bytecode. */
typedef struct Translation {
    Bytecode code;
    const FormulaArguments *arguments;
    Register *terms; /* by id */
} Translation;

/* The type that elements are stored as, and the one that they are computed in. */
static DType stored_type(DType dtype)
{
    if (dtype == DTYPE_F16 || dtype == DTYPE_BF16)
        return DTYPE_U16;
    return dtype == DTYPE_BOOL ? DTYPE_U8 : dtype;
}

static DType value_type(DType dtype)
{
    return dtype == DTYPE_BOOL ? DTYPE_U8 : working_type(dtype);
}

/* These two do what the |store| and |load| of a DeviceType do. */
static Register store(Bytecode *code, DType dtype, Register value)
{
    if (dtype == DTYPE_F16 || dtype == DTYPE_BF16) {
        Opcode opcode = dtype == DTYPE_F16 ? DO_STORE_F16 : DO_STORE_BF16;
        return bytecode_apply(code, (Operation){1, opcode, DO_NOTHING, DTYPE_F32, DTYPE_U16}, &value);
    }
    return bytecode_convert(code, dtype == DTYPE_BOOL ? bytecode_truth(code, value) : value, stored_type(dtype));
}

static Register load(Bytecode *code, DType dtype, Register stored)
{
    if (dtype == DTYPE_F16 || dtype == DTYPE_BF16) {
        Opcode opcode = dtype == DTYPE_F16 ? DO_LOAD_F16 : DO_LOAD_BF16;
        return bytecode_apply(code, (Operation){1, DO_NOTHING, opcode, DTYPE_U16, DTYPE_F32}, &stored);
    }
    return dtype == DTYPE_BOOL ? store(code, dtype, stored) : stored;
}

static Instruction accessing(Opcode opcode, int operand, DType stored)
{
    return (Instruction){
        .opcode = (unsigned char)opcode, .bits = (unsigned char)dtype_bits(stored), .source = (unsigned char)operand};
}

/* An instruction that goes along an operand. Specialized kernels differ by the kind of step, so its otherwise unused
 * literal keeps their workloads apart. */
static Instruction walk(const Translation *translation, Opcode opcode, int operand, DType stored)
{
    const Place *place = &translation->arguments->places[operand];
    int step = place->strides[0];
    Instruction instruction = accessing(opcode, operand, stored);
    instruction.literal = step == 0 || step == 1 ? (Bits64)step : ANY_STEP;
    instruction.is_uniform = true;
    for (int dim = 0; dim < translation->arguments->grid.rank; dim++)
        instruction.is_uniform &= place->strides[dim] == 0;
    return instruction;
}

static Register address_in(Translation *translation, int operand)
{
    return bytecode_emit(&translation->code, walk(translation, DO_ADDRESS, operand, DTYPE_I32), DTYPE_I32, NULL, 0);
}

static Register read_at(Bytecode *code, int operand, DType dtype, Register address)
{
    DType stored = stored_type(dtype);
    address = bytecode_convert(code, address, DTYPE_I32);
    return load(code, dtype, bytecode_emit(code, accessing(DO_READ_AT, operand, stored), stored, &address, 1));
}

static bool can_walk(DType dtype)
{
    return dtype_bits(dtype) == WORD_BITS || dtype_bits(dtype) == CHAR_BIT;
}

static Register read_operand(Translation *translation, int operand, DType dtype)
{
    Bytecode *code = &translation->code;
    DType stored = stored_type(dtype);
    if (!can_walk(stored))
        return read_at(code, operand, dtype, address_in(translation, operand));
    return load(code, dtype, bytecode_emit(code, walk(translation, DO_READ, operand, stored), stored, NULL, 0));
}

static void write_result(Translation *translation, DType dtype, Register result)
{
    Bytecode *code = &translation->code;
    Register stored = store(code, dtype, result);
    if (can_walk(stored.type)) {
        bytecode_emit(code, walk(translation, DO_WRITE, 0, stored.type), stored.type, &stored, 1);
    } else {
        Register operands[] = {address_in(translation, 0), stored};
        bytecode_emit(code, accessing(DO_WRITE_AT, 0, stored.type), stored.type, operands, 2);
    }
}

static Register read_constant(Bytecode *code, const FormulaStep *step)
{
    Opcode opcode = dtype_bits(step->constant_type) == WORD_BITS ? DO_CONSTANT : DO_LONG_CONSTANT;
    Instruction instruction = {
        .opcode = (unsigned char)opcode, .source = (unsigned char)step->source, .is_uniform = true};
    Register constant = bytecode_emit(code, instruction, step->constant_type, NULL, 0);
    return bytecode_convert(code, constant, value_type(step->dtype));
}

static Register translate_step(Translation *translation, const FormulaStep *step)
{
    Bytecode *code = &translation->code;
    Register terms[MAX_EXPRESSION_TERMS];
    for (int i = 0; i < MAX_EXPRESSION_TERMS; i++)
        terms[i] = translation->terms[step->terms[i]];
    switch (step->kind) {
    case TERM_READ:
        return read_operand(translation, step->source, step->dtype);
    case TERM_READ_AT:
        return read_at(code, step->source, step->dtype, terms[0]);
    case TERM_ADDRESS:
        return address_in(translation, step->source);
    case TERM_CONSTANT:
        return read_constant(code, step);
    default:
        terms[0] = translate_expression(code, step->expression, terms, value_type(step->dtype));
        return load(code, step->dtype, store(code, step->dtype, terms[0]));
    }
}

static Bytecode translate(const Formula *formula, const FormulaArguments *arguments, Term result)
{
    Translation translation = {.arguments = arguments};
    translation.terms = ARENA_ARRAY(formula->job->scratch, Register, formula_term_count(formula) + 1);
    for (int id = 1; id <= formula_term_count(formula); id++)
        translation.terms[id] = translate_step(&translation, &formula->steps.items[id - 1]);
    write_result(&translation, formula->operands[0].tensor.dtype, translation.terms[result.id]);
    return translation.code;
}

/* For each element, in simple operations. */
static int64_t cost_of(const Bytecode *code)
{
    int64_t cost = 0;
    for (int i = 0; i < code->length; i++)
        if (!code->instructions[i].is_uniform)
            cost += code->instructions[i].opcode >= FIRST_SCALAR_OPCODE ? SCALAR_COST : 1;
    return cost;
}

/* The bytecode stays on the device, for the next formula like it. */
static void upload_once(Job *job, Workload *workload)
{
    Backend *backend = &job->device->backend;
    void *buffer = NULL;
    if (workload->buffer)
        return;
    job->status = backend->allocate(backend, job->diag, workload->key_size, &buffer);
    if (job_is_live(job))
        job->status = backend->upload(backend, job->diag, buffer, workload->key, workload->key_size);
    if (job_is_live(job))
        workload->buffer = buffer;
}

void interpreter_prepare(Job *job)
{
    Launch launch = launch_begin(job, KERNEL_SOURCE(interpret));
    launch_prepare(&launch);
}

bool interpret_formula(Formula *formula, Term result, View destination)
{
    Job *job = formula->job;
    FormulaArguments arguments = formula_arguments(formula, destination, 0);
    if (!job_is_live(job) || arguments.grid.count == 0)
        return true;
    Bytecode code = translate(formula, &arguments, result);
    if (code.has_failed)
        return false;
    int64_t cost = cost_of(&code);
    Workload *workload = workload_of(job->device, code.instructions, (size_t)code.length * sizeof(Instruction));
    if (!workload_stays_general(job->device, workload, cost * arguments.grid.count))
        return false;
    upload_once(job, workload);

    cl_int length = code.length;
    Launch launch = launch_begin(job, KERNEL_SOURCE(interpret));
    launch_add_value(&launch, &arguments, sizeof arguments);
    launch_add_fault(&launch);
    launch_add_buffer(&launch, (View){.tensor.data = workload->buffer});
    launch_add_value(&launch, &length, sizeof length);
    for (int i = 0; i < MAX_OPERANDS; i++) {
        bool has_buffer = i < formula->operand_count && view_is_present(formula->operands[i]);
        launch_add_buffer(&launch, has_buffer ? formula->operands[i] : destination);
    }
    launch_items(&launch, arguments.grid.count, job->device->variant == VARIANT_GPU ? cost * SCALAR_COST : cost);
    return true;
}
