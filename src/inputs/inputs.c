#include "inputs/inputs.h"

#include <inttypes.h>
#include <string.h>

#include "inputs/draw.h"
#include "inputs/namesakes.h"
#include "inputs/repair.h"
#include "inputs/stacked_types.h"

enum {
    MAX_PRINTED_INPUTS = 8,
    MAX_PRINTED_ELEMENTS = 6,
};

const GivenInput *given_find(const GivenInputs *given, const char *name)
{
    for (size_t i = 0; given && i < given->count; i++)
        if (strcmp(given->items[i].name, name) == 0)
            return &given->items[i];
    return NULL;
}

bool input_accepts(const Value *input, const Tensor *tensor)
{
    const Declared *declared = input->declared;
    if (!declared)
        return true;
    if (declared->dtype != DTYPE_UNKNOWN && tensor->dtype != DTYPE_UNKNOWN && declared->dtype != tensor->dtype)
        return false;
    if (!declared->ranked)
        return true;
    for (int i = 0; i < declared->rank && i < tensor->rank; i++)
        if (declared->dims[i].size >= 0 && tensor->dims[i] >= 0 && declared->dims[i].size != tensor->dims[i])
            return false;
    return declared->rank == tensor->rank;
}

Status require_weights(Diag *diag, const Model *model)
{
    const Values *constants = &model->graph->constants;
    for (size_t i = 0; model->lacks_weights && i < constants->count; i++)
        if (!constants->items[i]->constant)
            return FAIL(diag, STATUS_BAD_MODEL,
                        "%s: parameter '%s' has no file; put the parameter file beside the program, or optimize with "
                        "--no-verify",
                        model->path, constants->items[i]->name);
    return STATUS_OK;
}

/* An opaque node of |graph|, unless some run may meet none. */
static const Node *find_missing_kernel(const Graph *graph)
{
    FOR_EACH_NODE (node, graph) {
        const Node *found = node->op.kind == OP_OPAQUE ? node : NULL;
        bool enters_a_body = node->op.kind == OP_CALL || node->op.kind == OP_IF;
        for (int i = 0; enters_a_body && i < node->body_count && (i == 0 || found); i++)
            found = find_missing_kernel(node->bodies[i]);
        if (found)
            return found;
    }
    return NULL;
}

static Status require_kernels(Diag *diag, const Model *model)
{
    const Node *node = find_missing_kernel(model->graph);
    if (node)
        return FAIL(diag, STATUS_UNSUPPORTED, "%s: %s '%s': there is no kernel for this operator", model->path,
                    node->type, node_label(node));
    return STATUS_OK;
}

static Status fail_unknown_input(Arena *arena, Diag *diag, const Model *model, const char *name)
{
    const Values *inputs = &model->graph->inputs;
    Text names = {.arena = arena};
    for (size_t i = 0; i < inputs->count && i < MAX_PRINTED_INPUTS; i++)
        text_printf(&names, "%s'%s'", i ? ", " : "", inputs->items[i]->name);
    return FAIL(diag, STATUS_BAD_USAGE, "%s: there is no input '%s'; the inputs are %s%s", model->path, name,
                inputs->count ? text_string(&names) : "none", inputs->count > MAX_PRINTED_INPUTS ? ", ..." : "");
}

Status inputs_check_given(Arena *arena, Diag *diag, const Model *model, const GivenInputs *given)
{
    const Values *inputs = &model->graph->inputs;
    for (size_t i = 0; given && i < given->count; i++) {
        const GivenInput *item = &given->items[i];
        size_t found = 0;
        while (found < inputs->count && strcmp(inputs->items[found]->name, item->name) != 0)
            found++;
        if (found == inputs->count)
            return fail_unknown_input(arena, diag, model, item->name);
        const Value *input = inputs->items[found];
        Tensor tensor = item->tensor;
        if (!item->has_data && input->declared)
            tensor.dtype = input->declared->dtype;
        if (input_accepts(input, &tensor))
            continue;
        Text text = {.arena = arena};
        declared_print(&text, input->declared);
        text_append(&text, ", but was given ");
        tensor_print_type(&text, &tensor);
        return FAIL(diag, STATUS_BAD_USAGE, "%s: input '%s' expects %s", model->path, item->name, text_string(&text));
    }
    return STATUS_OK;
}

