/* Contexts in several threads and processes, and files that change under them. OpenCL is the mock in tests/mock. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/staging.h"
#include "tests/support/api_calls.h"
#include "tests/support/onnx_text.h"
#include "tests/support/test_files.h"
#include "tests/support/testing.h"

enum {
    THREADS = 4,
    ROUNDS = 10,
};

static const char model_text[] = "onnx 17 (x: f32[N,128]) -> (y) "
                                 "u = Unsqueeze(x, [1])  v = Reshape(u, [0,128])  y = MatMul(v, f32[128,512])";

typedef struct Worker {
    const char *source, *destination;
    char letter;
    bool has_succeeded;
} Worker;

static void run_in_threads(void *(*work)(void *worker), const char *source, const char *destination)
{
    pthread_t threads[THREADS];
    Worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (Worker){source, destination, (char)('a' + i)};
        assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        assert_true(workers[i].has_succeeded);
}

static const char *write_model(Arena *arena)
{
    const char *path = path_join(arena, make_test_folder(arena), "model.onnx");
    onnx_text_write_file(arena, model_text, path);
    return path;
}

/* Whether the result was saved, with |remark| in its summary. */
static bool optimizes(const char *source, const char *destination, const char *remark)
{
    refold_context *context = refold_context_create();
    refold_model *model = NULL;
    refold_report *report = NULL;
    bool succeeds = refold_set_option(context, "threads", "2") == REFOLD_OK &&
                    refold_load(context, source, &model) == REFOLD_OK &&
                    refold_optimize(model, destination, &report) == REFOLD_OK &&
                    strstr(refold_report_render(report, REFOLD_JSON), remark);
    refold_context_free(context);
    return succeeds;
}

static void *optimize(void *context)
{
    Worker *worker = context;
    worker->has_succeeded = optimizes(worker->source, worker->destination, "\"status\": \"verified\"");
    return NULL;
}

static void threads_start_opencl_and_save_to_one_path(void **state)
{
    const char *folder = make_test_folder(*state);
    run_in_threads(optimize, write_model(*state), path_join(*state, folder, "out.onnx"));
    assert_string_equal(list_test_folder(*state, folder), "out.onnx");
}

