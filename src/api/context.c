/* Contexts: their lifetime, options, inputs and callback. */
#include <stdlib.h>
#include <string.h>

#include "api/call.h"

const char *refold_version(void)
{
    return REFOLD_VERSION;
}

static Status create_options(void *context)
{
    refold_context *owner = context;
    owner->options = options_default(arena_create(owner->arena));
    return STATUS_OK;
}

refold_context *refold_context_create(void)
{
    refold_context *context = calloc(1, sizeof *context);
    if (!context)
        return NULL;
    context->arena = arena_create_root();
    if (context->arena && arena_guard(context->arena, &context->diag, create_options, context) == STATUS_OK)
        return context;
    refold_context_free(context);
    return NULL;
}

void refold_context_free(refold_context *context)
{
    if (context)
        arena_destroy(context->arena);
    free(context);
}

const char *refold_error(const refold_context *context)
{
    return context->error;
}

static Status set_option(Call *call)
{
    const char *const *name_and_value = call->arguments;
    return options_set(&call->context->options, call->diag, name_and_value[0], name_and_value[1]);
}

refold_status refold_set_option(refold_context *context, const char *name, const char *value)
{
    return call_run((Call){context, .arguments = (const char *[]){name, value}}, set_option, NULL);
}

static Status borrow_tensor(Diag *diag, const refold_tensor *input, Tensor *tensor)
{
    DType dtype = (DType)input->dtype;
    size_t bytes;
    if ((unsigned)dtype >= DTYPE_COUNT || !dtype_is_computable(dtype))
        return FAIL(diag, STATUS_BAD_USAGE, "element type %d is not a refold_dtype", (int)input->dtype);
    if (input->rank < 0 || input->rank > MAX_RANK)
        return FAIL(diag, STATUS_BAD_USAGE, "rank %d is not from 0 to %d", input->rank, MAX_RANK);
    if (!tensor_checked_size(dtype, input->dims, input->rank, &bytes))
        return FAIL(diag, STATUS_BAD_USAGE, "its dims are negative or too large");
    if (bytes && !input->data)
        return FAIL(diag, STATUS_BAD_USAGE, "it has no data");
    *tensor = tensor_describe(dtype, input->dims, input->rank);
    tensor->data = (void *)(bytes ? input->data : "");
    return STATUS_OK;
}

Status borrow_input(Diag *diag, const refold_tensor *input, Tensor *tensor)
{
    TRY_AT(diag, borrow_tensor(diag, input, tensor), "input '%s'", input->name);
    return STATUS_OK;
}

static Status set_input(Call *call)
{
    const refold_tensor *input = call->arguments;
    Options *options = &call->context->options;
    Tensor tensor;
    TRY(borrow_input(call->diag, input, &tensor));
    for (size_t i = 0; i < options->inputs.count; i++) {
        if (strcmp(options->inputs.items[i].name, input->name) == 0) {
            options->inputs.items[i].tensor = tensor;
            return STATUS_OK;
        }
    }
    GivenInput given = {arena_strdup(options->arena, input->name), tensor, .has_data = true};
    VECTOR_PUSH(options->arena, &options->inputs, given);
    return STATUS_OK;
}

refold_status refold_set_input(refold_context *context, const refold_tensor *input)
{
    return call_run((Call){context, .arguments = (void *)input}, set_input, NULL);
}

void refold_reset_options(refold_context *context)
{
    arena_clear(context->options.arena);
    context->options = options_default(context->options.arena);
}

void refold_set_progress(refold_context *context, refold_progress progress, void *user)
{
    context->progress = progress;
    context->progress_user = user;
}
