/* Hill climbing: a change of sizes is kept when it moves the first failure further down the graph. */
#include "inputs/repair.h"

#include <math.h>
#include <string.h>

#include "inputs/stand_in.h"

enum {
    MAX_RELATED = 8,    /* unknowns whose sizes and sums are tried for another */
    MAX_SMALL_DIMS = 3, /* unknowns that are tried in all combinations of sizes up to 2^SMALL_BITS */
    SMALL_BITS = 3,
    WORK_PER_BYTE = 8, /* of live values: a guess that keeps one run within the budget */
    /* A run that fails behind a stand-in may do so at every size, so other sizes get less of a chance. */
    STAND_IN_WORK_FACTOR = 25,
    STAND_IN_GROWTH = 16,
    WORK_PER_DRY_STEP = 100,
};

/* The work for all repairs of a model. One with many weights or nodes needs more for each run. */
#define LEAST_BUDGET 2e8
#define BUDGET_PER_FILE_BYTE 500
#define MOST_BUDGET 3e10

static const int64_t common_sizes[] = {1,  2,  3,  4,  5,  6,   7,   8,   9,   10,  12,  14,   16,  24,
                                       28, 32, 48, 64, 96, 128, 224, 256, 320, 512, 640, 1024, 4096};

typedef struct Move {
    enum {
        ONE_UNKNOWN,
        EQUAL_DIMS, /* all that have the target's size */
        INNER_DIMS, /* all but the first of each input */
        HINTED_DIMS,
        SMALL_DIMS, /* the first ones, each by a digit of |size| */
    } scope;
    int target;
    int64_t size;
} Move;

typedef struct Repair {
    Diag *diag;
    Repairer *repairer;
    const Wish *wish;
    DrawStyle style;
    Allowance left;
    Sizes sizes, changed;
    int64_t reach; /* of |sizes| */
    double max_elements;
    StandInLog stand_ins;
    Status fatal;
} Repair;

const Allowance full_allowance = {1000, INFINITY, INFINITY};

Repairer repairer_create(Arena *arena, const InputSpace *space, ExecOptions options)
{
    double budget = fmin(LEAST_BUDGET + BUDGET_PER_FILE_BYTE * (double)space->model->file_bytes, MOST_BUDGET);
    options.max_bytes = (int64_t)(budget / WORK_PER_BYTE);
    return (Repairer){arena, space, options, .budget = budget};
}

static void forget_stand_ins(void *context)
{
    StandInLog *log = &((Repair *)context)->stand_ins;
    *log = (StandInLog){log->arena, {log->shapes.model_inputs}};
}

static Status stand_in(void *context, const Node *node, const Datum *inputs, Datum *outputs)
{
    Repair *repair = context;
    return stand_in_invent(&repair->stand_ins, repair->diag, node, inputs, outputs);
}

static bool may_go_on(const Repair *repair)
{
    return repair->left.work > 0 && repair->left.runs > 0 && repair->fatal == STATUS_OK;
}

static bool fails_behind_stand_in(const Repairer *repairer, Arena *scratch)
{
    const Node *failed = executor_stats(repairer->runner->executor)->failed_node;
    return failed && stand_in_nearest(scratch, failed);
}

/* How many nodes run before one fails. */
static int64_t measure_reach(Repair *repair, const int64_t *sizes)
{
    Repairer *repairer = repair->repairer;
    Arena *scratch = arena_create(repairer->arena);
    Datum *inputs = ARENA_ARRAY(scratch, Datum, repairer->space->input_count);
    Status status = STATUS_LIMIT;
    repair->left.runs--;
    if (draw_inputs(scratch, repairer->space, sizes, repair->style, inputs)) {
        Watcher watcher = {forget_stand_ins, {.context = repair}, stand_in, repair->left.work};
        Datum *outputs;
        repair->stand_ins = (StandInLog){scratch, {inputs}};
        status = runner_run(repairer->runner, scratch, repair->diag, &watcher, inputs, &outputs);
        double work = repairer->runner->work + WORK_PER_BYTE * space_count_elements(repairer->space, sizes);
        work += WORK_PER_DRY_STEP * (double)repair->stand_ins.shapes.steps;
        if (status != STATUS_OK && fails_behind_stand_in(repairer, scratch)) {
            work *= STAND_IN_WORK_FACTOR;
            repair->max_elements =
                fmin(repair->max_elements, STAND_IN_GROWTH * space_count_elements(repairer->space, sizes));
        }
        repairer->budget -= work;
        repair->left.work -= work;
    }
    arena_destroy(scratch);
    if (status_is_fatal(status))
        repair->fatal = status;
    if (status == STATUS_OK || status == STATUS_UNSUPPORTED)
        return INT64_MAX;
    return status == STATUS_REJECTED ? repairer->runner->steps : 0;
}

static bool is_dim(const Repair *repair, int unknown)
{
    return !repair->repairer->space->unknowns.items[unknown].is_element;
}

static int64_t small_digit(int64_t digits, int place)
{
    return (digits >> (SMALL_BITS * place)) & ((1 << SMALL_BITS) - 1);
}

