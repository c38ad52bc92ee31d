#include "kernels/cpu/fast/images/panels.h"

enum {
    CACHED_WEIGHT_FLOATS = 160 << 10, /* that stay in the second-level cache from block to block */
    MIN_BLOCK_ITEMS = 16,
    TASKS_PER_THREAD = 4,
    MIN_QUARTERED_VECTORS = 10, /* four panels of these are still wide, and threads share them better than three */
};

Panels panels_describe(const ImageLoops *loops, int64_t groups, int64_t filters, int64_t depth)
{
    Panels panels = {.groups = groups, .filters = filters, .depth = depth, .lanes = loops->lanes};
    panels.vectors = divide_up(filters, loops->lanes);
    panels.per_group = divide_up(panels.vectors, loops->panel_vectors);
    if (panels.per_group == 3 && panels.vectors >= MIN_QUARTERED_VECTORS)
        panels.per_group = 4;
    panels.count = groups * panels.per_group;
    panels.floats = groups * panels.vectors * panels.lanes * depth;
    return panels;
}

/* Wider and narrower panels take turns, and the first is among the widest. */
static int64_t first_filter(const Panels *panels, int64_t index)
{
    return divide_up(index * panels->vectors, panels->per_group) * panels->lanes;
}

Panel panel_at(const Panels *panels, int64_t index)
{
    int64_t within = index % panels->per_group;
    Panel panel = {.group = index / panels->per_group};
    panel.first = first_filter(panels, within);
    panel.width = first_filter(panels, within + 1) - panel.first;
    panel.filters = smaller(panel.width, panels->filters - panel.first);
    panel.offset = (panel.group * panels->vectors * panels->lanes + panel.first) * panels->depth;
    return panel;
}

/* Cuts the blocks smaller until the tasks are many, or the workers get equal numbers of them. */
static int64_t even_out(int64_t blocks, int64_t tasks_per_block, int64_t items, int64_t workers)
{
    while (blocks * tasks_per_block % workers && blocks * tasks_per_block < workers * TASKS_PER_THREAD &&
           items / (blocks + 1) >= MIN_BLOCK_ITEMS)
        blocks++;
    return blocks;
}

Tasks tasks_plan(const Threads *threads, const Panels *panels, int64_t items, BlockSizes sizes)
{
    int64_t workers = threads_count(threads);
    bool is_heavy = panels->floats > CACHED_WEIGHT_FLOATS;
    Tasks tasks = {.items = items, .panels = panels->count};
    tasks.goes_panel_by_panel = !suits_sharing_by_pixels(items, threads) && panels->count > 1;
    tasks.blocks = divide_up(items, is_heavy || tasks.goes_panel_by_panel ? sizes.heavy : sizes.light);
    tasks.blocks = even_out(tasks.blocks, tasks.goes_panel_by_panel ? panels->count : 1, items, workers);
    tasks.largest_block = divide_up(items, tasks.blocks);
    tasks.keeps_weights = !is_heavy && tasks.blocks > workers;
    tasks.takes_one_panel = tasks.goes_panel_by_panel || tasks.blocks < workers * TASKS_PER_THREAD;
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
