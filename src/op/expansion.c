#include "op/expansion.h"

#include <string.h>

static const Expansion *const families[] = {
    elementwise_expansions,     movement_expansions,    normalization_expansions, product_expansions,
    signal_expansions,          image_expansions,       cache_expansions,         fused_expansions,
    fused_attention_expansions, group_query_expansions, rotary_expansions,        packed_expansions,
    quantized_expansions,       array_expansions,       box_expansions,
};

const Expansion *expansion_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const Expansion *row = families[i]; row->build; row++)
            if (row->name && strcmp(row->name, name) == 0)
                return row;
    return NULL;
}

const Expansion *expansion_of_kind(OpKind kind)
{
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const Expansion *row = families[i]; row->build; row++)
            if (!row->name && row->kind == kind)
                return row;
    return NULL;
}
