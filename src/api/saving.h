/* Putting a model's files in place without harm to those that it was read from. */
#ifndef REFOLD_API_SAVING_H
#define REFOLD_API_SAVING_H

#include "api/call.h"
#include "formats/format.h"

/* Whether the commit will replace the file that the call's model was read from. */
bool saving_is_in_place(const Call *call, const StagedModel *staged);

/* Refuses |path| if it is a file that the call's model, which is loaded, reads its weights from. */
Status saving_check_path(const Call *call, const char *path);

/* The last step before the commit. Refuses it if the model's files have changed, or if it would replace a file that
 * the model or |report_path|, which may be NULL, still needs. Lists in the report the files that it leaves unused.
 * |staged| is NULL for a result in memory. */
Status saving_prepare(const Call *call, const StagedModel *staged, const char *report_path);

#endif
