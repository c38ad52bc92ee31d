#include "kernels/opencl/fold.h"

#include <string.h>

enum {
    LONGEST_SOLO_ROW = 8,
    LONGEST_WARP_ROW = 2048,
    LONGEST_PART = 1 << 18,          /* of a row that one group takes */
    ROW_COST = 32,                   /* of starting and finishing one */
    MOST_GENERAL_ELEMENTS = 1 << 24, /* that are worth storing in order to save a compilation */
};

static const char *extreme_value(Job *job, DType dtype, bool highest)
{
    if (dtype_is_float(dtype))
        return highest ? "INFINITY" : "(-INFINITY)";
    if (dtype == DTYPE_U64)
        return highest ? "ULONG_MAX" : "0";
    uint64_t bits = (uint64_t)(highest ? dtype_highest(dtype) : dtype_lowest(dtype));
    return arena_printf(job->scratch, "as_long(%lluUL)", (unsigned long long)bits);
}

void define_combiner(Launch *launch, Combiner combiner, DType dtype)
{
    /* Signed integers wrap only by way of an unsigned type. */
    static const struct {
        const char *floats, *integers, *identity;
    } combiners[] = {
        [COMBINE_SUM] = {"((a) + (b))", "((ulong)(a) + (ulong)(b))", "0"},
        [COMBINE_PRODUCT] = {"((a) * (b))", "((ulong)(a) * (ulong)(b))", "1"},
        [COMBINE_MAX] = {"MAXIMUM(a, b)", "MAXIMUM(a, b)"},
        [COMBINE_MIN] = {"MINIMUM(a, b)", "MINIMUM(a, b)"},
    };
    const char *identity = combiners[combiner].identity;
    job_require(launch->job, dtype_is_computable(dtype), "this element type");
    launch_define(launch, "COMBINE(a, b)",
                  dtype_is_float(dtype) ? combiners[combiner].floats : combiners[combiner].integers);
    launch_define(launch, "IDENTITY", identity ? identity : extreme_value(launch->job, dtype, combiner == COMBINE_MIN));
}

static Tensor folded_shape(const Tensor *shape, uint32_t axes)
{
    Tensor folded = *shape;
    for (int axis = 0; axis < shape->rank; axis++)
        if (axes >> axis & 1U)
            folded.dims[axis] = 1;
    return folded;
}

static int team_size(const Job *job, int64_t length)
{
    if (length <= LONGEST_SOLO_ROW)
        return 1;
    return length <= LONGEST_WARP_ROW ? WARP_SIZE : job->group_size;
}

int64_t fold_parts(const Job *job, int64_t length)
{
    return job->device->variant == VARIANT_GPU && length > LONGEST_PART ? divide_up(length, LONGEST_PART) : 1;
}

FoldArguments fold_arguments(Job *job, const Tensor *shape, Fold fold)
{
    Tensor folded = folded_shape(shape, fold.axes);
    int rows = job_int(job, tensor_count(&folded));
    int length = job_int(job, rows ? tensor_count(shape) / rows : 0);
    return (FoldArguments){
        .rows = rows,
        .length = length,
        .team = team_size(job, length),
        .epsilon = fold.epsilon,
        .takes_max = fold.combiner == COMBINE_MAX,
        .parts = 1,
        .part_length = length,
        .count = length,
    };
}

void launch_rows(Launch *launch, const FoldArguments *arguments)
{
    if (launch->job->device->variant == VARIANT_CPU) {
        launch_items(launch, arguments->rows, (int64_t)arguments->length + ROW_COST);
        return;
    }
    int64_t teams = launch->job->group_size / arguments->team;
    launch_groups(launch, divide_up((int64_t)arguments->rows * arguments->parts, teams),
                  arguments->part_length * teams);
}

/* A kernel that |is_general| learns from its arguments whether to sum or to take the maximum. */
static void launch_fold(Formula *formula, Term element, Fold fold, const FoldArguments *arguments, bool is_general,
                        View destination)
{
    bool on_gpu = formula->job->device->variant == VARIANT_GPU;
    Launch launch = launch_begin(formula->job, on_gpu ? KERNEL_SOURCE(fold_gpu) : KERNEL_SOURCE(fold_cpu));
    if (is_general) {
        launch_define(&launch, "COMBINE(a, b)", "(fold.takes_max ? MAXIMUM(a, b) : (a) + (b))");
        launch_define(&launch, "IDENTITY", "(fold.takes_max ? -INFINITY : 0)");
    } else {
        define_combiner(&launch, fold.combiner, element.dtype);
    }
    launch_define(&launch, "FINISH", fold.finish ? fold.finish : "total");
    launch_add_value(&launch, arguments, sizeof *arguments);
    formula_bind(formula, &launch, element, view_as_scalar(destination), fold.axes); /* it is indexed by row */
    launch_rows(&launch, arguments);
}

