/* The records by which PIR spells a constant operand. */
#include "formats/paddle/convert/to_pir/to_pir.h"

Variable *append_placed(Translator *t, OpRecord *record, Declared type, Place place)
{
    attribute_set_int(t->arena, record, "dtype", ATTRIBUTE_DTYPE, dtype_code(type.dtype));
    attribute_set_int(t->arena, record, "place", ATTRIBUTE_PLACE, place);
    return append_with_result(t, record, add_variable(t, NULL, type));
}

Variable *append_fill(Translator *t, DType dtype, IntList shape, double value, Place place)
{
    OpRecord *record = start_record(t, "full", NULL);
    attribute_set_ints(t->arena, record, "shape", ATTRIBUTE_SHAPE, shape);
    attribute_set_float(t->arena, record, "value", ATTRIBUTE_DOUBLE, value);
    return append_placed(t, record, declare_tensor(t->arena, dtype, shape.items, shape.count), place);
}

Variable *append_number(Translator *t, DType dtype, double value)
{
    return append_fill(t, dtype, (IntList){&(int64_t){1}, 1}, value, PLACE_HOST);
}

Variable *append_ints(Translator *t, IntList ints)
{
    OpRecord *record = start_record(t, "full_int_array", NULL);
    attribute_set_ints(t->arena, record, "value", ATTRIBUTE_LONGS, ints);
    return append_placed(t, record, declare_tensor(t->arena, DTYPE_I64, &(int64_t){ints.count}, 1), PLACE_HOST);
}
