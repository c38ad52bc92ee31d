/* Writes every element of any formula, by running its bytecode. A CPU takes a block of elements through each
 * instruction in turn, so that decoding costs little. */
#if ON_GPU
#define BLOCK 1
#define LANES 1
#define LANE_LOOP
#else
#define BLOCK 256
#define LANES 16
/* Compiled once, with no variants for overlapping arrays or for a remainder. */
#define LANE_LOOP \
    _Pragma("clang loop vectorize(assume_safety) vectorize_width(LANES) interleave_count(1) unroll(disable)")
#endif

typedef struct Registers {
    uint low[MAX_INSTRUCTIONS][BLOCK], high[MAX_INSTRUCTIONS][BLOCK];
} Registers;

INLINE int whole_vectors(int count)
{
    return (count + LANES - 1) & -LANES;
}

#define FOR_EACH_LANE(i, count) \
    LANE_LOOP                   \
    for (int i = 0; i < whole_vectors(count); i++)

#define WORD_CASE(opcode, expression)                           \
    case opcode:                                                \
        FOR_EACH_LANE (i, count) {                              \
            const float x = as_float(a[i]), y = as_float(b[i]); \
            result[i] = as_uint(expression);                    \
        }                                                       \
        break

INLINE void compute_words(global const Instruction *instruction, uint immediate, Registers *registers, int index,
                          int count)
{
    const uint *a = registers->low[instruction->operands[0]], *b = registers->low[instruction->operands[1]];
    const uint *c = registers->low[instruction->operands[2]];
    uint *result = registers->low[index];
    const uint mask = (1U << instruction->bits) - 1, sign = instruction->is_signed ? mask - mask / 2 : 0;
    switch (instruction->opcode) {
    default:
        WORD_CASE(DO_LITERAL, immediate);
        WORD_CASE(DO_SELECT, select(c[i], b[i], a[i]));
        WORD_CASE(DO_NEGATE_FLOAT, -x);
        WORD_CASE(DO_ADD_FLOATS, x + y);
        WORD_CASE(DO_SUBTRACT_FLOATS, x - y);
        WORD_CASE(DO_MULTIPLY_FLOATS, x * y);
        WORD_CASE(DO_DIVIDE_FLOATS, x / y);
        WORD_CASE(DO_LESS_FLOATS, x < y);
        WORD_CASE(DO_AT_MOST_FLOATS, x <= y);
        WORD_CASE(DO_EQUAL_FLOATS, x == y);
        WORD_CASE(DO_UNEQUAL_FLOATS, x != y);
        WORD_CASE(DO_MINIMUM_FLOATS, MINIMUM(x, y));
        WORD_CASE(DO_MAXIMUM_FLOATS, MAXIMUM(x, y));
        WORD_CASE(DO_UNIT_CLAMP, unit_clamp_float(x));
        WORD_CASE(DO_SQRT, sqrt(x));
        WORD_CASE(DO_EXP, exp(x));
        WORD_CASE(DO_ERF, erf_float(x));
        WORD_CASE(DO_TANH, tanh_float(x));
        WORD_CASE(DO_FABS, fabs(x));
        WORD_CASE(DO_RINT, rint(x));
        WORD_CASE(DO_FMIN, fmin(x, y));
        WORD_CASE(DO_FMAX, fmax(x, y));
        WORD_CASE(DO_WIDEN_TO_WORD, ((a[i] & mask) ^ sign) - sign);
        WORD_CASE(DO_INT_TO_FLOAT, (float)(int)a[i]);
        WORD_CASE(DO_FLOAT_TO_INT, (int)x);
        WORD_CASE(DO_ADD_WORDS, a[i] + b[i]);
        WORD_CASE(DO_SUBTRACT_WORDS, a[i] - b[i]);
        WORD_CASE(DO_MULTIPLY_WORDS, a[i] * b[i]);
        WORD_CASE(DO_UNEQUAL_WORDS, a[i] != b[i]);
    }
}

/* Where element |index| of the grid lies in an operand. */
INLINE int address_of(const Grid *grid, const Place *place, int index, int *room)
{
    int position = split_off(&index, grid->dims[0]);
    int address = place->offset + position * place->strides[0];
    *room = grid->dims[0].value - position;
    FOR_EACH_OUTER_DIM (dim, *grid)
        address += split_off(&index, grid->dims[dim]) * place->strides[dim];
    return address;
}

#define COPY_RUN(statement)          \
    VECTOR_LOOP                      \
    for (int i = 0; i < length; i++) \
    statement

