#include "formats/paddle/decoder.h"

#include <string.h>

const Declared *type_of(const Value *value)
{
    static const Declared unknown;
    return value->source ? &((const Variable *)value->source)->type : &unknown;
}

DType output_dtype(const Decoder *decoder)
{
    return decoder->outputs.items[0] ? decoder->outputs.items[0]->type.dtype : DTYPE_UNKNOWN;
}

static const Slot *use_slot(Decoder *decoder, const char *slots)
{
    const Slot *slot = slot_find(&decoder->record->inputs, slots);
    if (slot)
        decoder->slot_is_used[slot - decoder->record->inputs.items] = true;
    return slot;
}

static Value *current_value(const Decoder *decoder, const Variable *variable)
{
    return variable ? state_of(decoder->lifter, variable)->current : NULL;
}

Value *take_slot(Decoder *decoder, const char *slots)
{
    Value *value = current_value(decoder, slot_single(&decoder->record->inputs, slots));
    if (value)
        use_slot(decoder, slots);
    return value;
}

static const Tensor *constant_of(const Decoder *decoder, const Value *value)
{
    if (!value || !value->constant || !dtype_is_computable(value->constant->dtype))
        return NULL;
    return value->source && may_be_mutated(decoder->lifter, value->source) ? NULL : value->constant;
}

static bool take_numbers(Decoder *decoder, const char *slots, const char *attributes, Attribute *numbers)
{
    const Slot *slot = slot_find(&decoder->record->inputs, slots);
    if (!slot) {
        const Attribute *attribute = attribute_find(decoder->record, attributes);
        *numbers = attribute ? *attribute : (Attribute){0};
        return true;
    }
    const Tensor *tensor = constant_of(decoder, take_slot(decoder, slots));
    if (!tensor || tensor_count(tensor) > MAX_CONTENTS)
        return false;
    decoder->absorbed[slot - decoder->record->inputs.items] = tensor;
    attribute_fill(decoder->arena, numbers, tensor);
    return true;
}

bool take_ints(Decoder *decoder, const char *slots, const char *attributes, IntList *ints)
{
    Attribute numbers;
    if (!take_numbers(decoder, slots, attributes, &numbers))
        return false;
    if (numbers.count)
        *ints = (IntList){numbers.ints, numbers.count};
    return true;
}

bool take_int(Decoder *decoder, const char *slots, const char *attributes, int64_t *number)
{
    IntList ints = {number, 1};
    if (!take_ints(decoder, slots, attributes, &ints))
        return false;
    *number = ints.items[0];
    return ints.count == 1;
}

bool take_float(Decoder *decoder, const char *slots, const char *attributes, double *number)
{
    Attribute numbers;
    if (!take_numbers(decoder, slots, attributes, &numbers))
        return false;
    if (numbers.count)
        *number = numbers.floats[0];
    return numbers.count <= 1;
}

bool constant_ints(Decoder *decoder, const Value *value, IntList *ints)
{
    const Tensor *tensor = constant_of(decoder, value);
    if (!tensor || tensor_count(tensor) > MAX_CONTENTS)
        return false;
    Attribute numbers;
    attribute_fill(decoder->arena, &numbers, tensor);
    *ints = (IntList){numbers.ints, numbers.count};
    return true;
}

bool is_channels_first(const Record *record)
{
    return word_in(attribute_text(record, "data_format data_layout", "NCHW"), "NCHW NCDHW NCL NC AnyLayout");
}

Value *literal_ints(Decoder *decoder, const int64_t *items, int count)
{
    return graph_add_literal(decoder->graph, model_int_tensor(decoder->graph->model, DTYPE_I64, 1, items, count));
}

Value *literal_number(Decoder *decoder, DType dtype, double number)
{
    Tensor *tensor = ARENA_NEW(decoder->arena, Tensor);
    *tensor = tensor_allocate(decoder->arena, dtype, NULL, 0);
    tensor_set_float(tensor, 0, number);
    return graph_add_literal(decoder->graph, tensor);
}

static const char *inner_name(Decoder *decoder)
{
    return source_make_name(decoder->arena, decoder->lifter->source, decoder->record->type, NULL);
}

Node *apply_node(Decoder *decoder, Op op, Value *const *inputs, int input_count, int output_count)
{
    Node *node = node_create(decoder->graph->result, &op, inputs, input_count, output_count);
    for (int i = 0; i < output_count; i++)
        node_add_output(node, i, inner_name(decoder));
    return node;
}

void open_body(Decoder *decoder)
{
    int output_count = (int)decoder->outputs.count;
    decoder->call =
        node_create(decoder->graph->result, &PLAIN(OP_CALL), decoder->inputs, decoder->input_count, output_count);
    decoder->graph = node_add_body(decoder->call);
    decoder->results = ARENA_ARRAY(decoder->lifter->scratch, Value *, output_count);
    for (int i = 0; i < decoder->input_count; i++) {
        Value *input = graph_add_input(decoder->graph, inner_name(decoder));
        if (decoder->inputs[i]) {
            input->source = decoder->inputs[i]->source;
            decoder->inputs[i] = input;
        }
    }
}

