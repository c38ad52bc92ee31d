/* Finds the variable that holds a value, and adds the records that it takes to get it there. */
#include "formats/paddle/lower/lowerer.h"

static Variable *emit_cast_to(Lowerer *lowerer, Variable *x, Variable *result)
{
    Arena *arena = lowerer->arena;
    DType dtype = result->type.dtype;
    OpRecord *record = new_record(lowerer, "cast", "cast");
    slot_set(arena, &record->inputs, "X", x);
    if (!lowers_to_pir(lowerer))
        attribute_set_int(arena, record, "in_dtype", ATTRIBUTE_DTYPE, dtype_code(x->type.dtype));
    attribute_set_int(arena, record, lowers_to_pir(lowerer) ? "dtype" : "out_dtype", ATTRIBUTE_DTYPE,
                      dtype_code(dtype));
    return finish_record(lowerer, record, result);
}

Variable *emit_cast(Lowerer *lowerer, Variable *x, DType dtype)
{
    Declared type = x->type;
    type.dtype = dtype;
    return x->type.dtype == dtype ? x : emit_cast_to(lowerer, x, new_variable(lowerer, NULL, type));
}

void emit_legacy_shape(Lowerer *lowerer, const Node *node)
{
    const Value *x = node_input(node, 0);
    const Value *shape = node->outputs[0];
    int64_t rank = x->meta.ranked ? x->meta.rank : -1;
    OpRecord *record = new_record(lowerer, "shape", NULL);
    slot_set(lowerer->arena, &record->inputs, "Input", locate_value(lowerer, x));
    Variable *narrow = new_variable(lowerer, NULL, declare_tensor(lowerer->arena, DTYPE_I32, &rank, 1));
    lowerer->locations[shape->id] = finish_record(lowerer, record, narrow);
    bool only_sizes = true;
    FOR_EACH_USE (use, shape)
        only_sizes &= op_is_sizing_operand(use->node->op.kind, use_index(use));
    if (!only_sizes)
        emit_cast_to(lowerer, narrow, define_value(lowerer, shape));
}

/* An operand in PIR, and an attribute in ProgramDesc. */
static void put_setting(Lowerer *lowerer, OpRecord *record, const char *name, int64_t number)
{
    if (lowers_to_pir(lowerer))
        slot_set(lowerer->arena, &record->inputs, name, locate_ints(lowerer, (IntList){&number, 1}, CONSTANT_SETTING));
    else
        attribute_set_int(lowerer->arena, record, name, ATTRIBUTE_INTS, number);
}

void emit_pick(Lowerer *lowerer, Variable *x, int64_t axis, int64_t index, Variable *result)
{
    Arena *arena = lowerer->arena;
    AttributeType list = lowers_to_pir(lowerer) ? ATTRIBUTE_LONGS : ATTRIBUTE_INTS;
    OpRecord *record = new_record(lowerer, "slice", "slice");
    slot_set(arena, &record->inputs, "Input", x);
    put_setting(lowerer, record, "starts", index);
    put_setting(lowerer, record, "ends", index == -1 ? INT32_MAX : index + 1);
    attribute_set_int(arena, record, "axes", list, axis);
    attribute_set_int(arena, record, "infer_flags", list, 1);
    attribute_set_int(arena, record, "decrease_axis", list, axis);
    finish_record(lowerer, record, result);
}

void add_xshape(Lowerer *lowerer, OpRecord *record, const Variable *x)
{
    slot_set(lowerer->arena, &record->outputs, "XShape",
             new_variable(lowerer, NULL, xshape_type(lowerer->arena, &x->type)));
}

static Variable *new_vector(Lowerer *lowerer, DType dtype, int64_t length)
{
    return new_variable(lowerer, NULL, declare_tensor(lowerer->arena, dtype, &length, 1));
}

static Variable *emit_as_vector(Lowerer *lowerer, Variable *element)
{
    OpRecord *record = new_record(lowerer, "reshape2", "reshape");
    slot_set(lowerer->arena, &record->inputs, "X", element);
    put_setting(lowerer, record, "shape", 1);
    if (!lowers_to_pir(lowerer))
        add_xshape(lowerer, record, element);
    return finish_record(lowerer, record, new_vector(lowerer, element->type.dtype, 1));
}

/* The vector that a list of single elements stands for. */
static Variable *emit_pack(Lowerer *lowerer, const Node *pack)
{
    Arena *arena = lowerer->arena;
    DType dtype = pack->op.cast.to;
    Slot parts = {.name = "X", .kind = lowers_to_pir(lowerer) ? SLOT_LIST : SLOT_PLAIN};
    for (int i = 0; i < pack->input_count; i++) {
        Variable *element = emit_cast(lowerer, locate_value(lowerer, node_input(pack, i)), dtype);
        VECTOR_PUSH(arena, &parts.variables, emit_as_vector(lowerer, element));
    }
    OpRecord *record = new_record(lowerer, "concat", "concat");
    VECTOR_PUSH(arena, &record->inputs, parts);
    if (lowers_to_pir(lowerer))
        put_setting(lowerer, record, "axis", 0);
    else
        attribute_set_int(arena, record, "axis", ATTRIBUTE_INT, 0);
    return finish_record(lowerer, record, new_vector(lowerer, dtype, pack->input_count));
}

static Variable *locate_constant_node(Lowerer *lowerer, const Node *node)
{
    const Value *value = node->outputs[0];
    Variable *equal = find_written_constant(lowerer, value->constant);
    if (equal)
        return equal;
    Block *current = lowerer->block;
    lowerer->block = lowerer->program->main;
    lower_constant_node(lowerer, node);
    lowerer->block = current;
    return note_written_constant(lowerer, value->constant, lowerer->locations[value->id]);
}

Variable *locate_value(Lowerer *lowerer, const Value *value)
{
    if (!value)
        return NULL;
    if (lowerer->locations[value->id])
        return lowerer->locations[value->id];
    const Variable *source = value->source;
    const Node *producer = value->producer;
    if (producer && producer->op.kind == OP_PACK)
        return emit_pack(lowerer, producer);
    if (source && source->is_parameter && value->constant == source->tensor)
        return lowerer->locations[value->id] = carry_variable(lowerer, source);
    if (!producer || !producer->source)
        return locate_constant(lowerer, value->constant, CONSTANT_DATA, value->name);
    return locate_constant_node(lowerer, producer);
}

void hold(Lowerer *lowerer, const Variable *shared, const Value *value, const Node *node)
{
    Variable *variable = carry_variable(lowerer, shared);
    bool stands_for_nothing = value->kind == VALUE_LITERAL && value->source == shared;
    if (stands_for_nothing || lowerer->locations[value->id] == variable)
        return;
    vacate(lowerer, shared, node, LIVE_IN_OPERANDS | LIVE_IN_BODIES);
    lowerer->occupants[shared->index] = NULL;
    Variable *from = locate_value(lowerer, value);
    if (from != variable)
        emit_copy(lowerer, from, variable);
}
