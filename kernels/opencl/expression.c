#include "kernels/opencl/expression.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "kernels/opencl/view.h"

typedef struct Parser {
    Bytecode *code;
    const char *rest;
    const Register *terms;
    DType type;            /* $T */
    int conditional_depth; /* of arms that C may skip, and the interpreter does not */
} Parser;

typedef enum Precedence {
    BINDS_AS_OR,
    BINDS_AS_AND,
    BINDS_AS_BIT_OR,
    BINDS_AS_BIT_XOR,
    BINDS_AS_BIT_AND,
    BINDS_AS_EQUALITY,
    BINDS_AS_ORDER,
    BINDS_AS_SHIFT,
    BINDS_AS_SUM,
    BINDS_AS_PRODUCT,
} Precedence;

typedef struct Infix {
    const char *spelling;
    Precedence precedence;
    Operation operation;
    bool swaps_operands;
} Infix;

/* A spelling comes before those that it starts with. */
static const Infix infixes[] = {
    {"||", BINDS_AS_OR, {2, DO_NOTHING, DO_OR, .result = DTYPE_BOOL}},
    {"&&", BINDS_AS_AND, {2, DO_NOTHING, DO_AND, .result = DTYPE_BOOL}},
    {"|", BINDS_AS_BIT_OR, {2, DO_NOTHING, DO_OR}},
    {"^", BINDS_AS_BIT_XOR, {2, DO_NOTHING, DO_XOR}},
    {"&", BINDS_AS_BIT_AND, {2, DO_NOTHING, DO_AND}},
    {"<<", BINDS_AS_SHIFT, {2, DO_NOTHING, DO_SHIFT_LEFT}},
    {">>", BINDS_AS_SHIFT, {2, DO_NOTHING, DO_SHIFT_RIGHT}},
    {"==", BINDS_AS_EQUALITY, {2, DO_EQUAL_FLOATS, DO_EQUAL, .result = DTYPE_BOOL}},
    {"!=", BINDS_AS_EQUALITY, {2, DO_UNEQUAL_FLOATS, DO_UNEQUAL, .result = DTYPE_BOOL}},
    {"<=", BINDS_AS_ORDER, {2, DO_AT_MOST_FLOATS, DO_AT_MOST, .result = DTYPE_BOOL}},
    {">=", BINDS_AS_ORDER, {2, DO_AT_MOST_FLOATS, DO_AT_MOST, .result = DTYPE_BOOL}, true},
    {"<", BINDS_AS_ORDER, {2, DO_LESS_FLOATS, DO_LESS, .result = DTYPE_BOOL}},
    {">", BINDS_AS_ORDER, {2, DO_LESS_FLOATS, DO_LESS, .result = DTYPE_BOOL}, true},
    {"+", BINDS_AS_SUM, {2, DO_ADD_FLOATS, DO_ADD}},
    {"-", BINDS_AS_SUM, {2, DO_SUBTRACT_FLOATS, DO_SUBTRACT}},
    {"*", BINDS_AS_PRODUCT, {2, DO_MULTIPLY_FLOATS, DO_MULTIPLY}},
    {"/", BINDS_AS_PRODUCT, {2, DO_DIVIDE_FLOATS, DO_DIVIDE}},
};

typedef struct Function {
    const char *opening; /* of a call, up to its first operand */
    Operation operation;
} Function;

