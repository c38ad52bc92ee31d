#include "kernels/opencl/bytecode.h"

#include <string.h>

Register bytecode_fail(Bytecode *code)
{
    code->has_failed = true;
    return (Register){0, DTYPE_I32};
}

static bool fits_register(DType type)
{
    return type == DTYPE_F32 || (dtype_is_integer(type) && dtype_is_computable(type));
}

static bool is_long(DType type)
{
    return dtype_size(type) == sizeof(int64_t);
}

Register bytecode_emit(Bytecode *code, Instruction instruction, DType result, const Register *operands, int count)
{
    if (code->has_failed || instruction.opcode == DO_NOTHING || !fits_register(result))
        return bytecode_fail(code);
    if (count > 0) {
        instruction.is_uniform = instruction.opcode != DO_WRITE && instruction.opcode != DO_WRITE_AT;
        for (int i = 0; i < INSTRUCTION_OPERANDS; i++) {
            int index = operands[i < count ? i : 0].index; /* the interpreter reads them all */
            instruction.operands[i] = (unsigned char)index;
            instruction.is_uniform &= code->instructions[index].is_uniform;
        }
    }
    for (int index = 0; index < code->length; index++)
        if (memcmp(&code->instructions[index], &instruction, sizeof instruction) == 0)
            return (Register){index, result};
    if (code->length == MAX_INSTRUCTIONS)
        return bytecode_fail(code);
    code->instructions[code->length] = instruction;
    return (Register){code->length++, result};
}

/* The quicker instruction that does the same to 32-bit operands, if there is one. */
static Opcode for_words(Opcode opcode)
{
    switch (opcode) {
    case DO_ADD:
        return DO_ADD_WORDS;
    case DO_SUBTRACT:
        return DO_SUBTRACT_WORDS;
    case DO_MULTIPLY:
        return DO_MULTIPLY_WORDS;
    case DO_UNEQUAL:
        return DO_UNEQUAL_WORDS;
    default:
        return opcode;
    }
}

/* The operands are of one type. */
static Register compute(Bytecode *code, Opcode opcode, DType result, const Register *operands, int count)
{
    DType type = operands[0].type;
    if (dtype_size(type) == sizeof(int32_t))
        opcode = for_words(opcode);
    Instruction instruction = {.opcode = (unsigned char)opcode,
                               .bits = (unsigned char)dtype_bits(type),
                               .is_signed = dtype_is_integer(type) && !dtype_is_unsigned(type)};
    return bytecode_emit(code, instruction, result, operands, count);
}

Register bytecode_literal(Bytecode *code, DType type, uint64_t bits)
{
    Instruction literal = {bits, is_long(type) ? DO_LONG_LITERAL : DO_LITERAL, .is_uniform = true};
    return bytecode_emit(code, literal, type, NULL, 0);
}

static bool fits_int(DType type)
{
    return common_type(type, type) == DTYPE_I32;
}

static Register integer_to_float(Bytecode *code, Register value)
{
    if (!fits_int(value.type))
        return compute(code, DO_TO_FLOAT, DTYPE_F32, &value, 1);
    value = bytecode_convert(code, value, DTYPE_I32);
    return compute(code, DO_INT_TO_FLOAT, DTYPE_F32, &value, 1);
}

/* The wider types go by way of a long, which lacks half of the ulongs. */
static Register float_to_integer(Bytecode *code, Register value, DType type)
{
    if (type == DTYPE_U64)
        return bytecode_fail(code);
    return compute(code, fits_int(type) ? DO_FLOAT_TO_INT : DO_INTEGER_PART, type, &value, 1);
}

Register bytecode_convert(Bytecode *code, Register value, DType type)
{
    if (!fits_register(type))
        return bytecode_fail(code);
    if (value.type == type)
        return value;
    if (type == DTYPE_F32)
        return integer_to_float(code, value);
    if (value.type == DTYPE_F32)
        return float_to_integer(code, value, type);
    if (dtype_size(type) <= dtype_size(value.type) || (value.is_truth && !is_long(type)))
        return (Register){value.index, type, value.is_truth};
    return compute(code, is_long(type) ? DO_WIDEN : DO_WIDEN_TO_WORD, type, &value, 1);
}

Register bytecode_truth(Bytecode *code, Register value)
{
    if (!value.is_truth) {
        Register operands[] = {value, bytecode_literal(code, value.type, 0)};
        value = bytecode_apply(code, (Operation){2, DO_UNEQUAL_FLOATS, DO_UNEQUAL, .result = DTYPE_BOOL}, operands);
    }
    return (Register){value.index, DTYPE_I32, true};
}

DType common_type(DType a, DType b)
{
    static const DType highest_first[] = {DTYPE_F32, DTYPE_U64, DTYPE_I64, DTYPE_U32};
    for (size_t i = 0; i < sizeof highest_first / sizeof *highest_first; i++)
        if (a == highest_first[i] || b == highest_first[i])
            return highest_first[i];
    return DTYPE_I32;
}

Register bytecode_apply(Bytecode *code, Operation operation, const Register *operands)
{
    DType type = operation.parameters;
    for (int i = 0; i < operation.arity && operation.parameters == DTYPE_UNKNOWN; i++)
        type = common_type(type, operands[i].type);
    Register converted[INSTRUCTION_OPERANDS] = {0};
    for (int i = 0; i < operation.arity; i++)
        converted[i] = bytecode_convert(code, operands[i], type);

    Opcode opcode = type == DTYPE_F32 ? operation.on_floats : operation.on_integers;
    if (operation.result == DTYPE_BOOL)
        return (Register){compute(code, opcode, DTYPE_I32, converted, operation.arity).index, DTYPE_I32, true};
    DType result = operation.result == DTYPE_UNKNOWN ? type : operation.result;
    return compute(code, opcode, result, converted, operation.arity);
}

Register bytecode_select(Bytecode *code, Register condition, Register if_true, Register if_false)
{
    DType type = common_type(if_true.type, if_false.type);
    Register operands[INSTRUCTION_OPERANDS];
    operands[0] = bytecode_convert(code, bytecode_truth(code, condition), is_long(type) ? type : DTYPE_I32);
    operands[1] = bytecode_convert(code, if_true, type);
    operands[2] = bytecode_convert(code, if_false, type);
    return compute(code, is_long(type) ? DO_LONG_SELECT : DO_SELECT, type, operands, INSTRUCTION_OPERANDS);
}
