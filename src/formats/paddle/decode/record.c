/* Gathers the operands and outputs of a record by its signature, and has the signature's function decode it. */
#include <string.h>

#include "formats/paddle/decode/decoder.h"

bool normalizes_with_stored_statistics(const OpRecord *record)
{
    return name_in(record->type, "batch_norm batch_norm_") &&
           (attribute_int(record, "use_global_stats", false) ||
            (attribute_int(record, "is_test", false) && !attribute_int(record, "trainable_statistics", false)));
}

bool is_idle_write(const OpRecord *record, const Variable *variable)
{
    if (!strcmp(record->type, "rnn"))
        return attribute_int(record, "is_test", false) && variable == slot_single(&record->outputs, "DropoutState");
    return normalizes_with_stored_statistics(record) &&
           (variable == slot_single(&record->inputs, "Mean") || variable == slot_single(&record->inputs, "Variance"));
}

static bool gather_variables(Decoder *decoder, const Slot *slot, Values *values)
{
    for (size_t i = 0; slot && i < slot->variables.count; i++) {
        const Variable *variable = slot->variables.items[i];
        if (!current_value(decoder, variable) || !is_followed(variable) || variable->has_lod)
            return false;
        VECTOR_PUSH(decoder->around.scratch, values, current_value(decoder, variable));
    }
    return true;
}

static bool gather_ints(Decoder *decoder, const OperandSlots *operand, Value **value)
{
    const Slot *vector = use_slot(decoder, operand->slot);
    const Slot *list = use_slot(decoder, operand->list);
    const Slot *slot = list && (operand->list_wins || !vector) ? list : vector;
    if (!slot) {
        const Attribute *attribute = attribute_find(decoder->record, operand->attribute);
        *value = attribute ? literal_ints(decoder->e, attribute->ints, attribute->count) : NULL;
        return true;
    }
    Values parts = {0};
    if (!gather_variables(decoder, slot, &parts) || !parts.count)
        return false;
    *value = parts.items[0];
    for (size_t i = 0; i < parts.count; i++)
        if (!dtype_is_computable(type_of(parts.items[i])->dtype))
            return false;
    if (slot == list || slot->kind == SLOT_LIST || parts.count > 1) {
        /* A resize takes no other vector than one of int32, so that is what rules must put in the list's place. */
        Op op = {OP_PACK, .cast = {decoder->op.kind == OP_RESIZE ? DTYPE_I32 : DTYPE_I64}};
        *value = apply_op(decoder->e, op, parts.items, (int)parts.count, 1)[0];
        (*value)->producer->implicit = true;
    }
    return true;
}

static bool is_unstored(const Slot *slot)
{
    return slot->variables.items[0] && slot->variables.items[0]->is_unstored;
}

static bool gather_operand(Decoder *decoder, const OperandSlots *operand, Values *values)
{
    Value *value = NULL;
    if (operand->form == FORM_INTS) {
        if (!gather_ints(decoder, operand, &value))
            return false;
    } else if (operand->form != FORM_DERIVED) {
        const Slot *slot = use_slot(decoder, operand->slot);
        if (slot && operand->form != FORM_TENSORS && (slot->kind == SLOT_LIST || slot->variables.count > 1))
            return false;
        if (operand->form != FORM_OPTIONAL || (slot && !is_unstored(slot)))
            return slot && gather_variables(decoder, slot, values);
    }
    VECTOR_PUSH(decoder->around.scratch, values, value);
    return true;
}

static bool gather_operands(Decoder *decoder, const Signature *signature)
{
    Values values = {0};
    for (size_t i = 0; signature->operands[i].form != FORM_END; i++)
        if (!gather_operand(decoder, &signature->operands[i], &values))
            return false;
    decoder->inputs = values.items;
    decoder->input_count = (int)values.count;
    return true;
}

/* A view takes elements of any type that fills whole bytes. All else must be of a type that we compute with. */
static bool has_usable_types(const Decoder *decoder, const Signature *signature)
{
    DType result = output_dtype(decoder);
    bool is_view = op_has_trait(signature->kind, OP_VIEW) && type_of(decoder->inputs[0])->dtype == result;
    for (int i = is_view ? 1 : 0; i < decoder->input_count; i++) {
        const Value *input = decoder->inputs[i];
        if (input && input->source && !dtype_is_computable(type_of(input)->dtype))
            return false;
    }
    bool may_lack_first = strstr(decoder->record->type, "_grad") != NULL && decoder->outputs.count == 2;
    return may_lack_first || (is_view ? dtype_size(result) > 0 : dtype_is_computable(result));
}

/* Adds the variables of one of the signature's output slots, or one absent output. */
static bool gather_output(Decoder *decoder, const Signature *signature, const char *name)
{
    const Slot *slot = slot_find(&decoder->record->outputs, name);
    if (slot && (slot->kind == SLOT_LIST || slot->variables.count > 1) && !name_in(name, signature->output_list))
        return false;
    for (size_t i = 0; i < (slot ? slot->variables.count : 1); i++) {
        Variable *variable = slot ? slot->variables.items[i] : NULL;
        bool is_tensor = variable && is_followed(variable);
        if (variable && !is_tensor && contents_at(decoder, variable)->reads)
            return false;
        VECTOR_PUSH(decoder->around.scratch, &decoder->outputs, is_tensor ? variable : NULL);
    }
    return true;
}