/* Takes the elements from |first| on in runs along the innermost dim. */
INLINE void walk(global const Instruction *instruction, const FormulaArguments *formula, global void *buffer,
                 uint *words, int first, int count)
{
    const Place *place = &formula->places[instruction->source];
    const int opcode = instruction->opcode, step = place->strides[0];
    const bool has_bytes = instruction->bits == 8;
    for (int done = 0, length; done < count; done += length, words += length) {
        const int address = address_of(&formula->grid, place, first + done, &length);
        global uchar *byte_run = (global uchar *)buffer + address;
        global uint *word_run = (global uint *)buffer + address;
        length = min(length, count - done);
        if (opcode == DO_WRITE && has_bytes) {
            COPY_RUN(byte_run[i * step] = words[i]);
        } else if (opcode == DO_WRITE) {
            COPY_RUN(word_run[i * step] = words[i]);
        } else if (opcode == DO_ADDRESS || step == 0) {
            const uint start = opcode == DO_ADDRESS ? address : has_bytes ? *byte_run : *word_run;
            COPY_RUN(words[i] = start + i * step);
        } else if (has_bytes) {
            COPY_RUN(words[i] = byte_run[i * step]);
        } else {
            COPY_RUN(words[i] = word_run[i * step]);
        }
    }
}

INLINE ulong read_at(global const void *buffer, int bits, int address)
{
    switch (bits) {
    case 8:
        return ((global const uchar *)buffer)[address];
    case 16:
        return ((global const ushort *)buffer)[address];
    case 32:
        return ((global const uint *)buffer)[address];
    default:
        return ((global const ulong *)buffer)[address];
    }
}

/* Only for the sizes that walk() does not write. */
INLINE ulong write_at(global void *buffer, int bits, int address, ulong value)
{
    if (bits == 16)
        return ((global ushort *)buffer)[address] = value;
    return ((global ulong *)buffer)[address] = value;
}

#define FLOAT_CASE(opcode, expression) \
    case opcode:                       \
        return as_uint(expression)

INLINE uint compute_float(int opcode, float x, float y, float z)
{
    switch (opcode) {
    default:
        FLOAT_CASE(DO_FLOOR, floor(x));
        FLOAT_CASE(DO_CEIL, ceil(x));
        FLOAT_CASE(DO_FMA, fma(x, y, z));
        FLOAT_CASE(DO_LOG, log(x));
        FLOAT_CASE(DO_POWER, power_float(x, y));
        FLOAT_CASE(DO_SIN, sin(x));
        FLOAT_CASE(DO_COS, cos(x));
    }
}

#define CASE(opcode, expression) \
    case opcode:                 \
        return (expression)

/* The operands are extended to 64 bits. Both sides of a conditional are computed, so a division may not trap. */
INLINE ulong compute_scalar(FAULT_PARAMETERS, int opcode, int bits, bool is_signed, ulong a, ulong b, ulong c)
{
    const bool is_less = is_signed ? (long)a < (long)b : a < b;
    const float x = float_from_bits(a);
    switch (opcode) {
        CASE(DO_LONG_SELECT, a ? b : c);
        CASE(DO_WIDEN, a);
        CASE(DO_TO_FLOAT, as_uint(is_signed ? (float)(long)a : (float)a));
        CASE(DO_INTEGER_PART, integer_part(x));
        CASE(DO_LOAD_F16, as_uint(load_f16(a)));
        CASE(DO_STORE_F16, store_f16(x));
        CASE(DO_LOAD_BF16, as_uint(load_bf16(a)));
        CASE(DO_STORE_BF16, store_bf16(x));
        CASE(DO_ADD, a + b);
        CASE(DO_SUBTRACT, a - b);
        CASE(DO_MULTIPLY, a * b);
        CASE(DO_DIVIDE, b == 0 ? 0 : is_signed ? divide_signed(FAULT, a, b) : a / b);
        CASE(DO_AND, a & b);
        CASE(DO_OR, a | b);
        CASE(DO_XOR, a ^ b);
        CASE(DO_SHIFT_LEFT, a << (b & (bits - 1)));
        CASE(DO_SHIFT_RIGHT, is_signed ? (long)a >> (b & (bits - 1)) : a >> (b & (bits - 1)));
        CASE(DO_LESS, is_less);
        CASE(DO_AT_MOST, is_less || a == b);
        CASE(DO_EQUAL, a == b);
        CASE(DO_UNEQUAL, a != b);
        CASE(DO_MINIMUM, is_less ? a : b);
        CASE(DO_MAXIMUM, is_less ? b : a);
        CASE(DO_ABS, is_signed && (long)a < 0 ? 0 - a : a);
        CASE(DO_CHECKED_INDEX, checked_index(FAULT, a, b));
        CASE(DO_DIVIDE_SIGNED, divide_signed(FAULT, a, b));
        CASE(DO_DIVIDE_FLOOR, divide_floor(FAULT, a, b));
    default:
        return compute_float(opcode, x, float_from_bits(b), float_from_bits(c));
    }
}

