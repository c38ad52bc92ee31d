#include "tests/faults/faults.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/types.h>

static _Thread_local Fault armed;
static _Thread_local int calls_left;

void fault_arm(Fault fault, int delay)
{
    armed = fault;
    calls_left = delay;
}

bool fault_disarm(void)
{
    armed = FAULT_NONE;
    return calls_left < 0;
}

static bool disk_fails(void)
{
    if ((armed != FAULT_DISK && armed != FAULT_KILL) || calls_left-- != 0)
        return false;
    if (armed == FAULT_KILL)
        (void)raise(SIGKILL);
    errno = ENOSPC;
    return true;
}

static bool memory_fails(void)
{
    return armed == FAULT_MEMORY && calls_left-- == 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, bugprone-macro-parentheses)
#define WRAP(Result, name, parameters, arguments, fails, failure) \
    Result __real_##name parameters;                              \
    Result __wrap_##name parameters;                              \
    Result __wrap_##name parameters                               \
    {                                                             \
        return fails() ? failure : __real_##name arguments;       \
    }

WRAP(ssize_t, write, (int file, const void *bytes, size_t size), (file, bytes, size), disk_fails, -1)
WRAP(int, fsync, (int file), (file), disk_fails, -1)
WRAP(int, rename, (const char *from, const char *to), (from, to), disk_fails, -1)
WRAP(int, mkdir, (const char *path, mode_t mode), (path, mode), disk_fails, -1)
WRAP(void *, malloc, (size_t size), (size), memory_fails, NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), memory_fails, NULL)
// NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, bugprone-macro-parentheses)
