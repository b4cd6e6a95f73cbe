/* GCC's OpenMP run-time has no tool interface, so its entry points are wrapped. */
#include "openmp.h"

#include <stdbool.h>
#include <string.h>

enum { DETACHED_TASK = 1 << 13 };
typedef void body(void *);

struct region {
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
    EXPORT void name(body *function, void *data, unsigned threads, long a, long b, long c, long d, long e) { \
        __typeof__(name) *next = NEXT(__typeof__(name) *, #name, (uintptr_t)function); \
        struct region region = {function, data, tt_settings.uses_ompt ? 0 : tt_fork(threads, CALLER, HERE)}; \
        next(region.team ? run_region : function, region.team ? &region : data, threads, a, b, c, d, e); \
        tt_join(region.team); \
    }
PARALLEL_ENTRY(GOMP_parallel)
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
        struct thread *t = CONSTRUCT(subject, CALLER - 1); \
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
