/* Fails, and then kills, each write, sync and rename of a save. */
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/staging.h"
#include "formats/format.h"
#include "tests/faults/faults.h"
#include "tests/support/test_files.h"
#include "tests/support/testing.h"

enum {
    MOST_FILES = 3
};

/* The last name in each list is the model's, and NULL follows it. */
typedef struct Save {
    const char *old_files[MOST_FILES + 1], *new_files[MOST_FILES + 1];
    bool has_fixed_names;
} Save;

static const Save replacing_one_file = {{"model"}, {"model"}};

static const Save saves[] = {
    {{NULL}, {"model"}},
    {{"model"}, {"model"}},
    {{"data", "model"}, {"fresh-data", "model"}},
    {{NULL}, {"folder/inner/weights", "folder/model"}},
    {{"biases", "weights", "model"}, {"biases", "weights", "model"}, .has_fixed_names = true},
};

static const char *prepare(Arena *arena, const Save *save)
{
    const char *folder = make_test_folder(arena);
    for (const char *const *name = save->old_files; *name; name++)
        write_test_file(path_join(arena, folder, *name), "old", 3);
    return folder;
}

static Status stage_and_commit(Arena *arena, Diag *diag, const char *folder, const Save *save, Progress progress)
{
    Staging *staging = NULL;
    TRY(staging_open(arena, diag, folder, progress, &staging));
    for (const char *const *name = save->new_files; *name; name++) {
        StagedFile *file = NULL;
        TRY(staging_add(staging, diag, *name, NULL, &file));
        staged_file_write(file, "new", 3);
        TRY(staged_file_close(diag, file));
    }
    return staging_commit(diag, staging);
}

static Status run_save(Arena *arena, Diag *diag, const char *folder, const Save *save, Progress progress)
{
    Arena *scratch = arena_create(arena);
    Status status = stage_and_commit(scratch, diag, folder, save, progress);
    arena_destroy(scratch);
    return status;
}

static bool holds(Arena *arena, const char *folder, const char *name, const char *contents)
{
    const char *path = path_join(arena, folder, name);
    return path_is_file(path) && strcmp((const char *)read_test_file(arena, path).bytes, contents) == 0;
}

static bool all_hold(Arena *arena, const char *folder, const char *const *names, const char *contents)
{
    while (*names && holds(arena, folder, *names, contents))
        names++;
    return !*names;
}

static void an_error_leaves_the_folder_as_it_was(void **state)
{
    for (size_t i = 0; i < COUNT_OF(saves); i++) {
        const char *folder = prepare(*state, &saves[i]);
        const char *listing = list_test_folder(*state, folder);
        for (int delay = 0;; delay++) {
            Diag diag;
            fault_arm(FAULT_DISK, delay);
            Status status = run_save(*state, &diag, folder, &saves[i], (Progress){0});
            if (!fault_disarm()) {
                assert_true(status == STATUS_OK && delay >= 4);
                break;
            }
            assert_int_equal(status, STATUS_IO);
            assert_contains(diag.message, "No space left");
            assert_string_equal(list_test_folder(*state, folder), listing);
            assert_true(all_hold(*state, folder, saves[i].old_files, "old"));
        }
        assert_true(all_hold(*state, folder, saves[i].new_files, "new"));
        assert_null(strstr(list_test_folder(*state, folder), ".refold"));
    }
}

static bool is_killed(Arena *arena, const char *folder, const Save *save, int delay)
{
    pid_t child = fork();
    if (child == 0) {
        fault_arm(FAULT_KILL, delay);
        _exit((int)run_save(arena, &(Diag){0}, folder, save, (Progress){0}));
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status);
}

static void assert_recoverable(Arena *arena, const char *folder, const Save *save)
{
    const char *path = path_join(arena, folder, "model");
    const char *displaced = staging_find_displaced(arena, path);
    assert_true(save->has_fixed_names && displaced);
    for (const char *const *name = save->old_files; *name; name++)
        assert_true(holds(arena, displaced, *name, "old") || holds(arena, folder, *name, "old"));
    Diag diag;
    Model *model = NULL;
    assert_int_equal(model_load(arena, &diag, path, (LoadOptions){0}, &model), STATUS_IO);
    assert_contains(diag.message, displaced);
    assert_int_not_equal(model_load(arena, &diag, folder, (LoadOptions){0}, &model), STATUS_OK);
    assert_contains(diag.message, displaced);
}

static void a_kill_leaves_one_whole_version_or_a_way_back(void **state)
{
    int recoveries = 0;
    for (size_t i = 0; i < COUNT_OF(saves); i++) {
        const Save *save = &saves[i];
        for (int delay = 0;; delay++) {
            const char *folder = prepare(*state, save);
            if (!is_killed(*state, folder, save, delay))
                break;
            bool has_new_model = holds(*state, folder, "model", "new") || holds(*state, folder, "folder/model", "new");
            if (has_new_model) {
                assert_true(all_hold(*state, folder, save->new_files, "new"));
            } else if (!all_hold(*state, folder, save->old_files, "old")) {
                assert_recoverable(*state, folder, save);
                recoveries++;
            }
        }
    }
    assert_true(recoveries > 0);
}

static bool cancel(void *context, const char *stage, int64_t done, int64_t total)
{
    (void)context, (void)stage, (void)done, (void)total;
    return false;
}

static void cancelling_leaves_no_files(void **state)
{
    const char *folder = prepare(*state, &replacing_one_file);
    assert_int_equal(run_save(*state, &(Diag){0}, folder, &replacing_one_file, (Progress){cancel}), STATUS_CANCELLED);
    assert_string_equal(list_test_folder(*state, folder), "model");
    assert_true(holds(*state, folder, "model", "old"));
}

static void a_private_file_stays_private(void **state)
{
    const char *folder = prepare(*state, &replacing_one_file);
    const char *path = path_join(*state, folder, "model");
    assert_int_equal(chmod(path, S_IRUSR | S_IWUSR), 0);
    assert_int_equal(run_save(*state, &(Diag){0}, folder, &replacing_one_file, (Progress){0}), STATUS_OK);
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & ACCESSPERMS, S_IRUSR | S_IWUSR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(an_error_leaves_the_folder_as_it_was),
        ARENA_TEST(a_kill_leaves_one_whole_version_or_a_way_back),
        ARENA_TEST(cancelling_leaves_no_files),
        ARENA_TEST(a_private_file_stays_private),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