static bool gather_outputs(Decoder *decoder, const Signature *signature)
{
    const char *name;
    for (int i = 0; (name = name_at(decoder->around.scratch, signature_outputs(signature), i)); i++)
        if (!gather_output(decoder, signature, name))
            return false;
    for (size_t i = 0; i < decoder->outputs.count; i++)
        if (decoder->outputs.items[i])
            return true;
    return false;
}

/* False when something reads an output that the canonical operator lacks. |xshape| is the one exception. */
static bool can_spare_other_outputs(const Decoder *decoder, const Signature *signature, Variable **xshape)
{
    const Slots *slots = &decoder->record->outputs;
    for (size_t i = 0; i < slots->count; i++) {
        const Slot *slot = &slots->items[i];
        for (size_t j = 0; j < slot->variables.count && !name_in(slot->name, signature_outputs(signature)); j++) {
            Variable *variable = slot->variables.items[j];
            bool is_needed = variable && (contents_at(decoder, variable)->reads || variable->is_shared);
            if (!is_needed || is_idle_write(decoder->record, variable))
                continue;
            if (variable != slot_single(slots, "XShape") || decoder->outputs.count != 1)
                return false;
            *xshape = variable;
        }
    }
    return true;
}

static bool is_set(const Attribute *attribute)
{
    if (attribute->text)
        return attribute->text[0] != 0;
    if (attribute->type == ATTRIBUTE_BOOL)
        return attribute->ints[0] != 0;
    return attribute->type == ATTRIBUTE_INTS && attribute->count;
}

/* Paddle's own passes leave attributes that make an operator do more than its name says. */
static bool has_fused_work(const OpRecord *record)
{
    for (size_t i = 0; i < record->attributes.count; i++) {
        const Attribute *attribute = &record->attributes.items[i];
        if (is_set(attribute) && (!strncmp(attribute->name, "fuse", strlen("fuse")) ||
                                  name_in(attribute->name, "enable_int8 quantization_type padding_weights")))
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
    int first = kind == OP_WHERE ? 1 : 0; /* after the condition */
    for (int i = first; i < decoder->input_count; i++)
        if (decoder->inputs[i] && decoder->inputs[i]->source && type_of(decoder->inputs[i])->dtype != common)
            return false;
    return true;
}

static bool decode(Decoder *decoder, const Signature *signature)
{
    const OpRecord *record = decoder->record;
    Variable *xshape = NULL;
    if (has_fused_work(record) || !gather_outputs(decoder, signature) ||
        !can_spare_other_outputs(decoder, signature, &xshape) || !gather_operands(decoder, signature))
        return false;
    if (!has_usable_types(decoder, signature))
        return false;
    if ((signature->decode && !signature->decode(decoder)) || (!decoder->call && !types_agree(decoder)))
        return false;
    for (size_t i = 0; i < record->inputs.count; i++)
        if (record->inputs.items[i].variables.count && !decoder->slot_is_used[i])
            return false;
    if (xshape && (decoder->call || signature->expansion || !decoder->input_count))
        return false;
    if (xshape) {
        VECTOR_PUSH(decoder->around.scratch, &decoder->outputs, xshape);
        add_xshape_result(decoder);
    }
    return true;
}

static Node *finish_node(Decoder *decoder)
{
    if (!decoder->call)
        return append_node(decoder, decoder->op);
    call_close_body(decoder->e);
    return decoder->call;
}

/* Records have many attributes that have no bearing on their results. */
static Node *expand_record(Decoder *decoder, const Signature *signature)
{
    Composite *composite = ARENA_NEW(decoder->arena, Composite);
    *composite = (Composite){expansion_named(signature->expansion), .ignores_unread = true};
    for (size_t i = 0; i < decoder->record->attributes.count; i++) {
        const Attribute *given = &decoder->record->attributes.items[i];
        CompositeAttribute attribute = {given->name, .count = given->count, given->ints, given->floats, given->text};
        VECTOR_PUSH(decoder->arena, &composite->attributes, attribute);
    }
    Node *call = append_node(decoder, PLAIN(OP_CALL));
    return call_expand(decoder->around.scratch, call, composite, decoder_namer(decoder)) ? call : NULL;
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

Node *decode_record(Surroundings around, const OpRecord *record, const Signature *signature, Variables *outputs)
{
    Decoder decoder = {around, around.graph->model->arena, record};
    decoder.op = PLAIN(signature->expansion ? OP_CALL : signature->kind);
    decoder.e = expander_create(around.scratch, around.graph, decoder_namer(&decoder));
    decoder.slot_is_used = ARENA_ARRAY(around.scratch, bool, record->inputs.count);
    decoder.absorbed = ARENA_ARRAY(decoder.arena, const Tensor *, record->inputs.count);
    const Node *last = around.graph->result->previous;
    Node *node = NULL;
    if (decode(&decoder, signature))
        node = signature->expansion ? expand_record(&decoder, signature) : finish_node(&decoder);
    remove_appended(around.graph, last, !node);
    if (!node)
        return NULL;

    NodeSource *source = ARENA_NEW(decoder.arena, NodeSource);
    *source = (NodeSource){record, signature, .absorbed = decoder.absorbed};
    for (int i = 0; i < node->input_count; i++)
        VECTOR_PUSH(decoder.arena, &source->operands, node_input(node, i));
    *(decoder.is_respelled ? &node->origin : &node->source) = source;
    *outputs = decoder.outputs;
    return node;
}
