/* Finding, reading and placing the files of Paddle models. tests/peers holds the results against Paddle itself. */
#include <stdio.h>
#include <sys/stat.h>

#include "formats/format.h"
#include "graph/print.h"
#include "infer/analysis.h"
#include "tests/support/test_files.h"
#include "tests/support/testing.h"

#define PIR_MODEL SOURCE_DIR "/models/paddle_pir"
#define PROGRAM_MODEL SOURCE_DIR "/models/paddle_program"
#define FLOAT_TYPE "{'#':'0.t_dtensor','D':[{'#':'0.t_f32'},[1],'NCHW',[],0]}"
#define PARAMETER(id, name) "{'#':'p','A':[0,1,1,'" name "'],'O':{'%':" #id ",'TT':" FLOAT_TYPE "},'OA':[1,0,1]},"
#define FETCH(id) "{'#':'1.fetch','A':[],'I':[{'%':" #id "}],'O':[{'%':9,'TT':" FLOAT_TYPE "}]}"

static const char *const samples[][2] = {{PIR_MODEL, "model.json"}, {PROGRAM_MODEL, "model.pdmodel"}};

/* One float32 of shape [1], as Paddle stores it. */
static const uint8_t one_parameter[28] = {[16] = 4, [20] = 0x08, 0x05, 0x10, 0x01, 0, 0, 0x80, 0x3f};

static Model *load(Arena *arena, const char *path)
{
    Diag diag;
    Model *model = NULL;
    assert_ok(&diag, model_load(arena, &diag, path, (LoadOptions){0}, &model));
    return model;
}

static void assert_refused(Arena *arena, const char *path, const char *cause)
{
    Diag diag;
    Model *model;
    assert_int_not_equal(model_load(arena, &diag, path, (LoadOptions){0}, &model), STATUS_OK);
    assert_contains(diag.message, cause);
}

static void save(Arena *arena, const Model *model, const char *path)
{
    Diag diag;
    StagedModel staged;
    Arena *staging = arena_create(arena);
    assert_ok(&diag, model_stage(staging, &diag, model, path, (Progress){0}, &staged));
    assert_ok(&diag, model_commit(&diag, &staged));
    arena_destroy(staging);
}

/* Makes the writer build the program from the graph. */
static Model *as_rewritten(Arena *arena, Model *model)
{
    Analysis *analysis = analysis_create(arena, model, (AnalysisOptions){0});
    analysis_run(analysis);
    model->dims = analysis->dims;
    model->rewritten = true;
    return model;
}

static const char *graph_text(Arena *arena, const Model *model)
{
    Text text = {.arena = arena};
    graph_print(&text, model->graph, (PrintOptions){.canonical = true});
    return text_string(&text);
}

static const char *copy_sample(Arena *arena, const char *sample)
{
    const char *folder = make_test_folder(arena);
    save(arena, load(arena, sample), folder);
    return folder;
}

static void assert_same_file(Arena *arena, const char *a, const char *b, const char *name)
{
    MappedFile first = read_test_file(arena, path_join(arena, a, name));
    MappedFile second = read_test_file(arena, path_join(arena, b, name));
    assert_int_equal(first.size, second.size);
    assert_memory_equal(first.bytes, second.bytes, first.size);
}

/* |operators| has single quotes for double ones. */
static const char *write_pir(Arena *arena, const char *folder, const char *operators)
{
    char *text = arena_printf(
        arena, "{'base_code':{'magic':'pir','version':1},'program':{'regions':[{'blocks':[{'ops':[%s]}]}]}}",
        operators);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    const char *path = path_join(arena, folder, "model.json");
    write_test_file(path, text, strlen(text));
    return path;
}

static void an_untouched_model_keeps_its_bytes(void **state)
{
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        const char *copy = copy_sample(*state, samples[i][0]);
        assert_string_equal(list_test_folder(*state, copy), list_test_folder(*state, samples[i][0]));
        assert_same_file(*state, copy, samples[i][0], samples[i][1]);
        assert_same_file(*state, copy, samples[i][0], "model.pdiparams");
    }
}

