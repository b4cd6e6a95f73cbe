/* Merges a burst of short calls into one recorded call for each place that makes them.
 *
 * A burst lasts while nothing else is recorded, and at most until the next reading of the counters. A merged call
 * writes nothing, and only adds its length to the LEAVE of the recorded one. As a record's time is counted from the
 * record before, that moves the rest of the burst along. So sums stay exact, and moments are right to a millisecond.
 */
#include "bursts.h"

/* A longer call is recorded by itself. Between two polls, a longer gap is work, and no part of the waiting. */
enum { LONGEST_MERGED_US = 20, SPIN_GAPS_PER_US = 4 };

struct tally *tt_tally(struct thread *thread, uintptr_t caller, uintptr_t object) {
    struct tally *tally = tt_tally_slot(thread, caller, object);
    if (tally->caller != caller || tally->object != object) *tally = (struct tally){.caller = caller, .object = object};
    return tally;
}

static int is_in_burst(const struct thread *thread, const struct small_call *call) {
    const struct tally *tally = call->tally;
    int is_same_call = tally->name == call->name && tally->caller == call->caller;
    return is_same_call && tally->burst == thread->burst && thread->next == thread->burst_end;
}

static void enter(struct small_call *call, struct thread *thread, uint64_t began) {
    if (thread->next != thread->burst_end) thread->burst++;
    call->thread = tt_call_since(began, call->subject, (uintptr_t)call->name, call->name, call->caller, call->sp);
}

/* The fields of `call` up to `tally` must be set, and `began` too. */
void tt_begin_small_call(struct small_call *call, struct thread *thread, int may_merge) {
    call->is_deferred = may_merge && call->began < thread->next_reading && is_in_burst(thread, call);
    if (!call->is_deferred) {
        enter(call, thread, call->has_returned ? call->began : 0);
        return;
    }
    call->thread = thread;
    thread->skips_samples = 1;
}

static int merge(struct thread *thread, const struct small_call *call) {
    uint64_t now = tt_now();
    uint64_t length = now - call->began;
    if (length > LONGEST_MERGED_US * tt_settings.ticks_per_us || !is_in_burst(thread, call)) return 0;
    uint64_t gap = call->began - thread->burst_returned;
    if (call->subject == SPINNING_CALL && gap < tt_settings.ticks_per_us / SPIN_GAPS_PER_US) length += gap;
    *call->tally->leave += length;
    thread->last_ticks += length;
    thread->burst_returned = now;
    return 1;
}

/* Call this when the real call has returned. Unless it was merged, the call is then open, for tt_end_small_call. */
int tt_merge_small_call(struct small_call *call) {
    if (!call->is_deferred) return 0;
    struct thread *thread = tt_hold();
    if (!thread) {
        call->thread = NULL;
        return 0;
    }
    int is_merged = merge(thread, call);
    tt_release(thread);
    if (!is_merged) enter(call, thread, call->began);
    thread->skips_samples = 0;
    return is_merged;
}

void tt_end_small_call(struct small_call *call) {
    struct thread *thread = call->thread;
    if (!thread || thread != tt_self || !tt_hold()) return;
    uint64_t flushes = thread->flushes;
    tt_write_callers(thread, call->caller);
    uint64_t *leave = tt_leave_call(thread);
    call->tally->leave = leave;
    call->tally->name = leave && flushes == thread->flushes ? call->name : NULL;
    call->tally->burst = thread->burst;
    thread->burst_end = thread->next;
    thread->burst_returned = thread->last_ticks;
    tt_release(thread);
}

/* Begins a call that only passes the time, or that asks for something without waiting for it. */
void tt_begin_spin(struct small_call *call, const char *name, uintptr_t caller, uintptr_t sp) {
    *call = (struct small_call){.subject = SPINNING_CALL, .name = name, .caller = caller, .sp = sp};
    struct thread *thread = tt_calling_thread();
    if (!thread || tt_is_openmp(caller)) return;
    call->tally = tt_tally(thread, caller, 0);
    call->began = tt_now();
    tt_begin_small_call(call, thread, 1);
}

void tt_end_spin(struct small_call *call) {
    if (!tt_merge_small_call(call)) tt_end_small_call(call);
}
