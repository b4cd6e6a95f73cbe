/* Pauses and resumes the recording: at set times, at the program's wish, and for good at the limit of its size.
 *
 * A paused thread goes on as before, so that its stack stays right, but its records go to a scratch buffer. In the
 * real one, its open calls end as the pause begins, and begin again after it.
 */
#include "runtime.h"

#include <errno.h>
#include <stdlib.h>

/* A set time that was noticed later than this is made up for, because all threads were blocked meanwhile. */
enum { LATE_NS = 20000000 };

volatile uint32_t tt_switches;

static char lock;
static uint64_t pause_ticks; /* Of the latest pause, and of the latest resumption. */
static uint64_t resume_ticks;
static int has_stopped;
static int64_t start_ns; /* These two are times of day, which all processes of the command share. 0 is never. */
static int64_t stop_ns;
static int64_t used_bytes;

static int64_t time_setting(const char *name) {
    const char *value = getenv(name);
    return value ? strtoll(value, NULL, 10) : 0;
}

/* recorder/options.py sets these variables. A forked child goes on as its parent was, with a size of its own. */
void tt_read_schedule(void) {
    used_bytes = 0;
    lock = 0;
    if (tt_process->is_forked) return;
    start_ns = time_setting("TRACETUNE_START_NS");
    stop_ns = time_setting("TRACETUNE_STOP_NS");
    int64_t now_ns = tt_clock_ns(CLOCK_REALTIME);
    if (start_ns <= now_ns) start_ns = 0;
    has_stopped = stop_ns && stop_ns <= now_ns;
    tt_switches = start_ns || has_stopped || time_setting("TRACETUNE_PAUSED");
}

int tt_has_stopped(void) {
    return has_stopped;
}

/* The calling thread must be held, or a signal could come back here while it has the lock. */
static void switch_to(uint32_t is_paused, uint64_t ticks) {
    LOCK(lock);
    if (tt_switches % 2 != is_paused && (is_paused || !has_stopped)) {
        *(is_paused ? &pause_ticks : &resume_ticks) = ticks;
        __atomic_add_fetch(&tt_switches, 1, __ATOMIC_RELEASE);
    }
    UNLOCK(lock);
}

static void exchange_logs(struct thread *thread) {
    struct log other = thread->other_log;
    thread->other_log = (struct log){thread->header, thread->buffer, thread->next, thread->limit, thread->last_ticks};
    thread->header = other.header;
    thread->buffer = other.buffer;
    thread->next = other.next;
    thread->limit = other.limit;
    thread->last_ticks = other.last_ticks;
    thread->is_paused = !thread->is_paused;
    thread->flushes++; /* Nothing may be merged into a record of the other buffer. */
    thread->burst++;
}

static void use_scratch(struct thread *thread) {
    uint64_t *scratch = thread->scratch;
    uint64_t *limit = scratch + SCRATCH_WORDS - LONGEST_RECORD_WORDS;
    thread->other_log = (struct log){&thread->scratch_header, scratch, scratch, limit, thread->last_ticks};
    thread->header->is_paused = 1;
    tt_end_keeping(thread, 1);
}

/* What is written between these two goes to the real buffer, also in a pause. */
int tt_begin_keeping(struct thread *thread) {
    int was_paused = thread->is_paused;
    if (was_paused) exchange_logs(thread);
    return was_paused;
}

void tt_end_keeping(struct thread *thread, int was_paused) {
    if (!was_paused) return;
    thread->header->total = thread->header->flushed + (uint64_t)(thread->next - thread->buffer);
    exchange_logs(thread);
}

/* For a new thread, before its first record. */
void tt_start_paused(struct thread *thread) {
    thread->switches = tt_switches;
    thread->has_recorded = thread->switches % 2 == 0;
    if (!thread->has_recorded) use_scratch(thread);
}

static void write_numbered(struct thread *thread, enum record record, uint64_t number) {
    tt_record(thread, record, 0, AS_BEFORE);
    tt_data(thread, (int64_t)number);
}

static void pause_thread(struct thread *thread) {
    tt_advance(thread, pause_ticks);
    for (uint32_t depth = thread->depth; depth; depth--) {
        const struct frame *frame = &thread->frames[depth - 1];
        tt_write_leave(thread, frame, AS_BEFORE);
        if (frame->threading == FORKS_TEAM) write_numbered(thread, JOIN, frame->number);
        if (frame->threading == RUNS_IN_TEAM) write_numbered(thread, TEAM_END, frame->number);
        if (frame->threading == RUNS_TASK) tt_record(thread, TASK, (uint32_t)frame->number - 1, AS_BEFORE);
    }
    use_scratch(thread);
}