INLINE ulong fetch(const Registers *registers, int index, int i, int bits, bool is_signed)
{
    const ulong low = registers->low[index][i];
    if (bits == 64)
        return (ulong)registers->high[index][i] << 32 | low;
    const ulong sign = is_signed ? 1UL << (bits - 1) : 0;
    return ((low & ((1UL << bits) - 1)) ^ sign) - sign;
}

INLINE void compute_scalars(FAULT_PARAMETERS, global const Instruction *instruction, ulong immediate,
                            global void *buffer, Registers *registers, int result, int count)
{
    const int opcode = instruction->opcode, bits = instruction->bits;
    const int a = instruction->operands[0], b = instruction->operands[1], c = instruction->operands[2];
    const bool is_signed = instruction->is_signed;
    KEEP_ROLLED
    for (int i = 0; i < count; i++) {
        ulong value = immediate;
        if (opcode == DO_READ_AT)
            value = read_at(buffer, bits, registers->low[a][i]);
        else if (opcode == DO_WRITE_AT)
            value = write_at(buffer, bits, registers->low[a][i], fetch(registers, b, i, bits, false));
        else if (opcode > DO_LONG_CONSTANT)
            value = compute_scalar(FAULT, opcode, bits, is_signed, fetch(registers, a, i, bits, is_signed),
                                   fetch(registers, b, i, bits, is_signed), fetch(registers, c, i, bits, is_signed));
        registers->low[result][i] = value;
        registers->high[result][i] = value >> 32;
    }
}

/* Runs instruction |index| for |count| elements from |first| on. */
OUT_OF_LINE void execute(const FormulaArguments *formula, FAULT_PARAMETERS, global const Instruction *code,
                         global void *const *buffers, Registers *registers, int index, int first, int count)
{
    global const Instruction *instruction = code + index;
    const int opcode = instruction->opcode, source = instruction->source;
    const bool is_argument = opcode == DO_CONSTANT || opcode == DO_LONG_CONSTANT;
    const ulong immediate = is_argument ? formula->constants[source] : instruction->literal;
    global void *buffer = buffers[is_argument ? 0 : source];
    uint *walked = registers->low[opcode == DO_WRITE ? instruction->operands[0] : index];
    if (opcode < FIRST_WALKING_OPCODE)
        compute_words(instruction, immediate, registers, index, count);
    else if (opcode < FIRST_SCALAR_OPCODE)
        walk(instruction, formula, buffer, walked, first, count);
    else
        compute_scalars(FAULT, instruction, immediate, buffer, registers, index, count);
}

#if ON_GPU
#define FOR_EACH_BLOCK(first, end, count) \
    const int end = (count);              \
    FOR_EACH_ITEM (first, end)
#else
#define FOR_EACH_BLOCK(first, end, count)                     \
    const int end = share_start(count, get_global_id(0) + 1); \
    for (int first = share_start(count, get_global_id(0)); first < end; first += BLOCK)
#endif

/* The buffers are those of the formula's operands. No later block is larger than the first, so only that one clears
 * the lanes past its end and computes what is uniform. */
KERNEL interpret(const FormulaArguments formula, FAULT_PARAMETERS, global const Instruction *code, int length,
                 global uchar *y, global uchar *x1, global uchar *x2, global uchar *x3, global uchar *x4,
                 global uchar *x5, global uchar *x6, global uchar *x7, global uchar *x8, global uchar *x9,
                 global uchar *x10, global uchar *x11)
{
    global void *const buffers[MAX_OPERANDS] = {y, x1, x2, x3, x4, x5, x6, x7, x8, x9, x10, x11};
    Registers registers;
    bool is_first = true;
    FOR_EACH_BLOCK (first, end, formula.grid.count) {
        const int count = min(end - first, BLOCK);
        KEEP_ROLLED
        for (int index = 0; index < length; index++) {
            for (int lane = 0; is_first && lane < LANES; lane++)
                registers.low[index][whole_vectors(count) - LANES + lane] = 0;
            /* In the GPU variant, Intel's vectorizer reads out of bounds where a whole group skips an instruction. */
            if (ON_GPU || is_first || !code[index].is_uniform)
                execute(&formula, FAULT, code, buffers, &registers, index, first, count);
        }
        is_first = false;
    }
}
