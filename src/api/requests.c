#include "api/requests.h"

#include <string.h>

#include "api/names.h"
#include "base/map.h"
#include "formats/npy/npy.h"
#include "rewrites/edit/cuts.h"
#include "rewrites/edit/interface.h"
#include "rewrites/edit/renames.h"

static Strings input_names(Arena *arena, const Model *model)
{
    Strings names = {0};
    for (size_t i = 0; i < model->graph->inputs.count; i++)
        VECTOR_PUSH(arena, &names, model->graph->inputs.items[i]->name);
    return names;
}

static Strings dim_names(Arena *arena, const Values *ports)
{
    Strings names = {0};
    NameMap seen = {0};
    for (size_t i = 0; i < ports->count; i++) {
        const Declared *declared = ports->items[i]->declared;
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

Status requests_input_shape(const Call *call, const Model *model, const char *name, Declared *requested)
{
    const Strings *shapes = &call->options->input_shapes;
    *requested = (Declared){0};
    for (size_t i = 0; i < shapes->count; i++) {
        ShapeRequest shape;
        if (strncmp(shapes->items[i], name, strlen(name)) != 0 || shapes->items[i][strlen(name)] != ':')
            continue;
        TRY_AT(call->diag, parse_shape(call, call->scratch, model, shapes->items[i], &shape), "--input-shape %s",
               shapes->items[i]);
        if (strcmp(shape.input, name) == 0)
            *requested = (Declared){.ranked = true, .rank = shape.rank, .dims = shape.dims};
    }
    return STATUS_OK;
}

static Status set_dim(const Call *call, Model *model, const char *text, const Strings *known, NameMap *fixed)
{
    Request request;
    int64_t size;
    TRY(split_request(call, text, '=', "input dim", known, &request));
    if (!parse_count(request.value, INT64_MAX, &size))
        return FAIL(call->diag, STATUS_BAD_USAGE, "'%s' is not a size%s", request.value,
                    strchr(request.value, ',') ? "; repeat --dim for each dim" : "");
    if (name_map_get(fixed, request.name))
        return FAIL(call->diag, STATUS_BAD_USAGE, "dim '%s' is given twice", request.name);
    name_map_set(call->scratch, fixed, request.name, arena_copy(call->scratch, &size, sizeof size));
    return interface_set_dim(call->diag, model, request.name, size);
}

/* The requests for shapes and dims that are still to be applied. */
typedef struct Resizing {
    Strings shapes, dims;
    NameMap fixed_dims;
} Resizing;

/* With |may_wait|, a request that names nothing is left for the inputs that a cut will add. */
static Status resize_inputs(const Call *call, Model *model, bool may_wait, Resizing *resizing)
{
    Strings shapes = resizing->shapes, dims = resizing->dims, known = input_names(call->scratch, model);
    resizing->shapes = resizing->dims = (Strings){0};
    for (size_t i = 0; i < shapes.count; i++) {
        if (may_wait && split_request(call, shapes.items[i], ':', "input", &known, &(Request){0}) != STATUS_OK)
            VECTOR_PUSH(call->scratch, &resizing->shapes, shapes.items[i]);
        else
            TRY_AT(call->diag, set_input_shape(call, model, shapes.items[i]), "--input-shape %s", shapes.items[i]);
    }
    known = dim_names(call->scratch, &model->graph->inputs);
    for (size_t i = 0; i < dims.count; i++) {
        if (may_wait && split_request(call, dims.items[i], '=', "input dim", &known, &(Request){0}) != STATUS_OK)
            VECTOR_PUSH(call->scratch, &resizing->dims, dims.items[i]);
        else
            TRY_AT(call->diag, set_dim(call, model, dims.items[i], &known, &resizing->fixed_dims), "--dim %s",
                   dims.items[i]);
    }
    interface_set_derived_dims(model, &resizing->fixed_dims);
    return STATUS_OK;
}

static Status require_tensors(const Call *call, const Strings *names, const Strings *known)
{
    for (size_t i = 0; i < names->count; i++)
        TRY(require_known_name(call->scratch, call->diag, "tensor", names->items[i], known));
    return STATUS_OK;
}

static Status cut(const Call *call, Model *model)
{
    const Options *options = call->options;
    Strings known = cuts_possible(call->scratch, model);
    TRY_AT(call->diag, require_tensors(call, &options->cut_inputs, &known), "--cut-input");
    TRY_AT(call->diag, require_tensors(call, &options->kept_outputs, &known), "--keep-output");
    return cuts_make(call->diag, model, &options->cut_inputs, &options->kept_outputs);
}

static Status add_rename(const Call *call, Model *model, const char *text, const Strings *known, NameMap *new_names)
{
    Request request;
    TRY(split_request(call, text, '=', "input, output or dim", known, &request));
    if (!*request.value)
        return FAIL(call->diag, STATUS_BAD_USAGE, "the new name is empty");
    if (name_map_get(new_names, request.name))
        return FAIL(call->diag, STATUS_BAD_USAGE, "'%s' is renamed twice", request.name);
    name_map_set(model->arena, new_names, request.name, arena_strdup(model->arena, request.value));
    return STATUS_OK;
}

static Status rename_ports(const Call *call, Model *model)
{
    const Graph *graph = model->graph;
    Values ports = {0};
    for (size_t i = 0; i < graph->inputs.count; i++)
        VECTOR_PUSH(call->scratch, &ports, graph->inputs.items[i]);
    for (int i = 0; i < graph_output_count(graph); i++)
        VECTOR_PUSH(call->scratch, &ports, graph_output(graph, i));
    Strings known = dim_names(call->scratch, &ports);
    for (size_t i = 0; i < ports.count; i++)
        VECTOR_PUSH(call->scratch, &known, ports.items[i]->name);

    const Strings *renames = &call->options->renames;
    NameMap *new_names = ARENA_NEW(model->arena, NameMap);
    for (size_t i = 0; i < renames->count; i++)
        TRY_AT(call->diag, add_rename(call, model, renames->items[i], &known, new_names), "--rename %s",
               renames->items[i]);
    TRY_AT(call->diag, renames_make(call->diag, model, new_names), "--rename");
    return STATUS_OK;
}

/* Names change last, so that the other requests all go by those in the file. */
Status requests_change_interface(const Call *call, Model *model)
{
    const Options *options = call->options;
    bool cuts = options->cut_inputs.count || options->kept_outputs.count;
    Resizing resizing = {options->input_shapes, options->dims};
    TRY(resize_inputs(call, model, options->cut_inputs.count, &resizing));
    if (cuts) {
        TRY(cut(call, model));
        TRY(resize_inputs(call, model, false, &resizing));
    }
    if (options->renames.count)
        TRY(rename_ports(call, model));
    return cuts || options->renames.count ? interface_settle(call->diag, model) : STATUS_OK;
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
