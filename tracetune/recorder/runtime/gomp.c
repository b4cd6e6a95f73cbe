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
/* In each wrapper, `next` is that function. */
#define IS_GCCS (!tt_is_llvm_openmp((uintptr_t)next))
#define CALL_CONSTRUCT(subject, address) (IS_GCCS ? tt_call(subject, address, NULL, CALLER, HERE) : NULL)
/* The return address may already belong to the next line of the source. The byte before it is part of the call.
 * A body that ends in a tail call seems to call from our own code. The parallel region's address must do then. */
#define CALL_ADDRESS (tt_is_ours(CALLER) && tt_self ? tt_self->parallel_address : CALLER - 1)

struct region {
    void *reductions; /* The run-time looks for them in the data's first word. */
    outlined *body;
    void *data;
    uint64_t team;
    enum subject construct; /* LOOP or SECTIONS if the run-time has begun that together with the region. */
};

static void run_region(void *data) {
    const struct region *region = data;
    uintptr_t address = (uintptr_t)region->body;
    tt_begin_team(region->team, address);
    if (region->construct != PARALLEL) tt_begin_construct(region->construct, address, 0, 0);
    region->body(region->data);
    tt_end_construct();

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
#define WRAP_PARALLEL(name, subject, has_reductions) \
    EXPORT unsigned name(outlined *body, void *data, unsigned threads, long a, long b, long c, long d, long e) { \
        __typeof__(name) *next = NEXT(__typeof__(name) *, #name, (uintptr_t)body); \
        struct region region = {.body = body, .data = data, .construct = subject}; \
        if (has_reductions) region.reductions = *(void **)data; \
        if (IS_GCCS) region.team = tt_fork(threads, CALLER, HERE); \
        if (region.team) { \
            body = run_region; \
            data = &region; \
        } \
        unsigned team_size = next(body, data, threads, a, b, c, d, e); \
        tt_join(region.team); \
        return team_size; \
    }
WRAP_PARALLEL(GOMP_parallel, PARALLEL, false)
WRAP_PARALLEL(GOMP_parallel_reductions, PARALLEL, true)
WRAP_PARALLEL(GOMP_parallel_sections, SECTIONS, false)
WRAP_PARALLEL(GOMP_parallel_loop_static, LOOP, false)
WRAP_PARALLEL(GOMP_parallel_loop_dynamic, LOOP, false)
WRAP_PARALLEL(GOMP_parallel_loop_guided, LOOP, false)
WRAP_PARALLEL(GOMP_parallel_loop_runtime, LOOP, false)
WRAP_PARALLEL(GOMP_parallel_loop_nonmonotonic_dynamic, LOOP, false)
WRAP_PARALLEL(GOMP_parallel_loop_nonmonotonic_guided, LOOP, false)
WRAP_PARALLEL(GOMP_parallel_loop_nonmonotonic_runtime, LOOP, false)
WRAP_PARALLEL(GOMP_parallel_loop_maybe_nonmonotonic_runtime, LOOP, false)

/* The other entry points have at most ten parameters, all integers or pointers. `before` and `after` are statements,
 * which run only with GCC's run-time. `after` may use `result`, and both may use `thread`. */
#define WRAP(name, before, after) \
    EXPORT long name(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) { \
        __typeof__(name) *next = NEXT(__typeof__(name) *, #name, CALL_ADDRESS); \
        if (!IS_GCCS) return next(a, b, c, d, e, f, g, h, i, j); \
        __attribute__((unused)) struct thread *thread = NULL; \
        before; \
        long result = next(a, b, c, d, e, f, g, h, i, j); \
        after; \
        return result; \
    }
#define NOTHING
#define BEGIN_WAIT(subject) thread = tt_call(subject, CALL_ADDRESS, NULL, CALLER, HERE)
#define BEGIN_CONSTRUCT(subject) tt_begin_construct(subject, CALL_ADDRESS, CALLER, HERE)

#define WRAP_BARRIER(name, subject) WRAP(name, tt_end_construct(); BEGIN_WAIT(subject), tt_return(thread))
WRAP_BARRIER(GOMP_barrier, BARRIER)
WRAP_BARRIER(GOMP_barrier_cancel, BARRIER)
WRAP_BARRIER(GOMP_loop_end, IMPLICIT_BARRIER)
WRAP_BARRIER(GOMP_loop_end_cancel, IMPLICIT_BARRIER)
WRAP_BARRIER(GOMP_sections_end, IMPLICIT_BARRIER)
WRAP_BARRIER(GOMP_sections_end_cancel, IMPLICIT_BARRIER)
WRAP(GOMP_loop_end_nowait, tt_end_construct(), NOTHING)
WRAP(GOMP_sections_end_nowait, tt_end_construct(), NOTHING)

WRAP(GOMP_taskwait, BEGIN_WAIT(TASKWAIT), tt_return(thread))
WRAP(GOMP_taskwait_depend, BEGIN_WAIT(TASKWAIT), tt_return(thread))
WRAP(GOMP_taskgroup_end, BEGIN_WAIT(TASKWAIT), tt_return(thread))

/* GCC calls its run-time for every loop except one with a static schedule. The second form is for unsigned counters. */
#define WRAP_LOOP(start) \
    WRAP(GOMP_loop_##start, BEGIN_CONSTRUCT(LOOP), NOTHING) \
    WRAP(GOMP_loop_ull_##start, BEGIN_CONSTRUCT(LOOP), NOTHING)
#define WRAP_SCHEDULES(kind) \
    WRAP_LOOP(kind##start) \
    WRAP_LOOP(kind##static_start) \
    WRAP_LOOP(kind##dynamic_start) \
    WRAP_LOOP(kind##guided_start) \
    WRAP_LOOP(kind##runtime_start)
WRAP_SCHEDULES()
WRAP_SCHEDULES(ordered_)
WRAP_SCHEDULES(doacross_)
WRAP_LOOP(nonmonotonic_dynamic_start)
WRAP_LOOP(nonmonotonic_guided_start)
WRAP_LOOP(nonmonotonic_runtime_start)
WRAP_LOOP(maybe_nonmonotonic_runtime_start)
WRAP(GOMP_sections_start, BEGIN_CONSTRUCT(SECTIONS), NOTHING)
WRAP(GOMP_sections2_start, BEGIN_CONSTRUCT(SECTIONS), NOTHING)

/* With copyprivate, the other threads wait in the call that begins the block, which gives them a pointer. */
WRAP(GOMP_single_start, tt_end_construct(), if ((uint8_t)result) BEGIN_CONSTRUCT(SINGLE))
WRAP(GOMP_single_copy_start, tt_end_construct(); uint64_t began = tt_now(),
     if (result) tt_return(tt_call_since(began, IMPLICIT_BARRIER, CALL_ADDRESS, NULL, CALLER, HERE));
     else BEGIN_CONSTRUCT(SINGLE))
WRAP_BARRIER(GOMP_single_copy_end, IMPLICIT_BARRIER)

/* The unnamed critical section's functions have no parameter. A team's ordered blocks are like one more lock. */
#define WRAP_CRITICAL(start, end, subject, lock) \
    WRAP(start, BEGIN_WAIT(subject), if (thread) tt_begin_critical(subject##_BODY, (uintptr_t)(lock), CALL_ADDRESS)) \
    WRAP(end, tt_end_critical((uintptr_t)(lock)), NOTHING)
WRAP_CRITICAL(GOMP_critical_start, GOMP_critical_end, CRITICAL, 0)
WRAP_CRITICAL(GOMP_critical_name_start, GOMP_critical_name_end, CRITICAL, a)
WRAP_CRITICAL(GOMP_ordered_start, GOMP_ordered_end, ORDERED, tt_self ? tt_self->parallel_address : 0)

/* These may wait for a thread's turn too, but mostly return at once. So only a long call is recorded, afterwards. */
static void record_if_long(uint64_t began, uintptr_t address, uintptr_t caller, uintptr_t sp) {
    enum { LONGEST_UNRECORDED_US = 2 };
    if (tt_now() - began < LONGEST_UNRECORDED_US * tt_settings.ticks_per_us) return;
    if (tt_self && tt_self->ordered_address) address = tt_self->ordered_address; /* That has the better line. */
    tt_return(tt_call_since(began, ORDERED, address, NULL, caller, sp));
}

#define WRAP_TURN(name) WRAP(name, uint64_t began = tt_now(), record_if_long(began, CALL_ADDRESS, CALLER, HERE))
#define WRAP_ORDERED_NEXT(schedule) \
    WRAP_TURN(GOMP_loop_ordered_##schedule##_next) \
    WRAP_TURN(GOMP_loop_ull_ordered_##schedule##_next)
WRAP_ORDERED_NEXT(static)
WRAP_ORDERED_NEXT(dynamic)
WRAP_ORDERED_NEXT(guided)
WRAP_ORDERED_NEXT(runtime)
WRAP_TURN(GOMP_doacross_wait)
WRAP_TURN(GOMP_doacross_ull_wait)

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
    if (!tt_self || !IS_GCCS || (flags & DETACHED_TASK)) {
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
    if (!tt_self) return body;
    for (int number = 0; number < STAND_INS; number++) {
        int was_free = __sync_bool_compare_and_swap(&loop_bodies[number], NULL, body);
        if (was_free || loop_bodies[number] == body) return stand_ins[number];
    }
    return body;
}

#define WRAP_TASK_LOOP(name) \
    EXPORT void name(outlined *body, void *data, void *copy, long a, long b, long c, long d, long e, long f, long g, \
                     long h) { \
        __typeof__(name) *next = NEXT(__typeof__(name) *, #name, (uintptr_t)body); \
        struct thread *thread = CALL_CONSTRUCT(TASKWAIT, CALL_ADDRESS); \
        next(IS_GCCS ? stand_in_for(body) : body, data, copy, a, b, c, d, e, f, g, h); \
        tt_return(thread); \
    }
WRAP_TASK_LOOP(GOMP_taskloop)
WRAP_TASK_LOOP(GOMP_taskloop_ull)
