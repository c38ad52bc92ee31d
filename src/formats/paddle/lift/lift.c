/* Lifts a whole program: its names, inputs and outputs, and the marks that keep rules off shared storage. */
#include "formats/paddle/lift/lift.h"

#include <string.h>

#include "formats/paddle/fusions.h"
#include "formats/paddle/lift/lifter.h"

static Variable *only_variable(const Slots *slots)
{
    bool present = slots->count == 1 && slots->items[0].kind == SLOT_PLAIN && slots->items[0].variables.count == 1;
    return present ? slots->items[0].variables.items[0] : NULL;
}

/* The records of those types, in the order of their "col" attributes. PIR's inputs have none, and keep their order. */
static Status order_by_column(Lifter *lifter, const char *types, const OpRecord ***ordered, size_t *count)
{
    const Block *main = lifter->source->program.main;
    *count = 0;
    for (size_t i = 0; i < main->records.count; i++)
        *count += name_in(main->records.items[i]->type, types);
    *ordered = ARENA_ARRAY(lifter->arena, const OpRecord *, *count);
    for (size_t i = 0, position = 0; i < main->records.count; i++) {
        const OpRecord *record = main->records.items[i];
        if (!name_in(record->type, types))
            continue;
        uint64_t column = (uint64_t)attribute_int(record, "col", (int64_t)position++);
        if (column >= *count || (*ordered)[column])
            return FAIL(lifter->diag, STATUS_BAD_MODEL, "the %s operators are not numbered from 0 to %zu", record->type,
                        *count - 1);
        bool has_operand = !lifts_pir(lifter) || !strcmp(record->type, "fetch");
        if (!only_variable(&record->outputs) || record->blocks.count ||
            (has_operand ? !only_variable(&record->inputs) : record->inputs.count > 0))
            return FAIL(lifter->diag, STATUS_BAD_MODEL, "a %s operator does not name one variable", record->type);
        (*ordered)[column] = record;
    }
    return STATUS_OK;
}

/* Users know these variables by name. */
static Status claim_name(Lifter *lifter, Variable *variable, const char *name)
{
    const Variable *holder = name_map_get(&lifter->source->variables, name);
    if (holder && holder != variable)
        return FAIL(lifter->diag, STATUS_BAD_MODEL, "two inputs, outputs or parameters are named '%s'", name);
    variable->name = name;
    name_map_set(lifter->arena, &lifter->source->variables, name, variable);
    return STATUS_OK;
}

/* A block may declare a name that another block has too. The later one gives way. */
static Status claim_names(Lifter *lifter)
{
    PaddleSource *source = lifter->source;
    const Variables *variables = &source->program.variables;
    for (size_t i = 0; i < variables->count; i++)
        if (variables->items[i]->is_parameter)
            TRY(claim_name(lifter, variables->items[i], variables->items[i]->name));
    for (size_t i = 0; i < source->feeds.count; i++) {
        Variable *variable = only_variable(&source->feeds.items[i]->outputs);
        TRY(claim_name(lifter, variable, attribute_text(source->feeds.items[i], "name", variable->name)));
    }
    for (size_t i = 0; i < source->fetches.count && lifts_pir(lifter); i++) {
        Variable *variable = only_variable(&source->fetches.items[i]->outputs);
        const char *name = attribute_text(source->fetches.items[i], "name", variable->name);
        if (!name_map_get(&source->variables, name))
            TRY(claim_name(lifter, variable, name));
    }
    for (size_t i = 0; i < variables->count; i++) {
        Variable *variable = variables->items[i];
        const Variable *holder = name_map_get(&source->variables, variable->name);
        if (!holder)
            name_map_set(lifter->arena, &source->variables, variable->name, variable);
        else if (holder != variable && !source->program.has_grad_blocks)
            variable->name = source_make_name(lifter->arena, source, variable->name, variable);
    }
    return STATUS_OK;
}

/* Paddle's predictor checks no declared size, and its users rely on that. */
static const Declared *declare_input(Arena *arena, const Declared *type)
{
    Declared *hinted = arena_copy(arena, type, sizeof *type);
    hinted->dims = ARENA_ARRAY(arena, DeclaredDim, type->rank);
    for (int i = 0; i < type->rank; i++)
        hinted->dims[i] = (DeclaredDim){.size = -1, .hint = type->dims[i].size > 0 ? type->dims[i].size : 0};
    return hinted;
}

static Status lift_inputs(Lifter *lifter, Graph *graph)
{
    PaddleSource *source = lifter->source;
    for (size_t i = 0; i < source->program.variables.count; i++) {
        Variable *variable = source->program.variables.items[i];
        if (variable->is_parameter)
            bind_variable(lifter, variable, graph_add_constant(graph, variable->name, variable->tensor));
    }
    for (size_t i = 0; i < source->feeds.count; i++) {
        Variable *variable = only_variable(&source->feeds.items[i]->outputs);
        if (contents_of(lifter, variable)->current)
            return FAIL(lifter->diag, STATUS_BAD_MODEL, "input '%s' is fed twice, or is a parameter", variable->name);
        Value *input = graph_add_input(graph, variable->name);
        bind_variable(lifter, variable, input);
        input->declared = declare_input(lifter->arena, &variable->type);
        VECTOR_PUSH(lifter->arena, &source->inputs, variable);
    }
    return STATUS_OK;
}