static void a_rebuilt_program_is_the_same_graph(void **state)
{
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        const char *folder = make_test_folder(*state);
        Model *model = load(*state, samples[i][0]);
        const char *before = graph_text(*state, model);
        save(*state, as_rewritten(*state, model), folder);
        assert_string_equal(graph_text(*state, load(*state, folder)), before);
        assert_same_file(*state, folder, samples[i][0], "model.pdiparams");
    }
}

static void the_output_is_a_file_a_prefix_or_a_folder(void **state)
{
    Arena *arena = *state;
    const char *folder = make_test_folder(arena);
    const Model *model = load(arena, PIR_MODEL "/model");
    save(arena, model, path_join(arena, folder, "a.json"));
    save(arena, model, path_join(arena, folder, "b"));
    save(arena, model, path_join(arena, folder, "new/deep/"));
    assert_string_equal(list_test_folder(arena, folder), "a.json a.pdiparams b.json b.pdiparams new");
    assert_string_equal(list_test_folder(arena, path_join(arena, folder, "new/deep")), "model.json model.pdiparams");
    assert_refused(arena, folder, "give the program's file");

    Diag diag;
    StagedModel staged;
    const char *other_format = path_join(arena, folder, "c.pdmodel");
    assert_int_equal(model_stage(arena, &diag, model, other_format, (Progress){0}, &staged), STATUS_BAD_USAGE);
}

static void parameters_that_a_twin_needs_are_not_replaced(void **state)
{
    Arena *arena = *state;
    const char *folder = copy_sample(arena, PROGRAM_MODEL), *program = path_join(arena, folder, "model.pdmodel");
    write_pir(arena, folder, "");
    Diag diag;
    StagedModel staged;
    const Model *model = as_rewritten(arena, load(arena, program));
    assert_int_equal(model_stage(arena, &diag, model, program, (Progress){0}, &staged), STATUS_BAD_USAGE);
    assert_contains(diag.message, "model.json");
}

static void a_program_without_parameters_keeps_declaring_them(void **state)
{
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        const char *folder = copy_sample(*state, samples[i][0]), *out = make_test_folder(*state);
        assert_int_equal(remove(path_join(*state, folder, "model.pdiparams")), 0);
        Model *model = load(*state, folder);
        assert_true(model->lacks_weights);
        save(*state, as_rewritten(*state, model), out);
        MappedFile parameters = read_test_file(*state, path_join(*state, samples[i][0], "model.pdiparams"));
        write_test_file(path_join(*state, out, "model.pdiparams"), parameters.bytes, parameters.size);
        assert_false(load(*state, out)->lacks_weights);
    }
}

static void a_bad_parameter_file_names_the_parameter(void **state)
{
    Arena *arena = *state;
    const char *folder = copy_sample(arena, PIR_MODEL), *path = path_join(arena, folder, "model.pdiparams");
    MappedFile whole = read_test_file(arena, path);
    assert_refused(arena, path, "holds Paddle parameters, not a program");
    write_test_file(path, whole.bytes, whole.size - 1);
    assert_refused(arena, folder, "parameter 'linear_0.w_0': the file ends 1 bytes too soon");
    write_test_file(path, whole.bytes, whole.size + 1);
    assert_refused(arena, folder, "1 bytes follow 'linear_0.w_0'");
    write_test_file(path, one_parameter, sizeof one_parameter);
    assert_refused(arena, folder,
                   "parameter 'batch_norm2d_0.b_0': is stored as f32[1], but the program declares f32[8]");
}

