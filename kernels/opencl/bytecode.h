/* Builds the instructions that cl/interpret.cl runs, with the types and conversions of OpenCL C. */
#ifndef REFOLD_KERNELS_OPENCL_BYTECODE_H
#define REFOLD_KERNELS_OPENCL_BYTECODE_H

#include "kernels/opencl/cl/instructions.h"
#include "tensor/dtype.h"

/* Zeroed, it is empty. Once it has failed, the functions below give registers that mean nothing. */
typedef struct Bytecode {
    Instruction instructions[MAX_INSTRUCTIONS];
    int length;
    bool has_failed; /* it is too long, or the interpreter lacks a type or an operation */
} Bytecode;

/* The result of an instruction. */
typedef struct Register {
    int index;
    DType type;    /* f32 or an integer type */
    bool is_truth; /* its low 32 bits are 0 or 1 */
} Register;

/* An operator or a function of OpenCL C. */
typedef struct Operation {
    int arity;
    Opcode on_floats, on_integers; /* DO_NOTHING where the interpreter has none */
    DType parameters;              /* that the operands are converted to; unknown for their common type */
    DType result;                  /* unknown for that of the parameters; bool for the int that a comparison gives */
} Operation;

Register bytecode_fail(Bytecode *code);

/* Appends |instruction| unless an equal one is there. Its operands, and whether it is uniform, follow from the |count|
 * |operands| if there are any. */
Register bytecode_emit(Bytecode *code, Instruction instruction, DType result, const Register *operands, int count);

/* |bits| are those of a value of |type|. */
Register bytecode_literal(Bytecode *code, DType type, uint64_t bits);

Register bytecode_convert(Bytecode *code, Register value, DType type);

/* An int that is 1 if |value| is not zero, and otherwise 0. */
Register bytecode_truth(Bytecode *code, Register value);

/* What C's arithmetic converts values of these two types to. */
DType common_type(DType a, DType b);

Register bytecode_apply(Bytecode *code, Operation operation, const Register *operands);

Register bytecode_select(Bytecode *code, Register condition, Register if_true, Register if_false);

#endif
