/* Records teams, tasks and critical sections, and wraps the lock functions, which both run-times have alike. */
#include "openmp.h"

static uint64_t team_count;

static void set_threading(struct thread *thread, enum threading threading, uint64_t number) {
    tt_top(thread)->threading = (uint8_t)threading;
    tt_top(thread)->number = number;
}

static void push_body(struct thread *thread, enum subject subject, uintptr_t address, uint64_t number) {
    uint64_t now = tt_now();
    uint32_t id = tt_identify(thread, subject, address, NULL)->id;
    tt_push(thread, BODY, id, tt_enclosing_sp(thread), now);
    set_threading(thread, subject == PARALLEL ? RUNS_IN_TEAM : RUNS_TASK, number);
    if (tt_process->sampling_hz) tt_show_successor(thread, tt_site_of_body(thread, address));
}

uint64_t tt_fork(unsigned threads, uintptr_t caller, uintptr_t sp) {
    if (!tt_call(FUNCTION, 0, NULL, caller, sp)) return 0;
    uint64_t team = __atomic_add_fetch(&team_count, 1, __ATOMIC_RELAXED);
    struct thread *thread = tt_hold();
    tt_record(thread, FORK, threads, tt_now());
    set_threading(thread, FORKS_TEAM, team);
    tt_release(thread);
    return team;
}

void tt_join(uint64_t team) {
    if (!team) return;
    struct thread *thread = tt_hold();
    if (!thread) return;
    tt_record(thread, JOIN, 0, tt_now());
    tt_data(thread, (int64_t)team);
    if (thread->depth) set_threading(thread, NO_THREADING, 0);
    tt_leave_call(thread);
    tt_release(thread);
}

void tt_begin_team(uint64_t team, uintptr_t address) {
    if (!team) return;
    struct thread *thread = tt_hold();
    if (!thread) return;
    if (tt_now() >= thread->next_reading) tt_read_counters(thread);
    tt_record(thread, TEAM_BEGIN, 0, tt_now());
    tt_data(thread, (int64_t)team);
    push_body(thread, PARALLEL, address, team);
    thread->parallel_address = address;
    tt_release(thread);
}

void tt_end_team(uint64_t team) {
    if (!team) return;
    struct thread *thread = tt_hold();
    if (!thread) return;
    tt_pop_layer(thread, BODY, tt_now());
    tt_record(thread, TEAM_END, 0, AS_BEFORE);
    tt_data(thread, (int64_t)team);
    tt_release(thread);
}

/* Tasks nest on the thread that runs them, so their depth serves as their id. */
void tt_begin_task(uintptr_t address) {
    struct thread *thread = tt_hold();
    if (!thread) return;
    thread->task_depth++;
    tt_record(thread, TASK, (uint32_t)thread->task_depth, tt_now());
    push_body(thread, TASK_BODY, address, (uint64_t)thread->task_depth);
    tt_release(thread);
}

void tt_end_task(void) {
    struct thread *thread = tt_hold();
    if (!thread) return;
    tt_pop_layer(thread, BODY, tt_now());
    thread->task_depth--;
    tt_record(thread, TASK, (uint32_t)thread->task_depth, AS_BEFORE);
    tt_release(thread);
}

static uint32_t sampled_frames_below(const struct thread *thread, uint32_t depth) {
    uint32_t count = 0;
    while (count < depth && thread->frames[depth - 1 - count].layer == SAMPLED) count++;
    return count;
}

static void pop_construct(struct thread *thread) {
    uint32_t depth = thread->depth;
    while (depth && thread->frames[depth - 1].layer != CONSTRUCT && thread->frames[depth - 1].layer != BODY) depth--;
    if (!depth || thread->frames[depth - 1].layer != CONSTRUCT) return;
    tt_pop_to(thread, depth - 1, tt_now_with_counters(thread));
    thread->last_site = NULL;
}

