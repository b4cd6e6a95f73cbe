/* Wrappers of the calls that start POSIX threads, and of those in which they wait for each other. */
#undef _FORTIFY_SOURCE
#include "runtime.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum { SMALL_STACK = 64 << 10, SLOT_BITS = 12, SLOTS = 1 << SLOT_BITS, BETWEEN_RELEASES_US = 50 };

struct thread_start {
    void *(*routine)(void *);
    void *argument;
    int is_pooled;
    int64_t number;
};

/* The number of each thread that may be joined, by its handle. A thread that loses its slot is joined unrecorded. */
static struct { pthread_t handle; int64_t number; } joinable[SLOTS];
static int64_t threads_made;

/* How many threads wait for the locks and conditions of each slot. A release is recorded only while some do. */
static struct { uint32_t waiters; uint64_t last_release; } contended[SLOTS];

static size_t slot_of(uintptr_t address) {
    return (address * FIBONACCI_HASH) >> (64 - SLOT_BITS);
}

static void *run_thread(void *data) {
    struct thread_start start = *(struct thread_start *)data;
    free(data);
    tt_start_thread(start.is_pooled, (uintptr_t)start.routine);
    if (!start.is_pooled) RECORD(THREAD, BEGIN_THREAD, AS_BEFORE, start.number);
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
    int64_t number = thread && start ? __atomic_add_fetch(&threads_made, 1, __ATOMIC_RELAXED) : 0;
    if (number) RECORD(THREAD, CREATE_THREAD, AS_BEFORE, number);
    if (start) {
        *start = (struct thread_start){routine, argument, is_pooled, number};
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
    if (!error) {
        joinable[slot_of(*handle)].handle = *handle;
        joinable[slot_of(*handle)].number = number;
    }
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

EXPORT int pthread_join(pthread_t handle, void **value) {
    struct thread *thread = CALL_UNLESS_FROM_OPENMP(THREAD_CALL, "pthread_join");
    int64_t number = joinable[slot_of(handle)].handle == handle ? joinable[slot_of(handle)].number : 0;
    int error = REAL(pthread_join)(handle, value);
    if (thread && number && !error) RECORD(THREAD, JOIN_THREAD, tt_now(), number);
    tt_return_from_wait(thread, CALLER);
    return error;
}

EXPORT int pthread_barrier_wait(pthread_barrier_t *barrier) {
    struct thread *thread = CALL_UNLESS_FROM_OPENMP(THREAD_CALL, "pthread_barrier_wait");
    int result = REAL(pthread_barrier_wait)(barrier);
    tt_return_from_wait(thread, CALLER);
    return result;
}

static void begin_waiting(struct thread *thread, const void *lock) {
    if (thread) __atomic_add_fetch(&contended[slot_of((uintptr_t)lock)].waiters, 1, __ATOMIC_RELAXED);
}

static void end_waiting(struct thread *thread, const void *lock, int error) {
    if (!thread) return;
    __atomic_sub_fetch(&contended[slot_of((uintptr_t)lock)].waiters, 1, __ATOMIC_RELAXED);
    if (!error) RECORD(ACQUIRE, POSIX_LOCK, tt_now(), (int64_t)lock);
}

/* A holder may take and release a lock thousands of times before a waiter wakes. One of those stands for the next. */
static int is_worth_recording(const void *lock) {
    __auto_type slot = &contended[slot_of((uintptr_t)lock)];
    if (!__atomic_load_n(&slot->waiters, __ATOMIC_RELAXED)) return 0;
    uint64_t now = tt_now();
    uint64_t last_release = __atomic_load_n(&slot->last_release, __ATOMIC_RELAXED);
    if (now - last_release < BETWEEN_RELEASES_US * tt_settings.ticks_per_us) return 0;
    __atomic_store_n(&slot->last_release, now, __ATOMIC_RELAXED);
    return 1;
}

#define WRAP_CONDITION(name, look_up, parameters, arguments) \
    EXPORT int name parameters { \
        struct thread *thread = CALL_UNLESS_FROM_OPENMP(THREAD_CALL, #name); \
        if (thread && is_worth_recording(mutex)) RECORD(RELEASE, POSIX_LOCK, AS_BEFORE, (int64_t)mutex); \
        begin_waiting(thread, condition); \
        int error = look_up(name) arguments; \
        end_waiting(thread, condition, error); \
        tt_return_from_wait(thread, CALLER); \
        return error; \
    }
WRAP_CONDITION(pthread_cond_wait, NEWEST, (pthread_cond_t *condition, pthread_mutex_t *mutex), (condition, mutex))
WRAP_CONDITION(pthread_cond_timedwait, NEWEST,
               (pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *until),
               (condition, mutex, until))
#if __GLIBC_PREREQ(2, 30)
WRAP_CONDITION(pthread_cond_clockwait, REAL,
               (pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *until),
               (condition, mutex, clock, until))
#endif

/* Only a lock that has to be waited for is worth an event. */
#define WRAP_LOCKING(name, attempt, type) \
    EXPORT int name(type *lock) { \
        int error = attempt(lock); \
        if (error != EBUSY) return error; \
        struct thread *thread = CALL_UNLESS_FROM_OPENMP(THREAD_CALL, #name); \
        begin_waiting(thread, lock); \
        error = REAL(name)(lock); \
        end_waiting(thread, lock, error); \
        tt_return_from_wait(thread, CALLER); \
        return error; \
    }
WRAP_LOCKING(pthread_mutex_lock, pthread_mutex_trylock, pthread_mutex_t)
WRAP_LOCKING(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, pthread_rwlock_t)
WRAP_LOCKING(pthread_rwlock_wrlock, pthread_rwlock_trywrlock, pthread_rwlock_t)

#define WRAP_RELEASING(name, look_up, type) \
    EXPORT int name(type *lock) { \
        if (!is_worth_recording(lock)) return look_up(name)(lock); \
        struct thread *thread = CALL_UNLESS_FROM_OPENMP(THREAD_CALL, #name); \
        if (thread) RECORD(RELEASE, POSIX_LOCK, AS_BEFORE, (int64_t)lock); \
        int error = look_up(name)(lock); \
        tt_return(thread); \
        return error; \
    }
WRAP_RELEASING(pthread_mutex_unlock, REAL, pthread_mutex_t)
WRAP_RELEASING(pthread_rwlock_unlock, REAL, pthread_rwlock_t)
WRAP_RELEASING(pthread_cond_signal, NEWEST, pthread_cond_t)
WRAP_RELEASING(pthread_cond_broadcast, NEWEST, pthread_cond_t)
