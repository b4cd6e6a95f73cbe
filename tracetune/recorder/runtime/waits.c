/* Wrappers of the calls that do nothing but wait. Time in others that block is found afterwards, in usage.c. */
#undef _FORTIFY_SOURCE
#include "bursts.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define RETURN_BLOCKING(region, call) \
    do { \
        struct thread *thread = CALL_UNLESS_FROM_OPENMP(BLOCKING_CALL, region); \
        __auto_type result = call; \
        tt_return_from_wait(thread, CALLER); \
        return result; \
    } while (0)

#define RETURN_SPINNING(region, call) \
    do { \
        struct small_call spin; \
        tt_begin_spin(&spin, region, CALLER, HERE); \
        __auto_type result = call; \
        tt_end_spin(&spin); \
        return result; \
    } while (0)

#define WRAP_BLOCKING(type, name, parameters, arguments) \
    EXPORT type name parameters { \
        RETURN_BLOCKING(#name, REAL(name) arguments); \
    }
WRAP_BLOCKING(int, nanosleep, (const struct timespec *length, struct timespec *left), (length, left))
WRAP_BLOCKING(int, clock_nanosleep, (clockid_t clock, int flags, const struct timespec *length, struct timespec *left),
              (clock, flags, length, left))
WRAP_BLOCKING(int, usleep, (useconds_t length), (length))
WRAP_BLOCKING(unsigned, sleep, (unsigned length), (length))
WRAP_BLOCKING(int, pause, (void), ())
WRAP_BLOCKING(int, sigsuspend, (const sigset_t *mask), (mask))
WRAP_BLOCKING(pid_t, wait, (int *status), (status))
WRAP_BLOCKING(int, system, (const char *command), (command))
WRAP_BLOCKING(int, accept, (int socket, __SOCKADDR_ARG peer, socklen_t *size), (socket, peer, size))
WRAP_BLOCKING(int, accept4, (int socket, __SOCKADDR_ARG peer, socklen_t *size, int flags), (socket, peer, size, flags))

/* These are busy waiting when they are told to return at once. Regions of one name share their activity in a trace, so
 * that use has a name of its own. */
#define WRAP_POLLING(type, name, returns_at_once, parameters, arguments) \
    EXPORT type name parameters { \
        if (returns_at_once) RETURN_SPINNING(#name " (busy)", REAL(name) arguments); \
        RETURN_BLOCKING(#name, REAL(name) arguments); \
    }
WRAP_POLLING(int, poll, timeout == 0, (struct pollfd *files, nfds_t count, int timeout), (files, count, timeout))
WRAP_POLLING(int, ppoll, timeout && !timeout->tv_sec && !timeout->tv_nsec,
             (struct pollfd *files, nfds_t count, const struct timespec *timeout, const sigset_t *mask),
             (files, count, timeout, mask))
WRAP_POLLING(int, select, timeout && !timeout->tv_sec && !timeout->tv_usec,
             (int count, fd_set *in, fd_set *out, fd_set *failed, struct timeval *timeout),
             (count, in, out, failed, timeout))
WRAP_POLLING(int, pselect, timeout && !timeout->tv_sec && !timeout->tv_nsec,
             (int count, fd_set *in, fd_set *out, fd_set *failed, const struct timespec *timeout, const sigset_t *mask),
             (count, in, out, failed, timeout, mask))
WRAP_POLLING(int, epoll_wait, timeout == 0, (int set, struct epoll_event *events, int count, int timeout),
             (set, events, count, timeout))
WRAP_POLLING(int, epoll_pwait, timeout == 0,
             (int set, struct epoll_event *events, int count, int timeout, const sigset_t *mask),
             (set, events, count, timeout, mask))
WRAP_POLLING(pid_t, waitpid, options & WNOHANG, (pid_t child, int *status, int options), (child, status, options))
WRAP_POLLING(pid_t, wait4, options & WNOHANG, (pid_t child, int *status, int options, struct rusage *usage),
             (child, status, options, usage))
WRAP_POLLING(int, waitid, options & WNOHANG, (idtype_t kind, id_t child, siginfo_t *info, int options),
             (kind, child, info, options))

/* Only a semaphore that has to be waited for is worth an event. Even one that is free lets the thread be cancelled. */
static int take_if_free(sem_t *semaphore) {
    pthread_testcancel();
    int saved_errno = errno;
    int is_taken = sem_trywait(semaphore) == 0;
    errno = saved_errno;
    return is_taken;
}

#define WRAP_SEMAPHORE(name, parameters, arguments) \
    EXPORT int name parameters { \
        if (take_if_free(semaphore)) return 0; \
        RETURN_BLOCKING(#name, REAL(name) arguments); \
    }
WRAP_SEMAPHORE(sem_wait, (sem_t *semaphore), (semaphore))
WRAP_SEMAPHORE(sem_timedwait, (sem_t *semaphore, const struct timespec *until), (semaphore, until))
#if __GLIBC_PREREQ(2, 30)
WRAP_SEMAPHORE(sem_clockwait, (sem_t *semaphore, clockid_t clock, const struct timespec *until),
               (semaphore, clock, until))
#endif

EXPORT int sched_yield(void) {
    RETURN_SPINNING("sched_yield", REAL(sched_yield)());
}

EXPORT int pthread_spin_lock(pthread_spinlock_t *lock) {
    if (pthread_spin_trylock(lock) == 0) return 0;
    RETURN_SPINNING("pthread_spin_lock", REAL(pthread_spin_lock)(lock));
}

/* C++'s futures, latches and atomic waits come through here, and so do the run-time's own system calls. */
EXPORT long syscall(long number, ...) {
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < LENGTH(words); i++) words[i] = va_arg(arguments, long);
    va_end(arguments);

    __typeof__(syscall) *real = REAL(syscall);
    long operation = words[1] & FUTEX_CMD_MASK & INT32_MAX;
    if (number == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET))
        RETURN_BLOCKING("futex", real(number, words[0], words[1], words[2], words[3], words[4], words[5]));
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
