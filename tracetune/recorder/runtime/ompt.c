/* LLVM's OpenMP run-time reports through the tool interface of OpenMP 5.0. Few compilers ship its header, so the
 * little that is needed is declared here. */
#include "openmp.h"

#include <stdlib.h>

enum { ON_PARALLEL_BEGIN = 3, ON_PARALLEL_END, ON_TASK_CREATE, ON_TASK_SCHEDULE, ON_IMPLICIT_TASK,
       ON_MUTEX_RELEASED = 17, ON_SYNC_REGION = 23, ON_MUTEX_ACQUIRE = 26, ON_MUTEX_ACQUIRED };
enum { BEGINS = 1, INITIAL_TASK = 1, EXPLICIT_TASK = 4, CRITICAL_MUTEX = 5, EARLY_FULFILL = 5, LATE_FULFILL };
enum { ANY_BARRIER = 1, EXPLICIT_BARRIER = 3, TASK_WAIT = 5, TASK_GROUP, REDUCTION };

typedef union { uint64_t value; void *pointer; } tool_data;
struct region { uint64_t team; uintptr_t at; };
static const uint64_t IS_TASK = 1ull << 63;

static void parallel_begin(tool_data *task, const void *frame, tool_data *parallel, unsigned threads, int flags, const void *at) {
    (void)task, (void)frame, (void)flags;
    struct region *region = parallel->pointer = malloc(sizeof *region);
    if (region) *region = (struct region){tt_fork(threads, (uintptr_t)at, 0), (uintptr_t)at - 1};
}

static void parallel_end(tool_data *parallel, tool_data *task, int flags, const void *at) {
    (void)task, (void)flags, (void)at;
    struct region *region = parallel->pointer;
    if (region) tt_join(region->team);
    free(region);
}

static void implicit_task(int endpoint, tool_data *parallel, tool_data *task, unsigned size, unsigned index, int flags) {
    (void)size, (void)index;
    if (flags & INITIAL_TASK) return;
    if (endpoint != BEGINS) {
        tt_end_team(task->value);
        return;
    }
    const struct region *region = parallel->pointer;
    task->value = region ? region->team : 0;
    if (region) tt_begin_team(region->team, region->at);
}

static void sync_region(int kind, int endpoint, tool_data *parallel, tool_data *task, const void *at) {
    (void)parallel;
    struct thread *t = tt_self;
    if (!t || !t->depth || !task || !task->value || kind == TASK_GROUP || kind == REDUCTION) return;
    if (endpoint != BEGINS) {
        if (tt_in_library(t)) tt_return(t);
        return;
    }
    enum subject subject = kind == TASK_WAIT ? TASKWAIT : kind == EXPLICIT_BARRIER || kind == ANY_BARRIER ? BARRIER : IMPLICIT_BARRIER;
    /* A worker is not told where the closing barrier is. */
    tt_call(subject, at && !tt_is_openmp((uintptr_t)at) ? (uintptr_t)at - 1 : t->parallel_at, NULL, (uintptr_t)at, 0);
}

static void mutex_acquire(int kind, unsigned hint, unsigned implementation, uint64_t lock, const void *at) {
    (void)hint, (void)implementation, (void)lock;
    if (kind == CRITICAL_MUTEX) tt_call(CRITICAL, (uintptr_t)at - 1, NULL, (uintptr_t)at, 0);
}

static void mutex_acquired(int kind, uint64_t lock, const void *at) {
    if (kind == CRITICAL_MUTEX && tt_self && tt_self->depth) tt_begin_critical(lock, (uintptr_t)at - 1);
}

static void mutex_released(int kind, uint64_t lock, const void *at) {
    (void)at;
    if (kind == CRITICAL_MUTEX) tt_end_critical(lock);
}

static void task_create(tool_data *parent, const void *frame, tool_data *task, int flags, int has_dependences, const void *at) {
    (void)parent, (void)frame, (void)has_dependences;
    if (flags & EXPLICIT_TASK) task->value = ((uintptr_t)at - 1) | IS_TASK;
}

static void task_schedule(tool_data *prior, int status, tool_data *next) {
    struct thread *t = tt_self;
    if (!t || !next || status == EARLY_FULFILL || status == LATE_FULFILL) return;
    if (t->tasks && t->resumed[t->tasks - 1] == next) {
        tt_end_task();
    } else if (next->value & IS_TASK && t->tasks < MOST_TASKS) {
        t->resumed[t->tasks] = prior;
        tt_begin_task(next->value & ~IS_TASK);
    }
}

static int initialise(void *(*look_up)(const char *), int device, tool_data *data) {
    (void)device, (void)data;
    int (*on)(int, void *) = look_up("ompt_set_callback");
    on(ON_PARALLEL_BEGIN, parallel_begin);
    on(ON_PARALLEL_END, parallel_end);
    on(ON_IMPLICIT_TASK, implicit_task);
    on(ON_SYNC_REGION, sync_region);
    on(ON_MUTEX_ACQUIRE, mutex_acquire);
    on(ON_MUTEX_ACQUIRED, mutex_acquired);
    on(ON_MUTEX_RELEASED, mutex_released);
    on(ON_TASK_CREATE, task_create);
    on(ON_TASK_SCHEDULE, task_schedule);
    return 1;
}

static void finalise(tool_data *data) { (void)data; }

EXPORT void *ompt_start_tool(unsigned version, const char *runtime) {
    (void)version, (void)runtime;
    static struct { void *initialise, *finalise; tool_data data; } tool = {initialise, finalise, {0}};
    return tt_process && tt_settings.uses_ompt ? &tool : NULL;
}