static void parameters_may_have_a_file_each_within_the_folder(void **state)
{
    Arena *arena = *state;
    const char *outer = make_test_folder(arena), *folder = path_join(arena, outer, "model"),
               *out = make_test_folder(arena);
    assert_int_equal(mkdir(folder, S_IRWXU), 0);
    write_test_file(path_join(arena, folder, "w"), one_parameter, sizeof one_parameter);
    write_test_file(path_join(arena, outer, "secret"), one_parameter, sizeof one_parameter);
    const Model *model = load(arena, write_pir(arena, folder, PARAMETER(1, "w") FETCH(1)));
    assert_true(tensor_get_float(model->graph->constants.items[0]->constant, 0) == 1);
    save(arena, model, out);
    assert_string_equal(list_test_folder(arena, out), "model.json w");
    assert_refused(arena, write_pir(arena, folder, PARAMETER(1, "w") PARAMETER(2, "b") FETCH(1)), "parameter 'b'");
    assert_refused(arena, write_pir(arena, folder, PARAMETER(1, "w") PARAMETER(2, "../secret") FETCH(2)),
                   "'../secret'");
}

static void a_damaged_program_says_what_is_wrong(void **state)
{
    Arena *arena = *state;
    const char *folder = make_test_folder(arena);
    assert_refused(arena, folder, "without a Paddle program");
    assert_refused(arena, write_pir(arena, folder, FETCH(7)), "reads %7, which is not defined");
    assert_refused(arena, write_pir(arena, folder, PARAMETER(1, "a") PARAMETER(1, "b") FETCH(1)),
                   "%1 is defined twice");
    assert_refused(arena, write_pir(arena, folder, PARAMETER(1, "a") PARAMETER(2, "a") FETCH(1)), "two parameters");
    assert_refused(arena, write_pir(arena, folder, "{'#':'1.full','A':[{'N':'value'},{'N':'value'}],'O':[]}"),
                   "operator 0 (1.full): lists 'value' twice");
    assert_refused(arena, write_pir(arena, folder, ""), "no fetch operator");
    assert_refused(arena, write_pir(arena, folder, "{"), "is not valid JSON: line 1");

    const char *path = path_join(arena, folder, "cut.pdmodel");
    MappedFile whole = read_test_file(arena, PROGRAM_MODEL "/model.pdmodel");
    write_test_file(path, whole.bytes, whole.size / 2);
    assert_refused(arena, path, "cut.pdmodel: is damaged");
}

static void value_ids_stay_within_their_limit(void **state)
{
    Arena *arena = *state;
    const char *folder = make_test_folder(arena);
    assert_refused(arena, write_pir(arena, folder, PARAMETER(2147483648, "w") FETCH(2147483648)), "no valid id");

    Model *model = load(arena, write_pir(arena, folder, PARAMETER(2147483647, "w") FETCH(2147483647)));
    model->target.format->fresh_name(model);
    Diag diag;
    StagedModel staged;
    assert_int_equal(model_stage(arena, &diag, as_rewritten(arena, model), folder, (Progress){0}, &staged),
                     STATUS_LIMIT);
    assert_contains(diag.message, "would pass 2147483647");
}

#define NO_LONGS_TYPE "{'#':'0.t_dtensor','D':[{'#':'0.t_i64'},[0],'NCHW',[],0]}"
#define SHAPE(dims) "{'N':'shape','AT':{'#':'1.a_intarray','D':[" dims "]}}"
#define EMPTY_LIST(id, attributes) \
    "{'#':'1.full_int_array','A':[" attributes "],'I':[],'O':[{'%':" #id ",'TT':" NO_LONGS_TYPE "}]},"
#define FLOAT_RESULT(id) "'O':[{'%':" #id ",'TT':" FLOAT_TYPE "}]"

static Status convert_to_program_desc(Arena *arena, Diag *diag, const char *operators, Model **model)
{
    *model = as_rewritten(arena, load(arena, write_pir(arena, make_test_folder(arena), operators)));
    return model_convert(diag, format_to_write(*model, "model.pdmodel"), model);
}

