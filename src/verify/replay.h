/* A run of the second model against a recording of the first.
 *
 * Against a brief recording, shared nodes are skipped for as long as every checkpoint is identical. Against the others,
 * every paired value is compared, and some that are close are replaced by the first model's; see RecordingMode. */
#ifndef REFOLD_VERIFY_REPLAY_H
#define REFOLD_VERIFY_REPLAY_H

#include "verify/recording.h"

typedef struct Replay {
    Status status;       /* of the run */
    const char *failure; /* its message */
    const Node *failed_node;
    Agreement agreement;     /* the worst, over checkpoints and outputs */
    double output_error;     /* the largest */
    Mismatch wrong_value;    /* the first, at a checkpoint */
    Mismatch wrong_elements; /* the first that has the right type and shape */
    Mismatch wrong_output;
    Mismatch wrong_channel;     /* the first output that differs in a small channel alone */
    const Node *blind_stand_in; /* the first whose inputs were only close, and so hid what comes of that */
    bool far_off;               /* some checkpoint had elements that rounding errors are unlikely to add up to */
    /* The error of a value with wrong elements shrank into the tolerance further on. One that vanishes at once is not
     * that: it shows a name that has come to mean something else. */
    bool has_fading_error;
    bool ends_wrong; /* the last checkpoint that was not flat had the wrong elements */
} Replay;

/* A failure of the model is part of |replay|; only fatal ones are returned. */
Status replay_run(Arena *arena, Diag *diag, Runner *runner, const Datum *inputs, Recording *recording, Replay *replay);

/* Compares two runs' data for |output|, and notes the result in |replay|. */
void replay_compare_output(Arena *arena, const Value *output, const Datum *first, const Datum *second,
                           Tolerance tolerance, Replay *replay);

#endif
