/* Files that people take for models. */
#ifndef REFOLD_FORMATS_MISTAKES_H
#define REFOLD_FORMATS_MISTAKES_H

#include "base/file.h"

/* What |file| is and what to do about it, or NULL when it may be a model. */
const char *mistaken_file(MappedFile file);

#endif
