/* The outputs of a run as .npy files. */
#ifndef REFOLD_API_OUTPUTS_H
#define REFOLD_API_OUTPUTS_H

#include "api/call.h"

/* Writes all of the report's outputs or none, makes |folder| if need be, and records each file's path. */
Status outputs_save(const Call *call, const char *folder);

#endif
