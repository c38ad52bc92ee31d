/* The state of turning a graph back into a PaddleProgram. */
#ifndef REFOLD_FORMATS_PADDLE_LOWER_LOWERER_H
#define REFOLD_FORMATS_PADDLE_LOWER_LOWERER_H

#include "formats/paddle/decode/signature.h"
#include "formats/paddle/fusions.h"
#include "formats/paddle/lower/lower.h"

typedef struct Lowerer {
    Arena *arena;
    Diag *diag;
    const Model *model;
    const PaddleSource *source;
    PaddleProgram *program;
    Block *block;            /* that records are appended to */
    bool inputs_changed;     /* so the shapes that the file recorded are stale */
    Variable **copies;       /* of the source's variables, by index */
    const Value **occupants; /* of the source's shared variables, by index; NULL when a value is only copied there */
    bool *is_state;          /* of the source's variables, by index: a loop or a condition still writes it */
    Variable **locations;    /* by value id */
    Table constants;         /* that have been written, by their elements */
    NameMap new_names;
    int name_count;
} Lowerer;

static inline bool lowers_to_pir(const Lowerer *lowerer)
{
    return lowerer->program->format == FORMAT_PIR;
}

/* Each file calls only those above it. */

/* variables.c */

/* The counterpart of one of the source's variables, which is declared when first asked for. */
Variable *carry_variable(Lowerer *lowerer, const Variable *variable);
/* With |name| NULL, one is made up. */
Variable *new_variable(Lowerer *lowerer, const char *name, Declared type);
/* Chooses the variable that a node writes |value| to. */
Variable *define_value(Lowerer *lowerer, const Value *value);
/* The shared variable of the source that |value| belongs in, or NULL. */
const Variable *home_of(const Lowerer *lowerer, const Value *value);

/* Which readers keep a value alive at a node, besides the nodes after it. */
enum {
    LIVE_IN_OPERANDS = 1 << 0,
    LIVE_IN_BODIES = 1 << 1
};

bool is_live(const Value *value, const Node *node, unsigned liveness);
/* Prepares for |node| to overwrite the source's |shared|: a value there that is still needed gets a copy. */
void vacate(Lowerer *lowerer, const Variable *shared, const Node *node, unsigned liveness);
void occupy(Lowerer *lowerer, const Variable *shared, const Value *value);
void vacate_outputs(Lowerer *lowerer, const Node *node);

OpRecord *new_record(Lowerer *lowerer, const char *legacy_type, const char *pir_type);
/* Sets the record's only output and appends it to the current block. Returns |result|. */
Variable *finish_record(Lowerer *lowerer, OpRecord *record, Variable *result);
void emit_copy(Lowerer *lowerer, Variable *from, Variable *to);

/* constants.c */

typedef enum ConstantUse {
    CONSTANT_DATA,
    CONSTANT_SETTING,     /* a size, an axis or a factor, which the host reads */
    CONSTANT_OWN_SETTING, /* the same, and not shared with another reader */
} ConstantUse;

/* |stem| is for naming a new parameter, and may be NULL. */
Variable *locate_constant(Lowerer *lowerer, const Tensor *tensor, ConstantUse use, const char *stem);
Variable *locate_ints(Lowerer *lowerer, IntList ints, ConstantUse use);
Variable *find_written_constant(const Lowerer *lowerer, const Tensor *tensor);
/* |variable| must be of the main block. Returns it. */
Variable *note_written_constant(Lowerer *lowerer, const Tensor *tensor, Variable *variable);
/* Writes |tensor| to |result| here and now. */
void emit_constant(Lowerer *lowerer, const Tensor *tensor, Variable *result);
bool can_write_constant(const PaddleSource *source, const Tensor *tensor);
void lower_constant_node(Lowerer *lowerer, const Node *node);

/* values.c */

/* The variable that holds |value|. Constants and lists are written when first asked for. */
Variable *locate_value(Lowerer *lowerer, const Value *value);
/* Makes the source's |shared| hold |value| before |node| runs. */
void hold(Lowerer *lowerer, const Variable *shared, const Value *value, const Node *node);
Variable *emit_cast(Lowerer *lowerer, Variable *x, DType dtype);
/* ProgramDesc's shape is int32. It is widened only for a reader that needs int64. */
void emit_legacy_shape(Lowerer *lowerer, const Node *node);
/* Takes one index from |axis|, which the result loses. */
void emit_pick(Lowerer *lowerer, Variable *x, int64_t axis, int64_t index, Variable *result);
void add_xshape(Lowerer *lowerer, OpRecord *record, const Variable *x);

/* ints.c */

/* How the constant sizes, axes and factors of |node| must be written. */
ConstantUse setting_use(const Node *node);
/* Spells |value| as a FORM_INTS operand of |node|, in place of whatever the record had. */
void put_ints(Lowerer *lowerer, OpRecord *record, const OperandSlots *operand, const Node *node, const Value *value);

/* spell.c */

/* Whether spell_node() takes some operators of this kind. */
bool has_spelling(OpKind kind);
/* Paddle's type for an operator that spell_node() takes. */
const char *spelled_type(const Model *model, const Op *op, Value *const *inputs);
bool is_constant_pick(const Op *op, Value *const *inputs);

/* encode.c */

/* A record with the type and the parameters of |node|, and without its operands. NULL when Paddle has none. */
OpRecord *encode_operator(Lowerer *lowerer, const Node *node, const Signature **signature);

/* operator.c */

Status lower_operator(Lowerer *lowerer, const Node *node);

/* blocks.c */

/* For graph_walk(), with the lowerer as its context: sets |is_state|. */
void note_state(void *lowerer, Node *node);
Status lower_nodes(Lowerer *lowerer, const Graph *graph);

/* defaults.c */

/* Gives ProgramDesc's new records the further attributes and inputs that Paddle's exporter writes. */
void complete_new_records(Arena *arena, const Block *block);

#endif
