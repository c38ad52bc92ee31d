/* The tensors and sequences of a run, counted by reference, with their elements on the host, the device, or both.
 *
 * Each function that gives a Live gives one reference. After a failure nobody returns references: the whole store is
 * abandoned instead. */
#ifndef REFOLD_EXEC_STORE_H
#define REFOLD_EXEC_STORE_H

#include "base/file.h"
#include "exec/exec.h"

typedef struct Store Store;

/* Immutable once filled. */
typedef struct Live {
    Tensor shape;            /* without data; of a sequence, only the element type */
    struct Storage *storage; /* shared by views */
    /* Small, and made of shapes, constants or counters: arithmetic on such values alone stays on the host. */
    bool is_shape_data;
    bool is_sequence;
    struct Live **items;
    int64_t item_count;
    int64_t references;
    struct Live *next_idle;
} Live;

typedef enum Place {
    PLACE_HOST,
    PLACE_HOST_UNALIGNED, /* wherever it lies, which spares a mapped weight its copy */
    PLACE_DEVICE,
} Place;

/* |files| hold the weights, and may be NULL. */
Store *store_create(Arena *arena, const ExecOptions *options, const MappedFiles *files);

/* Releases every device buffer. The rest goes with the arena. */
void store_abandon(Store *store);

/* Gives the system back the memory that no value has. */
void store_free_idle(Store *store);

/* Now and then, does that for the memory that recent runs had no use for. */
void store_end_run(Store *store);

/* |tensor|'s data must outlast the result. */
Live *live_borrow(Store *store, const Tensor *tensor);
Status live_copy(Store *store, Diag *diag, const Tensor *tensor, Live **out);
/* Also sets |tensor|'s data, for the caller to fill. */
Status live_allocate(Store *store, Diag *diag, Place place, Tensor *tensor, Live **out);
/* Shape data of rank 0 or 1 with one element. */
Status live_scalar(Store *store, Diag *diag, DType dtype, int rank, int64_t value, Live **out);
Live *live_view(Store *store, const Live *source, const Tensor *shape);
/* The caller fills the items with references. */
Status live_sequence(Store *store, Diag *diag, DType dtype, int64_t count, Live **out);
/* |sequence| and then |item|. Appending to the result of the last append takes constant time on average. */
Status live_append(Store *store, Diag *diag, const Live *sequence, Live *item, Live **out);

/* These two allow NULL, which stands for an absent value. */
Live *live_retain(Live *live);
void live_release(Store *store, Live *live);

/* Brings a tensor's elements to |place|, where they stay while it lives. */
Status live_read(Store *store, Diag *diag, const Live *live, Place place, Tensor *out);
/* The only element of a tensor. |role| names it in the message when there is not exactly one. */
Status live_read_scalar(Store *store, Diag *diag, const Live *live, const char *role, int64_t *out);

/* Whether two tensors have the same type, shape and bytes. False when either is only on the device. */
bool live_is_same_on_host(const Live *a, const Live *b);

/* If |live|, which may be NULL, lies in a mapped file, its pages stop counting as our memory until they are read. */
void live_drop_pages(Store *store, const Live *live);

/* Gives up the reference to a tensor, and puts its elements in a movable buffer of |results|. They are copied only if
 * they are few or have another owner. */
Status live_export(Store *store, Diag *diag, Live *live, Arena *results, Tensor *out);

/* |out| borrows from |live|. */
Status live_to_datum(Store *store, Diag *diag, const Live *live, Datum *out);
/* Copies the elements. */
Status live_from_datum(Store *store, Diag *diag, const Datum *datum, Live **out);

static inline bool is_small(const Tensor *tensor)
{
    return tensor_count(tensor) <= MAX_CONTENTS;
}

/* For a tensor whose origin is unknown. */
static inline bool looks_like_shape_data(const Tensor *tensor)
{
    return tensor->rank <= 1 && is_small(tensor) && !dtype_is_float(tensor->dtype);
}

#endif
