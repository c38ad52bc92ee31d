#include "kernels/cpu/fast/images/panels.h"

enum {
    CACHED_WEIGHT_FLOATS = 160 << 10, /* that stay in the second-level cache from block to block */
    MIN_BLOCK_ITEMS = 24,
    BLOCKS_PER_THREAD = 4, /* with fewer, threads share the panels too */
};

Panels panels_describe(const ImageLoops *loops, int64_t groups, int64_t filters, int64_t depth)
{
    Panels panels = {.groups = groups, .filters = filters, .depth = depth, .lanes = loops->lanes};
    panels.vectors = divide_up(filters, loops->lanes);
    panels.per_group = divide_up(panels.vectors, loops->panel_vectors);
    panels.count = groups * panels.per_group;
    panels.floats = groups * panels.vectors * panels.lanes * depth;
    return panels;
}

Panel panel_at(const Panels *panels, int64_t index)
{
    int64_t within = index % panels->per_group;
    Panel panel = {.group = index / panels->per_group};
    panel.first = share_start(panels->vectors, panels->per_group, within) * panels->lanes;
    panel.width = share_start(panels->vectors, panels->per_group, within + 1) * panels->lanes - panel.first;
    panel.filters = smaller(panel.width, panels->filters - panel.first);
    panel.offset = (panel.group * panels->vectors * panels->lanes + panel.first) * panels->depth;
    return panel;
}

Tasks tasks_plan(const Threads *threads, const Panels *panels, int64_t items, int64_t item_floats, BlockSizes sizes)
{
    int64_t workers = threads_count(threads);
    bool is_heavy = panels->floats > CACHED_WEIGHT_FLOATS;
    bool weights_outweigh = panels->floats / item_floats > items && panels->count >= workers;
    Tasks tasks = {.items = items, .panels = panels->count};
    tasks.blocks = divide_up(items, is_heavy || weights_outweigh ? sizes.heavy : sizes.light);
    if (!weights_outweigh || tasks.blocks >= workers) {
        int64_t for_all_workers = divide_up(tasks.blocks, workers) * workers;
        tasks.blocks = larger(tasks.blocks, smaller(for_all_workers, divide_up(items, MIN_BLOCK_ITEMS)));
    }
    tasks.largest_block = divide_up(items, tasks.blocks);
    tasks.takes_one_panel = tasks.blocks < workers * BLOCKS_PER_THREAD;
    tasks.keeps_weights = !is_heavy && !weights_outweigh && tasks.blocks > workers;
    tasks.goes_panel_by_panel = tasks.takes_one_panel && weights_outweigh;
    tasks.count = tasks.takes_one_panel ? tasks.blocks * tasks.panels : tasks.blocks;
    return tasks;
}

Task task_at(const Tasks *tasks, int64_t index)
{
    Task task = {.block = index, .panel_end = tasks->panels};
    if (tasks->takes_one_panel) {
        task.block = tasks->goes_panel_by_panel ? index % tasks->blocks : index / tasks->panels;
        task.panel = tasks->goes_panel_by_panel ? index / tasks->blocks : index % tasks->panels;
        task.panel_end = task.panel + 1;
    }
    task.first = share_start(tasks->items, tasks->blocks, task.block);
    task.count = share_start(tasks->items, tasks->blocks, task.block + 1) - task.first;
    return task;
}