static void a_forked_worker_goes_on_without_opencl(void **state)
{
#if defined(__SANITIZE_THREAD__) || defined(EMULATED)
    skip_because("ThreadSanitizer and qemu cannot start threads after a fork");
#elif !defined(MOCK_VENDORS)
    skip_because("this build has no OpenCL");
#endif
    const char *path = write_model(*state);
    assert_true(optimizes(path, path, "Mock device"));
    path = write_model(*state);
    pid_t child = fork();
    if (child == 0) {
        alarm(30);
        _exit(!optimizes(path, path, "forked"));
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static const char *const fixed_names[] = {"info", "parameters", "program"};

static Status commit_letter(Arena *arena, Diag *diag, const Worker *worker)
{
    Staging *staging = NULL;
    TRY(staging_open(arena, diag, worker->destination, (Progress){0}, &staging));
    for (size_t i = 0; i < COUNT_OF(fixed_names); i++) {
        StagedFile *file = NULL;
        TRY(staging_add(staging, diag, fixed_names[i], NULL, &file));
        staged_file_write(file, &worker->letter, 1);
        TRY(staged_file_close(diag, file));
    }
    return staging_commit(diag, staging);
}

static void *save_letter(void *context)
{
    Worker *worker = context;
    Arena *arena = arena_create_root();
    worker->has_succeeded = commit_letter(arena, &(Diag){0}, worker) == STATUS_OK;
    arena_destroy(arena);
    return NULL;
}

static void saves_under_fixed_names_do_not_mix(void **state)
{
    const char *folder = make_test_folder(*state);
    for (int round = 0; round < ROUNDS; round++) {
        run_in_threads(save_letter, NULL, folder);
        assert_string_equal(list_test_folder(*state, folder), "info parameters program");
        uint8_t letter = read_test_file(*state, path_join(*state, folder, "program")).bytes[0];
        for (size_t i = 0; i < COUNT_OF(fixed_names); i++)
            assert_int_equal(read_test_file(*state, path_join(*state, folder, fixed_names[i])).bytes[0], letter);
    }
}

typedef struct Cut {
    const char *path;
    int reports_left;
} Cut;

static int cut_short_in_time(void *user, const char *stage, int64_t done, int64_t total)
{
    (void)stage, (void)done, (void)total;
    Cut *cut = user;
    if (cut->reports_left-- == 0)
        assert_int_equal(truncate(cut->path, 0), 0);
    return 0;
}

/* Returns the file with the weights. */
static const char *copy_paddle_model(Arena *arena, const char **program)
{
    const char *folder = make_test_folder(arena), *path = NULL;
    const char *names[] = {"model.json", "model.pdiparams"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        MappedFile file = read_test_file(arena, path_join(arena, SOURCE_DIR "/models/paddle_pir", names[i]));
        path = path_join(arena, folder, names[i]);
        write_test_file(path, file.bytes, file.size);
    }
    *program = path_join(arena, folder, names[0]);
    return path;
}

/* Returns whether the file was cut before the call had ended. */
static bool optimize_while_cut(Arena *arena, bool is_paddle, int reports)
{
    const char *source = is_paddle ? NULL : write_model(arena);
    Cut cut = {is_paddle ? copy_paddle_model(arena, &source) : source, reports};
    const char *folder = make_test_folder(arena);
    const char *destination = path_join(arena, folder, path_name(source));
    refold_context *context = open_context(arena);
    refold_model *model = load_file(context, source);
    refold_set_progress(context, cut_short_in_time, &cut);
    refold_status status = refold_optimize(model, destination, NULL);
    if (status != REFOLD_OK) {
        assert_int_equal(status, REFOLD_ERROR_IO);
        assert_contains(refold_error(context), arena_printf(arena, "%s: has changed", cut.path));
        assert_string_equal(list_test_folder(arena, folder), "");
    }
    return status != REFOLD_OK;
}

static void a_file_may_be_cut_short_at_any_stage(void **state)
{
    for (int is_paddle = 0; is_paddle <= 1; is_paddle++) {
        int reports = 0;
        while (reports < ROUNDS && optimize_while_cut(*state, is_paddle, reports))
            reports++;
        assert_true(reports >= 3);
    }
}

static void a_loaded_model_survives_a_rename_and_notices_a_write(void **state)
{
    const char *path = write_model(*state);
    const char *moved = arena_printf(*state, "%s.old", path);
    refold_context *context = open_context(*state);
    refold_model *model = load_file(context, path);
    assert_int_equal(rename(path, moved), 0);
    write_test_file(path, "new", 3);
    assert_int_equal(refold_run(model, NULL), REFOLD_OK);
    write_test_file(moved, "new", 3);
    assert_int_equal(unlink(moved), 0);
    assert_int_equal(refold_run(model, NULL), REFOLD_ERROR_IO);
    assert_contains(refold_error(context), "has changed");
}

static volatile sig_atomic_t own_signals;

static void count_signal(int number)
{
    (void)number;
    own_signals++;
}

static int raise_bus_error(void *user, const char *stage, int64_t done, int64_t total)
{
    (void)user, (void)stage, (void)done, (void)total;
    return raise(SIGBUS);
}

static void the_program_keeps_its_own_handler(void **state)
{
    void (*former)(int) = signal(SIGBUS, count_signal);
    refold_context *context = refold_context_create();
    refold_model *model = NULL;
    refold_set_progress(context, raise_bus_error, NULL);
    assert_int_equal(refold_load(context, write_model(*state), &model), REFOLD_OK);
    assert_true(own_signals > 0);
    refold_set_progress(context, NULL, NULL);
    assert_int_equal(refold_run(model, NULL), REFOLD_OK);
    refold_context_free(context);
    assert_true(signal(SIGBUS, former) == count_signal);
}

int main(void)
{
#ifdef MOCK_VENDORS
    setenv("OCL_ICD_VENDORS", MOCK_VENDORS, 1);
#endif
    const struct CMUnitTest tests[] = {
        ARENA_TEST(threads_start_opencl_and_save_to_one_path),
        ARENA_TEST(a_forked_worker_goes_on_without_opencl),
        ARENA_TEST(saves_under_fixed_names_do_not_mix),
        ARENA_TEST(a_file_may_be_cut_short_at_any_stage),
        ARENA_TEST(a_loaded_model_survives_a_rename_and_notices_a_write),
        ARENA_TEST(the_program_keeps_its_own_handler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
