/* GCC's OpenMP run-time has no tool interface, so its entry points are wrapped.
 * LLVM's run-time has these entry points too. There the wrappers only pass the call on, and ompt.c records it. */
#include "openmp.h"

#include <stdbool.h>
#include <string.h>

enum { DETACHED_TASK = 1 << 13 };

/* The compiler turns the body of a construct into such a function. */
typedef void outlined(void *data);

/* The run-time's own function of this name. `from` is an address in the module that calls it. */
#define NEXT(type, name, from) \
    ({ \
        static void *real; \
        (type)tt_next(name, from, &real); \
    })
#define CALL_CONSTRUCT(subject, address) (tt_settings.uses_ompt ? NULL : tt_call(subject, address, NULL, CALLER, HERE))
/* The return address may already belong to the next line of the source. The byte before it is part of the call. */
#define CALL_ADDRESS (CALLER - 1)

struct region {
    void *reductions; /* The run-time looks for them in the data's first word. */
    outlined *body;
    void *data;
    uint64_t team;
};

static void run_region(void *data) {
    const struct region *region = data;
    uintptr_t address = (uintptr_t)region->body;
    tt_begin_team(region->team, address);
    region->body(region->data);

    /* The closing barrier is hidden inside the run-time, so we add one before it, which takes all the waiting.
     * In a region that may be cancelled, not every thread would reach it. */
    if (!NEXT(int (*)(void), "omp_get_cancellation", address)()) {
        /* With an `sp` of 1, no open frame is taken to have ended. The true place is filled in afterwards. */
        struct thread *thread = tt_call(IMPLICIT_BARRIER, address, NULL, address, 1);
        if (thread) tt_top(thread)->sp = HERE - 16;
        NEXT(void (*)(void), "GOMP_barrier", address)();
        tt_return(thread);
    }
    tt_end_team(region->team);
}

