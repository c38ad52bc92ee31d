#include "inputs/draw.h"

#include "inputs/draw_elements.h"

enum {
    SEQUENCE_ITEMS = 3
};

#define MAX_INPUT_BYTES ((size_t)1 << 30)
#define MAX_OVERRIDE_BYTES ((size_t)64 << 20)

typedef struct InputDrawer {
    Arena *arena;
    Drawer elements;
    size_t bytes_left, override_bytes_left;
} InputDrawer;

/* Weights stay near their defaults, which keeps a variance positive and the outputs in their usual range. */
static Tensor draw_override(InputDrawer *drawer, const InputSlot *slot)
{
    const Tensor *fallback = slot->value->fallback;
    bool is_weight = dtype_is_float(fallback->dtype) && slot->role.kind == ROLE_DATA;
    size_t bytes = tensor_bytes(fallback);
    if (drawer->elements.style.overrides < (is_weight ? OVERRIDE_FLOATS : OVERRIDE_ALL) ||
        !dtype_is_computable(fallback->dtype) || bytes > drawer->override_bytes_left)
        return (Tensor){0};
    drawer->override_bytes_left -= bytes;
    Tensor tensor = tensor_clone(drawer->arena, fallback);
    int64_t count = tensor_count(&tensor);
    if (!is_weight && (count != 1 || slot->role.kind > ROLE_COUNT)) {
        draw_elements(&drawer->elements, slot, &tensor);
        return tensor;
    }
    for (int64_t i = 0; i < count; i++) {
        double value = tensor_get_float(&tensor, i);
        double noise = random_unit(&drawer->elements.random);
        if (tensor.dtype == DTYPE_BOOL)
            tensor_set_int(&tensor, i, value == 0);
        else
            tensor_set_float(&tensor, i, is_weight ? value * (0.5 + noise) + noise / 64 : value + 1);
    }
    return tensor;
}

static bool draw_tensor(InputDrawer *drawer, const InputSlot *slot, Tensor *tensor)
{
    DType dtype = slot->meta.dtype == DTYPE_UNKNOWN ? DTYPE_F32 : slot->meta.dtype;
    int64_t dims[MAX_RANK];
    for (int i = 0; i < slot->meta.rank; i++) {
        bool is_given = slot->given && slot->given->tensor.dims[i] >= 0;
        dims[i] =
            is_given ? slot->given->tensor.dims[i] : space_evaluate(drawer->elements.space, slot->meta.dims[i], 1);
    }
    size_t bytes;
    if (!tensor_checked_size(dtype, dims, slot->meta.rank, &bytes) || bytes > drawer->bytes_left)
        return false;
    drawer->bytes_left -= bytes;
    *tensor = tensor_allocate(drawer->arena, dtype, dims, slot->meta.rank);
    draw_elements(&drawer->elements, slot, tensor);
    return true;
}

static bool draw_input(InputDrawer *drawer, const InputSlot *slot, Datum *input)
{
    *input = (Datum){0};
    if (slot->given && slot->given->has_data) {
        input->tensor = slot->given->tensor;
    } else if (slot->value->fallback && !slot->given) {
        input->tensor = draw_override(drawer, slot);
    } else if (value_is_optional(slot->value) && !slot->given && drawer->elements.style.from_the_end) {
        *input = datum_nothing();
    } else if (slot->meta.kind == TYPE_SEQUENCE) {
        Tensor *items = ARENA_ARRAY(drawer->arena, Tensor, SEQUENCE_ITEMS);
        for (int i = 0; i < SEQUENCE_ITEMS; i++)
            if (!draw_tensor(drawer, slot, &items[i]))
                return false;
        *input = (Datum){{items[0].dtype}, .is_sequence = true, .items = items, .item_count = SEQUENCE_ITEMS};
    } else {
        return draw_tensor(drawer, slot, &input->tensor);
    }
    return true;
}

bool draw_inputs(Arena *arena, const InputSpace *space, const int64_t *sizes, DrawStyle style, Datum *inputs)
{
    InputDrawer drawer = {arena, {space, style}, MAX_INPUT_BYTES, MAX_OVERRIDE_BYTES};
    space_bind(space, sizes);
    for (int i = 0; i < space->input_count; i++) {
        drawer.elements.random = (Random){hash_mix(style.seed, (uint64_t)i)};
        if (!draw_input(&drawer, &space->inputs[i], &inputs[i]))
            return false;
    }
    return true;
}
