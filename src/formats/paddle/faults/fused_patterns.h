/* Which operators the predictor's passes will fuse. */
#ifndef REFOLD_FORMATS_PADDLE_FAULTS_FUSED_PATTERNS_H
#define REFOLD_FORMATS_PADDLE_FAULTS_FUSED_PATTERNS_H

#include "formats/paddle/faults/predictor_forecast.h"

#define TRANSPOSES "transpose transpose2"
#define RESHAPES "reshape reshape2"
#define PRODUCTS "matmul matmul_v2"
#define ADDS "add elementwise_add"
#define FUSED_ACTIVATIONS \
    "abs clip gelu hard_sigmoid hardsigmoid hard_swish hardswish leaky_relu mish relu relu6 sigmoid sqrt swish tanh"

/* The writer of |variable|, if it is of one of those types and can be fused with its one reader. Else NULL. */
OpRecord *fusable_writer(Forecast *forecast, const Variable *variable, const char *types);
/* The same for the main operand of |record|, which may be NULL. */
OpRecord *fusable_before(Forecast *forecast, const OpRecord *record, const char *types);
/* The operand of the fusable writer of |variable|, or without one |variable| itself. */
const Variable *look_through(Forecast *forecast, const Variable *variable, const char *types);
/* The first of the operators that become one fully connected layer with the result |variable|, or NULL. */
const OpRecord *linear_layer(Forecast *forecast, const Variable *variable);
/* The first of the operators that |view| is fused into, or NULL. */
const OpRecord *host_of_view(Forecast *forecast, const OpRecord *view);
/* A view's target or axes, as far as a fusion sees them. */
IntList setting_of(Forecast *forecast, const OpRecord *view);
/* |view| may be NULL. */
bool has_visible_setting(Forecast *forecast, const OpRecord *view);
/* A reshape with a 0 in its target is not fused. */
bool copies_a_dim(Forecast *forecast, const OpRecord *view);
/* Whether a view that is fused into another operator makes |variable|. */
bool is_fused_view(Forecast *forecast, const Variable *variable);
/* Whether a convolution makes |variable|, with the operators that are fused into it. */
bool ends_convolution(Forecast *forecast, const Variable *variable);

#endif
