/* Teams, tasks and critical sections, and the lock functions, which both run-times share. */
#include "openmp.h"

static uint64_t teams;

static void push_body(struct thread *t, enum subject subject, uintptr_t at) {
    tt_push(t, BODY, tt_known(t, subject, at, NULL)->id, tt_enclosing(t), tt_now());
    if (tt_process->sampling_hz) tt_show_successor(t, tt_site_of_body(t, at));
}

uint64_t tt_fork(unsigned threads, uintptr_t caller, uintptr_t sp) {
    if (!tt_call(FUNCTION, 0, NULL, caller, sp)) return 0;
    uint64_t team = __atomic_add_fetch(&teams, 1, __ATOMIC_RELAXED);
    RECORD(FORK, threads, tt_now());
    return team;
}

void tt_join(uint64_t team) {
    if (!team) return;
    RECORD(JOIN, 0, tt_now(), (int64_t)team);
    tt_return(tt_self);
}

void tt_begin_team(uint64_t team, uintptr_t at) {
    struct thread *t = team ? tt_hold() : NULL;
    if (!t) return;
    if (tt_now() >= t->next_reading) tt_read_counters(t);
    tt_record(t, TEAM_BEGIN, 0, tt_now());
    tt_data(t, (int64_t)team);
    push_body(t, PARALLEL, at);
    t->parallel_at = at;
    tt_release(t);
}

void tt_end_team(uint64_t team) {
    struct thread *t = team ? tt_hold() : NULL;
    if (!t) return;
    tt_pop_layer(t, BODY, tt_now());
    tt_record(t, TEAM_END, 0, 0);
    tt_data(t, (int64_t)team);
    tt_release(t);
}

/* Tasks nest on the thread that runs them, so their depth serves as their id. */
void tt_begin_task(uintptr_t at) {
    struct thread *t = tt_hold();
    if (!t) return;
    tt_record(t, TASK, (uint32_t)++t->tasks, tt_now());
    push_body(t, TASK_BODY, at);
    tt_release(t);
}

void tt_end_task(void) {
    struct thread *t = tt_hold();
    if (!t) return;
    tt_pop_layer(t, BODY, tt_now());
    tt_record(t, TASK, (uint32_t)--t->tasks, 0);
    tt_release(t);
}

/* The frame of the waiting stays open around the body, as Score-P has it. */
void tt_begin_critical(uintptr_t lock, uintptr_t at) {
    struct thread *t = tt_hold();
    if (!t) return;
    tt_record(t, ACQUIRE, 0, tt_now());
    tt_data(t, (int64_t)lock);
    uint32_t outer = 0;
    while (outer + 1 < t->depth && t->frames[t->depth - 2 - outer].layer == SAMPLED) outer++;
    t->frames[t->depth - 1].sp = t->depth > 1 ? t->frames[t->depth - 2].sp : UINTPTR_MAX;
    tt_push(t, MARKED, tt_known(t, CRITICAL_BODY, at, NULL)->id, tt_enclosing(t), 0);
    t->frames[t->depth - 1].outer = (uint16_t)outer;
    tt_release(t);
}

void tt_end_critical(uintptr_t lock) {
    struct thread *t = tt_self;
    if (!t || tt_in_library(t) || !tt_hold()) return;
    tt_pop_layer(t, MARKED, tt_now());
    tt_record(t, RELEASE, 0, 0);
    tt_data(t, (int64_t)lock);
    tt_release(t);
    tt_return(t);
}

enum action { NOTHING, TAKES, TRIES, GIVES };
#define LOCK_FUNCTION(symbol, name, action) \
    EXPORT int symbol(void *lock) { \
        static void *real; \
        struct thread *t = CALL(LOCK_CALL, name); \
        if (t && action == GIVES) RECORD(RELEASE, 0, 0, (int64_t)lock); \
        int result = ((int (*)(void *))tt_next(#symbol, CALLER, &real))(lock); \
        if (t && (action == TAKES || (action == TRIES && result))) RECORD(ACQUIRE, 0, tt_now(), (int64_t)lock); \
        tt_return(t); \
        return result; \
    }
#define IN_C_AND_FORTRAN(name, action) LOCK_FUNCTION(name, #name, action) LOCK_FUNCTION(name##_, #name, action)
IN_C_AND_FORTRAN(omp_init_lock, NOTHING)
IN_C_AND_FORTRAN(omp_destroy_lock, NOTHING)
IN_C_AND_FORTRAN(omp_set_lock, TAKES)
IN_C_AND_FORTRAN(omp_test_lock, TRIES)
IN_C_AND_FORTRAN(omp_unset_lock, GIVES)
IN_C_AND_FORTRAN(omp_set_nest_lock, TAKES)
IN_C_AND_FORTRAN(omp_unset_nest_lock, GIVES)
