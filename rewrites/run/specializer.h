/* What the passes of specialize.c work with. A pass edits the graph directly.
 *
 * On inputs that the model accepts, it must keep the results. Other inputs still reach the new nodes, so a new
 * operator's infer-meta rule checks the sizes that the nodes it replaces would have checked. */
#ifndef REFOLD_REWRITES_RUN_SPECIALIZER_H
#define REFOLD_REWRITES_RUN_SPECIALIZER_H

#include "infer/analysis.h"

typedef struct Specializer {
    Model *model;   /* what must last, such as the data of a new constant, goes in its arena */
    Arena *scratch; /* cleared after each pass */
    bool is_on_cpu; /* otherwise the run is on a device */
    /* Current when a pass starts. Its metas hold for every accepted input, whatever the dims are named. */
    Analysis *analysis;
    bool is_edited;  /* since the last analysis; the functions below set it */
    bool never_runs; /* as of the last analysis, a node of the main graph fails on every input */
} Specializer;

/* Removes what nothing reads, and infers every meta anew. Dims from before the call are then void. It does nothing
 * unless |is_edited|, which a pass that edits through graph.h sets itself. */
void specializer_analyze(Specializer *s);

/* Whether a pass may replace |node| or look through it: it is not opaque, has no effect, and touches no storage that
 * is sparse or written in place. A pin matters only to what is saved. NULL gives false. */
bool node_may_be_specialized(const Node *node);

/* Makes a node before |before|, with all its outputs, and infers their metas. Messages give it the name of |ancestor|,
 * the node that it stands for. What |op| points to must be in the model's arena. */
Node *specializer_add_node(Specializer *s, Node *before, const Node *ancestor, const Op *op, Value *const *inputs,
                           int input_count, int output_count);

/* Copies |tensor| but not its data, which must last as long as the model. */
Value *specializer_add_constant(Specializer *s, const Tensor *tensor);

/* Makes all that read |from| read |to|, the graph's outputs included. |to| must not be computed from |from|. */
void specializer_replace(Specializer *s, Value *from, Value *to);

/* The node that has the only use of |value|, if it is in the same graph and may be specialized. Otherwise NULL, as for
 * an output of the graph. */
Node *sole_specializable_reader(const Value *value);

/* Removes the nodes that nothing reads, in bodies too. Until then they still count as readers. */
void specializer_remove_unread(Specializer *s);

/* The passes. */
void join_rotations(Specializer *s);
void merge_repeated_work(Specializer *s);
void keep_cached_attention_whole(Specializer *s);
void inline_calls(Specializer *s);
void inline_decided_branches(Specializer *s);
void settle_casts(Specializer *s);
void pack_dequantized_weights(Specializer *s);
void fuse_attention_nodes(Specializer *s);
void join_spelled_out(Specializer *s);
void put_channels_last(Specializer *s);
void specialize_quantized(Specializer *s);
void join_level_tables(Specializer *s);
void absorb_quantized_epilogues(Specializer *s);

#endif
