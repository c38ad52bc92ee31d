#include "formats/paddle/file/files.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "base/file.h"

static const char *const extensions[] = {[FORMAT_PROGRAM_DESC] = ".pdmodel", [FORMAT_PIR] = ".json"};

/* Older exports have programs of these names, and any one of these parameter files. */
static const char fixed_program_names[] = "__model__ __model__.json model";
static const char *const fixed_parameter_names[] = {"__params__", "params"};

static bool has_extension(const char *path)
{
    return path_has_suffix(path, extensions[FORMAT_PROGRAM_DESC]) || path_has_suffix(path, extensions[FORMAT_PIR]);
}

static bool is_parameter_name(const char *path)
{
    return path_has_suffix(path, ".pdiparams") || path_has_suffix(path, ".pdiparams.info") ||
           path_has_suffix(path, ".pdparams") || strcmp(path_name(path), "__params__") == 0;
}

/* "model" is Paddle's only beside "params". */
static bool has_fixed_name(Arena *arena, const char *path)
{
    if (!strcmp(path_name(path), "model"))
        return path_is_file(path) && path_is_file(path_join(arena, path_folder(arena, path), "params"));
    return name_in(path_name(path), fixed_program_names);
}

static ProgramFormat format_of(const char *program)
{
    return path_has_suffix(program, extensions[FORMAT_PIR]) ? FORMAT_PIR : FORMAT_PROGRAM_DESC;
}

static const char *with_extension(Arena *arena, const char *prefix, ProgramFormat format)
{
    return arena_printf(arena, "%s%s", prefix, extensions[format]);
}

static const char *without_extension(Arena *arena, const char *program)
{
    size_t length = strlen(program) - (has_extension(program) ? strlen(extensions[format_of(program)]) : 0);
    return arena_printf(arena, "%.*s", (int)length, program);
}

bool names_paddle_model(Arena *arena, const char *path)
{
    if (has_extension(path) || is_parameter_name(path) || has_fixed_name(arena, path))
        return true;
    return !path_is_file(path) && (path_is_file(with_extension(arena, path, FORMAT_PROGRAM_DESC)) ||
                                   path_is_file(with_extension(arena, path, FORMAT_PIR)));
}

/* A model's folder often holds other JSON files. */
static bool holds_pir(Arena *arena, const char *path)
{
    Arena *scratch = arena_create(arena);
    static const char key[] = "\"base_code\"";
    MappedFile file;
    Diag ignored;
    bool found =
        file_map(scratch, &ignored, path, &file) == STATUS_OK && memmem(file.bytes, file.size, key, strlen(key));
    arena_destroy(scratch);
    return found;
}

static void close_folder(void *folder)
{
    closedir(folder);
}

static Status list_programs(Arena *arena, Diag *diag, const char *path, Strings *programs)
{
    Arena *scratch = arena_create(arena);
    DIR *folder = opendir(path);
    if (!folder)
        return FAIL(diag, STATUS_IO, "%s: %s", path, strerror(errno));
    arena_defer(scratch, close_folder, folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *file = path_join(scratch, path, entry->d_name);
        if (entry->d_name[0] == '.' || !path_is_file(file) || !(has_extension(file) || has_fixed_name(scratch, file)))
            continue;
        if (format_of(file) != FORMAT_PIR || holds_pir(scratch, file))
            VECTOR_PUSH(arena, programs, arena_strdup(arena, file));
    }
    arena_destroy(scratch);
    return STATUS_OK;
}

static Status find_program(Arena *arena, Diag *diag, const char *path, const char **program)
{
    *program = path;
    if (path_is_file(path) && is_parameter_name(path))
        return FAIL(diag, STATUS_BAD_MODEL,
                    "%s: holds Paddle parameters, not a program; give the .pdmodel or .json file that paddle.jit.save "
                    "writes, or its folder",
                    path);
    if (path_is_file(path))
        return STATUS_OK;

    Strings programs = {0};
    for (size_t format = 0; format < COUNT_OF(extensions); format++)
        if (path_is_file(with_extension(arena, path, format)))
            VECTOR_PUSH(arena, &programs, with_extension(arena, path, format));
    if (!programs.count && !path_is_folder(path))
        return STATUS_OK; /* opening it will say why not */
    if (!programs.count)
        TRY(list_programs(arena, diag, path, &programs));
    if (!programs.count)
        return FAIL(diag, STATUS_BAD_MODEL,
                    "%s: is a folder without a Paddle program (.pdmodel, .json or __model__); give the model's file",
                    path);
    if (programs.count > 1)
        return FAIL(diag, STATUS_BAD_USAGE, "%s: could mean %s or %s; give the program's file", path, programs.items[0],
                    programs.items[1]);
    *program = programs.items[0];
    return STATUS_OK;
}

