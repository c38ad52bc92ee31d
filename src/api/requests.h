/* The options that name a model's inputs, dims and outputs, read against that model. */
#ifndef REFOLD_API_REQUESTS_H
#define REFOLD_API_REQUESTS_H

#include "api/call.h"

/* Applies input-shape, dim and keep-output. */
Status requests_change_interface(const Call *call, Model *model);

/* The shape that input-shape gives the input of that name. It is not ranked when there is none. */
Status requests_input_shape(const Call *call, const Model *model, const char *name, Declared *requested);

/* Gathers input, test-shape and the inputs set in memory. |given| lasts as long as the call and the model. */
Status requests_given_inputs(const Call *call, const Model *model, GivenInputs *given);

#endif
