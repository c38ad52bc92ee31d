#include "kernels/opencl/formula.h"

#include <string.h>

#include "kernels/opencl/formula_text.h"
#include "kernels/opencl/interpret.h"

Formula *formula_begin(Job *job, const Tensor *shape)
{
    Formula *formula = ARENA_NEW(job->scratch, Formula);
    formula->job = job;
    formula->shape = *shape;
    formula->operands = arena_buffer(job->scratch, MAX_OPERANDS * sizeof(View));
    formula->operand_count = 1;
    return formula;
}

static Term add_step(Formula *formula, FormulaStep step)
{
    device_type(formula->job, step.dtype); /* which may refuse it */
    VECTOR_PUSH(formula->job->scratch, &formula->steps, step);
    return (Term){formula_term_count(formula), step.dtype};
}

Term formula_compute(Formula *formula, DType dtype, const char *expression, const Term *terms)
{
    if (strcmp(expression, "$0") == 0 && terms[0].dtype == dtype)
        return terms[0];
    FormulaStep step = {TERM_COMPUTED, dtype, .expression = expression};
    for (const char *mark = strchr(expression, '$'); mark; mark = strchr(mark + 1, '$'))
        if (mark[1] != 'T')
            step.terms[mark[1] - '0'] = terms[mark[1] - '0'].id;
    return add_step(formula, step);
}

static int add_operand(Formula *formula, View view)
{
    if (!job_require(formula->job, formula->operand_count < MAX_OPERANDS, "this many operands"))
        return 0;
    formula->operands[formula->operand_count] = view;
    return formula->operand_count++;
}

Term formula_read(Formula *formula, View view)
{
    if (!view_is_present(view))
        return (Term){0};
    return add_step(formula, (FormulaStep){TERM_READ, view.tensor.dtype, add_operand(formula, view)});
}

Term formula_address(Formula *formula, View view)
{
    view.tensor.dtype = DTYPE_UNKNOWN; /* tells formula_bind() to pass no buffer */
    return add_step(formula, (FormulaStep){TERM_ADDRESS, DTYPE_I32, add_operand(formula, view)});
}

Term formula_position(Formula *formula, int axis)
{
    View counter = {.tensor = formula->shape};
    counter.strides[axis] = 1;
    return formula_address(formula, counter);
}

Term formula_read_at(Formula *formula, View view, Term address)
{
    int operand = add_operand(formula, view_as_scalar(view));
    return add_step(formula, (FormulaStep){TERM_READ_AT, view.tensor.dtype, operand, .terms = {address.id}});
}

/* |bits| are those of a value of |given| type. */
static Term add_constant(Formula *formula, DType dtype, DType given, uint64_t bits)
{
    Term term = add_step(formula, (FormulaStep){TERM_CONSTANT, dtype, formula->constant_count, given});
    if (job_require(formula->job, formula->constant_count < MAX_CONSTANTS, "this many parameters"))
        formula->constants[formula->constant_count++] = bits;
    return term;
}

Term formula_int(Formula *formula, DType dtype, int64_t value)
{
    return add_constant(formula, dtype, DTYPE_I64, (uint64_t)value);
}

Term formula_float(Formula *formula, DType dtype, double value)
{
    uint64_t bits = 0;
    if (!dtype_is_float(dtype))
        return formula_int(formula, DTYPE_I64, tensor_get_int(&(Tensor){.dtype = DTYPE_F64, .data = &value}, 0));
    if (dtype == DTYPE_F64) {
        memcpy(&bits, &value, sizeof value);
        return add_constant(formula, dtype, DTYPE_F64, bits);
    }
    float single = (float)value;
    memcpy(&bits, &single, sizeof single);
    return add_constant(formula, DTYPE_F32, DTYPE_F32, bits);
}

/* Whether |axis| continues the grid's outermost dim so far, of |length|, in every view. */
static bool continues_dim(const Tensor *shape, int axis, const View *views, const Place *places, int count, int dim,
                          int64_t length)
{
    for (int i = 0; i < count; i++)
        if (view_broadcast_stride(&views[i], axis, shape->rank) != places[i].strides[dim] * length)
            return false;
    return true;
}

static int innermost_first(const Tensor *shape, uint32_t last_axes, int order[MAX_RANK])
{
    int count = 0;
    for (int pass = 0; pass < 2; pass++) {
        uint32_t wanted = pass == 0 ? last_axes : ~last_axes;
        for (int axis = shape->rank - 1; axis >= 0; axis--)
            if (wanted >> axis & 1U && shape->dims[axis] != 1)
                order[count++] = axis;
    }
    return count;
}

