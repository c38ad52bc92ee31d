/* A translated operator has its channels first. With them last, oneDNN gets pools, prelu and the bias of a convolution
 * wrong, and each in only one of the formats. */
#include "formats/paddle/convert/translator.h"

static Declared transposed_type(Translator *t, const Declared *type, IntList perm)
{
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < perm.count; i++)
        sizes[i] = type->rank == perm.count ? type->dims[perm.items[i]].size : -1;
    return declare_tensor(t->arena, type->dtype, sizes, perm.count);
}

static OpRecord *make_transpose(Translator *t, Variable *x, IntList perm, Variable *result)
{
    OpRecord *record = start_record(t, makes_pir(t) ? "transpose" : "transpose2", x);
    attribute_set_ints(t->arena, record, makes_pir(t) ? "perm" : "axis", ATTRIBUTE_INTS, perm);
    slot_set(t->arena, &record->outputs, "Out", result);
    return record;
}

static const Setting *layout_setting(const Translation *tr)
{
    for (const Setting *setting = tr->row->settings; setting->usual; setting++)
        if (setting->names[FORMAT_PIR] && name_in(setting->names[FORMAT_PIR], LAYOUT_ATTRIBUTES))
            return setting;
    return NULL;
}

bool put_channels_first(Translation *tr)
{
    Translator *t = tr->t;
    const Setting *layout = layout_setting(tr);
    if (!layout || is_channels_first(tr->from))
        return true;
    int rank = rank_in(tr, "X Input");
    if (rank < 2)
        return false;
    attribute_set_text(t->arena, tr->to, layout->names[t->program->format], layout->usual);
    ChannelMoves moves = channel_moves(rank);
    IntList to_first = {moves.to_first, rank};

    Variable **operand = &slot_find(&tr->to->inputs, "X Input")->variables.items[0];
    Variable *given = *operand;
    *operand = add_variable(t, NULL, transposed_type(t, &given->type, to_first));
    append_record(t, make_transpose(t, given, to_first, *operand));

    Variable **result = &tr->to->outputs.items[0].variables.items[0];
    Variable *wanted = *result;
    *result = add_variable(t, NULL, transposed_type(t, &wanted->type, to_first));
    tr->afterwards = make_transpose(t, *result, (IntList){moves.to_last, rank}, wanted);
    return true;
}
