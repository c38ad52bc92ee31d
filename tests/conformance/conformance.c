/* conformance cpu|opencl[:N] CASE...
 *
 * Runs ONNX's backend tests, each a folder with model.onnx and test_data_set_0, and prints a line for each:
 * "passed NAME", "refused NAME: why" or "wrong NAME: why". On the CPU a case is also wrong when symbolic inference
 * contradicts its run. The exit status is 1 when any is wrong, and 77 when there is no such device. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "formats/format.h"
#include "kernels/opencl/opencl.h"
#include "tests/conformance/case_data.h"
#include "tests/support/predictions.h"

enum {
    EXIT_USAGE = 2,
    EXIT_NO_DEVICE = 77
};

typedef struct Case {
    Arena *arena;
    Diag *diag;
    const char *data_folder;
    Model *model;
    Datum *inputs;
} Case;

static Status read_inputs(Case *test)
{
    const Values *inputs = &test->model->graph->inputs;
    test->inputs = ARENA_ARRAY(test->arena, Datum, inputs->count);
    for (int i = 0, stored = 0; i < (int)inputs->count; i++) {
        const Declared *declared = inputs->items[i]->declared;
        if (inputs->items[i]->fallback)
            continue;
        TRY(read_case_datum(test->arena, test->diag, test->data_folder, "input", stored++, declared, &test->inputs[i]));
    }
    return STATUS_OK;
}

static Status check_outputs(const Case *test, ExecOptions options)
{
    const Graph *graph = test->model->graph;
    Datum *outputs = ARENA_ARRAY(test->arena, Datum, graph_output_count(graph));
    Executor *executor = executor_create(test->arena, test->model, options);
    TRY(executor_run(executor, test->arena, test->diag, test->inputs, outputs));
    for (int i = 0; i < graph_output_count(graph); i++) {
        const Declared *declared = graph_output(graph, i)->declared;
        Datum expected = {0};
        TRY(read_case_datum(test->arena, test->diag, test->data_folder, "output", i, declared, &expected));
        TRY_AT(test->diag, compare_data(test->diag, &outputs[i], &expected), "output %d", i);
    }
    return STATUS_OK;
}

/* What inference is told about the inputs. */
typedef enum Knowledge {
    KNOWS_EVERYTHING,
    KNOWS_SMALL_INPUTS, /* the elements of those that may be axes, sizes or scales; other dims are symbols */
    KNOWS_SMALL_SHAPES, /* their shapes alone */
    KNOWS_RANKS,
    KNOWS_TYPES,
    KNOWLEDGE_COUNT
} Knowledge;

static bool is_small(const Datum *input, size_t position)
{
    bool is_parameter = dtype_is_integer(input->tensor.dtype) || (position > 0 && input->tensor.rank <= 1);
    return is_parameter && tensor_count(&input->tensor) <= MAX_CONTENTS;
}

static const Declared *declare_symbolic(Arena *arena, const Tensor *tensor, bool ranked)
{
    Declared declared = {TYPE_TENSOR, tensor->dtype, ranked, tensor->rank, ARENA_ARRAY(arena, DeclaredDim, MAX_RANK)};
    for (int axis = 0; axis < tensor->rank; axis++)
        declared.dims[axis].size = -1;
    return arena_copy(arena, &declared, sizeof declared);
}

static Status check_inference(const Case *test, Knowledge knowledge, bool strict)
{
    const Values *inputs = &test->model->graph->inputs;
    const Tensor **given = ARENA_ARRAY(test->arena, const Tensor *, inputs->count);
    for (size_t i = 0; i < inputs->count; i++) {
        const Datum *input = &test->inputs[i];
        if (input->is_sequence || !tensor_is_present(&input->tensor) || value_is_optional(inputs->items[i]))
            continue;
        inputs->items[i]->declared = declare_symbolic(test->arena, &input->tensor, knowledge != KNOWS_TYPES);
        if (knowledge != KNOWS_EVERYTHING && (knowledge >= KNOWS_RANKS || !is_small(input, i)))
            continue;
        Tensor *tensor = arena_copy(test->arena, &input->tensor, sizeof *tensor);
        if (knowledge == KNOWS_SMALL_SHAPES)
            tensor->data = NULL;
        given[i] = tensor;
    }
    AnalysisOptions options = {.strict = strict, .learn_facts = true, .record_requirements = true, .inputs = given};
    Analysis *analysis = analysis_create(test->arena, test->model, options);
    analysis_run(analysis);
    bool ran;
    int64_t checked = 0;
    return check_predictions(test->arena, test->diag, analysis, test->inputs, &ran, &checked);
}

static Status run_case(Arena *arena, Diag *diag, const char *folder, Backend *device)
{
    Case test = {arena, diag, path_join(arena, folder, "test_data_set_0")};
    TRY(model_load(arena, diag, path_join(arena, folder, "model.onnx"), (LoadOptions){0}, &test.model));
    TRY(read_inputs(&test));
    TRY(check_outputs(&test, (ExecOptions){.device = device}));
    TRY_AT(diag, check_outputs(&test, (ExecOptions){.device = device, .plan = true}), "planned");
    for (int knowledge = 0; !device && knowledge < KNOWLEDGE_COUNT; knowledge++)
        for (int strict = 0; strict < 2; strict++)
            TRY_AT(diag, check_inference(&test, (Knowledge)knowledge, strict), "knowledge %d", knowledge);
    return STATUS_OK;
}

static int run_cases(Arena *root, char **folders, Backend *device)
{
    int exit_status = EXIT_SUCCESS;
    for (; *folders; folders++) {
        Arena *arena = arena_create(root);
        Diag diag;
        Status status = run_case(arena, &diag, *folders, device);
        if (status == STATUS_OK)
            printf("passed %s\n", path_name(*folders));
        else
            printf("%s %s: %s\n", status == STATUS_UNSUPPORTED ? "refused" : "wrong", path_name(*folders),
                   diag.message);
        fflush(stdout);
        if (status != STATUS_OK && status != STATUS_UNSUPPORTED)
            exit_status = EXIT_FAILURE;
        arena_destroy(arena);
    }
    return exit_status;
}

int main(int count, char **arguments)
{
    bool on_device = count > 2 && strncmp(arguments[1], "opencl", strlen("opencl")) == 0;
    if (count <= 2 || (!on_device && strcmp(arguments[1], "cpu") != 0)) {
        fputs("usage: conformance cpu|opencl[:N] CASE...\n", stderr);
        return EXIT_USAGE;
    }
    Arena *root = arena_create_root();
    if (!root)
        return EXIT_FAILURE;
    const char *index = strchr(arguments[1], ':');
    Backend *device = NULL;
    Diag diag;
    int exit_status = EXIT_NO_DEVICE;
    if (on_device && opencl_open(root, &diag, index ? (int)strtol(index + 1, NULL, 10) : 0, &device) != STATUS_OK)
        fprintf(stderr, "%s\n", diag.message);
    else
        exit_status = run_cases(root, arguments + 2, device);
    arena_destroy(root);
    return exit_status;
}
