#include "verify/blame.h"

#include "base/map.h"

enum {
    MAX_BLAME_NODES = 256
};

const char *blame_rule(Arena *scratch, const PassResult *passes, const Value *value)
{
    NameMap changes = {0};
    for (size_t i = 0; i < passes->changes.count; i++)
        name_map_set(scratch, &changes, passes->changes.items[i].value, &passes->changes.items[i]);
    const Value *queue[MAX_BLAME_NODES] = {value};
    for (int next = 0, count = 1; next < count; next++) {
        const Change *change = queue[next]->name ? name_map_get(&changes, queue[next]->name) : NULL;
        if (change)
            return change->rule;
        const Node *producer = queue[next]->producer;
        for (int i = 0; producer && i < producer->input_count && count < MAX_BLAME_NODES; i++)
            if (node_input(producer, i))
                queue[count++] = node_input(producer, i);
    }
    return passes->fired.count == 1 ? passes->fired.items[0].rule : NULL;
}
