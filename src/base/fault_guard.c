#include "base/fault_guard.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The handler may take the lock for a fault, since no code that holds it reads a mapped file. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GuardedRange *ranges;
static int entered;
static struct sigaction former_action;

static void unlock_guard(void)
{
    pthread_mutex_unlock(&lock);
}

static void hold_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void hold_lock_across_forks(void)
{
    pthread_atfork(hold_lock, unlock_guard, unlock_guard);
}

static void lock_guard(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hold_lock_across_forks);
    hold_lock();
}

void fault_guard_add(GuardedRange *range)
{
    lock_guard();
    range->previous = NULL;
    range->next = ranges;
    if (ranges)
        ranges->previous = range;
    ranges = range;
    unlock_guard();
}

void fault_guard_remove(GuardedRange *range)
{
    lock_guard();
    *(range->previous ? &range->previous->next : &ranges) = range->next;
    if (range->next)
        range->next->previous = range->previous;
    unlock_guard();
}

static bool replace_by_zeros(const void *address)
{
    hold_lock();
    GuardedRange *range = ranges;
    while (range && (uintptr_t)address - (uintptr_t)range->start >= range->size)
        range = range->next;
    if (range)
        range->is_lost = true;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    /* Other threads may be reading, which the kernel makes safe. ThreadSanitizer would take mmap() for a write. */
    bool replaced = range && syscall(SYS_mmap, range->start, range->size, (long)PROT_READ, (long)flags, -1L, 0L) != -1;
    unlock_guard();
    return replaced;
}

/* Returning repeats the read that failed. */
static void handle_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    int error = errno;
    bool was_sent = info->si_code <= 0;
    if (was_sent || !replace_by_zeros(info->si_addr)) {
        sigaction(number, &former_action, NULL);
        former_action = (struct sigaction){.sa_handler = SIG_DFL}; /* in case that handler passes it back */
        if (was_sent)
            (void)raise(number);
    }
    errno = error;
}

static bool is_installed(void)
{
    struct sigaction current;
    return sigaction(SIGBUS, NULL, &current) == 0 && current.sa_sigaction == handle_fault;
}

void fault_guard_enter(void)
{
    lock_guard();
    entered++;
    if (!is_installed()) {
        struct sigaction action = {.sa_sigaction = handle_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
        sigaction(SIGBUS, &action, &former_action);
    }
    unlock_guard();
}

void fault_guard_leave(void)
{
    lock_guard();
    if (--entered == 0 && is_installed())
        sigaction(SIGBUS, &former_action, NULL);
    unlock_guard();
}
