/* What the files of the symbolic analysis share. */
#ifndef REFOLD_INFER_STATE_H
#define REFOLD_INFER_STATE_H

#include "infer/rule.h"

/* By index, up to the capacity. A constant entry has no symbol yet. */
typedef VECTOR(Dim) Symbols;

/* The symbols that stand for the dims and the elements of one value. */
typedef struct ValueSymbols {
    Symbols dims, elements;
} ValueSymbols;

typedef struct SavedMeta {
    Value *value;
    Meta meta;
} SavedMeta;

typedef struct AnalysisState {
    Arena *scratch;                 /* cleared for each node that has no body */
    VECTOR(ValueSymbols *) symbols; /* by value id */
    bool failed;                    /* a node of the current body can never run */
    int guesses;                    /* enclosing passes that only test a guess */
    int muted;                      /* enclosing bodies, those passes included, whose requirements are not recorded */
    int calls;                      /* enclosing bodies of calls */
    bool drafting;                  /* the node may never run, so not even its dims being sizes is a fact */
    bool looking_ahead; /* past an If, as if it took one branch; metas that are set meanwhile are saved first */
    int64_t nodes_looked_at;
    VECTOR(SavedMeta) saved;
} AnalysisState;

/* ---- values.c ---- */

void describe_model_inputs(Analysis *analysis);

/* The same symbol each time. */
Dim value_dim_symbol(Analysis *analysis, const Value *value, int axis);
Dim value_element_symbol(Analysis *analysis, const Value *value, DType dtype, int index);

/* Whether |meta| is of a tensor that may have contents. */
bool meta_can_hold_contents(const Meta *meta);

/* With the facts applied; arrays that change are put in |arena|. */
Meta meta_simplified(Analysis *analysis, Arena *arena, const Meta *meta);

/* Keeps a copy of |meta|, with the value's own symbols for whatever is DIM_UNKNOWN. A sequence gets |varying| there. */
void value_set_meta(Analysis *analysis, Value *value, Meta meta);
/* Undoes what value_set_meta() did while looking ahead. */
void restore_metas(Analysis *analysis);

/* ---- contents.c, arithmetic.c ---- */

/* Gives contents to the outputs that can have them, once the rule has set their shapes. */
void infer_contents(Infer *in, const Op *op);

/* Each fills |contents|, which arrives unknown, for an output with constant dims. */
void compute_elementwise(Infer *in, const Op *op, Dim *contents);
void compute_reduction(Infer *in, const Op *op, Dim *contents);

/* |value| where it is proved to be within the range of |dtype|, else DIM_UNKNOWN. */
Dim fit_element(Infer *in, Dim value, DType dtype);

/* The type and the constant dims of |meta|. */
Tensor meta_as_tensor(const Meta *meta);
/* The operands as concrete tensors, with data for the sizing ones; NULL when one is not known that well. */
const Tensor *infer_concrete_operands(Infer *in, const Op *op);

/* ---- analysis.c ---- */

void describe_constants(Analysis *analysis, Graph *graph);
void infer_nodes(Analysis *analysis, Graph *graph);

/* A copy in |arena| of the value's meta, with the facts applied. NULL for an absent value. */
const Meta *read_meta(Analysis *analysis, Arena *arena, Value *value);

#endif
