/* From one record to a canonical operator. */
#ifndef REFOLD_FORMATS_PADDLE_DECODE_DECODE_H
#define REFOLD_FORMATS_PADDLE_DECODE_DECODE_H

#include "formats/paddle/decode/signature.h"
#include "formats/paddle/source.h"

/* What a variable holds at the record that is being decoded. */
typedef struct VariableContents {
    Value *current;  /* NULL before the first write */
    Value *shape_of; /* for an XShape that only gradients of views read */
    int reads;       /* in the whole program */
    bool may_be_mutated;
} VariableContents;

typedef struct Surroundings {
    Arena *scratch;
    PaddleSource *source;
    const VariableContents *contents; /* by variable */
    Graph *graph;
} Surroundings;

/* Appends the node for |record|, or else returns NULL and changes nothing. Its outputs have no names yet. |outputs|
 * gets the variable for each, or NULL where one is absent. */
Node *decode_record(Surroundings around, const OpRecord *record, const Signature *signature, Variables *outputs);

bool normalizes_with_stored_statistics(const OpRecord *record);
/* Whether |record| only pretends to write |variable|, as batch_norm does with its statistics. */
bool is_idle_write(const OpRecord *record, const Variable *variable);

/* The attribute with the elements of a constant. Older releases have one for each type, and leave the others empty. */
Attribute values_listed_by(const OpRecord *record);

/* A slice's "ends", as Paddle 3 would spell them. Backwards, Paddle 2 writes -1 for "through the first element". */
IntList listed_slice_ends(Arena *arena, const PaddleProgram *program, const OpRecord *record);

/* Whether an interpolation has a scale that no float holds, as PIR's may since Paddle 3.3. */
bool has_double_scales(const OpRecord *record);

#define LAYOUT_ATTRIBUTES "data_format data_layout"

bool is_channels_first(const OpRecord *record);

/* The permutations that move the channels of an image from the last axis to the second, and back. */
typedef struct ChannelMoves {
    int64_t to_first[MAX_RANK], to_last[MAX_RANK];
} ChannelMoves;

ChannelMoves channel_moves(int rank);

#endif