static void print_input(Text *text, const char *name, const Datum *input)
{
    const Tensor *tensor = input->is_sequence && input->item_count ? input->items : &input->tensor;
    int64_t count = tensor_count(tensor);
    bool is_whole = dtype_is_integer(tensor->dtype) || tensor->dtype == DTYPE_BOOL;
    if (is_whole && !input->is_sequence && tensor->rank <= 1 && count > 0 && count <= MAX_PRINTED_ELEMENTS) {
        text_printf(text, "%s = %s", name, tensor->rank ? "[" : "");
        for (int64_t i = 0; i < count; i++)
            text_printf(text, "%s%" PRId64, i ? "," : "", tensor_get_int(tensor, i));
        text_append(text, tensor->rank ? "]" : "");
    } else {
        text_printf(text, "%s: %s", name, input->is_sequence ? "a sequence of " : "");
        tensor_print_type(text, tensor);
    }
}

const char *inputs_print(Arena *arena, const Model *model, const Datum *inputs)
{
    Text text = {.arena = arena};
    int printed = 0;
    for (size_t i = 0; i < model->graph->inputs.count && printed <= MAX_PRINTED_INPUTS; i++) {
        if (!tensor_is_present(&inputs[i].tensor))
            continue;
        text_append(&text, printed ? ", " : "");
        if (printed++ == MAX_PRINTED_INPUTS)
            text_append(&text, "...");
        else
            print_input(&text, model->graph->inputs.items[i]->name, &inputs[i]);
    }
    return printed ? text_string(&text) : "no inputs";
}

/* One item in the batch, at the file's sizes or else at ample ones. */
static Wish wish_typical(Arena *arena, const InputSpace *space)
{
    Wish wish = wish_distinct(arena, space, true);
    for (size_t i = 0; i < space->unknowns.count; i++) {
        const Unknown *unknown = &space->unknowns.items[i];
        if (!unknown->is_given && !unknown->is_element && unknown->index == 0)
            wish.sizes[i] = 1;
    }
    return wish_hinted(space, wish);
}

static bool has_choice(const InputSpace *space)
{
    for (size_t i = 0; i < space->unknowns.count; i++)
        if (!space->unknowns.items[i].is_given)
            return true;
    return false;
}

/* STATUS_REJECTED when no sizes seem to suit. |chosen| is then the likeliest, on which a run will say what is wrong. */
static Status choose_sizes(Arena *arena, Diag *diag, const InputSpace *space, Sizes *chosen)
{
    Wish wishes[] = {wish_typical(arena, space), wish_uniform(arena, space, 1)};
    Repairer repairer = repairer_create(arena, space, (ExecOptions){0});
    for (size_t i = 0; i < COUNT_OF(wishes) && has_choice(space); i++) {
        *chosen = solver_solve(arena, space, wishes[i]);
        Status status = *chosen ? repair_sizes(&repairer, diag, &wishes[i], (DrawStyle){0}, full_allowance, *chosen)
                                : STATUS_REJECTED;
        if (status != STATUS_REJECTED)
            return status;
    }
    *chosen = solver_solve(arena, space, wishes[0]);
    if (*chosen)
        return has_choice(space) ? STATUS_REJECTED : STATUS_OK;
    *chosen = wishes[0].sizes;
    return STATUS_REJECTED;
}

static Status choose_space_and_sizes(Arena *arena, Diag *diag, Model *model, const GivenInputs *given,
                                     const InputSpace **space, Sizes *sizes)
{
    *space = space_create(arena, model, (SpaceOptions){given, .joins_names = true});
    bool are_joinable = space_check_given_names(diag, *space) == STATUS_OK;
    Status status = are_joinable ? choose_sizes(arena, diag, *space, sizes) : STATUS_REJECTED;
    if (status == STATUS_REJECTED && (!are_joinable || has_namesake_dims(arena, model))) {
        *space = space_create(arena, model, (SpaceOptions){given});
        status = choose_sizes(arena, diag, *space, sizes);
    }
    if (status == STATUS_REJECTED && (*space)->analysis->could_guess) {
        SpaceOptions options = (*space)->options;
        options.guesses_shapes = true;
        *space = space_create(arena, model, options);
        status = choose_sizes(arena, diag, *space, sizes);
    }
    return status == STATUS_REJECTED ? STATUS_OK : status;
}

Status inputs_choose(Arena *arena, Diag *diag, Model *model, const GivenInputs *given, Datum *inputs)
{
    TRY(require_weights(diag, model));
    TRY(require_kernels(diag, model));
    TRY(inputs_check_given(arena, diag, model, given));
    Arena *scratch = arena_create(arena);
    declare_stacked_types(scratch, model, DTYPE_UNKNOWN);
    const InputSpace *space;
    Sizes sizes;
    Status status = choose_space_and_sizes(scratch, diag, model, given, &space, &sizes);
    if (status == STATUS_OK && !draw_inputs(arena, space, sizes, (DrawStyle){0}, inputs))
        status =
            FAIL(diag, STATUS_LIMIT, "%s: the inputs are too large to make up; give them with --input", model->path);
    arena_destroy(scratch);
    return status;
}
