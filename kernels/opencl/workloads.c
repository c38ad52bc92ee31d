#include "kernels/opencl/workloads.h"

#include <string.h>

static bool same_key(const void *item, const void *key)
{
    const Workload *a = item, *b = key;
    return a->key_size == b->key_size && memcmp(a->key, b->key, a->key_size) == 0;
}

Workload *workload_of(Device *device, const void *key, size_t key_size)
{
    uint64_t hash = hash_bytes(0, key, key_size);
    Workload *workload = table_find(&device->workloads, hash, same_key, &(Workload){key, key_size});
    if (!workload) {
        workload = ARENA_NEW(device->arena, Workload);
        *workload = (Workload){arena_copy(device->arena, key, key_size), key_size};
        table_insert(device->arena, &device->workloads, hash, workload);
    }
    return workload;
}

bool workload_stays_general(const Device *device, Workload *workload, int64_t work)
{
    if (workload->work <= device->most_general_work)
        workload->work += work;
    return workload->work <= device->most_general_work;
}
