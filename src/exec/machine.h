/* The state of a run, and the functions that carry out its steps. Private to the executor. */
#ifndef REFOLD_EXEC_MACHINE_H
#define REFOLD_EXEC_MACHINE_H

#include "exec/schedule.h"
#include "exec/store.h"
#include "exec/streams.h"

typedef struct Machine {
    Arena *arena;
    Arena *scratch; /* cleared after each kernel */
    ExecOptions options;
    Store *store;
    Live **slots; /* by value; NULL when it holds nothing */
    Diag *diag;
    ExecStats *stats;
    Arena *run_arena; /* cleared when the next run starts */
    Streams *streams;
    int64_t trips;
    bool is_planning; /* what a plan computes ahead runs on the host */
} Machine;

/* One execution of a step. The inputs are borrowed; each output gets a reference. NULL stands for absent. */
typedef struct Operation {
    const Node *node;
    const Op *op;
    const Prepared *prepared;
    WeightCache *weights;
    Live *const *inputs;
    Live **outputs;
    int input_count, output_count;
    Arena *arena; /* lasts until the step is done */
} Operation;

static inline Live *operation_input(const Operation *operation, int index)
{
    return index < operation->input_count ? operation->inputs[index] : NULL;
}

/* Takes over the reference, and gives up the one held before. */
void machine_assign(Machine *machine, const Value *value, Live *live);

/* Takes over the references in |inputs| and gives those in |outputs|. Both are parallel to the graph's. */
Status machine_run_schedule(Machine *machine, const Schedule *schedule, Live *const *inputs, Live **outputs);

/* Reads and writes the slots. |arena| may be cleared afterwards. */
Status machine_run_step(Machine *machine, const Step *step, Arena *arena);

/* Adds the node to the message of a failure, and returns |status|. */
Status machine_blame(Machine *machine, const Node *node, Status status);

Status machine_run_control(Machine *machine, const Operation *operation, const Schedule *bodies);
Status machine_run_sequence(Machine *machine, const Operation *operation);
Status machine_run_operator(Machine *machine, const Operation *operation);

/* Runs |op| as a part of |whole|, with one output. */
Status machine_run_part(Machine *machine, const Operation *whole, const Op *op, Live *const *inputs,
                        int64_t input_count, Live **output);

#endif
