/* A Paddle program as both of its file formats hold it: blocks of operator records that read and write variables.
 * |raw| fields point to the parsed file, so that the writer keeps what we do not model; they are NULL in new parts. */
#ifndef REFOLD_FORMATS_PADDLE_FILE_PROGRAM_H
#define REFOLD_FORMATS_PADDLE_FILE_PROGRAM_H

#include "base/map.h"
#include "base/vector.h"
#include "formats/paddle/file/element_types.h"
#include "formats/paddle/file/name_list.h"
#include "graph/meta.h"
#include "op/params.h"

enum {
    PADDLE_MAX_RANK = 9
};

/* ProgramDesc's version is that of the release that wrote it. */
enum {
    FIRST_VERSION_WITH_SCALARS = 2005000, /* as a type of attribute */
    FIRST_VERSION_OF_PADDLE_3 = 3000000
};

/* Attributes that say where in the user's code an operator came from, and where it should run. */
#define ORIGIN_ATTRIBUTES "struct_name op_callstack op_namescope op_device"

#define INPUT_OPERATORS "feed data"

typedef enum ProgramFormat {
    FORMAT_PROGRAM_DESC,
    FORMAT_PIR
} ProgramFormat;

typedef struct Block Block;

typedef struct Variable {
    const char *name; /* unique in the program once lifted; in PIR, "%" and the id unless an input or a parameter */
    int64_t id;       /* PIR only */
    size_t index;     /* among the program's variables */
    Declared type;
    Block *block; /* that declares it */
    bool is_parameter;
    bool is_unstored; /* PIR declares it as a parameter, but it is in no file and has no value */
    bool has_lod;     /* carries sequence offsets, which operators pass on in ways of their own */
    bool is_array;    /* of tensors of |item_dtype|; lifting may then make its type a sequence */
    DType item_dtype;
    bool is_shared;       /* all values that are written to it must go to this one variable, as loop state does */
    const Tensor *tensor; /* a parameter's elements, or NULL without a parameter file */
    const void *stored;   /* a parameter's whole record in its file */
    size_t stored_size;
    const void *raw; /* a VarDesc; in PIR the type, or a parameter's operator */
    bool retyped;    /* |type| overrides the one in |raw| */
} Variable;

typedef VECTOR(Variable *) Variables;

/* Whether a graph's values can describe what it holds: a tensor, or an array whose every use is understood. */
static inline bool is_followed(const Variable *variable)
{
    return variable->type.kind == TYPE_TENSOR || variable->type.kind == TYPE_SEQUENCE;
}

typedef enum SlotKind {
    SLOT_PLAIN,
    SLOT_LIST,      /* PIR spells it with a combine operator before, or a split after */
    SLOT_ATTRIBUTE, /* ProgramDesc spells it as an attribute that names variables */
    SLOT_CAPTURED,  /* not spelled: what the record touches besides, as through its blocks */
} SlotKind;

/* An operand or a result. It is absent when empty, and an entry is NULL for a gradient that is not wanted. */
typedef struct Slot {
    const char *name; /* in PIR, "" until a signature gives it ProgramDesc's name */
    SlotKind kind;
    Variables variables;
} Slot;

typedef VECTOR(Slot) Slots;

typedef enum AttributeType {
    ATTRIBUTE_OTHER,
    ATTRIBUTE_STRING,
    ATTRIBUTE_BOOL,
    ATTRIBUTE_INT,
    ATTRIBUTE_LONG, /* only in new records; one that was read is ATTRIBUTE_INT */
    ATTRIBUTE_FLOAT,
    ATTRIBUTE_DOUBLE,
    ATTRIBUTE_BOOLS,
    ATTRIBUTE_INTS,
    ATTRIBUTE_LONGS,
    ATTRIBUTE_FLOATS,
    ATTRIBUTE_DOUBLES,
    ATTRIBUTE_INT_SCALARS, /* ProgramDesc only; it writes doubles as scalars too */
    ATTRIBUTE_SHAPE,       /* PIR's int array; longs in ProgramDesc */
    ATTRIBUTE_DTYPE,       /* ProgramDesc's code for it, in both formats */
    ATTRIBUTE_PLACE,       /* PIR only */
} AttributeType;

