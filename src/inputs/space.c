#include "inputs/space.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_PRINTED_UNKNOWNS = 12
};

bool dim_is_symbol(const DimStore *dims, Dim dim, SymbolId *symbol)
{
    return dim_symbols(dim, symbol, 1) == 1 && dim_identical(dim, dim_of_symbol(dims, *symbol));
}

int space_unknown_of(const InputSpace *space, Dim dim)
{
    SymbolId symbol;
    return dim_is_symbol(space->analysis->dims, dim, &symbol) ? space->unknown_of_symbol[symbol] : -1;
}

int space_unknowns_in(const InputSpace *space, Dim dim, int unknowns[MAX_DIM_UNKNOWNS])
{
    SymbolId symbols[MAX_DIM_UNKNOWNS + 1];
    int count = dim_symbols(dim, symbols, MAX_DIM_UNKNOWNS + 1);
    if (count > MAX_DIM_UNKNOWNS)
        return -1;
    for (int i = 0; i < count; i++) {
        unknowns[i] = space->unknown_of_symbol[symbols[i]];
        if (unknowns[i] < 0)
            return -1;
    }
    return count;
}

Status space_check_given_names(Diag *diag, const InputSpace *space)
{
    for (int i = 0; i < space->input_count; i++) {
        const InputSlot *slot = &space->inputs[i];
        for (int axis = 0; slot->given && axis < slot->meta.rank; axis++) {
            int index = space_unknown_of(space, slot->meta.dims[axis]);
            const Unknown *unknown = index >= 0 ? &space->unknowns.items[index] : NULL;
            int64_t size = slot->given->tensor.dims[axis];
            if (unknown && size >= 0 && size != unknown->given)
                return FAIL(diag, STATUS_BAD_USAGE,
                            "%s: dim '%s' is given as %" PRId64 " and, in input '%s', as %" PRId64
                            "; without --trust-dim-names, dims of one name may differ",
                            space->model->path, unknown->name, unknown->given, slot->value->name, size);
        }
    }
    return STATUS_OK;
}

Sizes sizes_copy(Arena *arena, const InputSpace *space, const int64_t *sizes)
{
    return arena_copy(arena, sizes, space->unknowns.count * sizeof *sizes);
}

void space_bind(const InputSpace *space, const int64_t *sizes)
{
    for (size_t i = 0; i < space->unknowns.count; i++)
        space->symbols[space->unknowns.items[i].symbol] = sizes[i];
}

int64_t space_evaluate(const InputSpace *space, Dim dim, int64_t otherwise)
{
    int64_t value;
    return dim_evaluate(space->analysis->dims, dim, space->symbols, &value) ? value : otherwise;
}

double space_count_elements(const InputSpace *space, const int64_t *sizes)
{
    space_bind(space, sizes);
    double total = 1;
    for (int i = 0; i < space->input_count; i++) {
        const InputSlot *slot = &space->inputs[i];
        double count = slot->value->fallback ? 0 : 1;
        for (int axis = 0; axis < slot->meta.rank; axis++)
            count *= (double)space_evaluate(space, slot->meta.dims[axis], 1);
        total += count;
    }
    return total;
}

/* The dim of |slot| that stands where |unknown| does in its own input, or NULL. */
static const Dim *dim_in_place_of(const InputSlot *slot, const Unknown *unknown)
{
    int index = unknown->index;
    if (unknown->is_occurrence)
        return (size_t)index < slot->occurrences.count ? &slot->occurrences.items[index].total : NULL;
    if (unknown->is_element)
        return slot->meta.contents && index < meta_constant_count(&slot->meta) ? &slot->meta.contents[index] : NULL;
    return slot->meta.dims && index < slot->meta.rank ? &slot->meta.dims[index] : NULL;
}

void space_transfer(const InputSpace *from, const int64_t *sizes, const InputSpace *to, Sizes result)
{
    space_bind(from, sizes);
    for (size_t i = 0; i < to->unknowns.count; i++) {
        const Unknown *unknown = &to->unknowns.items[i];
        for (int input = 0; input < from->input_count; input++) {
            if (strcmp(from->inputs[input].value->name, to->inputs[unknown->input].value->name) != 0)
                continue;
            const Dim *dim = dim_in_place_of(&from->inputs[input], unknown);
            if (dim)
                result[i] = space_evaluate(from, *dim, result[i]);
        }
    }
}

const char *sizes_print(Arena *arena, const InputSpace *space, const int64_t *sizes)
{
    Text text = {.arena = arena};
    for (size_t i = 0; i < space->unknowns.count && i < MAX_PRINTED_UNKNOWNS; i++)
        text_printf(&text, "%s%s=%" PRId64, i ? ", " : "", space->unknowns.items[i].name, sizes[i]);
    if (space->unknowns.count > MAX_PRINTED_UNKNOWNS)
        text_append(&text, ", ...");
    return space->unknowns.count ? text_string(&text) : "the declared sizes";
}
