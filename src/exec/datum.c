#include "exec/exec.h"

Datum datum_clone(Arena *arena, const Datum *datum)
{
    Datum clone = *datum;
    if (datum->is_sequence) {
        Tensor *items = ARENA_ARRAY(arena, Tensor, datum->item_count);
        for (int64_t i = 0; i < datum->item_count; i++)
            items[i] = tensor_clone(arena, &datum->items[i]);
        clone.items = items;
    } else if (tensor_is_present(&datum->tensor)) {
        clone.tensor = tensor_clone(arena, &datum->tensor);
    }
    return clone;
}

size_t datum_bytes(const Datum *datum)
{
    size_t bytes = sizeof *datum;
    for (int64_t i = 0; i < datum->item_count; i++)
        bytes += sizeof(Tensor) + tensor_bytes(&datum->items[i]);
    return bytes + (datum->is_sequence || !tensor_is_present(&datum->tensor) ? 0 : tensor_bytes(&datum->tensor));
}