Op op_along(OpKind kind, int64_t axis)
{
    return (Op){kind, .along = {axis}};
}

Op op_reshape(void)
{
    return (Op){OP_RESHAPE, .reshape = {ZERO_IS_LITERAL}};
}

Op op_shape(int64_t start, int64_t end)
{
    return (Op){OP_SHAPE, .shape = {start, end, DTYPE_I64}};
}

Op op_cast(DType dtype)
{
    return (Op){OP_CAST, .cast = {dtype}};
}

Op op_scale(double factor, double bias)
{
    return (Op){OP_SCALE, .scale = {factor, bias}};
}

static bool gather_variables(Decoder *decoder, const Slot *slot, Values *values)
{
    for (size_t i = 0; slot && i < slot->variables.count; i++) {
        const Variable *variable = slot->variables.items[i];
        if (!current_value(decoder, variable) || variable->type.kind != TYPE_TENSOR || variable->has_lod)
            return false;
        VECTOR_PUSH(decoder->lifter->scratch, values, current_value(decoder, variable));
    }
    return true;
}

static bool gather_ints(Decoder *decoder, const Operand *operand, Value **value)
{
    const Slot *vector = use_slot(decoder, operand->slot), *list = use_slot(decoder, operand->list);
    const Slot *slot = list && (operand->list_wins || !vector) ? list : vector;
    if (!slot) {
        const Attribute *attribute = attribute_find(decoder->record, operand->attribute);
        *value = attribute ? literal_ints(decoder, attribute->ints, attribute->count) : NULL;
        return true;
    }
    Values parts = {0};
    if (!gather_variables(decoder, slot, &parts) || !parts.count)
        return false;
    *value = parts.items[0];
    if (slot == list || slot->kind == SLOT_LIST || parts.count > 1) {
        Node *pack = apply_node(decoder, PLAIN(OP_PACK), parts.items, (int)parts.count, 1);
        pack->implicit = true;
        *value = pack->outputs[0];
    }
    return true;
}

static bool is_unstored(const Slot *slot)
{
    return slot->variables.items[0] && slot->variables.items[0]->is_unstored;
}

static bool gather_operand(Decoder *decoder, const Operand *operand, Values *values)
{
    Value *value = NULL;
    if (operand->form == OPERAND_INTS) {
        if (!gather_ints(decoder, operand, &value))
            return false;
    } else if (operand->form != OPERAND_DERIVED) {
        const Slot *slot = use_slot(decoder, operand->slot);
        if (slot && operand->form != OPERAND_TENSORS && (slot->kind == SLOT_LIST || slot->variables.count > 1))
            return false;
        if (operand->form != OPERAND_OPTIONAL || (slot && !is_unstored(slot)))
            return slot && gather_variables(decoder, slot, values);
    }
    VECTOR_PUSH(decoder->lifter->scratch, values, value);
    return true;
}

static bool gather_operands(Decoder *decoder, const Signature *signature)
{
    Values values = {0};
    for (size_t i = 0; signature->operands[i].form != OPERAND_END; i++)
        if (!gather_operand(decoder, &signature->operands[i], &values))
            return false;
    decoder->inputs = values.items;
    decoder->input_count = (int)values.count;
    for (size_t i = 0; i < values.count; i++)
        if (values.items[i] && values.items[i]->source && !dtype_is_computable(type_of(values.items[i])->dtype) &&
            !op_has_trait(signature->kind, OP_VIEW))
            return false;
    return true;
}

/* False when something reads an output that the canonical operator lacks. |xshape| is the one exception. */
static bool gather_outputs(Decoder *decoder, const Signature *signature, Variable **xshape)
{
    Lifter *lifter = decoder->lifter;
    const Slots *slots = &decoder->record->outputs;
    const char *names = signature_outputs(signature), *name;
    bool any = false;
    for (int i = 0; (name = word_at(lifter->scratch, names, i)); i++) {
        const Slot *slot = slot_find(slots, name);
        for (size_t j = 0; j < (slot ? slot->variables.count : 1); j++) {
            Variable *variable = slot ? slot->variables.items[j] : NULL;
            bool is_tensor = variable && variable->type.kind == TYPE_TENSOR;
            if (variable && !is_tensor && state_of(lifter, variable)->reads)
                return false;
            VECTOR_PUSH(lifter->scratch, &decoder->outputs, is_tensor ? variable : NULL);
            any |= is_tensor;
        }
    }
    for (size_t i = 0; i < slots->count; i++) {
        for (size_t j = 0; j < slots->items[i].variables.count && !word_in(slots->items[i].name, names); j++) {
            Variable *variable = slots->items[i].variables.items[j];
            if (!variable || is_idle_write(decoder->record, variable) ||
                !(state_of(lifter, variable)->reads || variable->is_shared))
                continue;
            if (variable != slot_single(slots, "XShape") || decoder->outputs.count != 1)
                return false;
            *xshape = variable;
        }
    }
    return any;
}

