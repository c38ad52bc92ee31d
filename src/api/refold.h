/* refold folds the reshape chains and shape arithmetic of ONNX and Paddle models, and verifies the result.
 *
 * A context holds the options and the last error, and owns the models and reports made through it: freeing it frees
 * those that are left. One thread at a time may use a context and what it owns; contexts share nothing.
 * Strings passed in are copied. A pointer may be NULL only where that is said, and in the free functions. The library
 * never prints or exits.
 *
 * Later versions may add functions, options and constants. They keep what is here, and the layout of refold_tensor. */
#ifndef REFOLD_H
#define REFOLD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct refold_context refold_context;
typedef struct refold_model refold_model;
typedef struct refold_report refold_report;

typedef enum refold_status {
    REFOLD_OK = 0,
    /* Findings. They come with a report. */
    REFOLD_DIFFERENT = 1,  /* the models do not compute the same */
    REFOLD_UNVERIFIED = 2, /* the models could not be compared */
    REFOLD_INVALID = 3,    /* refold_check() found an error */
    /* Errors. More may be added, all of them negative. */
    REFOLD_ERROR_USAGE = -1,       /* an option, an argument or an input is at fault */
    REFOLD_ERROR_MODEL = -2,       /* the file is damaged, or is no model */
    REFOLD_ERROR_IO = -3,          /* the system refused a read or a write */
    REFOLD_ERROR_MEMORY = -4,      /* on the host */
    REFOLD_ERROR_UNSUPPORTED = -5, /* valid, but beyond the kernels or the stated limits */
    REFOLD_ERROR_DEVICE = -6,      /* OpenCL is missing or failed */
    REFOLD_ERROR_CANCELLED = -7,   /* by the progress callback */
} refold_status;

/* Numbered as in ONNX. An input has one of these; an output may have another of ONNX's numbers, such as int4's. */
typedef enum refold_dtype {
    REFOLD_FLOAT32 = 1,
    REFOLD_UINT8 = 2,
    REFOLD_INT8 = 3,
    REFOLD_UINT16 = 4,
    REFOLD_INT16 = 5,
    REFOLD_INT32 = 6,
    REFOLD_INT64 = 7,
    REFOLD_BOOL = 9, /* one byte, 0 or 1 */
    REFOLD_FLOAT16 = 10,
    REFOLD_FLOAT64 = 11,
    REFOLD_UINT32 = 12,
    REFOLD_UINT64 = 13,
    REFOLD_BFLOAT16 = 16,
} refold_dtype;

/* Dense and row-major. Owns nothing. */
typedef struct refold_tensor {
    const char *name;
    refold_dtype dtype;
    int rank;
    const int64_t *dims;
    const void *data;
} refold_tensor;

typedef enum refold_report_format {
    REFOLD_TEXT = 0,
    REFOLD_COLOR_TEXT = 1, /* with ANSI escapes */
    REFOLD_JSON = 2,
} refold_report_format;

/* Called on the calling thread when the stage changes, and some twenty times a second within one. |stage| is for people
 * to read, and |total| is 0 when unknown. Returns 0 to go on, or anything else to cancel, after which that call does
 * not ask again. It must not call the library with this context. */
typedef int (*refold_progress)(void *user, const char *stage, int64_t done, int64_t total);

/* "major.minor.patch" */
const char *refold_version(void);

/* Returns NULL when out of memory. */
refold_context *refold_context_create(void);
void refold_context_free(refold_context *context);

/* Why the last call did not return REFOLD_OK, as one line that is safe to show. Valid until the next call. */
const char *refold_error(const refold_context *context);

/* Sets an option of the command line, named without its dashes: ("device", "cpu"), ("dim", "batch=1"), ("exact", NULL).
 * It holds for the later calls that have a use for it. Options that can be repeated add up. */
refold_status refold_set_option(refold_context *context, const char *name, const char *value);

/* Gives the data with which to run and verify, in place of any earlier input of that name. The elements are not copied,
 * and are read by each such call until the input is replaced or the options are reset. */
refold_status refold_set_input(refold_context *context, const refold_tensor *input);

/* Forgets all options and inputs. */
void refold_reset_options(refold_context *context);

/* |progress| may be NULL. */
void refold_set_progress(refold_context *context, refold_progress progress, void *user);

/* |path| is an ONNX file, a Paddle program file, a Paddle path prefix, or a folder with one Paddle model. The files
 * are mapped and may be read again. If another program changes one, a call that depends on it gives REFOLD_ERROR_IO. */
refold_status refold_load(refold_context *context, const char *path, refold_model **model);

/* An ONNX model without external data. |bytes| is not copied, and must outlast the model. */
refold_status refold_load_memory(refold_context *context, const void *bytes, size_t size, refold_model **model);
void refold_model_free(refold_model *model);

/* Writes the model in its own format. What is at |path| is replaced only by a complete file. */
refold_status refold_save(refold_model *model, const char *path);

/* ONNX only. The bytes last until the model is freed, optimized or saved to memory again. */
refold_status refold_save_memory(refold_model *model, const void **bytes, size_t *size);

/* The calls below set |*report|, to NULL after an error. |report| itself may be NULL. */

/* Folds the model, writes it, reads that back and verifies it. On REFOLD_OK the result is at |path| and |model| stands
 * for it; otherwise neither has changed. With NULL for |path| an ONNX result stays in memory. Options such as "dim" are
 * then part of the model, so reset them before the next call. A Paddle model is converted to the format of a
 * |path| that ends in .onnx, .pdmodel or .json. */
refold_status refold_optimize(refold_model *model, const char *path, refold_report **report);

/* Do two models of one context compute the same? */
refold_status refold_verify(refold_model *first, refold_model *second, refold_report **report);

/* Can every reshape succeed, and at which sizes? */
refold_status refold_check(refold_model *model, refold_report **report);

/* The interface and the operator counts. */
refold_status refold_inspect(refold_model *model, refold_report **report);

/* Executes the model on the inputs that were set, or on seeded ones when none was. The model keeps its plan, so later
 * runs are faster. */
refold_status refold_run(refold_model *model, refold_report **report);

/* As refold_run(), for loops: it reads |inputs| instead of those that were set, makes no report, and passes over the
 * options "repeat", "profile" and "output-dir". The progress callback hears only of steps that take long.
 * |*outputs|, with their names and dims, last until the next call on |model|. The data of each is the caller's, may be
 * written to, and lasts until refold_data_free(), even beyond the context. After an error there are no outputs. */
refold_status refold_step(refold_model *model, const refold_tensor *inputs, size_t input_count,
                          const refold_tensor **outputs, size_t *output_count);

/* For the data of an output of refold_step(). Any thread may call it at any time. */
void refold_data_free(const void *data);

refold_status refold_list_devices(refold_context *context, refold_report **report);
refold_status refold_list_rules(refold_context *context, refold_report **report);

/* Lasts as long as the report. Returns NULL when out of memory, and for a format that this version lacks. */
const char *refold_report_render(refold_report *report, refold_report_format format);

/* An output of a run, which lasts as long as the report; NULL past the last. */
const refold_tensor *refold_report_output(const refold_report *report, size_t index);
void refold_report_free(refold_report *report);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
