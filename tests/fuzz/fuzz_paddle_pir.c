#include <jansson.h>
#include <string.h>

#include "base/random.h"
#include "tests/fuzz/fuzz.h"

/* A place in a JSON document. */
typedef struct Slot {
    json_t *parent;
    const char *key; /* its own, or that of the array it is in */
    size_t index;
} Slot;

typedef VECTOR(Slot) Slots;

static Status load_program(Trial *trial)
{
    return trial_exercise_program(trial, "model.json");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return trial_run(load_program, bytes, size);
}

static void collect(Arena *arena, json_t *parent, const char *parent_key, Slots *slots)
{
    const char *key = NULL;
    json_t *child = NULL;
    json_object_foreach(parent, key, child)
    {
        VECTOR_PUSH(arena, slots, (Slot){parent, key, 0});
        collect(arena, child, key, slots);
    }
    for (size_t i = 0; i < json_array_size(parent); i++) {
        VECTOR_PUSH(arena, slots, (Slot){parent, parent_key, i});
        collect(arena, json_array_get(parent, i), parent_key, slots);
    }
}

static json_t *value_at(Slot slot)
{
    return json_is_array(slot.parent) ? json_array_get(slot.parent, slot.index)
                                      : json_object_get(slot.parent, slot.key);
}

/* Puts in one place an awkward number or what another place of the same key holds, or changes an array's length. */
static void edit(Random *random, const Slots *slots)
{
    Slot slot = slots->items[random_next(random) % slots->count];
    size_t donor = random_next(random) % slots->count;
    while (strcmp(slots->items[donor].key, slot.key) != 0)
        donor = (donor + 1) % slots->count;
    json_t *value = json_is_integer(value_at(slot)) && random_next(random) % 2
                        ? json_integer(awkward_number(random_next(random)))
                        : json_deep_copy(value_at(slots->items[donor]));
    if (json_is_object(slot.parent))
        json_object_set_new(slot.parent, slot.key, value);
    else
        json_array_insert_new(slot.parent, slot.index, value);
    for (uint64_t removals = random_next(random) % 3; removals > 0; removals--)
        json_array_remove(slot.parent, slot.index + removals - 1);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    Random random = {seed};
    json_t *root = random_next(&random) % BYTEWISE_SHARE ? json_loadb((const char *)bytes, size, 0, NULL) : NULL;
    Arena *arena = arena_create_root();
    Slots slots = {0};
    collect(arena, root, "", &slots);
    size_t edited_size = SIZE_MAX;
    if (slots.count) {
        edit(&random, &slots);
        edited_size = json_dumpb(root, (char *)bytes, capacity, JSON_COMPACT);
    }
    json_decref(root);
    arena_destroy(arena);
    return edited_size <= capacity ? edited_size : LLVMFuzzerMutate(bytes, size, capacity);
}
