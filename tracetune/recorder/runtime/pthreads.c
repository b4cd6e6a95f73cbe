/* Wrappers of the calls that start POSIX threads, and of those in which they wait for each other. */
#undef _FORTIFY_SOURCE
#include "runtime.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum { SMALL_STACK = 64 << 10 };

struct thread_start {
    void *(*routine)(void *);
    void *argument;
    int is_pooled;
};

static void *run_thread(void *data) {
    struct thread_start start = *(struct thread_start *)data;
    free(data);
    tt_start_thread(start.is_pooled, (uintptr_t)start.routine);
    void *result = start.routine(start.argument);
    PREVENT_TAIL_CALL(); /* A sample's stack ends at this frame. */
    return result;
}

/* Samples are taken on the thread's own stack, so a small one must grow. One that the program allocated cannot. */
static int needs_larger_stack(const pthread_attr_t *attributes) {
    void *bottom;
    size_t size;
    if (!attributes || pthread_attr_getstack(attributes, &bottom, &size) != 0) return 0;
    int is_allocated = (uintptr_t)bottom + size != 0; /* Otherwise glibc reports a stack whose top is null. */
    return size && size <= SMALL_STACK && !is_allocated;
}

EXPORT int pthread_create(pthread_t *handle, const pthread_attr_t *attributes, void *(*routine)(void *),
                          void *argument) {
    struct thread *parent = tt_self;
    int is_in_fork = parent && parent->depth && tt_top(parent)->threading == FORKS_TEAM;
    int is_pooled = tt_is_openmp(CALLER) || is_in_fork;
    struct thread *thread = is_pooled ? NULL : CALL(THREAD_CALL, "pthread_create");

    /* A thread that a library such as MPI starts for itself is not recorded. */
    int is_recorded = parent && (thread || is_pooled);
    struct thread_start *start = is_recorded ? malloc(sizeof *start) : NULL;
    if (thread && tt_hold()) {
        tt_write_callers(thread, CALLER);
        tt_release(thread);
    }
    pthread_attr_t larger;
    if (start) {
        *start = (struct thread_start){routine, argument, is_pooled};
        routine = run_thread;
        argument = start;
        if (needs_larger_stack(attributes)) {
            larger = *attributes;
            pthread_attr_setstacksize(&larger, 2 * SMALL_STACK);
            attributes = &larger;
        }
    }
    int error = REAL(pthread_create)(handle, attributes, routine, argument);
    if (error) free(start);
    tt_return(thread);
    return error;
}

/* Like REAL. Before glibc 2.34, that would give the condition variables of 2002. */
#define NEWEST(name) \
    ({ \
        static __typeof__(name) *newest; \
        if (!newest) newest = dlvsym(RTLD_NEXT, #name, "GLIBC_2.3.2"); \
        if (!newest) newest = REAL(name); \
        newest; \
    })

#define WRAP_WAITING(name, look_up, parameters, arguments) \
    EXPORT int name parameters { \
        struct thread *thread = CALL_UNLESS_FROM_OPENMP(THREAD_CALL, #name); \
        int result = look_up(name) arguments; \
        tt_return_from_wait(thread, CALLER); \
        return result; \
    }
WRAP_WAITING(pthread_join, REAL, (pthread_t handle, void **value), (handle, value))
WRAP_WAITING(pthread_barrier_wait, REAL, (pthread_barrier_t *barrier), (barrier))
WRAP_WAITING(pthread_cond_wait, NEWEST, (pthread_cond_t *condition, pthread_mutex_t *mutex), (condition, mutex))
WRAP_WAITING(pthread_cond_timedwait, NEWEST,
             (pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *until),
             (condition, mutex, until))
#if __GLIBC_PREREQ(2, 30)
WRAP_WAITING(pthread_cond_clockwait, REAL,
             (pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *until),
             (condition, mutex, clock, until))
#endif

/* Only a lock that has to be waited for is worth an event. */
#define WRAP_LOCKING(name, attempt, type) \
    EXPORT int name(type *lock) { \
        int result = attempt(lock); \
        if (result != EBUSY) return result; \
        struct thread *thread = CALL_UNLESS_FROM_OPENMP(THREAD_CALL, #name); \
        result = REAL(name)(lock); \
        tt_return_from_wait(thread, CALLER); \
        return result; \
    }
WRAP_LOCKING(pthread_mutex_lock, pthread_mutex_trylock, pthread_mutex_t)
WRAP_LOCKING(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, pthread_rwlock_t)
WRAP_LOCKING(pthread_rwlock_wrlock, pthread_rwlock_trywrlock, pthread_rwlock_t)
