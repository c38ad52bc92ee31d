#include <jansson.h>
#include <string.h>

#include "base/random.h"
#include "tests/fuzz/fuzz.h"

enum {
    ODD_TYPE_SHARE = 8 /* of the edits that copy a value, one in this many takes any value at all */
};

/* A place in a JSON document. */
typedef struct JsonPlace {
    json_t *parent;
    const char *key; /* its own, or that of the array it is in */
    size_t index;
} JsonPlace;

typedef VECTOR(JsonPlace) JsonPlaces;

static Status load_program(FuzzCase *fuzz)
{
    return fuzz_exercise_program(fuzz, FORMAT_PIR);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return fuzz_run(load_program, bytes, size);
}

static void collect(Arena *arena, json_t *parent, const char *parent_key, JsonPlaces *places)
{
    const char *key = NULL;
    json_t *child = NULL;
    json_object_foreach(parent, key, child)
    {
        VECTOR_PUSH(arena, places, (JsonPlace){parent, key, 0});
        collect(arena, child, key, places);
    }
    for (size_t i = 0; i < json_array_size(parent); i++) {
        VECTOR_PUSH(arena, places, (JsonPlace){parent, parent_key, i});
        collect(arena, json_array_get(parent, i), parent_key, places);
    }
}

static json_t *value_at(JsonPlace place)
{
    return json_is_array(place.parent) ? json_array_get(place.parent, place.index)
                                       : json_object_get(place.parent, place.key);
}

/* Puts in one place an awkward number or what a donor of the same key holds, or changes an array's length. */
static void edit(Random *random, const JsonPlaces *places, const JsonPlaces *donors)
{
    JsonPlace place = places->items[random_next(random) % places->count];
    JsonPlace donor = place;
    size_t first = random_next(random) % donors->count;
    for (size_t i = 0; i < donors->count; i++) {
        JsonPlace other = donors->items[(first + i) % donors->count];
        if (strcmp(other.key, place.key) == 0 && json_typeof(value_at(other)) == json_typeof(value_at(place))) {
            donor = other;
            break;
        }
    }
    int64_t number = awkward_number(random_next(random));
    json_t *value = json_deep_copy(value_at(donor));
    if (random_next(random) % 2) {
        json_integer_set(value, number);
        json_real_set(value, (double)number / 2);
    } else if (random_next(random) % ODD_TYPE_SHARE == 0) {
        json_decref(value);
        value = json_deep_copy(value_at(donors->items[first]));
    }
    if (json_is_object(place.parent))
        json_object_set_new(place.parent, place.key, value);
    else
        json_array_insert_new(place.parent, place.index, value);
    for (uint64_t removals = random_next(random) % 3; removals > 0; removals--)
        json_array_remove(place.parent, place.index + removals - 1);
}

/* Returns 0 when either is not JSON, or the result does not fit. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *host, size_t host_size, const uint8_t *donor, size_t donor_size,
                                 uint8_t *result, size_t capacity, unsigned seed)
{
    Arena *arena = arena_create_root();
    json_t *host_root = json_loadb((const char *)host, host_size, 0, NULL);
    json_t *donor_root = donor == host ? json_incref(host_root) : json_loadb((const char *)donor, donor_size, 0, NULL);
    JsonPlaces places = {0};
    JsonPlaces donors = {0};
    collect(arena, host_root, "", &places);
    collect(arena, donor_root, "", &donors);
    size_t size = 0;
    if (places.count && donors.count) {
        edit(&(Random){seed}, &places, &donors);
        size = json_dumpb(host_root, (char *)result, capacity, JSON_COMPACT);
    }
    json_decref(host_root);
    json_decref(donor_root);
    arena_destroy(arena);
    return size <= capacity ? size : 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    size_t edited =
        seed % BYTEWISE_SHARE ? LLVMFuzzerCustomCrossOver(bytes, size, bytes, size, bytes, capacity, seed) : 0;
    return edited ? edited : LLVMFuzzerMutate(bytes, size, capacity);
}