/* Paddle's own passes leave attributes that make an operator do more than its name says. */
static bool has_fused_work(const Record *record)
{
    for (size_t i = 0; i < record->attributes.count; i++) {
        const Attribute *attribute = &record->attributes.items[i];
        bool is_set = attribute->type == ATTRIBUTE_BOOL ? attribute->ints[0] != 0
                      : attribute->text                 ? attribute->text[0] != 0
                                                        : attribute->type == ATTRIBUTE_INTS && attribute->count;
        if (is_set && (!strncmp(attribute->name, "fuse", strlen("fuse")) ||
                       word_in(attribute->name, "enable_int8 quantization_type padding_weights")))
            return true;
    }
    return false;
}

/* Paddle converts between element types in places where the canonical operators do not. */
static bool types_agree(const Decoder *decoder)
{
    OpKind kind = decoder->op.kind;
    if (!op_has_trait(kind, OP_ELEMENTWISE | OP_BROADCASTING | OP_CONTRACTS) || kind == OP_CAST)
        return true;
    DType common = op_has_trait(kind, OP_PREDICATE) ? type_of(decoder->inputs[0])->dtype : output_dtype(decoder);
    if (common != DTYPE_BOOL && (kind == OP_NOT || kind == OP_AND || kind == OP_OR || kind == OP_XOR))
        return false;
    for (int i = kind == OP_WHERE; i < decoder->input_count; i++)
        if (decoder->inputs[i] && decoder->inputs[i]->source && type_of(decoder->inputs[i])->dtype != common)
            return false;
    return true;
}

static bool decode(Decoder *decoder, const Signature *signature)
{
    const Record *record = decoder->record;
    Variable *xshape = NULL;
    if (has_fused_work(record) || !gather_outputs(decoder, signature, &xshape) || !gather_operands(decoder, signature))
        return false;
    bool may_lack_first = strstr(record->type, "_grad") != NULL && decoder->outputs.count == 2;
    if (!may_lack_first && !dtype_size(output_dtype(decoder)))
        return false;
    if (!may_lack_first && !dtype_is_computable(output_dtype(decoder)) && !op_has_trait(signature->kind, OP_VIEW))
        return false;
    if ((signature->decode && !signature->decode(decoder)) || (!decoder->call && !types_agree(decoder)))
        return false;
    for (size_t i = 0; i < record->inputs.count; i++)
        if (record->inputs.items[i].variables.count && !decoder->slot_is_used[i])
            return false;
    if (xshape && (decoder->call || !decoder->input_count))
        return false;
    if (xshape) {
        VECTOR_PUSH(decoder->lifter->scratch, &decoder->outputs, xshape);
        add_xshape_result(decoder);
    }
    return true;
}

static Node *finish_node(Decoder *decoder, Graph *graph)
{
    int output_count = (int)decoder->outputs.count;
    if (decoder->call) {
        for (int i = 0; i < output_count; i++)
            if (!decoder->results[i])
                decoder->results[i] = APPLY(decoder, PLAIN(OP_IDENTITY), literal_number(decoder, DTYPE_F32, 0));
        graph_set_outputs(decoder->call->bodies[0], decoder->results, output_count);
        return decoder->call;
    }
    int input_count = decoder->constant ? 0 : decoder->input_count;
    return node_create(graph->result, &decoder->op, decoder->inputs, input_count, output_count);
}

/* Takes back the nodes that were appended after |last|, or only the lists among them that nothing reads. */
static void remove_appended(Graph *graph, const Node *last, bool all)
{
    for (Node *node = graph->result->previous, *previous; node != last; node = previous) {
        previous = node->previous;
        if (all || (node->op.kind == OP_PACK && !node->outputs[0]->use_count))
            node_remove(node);
    }
}

Node *decode_record(Lifter *lifter, const Record *record, Graph *graph)
{
    const Signature *signature = signature_of(lifter, record);
    if (!signature)
        return NULL;
    Decoder decoder = {lifter, lifter->arena, record, graph, PLAIN(signature->kind)};
    decoder.slot_is_used = ARENA_ARRAY(lifter->scratch, bool, record->inputs.count);
    decoder.absorbed = ARENA_ARRAY(lifter->arena, const Tensor *, record->inputs.count);
    const Node *last = graph->result->previous;
    Node *node = decode(&decoder, signature) ? finish_node(&decoder, graph) : NULL;
    remove_appended(graph, last, !node);
    if (!node)
        return NULL;

    Spelling *spelling = attach_record(lifter, node, record);
    spelling->signature = signature;
    spelling->absorbed = decoder.absorbed;
    for (int i = 0; i < node->input_count; i++)
        VECTOR_PUSH(lifter->arena, &spelling->operands, node_input(node, i));
    if (decoder.is_respelled) {
        node->origin = spelling;
        node->source = NULL;
    }
    const Variable *xshape = slot_single(&record->outputs, "XShape");
    if (xshape) {
        state_of(lifter, xshape)->shape_of = node_input(node, 0);
        state_of(lifter, xshape)->current = NULL;
    }
    for (size_t i = 0; i < decoder.outputs.count; i++)
        write_variable(lifter, node, (int)i, decoder.outputs.items[i]);
    if (decoder.constant)
        node->outputs[0]->constant = decoder.constant;
    return node;
}
