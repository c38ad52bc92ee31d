/* A formula gives each element of a shape from the elements of views at the same position. It runs by itself, as the
 * input of a fold, or on the sums of a matrix product. Most operators are no more than a few formulas. */
#ifndef REFOLD_KERNELS_OPENCL_FORMULA_H
#define REFOLD_KERNELS_OPENCL_FORMULA_H

#include "kernels/opencl/launch.h"

/* A value within one formula. Zeroed, it is absent. */
typedef struct Term {
    int id;
    DType dtype;
} Term;

typedef enum TermKind {
    TERM_READ,
    TERM_READ_AT,
    TERM_ADDRESS,
    TERM_CONSTANT,
    TERM_COMPUTED,
} TermKind;

enum {
    MAX_EXPRESSION_TERMS = 10
};

/* How a term is made. formula_text.h turns these into OpenCL C, and interpret.h into bytecode. */
typedef struct FormulaStep {
    TermKind kind;
    DType dtype;
    int source; /* which operand or constant */
    DType constant_type;
    const char *expression;
    int terms[MAX_EXPRESSION_TERMS]; /* the ids of those in the expression, or of the address to read at */
} FormulaStep;

typedef struct Formula {
    Job *job;
    Tensor shape;
    VECTOR(FormulaStep) steps; /* of the terms, whose ids start at 1 */
    View *operands;            /* the first is the destination */
    uint64_t constants[MAX_CONSTANTS];
    int operand_count, constant_count;
    bool takes_any_steps; /* its program is the same whatever the strides of what it reads */
    View sums;            /* where a product leaves its sums for this formula, unless it runs the formula itself */
} Formula;

Formula *formula_begin(Job *job, const Tensor *shape);

static inline int formula_term_count(const Formula *formula)
{
    return (int)formula->steps.count;
}

/* |view| is broadcast to the formula's shape. An absent view gives an absent term. */
Term formula_read(Formula *formula, View view);

/* Where formula_read() would read, as an i32. The view needs no buffer. */
Term formula_address(Formula *formula, View view);

/* The position along |axis|, as an i32. */
Term formula_position(Formula *formula, int axis);

/* The element at |address| in the view's buffer. */
Term formula_read_at(Formula *formula, View view, Term address);

/* These are arguments of the kernel, so programs do not multiply with their values. A float has the working type of
 * |dtype|, and is truncated if that is an integer. */
Term formula_int(Formula *formula, DType dtype, int64_t value);
Term formula_float(Formula *formula, DType dtype, double value);

/* The value of an OpenCL C expression, converted to |dtype|. In it, $0 to $9 are |terms|, and $T is the C type of
 * |dtype|. It may call the functions of cl/functions.h, and must last as long as the job. */
Term formula_compute(Formula *formula, DType dtype, const char *expression, const Term *terms);
#define COMPUTE(formula, dtype, expression, ...) \
    formula_compute(formula, dtype, expression, (const Term[]){__VA_ARGS__})

/* What a kernel needs to know of the sizes, strides and constants. */
FormulaArguments formula_arguments(Formula *formula, View destination, uint32_t last_axes);

/* Makes the formula part of a kernel that has FORMULA_PARAMETERS next, and writes |result| to |destination|.
 * The kernel visits the axes in |last_axes| innermost. */
void formula_bind(Formula *formula, Launch *launch, Term result, View destination, uint32_t last_axes);

/* Queues the formula as a kernel. |destination| has its shape, and shares no buffer with what it reads. */
void formula_write(Formula *formula, Term result, View destination);

/* As formula_write(), into a new temporary of the result's type. */
View formula_evaluate(Formula *formula, Term result);

/* Broadcasts |source|, and converts it as C does if the types differ. */
void copy_view(Job *job, View source, View destination);

/* |views| are broadcast to |shape|; their places are those of the grid's elements. */
Grid make_grid(Job *job, const Tensor *shape, uint32_t last_axes, const View *views, int count, Place *places);

#endif
