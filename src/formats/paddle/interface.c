#include "formats/paddle/interface.h"

#include <string.h>

#include "formats/paddle/source.h"

typedef struct Adopter {
    Arena *arena;
    Diag *diag;
    Model *model;
    PaddleSource *source;
    bool is_pir;
} Adopter;

static bool is_renamed(const Adopter *adopter, const Value *value)
{
    return name_map_get(&adopter->model->former_names, value->name);
}

/* Other operators reach such a variable by its name, and at other times. */
static Status require_own_storage(const Adopter *adopter, const Value *value)
{
    const Variable *variable = value->source;
    if (value->overwritten || (variable && variable->is_shared))
        return FAIL(adopter->diag, STATUS_UNSUPPORTED, "'%s' is written more than once, so it cannot be cut or renamed",
                    value->name);
    if (is_renamed(adopter, value) && name_map_get(&adopter->source->variables, value->name))
        return FAIL(adopter->diag, STATUS_BAD_USAGE, "the program has a variable named '%s' already", value->name);
    return STATUS_OK;
}

/* The position of |input| among those that the file has, or their count. */
static size_t former_column(const PaddleSource *source, const Value *input)
{
    size_t column = 0;
    while (column < source->inputs.count && source->inputs.items[column] != input->source)
        column++;
    return column;
}

static Status declare_cut(const Adopter *adopter, Value *input)
{
    PaddleSource *source = adopter->source;
    const Variable *former = input->source;
    const Declared *type = input->declared->ranked || !former ? input->declared : &former->type;
    if (input->declared->kind != TYPE_TENSOR || (former && former->has_lod) || !source->feeds.count)
        return FAIL(adopter->diag, STATUS_UNSUPPORTED, "'%s' cannot be fed as a plain tensor", input->name);
    int64_t dims[MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++)
        dims[axis] = type == input->declared ? type->dims[axis].size : -1;
    Variable *variable = variable_create(adopter->arena, &source->program, source->program.main, input->name);
    variable->id = ++source->program.last_id;
    variable->type = declare_tensor(adopter->arena, input->declared->dtype, dims, type->rank);
    variable->retyped = true;
    input->source = variable;
    if (type != input->declared)
        input->declared = &variable->type;
    return STATUS_OK;
}

static OpRecord *make_feed(const Adopter *adopter, const OpRecord *pattern, Variable *variable, size_t column)
{
    OpRecord *feed = record_copy(adopter->arena, pattern);
    bool is_new = feed->outputs.items[0].variables.items[0] != variable;
    feed->outputs.items[0].variables.items[0] = variable;
    if (attribute_find(feed, "col"))
        attribute_set_int(adopter->arena, feed, "col", ATTRIBUTE_INT, (int64_t)column);
    if (attribute_find(feed, "name"))
        attribute_set_text(adopter->arena, feed, "name", variable->name);
    if (is_new && attribute_find(feed, "shape")) {
        int64_t dims[MAX_RANK];
        for (int axis = 0; axis < variable->type.rank; axis++)
            dims[axis] = variable->type.dims[axis].size;
        attribute_set_ints(adopter->arena, feed, "shape", ATTRIBUTE_SHAPE, (IntList){dims, variable->type.rank});
        attribute_set_int(adopter->arena, feed, "dtype", ATTRIBUTE_DTYPE, dtype_code(variable->type.dtype));
    }
    return feed;
}

/* |feeds| has the successors of the file's, by their former columns, and then |added| new ones. */
static void replace_feeds(const Adopter *adopter, OpRecord **feeds, size_t added)
{
    const PaddleSource *source = adopter->source;
    Block *main = source->program.main;
    size_t kept = 0;
    for (size_t i = 0; i < main->records.count; i++) {
        OpRecord *record = main->records.items[i];
        for (size_t column = 0; column < source->feeds.count; column++)
            if (source->feeds.items[column] == main->records.items[i])
                record = feeds[column];
        if (record)
            main->records.items[kept++] = record;
    }
    main->records.count = kept;
    for (size_t i = 0; i < added; i++)
        VECTOR_PUSH(adopter->arena, &main->records, feeds[source->feeds.count + i]);
}