void tt_begin_construct(enum subject subject, uintptr_t address, uintptr_t caller, uintptr_t sp) {
    struct thread *thread = tt_self;
    if (!thread || tt_in_library(thread) || !tt_hold()) return;
    pop_construct(thread);
    thread->ordered_address = 0;
    tt_advance(thread, tt_now_with_counters(thread));
    uint32_t callers = 0;
    if (tt_process->sampling_hz && caller) callers = tt_show_callers(thread, caller, sp);
    if (!caller) tt_pop_to(thread, thread->depth - sampled_frames_below(thread, thread->depth), AS_BEFORE);
    /* What is inlined in the innermost caller is shown inside the construct. */
    if (callers && tt_top(thread)->layer == SAMPLED) tt_move_top(thread, 0);
    tt_push(thread, CONSTRUCT, tt_identify(thread, subject, address, NULL)->id, tt_enclosing_sp(thread), AS_BEFORE);
    tt_top(thread)->callers_below = (uint16_t)callers;
    if (tt_process->sampling_hz) tt_show_successor(thread, tt_site_of_body(thread, address));
    tt_release(thread);
}

void tt_end_construct(void) {
    struct thread *thread = tt_self;
    if (!thread || tt_in_library(thread) || !tt_hold()) return;
    pop_construct(thread);
    tt_release(thread);
}

/* Returns how many of a sample's outermost functions are shown below this depth. */
static uint32_t callers_below(const struct thread *thread, uint32_t depth) {
    uint32_t count = sampled_frames_below(thread, depth);
    if (count == depth) return count;
    const struct frame *base = &thread->frames[depth - 1 - count];
    if (base->layer != MARKED && base->layer != CONSTRUCT) return count;
    int repeats_caller = count && base->callers_below;
    return base->callers_below + count - (uint32_t)repeats_caller;
}

void tt_begin_critical(enum subject body, uintptr_t lock, uintptr_t address) {
    struct thread *thread = tt_hold();
    if (!thread) return;
    tt_record(thread, ACQUIRE, OPENMP_LOCK, tt_now());
    tt_data(thread, (int64_t)lock);
    if (body == ORDERED_BODY) thread->ordered_address = address;

    /* The frame of the waiting stays open around the body, as Score-P has it. So it must outlive its call. */
    tt_top(thread)->sp = thread->depth > 1 ? thread->frames[thread->depth - 2].sp : UINTPTR_MAX;
    uint32_t callers = callers_below(thread, thread->depth - 1);
    uint32_t id = tt_identify(thread, body, address, NULL)->id;
    tt_push(thread, MARKED, id, tt_enclosing_sp(thread), AS_BEFORE);
    tt_top(thread)->callers_below = (uint16_t)callers;
    tt_release(thread);
}

void tt_end_critical(uintptr_t lock) {
    struct thread *thread = tt_self;
    if (!thread || tt_in_library(thread) || !tt_hold()) return;
    tt_pop_layer(thread, MARKED, tt_now());
    tt_record(thread, RELEASE, OPENMP_LOCK, AS_BEFORE);
    tt_data(thread, (int64_t)lock);
    tt_release(thread);
    tt_return(thread);
}

enum lock_action { KEEPS, ACQUIRES, TRIES, RELEASES };

#define WRAP_LOCK(symbol, region, action) \
    EXPORT int symbol(void *lock) { \
        static void *real; \
        struct thread *thread = CALL(LOCK_CALL, region); \
        if (thread && action == RELEASES) RECORD(RELEASE, OPENMP_LOCK, AS_BEFORE, (int64_t)lock); \
        int (*function)(void *) = tt_next(#symbol, CALLER, &real); \
        int result = function(lock); \
        int has_acquired = action == ACQUIRES || (action == TRIES && result); \
        if (thread && has_acquired) RECORD(ACQUIRE, OPENMP_LOCK, tt_now(), (int64_t)lock); \
        tt_return(thread); \
        return result; \
    }
#define WRAP_IN_C_AND_FORTRAN(name, action) \
    WRAP_LOCK(name, #name, action) \
    WRAP_LOCK(name##_, #name, action)
WRAP_IN_C_AND_FORTRAN(omp_init_lock, KEEPS)
WRAP_IN_C_AND_FORTRAN(omp_destroy_lock, KEEPS)
WRAP_IN_C_AND_FORTRAN(omp_set_lock, ACQUIRES)
WRAP_IN_C_AND_FORTRAN(omp_test_lock, TRIES)
WRAP_IN_C_AND_FORTRAN(omp_unset_lock, RELEASES)
WRAP_IN_C_AND_FORTRAN(omp_set_nest_lock, ACQUIRES)
WRAP_IN_C_AND_FORTRAN(omp_unset_nest_lock, RELEASES)
