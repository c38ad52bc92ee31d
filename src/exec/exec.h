/* Runs a model on the CPU or on a device. It reads the graph's structure and constants, never its metas. */
#ifndef REFOLD_EXEC_EXEC_H
#define REFOLD_EXEC_EXEC_H

#include "base/progress.h"
#include "graph/graph.h"
#include "kernels/kernel.h"

/* What a value holds at run time. Zeroed, it is absent. */
typedef struct Datum {
    Tensor tensor; /* of a sequence, only the element type */
    bool is_sequence;
    const Tensor *items;
    int64_t item_count;
} Datum;

Datum datum_clone(Arena *arena, const Datum *datum);
size_t datum_bytes(const Datum *datum);

/* An optional value without an element. One that has an element is just that. */
static inline Datum datum_nothing(void)
{
    return (Datum){.is_sequence = true};
}

enum {
    EXEC_OFFER = 1 << 0,
    EXEC_OBSERVE = 1 << 1,
};

typedef enum Provided {
    PROVIDED_NOTHING, /* the node runs */
    PROVIDED_BRIEFLY, /* the executor copies the data */
    PROVIDED_LASTING, /* the data outlasts the run, and is borrowed */
} Provided;

/* Lets verification watch and steer a run. Every Datum is on the host, perhaps unaligned, and valid during the call.
 * Any function may be NULL; a failure ends the run with that status. Constant nodes are never shown. */
typedef struct ExecHooks {
    /* Which of the two calls below a node that is about to run should get; both when NULL. Others wait for no device.
     */
    unsigned (*interest)(void *context, const Node *node);
    /* Is offered each node but control flow before it runs, opaque ones included. It may fill |outputs|, which are not
     * checked, and set |provided|. */
    Status (*provide)(void *context, Arena *scratch, const Node *node, const Datum *inputs, Datum *outputs,
                      Provided *provided);
    /* Sees each node after it ran or was provided, in bodies too. It may point a tensor at other data that outlasts the
     * run, which later nodes then read. */
    Status (*observe)(void *context, const Node *node, Datum *outputs);
    void *context;
} ExecHooks;

typedef struct ExecOptions {
    Backend *device;  /* NULL for the CPU; borrowed */
    Threads *threads; /* borrowed; may be NULL */
    /* For a model that will run again and again: plan once, pack weights, fuse kernels, and call
     * no hooks. Without it nodes run one by one, and a weight takes memory only while a node reads it.
     * The weights that a plan keeps on a device go when the device does. */
    bool plan;
    bool profile;
    bool trace;                   /* keeps an event for each step */
    int64_t max_bytes, max_trips; /* of live values and of all loops in one run; 0 for no limit */
    const Model *seeded_like;     /* whose random numbers the same nodes of this model get; may be NULL */
    ExecHooks hooks;
    Progress progress;
} ExecOptions;

typedef struct OpProfile {
    const char *type;
    int64_t calls;
    double ms;
} OpProfile;

/* One execution of a step. The shapes are as "f32[1,8], f32[8,4]". */
typedef struct StepEvent {
    const Node *node;
    const char *input_shapes, *output_shapes;
    double start_ms, ms;
} StepEvent;

/* Of the last run. */
typedef struct ExecStats {
    int64_t device_nodes;
    int64_t fallback_nodes;  /* tensor operators that the device refused; views and shape arithmetic are neither */
    Strings fallback_types;  /* each once */
    const Node *failed_node; /* the innermost, when the run failed at one */
    VECTOR(OpProfile) profile;
    VECTOR(StepEvent) events; /* the first MAX_TRACE_EVENTS */
} ExecStats;

typedef struct Executor Executor;

/* |model| is borrowed and must not change. The executor lasts as long as |arena|. */
Executor *executor_create(Arena *arena, const Model *model, ExecOptions options);

/* |inputs| and |outputs| are on the host and parallel to those of the main graph. An absent input takes its fallback,
 * or if it is optional has no element.
 * Each output's data is a movable buffer of |results|. A failure names the node: STATUS_REJECTED when the model does
 * not accept these inputs, STATUS_UNSUPPORTED when a node has no kernel and no hook provided it, STATUS_LIMIT past a
 * limit. */
Status executor_run(Executor *executor, Arena *results, Diag *diag, const Datum *inputs, Datum *outputs);

const ExecStats *executor_stats(const Executor *executor);

/* Runs one operator on the CPU, for constant folding. The outputs' data is put in |results|, except that a view's is
 * its operand's. Operands may be unaligned. STATUS_LIMIT, before any work, when the outputs would pass |max_bytes|. */
Status exec_evaluate(Arena *results, Diag *diag, const Op *op, const Tensor *inputs, int input_count, Tensor *outputs,
                     int output_count, int64_t max_bytes);

#endif