/* The values of an ATTRIBUTE_PLACE. */
typedef enum Place {
    PLACE_ANYWHERE,
    PLACE_HOST
} Place;

/* Numbers of any type are in both arrays, and a single one is a list of one. */
typedef struct Attribute {
    const char *name;
    AttributeType type;
    int count;
    const int64_t *ints;
    const double *floats;
    const char *text;
    const void *raw;
} Attribute;

typedef struct OpRecord {
    const char *type; /* without PIR's prefix when that is pd_op's */
    Slots inputs, outputs;
    VECTOR(Attribute) attributes;
    VECTOR(Block *) blocks;
    const void *raw;
} OpRecord;

struct Block {
    int index;           /* ProgramDesc only: its place in the file that was read */
    Block *parent;       /* NULL for the main block */
    Variables variables; /* declared here */
    Variables arguments; /* PIR only */
    VECTOR(OpRecord *) records;
    const void *raw;
};

typedef struct PaddleProgram {
    ProgramFormat format;
    int64_t version;
    Block *main;
    Variables variables;
    int64_t last_id;      /* PIR only: the largest */
    bool has_grad_blocks; /* a block looks into the scopes that another left behind */
    const void *raw;
} PaddleProgram;

Variable *variable_create(Arena *arena, PaddleProgram *program, Block *block, const char *name);

/* A tensor type; negative dims are dynamic. */
Declared declare_tensor(Arena *arena, DType dtype, const int64_t *dims, int rank);
/* That of the second result of a view of |x| in ProgramDesc: a 0, and then its dims. */
Declared xshape_type(Arena *arena, const Declared *x);

bool block_encloses(const Block *outer, const Block *inner);

/* |names| lists alternatives, separated by spaces. These return NULL when there is none. */
Slot *slot_find(const Slots *slots, const char *names);
Variable *slot_single(const Slots *slots, const char *names);
Attribute *attribute_find(const OpRecord *record, const char *names);

int64_t attribute_int(const OpRecord *record, const char *names, int64_t fallback);
double attribute_float(const OpRecord *record, const char *names, double fallback);
const char *attribute_text(const OpRecord *record, const char *names, const char *fallback);
/* Empty when absent. */
IntList attribute_ints(const OpRecord *record, const char *names);
bool int_list_has(IntList list, int64_t number);

/* Finds the slot or adds an empty one. The pointer lasts until the next one is added. */
Slot *slot_get(Arena *arena, Slots *slots, const char *name);
void slot_set(Arena *arena, Slots *slots, const char *name, Variable *variable);

/* The first variable of the slot at |index|. NULL when that slot is empty or past the end. */
Variable *variable_at(const Slots *slots, size_t index);

/* The variables of all slots, in order. */
Variables flatten_slots(Arena *arena, const Slots *slots);

/* These replace an attribute of that name, and copy the numbers. */
void attribute_set_ints(Arena *arena, OpRecord *record, const char *name, AttributeType type, IntList values);
void attribute_set_int(Arena *arena, OpRecord *record, const char *name, AttributeType type, int64_t value);
void attribute_set_float(Arena *arena, OpRecord *record, const char *name, AttributeType type, double value);
void attribute_set_text(Arena *arena, OpRecord *record, const char *name, const char *text);

/* For readers: sets both arrays from the elements of |numbers|. */
void attribute_fill(Arena *arena, Attribute *attribute, const Tensor *numbers);

/* Each name of a slot or an attribute, with the last record that had it. */
typedef struct RecordNames {
    NameMap inputs, outputs, attributes;
} RecordNames;

/* Fails when the record has two inputs, outputs or attributes of one name. Paddle would keep only one of them. */
Status record_check_names(Arena *arena, Diag *diag, RecordNames *seen, OpRecord *record);

/* Shares nothing that can be changed, except the variables and the blocks. */
OpRecord *record_copy(Arena *arena, const OpRecord *record);

/* For messages: "operator 'relu' that writes 'x'". */
const char *record_label(Arena *arena, const OpRecord *record);

#endif
