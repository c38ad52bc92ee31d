#include "kernels/opencl/formula_text.h"

#include <string.h>

static void append_expression(Text *text, const FormulaStep *step, const DeviceType *type)
{
    const char *rest = step->expression;
    for (const char *mark = strchr(rest, '$'); mark; mark = strchr(rest, '$')) {
        text_append_bytes(text, rest, (size_t)(mark - rest));
        if (mark[1] == 'T')
            text_append(text, type->value);
        else
            text_printf(text, "v%d", step->terms[mark[1] - '0']);
        rest = mark + 2;
    }
    text_append(text, rest);
}

/* The function that turns a constant's 64 bits into its value. */
static const char *constant_reader(DType type)
{
    if (type == DTYPE_F32)
        return "float_from_bits";
    return type == DTYPE_F64 ? "as_double" : "as_long";
}

static void append_value(Text *text, const FormulaStep *step, const DeviceType *type)
{
    switch (step->kind) {
    case TERM_READ:
        text_printf(text, "%s(x%d[ADDRESS(%d)])", type->load, step->source, step->source);
        break;
    case TERM_READ_AT:
        text_printf(text, "%s(x%d[v%d])", type->load, step->source, step->terms[0]);
        break;
    case TERM_ADDRESS:
        text_printf(text, "ADDRESS(%d)", step->source);
        break;
    case TERM_CONSTANT:
        text_printf(text, "%s(formula->constants[%d])", constant_reader(step->constant_type), step->source);
        break;
    case TERM_COMPUTED:
        text_printf(text, "%s(%s(", type->load, type->store);
        append_expression(text, step, type);
        text_append(text, "))");
        break;
    }
}

const char *formula_text(const Formula *formula, Term result)
{
    Text text = {.arena = formula->job->scratch};
    for (int id = 1; id <= formula_term_count(formula); id++) {
        const FormulaStep *step = &formula->steps.items[id - 1];
        const DeviceType *type = device_type(formula->job, step->dtype);
        text_printf(&text, " \\\n    const %s v%d = ", type->value, id);
        append_value(&text, step, type);
        text_append(&text, ";");
    }
    text_printf(&text, " \\\n    return v%d;", result.id);
    return text_string(&text);
}
