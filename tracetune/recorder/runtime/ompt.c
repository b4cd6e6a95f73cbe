/* LLVM's OpenMP run-time reports its events through OMPT, the tool interface of OpenMP 5.0.
 * Few compilers ship its header, so the little that we need of it is declared here. */
#include "openmp.h"

#include <stdlib.h>

#define UNUSED __attribute__((unused))

enum callback {
    ON_PARALLEL_BEGIN = 3,
    ON_PARALLEL_END = 4,
    ON_TASK_CREATE = 5,
    ON_TASK_SCHEDULE = 6,
    ON_IMPLICIT_TASK = 7,
    ON_MUTEX_RELEASED = 17,
    ON_WORK = 20,
    ON_MASKED = 21,
    ON_SYNC_REGION = 23,
    ON_MUTEX_ACQUIRE = 26,
    ON_MUTEX_ACQUIRED = 27,
};
enum endpoint { BEGINS = 1 };
enum task_flag { INITIAL_TASK = 1, EXPLICIT_TASK = 4 };
enum task_status { EARLY_FULFILL = 5, LATE_FULFILL = 6 };
enum mutex_kind { CRITICAL_MUTEX = 5, ORDERED_MUTEX = 7 };
enum work_kind { ANY_LOOP = 1, WORK_SECTIONS = 2, SINGLE_EXECUTOR = 3, FIRST_SCHEDULED_LOOP = 10 };
enum sync_kind { ANY_BARRIER = 1, EXPLICIT_BARRIER = 3, TASK_WAIT = 5, TASK_GROUP = 6, REDUCTION = 7 };

/* The run-time keeps one of these for us with each parallel region and each task. A region's points to a struct region.
 * An implicit task's is the number of its team, and an explicit task's is its address with the bit IS_EXPLICIT. */
typedef union {
    uint64_t value;
    void *pointer;
} tool_data;
static const uint64_t IS_EXPLICIT = 1ull << 63;

struct region {
    uint64_t team;
    uintptr_t address;
};

/* A callback's `caller` is a return address, which may already belong to the next line of the source. */
static uintptr_t call_address(const void *caller) {
    return (uintptr_t)caller - 1;
}

static int is_in_program(const void *caller) {
    return caller && !tt_is_openmp((uintptr_t)caller) && !tt_is_ours((uintptr_t)caller);
}

static void parallel_begin(UNUSED tool_data *task, UNUSED const void *frame, tool_data *parallel, unsigned threads,
                           UNUSED int flags, const void *caller) {
    struct region *region = malloc(sizeof *region);
    parallel->pointer = region;
    if (!region) return;
    region->team = tt_fork(threads, (uintptr_t)caller, 0);
    region->address = call_address(caller);
}

static void parallel_end(tool_data *parallel, UNUSED tool_data *task, UNUSED int flags, UNUSED const void *caller) {
    struct region *region = parallel->pointer;
    if (region) tt_join(region->team);
    free(region);
}

static void implicit_task(int endpoint, tool_data *parallel, tool_data *task, UNUSED unsigned team_size,
                          UNUSED unsigned index, int flags) {
    if (flags & INITIAL_TASK) return;
    if (endpoint != BEGINS) {
        tt_end_team(task->value);
        return;
    }
    const struct region *region = parallel->pointer;
    task->value = region ? region->team : 0;
    if (region) tt_begin_team(region->team, region->address);
}

static enum subject subject_of_sync(int kind) {
    if (kind == TASK_WAIT) return TASKWAIT;
    if (kind == EXPLICIT_BARRIER || kind == ANY_BARRIER) return BARRIER;
    return IMPLICIT_BARRIER;
}

static void sync_region(int kind, int endpoint, UNUSED tool_data *parallel, tool_data *task, const void *caller) {
    struct thread *thread = tt_self;
    int is_recorded = thread && thread->depth && task && task->value;
    if (!is_recorded || kind == TASK_GROUP || kind == REDUCTION) return;
    if (endpoint != BEGINS) {
        if (tt_in_library(thread)) tt_return(thread);
        return;
    }
    if (kind != TASK_WAIT) tt_end_construct();
    /* A worker is not told where the closing barrier is. */
    uintptr_t address = is_in_program(caller) ? call_address(caller) : thread->parallel_address;
    tt_call(subject_of_sync(kind), address, NULL, (uintptr_t)caller, 0);
}