static Status adopt_inputs(const Adopter *adopter)
{
    PaddleSource *source = adopter->source;
    const Values *inputs = &adopter->model->graph->inputs;
    OpRecord **feeds = ARENA_ARRAY(adopter->arena, OpRecord *, source->feeds.count + inputs->count);
    Variables variables = {0};
    size_t added = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        Value *input = inputs->items[i];
        size_t column = former_column(source, input);
        bool is_cut = column == source->inputs.count;
        if (is_cut || is_renamed(adopter, input))
            TRY(require_own_storage(adopter, input));
        if (is_cut)
            TRY(declare_cut(adopter, input));
        Variable *variable = (Variable *)input->source;
        variable->name = input->name;
        name_map_set(adopter->arena, &source->variables, variable->name, variable);
        feeds[is_cut ? column + added++ : column] =
            make_feed(adopter, source->feeds.items[is_cut ? 0 : column], variable, i);
        VECTOR_PUSH(adopter->arena, &variables, variable);
    }
    replace_feeds(adopter, feeds, added);
    source->inputs = variables;
    return STATUS_OK;
}

static bool was_fetched(const Adopter *adopter, const Value *output)
{
    if (adopter->is_pir)
        return output->producer && output->producer->implicit && strcmp(output->producer->type, "fetch") == 0;
    for (size_t i = 0; i < adopter->source->fetches.count; i++)
        if (strcmp(adopter->source->fetches.items[i]->inputs.items[0].variables.items[0]->name, output->name) == 0)
            return true;
    return false;
}

static void name_fetch(const Adopter *adopter, Node *fetch, const OpRecord *pattern)
{
    OpRecord *record = record_copy(adopter->arena, pattern);
    attribute_set_text(adopter->arena, record, "name", fetch->outputs[0]->name);
    fetch->source = arena_copy(adopter->arena, &(NodeSource){record}, sizeof(NodeSource));
}

/* In PIR the fetch is a node, whose result takes the name. */
static Status add_fetch(const Adopter *adopter, int index)
{
    Graph *graph = adopter->model->graph;
    Value *value = graph_output(graph, index);
    if (!value->producer)
        return FAIL(adopter->diag, STATUS_UNSUPPORTED, "no operator computes '%s', so it cannot be an output",
                    value->name);
    Node *fetch = node_create(graph->result, &(Op){OP_IDENTITY}, &value, 1, 1);
    fetch->type = "fetch";
    fetch->pinned = fetch->implicit = true;
    node_set_input(graph->result, index, node_add_output(fetch, 0, value->name));
    value->name = adopter->model->target.format->fresh_name(adopter->model);
    name_fetch(adopter, fetch, adopter->source->fetches.items[0]);
    return STATUS_OK;
}

static Status adopt_outputs(const Adopter *adopter)
{
    PaddleSource *source = adopter->source;
    const Graph *graph = adopter->model->graph;
    for (int i = 0; i < graph_output_count(graph); i++) {
        const Value *output = graph_output(graph, i);
        bool is_fetched = was_fetched(adopter, output);
        if (output->kind != VALUE_INPUT && (!is_fetched || is_renamed(adopter, output)))
            TRY(require_own_storage(adopter, output));
        if (adopter->is_pir && !is_fetched)
            TRY(add_fetch(adopter, i));
        else if (adopter->is_pir && is_renamed(adopter, output))
            name_fetch(adopter, output->producer, ((const NodeSource *)output->producer->source)->record);
    }
    source->fetches.capacity = source->fetches.count;
    while (source->fetches.count < (size_t)graph_output_count(graph)) {
        const OpRecord *pattern = source->fetches.items[0];
        VECTOR_PUSH(adopter->arena, &source->fetches, pattern);
    }
    return STATUS_OK;
}

Status paddle_adopt_interface(Diag *diag, Model *model)
{
    PaddleSource *source = model->source;
    Adopter adopter = {model->arena, diag, model, source, source->program.format == FORMAT_PIR};
    TRY(adopt_inputs(&adopter));
    return adopt_outputs(&adopter);
}