/* Each that the interpreter has makes it slower to compile, so the rare ones are left to specialized kernels. */
static const Function functions[] = {
    {"sqrt(", {1, DO_SQRT}},
    {"exp(", {1, DO_EXP}},
    {"log(", {1, DO_LOG}},
    {"sin(", {1, DO_SIN}},
    {"cos(", {1, DO_COS}},
    {"fabs(", {1, DO_FABS}},
    {"floor(", {1, DO_FLOOR}},
    {"ceil(", {1, DO_CEIL}},
    {"rint(", {1, DO_RINT}},
    {"fmin(", {2, DO_FMIN}},
    {"fmax(", {2, DO_FMAX}},
    {"fma(", {3, DO_FMA}},
    {"erf_$T(", {1, DO_ERF, .parameters = DTYPE_F32}},
    {"tanh_$T(", {1, DO_TANH, .parameters = DTYPE_F32}},
    {"unit_clamp_$T(", {1, DO_UNIT_CLAMP, .parameters = DTYPE_F32}},
    {"power_$T(", {2, DO_POWER, .parameters = DTYPE_F32}},
    {"integer_part(", {1, DO_INTEGER_PART, .result = DTYPE_I64}},
    {"MINIMUM(", {2, DO_MINIMUM_FLOATS, DO_MINIMUM}},
    {"MAXIMUM(", {2, DO_MAXIMUM_FLOATS, DO_MAXIMUM}},
    {"min(", {2, DO_NOTHING, DO_MINIMUM}},
    {"max(", {2, DO_NOTHING, DO_MAXIMUM}},
    {"abs(", {1, DO_NOTHING, DO_ABS}},
    {"checked_index(FAULT,", {2, DO_NOTHING, DO_CHECKED_INDEX, DTYPE_I64, DTYPE_I32}},
    {"divide_signed(FAULT,", {2, DO_NOTHING, DO_DIVIDE_SIGNED, DTYPE_I64}},
    {"divide_floor(FAULT,", {2, DO_NOTHING, DO_DIVIDE_FLOOR, DTYPE_I64}},
};

static Register parse_expression(Parser *parser);

static bool starts_with(Parser *parser, const char *text)
{
    parser->rest += strspn(parser->rest, " ");
    return !parser->code->has_failed && *parser->rest == *text && strncmp(parser->rest, text, strlen(text)) == 0;
}

static bool accept(Parser *parser, const char *text)
{
    bool is_next = starts_with(parser, text);
    if (is_next)
        parser->rest += strlen(text);
    return is_next;
}

static void expect(Parser *parser, const char *text)
{
    if (!accept(parser, text))
        bytecode_fail(parser->code);
}

static Register float_literal(Bytecode *code, float value)
{
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bytecode_literal(code, DTYPE_F32, bits);
}

/* A literal that is a double is taken only where it |becomes_float| at once. */
static Register parse_number(Parser *parser, bool becomes_float)
{
    const char *start = parser->rest;
    char *end = NULL;
    uint64_t whole = strtoull(start, &end, 0);
    if (end == start)
        return bytecode_fail(parser->code);
    if (*end && strchr(".ep", *end)) {
        double precise = strtod(start, &end);
        parser->rest = end;
        if (accept(parser, "f"))
            return float_literal(parser->code, strtof(start, NULL));
        return becomes_float ? float_literal(parser->code, (float)precise) : bytecode_fail(parser->code);
    }
    parser->rest = end;
    if (accept(parser, "UL"))
        return bytecode_literal(parser->code, DTYPE_U64, whole);
    return whole <= INT_MAX ? bytecode_literal(parser->code, DTYPE_I32, whole) : bytecode_fail(parser->code);
}

static Register parse_call(Parser *parser, const Function *function)
{
    if (parser->conditional_depth && strstr(function->opening, "FAULT"))
        return bytecode_fail(parser->code);
    Operation operation = function->operation;
    Register operands[INSTRUCTION_OPERANDS] = {0};
    for (int i = 0; i < operation.arity; i++) {
        operands[i] = parse_expression(parser);
        expect(parser, i + 1 < operation.arity ? "," : ")");
    }
    if (operation.on_integers == DO_ABS)
        operation.result = bits_type(operands[0].type);
    return bytecode_apply(parser->code, operation, operands);
}

static Register parse_primary(Parser *parser, bool becomes_float)
{
    if (accept(parser, "$")) {
        char digit = *parser->rest++;
        return digit >= '0' && digit <= '9' ? parser->terms[digit - '0'] : bytecode_fail(parser->code);
    }
    if (accept(parser, "(")) {
        Register inner = parse_expression(parser);
        expect(parser, ")");
        return inner;
    }
    if (accept(parser, "INFINITY"))
        return float_literal(parser->code, INFINITY);
    if (accept(parser, "INT_MAX"))
        return bytecode_literal(parser->code, DTYPE_I32, INT_MAX);
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (accept(parser, functions[i].opening))
            return parse_call(parser, &functions[i]);
    return parse_number(parser, becomes_float);
}

