/* GCC's OpenMP run-time has no tool interface, so its entry points are wrapped. */
#include "openmp.h"

#include <stdbool.h>
#include <string.h>

enum { DETACHED_TASK = 1 << 13 };
typedef void body(void *);

struct region {
    void *reductions; /* the run-time looks for them in the first word */
    body *function;
    void *data;
    uint64_t team;
};

/* `from` is an address in the calling library. */
#define NEXT(type, name, from) ({ static void *real; (type)tt_next(name, from, &real); })
#define CONSTRUCT(subject, at) (tt_settings.uses_ompt ? NULL : tt_call(subject, at, NULL, CALLER, HERE))

/* The closing barrier is inside the run-time, so one of our own before it takes the waiting. */
static void run_region(void *data) {
    const struct region *region = data;
    uintptr_t at = (uintptr_t)region->function;
    tt_begin_team(region->team, at);
    region->function(region->data);
    if (!NEXT(int (*)(void), "omp_get_cancellation", at)()) {
        struct thread *t = tt_call(IMPLICIT_BARRIER, at, NULL, at, 1);
        if (t) t->frames[t->depth - 1].sp = HERE - 16;
        NEXT(void (*)(void), "GOMP_barrier", at)();
        tt_return(t);
    }
    tt_end_team(region->team);
}

/* They all begin with these three arguments, and go on with at most five integers. */
#define PARALLEL_ENTRY(name) \
    EXPORT unsigned name(body *function, void *data, unsigned threads, long a, long b, long c, long d, long e) { \
        __typeof__(name) *next = NEXT(__typeof__(name) *, #name, (uintptr_t)function); \
        struct region region = {strstr(#name, "reductions") ? *(void **)data : NULL, function, data, tt_settings.uses_ompt ? 0 : tt_fork(threads, CALLER, HERE)}; \
        unsigned size = next(region.team ? run_region : function, region.team ? &region : data, threads, a, b, c, d, e); \
        tt_join(region.team); \
        return size; \
    }
PARALLEL_ENTRY(GOMP_parallel)
PARALLEL_ENTRY(GOMP_parallel_reductions)
PARALLEL_ENTRY(GOMP_parallel_sections)
PARALLEL_ENTRY(GOMP_parallel_loop_static)
PARALLEL_ENTRY(GOMP_parallel_loop_dynamic)
PARALLEL_ENTRY(GOMP_parallel_loop_guided)
PARALLEL_ENTRY(GOMP_parallel_loop_runtime)
PARALLEL_ENTRY(GOMP_parallel_loop_nonmonotonic_dynamic)
PARALLEL_ENTRY(GOMP_parallel_loop_nonmonotonic_guided)
PARALLEL_ENTRY(GOMP_parallel_loop_nonmonotonic_runtime)
PARALLEL_ENTRY(GOMP_parallel_loop_maybe_nonmonotonic_runtime)

#define WAITING_ENTRY(name, subject) \
    EXPORT void name(void) { \
        struct thread *t = CONSTRUCT(subject, tt_is_ours(CALLER) && tt_self ? tt_self->parallel_at : CALLER - 1); /* a tail call */ \
        NEXT(void (*)(void), #name, CALLER)(); \
        tt_return(t); \
    }
WAITING_ENTRY(GOMP_barrier, BARRIER)
WAITING_ENTRY(GOMP_loop_end, IMPLICIT_BARRIER)
WAITING_ENTRY(GOMP_sections_end, IMPLICIT_BARRIER)
WAITING_ENTRY(GOMP_taskwait, TASKWAIT)
WAITING_ENTRY(GOMP_taskgroup_end, TASKWAIT)

#define CRITICAL_ENTRIES(start, end, lock) \
    EXPORT void start(void *name) { \
        struct thread *t = CONSTRUCT(CRITICAL, CALLER - 1); \
        NEXT(body *, #start, CALLER)(name); \
        if (t) tt_begin_critical(lock, CALLER - 1); \
    } \
    EXPORT void end(void *name) { \
        if (!tt_settings.uses_ompt) tt_end_critical(lock); \
        NEXT(body *, #end, CALLER)(name); \
    }
CRITICAL_ENTRIES(GOMP_critical_start, GOMP_critical_end, 0)
CRITICAL_ENTRIES(GOMP_critical_name_start, GOMP_critical_name_end, (uintptr_t)name)

/* It goes in front of a task's own data, which the run-time copies. */
struct task {
    body *function;
    void (*copy)(void *, void *);
    void *data;
    long offset, size;
};

static void copy_task(void *to, void *from) {
    const struct task *task = from;
    *(struct task *)to = *task;
    if (task->copy) task->copy((char *)to + task->offset, task->data);
    else if (task->size) memcpy((char *)to + task->offset, task->data, (size_t)task->size);
}

static void run_task(void *data) {
    const struct task *task = data;
    tt_begin_task((uintptr_t)task->function);
    task->function((char *)data + task->offset);
    tt_end_task();
}

EXPORT void GOMP_task(body *function, void *data, void (*copy)(void *, void *), long size, long alignment, bool is_deferred,
                      unsigned flags, void **depend, int priority, void *detach) {
    __typeof__(GOMP_task) *next = NEXT(__typeof__(GOMP_task) *, "GOMP_task", (uintptr_t)function);
    if (!tt_self || tt_settings.uses_ompt || flags & DETACHED_TASK) {
        next(function, data, copy, size, alignment, is_deferred, flags, depend, priority, detach);
        return;
    }
    alignment = alignment < 8 ? 8 : alignment;
    struct task task = {function, copy, data, ((long)sizeof task + alignment - 1) / alignment * alignment, size};
    next(run_task, &task, copy_task, task.offset + size, alignment, is_deferred, flags, depend, priority, detach);
}

/* The run-time writes into a task loop's data, so nothing can go in front. Each loop gets a stand-in of its own. */
#define EIGHT(each, high) each(high##0) each(high##1) each(high##2) each(high##3) each(high##4) each(high##5) each(high##6) each(high##7)
#define ALL_LOOPS(each) EIGHT(each, 00) EIGHT(each, 01) EIGHT(each, 02) EIGHT(each, 03) EIGHT(each, 04) EIGHT(each, 05)
#define STAND_IN(index) static void loop_##index(void *data) { tt_begin_task((uintptr_t)loops[index]); loops[index](data); tt_end_task(); }
#define LISTED(index) loop_##index,
static body *loops[060];
ALL_LOOPS(STAND_IN)

static body *stand_in_for(body *function) {
    static body *const stand_ins[] = {ALL_LOOPS(LISTED)};
    for (size_t each = 0; tt_self && !tt_settings.uses_ompt && each < sizeof loops / sizeof *loops; each++)
        if (__sync_bool_compare_and_swap(&loops[each], NULL, function) || loops[each] == function) return stand_ins[each];
    return function;
}

#define TASK_LOOP(name) \
    EXPORT void name(body *function, void *data, void *copy, long a, long b, long c, long d, long e, long f, long g, long h) { \
        struct thread *t = CONSTRUCT(TASKWAIT, CALLER - 1); \
        NEXT(__typeof__(name) *, #name, (uintptr_t)function)(stand_in_for(function), data, copy, a, b, c, d, e, f, g, h); \
        tt_return(t); \
    }
TASK_LOOP(GOMP_taskloop)
TASK_LOOP(GOMP_taskloop_ull)
