/* The bytecode that interpret.cl runs. This file is both C and OpenCL C. */
#ifndef REFOLD_KERNELS_OPENCL_CL_INSTRUCTIONS_H
#define REFOLD_KERNELS_OPENCL_CL_INSTRUCTIONS_H

#ifndef __OPENCL_C_VERSION__
#include "kernels/opencl/cl/arguments.h"
#endif

#define MAX_INSTRUCTIONS 64
#define INSTRUCTION_OPERANDS 3

typedef enum Opcode {
    DO_NOTHING,

    /* These work on 32-bit words, which a CPU takes a vector at a time. */
    DO_LITERAL,
    DO_CONSTANT,
    DO_SELECT,
    DO_NEGATE_FLOAT,
    DO_ADD_FLOATS,
    DO_SUBTRACT_FLOATS,
    DO_MULTIPLY_FLOATS,
    DO_DIVIDE_FLOATS,
    DO_LESS_FLOATS,
    DO_AT_MOST_FLOATS,
    DO_EQUAL_FLOATS,
    DO_UNEQUAL_FLOATS,
    DO_MINIMUM_FLOATS,
    DO_MAXIMUM_FLOATS,
    DO_UNIT_CLAMP,
    DO_SQRT,
    DO_EXP,
    DO_ERF,
    DO_TANH,
    DO_FABS,
    DO_RINT,
    DO_FMIN,
    DO_FMAX,
    DO_WIDEN_TO_WORD,
    DO_INT_TO_FLOAT,
    DO_FLOAT_TO_INT,
    DO_ADD_WORDS,
    DO_SUBTRACT_WORDS,
    DO_MULTIPLY_WORDS,
    DO_UNEQUAL_WORDS,

    /* These go along an operand of the formula. The reads and writes are of bytes or words. */
    DO_ADDRESS,
    DO_READ,
    DO_WRITE,

    /* The rest take one element at a time. */
    DO_READ_AT,
    DO_WRITE_AT,
    DO_LONG_LITERAL,
    DO_LONG_CONSTANT,
    DO_LONG_SELECT,
    DO_WIDEN,
    DO_TO_FLOAT,
    DO_INTEGER_PART,
    DO_LOAD_F16,
    DO_STORE_F16,
    DO_LOAD_BF16,
    DO_STORE_BF16,
    DO_ADD,
    DO_SUBTRACT,
    DO_MULTIPLY,
    DO_DIVIDE,
    DO_AND,
    DO_OR,
    DO_XOR,
    DO_SHIFT_LEFT,
    DO_SHIFT_RIGHT,
    DO_LESS,
    DO_AT_MOST,
    DO_EQUAL,
    DO_UNEQUAL,
    DO_MINIMUM,
    DO_MAXIMUM,
    DO_ABS,
    DO_CHECKED_INDEX,
    DO_DIVIDE_SIGNED,
    DO_DIVIDE_FLOOR,
    DO_FLOOR,
    DO_CEIL,
    DO_FMA,
    DO_LOG,
    DO_POWER,
    DO_SIN,
    DO_COS,

    FIRST_WALKING_OPCODE = DO_ADDRESS,
    FIRST_SCALAR_OPCODE = DO_READ_AT,
} Opcode;

/* Each instruction has a register for its result, with the same index. Only as many of a register's bits mean anything
 * as its type has. */
typedef struct Instruction {
    Bits64 literal;
    unsigned char opcode;
    unsigned char operands[INSTRUCTION_OPERANDS];
    unsigned char bits, is_signed; /* of the operands; for a read or a write, of the element */
    unsigned char source;          /* which of the formula's operands or constants */
    unsigned char is_uniform;      /* it gives the same for every element */
} Instruction;

#endif
