/* Makes one system call or allocation fail, through the linker's --wrap. */
#ifndef REFOLD_TESTS_FAULTS_FAULTS_H
#define REFOLD_TESTS_FAULTS_FAULTS_H

#include <stdbool.h>

typedef enum Fault {
    FAULT_NONE,
    FAULT_DISK,   /* a write, a sync, a rename or the making of a folder reports a full disk */
    FAULT_KILL,   /* the process is killed before one of those */
    FAULT_MEMORY, /* malloc() or calloc() gives NULL */
} Fault;

/* |fault| strikes once, after |delay| calls that it could have struck. */
void fault_arm(Fault fault, int delay);

/* Returns whether it struck. */
bool fault_disarm(void);

#endif