/* A long row takes a launch for its parts, and another for their totals. */
static void fold_rows(Formula *formula, Term element, Fold fold, bool is_general, View destination)
{
    Job *job = formula->job;
    FoldArguments whole = fold_arguments(job, &formula->shape, fold);
    whole.parts = (int)fold_parts(job, whole.length);
    if (whole.parts == 1) {
        launch_fold(formula, element, fold, &whole, is_general, destination);
        return;
    }
    whole.part_length = LONGEST_PART;
    Tensor shape = {.rank = 2, .dims = {whole.rows, whole.parts}};
    View totals = job_temporary(job, working_type(element.dtype), &shape);
    launch_fold(formula, element, (Fold){fold.combiner, fold.axes}, &whole, is_general, totals);

    fold.axes = 1U << 1;
    FoldArguments rest = fold_arguments(job, &shape, fold);
    rest.count = whole.length;
    Formula *of_totals = formula_begin(job, &shape);
    launch_fold(of_totals, formula_read(of_totals, totals), fold, &rest, is_general, destination);
}

/* |finish| as a formula's expression, with total, count and epsilon as $0, $1 and $2. */
static const char *number_terms(Arena *arena, const char *finish)
{
    static const char *const names[] = {"total", "count", "epsilon"};
    Text text = {.arena = arena};
    while (*finish) {
        size_t term = 0;
        while (term < COUNT_OF(names) && strncmp(finish, names[term], strlen(names[term])) != 0)
            term++;
        if (term < COUNT_OF(names)) {
            text_printf(&text, "$%zu", term);
            finish += strlen(names[term]);
        } else {
            text_append_bytes(&text, finish++, 1);
        }
    }
    return text_string(&text);
}

static void write_finished(Job *job, View totals, Fold fold, int64_t length, View destination)
{
    Formula *formula = formula_begin(job, &totals.tensor);
    Term total = formula_read(formula, totals);
    Term count = formula_int(formula, DTYPE_I32, length);
    Term epsilon = formula_float(formula, DTYPE_F32, fold.epsilon);
    const char *finish = fold.finish ? number_terms(job->scratch, fold.finish) : "$0";
    formula_write(formula, COMPUTE(formula, DTYPE_F32, finish, total, count, epsilon),
                  view_reshape(destination, totals.tensor.dims, totals.tensor.rank));
}

/* The elements, their totals and the finish take a launch each, so that all such folds share one program. */
static void fold_in_stages(Formula *formula, Term element, Fold fold, View destination)
{
    Job *job = formula->job;
    bool is_stored = formula_term_count(formula) == 1 && formula->operand_count == 2;
    View elements = is_stored ? formula->operands[1] : formula_evaluate(formula, element);
    Tensor folded = folded_shape(&formula->shape, fold.axes);
    bool is_finished = !fold.finish && destination.tensor.dtype == DTYPE_F32;
    View totals = is_finished ? destination : job_temporary(job, DTYPE_F32, &folded);

    Formula *plain = formula_begin(job, &formula->shape);
    plain->takes_any_steps = true;
    fold_rows(plain, formula_read(plain, elements), (Fold){fold.combiner, fold.axes}, true, totals);
    if (!is_finished)
        write_finished(job, totals, fold, tensor_count(&formula->shape) / larger(tensor_count(&folded), 1),
                       destination);
}

void fold_write(Formula *formula, Term element, Fold fold, View destination)
{
    bool suits_general = element.dtype == DTYPE_F32 && (fold.combiner == COMBINE_SUM || fold.combiner == COMBINE_MAX) &&
                         tensor_count(&formula->shape) <= MOST_GENERAL_ELEMENTS;
    if (formula->job->device->prefers_general && suits_general)
        fold_in_stages(formula, element, fold, destination);
    else
        fold_rows(formula, element, fold, false, destination);
}

View fold_evaluate(Formula *formula, Term element, Fold fold)
{
    Tensor folded = folded_shape(&formula->shape, fold.axes);
    View temporary = job_temporary(formula->job, working_type(element.dtype), &folded);
    fold_write(formula, element, fold, temporary);
    return temporary;
}

View fold_view(Job *job, View view, Fold fold)
{
    Formula *formula = formula_begin(job, &view.tensor);
    Term element = COMPUTE(formula, working_type(view.tensor.dtype), "$0", formula_read(formula, view));
    return fold_evaluate(formula, element, fold);
}