static const char *usual_parameter_name(Arena *arena, const char *program)
{
    if (name_in(path_name(program), fixed_program_names))
        return fixed_parameter_names[!strcmp(path_name(program), "model")];
    return arena_printf(arena, "%s.pdiparams", without_extension(arena, path_name(program)));
}

static const char *find_parameter_name(Arena *arena, const char *program)
{
    const char *folder = path_folder(arena, program);
    const char *usual = usual_parameter_name(arena, program);
    if (path_is_file(path_join(arena, folder, usual)))
        return usual;
    const char *stem = without_extension(arena, path_name(program));
    const char *others[] = {arena_printf(arena, "%s.pdiparams", stem), arena_printf(arena, "%s.PDIPARAMS", stem),
                            fixed_parameter_names[0], fixed_parameter_names[1]};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (path_is_file(path_join(arena, folder, others[i])))
            return others[i];
    return usual;
}

Status find_model_files(Arena *arena, Diag *diag, const char *path, ModelFiles *files)
{
    const char *program;
    TRY(find_program(arena, diag, arena_strdup(arena, path), &program));
    *files = (ModelFiles){format_of(program), program, find_parameter_name(arena, program)};
    files->given_as_folder = path_is_folder(path) && strcmp(without_extension(arena, program), path) != 0;
    return STATUS_OK;
}

static const char *choose_program(Arena *arena, const ModelFiles *source, const char *path)
{
    bool is_folder = path_is_folder(path) || path_has_suffix(path, "/");
    if (!is_folder && (has_extension(path) || has_fixed_name(arena, path)))
        return arena_strdup(arena, path);
    const char *name = path_name(source->program);
    const char *prefixed = with_extension(arena, path, source->format);
    /* The path is of the kind that the source was given as, unless what exists says otherwise. */
    if (!path_has_suffix(path, "/") && path_is_file(prefixed))
        return prefixed;
    bool needs_folder = source->given_as_folder || name_in(name, fixed_program_names);
    return is_folder || needs_folder ? path_join(arena, path, name) : prefixed;
}

Status choose_model_files(Arena *arena, Diag *diag, const ModelFiles *source, const char *path, ModelFiles *files)
{
    const char *program = choose_program(arena, source, path);
    if (format_of(program) != source->format || path_has_suffix(path, ".onnx") || is_parameter_name(path))
        return FAIL(diag, STATUS_BAD_USAGE,
                    "%s: only optimize converts, by the extension; give a %s file, a path prefix or a folder", path,
                    extensions[source->format]);
    bool same_name = !strcmp(path_name(program), path_name(source->program));
    *files =
        (ModelFiles){source->format, program, same_name ? source->parameters : usual_parameter_name(arena, program)};
    files->per_variable = same_name && source->per_variable;
    /* A combined file that is already there would be read in place of ours. */
    const char *found = find_parameter_name(arena, program);
    if (!strcmp(found, usual_parameter_name(arena, program)) &&
        path_is_file(path_join(arena, path_folder(arena, program), found))) {
        files->parameters = found;
        files->per_variable = false;
    }
    return STATUS_OK;
}

const char *find_twin_program(Arena *arena, const ModelFiles *files)
{
    ProgramFormat other = files->format == FORMAT_PIR ? FORMAT_PROGRAM_DESC : FORMAT_PIR;
    const char *twin = with_extension(arena, without_extension(arena, files->program), other);
    return path_is_file(twin) && (other != FORMAT_PIR || holds_pir(arena, twin)) ? twin : NULL;
}