Grid make_grid(Job *job, const Tensor *shape, uint32_t last_axes, const View *views, int count, Place *places)
{
    Grid grid = {.count = job_int(job, tensor_count(shape)), .dims = {job_divisor(job, 1)}};
    for (int i = 0; i < count; i++)
        places[i] = (Place){.offset = job_int(job, views[i].offset)};
    int order[MAX_RANK];
    int axis_count = grid.count ? innermost_first(shape, last_axes, order) : 0;
    for (int step = 0; step < axis_count; step++) {
        int axis = order[step];
        int64_t length = grid.rank ? grid.dims[grid.rank - 1].value : 0;
        if (grid.rank && continues_dim(shape, axis, views, places, count, grid.rank - 1, length)) {
            grid.dims[grid.rank - 1] = job_divisor(job, length * shape->dims[axis]);
        } else if (job_require(job, grid.rank < MAX_GRID_RANK, "this many separate axes")) {
            for (int i = 0; i < count; i++)
                places[i].strides[grid.rank] = job_int(job, view_broadcast_stride(&views[i], axis, shape->rank));
            grid.dims[grid.rank++] = job_divisor(job, shape->dims[axis]);
        }
    }
    return grid;
}

/* A compiler can only vectorize a loop whose steps it knows. On a GPU there is no such loop. */
static const char *spell_step(const Formula *formula, int operand, int step)
{
    if (formula->job->device->variant == VARIANT_GPU)
        return "0";
    if ((formula->takes_any_steps && operand > 0) || (step != 0 && step != 1))
        return "ANY_STEP";
    return step == 1 ? "1" : "0";
}

FormulaArguments formula_arguments(Formula *formula, View destination, uint32_t last_axes)
{
    FormulaArguments arguments = {0};
    formula->operands[0] = destination;
    arguments.grid = make_grid(formula->job, &formula->shape, last_axes, formula->operands, formula->operand_count,
                               arguments.places);
    memcpy(arguments.constants, formula->constants, sizeof arguments.constants);
    return arguments;
}

void formula_bind(Formula *formula, Launch *launch, Term result, View destination, uint32_t last_axes)
{
    Job *job = formula->job;
    FormulaArguments arguments = formula_arguments(formula, destination, last_axes);
    size_t unused_places = (size_t)(MAX_OPERANDS - formula->operand_count);
    launch_add_value(launch, &arguments, sizeof arguments - unused_places * sizeof(Place));
    launch_add_fault(launch);
    launch_add_tensor(launch, "Y", destination);
    for (int i = 1; i < formula->operand_count; i++)
        if (view_is_present(formula->operands[i]))
            launch_add_buffer(launch, formula->operands[i]);
    if (!job_is_live(job))
        return;

    Text buffers = {.arena = job->scratch};
    for (int i = 0; i < formula->operand_count; i++) {
        const Tensor *operand = &formula->operands[i].tensor;
        launch_define(launch, arena_printf(job->scratch, "STEP_%d", i),
                      spell_step(formula, i, arguments.places[i].strides[0]));
        if (i > 0 && tensor_is_present(operand))
            text_printf(&buffers, "BUFFER(%s, x%d)", device_type(job, operand->dtype)->stored, i);
    }
    launch_define(launch, "FOR_EACH_BUFFER(BUFFER)", text_string(&buffers));
    launch_define_number(launch, "OPERAND_COUNT", formula->operand_count);
    launch_define(launch, "RESULT_VALUE", device_type(job, result.dtype)->value);
    launch_define(launch, "FORMULA", formula_text(formula, result));
}

void formula_write(Formula *formula, Term result, View destination)
{
    Job *job = formula->job;
    if (job->device->prefers_general && job_is_live(job) && interpret_formula(formula, result, destination))
        return;
    Launch launch = launch_begin(job, KERNEL_SOURCE(map));
    formula_bind(formula, &launch, result, destination, 0);
    launch_items(&launch, tensor_count(&formula->shape), 1);
}

View formula_evaluate(Formula *formula, Term result)
{
    View temporary = job_temporary(formula->job, result.dtype, &formula->shape);
    formula_write(formula, result, temporary);
    return temporary;
}

void copy_view(Job *job, View source, View destination)
{
    if (source.tensor.dtype == destination.tensor.dtype) {
        source = view_as_bits(source);
        destination = view_as_bits(destination);
    }
    Formula *formula = formula_begin(job, &destination.tensor);
    formula_write(formula, formula_read(formula, source), destination);
}
