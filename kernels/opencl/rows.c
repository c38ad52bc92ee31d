#include "kernels/opencl/rows.h"

/* Each is spelled for a formula, and for the kernels. */
static const struct {
    const char *of_term, *of_deviation;
} summands[] = {
    [SUMMAND_SQUARE] = {"$0 * $0", "(deviation * deviation)"},
    [SUMMAND_MAGNITUDE] = {"fabs($0)", "fabs(deviation)"},
    [SUMMAND_EXPONENTIAL] = {"exp($0)", "exp(deviation)"},
};

static uint32_t row_axes(const RowMeasure *measure)
{
    return (1U << measure->end_axis) - (1U << measure->first_axis);
}

static Fold centre_fold(const RowMeasure *measure)
{
    return measure->centre == CENTRE_MAX ? (Fold){COMBINE_MAX, row_axes(measure), "total"}
                                         : (Fold){COMBINE_SUM, row_axes(measure), "total / count"};
}

/* |centre| may be absent. */
static Term read_deviation(Formula *formula, View x, Term centre)
{
    DType dtype = working_type(x.tensor.dtype);
    return COMPUTE(formula, dtype, centre.id ? "$0 - $1" : "$0", formula_read(formula, x), centre);
}

static void store_statistics(Job *job, Rows *rows)
{
    const RowMeasure *measure = &rows->measure;
    if (measure->centre != CENTRE_ZERO)
        rows->centres = fold_view(job, rows->x, centre_fold(measure));
    Formula *formula = formula_begin(job, &rows->x.tensor);
    Term deviation = read_deviation(formula, rows->x, formula_read(formula, rows->centres));
    rows->factors =
        fold_evaluate(formula, COMPUTE(formula, deviation.dtype, summands[measure->summand].of_term, deviation),
                      (Fold){COMBINE_SUM, row_axes(measure), measure->finish, measure->epsilon});
}

Rows measure_rows(Job *job, View x, RowMeasure measure)
{
    job_require(job, dtype_is_float(x.tensor.dtype), "this element type");
    Rows rows = {.formula = formula_begin(job, &x.tensor), .x = x, .measure = measure};
    Term centre;
    if (measure.stores_statistics || job->device->prefers_general ||
        fold_parts(job, tensor_span(&x.tensor, measure.first_axis, measure.end_axis)) > 1) {
        store_statistics(job, &rows);
        centre = formula_read(rows.formula, rows.centres);
        rows.factor = formula_read(rows.formula, rows.factors);
    } else {
        centre = formula_compute(rows.formula, working_type(x.tensor.dtype), "sum.x", NULL);
        rows.factor = formula_compute(rows.formula, centre.dtype, "sum.y", NULL);
    }
    rows.deviation = read_deviation(rows.formula, x, centre);
    return rows;
}

static void define_statistics(Launch *launch, const RowMeasure *measure, DType dtype)
{
    if (measure->centre != CENTRE_ZERO) {
        define_combiner(launch, centre_fold(measure).combiner, dtype);
        launch_define(launch, "CENTRE", centre_fold(measure).finish);
    }
    launch_define(launch, "SUMMAND", summands[measure->summand].of_deviation);
    launch_define(launch, "FINISH", measure->finish);
    launch_define(launch, "SUM", dtype == DTYPE_F64 ? "double2" : "float2");
}

void write_rows(const Rows *rows, Term result, View destination)
{
    if (view_is_present(rows->factors)) {
        formula_write(rows->formula, result, destination);
        return;
    }
    Job *job = rows->formula->job;
    const RowMeasure *measure = &rows->measure;
    const Tensor *shape = &rows->x.tensor;
    int inner = job_int(job, tensor_span(shape, measure->end_axis, shape->rank));
    FoldArguments arguments =
        fold_arguments(job, shape, (Fold){.axes = row_axes(measure), .epsilon = measure->epsilon});
    bool on_gpu = job->device->variant == VARIANT_GPU;
    Launch launch = launch_begin(job, on_gpu ? KERNEL_SOURCE(rows_gpu) : KERNEL_SOURCE(rows_cpu));
    define_statistics(&launch, measure, working_type(shape->dtype));
    launch_define_flag(&launch, "IS_DENSE", !on_gpu && inner == 1);
    launch_add_value(&launch, &arguments, sizeof arguments);
    launch_add_value(&launch, &inner, sizeof inner);
    launch_add_tensor(&launch, "X", rows->x);
    formula_bind(rows->formula, &launch, result, destination, row_axes(measure));
    launch_rows(&launch, &arguments);
}
