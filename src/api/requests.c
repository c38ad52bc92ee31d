#include "api/requests.h"

#include <string.h>

#include "api/names.h"
#include "base/map.h"
#include "formats/npy/npy.h"
#include "rewrites/edit/interface.h"

static Strings input_names(Arena *arena, const Model *model)
{
    Strings names = {0};
    for (size_t i = 0; i < model->graph->inputs.count; i++)
        VECTOR_PUSH(arena, &names, model->graph->inputs.items[i]->name);
    return names;
}

static Strings output_names(Arena *arena, const Model *model)
{
    Strings names = {0};
    for (int i = 0; i < graph_output_count(model->graph); i++)
        VECTOR_PUSH(arena, &names, graph_output(model->graph, i)->name);
    return names;
}

static Strings dim_names(Arena *arena, const Model *model)
{
    Strings names = {0};
    NameMap seen = {0};
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        const Declared *declared = model->graph->inputs.items[i]->declared;
        for (int axis = 0; declared && declared->ranked && axis < declared->rank; axis++) {
            DeclaredDim *dim = &declared->dims[axis];
            if (!dim->name || name_map_get(&seen, dim->name))
                continue;
            name_map_set(arena, &seen, dim->name, dim);
            VECTOR_PUSH(arena, &names, dim->name);
        }
    }
    return names;
}

typedef struct Request {
    const char *name, *value;
} Request;

/* Reads a name, |separator| and a value. Either may hold the separator too, so the longest known name decides. */
static Status split_request(const Call *call, const char *text, char separator, const char *noun, const Strings *known,
                            Request *request)
{
    *request = (Request){0};
    for (size_t i = 0; i < known->count; i++) {
        const char *name = known->items[i];
        size_t length = strlen(name);
        if (strncmp(text, name, length) == 0 && text[length] == separator &&
            (!request->name || length > strlen(request->name)))
            *request = (Request){name, text + length + 1};
    }
    if (request->name)
        return STATUS_OK;

    char *name = arena_strdup(call->scratch, text);
    char *end = strrchr(name, separator);
    if (!end)
        return FAIL(call->diag, STATUS_BAD_USAGE, "expected the %s's name first, as in '%s%c...'", noun,
                    known->count ? known->items[0] : "NAME", separator);
    *end = '\0';
    explain_unknown_name(call->scratch, call->diag, noun, name, known);
    return STATUS_BAD_USAGE;
}

static bool is_dim_name(const char *text)
{
    return (*text >= 'a' && *text <= 'z') || (*text >= 'A' && *text <= 'Z') || *text == '_';
}

typedef struct ShapeRequest {
    const char *input;
    int rank;
    DeclaredDim *dims;
} ShapeRequest;

/* As "x:1,3,height,?". What it allocates lives in |arena|. */
static Status parse_shape(const Call *call, Arena *arena, const Model *model, const char *text, ShapeRequest *shape)
{
    Request request;
    Strings known = input_names(call->scratch, model);
    TRY(split_request(call, text, ':', "input", &known, &request));
    Strings parts = split_list(arena, request.value);
    if (parts.count > MAX_RANK)
        return FAIL(call->diag, STATUS_BAD_USAGE, "a shape has at most %d dims", MAX_RANK);
    *shape = (ShapeRequest){request.name, (int)parts.count, ARENA_ARRAY(arena, DeclaredDim, parts.count)};
    for (int i = 0; i < shape->rank; i++) {
        const char *part = parts.items[i];
        if (strcmp(part, "?") == 0 || strcmp(part, "-1") == 0 || strcmp(part, "None") == 0)
            shape->dims[i] = (DeclaredDim){.size = -1};
        else if (is_dim_name(part))
            shape->dims[i] = (DeclaredDim){.size = -1, .name = part};
        else if (!parse_count(part, INT64_MAX, &shape->dims[i].size))
            return FAIL(call->diag, STATUS_BAD_USAGE, "'%s' is not a size, a name or '?'", part);
    }
    return STATUS_OK;
}

static Status set_input_shape(const Call *call, Model *model, const char *text)
{
    ShapeRequest shape;
    TRY(parse_shape(call, model->arena, model, text, &shape));
    return interface_set_input_shape(call->diag, model, shape.input, shape.dims, shape.rank);
}