/* Unknown if no cast is next. */
static DType accept_cast(Parser *parser)
{
    const struct {
        const char *spelling;
        DType type;
    } casts[] = {{"($T)", parser->type}, {"(float)", DTYPE_F32}, {"(int)", DTYPE_I32},
                 {"(uint)", DTYPE_U32},  {"(long)", DTYPE_I64},  {"(ulong)", DTYPE_U64}};
    for (size_t i = 0; i < COUNT_OF(casts); i++)
        if (accept(parser, casts[i].spelling))
            return casts[i].type;
    return DTYPE_UNKNOWN;
}

static Register apply_with_int(Bytecode *code, int left, Operation operation, Register right)
{
    Register literal = bytecode_literal(code, DTYPE_I32, (uint32_t)left);
    return bytecode_apply(code, operation, (Register[]){literal, right});
}

static Register parse_unary(Parser *parser, bool becomes_float)
{
    Bytecode *code = parser->code;
    DType cast = accept_cast(parser);
    if (cast != DTYPE_UNKNOWN)
        return bytecode_convert(code, parse_unary(parser, cast == DTYPE_F32), cast);
    if (accept(parser, "!"))
        return apply_with_int(code, 0, (Operation){2, DO_EQUAL_FLOATS, DO_EQUAL, .result = DTYPE_BOOL},
                              parse_unary(parser, false));
    if (accept(parser, "~"))
        return apply_with_int(code, -1, (Operation){2, DO_NOTHING, DO_XOR}, parse_unary(parser, false));
    if (!accept(parser, "-"))
        return parse_primary(parser, becomes_float);
    Register operand = parse_unary(parser, false);
    if (operand.type == DTYPE_F32)
        return bytecode_apply(code, (Operation){1, DO_NEGATE_FLOAT}, &operand);
    return apply_with_int(code, 0, (Operation){2, DO_NOTHING, DO_SUBTRACT}, operand);
}

/* NULL if none is next. */
static const Infix *next_infix(Parser *parser)
{
    for (size_t i = 0; i < COUNT_OF(infixes); i++)
        if (starts_with(parser, infixes[i].spelling))
            return &infixes[i];
    return NULL;
}

/* Takes the operators that bind at least as tightly as |weakest|. */
static Register parse_infixes(Parser *parser, Precedence weakest)
{
    Register left = parse_unary(parser, false);
    for (const Infix *infix = next_infix(parser); infix && infix->precedence >= weakest; infix = next_infix(parser)) {
        bool is_logical = infix->precedence <= BINDS_AS_AND;
        accept(parser, infix->spelling);
        parser->conditional_depth += is_logical;
        Register right = parse_infixes(parser, infix->precedence + 1);
        parser->conditional_depth -= is_logical;
        if (is_logical) {
            left = bytecode_truth(parser->code, left);
            right = bytecode_truth(parser->code, right);
        }
        Operation operation = infix->operation;
        if (infix->precedence == BINDS_AS_SHIFT)
            operation.parameters = common_type(left.type, left.type);
        left = bytecode_apply(parser->code, operation,
                              infix->swaps_operands ? (Register[]){right, left} : (Register[]){left, right});
    }
    return left;
}

static Register parse_expression(Parser *parser)
{
    Register condition = parse_infixes(parser, BINDS_AS_OR);
    if (!accept(parser, "?"))
        return condition;
    parser->conditional_depth++;
    Register if_true = parse_expression(parser);
    expect(parser, ":");
    Register if_false = parse_expression(parser);
    parser->conditional_depth--;
    return bytecode_select(parser->code, condition, if_true, if_false);
}

Register translate_expression(Bytecode *code, const char *expression, const Register *terms, DType type)
{
    Parser parser = {code, expression, terms, type};
    Register result = parse_expression(&parser);
    return *parser.rest ? bytecode_fail(code) : result;
}
