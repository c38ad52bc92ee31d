/* What lifting must know about a variable before it meets the first use. */
#include <string.h>

#include "formats/paddle/lift/lifter.h"

/* In PIR, the first result of these shares the storage of the first operand. */
static const char sharing_views[] = "view_shape view_dtype view_slice as_strided share_data_ tensor_unfold";
static const char copying_views[] =
    "reshape squeeze unsqueeze flatten reshape_grad squeeze_grad unsqueeze_grad flatten_grad";

const Signature *signature_of(const Lifter *lifter, const OpRecord *record)
{
    const NameMap *signatures = &lifter->signatures;
    size_t length = strlen(record->type);
    if (lifts_pir(lifter) && length && record->type[length - 1] == '_')
        return name_map_get(signatures, arena_printf(lifter->scratch, "%.*s", (int)length - 1, record->type));
    return name_map_get(signatures, record->type);
}

bool writes_in_place(const Lifter *lifter, const OpRecord *record)
{
    size_t length = strlen(record->type);
    return lifts_pir(lifter) && length && record->type[length - 1] == '_' && !name_in(record->type, sharing_views) &&
           !normalizes_with_stored_statistics(record) && !slot_find(&record->outputs, "Array");
}

static Storage *find_root(Storage *storage)
{
    for (; storage->merged; storage = storage->merged)
        if (storage->merged->merged)
            storage->merged = storage->merged->merged;
    return storage;
}

Storage *storage_of(const Lifter *lifter, const Variable *variable)
{
    return find_root(&state_of(lifter, variable)->storage);
}

static void merge_storage(Storage *a, Storage *b)
{
    Storage *kept = find_root(a);
    Storage *merged = find_root(b);
    if (kept == merged)
        return;
    kept->is_mutated |= merged->is_mutated;
    kept->is_volatile |= merged->is_volatile;
    merged->merged = kept;
}

static void join_family(Lifter *lifter, const Variable *a, const Variable *b)
{
    if (a && b)
        merge_storage(&state_of(lifter, a)->family, &state_of(lifter, b)->family);
}

static void share_storage(Lifter *lifter, const Variable *a, const Variable *b)
{
    join_family(lifter, a, b);
    if (a && b)
        merge_storage(&state_of(lifter, a)->storage, &state_of(lifter, b)->storage);
}

static Variable *view_root(const Lifter *lifter, Variable *variable)
{
    Variable *viewed = state_of(lifter, variable)->viewed;
    return viewed ? viewed : variable;
}

static void note_view(Lifter *lifter, Variable *base, const Variable *view)
{
    if (!base || !view)
        return;
    share_storage(lifter, base, view);
    state_of(lifter, view)->viewed = view_root(lifter, base);
}

static void note_mutation(Lifter *lifter, const Block *block, Variable *variable)
{
    const Variable *root = view_root(lifter, variable);
    find_root(&state_of(lifter, variable)->family)->is_mutated = true;
    storage_of(lifter, variable)->is_volatile |= root->is_parameter || root->block != block;
}

static void name_slots(Lifter *lifter, OpRecord *record, const Signature *signature)
{
    for (size_t i = 0; i < record->inputs.count; i++) {
        const char *name = signature_pir_input(lifter->arena, signature, (int)i);
        record->inputs.items[i].name = name ? name : "";
    }
    for (size_t i = 0; i < record->outputs.count; i++) {
        const char *name = signature_pir_output(lifter->arena, signature, (int)i);
        record->outputs.items[i].name = name ? name : "";
    }
}

/* Only the first operand of an operator that we understand is written. Of another, any may be. */
static void note_in_place_operator(Lifter *lifter, const Block *block, const OpRecord *record,
                                   const Signature *signature)
{
    bool knows_operands = signature && signature->kind != OP_BATCH_NORM;
    for (size_t i = 0; i < (knows_operands ? 1 : record->inputs.count) && i < record->inputs.count; i++) {
        const Variables *operands = &record->inputs.items[i].variables;
        for (size_t j = 0; j < operands->count; j++) {
            note_mutation(lifter, block, operands->items[j]);
            for (size_t k = 0; k < record->outputs.count; k++)
                note_view(lifter, operands->items[j], variable_at(&record->outputs, k));
        }
    }
}

/* Control flow hands storage on from operands to arguments, and from what a block yields to results. */
static void note_passed_storage(Lifter *lifter, const OpRecord *record)
{
    for (size_t i = 0; i < record->blocks.count; i++) {
        const Block *block = record->blocks.items[i];
        if (!block->records.count)
            continue;
        const Slots *yields = &block->records.items[block->records.count - 1]->inputs;
        size_t skipped = !strcmp(record->type, "while"); /* the condition */
        for (size_t j = 0; j < record->outputs.count; j++) {
            Variable *result = variable_at(&record->outputs, j);
            share_storage(lifter, result, variable_at(yields, j + skipped));
            if (j < block->arguments.count) {
                share_storage(lifter, result, block->arguments.items[j]);
                share_storage(lifter, result, variable_at(&record->inputs, j + skipped));
            }
        }
    }
}

/* Paddle spells a constant as a full that assign_value_ then overwrites. Nothing can see the full, so it is dropped. */
static void simplify_assign_value(Lifter *lifter, OpRecord *record)
{
    const Variable *target = variable_at(&record->inputs, 0);
    const VariableState *state = target ? state_of(lifter, target) : NULL;
    if (state && contents_of(lifter, target)->reads == 1 && state->writer && !strcmp(state->writer->type, "full")) {
        record->type = "assign_value";
        record->inputs.count = 0;
    }
}