static void odd_records_are_converted_or_refused(void **state)
{
    static const char in_place_without_operand[] =
        "{'#':'1.full_','A':[" SHAPE("1") "],'I':[{'%':0}]," FLOAT_RESULT(1) "}," FETCH(1);
    static const char list_with_stray_shape[] = EMPTY_LIST(1, SHAPE("2,3")) FETCH(1);
    static const char empty_factor[] = PARAMETER(1, "w")
        EMPTY_LIST(2, "") "{'#':'1.scale','A':[],'I':[{'%':1},{'%':2}]," FLOAT_RESULT(3) "}," FETCH(3);
    Diag diag;
    Model *model;
    assert_ok(&diag, convert_to_program_desc(*state, &diag, in_place_without_operand, &model));
    assert_ok(&diag, convert_to_program_desc(*state, &diag, list_with_stray_shape, &model));
    assert_int_equal(model->graph->first->outputs[0]->constant->rank, 1);
    assert_ok(&diag, convert_to_program_desc(*state, &diag, empty_factor, &model));
}

#define TENSOR_TYPE(element, dims) "{'#':'0.t_dtensor','D':[{'#':'0.t_" element "'},[" dims "],'NCHW',[],0]}"
#define RESULT(id, element, dims) "'O':[{'%':" #id ",'TT':" TENSOR_TYPE(element, dims) "}]"
#define INPUT(id, element, dims) "{'#':'1.data','A':[],'I':[]," RESULT(id, element, dims) "},"
#define TEXT(name, text) "{'N':'" name "','AT':{'#':'0.a_str','D':'" text "'}}"
#define IMAGE_OPERATOR(type, attribute, operands) \
    "{'#':'1." type "','A':[" attribute "],'I':[" operands "]," RESULT(3, "f32", "1,3,3,3") "}," FETCH(3)
#define IMAGE INPUT(1, "f32", "1,3,3,3")
#define PRELU_WITH_SLOPES(dims) \
    IMAGE INPUT(2, "f32", dims) IMAGE_OPERATOR("prelu", TEXT("mode", "channel"), "{'%':1},{'%':2}")
#define NEAREST_BY_METHOD(method) IMAGE IMAGE_OPERATOR("nearest_interp", TEXT("interp_method", method), "{'%':1}")

static OpKind first_kind(Arena *arena, const char *operators)
{
    return load(arena, write_pir(arena, make_test_folder(arena), operators))->graph->first->op.kind;
}

static void a_record_that_means_something_else_stays_opaque(void **state)
{
    assert_int_equal(first_kind(*state, PRELU_WITH_SLOPES("1,3,1,1")), OP_PRELU);
    assert_int_equal(first_kind(*state, PRELU_WITH_SLOPES("3,1")), OP_OPAQUE);
    assert_int_equal(first_kind(*state, NEAREST_BY_METHOD("nearest")), OP_RESIZE);
    assert_int_equal(first_kind(*state, NEAREST_BY_METHOD("bilinear")), OP_OPAQUE);
}

static void an_input_of_an_unknown_type_is_not_converted(void **state)
{
    Diag diag;
    Model *model;
    assert_int_equal(convert_to_program_desc(*state, &diag, INPUT(1, "index", "1") FETCH(1), &model),
                     STATUS_UNSUPPORTED);
    assert_contains(diag.message, "as they are used: data");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(an_untouched_model_keeps_its_bytes),
        ARENA_TEST(a_rebuilt_program_is_the_same_graph),
        ARENA_TEST(the_output_is_a_file_a_prefix_or_a_folder),
        ARENA_TEST(parameters_that_a_twin_needs_are_not_replaced),
        ARENA_TEST(a_program_without_parameters_keeps_declaring_them),
        ARENA_TEST(a_bad_parameter_file_names_the_parameter),
        ARENA_TEST(parameters_may_have_a_file_each_within_the_folder),
        ARENA_TEST(a_damaged_program_says_what_is_wrong),
        ARENA_TEST(value_ids_stay_within_their_limit),
        ARENA_TEST(odd_records_are_converted_or_refused),
        ARENA_TEST(a_record_that_means_something_else_stays_opaque),
        ARENA_TEST(an_input_of_an_unknown_type_is_not_converted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
