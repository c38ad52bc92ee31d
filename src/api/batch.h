/* --dynamic-batch, and the check of a dim that --input-shape makes dynamic without it. */
#ifndef REFOLD_API_BATCH_H
#define REFOLD_API_BATCH_H

#include "api/call.h"

/* handle_take() on the call's model. With --dynamic-batch, the batch is fixed at the exported size, and the call notes
 * where it is. With |will_save|, no dim may become dynamic that can have only one size. */
Status take_with_batch(Call *call, bool will_save, Model **model);

/* Fixes the batch in the same way in another copy, whose interface has been changed. */
void fix_batch_of_copy(const Call *call, Model *copy);

#endif
