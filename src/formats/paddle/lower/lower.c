#include "formats/paddle/lower/lower.h"

#include <string.h>

#include "formats/paddle/faults/faults.h"
#include "formats/paddle/lower/lowerer.h"

static int64_t size_to_declare(DeclaredDim dim)
{
    return dim.size < 0 && dim.hint > 0 ? dim.hint : dim.size;
}

static bool input_changed(const Value *input, const Variable *variable)
{
    bool changed = input->declared->rank != variable->type.rank;
    for (int i = 0; i < variable->type.rank && !changed; i++) {
        int64_t old_size = variable->type.dims[i].size;
        int64_t size = size_to_declare(input->declared->dims[i]);
        changed = size != old_size && (old_size != 0 || size > 0);
    }
    return changed;
}

/* ProgramDesc's feed and fetch operators name a holder variable besides the tensor. */
static void carry_holder(Lowerer *lowerer, Slots *slots)
{
    for (size_t i = 0; i < slots->count; i++)
        for (size_t j = 0; j < slots->items[i].variables.count; j++)
            slots->items[i].variables.items[j] = carry_variable(lowerer, slots->items[i].variables.items[j]);
}

static void lower_input(Lowerer *lowerer, const Value *input, const Variable *source, const OpRecord *feed)
{
    OpRecord *record = record_copy(lowerer->arena, feed);
    carry_holder(lowerer, &record->inputs);
    carry_holder(lowerer, &record->outputs);
    Variable *variable = lowerer->locations[input->id] = carry_variable(lowerer, source);
    lowerer->occupants[source->index] = input;
    if (input_changed(input, source)) {
        int64_t dims[MAX_RANK];
        for (int i = 0; i < input->declared->rank; i++)
            dims[i] = size_to_declare(input->declared->dims[i]);
        variable->type = declare_tensor(lowerer->arena, source->type.dtype, dims, input->declared->rank);
        variable->retyped = lowerer->inputs_changed = true;
        if (attribute_find(record, "shape"))
            attribute_set_ints(lowerer->arena, record, "shape", ATTRIBUTE_SHAPE, (IntList){dims, variable->type.rank});
    }
    VECTOR_PUSH(lowerer->arena, &lowerer->block->records, record);
}

/* They keep their order in the file, which paddle.jit.load goes by instead of their columns. */
static void lower_inputs(Lowerer *lowerer)
{
    const PaddleSource *source = lowerer->source;
    const Block *main = source->program.main;
    for (size_t i = 0, position = 0; i < main->records.count; i++) {
        const OpRecord *record = main->records.items[i];
        if (!name_in(record->type, INPUT_OPERATORS))
            continue;
        int64_t column = attribute_int(record, "col", (int64_t)position++);
        lower_input(lowerer, lowerer->model->graph->inputs.items[column], source->inputs.items[column], record);
    }
}

/* ProgramDesc's outputs are known by the names of their variables. */
static Variable *locate_named_output(Lowerer *lowerer, const Value *output)
{
    const Variable *home = home_of(lowerer, output);
    if (home) {
        hold(lowerer, home, output, output->graph->result);
        return carry_variable(lowerer, home);
    }
    if (output->created && output->constant && !lowerer->locations[output->id])
        emit_constant(lowerer, output->constant, define_value(lowerer, output));
    Variable *variable = locate_value(lowerer, output);
    if (strcmp(variable->name, output->name) != 0)
        emit_copy(lowerer, variable, define_value(lowerer, output));
    return lowerer->locations[output->id];
}

static OpRecord *lower_output(Lowerer *lowerer, const Value *output, int column)
{
    OpRecord *record;
    if (lowers_to_pir(lowerer)) {
        record = record_copy(lowerer->arena, ((const NodeSource *)output->producer->source)->record);
        record->inputs.items[0].variables.items[0] = locate_value(lowerer, node_input(output->producer, 0));
        record->outputs.items[0].variables.items[0] = define_value(lowerer, output);
    } else {
        record = record_copy(lowerer->arena, lowerer->source->fetches.items[column]);
        record->inputs.items[0].variables.items[0] = locate_named_output(lowerer, output);
        carry_holder(lowerer, &record->outputs);
    }
    attribute_set_int(lowerer->arena, record, "col", ATTRIBUTE_INT, column);
    return record;
}

/* A parameter file that we have not seen must go on fitting. And Paddle cannot load one that is empty. */
static void keep_needed_parameters(Lowerer *lowerer)
{
    Variables original = sorted_parameters(lowerer->arena, &lowerer->source->program);
    const Variable *smallest = NULL;
    for (size_t i = 0; i < original.count; i++) {
        if (lowerer->model->lacks_weights)
            carry_variable(lowerer, original.items[i]);
        if (!smallest || original.items[i]->stored_size < smallest->stored_size)
            smallest = original.items[i];
    }
    if (!sorted_parameters(lowerer->arena, lowerer->program).count)
        carry_variable(lowerer, smallest);
}

/* A bias that is saved as a vector again may equal one that the model has. */
static void offer_parameters(Lowerer *lowerer)
{
    const Values *constants = &lowerer->model->graph->constants;
    for (size_t i = 0; i < constants->count; i++) {
        const Value *value = constants->items[i];
        if (value->use_count && !value->created && !value->overwritten && value->constant && value->constant->rank == 1)
            note_written_constant(lowerer, value->constant, locate_value(lowerer, value));
    }
}

Status lower_model(Arena *arena, Diag *diag, const Model *model, PaddleProgram *program)
{
    const PaddleSource *source = model->source;
    const Graph *graph = model->graph;
    *program = source->program;
    program->variables = (Variables){0};
    program->main = ARENA_NEW(arena, Block);
    program->main->raw = source->program.main->raw;
    Lowerer lowerer = {arena, diag, model, source, program, program->main};
    lowerer.inputs_changed = model->batch_name != NULL;
    lowerer.copies = ARENA_ARRAY(arena, Variable *, source->program.variables.count);
    lowerer.occupants = ARENA_ARRAY(arena, const Value *, source->program.variables.count);
    lowerer.locations = ARENA_ARRAY(arena, Variable *, model->value_count);

    lowerer.is_state = ARENA_ARRAY(arena, bool, source->program.variables.count);
    graph_walk(model->graph, note_state, &lowerer);

    offer_parameters(&lowerer);
    lower_inputs(&lowerer);
    TRY(lower_nodes(&lowerer, graph));
    OpRecord **fetches = ARENA_ARRAY(arena, OpRecord *, graph_output_count(graph));
    for (int i = 0; i < graph_output_count(graph); i++)
        fetches[i] = lower_output(&lowerer, graph_output(graph, i), i);
    for (int i = 0; i < graph_output_count(graph); i++)
        VECTOR_PUSH(arena, &program->main->records, fetches[i]);
    keep_needed_parameters(&lowerer);
    avoid_faults(arena, program, &source->variables);
    if (!lowers_to_pir(&lowerer))
        complete_new_records(arena, program->main);
    return STATUS_OK;
}