static void enter_again(struct thread *thread, const struct frame *frame) {
    if (frame->threading == FORKS_TEAM) tt_record(thread, FORK, 0, AS_BEFORE);
    if (frame->threading == RUNS_IN_TEAM) write_numbered(thread, TEAM_BEGIN, frame->number);
    if (frame->threading == RUNS_TASK) tt_record(thread, TASK, (uint32_t)frame->number, AS_BEFORE);
    if (frame->id == NO_ID) return;
    tt_record(thread, frame->layer == SAMPLED ? PUSH : ENTER, frame->id, AS_BEFORE);
    if (frame->layer == SAMPLED) tt_data(thread, (int64_t)frame->address);
}

static void resume_thread(struct thread *thread) {
    static const char name[] = "[not recorded]";
    uint64_t ticks = resume_ticks > thread->last_ticks ? resume_ticks : thread->last_ticks;
    /* The latest sample is of the pause. */
    while (thread->depth && tt_top(thread)->layer == SAMPLED) tt_pop_to(thread, thread->depth - 1, AS_BEFORE);
    exchange_logs(thread);
    thread->header->is_paused = 0;
    if (thread->has_recorded) {
        uint32_t id = tt_identify(thread, OVERHEAD, (uintptr_t)name, name)->id;
        tt_record(thread, ENTER, id, AS_BEFORE);
        tt_record(thread, LEAVE, id, ticks);
    }
    thread->has_recorded = 1;
    tt_record(thread, RESUME, 0, ticks);
    for (uint32_t depth = 0; depth < thread->depth; depth++) enter_again(thread, &thread->frames[depth]);
    tt_write_reading(thread);
}

static void *follow(struct thread *thread, uintptr_t unused) {
    (void)unused;
    int saved_errno = errno;
    uint32_t switches = __atomic_load_n(&tt_switches, __ATOMIC_ACQUIRE);
    int has_missed_any = switches != thread->switches;
    thread->switches = switches;
    /* A thread that has slept through a whole pause does both. */
    if (has_missed_any && !thread->is_paused) pause_thread(thread);
    if (switches % 2 == 0 && thread->is_paused) resume_thread(thread);
    errno = saved_errno;
    return NULL;
}

/* Each thread does this at its first event after a switch. */
void tt_follow_switch(struct thread *thread) {
    tt_preserving(follow, thread, 0);
}

static void switch_at(struct thread *thread, uint32_t is_paused, int64_t late_ns) {
    uint64_t late_ticks = late_ns > LATE_NS ? (uint64_t)late_ns / 1000 * tt_settings.ticks_per_us : 0;
    uint64_t now = tt_now();
    switch_to(is_paused, late_ticks < now - thread->last_ticks ? now - late_ticks : thread->last_ticks);
    tt_follow_switch(thread);
}

/* A held thread calls this before each reading of its counters. */
void tt_check_schedule(struct thread *thread) {
    int64_t start = start_ns;
    int64_t stop = stop_ns;
    if (!start && !stop) return;
    int64_t now_ns = tt_clock_ns(CLOCK_REALTIME);
    if (start && now_ns >= start) {
        start_ns = 0;
        switch_at(thread, 0, now_ns - start);
    }
    if (stop && now_ns >= stop) {
        stop_ns = 0;
        has_stopped = 1;
        switch_at(thread, 1, now_ns - stop);
    }
}

/* Counts what the process's files take. A thread calls this while it is held, or before it is recorded. */
void tt_count_bytes(int64_t bytes) {
    int64_t used = __atomic_add_fetch(&used_bytes, bytes, __ATOMIC_RELAXED);
    if (!tt_settings.most_bytes || used < (int64_t)tt_settings.most_bytes || has_stopped) return;
    has_stopped = 1;
    switch_to(1, tt_now());
    tt_process->full_ns = tt_nanoseconds();
}

/* tracetune.h and tracetune/marking.py call this. */
EXPORT void tracetune_set_recording(int is_wanted) {
    struct thread *thread = tt_hold();
    if (!thread) return;
    int saved_errno = errno;
    tt_read_counters(thread);
    switch_to(!is_wanted, tt_now());
    tt_follow_switch(thread);
    errno = saved_errno;
    tt_release(thread);
}
