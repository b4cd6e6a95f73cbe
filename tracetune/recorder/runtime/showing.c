/* Puts sampled stacks on top of the exact frames, and remembers them by the place of a call.
 * This file must leave the vector registers alone; preserving.c says why. */
#include "stacks.h"

/* Returns the place of the latest exact call. A sample shows only what lies inside that. */
uintptr_t tt_exact_sp(const struct thread *thread) {
    for (uint32_t depth = thread->depth; depth; depth--)
        if (thread->frames[depth - 1].layer == EXACT) return thread->frames[depth - 1].sp;
    return UINTPTR_MAX;
}

void tt_move_top(struct thread *thread, uintptr_t address) {
    struct frame *top = tt_top(thread);
    if (top->id != NO_ID) {
        tt_record(thread, MOVE, top->id, AS_BEFORE);
        tt_data(thread, (int64_t)address);
        tt_data(thread, (int64_t)top->address);
    }
    top->address = address;
}

/* Leaves and pushes only the frames in which the new stack differs from the one that is shown. */
void tt_show(struct thread *thread, const struct place *places, uint32_t count) {
    uint32_t kept = thread->depth;
    while (kept && thread->frames[kept - 1].layer == SAMPLED) kept--;

    const struct frame *base = kept ? &thread->frames[kept - 1] : NULL;
    uint32_t shown = base && (base->layer == MARKED || base->layer == CONSTRUCT) ? base->callers_below : 0;
    /* The function that holds such a region goes on inside it, so it comes again, without a region of its own. */
    uint32_t repeated = shown && shown <= count ? --shown : UINT32_MAX;
    int shows_inlined = repeated < count && base->layer == CONSTRUCT && places[repeated].id != NO_ID;
    uint32_t repeated_id = shows_inlined ? HIDDEN_ID : NO_ID;

    int has_moved = 0;
    for (; !has_moved && shown < count && kept < thread->depth; kept++, shown++) {
        if (thread->frames[kept].id != (shown == repeated ? repeated_id : places[shown].id)) break;
        has_moved = thread->frames[kept].address != places[shown].address;
    }
    tt_pop_to(thread, kept, AS_BEFORE);
    if (thread->blocked_until) {
        if (has_moved) tt_move_top(thread, 0);
        tt_show_blocked(thread);
    }
    if (has_moved) tt_move_top(thread, places[shown - 1].address);
    for (; shown < count; shown++) {
        uint32_t id = shown == repeated ? repeated_id : places[shown].id;
        tt_push_sampled(thread, id, places[shown].address, shown ? places[shown - 1].address : 0);
    }
}

/* Adds the innermost addresses of the shown stack to a record, among which the reader looks for the program's own line.
 * Those in the C library cannot be that, and are left out. Returns how many there were. */
int tt_data_of_callers(struct thread *thread, uint32_t depth) {
    int written = 0;
    for (; depth && written < MOST_CALLERS; depth--) {
        const struct frame *frame = &thread->frames[depth - 1];
        if (frame->layer == BODY) break;
        if (frame->layer != SAMPLED || !frame->address || tt_is_c_library(frame->address)) continue;
        /* Deep inside an extension, there must still be room for the Python code that called it. */
        if (tt_has_python && written >= MOST_CALLERS / 2 && !tt_is_python_address(frame->address)) continue;
        tt_data(thread, (int64_t)frame->address);
        written++;
    }
    return written;
}

/* Says where the open library call came from. If no stack is shown, its return address `caller` must do. */
void tt_write_callers(struct thread *thread, uintptr_t caller) {
    if (caller && !tt_process->sampling_hz) tt_note_address(caller);
    tt_record(thread, CALLERS, 0, AS_BEFORE);
    if (!tt_data_of_callers(thread, thread->depth) && caller) tt_data(thread, (int64_t)caller - 1);
}

/* The sites are a cache, so this one may still describe another call. */
static struct call_site *site_at(struct thread *thread, uintptr_t caller, uintptr_t rest) {
    if (!thread->sites) return NULL;
    uintptr_t hash = ((caller ^ (rest << 20)) * FIBONACCI_HASH) >> 40;
    return &thread->sites[hash % SITES];
}

/* Shows the stack of an exact call. Returns its depth. */
uint32_t tt_show_callers(struct thread *thread, uintptr_t caller, uintptr_t sp) {
    struct call call = {caller, sp, tt_exact_sp(thread)};
    uintptr_t python = tt_has_python ? (uintptr_t)tt_preserving(tt_python_fingerprint, thread, 0) : 0;
    call.context ^= python;
    struct call_site *site = site_at(thread, caller, sp ^ python);
    thread->last_site = site;
    if (!site) return 0;
    int is_same = site->call.caller == caller && site->call.sp == sp && site->call.context == call.context;
    if (!is_same || !tt_slots_hold(site->slots, site->returns, site->slot_count))
        return (uint32_t)(uintptr_t)tt_preserving(tt_unwind_callers, thread, (uintptr_t)&call);
    tt_show(thread, site->places, site->depth);
    return site->depth;
}

/* The start of a function or an OpenMP body has a site too, which serves only to remember its successor. */
struct call_site *tt_site_of_body(struct thread *thread, uintptr_t body) {
    struct call_site *site = site_at(thread, body, 0);
    if (site && site->call.caller != body) {
        site->call.caller = body;
        site->call.sp = NO_SP;
        site->has_successor = 0;
    }
    return site;
}

/* Most stretches between frequent calls hold no sample. Each is given the last one that followed the same call. */
void tt_show_successor(struct thread *thread, struct call_site *site) {
    thread->last_site = site;
    if (site && site->has_successor) tt_show(thread, site->successor, site->successor_depth);
}