/* An in-place view changes no elements. If nothing else reads its operand, it is the ordinary view. */
static void simplify_in_place_view(Lifter *lifter, const Block *block, OpRecord *record, const Signature *signature)
{
    const Variable *target = variable_at(&record->inputs, 0);
    if (target && target->block == block && !target->is_parameter && contents_of(lifter, target)->reads == 1)
        record->type = name_at(lifter->arena, signature->pir, 0);
}

/* A constant is often filled in part by part. Where nothing else reads the earlier states, each is a value of its own.
 */
static void simplify_set_value(Lifter *lifter, const Block *block, OpRecord *record, const Signature *signature)
{
    const Variable *target = variable_at(&record->inputs, 0);
    const Variable *result = variable_at(&record->outputs, 0);
    const VariableState *state = target ? state_of(lifter, target) : NULL;
    if (!state || !result || target->block != block || contents_of(lifter, target)->reads != 1 ||
        !(state->is_filled_in || (state->writer && name_in(state->writer->type, "full assign_value"))))
        return;
    record->type = name_at(lifter->arena, signature->pir, 0);
    state_of(lifter, result)->is_filled_in = true;
}

static void find_pir_storage(Lifter *lifter, const Block *block)
{
    for (size_t i = 0; i < block->records.count; i++) {
        OpRecord *record = block->records.items[i];
        const Signature *signature = signature_of(lifter, record);
        if (!strcmp(record->type, "assign_value_"))
            simplify_assign_value(lifter, record);
        if (name_in(record->type, "reshape_ squeeze_ unsqueeze_ flatten_"))
            simplify_in_place_view(lifter, block, record, signature);
        if (name_in(record->type, "set_value_ set_value_with_tensor_"))
            simplify_set_value(lifter, block, record, signature);
        if (signature)
            name_slots(lifter, record, signature);
        Variable *base = variable_at(&record->inputs, strstr(record->type, "_grad") != NULL);
        if (name_in(record->type, sharing_views))
            note_view(lifter, base, variable_at(&record->outputs, 0));
        else if (name_in(record->type, copying_views))
            join_family(lifter, base, variable_at(&record->outputs, 0));
        else if (writes_in_place(lifter, record))
            note_in_place_operator(lifter, block, record, signature);
        for (size_t j = 0; j < record->blocks.count; j++)
            find_pir_storage(lifter, record->blocks.items[j]);
        note_passed_storage(lifter, record);
    }
}

/* A gradient of a view takes from XShape only the shape of x, which it can have from x itself. */
static bool reads_only_shape(const Lifter *lifter, const Block *block, const OpRecord *record, const Slot *slot,
                             const Variable *variable)
{
    return !strcmp(slot->name, "XShape") && signature_of(lifter, record) && variable->block == block &&
           !variable->is_shared;
}

static void count_write(Lifter *lifter, const Block *block, const OpRecord *record, Variable *variable)
{
    if (!variable || is_idle_write(record, variable))
        return;
    VariableState *state = state_of(lifter, variable);
    state->writes++;
    state->writer = record;
    variable->is_shared |= variable->block != block || variable->is_parameter;
    state->is_fixed |= variable->is_parameter;
    state->storage.is_volatile |= variable->is_parameter;
}

static void count_accesses(Lifter *lifter, const Block *block)
{
    for (size_t i = 0; i < block->records.count; i++) {
        const OpRecord *record = block->records.items[i];
        for (size_t j = 0; j < record->inputs.count; j++) {
            const Slot *slot = &record->inputs.items[j];
            for (size_t k = 0; k < slot->variables.count; k++) {
                const Variable *variable = slot->variables.items[k];
                if (variable && !reads_only_shape(lifter, block, record, slot, variable))
                    contents_of(lifter, variable)->reads++;
            }
        }
        for (size_t j = 0; j < record->blocks.count; j++)
            count_accesses(lifter, record->blocks.items[j]);
        /* ProgramDesc's control flow lists what its block may write, and the block has been counted. */
        bool is_listing = !lifts_pir(lifter) && name_in(record->type, "while conditional_block");
        for (size_t j = 0; j < record->outputs.count && !is_listing; j++)
            for (size_t k = 0; k < record->outputs.items[j].variables.count; k++)
                count_write(lifter, block, record, record->outputs.items[j].variables.items[k]);
    }
}

/* share_data makes two ProgramDesc variables one, so that writing either again changes both. */
static void find_legacy_storage(Lifter *lifter, const Block *block)
{
    for (size_t i = 0; i < block->records.count; i++) {
        const OpRecord *record = block->records.items[i];
        for (size_t j = 0; j < record->blocks.count; j++)
            find_legacy_storage(lifter, record->blocks.items[j]);
        if (!name_in(record->type, "share_data share_buffer view_shape"))
            continue;
        Variable *pair[] = {variable_at(&record->inputs, 0), variable_at(&record->outputs, 0)};
        share_storage(lifter, pair[0], pair[1]);
        for (size_t j = 0; j < COUNT_OF(pair); j++)
            if (pair[j] && (state_of(lifter, pair[j])->writes > 1 || pair[j]->is_shared))
                storage_of(lifter, pair[j])->is_volatile = true;
    }
}

void find_usage(Lifter *lifter)
{
    const Block *main = lifter->source->program.main;
    count_accesses(lifter, main);
    if (lifts_pir(lifter))
        find_pir_storage(lifter, main);
    else
        find_legacy_storage(lifter, main);
    for (size_t i = 0; i < lifter->source->program.variables.count; i++)
        lifter->contents[i].may_be_mutated = find_root(&lifter->states[i].family)->is_mutated;
}