/* The size that |move| gives an unknown, or -1. */
static int64_t changed_size(const Repair *repair, Move move, int index)
{
    const Unknown *unknown = &repair->repairer->space->unknowns.items[index];
    switch (move.scope) {
    case ONE_UNKNOWN:
        return index == move.target ? move.size : -1;
    case EQUAL_DIMS:
        return is_dim(repair, index) && repair->sizes[index] == repair->sizes[move.target] ? move.size : -1;
    case INNER_DIMS:
        return is_dim(repair, index) && unknown->index > 0 ? move.size : -1;
    case HINTED_DIMS:
        return unknown->hint ? unknown->hint : -1;
    case SMALL_DIMS:
        return is_dim(repair, index) && index < MAX_SMALL_DIMS ? 1 + small_digit(move.size, index) : -1;
    }
    return -1;
}

/* Keeps the change if it helps. */
static bool try_move(Repair *repair, Move move)
{
    const InputSpace *space = repair->repairer->space;
    int moved = 0;
    for (int i = 0; i < (int)space->unknowns.count; i++) {
        const Unknown *unknown = &space->unknowns.items[i];
        int64_t size = changed_size(repair, move, i);
        bool may_change = !unknown->is_given && i != repair->wish->held && size >= 0 && size <= unknown->range.high;
        repair->changed[i] = may_change ? size : repair->sizes[i];
        moved += repair->changed[i] != repair->sizes[i];
    }
    int least_moved = move.scope == EQUAL_DIMS || move.scope == INNER_DIMS ? 2 : 1;
    if (moved < least_moved || !may_go_on(repair) ||
        space_count_elements(space, repair->changed) > repair->max_elements)
        return false;
    space_bind(space, repair->changed);
    if (!clause_holds(space->analysis->dims, repair->wish->goal, space->symbols))
        return false;
    int64_t reach = measure_reach(repair, repair->changed);
    if (reach <= repair->reach)
        return false;
    repair->reach = reach;
    memcpy(repair->sizes, repair->changed, space->unknowns.count * sizeof *repair->sizes);
    return true;
}

/* Gives a dim the size of another, or with |as_sum| that of two others together. */
static bool relate(Repair *repair, int target, bool as_sum)
{
    int count = (int)repair->repairer->space->unknowns.count;
    for (int a = 0; a < count && a < MAX_RELATED && is_dim(repair, target); a++) {
        for (int b = 0; b < (as_sum ? a : 1) && a != target && is_dim(repair, a); b++) {
            int64_t size = repair->sizes[a];
            if (as_sum && (b == target || !is_dim(repair, b) || __builtin_add_overflow(size, repair->sizes[b], &size)))
                continue;
            if (try_move(repair, (Move){ONE_UNKNOWN, target, size}))
                return true;
        }
    }
    return false;
}

/* The likelier changes come first. Later unknowns yield to earlier ones. */
static bool improve(Repair *repair)
{
    int last = (int)repair->repairer->space->unknowns.count - 1;
    for (int as_sum = 0; as_sum < 2; as_sum++)
        for (int target = last; target >= 0 && may_go_on(repair); target--)
            if (relate(repair, target, as_sum))
                return true;
    if (try_move(repair, (Move){HINTED_DIMS}))
        return true;
    for (size_t i = 0; i < COUNT_OF(common_sizes); i++) {
        for (int target = last; target >= 0 && may_go_on(repair); target--)
            if (try_move(repair, (Move){ONE_UNKNOWN, target, common_sizes[i]}) ||
                try_move(repair, (Move){EQUAL_DIMS, target, common_sizes[i]}))
                return true;
        if (try_move(repair, (Move){INNER_DIMS, .size = common_sizes[i]}))
            return true;
    }
    /* Some graphs get no further until two dims change at once. */
    int combined = last < MAX_SMALL_DIMS ? last + 1 : MAX_SMALL_DIMS;
    for (int64_t digits = 0; combined > 1 && digits < 1 << (SMALL_BITS * combined) && may_go_on(repair); digits++)
        if (try_move(repair, (Move){SMALL_DIMS, .size = digits}))
            return true;
    return false;
}

Status repair_sizes(Repairer *repairer, Diag *diag, const Wish *wish, DrawStyle style, Allowance allowance, Sizes sizes)
{
    if (!repairer->runner)
        repairer->runner = runner_create(repairer->arena, repairer->space->model, repairer->options);
    Repair repair = {
        diag, repairer, wish, style, allowance, sizes, sizes_copy(repairer->arena, repairer->space, sizes)};
    repair.left.work = fmin(allowance.work, repairer->budget);
    repair.max_elements = fmin(allowance.growth * space_count_elements(repairer->space, sizes),
                               (double)repairer->options.max_bytes / sizeof(double));
    repair.reach = may_go_on(&repair) ? measure_reach(&repair, sizes) : 0;
    while (repair.reach != INT64_MAX)
        if (!improve(&repair))
            return repair.fatal != STATUS_OK ? repair.fatal : STATUS_REJECTED;
    return STATUS_OK;
}
