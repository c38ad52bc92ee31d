#include "base/map.h"

#include <limits.h>
#include <string.h>

enum {
    LEAST_PREFETCHED_SLOTS = 1 << 16
};

typedef struct TableSlot {
    uint64_t hash;
    void *item;
} TableSlot;

typedef struct NameEntry {
    const char *name;
    void *value;
} NameEntry;

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    const char *at = bytes;
    uint64_t word = 0;
    hash = hash_mix(hash, size);
    for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = hash_mix(hash, word);
    }
    word = 0;
    for (size_t i = 0; i < size; i++)
        word |= (uint64_t)(uint8_t)at[i] << (CHAR_BIT * i);
    return hash_mix(hash, word);
}

void *table_find(const Table *table, uint64_t hash, bool (*matches)(const void *item, const void *key), const void *key)
{
    if (!table->count)
        return NULL;
    size_t mask = table->capacity - 1;
    for (size_t i = hash & mask; table->slots[i].item; i = (i + 1) & mask)
        if (table->slots[i].hash == hash && matches(table->slots[i].item, key))
            return table->slots[i].item;
    return NULL;
}

static void place(Table *table, TableSlot slot)
{
    size_t mask = table->capacity - 1;
    size_t i = slot.hash & mask;
    while (table->slots[i].item)
        i = (i + 1) & mask;
    table->slots[i] = slot;
}

void table_insert(Arena *arena, Table *table, uint64_t hash, void *item)
{
    if (4 * (table->count + 1) > 3 * table->capacity) {
        Table grown = {.count = table->count, .capacity = table->capacity ? 2 * table->capacity : 16};
        grown.slots = ARENA_ARRAY(arena, TableSlot, grown.capacity);
        for (size_t i = 0; i < table->capacity; i++)
            if (table->slots[i].item)
                place(&grown, table->slots[i]);
        *table = grown;
    }
    place(table, (TableSlot){hash, item});
    table->count++;
}

static bool has_name(const void *entry, const void *name)
{
    return strcmp(((const NameEntry *)entry)->name, name) == 0;
}

void *name_map_get(const NameMap *map, const char *name)
{
    const NameEntry *entry = table_find(&map->table, hash_bytes(0, name, strlen(name)), has_name, name);
    return entry ? entry->value : NULL;
}

void name_map_prefetch(const NameMap *map, const char *name)
{
    const Table *table = &map->table;
    if (table->capacity >= LEAST_PREFETCHED_SLOTS)
        __builtin_prefetch(&table->slots[hash_bytes(0, name, strlen(name)) & (table->capacity - 1)]);
}

void name_map_set(Arena *arena, NameMap *map, const char *name, void *value)
{
    uint64_t hash = hash_bytes(0, name, strlen(name));
    NameEntry *entry = table_find(&map->table, hash, has_name, name);
    if (!entry) {
        entry = ARENA_NEW(arena, NameEntry);
        entry->name = name;
        table_insert(arena, &map->table, hash, entry);
    }
    entry->value = value;
}
