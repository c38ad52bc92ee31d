/* Runs the formula that formula_bind() defined, if any. */
#ifdef FORMULA

/* A kernel has FORMULA_PARAMETERS and passes THE_FORMULA. A function has FORMULA_REFERENCE and passes THIS_FORMULA. */
#define FORMULA_PARAMETERS \
    const FormulaArguments formula, FAULT_PARAMETERS, global Y_STORED *restrict y FOR_EACH_BUFFER(KERNEL_BUFFER)
#define THE_FORMULA &formula, FAULT, y FOR_EACH_BUFFER(BUFFER_NAME)
#define FORMULA_REFERENCE \
    const FormulaArguments *formula, FAULT_PARAMETERS, global Y_STORED *y FOR_EACH_BUFFER(FUNCTION_BUFFER)
#define THIS_FORMULA formula, FAULT, y FOR_EACH_BUFFER(BUFFER_NAME)

#ifndef SUM
#define SUM int /* of a matrix product */
#endif

typedef struct Cursor {
    int addresses[OPERAND_COUNT];
    int room; /* elements from here to the end of the grid's innermost dim */
} Cursor;

INLINE Cursor locate(const FormulaArguments *formula, int index)
{
    Cursor cursor;
    const Place *places = formula->places;
    int position = split_off(&index, formula->grid.dims[0]);
    cursor.room = formula->grid.dims[0].value - position;
    UNROLL
    for (int i = 0; i < OPERAND_COUNT; i++)
        cursor.addresses[i] = places[i].offset + position * places[i].strides[0];
    FOR_EACH_OUTER_DIM (dim, formula->grid) {
        position = split_off(&index, formula->grid.dims[dim]);
        UNROLL
        for (int i = 0; i < OPERAND_COUNT; i++)
            cursor.addresses[i] += position * places[i].strides[dim];
    }
    return cursor;
}

#define ADDRESS(operand)          \
    (cursor->addresses[operand] + \
     ahead * (STEP_##operand == ANY_STEP ? formula->places[operand].strides[0] : STEP_##operand))

/* The element that is |ahead| of the cursor, within its room. */
INLINE RESULT_VALUE evaluate(FORMULA_REFERENCE, const Cursor *cursor, int ahead, SUM sum)
{
    FORMULA;
}

INLINE void write_ahead(FORMULA_REFERENCE, const Cursor *cursor, int ahead, SUM sum)
{
    y[ADDRESS(0)] = Y_STORE(evaluate(THIS_FORMULA, cursor, ahead, sum));
}

INLINE void write_element(FORMULA_REFERENCE, int index, SUM sum)
{
    const Cursor cursor = locate(formula, index);
    write_ahead(THIS_FORMULA, &cursor, 0, sum);
}

#endif