static void report_construct(enum subject subject, int endpoint, const void *caller) {
    if (endpoint != BEGINS) tt_end_construct();
    else if (is_in_program(caller)) tt_begin_construct(subject, call_address(caller), (uintptr_t)caller, HERE);
}

static void work(int kind, int endpoint, UNUSED tool_data *parallel, UNUSED tool_data *task, UNUSED uint64_t count,
                 const void *caller) {
    if (kind == ANY_LOOP || kind >= FIRST_SCHEDULED_LOOP) report_construct(LOOP, endpoint, caller);
    if (kind == WORK_SECTIONS) report_construct(SECTIONS, endpoint, caller);
    if (kind == SINGLE_EXECUTOR) report_construct(SINGLE, endpoint, caller);
}

static void masked(int endpoint, UNUSED tool_data *parallel, UNUSED tool_data *task, const void *caller) {
    report_construct(MASTER, endpoint, caller);
}

static void mutex_acquire(int kind, UNUSED unsigned hint, UNUSED unsigned implementation, UNUSED uint64_t lock,
                          const void *caller) {
    if (kind == CRITICAL_MUTEX) tt_call(CRITICAL, call_address(caller), NULL, (uintptr_t)caller, 0);
    if (kind == ORDERED_MUTEX) tt_call(ORDERED, call_address(caller), NULL, (uintptr_t)caller, 0);
}

static void mutex_acquired(int kind, uint64_t lock, const void *caller) {
    if (!tt_self || !tt_self->depth) return;
    if (kind == CRITICAL_MUTEX) tt_begin_critical(CRITICAL_BODY, lock, call_address(caller));
    if (kind == ORDERED_MUTEX) tt_begin_critical(ORDERED_BODY, lock, call_address(caller));
}

static void mutex_released(int kind, uint64_t lock, UNUSED const void *caller) {
    if (kind == CRITICAL_MUTEX || kind == ORDERED_MUTEX) tt_end_critical(lock);
}

static void task_create(UNUSED tool_data *parent, UNUSED const void *frame, tool_data *task, int flags,
                        UNUSED int has_dependences, const void *caller) {
    if (flags & EXPLICIT_TASK) task->value = call_address(caller) | IS_EXPLICIT;
}

/* A switch back to the task that was suspended last ends the running one. Any other switch begins one. */
static void task_schedule(tool_data *prior, int status, tool_data *next) {
    struct thread *thread = tt_self;
    if (!thread || !next || status == EARLY_FULFILL || status == LATE_FULFILL) return;
    int depth = thread->task_depth;
    if (depth && thread->suspended_tasks[depth - 1] == next) {
        tt_end_task();
    } else if ((next->value & IS_EXPLICIT) && depth < MOST_TASKS) {
        thread->suspended_tasks[depth] = prior;
        tt_begin_task(next->value & ~IS_EXPLICIT);
    }
}

static int initialise(void *(*look_up)(const char *), UNUSED int device, UNUSED tool_data *data) {
    int (*set_callback)(int, void *) = look_up("ompt_set_callback");
    set_callback(ON_PARALLEL_BEGIN, parallel_begin);
    set_callback(ON_PARALLEL_END, parallel_end);
    set_callback(ON_IMPLICIT_TASK, implicit_task);
    set_callback(ON_WORK, work);
    set_callback(ON_MASKED, masked);
    set_callback(ON_SYNC_REGION, sync_region);
    set_callback(ON_MUTEX_ACQUIRE, mutex_acquire);
    set_callback(ON_MUTEX_ACQUIRED, mutex_acquired);
    set_callback(ON_MUTEX_RELEASED, mutex_released);
    set_callback(ON_TASK_CREATE, task_create);
    set_callback(ON_TASK_SCHEDULE, task_schedule);
    return 1;
}

static void finalise(UNUSED tool_data *data) {}

EXPORT void *ompt_start_tool(UNUSED unsigned version, UNUSED const char *runtime) {
    static struct {
        void *initialise;
        void *finalise;
        tool_data data;
    } tool = {initialise, finalise, {0}};
    return tt_process ? &tool : NULL;
}
