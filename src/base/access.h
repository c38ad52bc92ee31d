/* Who may read and write a file. */
#ifndef REFOLD_BASE_ACCESS_H
#define REFOLD_BASE_ACCESS_H

#include <sys/types.h>

/* Gives |path| the owner, the group, the access list and the mode of |example|, as far as the system allows, but no
 * permission outside |most|. Does nothing when |example| does not exist. */
void access_copy(const char *example, const char *path, mode_t most);

#endif
