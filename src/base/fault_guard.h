/* Reading a mapped file past its end raises SIGBUS, and another program may cut the file short at any time. While the
 * guard is up, such a range turns to zeros and is marked, so that the work can end in an error. */
#ifndef REFOLD_BASE_FAULT_GUARD_H
#define REFOLD_BASE_FAULT_GUARD_H

#include <stdatomic.h>
#include <stddef.h>

typedef struct GuardedRange {
    void *start;
    size_t size;
    atomic_bool is_lost;
    struct GuardedRange *previous, *next;
} GuardedRange;

/* |range| is borrowed until it is removed. */
void fault_guard_add(GuardedRange *range);
void fault_guard_remove(GuardedRange *range);

/* In pairs, from any thread. The process has its own handler back after the last, and that handler gets every SIGBUS
 * that is not ours. */
void fault_guard_enter(void);
void fault_guard_leave(void);

#endif