/* They all begin with the same three parameters, and go on with at most five integers, which are only passed on. */
#define WRAP_PARALLEL(name, has_reductions) \
    EXPORT unsigned name(outlined *body, void *data, unsigned threads, long a, long b, long c, long d, long e) { \
        __typeof__(name) *next = NEXT(__typeof__(name) *, #name, (uintptr_t)body); \
        struct region region = {.body = body, .data = data}; \
        if (has_reductions) region.reductions = *(void **)data; \
        if (!tt_settings.uses_ompt) region.team = tt_fork(threads, CALLER, HERE); \
        if (region.team) { \
            body = run_region; \
            data = &region; \
        } \
        unsigned team_size = next(body, data, threads, a, b, c, d, e); \
        tt_join(region.team); \
        return team_size; \
    }
WRAP_PARALLEL(GOMP_parallel, false)
WRAP_PARALLEL(GOMP_parallel_reductions, true)
WRAP_PARALLEL(GOMP_parallel_sections, false)
WRAP_PARALLEL(GOMP_parallel_loop_static, false)
WRAP_PARALLEL(GOMP_parallel_loop_dynamic, false)
WRAP_PARALLEL(GOMP_parallel_loop_guided, false)
WRAP_PARALLEL(GOMP_parallel_loop_runtime, false)
WRAP_PARALLEL(GOMP_parallel_loop_nonmonotonic_dynamic, false)
WRAP_PARALLEL(GOMP_parallel_loop_nonmonotonic_guided, false)
WRAP_PARALLEL(GOMP_parallel_loop_nonmonotonic_runtime, false)
WRAP_PARALLEL(GOMP_parallel_loop_maybe_nonmonotonic_runtime, false)

/* A body that ends in a tail call seems to call from run_region. The parallel region's address must do then. */
#define WRAP_WAITING(name, subject) \
    EXPORT void name(void) { \
        int is_tail_call = tt_is_ours(CALLER) && tt_self; \
        uintptr_t address = is_tail_call ? tt_self->parallel_address : CALL_ADDRESS; \
        struct thread *thread = CALL_CONSTRUCT(subject, address); \
        NEXT(void (*)(void), #name, CALLER)(); \
        tt_return(thread); \
    }
WRAP_WAITING(GOMP_barrier, BARRIER)
WRAP_WAITING(GOMP_loop_end, IMPLICIT_BARRIER)
WRAP_WAITING(GOMP_sections_end, IMPLICIT_BARRIER)
WRAP_WAITING(GOMP_taskwait, TASKWAIT)
WRAP_WAITING(GOMP_taskgroup_end, TASKWAIT)

/* The unnamed critical section's functions have no parameter, and ignore the one that is passed on. */
#define WRAP_CRITICAL(start, end, lock) \
    EXPORT void start(void *name) { \
        struct thread *thread = CALL_CONSTRUCT(CRITICAL, CALL_ADDRESS); \
        NEXT(void (*)(void *), #start, CALLER)(name); \
        if (thread) tt_begin_critical(lock, CALL_ADDRESS); \
    } \
    EXPORT void end(void *name) { \
        if (!tt_settings.uses_ompt) tt_end_critical(lock); \
        NEXT(void (*)(void *), #end, CALLER)(name); \
    }
WRAP_CRITICAL(GOMP_critical_start, GOMP_critical_end, 0)
WRAP_CRITICAL(GOMP_critical_name_start, GOMP_critical_name_end, (uintptr_t)name)

/* This goes in front of a task's own data, and the run-time copies both. */
struct task {
    outlined *body;
    void (*copy)(void *to, void *from);
    void *data;
    long data_offset;
    long data_size;
};

static void copy_task(void *to, void *from) {
    const struct task *task = from;
    *(struct task *)to = *task;
    char *data = (char *)to + task->data_offset;
    if (task->copy) task->copy(data, task->data);
    else if (task->data_size) memcpy(data, task->data, (size_t)task->data_size);
}

static void run_task(void *copied) {
    const struct task *task = copied;
    tt_begin_task((uintptr_t)task->body);
    task->body((char *)copied + task->data_offset);
    tt_end_task();
}

EXPORT void GOMP_task(outlined *body, void *data, void (*copy)(void *, void *), long size, long alignment,
                      bool is_deferred, unsigned flags, void **depend, int priority, void *detach) {
    __typeof__(GOMP_task) *next = NEXT(__typeof__(GOMP_task) *, "GOMP_task", (uintptr_t)body);
    if (!tt_self || tt_settings.uses_ompt || (flags & DETACHED_TASK)) {
        next(body, data, copy, size, alignment, is_deferred, flags, depend, priority, detach);
        return;
    }
    if (alignment < 8) alignment = 8;
    long offset = ((long)sizeof(struct task) + alignment - 1) / alignment * alignment;
    struct task task = {body, copy, data, offset, size};
    next(run_task, &task, copy_task, offset + size, alignment, is_deferred, flags, depend, priority, detach);
}

/* The run-time writes into a task loop's data, so nothing can go in front of that. Instead, each loop is given one of
 * 48 stand-in functions, which knows its body by its own number. The tasks of further loops are not recorded. */
enum { STAND_INS = 48 };
static outlined *loop_bodies[STAND_INS];

/* Pastes together the octal numbers from 000 to 057. */
#define FOR_EIGHT(apply, high) \
    apply(high##0) apply(high##1) apply(high##2) apply(high##3) \
    apply(high##4) apply(high##5) apply(high##6) apply(high##7)
#define FOR_ALL_STAND_INS(apply) \
    FOR_EIGHT(apply, 00) FOR_EIGHT(apply, 01) FOR_EIGHT(apply, 02) \
    FOR_EIGHT(apply, 03) FOR_EIGHT(apply, 04) FOR_EIGHT(apply, 05)

#define DEFINE_STAND_IN(number) \
    static void stand_in_##number(void *data) { \
        tt_begin_task((uintptr_t)loop_bodies[number]); \
        loop_bodies[number](data); \
        tt_end_task(); \
    }
FOR_ALL_STAND_INS(DEFINE_STAND_IN)

#define LIST_STAND_IN(number) stand_in_##number,
static outlined *const stand_ins[STAND_INS] = {FOR_ALL_STAND_INS(LIST_STAND_IN)};

static outlined *stand_in_for(outlined *body) {
    if (!tt_self || tt_settings.uses_ompt) return body;
    for (int number = 0; number < STAND_INS; number++) {
        int was_free = __sync_bool_compare_and_swap(&loop_bodies[number], NULL, body);
        if (was_free || loop_bodies[number] == body) return stand_ins[number];
    }
    return body;
}

#define WRAP_TASK_LOOP(name) \
    EXPORT void name(outlined *body, void *data, void *copy, long a, long b, long c, long d, long e, long f, long g, \
                     long h) { \
        struct thread *thread = CALL_CONSTRUCT(TASKWAIT, CALL_ADDRESS); \
        __typeof__(name) *next = NEXT(__typeof__(name) *, #name, (uintptr_t)body); \
        next(stand_in_for(body), data, copy, a, b, c, d, e, f, g, h); \
        tt_return(thread); \
    }
WRAP_TASK_LOOP(GOMP_taskloop)
WRAP_TASK_LOOP(GOMP_taskloop_ull)
