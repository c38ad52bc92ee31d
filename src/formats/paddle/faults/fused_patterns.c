#include "formats/paddle/faults/fused_patterns.h"

enum {
    MAX_STEPS_FROM_CONVOLUTION = 4 /* its bias, a normalization, a residual and a concat */
};

OpRecord *fusable_writer(Forecast *forecast, const Variable *variable, const char *types)
{
    const Facts *facts = facts_of(forecast, variable);
    return facts->writer && facts->reads == 1 && name_in(facts->writer->type, types) ? facts->writer : NULL;
}

OpRecord *fusable_before(Forecast *forecast, const OpRecord *record, const char *types)
{
    return record ? fusable_writer(forecast, main_operand(forecast, record), types) : NULL;
}

const Variable *look_through(Forecast *forecast, const Variable *variable, const char *types)
{
    const OpRecord *writer = fusable_writer(forecast, variable, types);
    return writer ? main_operand(forecast, writer) : variable;
}

const OpRecord *linear_layer(Forecast *forecast, const Variable *variable)
{
    variable = look_through(forecast, look_through(forecast, variable, "scale"), FUSED_ACTIVATIONS);
    const OpRecord *product = fusable_before(forecast, fusable_writer(forecast, variable, ADDS), PRODUCTS " mul");
    return product ? product : fusable_writer(forecast, variable, "fc");
}

const OpRecord *host_of_view(Forecast *forecast, const OpRecord *view)
{
    const Variable *x = main_operand(forecast, view);
    const Variable *unscaled = look_through(forecast, x, "scale");
    const OpRecord *transpose = fusable_writer(forecast, unscaled, TRANSPOSES);
    if (transpose)
        return transpose;
    if (name_in(view->type, RESHAPES))
        return linear_layer(forecast, x);
    return fusable_writer(forecast, look_through(forecast, unscaled, FUSED_ACTIVATIONS), "multiply elementwise_mul");
}

IntList setting_of(Forecast *forecast, const OpRecord *view)
{
    if (forecast->program->format != FORMAT_PIR)
        return attribute_ints(view, "axes shape");
    const OpRecord *writer = fusable_writer(forecast, variable_at(&view->inputs, 1), "full_int_array");
    return writer ? attribute_ints(writer, "value") : (IntList){0};
}

bool has_visible_setting(Forecast *forecast, const OpRecord *view)
{
    return view && setting_of(forecast, view).count > 0;
}

bool copies_a_dim(Forecast *forecast, const OpRecord *view)
{
    return name_in(view->type, RESHAPES) && int_list_has(setting_of(forecast, view), 0);
}

bool is_fused_view(Forecast *forecast, const Variable *variable)
{
    const OpRecord *view = facts_of(forecast, variable)->writer;
    return view && name_in(view->type, "reshape unsqueeze") && has_visible_setting(forecast, view) &&
           !copies_a_dim(forecast, view) && host_of_view(forecast, view);
}

static bool follows_convolution_within(Forecast *forecast, const Variable *variable, int steps)
{
    const OpRecord *step = fusable_writer(forecast, variable, ADDS " batch_norm batch_norm_ concat");
    Variables operands = step && steps ? flatten_slots(forecast->arena, &step->inputs) : (Variables){0};
    for (size_t i = 0; i < operands.count; i++)
        if (follows_convolution_within(forecast, operands.items[i], steps - 1))
            return true;
    return fusable_writer(forecast, variable, "conv2d conv3d depthwise_conv2d") != NULL;
}

bool ends_convolution(Forecast *forecast, const Variable *variable)
{
    return follows_convolution_within(forecast, variable, MAX_STEPS_FROM_CONVOLUTION);
}