static Status set_dim(const Call *call, Model *model, const char *text, const Strings *known, Strings *fixed)
{
    Request request;
    int64_t size;
    TRY(split_request(call, text, '=', "input dim", known, &request));
    if (!parse_count(request.value, INT64_MAX, &size))
        return FAIL(call->diag, STATUS_BAD_USAGE, "'%s' is not a size%s", request.value,
                    strchr(request.value, ',') ? "; repeat --dim for each dim" : "");
    if (names_contain(fixed, request.name))
        return FAIL(call->diag, STATUS_BAD_USAGE, "dim '%s' is given twice", request.name);
    VECTOR_PUSH(call->scratch, fixed, request.name);
    return interface_set_dim(call->diag, model, request.name, size);
}

static Status keep_outputs(const Call *call, Model *model, const Strings *kept)
{
    Strings known = output_names(call->scratch, model);
    for (size_t i = 0; i < kept->count; i++)
        TRY(require_known_name(call->scratch, call->diag, "output", kept->items[i], &known));
    return interface_keep_outputs(call->diag, model, kept);
}

Status requests_change_interface(const Call *call, Model *model)
{
    const Strings *shapes = &call->options->input_shapes, *dims = &call->options->dims;
    for (size_t i = 0; i < shapes->count; i++)
        TRY_AT(call->diag, set_input_shape(call, model, shapes->items[i]), "--input-shape %s", shapes->items[i]);
    Strings known = dim_names(call->scratch, model), fixed = {0};
    for (size_t i = 0; i < dims->count; i++)
        TRY_AT(call->diag, set_dim(call, model, dims->items[i], &known, &fixed), "--dim %s", dims->items[i]);
    if (call->options->kept_outputs.count)
        TRY_AT(call->diag, keep_outputs(call, model, &call->options->kept_outputs), "--keep-output");
    if (call->options->cut_inputs.count || call->options->renames.count)
        return FAIL(call->diag, STATUS_UNSUPPORTED, "--cut-input and --rename are not supported");
    return STATUS_OK;
}

static Status give(const Call *call, GivenInputs *given, GivenInput input)
{
    if (given_find(given, input.name))
        return FAIL(call->diag, STATUS_BAD_USAGE, "input '%s' is given twice", input.name);
    VECTOR_PUSH(call->scratch, given, input);
    return STATUS_OK;
}

static Status give_shape(const Call *call, const Model *model, const char *text, GivenInputs *given)
{
    ShapeRequest shape;
    TRY(parse_shape(call, call->scratch, model, text, &shape));
    GivenInput input = {shape.input, {.rank = shape.rank}};
    for (int i = 0; i < shape.rank; i++)
        input.tensor.dims[i] = shape.dims[i].size;
    return give(call, given, input);
}

static Status give_file(const Call *call, const Model *model, const char *text, GivenInputs *given)
{
    Request request;
    Strings known = input_names(call->scratch, model);
    TRY(split_request(call, text, '=', "input", &known, &request));
    GivenInput input = {request.name, .has_data = true};
    TRY(npy_load(call->scratch, call->diag, request.value, &input.tensor));
    return give(call, given, input);
}

Status requests_given_inputs(const Call *call, const Model *model, GivenInputs *given)
{
    const Strings *shapes = &call->options->test_shapes, *files = &call->options->input_files;
    const GivenInputs *in_memory = &call->options->inputs;
    Strings known = input_names(call->scratch, model);
    *given = (GivenInputs){0};
    for (size_t i = 0; i < in_memory->count; i++) {
        TRY(require_known_name(call->scratch, call->diag, "input", in_memory->items[i].name, &known));
        TRY(give(call, given, in_memory->items[i]));
    }
    for (size_t i = 0; i < files->count; i++)
        TRY_AT(call->diag, give_file(call, model, files->items[i], given), "--input");
    for (size_t i = 0; i < shapes->count; i++)
        TRY_AT(call->diag, give_shape(call, model, shapes->items[i], given), "--test-shape %s", shapes->items[i]);
    return STATUS_OK;
}
