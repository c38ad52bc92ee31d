/* Hash tables in an arena. A zeroed table is empty. They cannot be iterated, so no result depends on their order. */
#ifndef REFOLD_BASE_MAP_H
#define REFOLD_BASE_MAP_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U + 1;
    hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93U;
    return hash ^ (hash >> 29);
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);

/* A set of non-NULL items, each filed under a hash that the caller computes. */
typedef struct Table {
    struct TableSlot *slots;
    size_t count, capacity;
} Table;

/* Returns an item filed under |hash| for which matches(item, key) holds, or NULL. */
void *table_find(const Table *table, uint64_t hash, bool (*matches)(const void *item, const void *key),
                 const void *key);
void table_insert(Arena *arena, Table *table, uint64_t hash, void *item);

/* From strings, which are borrowed, to pointers. */
typedef struct NameMap {
    Table table;
} NameMap;

/* Returns NULL for a name that is absent. */
void *name_map_get(const NameMap *map, const char *name);
/* A hint that |name| will soon be looked up, for loops over a map that is too large for the processor's caches. */
void name_map_prefetch(const NameMap *map, const char *name);
void name_map_set(Arena *arena, NameMap *map, const char *name, void *value);

#endif
