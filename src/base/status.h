/* Errors: the callee says what went wrong, and each caller adds where. */
#ifndef REFOLD_BASE_STATUS_H
#define REFOLD_BASE_STATUS_H

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

typedef enum Status {
    STATUS_OK,
    STATUS_BAD_USAGE,   /* the caller's options or data are at fault */
    STATUS_BAD_MODEL,   /* the file is damaged or contradicts itself */
    STATUS_IO,          /* the system refused a read or a write */
    STATUS_NO_MEMORY,   /* on the host */
    STATUS_UNSUPPORTED, /* valid, but we have no rule or kernel for it */
    STATUS_REJECTED,    /* a node cannot run on these inputs */
    STATUS_LIMIT,       /* past one of the bounds in base/limits.h */
    STATUS_DEVICE,      /* OpenCL is missing or failed */
    STATUS_CANCELLED,   /* the progress callback asked to stop */
} Status;

/* The message that goes with a failed Status. It may quote a model, so escape it before showing it. */
typedef struct Diag {
    char message[1024];
} Diag;

/* Replaces the message. */
void diag_set(Diag *diag, const char *format, ...) PRINTF_LIKE(2);

/* Puts "<place>: " before the message. When space runs out the cause is kept and the place is dropped. */
void diag_locate(Diag *diag, const char *format, ...) PRINTF_LIKE(2);

/* Sets the message and evaluates to |status|. A macro, so that analyzers see the result. */
#define FAIL(diag, status, ...) (diag_set(diag, __VA_ARGS__), (status))

#define TRY(call)                \
    do {                         \
        Status tried_ = (call);  \
        if (tried_ != STATUS_OK) \
            return tried_;       \
    } while (0)

#define TRY_AT(diag, call, ...)             \
    do {                                    \
        Status tried_ = (call);             \
        if (tried_ != STATUS_OK) {          \
            diag_locate(diag, __VA_ARGS__); \
            return tried_;                  \
        }                                   \
    } while (0)

#endif
