#include "base/access.h"

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    MOST_LIST_BYTES = 4096,
    GROUP_SHIFT = 3, /* from the permissions of others to those of the group */
};

static void copy_access_list(const char *example, const char *path)
{
    static const char name[] = "system.posix_acl_access";
    char list[MOST_LIST_BYTES];
    ssize_t size = getxattr(example, name, list, sizeof list);
    if (size > 0)
        setxattr(path, name, list, (size_t)size, 0);
    else
        removexattr(path, name); /* one that came from the folder */
}

void access_copy(const char *example, const char *path, mode_t most)
{
    struct stat old;
    if (stat(example, &old) != 0)
        return;
    mode_t mode = (old.st_mode & most & ACCESSPERMS) | S_IRUSR;
    bool keeps_group = chown(path, old.st_uid, old.st_gid) == 0 || chown(path, (uid_t)-1, old.st_gid) == 0;
    if (!keeps_group) /* another group gets no more than everyone had */
        mode &= (mode_t)~S_IRWXG | (mode & S_IRWXO) << GROUP_SHIFT;
    copy_access_list(example, path);
    chmod(path, mode);
}
