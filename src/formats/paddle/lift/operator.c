/* One record as one node, decoded or opaque. */
#include <string.h>

#include "formats/paddle/faults/faults.h"
#include "formats/paddle/lift/lifter.h"

static void capture_outer_variables(Lifter *lifter, OpRecord *record)
{
    if (!record->blocks.count)
        return;
    Slot read = outer_variables(lifter, record, false);
    Slot written = outer_variables(lifter, record, true);
    for (size_t i = 0; i < read.variables.count && lifts_pir(lifter); i++)
        storage_of(lifter, read.variables.items[i])->writes +=
            contents_of(lifter, read.variables.items[i])->may_be_mutated;
    VECTOR_PUSH(lifter->arena, &record->inputs, read);
    VECTOR_PUSH(lifter->arena, &record->outputs, written);
}

/* An operator that we do not know may add to what its output already holds. */
static void capture_overwritten_outputs(Lifter *lifter, OpRecord *record)
{
    Variables written = flatten_slots(lifter->scratch, &record->outputs);
    Slot earlier = {.name = "", .kind = SLOT_CAPTURED};
    for (size_t i = 0; i < written.count; i++) {
        Variable *variable = written.items[i];
        if (variable && (state_of(lifter, variable)->writes > 1 || variable->is_shared || variable->is_parameter)) {
            fix_variable(lifter, variable);
            VECTOR_PUSH(lifter->arena, &earlier.variables, variable);
        }
    }
    VECTOR_PUSH(lifter->arena, &record->inputs, earlier);
}

static Status read_opaque_operands(Lifter *lifter, const OpRecord *record, Values *operands)
{
    for (size_t i = 0; i < record->inputs.count; i++) {
        const Slot *slot = &record->inputs.items[i];
        for (size_t j = 0; j < slot->variables.count; j++) {
            Variable *variable = slot->variables.items[j];
            Value *value = variable ? contents_of(lifter, variable)->current : NULL;
            if (variable && record->blocks.count)
                fix_variable(lifter, variable);
            else if (slot->kind != SLOT_CAPTURED && strcmp(slot->name, "XShape") != 0)
                TRY(read_variable(lifter, variable, &value));
            VECTOR_PUSH(lifter->scratch, operands, value);
        }
    }
    return STATUS_OK;
}

static uint64_t hash_attributes(const OpRecord *record)
{
    uint64_t sum = 0; /* their order means nothing */
    for (size_t i = 0; i < record->attributes.count; i++) {
        const Attribute *attribute = &record->attributes.items[i];
        if (name_in(attribute->name, ORIGIN_ATTRIBUTES))
            continue;
        uint64_t hash = hash_bytes(0, attribute->name, strlen(attribute->name));
        if (attribute->text)
            hash = hash_bytes(hash, attribute->text, strlen(attribute->text));
        sum += hash_bytes(hash, attribute->floats, (size_t)attribute->count * sizeof(double));
    }
    return sum;
}

/* Its blocks are not lifted: they are saved as they are, so the variables that they name are fixed. */
static Status lift_opaque(Lifter *lifter, OpRecord *record, Graph *graph, Node **node)
{
    capture_outer_variables(lifter, record);
    capture_overwritten_outputs(lifter, record);
    Values operands = {0};
    TRY(read_opaque_operands(lifter, record, &operands));
    Variables written = flatten_slots(lifter->scratch, &record->outputs);
    *node = node_create(graph->result, &(Op){OP_OPAQUE}, operands.items, (int)operands.count, (int)written.count);
    attach_record(lifter, *node, record);
    (*node)->attribute_hash = hash_attributes(record);
    bool is_read = false;
    for (size_t i = 0; i < written.count; i++) {
        write_variable(lifter, *node, (int)i, written.items[i]);
        is_read |= written.items[i] && contents_of(lifter, written.items[i])->reads;
    }
    (*node)->has_effect = !is_read || record->blocks.count || name_in(record->type, "print py_func");
    return STATUS_OK;
}

/* The operand now holds the result, and its views hold something that no value describes. */
static void note_in_place_write(Lifter *lifter, const OpRecord *record, const Node *node)
{
    Variables read = flatten_slots(lifter->scratch, &record->inputs);
    Variables written = flatten_slots(lifter->scratch, &record->outputs);
    for (size_t i = 0; i < read.count && (i == 0 || node->op.kind == OP_OPAQUE); i++)
        storage_of(lifter, read.items[i])->writes++;
    for (size_t i = 0; i < written.count; i++)
        set_current(lifter, written.items[i], contents_of(lifter, written.items[i])->current);
    if (read.count && node->op.kind != OP_OPAQUE)
        set_current(lifter, read.items[0], node_output(node, 0));
}

static Node *lift_decoded(Lifter *lifter, const OpRecord *record, Graph *graph)
{
    const Signature *signature = signature_of(lifter, record);
    Surroundings around = {lifter->scratch, lifter->source, lifter->contents, graph};
    Variables written;
    Node *node = signature ? decode_record(around, record, signature, &written) : NULL;
    if (!node)
        return NULL;
    const Variable *xshape = slot_single(&record->outputs, "XShape");
    if (xshape) {
        contents_of(lifter, xshape)->shape_of = node_input(node, 0);
        contents_of(lifter, xshape)->current = NULL;
    }
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            node->outputs[i]->name = name_write(lifter, written.items[i]);
            bind_variable(lifter, written.items[i], node->outputs[i]);
        }
    }
    return node;
}

Status lift_operator(Lifter *lifter, OpRecord *record, Graph *graph)
{
    bool may_decode = !record->blocks.count && !touches_changing_storage(lifter, record);
    Node *node = may_decode ? lift_decoded(lifter, record, graph) : NULL;
    if (!node)
        TRY(lift_opaque(lifter, record, graph, &node));
    if (writes_in_place(lifter, record))
        note_in_place_write(lifter, record, node);
    if (is_guard(record))
        node->pinned = node->has_effect = true;
    return STATUS_OK;
}