/* Whether a ProgramDesc output needs the node that now writes it, even if that changes nothing. */
static bool must_write_output(const Node *node, const Variable *output)
{
    static const char jit_prefix[] = "save_infer_model/scale_"; /* paddle.jit.load finds these only behind a scale */
    if (strncmp(output->name, jit_prefix, strlen(jit_prefix)) == 0)
        return true;
    const Value *operand = node_input(node, 0);
    const Variable *copied = operand ? operand->source : NULL;
    return copied && (copied->is_shared || operand->kind == VALUE_CONSTANT) && name_in(node->type, "assign scale");
}

/* PIR's fetch gives the output its name, so it becomes a node. In ProgramDesc the variable's last value takes it. */
static Status lift_output(Lifter *lifter, const OpRecord *fetch, Graph *graph, Value **output)
{
    Variable *variable = only_variable(&fetch->inputs);
    *output = contents_of(lifter, variable)->current;
    if (!*output)
        return FAIL(lifter->diag, STATUS_BAD_MODEL, "nothing writes the output '%s'", variable->name);
    if (lifts_pir(lifter)) {
        Variable *result = only_variable(&fetch->outputs);
        if (contents_of(lifter, result)->reads)
            return FAIL(lifter->diag, STATUS_UNSUPPORTED, "an operator reads '%s', the result of a fetch",
                        result->name);
        OpKind kind = touches_changing_storage(lifter, fetch) ? OP_OPAQUE : OP_IDENTITY;
        Node *node = node_create(graph->result, &(Op){kind}, output, 1, 1);
        attach_record(lifter, node, fetch);
        node->pinned = node->implicit = true;
        write_variable(lifter, node, 0, result);
        *output = node->outputs[0];
    } else if ((*output)->kind == VALUE_RESULT) {
        (*output)->name = variable->name;
        (*output)->producer->pinned |= must_write_output((*output)->producer, variable);
        for (size_t i = 0; i < lifter->source->inputs.count; i++)
            if (lifter->source->inputs.items[i] == variable)
                fix_variable(lifter, variable);
    }
    return STATUS_OK;
}

/* The writer puts back any copy to or from a shared variable that a rule removes, so those are pinned. */
static void mark_value(Lifter *lifter, Value *value)
{
    Variable *variable = (Variable *)value->source;
    const Storage *storage = storage_of(lifter, variable);
    if (storage->is_volatile)
        fix_variable(lifter, variable);
    value->overwritten = state_of(lifter, variable)->is_fixed || contents_of(lifter, variable)->may_be_mutated;
    Node *producer = value->producer;
    if (!producer)
        return;
    producer->has_effect |= value->overwritten;
    const Variable *copied = producer->op.kind == OP_IDENTITY ? node_input(producer, 0)->source : NULL;
    producer->pinned |=
        (variable->is_shared && (copied || producer->op.kind == OP_CONSTANT)) || (copied && copied->is_shared);
}

/* A constant that only served as an attribute is no node of its own. */
static void drop_absorbed_constant(const Lifter *lifter, const Value *value)
{
    Node *producer = value->producer;
    if (producer && producer->graph && !value->use_count && !value->overwritten && producer->output_count == 1 &&
        (producer->op.kind == OP_CONSTANT || producer->op.kind == OP_CONSTANT_OF_SHAPE) &&
        contents_of(lifter, value->source)->reads)
        node_remove(producer);
}

Status lift_program(Diag *diag, Model *model)
{
    PaddleSource *source = model->source;
    Lifter lifter = {model->arena, arena_create(model->arena), diag, source};
    lifter.states = ARENA_ARRAY(lifter.scratch, VariableState, source->program.variables.count);
    lifter.contents = ARENA_ARRAY(lifter.scratch, VariableContents, source->program.variables.count);
    lifter.signatures = signatures_index(lifter.scratch, source->program.format);
    source->stamp = (uint32_t)hash_bytes(0, source->text.bytes, source->text.size);
    TRY(order_by_column(&lifter, INPUT_OPERATORS, &source->feeds.items, &source->feeds.count));
    TRY(order_by_column(&lifter, "fetch", &source->fetches.items, &source->fetches.count));
    if (!source->fetches.count)
        return FAIL(diag, STATUS_BAD_MODEL, "has no fetch operator, so no outputs; save it as an inference model");
    TRY(claim_names(&lifter));
    find_arrays(&lifter);
    find_usage(&lifter);

    Graph *graph = model->graph;
    TRY(lift_inputs(&lifter, graph));
    lift_empty_arrays(&lifter, graph);
    TRY(lift_records(&lifter, source->program.main, source->program.main->records.count, graph));
    Value **outputs = ARENA_ARRAY(lifter.scratch, Value *, source->fetches.count);
    for (size_t i = 0; i < source->fetches.count; i++)
        TRY(lift_output(&lifter, source->fetches.items[i], graph, &outputs[i]));
    graph_set_outputs(graph, outputs, (int)source->fetches.count);

    for (size_t i = 0; i < lifter.values.count; i++)
        mark_value(&lifter, lifter.values.items[i]);
    protect_fusions(graph);
    for (size_t i = 0; i < lifter.values.count; i++)
        drop_absorbed_constant(&lifter, lifter.values.items[i]);
    arena_destroy(lifter.scratch);
    return STATUS_OK;
}
