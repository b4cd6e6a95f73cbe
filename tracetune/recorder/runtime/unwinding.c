/* Call stacks from the program's unwind tables, merged with Python's. */
#include "stacks.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unwind.h>

enum { LONGEST_FUNCTION = 1 << 24, LONGEST_PROLOGUE = 16 };

/* A stack as it is unwound, innermost first. */
struct walk {
    uintptr_t from;     /* Frames are skipped up to this address. With 0, ours and the OpenMP run-time's are skipped. */
    uintptr_t exact_sp; /* It ends at the latest exact call. */
    int is_sample;
    int has_begun;
    int has_left_c_library;
    uint32_t depth;
    uintptr_t end; /* The slot of the frame at which it was stopped. */
    uintptr_t functions[DEEPEST];
    uintptr_t slots[DEEPEST];
    uintptr_t returns[DEEPEST];
};

/* A thread's room for unwinding. The stack of a signal handler or a coroutine may be too small for it. */
struct unwinding {
    struct walk walk;
    struct python_frame python[DEEPEST];
    struct place places[2 * DEEPEST]; /* They are filled from the end, so that the outermost comes first. */
    struct call_site sites[SITES];
};

struct stack {
    struct place *places;
    uint32_t depth;
};

void tt_open_sites(struct thread *thread) {
    thread->unwinding = tt_pages(sizeof *thread->unwinding);
    thread->sites = thread->unwinding ? thread->unwinding->sites : NULL;
}

void tt_close_sites(struct thread *thread) {
    if (thread->unwinding) munmap(thread->unwinding, sizeof *thread->unwinding);
    thread->unwinding = NULL;
    thread->sites = NULL;
    thread->last_site = NULL;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *data) {
    struct walk *walk = data;
    uintptr_t address = _Unwind_GetIP(context);
    uintptr_t slot = _Unwind_GetCFA(context) - 8;
    int is_ours = tt_is_ours(address);
    int is_runtime = is_ours || tt_is_openmp(address);
    if (!walk->has_begun) {
        int is_skipped = walk->from ? address != walk->from : is_runtime;
        if (is_skipped) return _URC_NO_REASON;
    }
    walk->has_begun = 1;
    if (slot < walk->exact_sp) {
        /* A wrapper that has passed a call on to the C library without recording it is left out. */
        if (walk->is_sample && !walk->has_left_c_library && is_ours) return _URC_NO_REASON;
        if (tt_is_return_stub(address)) return _URC_NO_REASON;
    }
    if (!address || is_runtime || slot >= walk->exact_sp) {
        walk->end = slot;
        return _URC_END_OF_STACK;
    }
    if (walk->depth == DEEPEST) return _URC_END_OF_STACK;
    if (!tt_is_c_library(address)) walk->has_left_c_library = 1;

    /* Without a table for this frame, the unwinder still has the start of the one before. A rounded address must do. */
    uintptr_t function = _Unwind_GetRegionStart(context);
    if (function > address || address - function > LONGEST_FUNCTION) function = address & ~(uintptr_t)255;
    walk->functions[walk->depth] = function;
    walk->slots[walk->depth] = slot;
    walk->returns[walk->depth] = address;
    walk->depth++;
    return _URC_NO_REASON;
}

static void walk_up(void *walk) {
    _Unwind_Backtrace(visit_frame, walk);
}

/* The unwinder initialises itself on first use, which must not happen in a signal handler. */
void tt_prepare_unwinder(void) {
    struct walk walk = {.exact_sp = UINTPTR_MAX};
    walk_up(&walk);
}

static struct walk *unwind(struct thread *thread, uintptr_t from, int is_sample) {
    struct walk *walk = &thread->unwinding->walk;
    walk->from = from;
    walk->exact_sp = tt_exact_sp(thread);
    walk->is_sample = is_sample;
    walk->has_left_c_library = 0;
    walk->has_begun = 0;
    walk->depth = 0;
    walk->end = 0;
    /* If a wrong table has made the unwinder fault, only the innermost function is sure. */
    if (!tt_survives(walk_up, walk) && walk->depth > 1) walk->depth = 1;
    return walk;
}

static int ends_at_exact_call(const struct walk *walk) {
    return walk->end >= walk->exact_sp;
}

/* Whether this is the function of the latest exact call. GCC's hook gives an address a little after its start. */
static int is_exact_already(const struct thread *thread, const struct walk *walk, uintptr_t function) {
    for (uint32_t depth = thread->depth; depth && thread->frames[depth - 1].sp <= walk->exact_sp; depth--) {
        const struct frame *frame = &thread->frames[depth - 1];
        if (frame->layer == EXACT && frame->entry->key - function < LONGEST_PROLOGUE) return 1;
    }
    return 0;
}

static void add_caller(struct stack *stack, uint32_t id, uintptr_t address) {
    stack->depth++;
    *--stack->places = (struct place){address, id};
}

/* Python's frames take the place of the interpreter's. Where the interpreter has called native code, its frame stays
 * without a region: a stripped function is named after the call that led to it. */
static struct stack stack_of(struct thread *thread, const struct walk *walk) {
    struct unwinding *room = thread->unwinding;
    struct stack stack = {room->places + LENGTH(room->places), 0};
    const struct python_frame *python = room->python;
    const struct python_frame *python_end = python + (tt_has_python ? tt_python_frames(room->python, DEEPEST) : 0);
    uintptr_t end = walk->end ? walk->end : UINTPTR_MAX;
    int is_in_python = python < python_end && python->anchor < end;

    int has_native_callee = 0;
    for (uint32_t frame = 0; frame < walk->depth; frame++) {
        int is_last = frame + 1 == walk->depth;
        uintptr_t function = walk->functions[frame];
        /* A return address may already belong to the next line, whereas the byte before it is in the call. */
        int is_interrupted = walk->is_sample && walk->returns[frame] == walk->from;
        uintptr_t address = is_interrupted ? walk->returns[frame] : walk->returns[frame] - 1;
        int is_interpreter = is_in_python && tt_is_interpreter(address);
        if (is_interpreter && has_native_callee) add_caller(&stack, NO_ID, address);
        has_native_callee = !is_interpreter;

        for (; python < python_end && python->anchor < (is_last ? end : walk->slots[frame + 1]); python++)
            add_caller(&stack, tt_python_id(thread, python), python->address);
        if (is_interpreter) continue;
        int is_exact = is_last && ends_at_exact_call(walk) && is_exact_already(thread, walk, function);
        add_caller(&stack, is_exact ? NO_ID : tt_identify(thread, SAMPLED_FUNCTION, function, NULL)->id, address);
    }
    return stack;
}

static void remember_call(struct call_site *site, const struct call *call, const struct walk *walk,
                          struct stack stack) {
    if (site->call.caller != call->caller || site->call.context != call->context) site->has_successor = 0;
    site->call = *call;
    int fits = walk->depth <= SITE_DEPTH && stack.depth <= SITE_DEPTH;
    if (!call->sp || !fits || !tt_slots_hold(walk->slots, walk->returns, walk->depth)) {
        site->call.sp = NO_SP;
        return;
    }
    /* The first slot is the call's own, into which a probe puts its stub. `call` has told that one already. */
    site->slot_count = walk->depth ? walk->depth - 1 : 0;
    site->depth = stack.depth;
    memcpy(site->slots, walk->slots + 1, site->slot_count * sizeof *site->slots);
    memcpy(site->returns, walk->returns + 1, site->slot_count * sizeof *site->returns);
    memcpy(site->places, stack.places, stack.depth * sizeof *stack.places);
}

/* Shows the stack of a call, and remembers it in the thread's latest site. Returns its depth. */
void *tt_unwind_callers(struct thread *thread, uintptr_t argument) {
    const struct call *call = (const struct call *)argument;
    int saved_errno = errno;
    const struct walk *walk = unwind(thread, call->sp ? call->caller : 0, 0);
    struct stack stack = stack_of(thread, walk);
    tt_show(thread, stack.places, stack.depth);
    remember_call(thread->last_site, call, walk, stack);
    errno = saved_errno;
    return (void *)(uintptr_t)stack.depth;
}

/* Shows the stack up to the Python function that has called the innermost one. Returns its depth. */
uint32_t tt_show_python_callers(struct thread *thread, uintptr_t caller) {
    if (!thread->sites) return 0;
    int saved_errno = errno;
    struct stack stack = stack_of(thread, unwind(thread, caller, 0));
    while (stack.depth && !tt_is_python_address(stack.places[--stack.depth].address)) {}
    tt_show(thread, stack.places, stack.depth);
    errno = saved_errno;
    return stack.depth;
}

static void remember_successor(struct call_site *site, struct stack stack) {
    site->has_successor = stack.depth <= SITE_DEPTH;
    if (!site->has_successor) return;
    site->successor_depth = stack.depth;
    memcpy(site->successor, stack.places, stack.depth * sizeof *stack.places);
}

/* Shows a sample's stack from the latest record on. `address` is where the signal interrupted the thread.
 * Returns the address that the sample counts for, which may be a line of Python, or 0 if it has no stack. */
uintptr_t tt_show_sample(struct thread *thread, uintptr_t address) {
    if (!thread->sites) return 0;
    const struct walk *walk = unwind(thread, address, 1);
    /* A stack that begins in the C library is the run-time's own doing, or the program's start and exit. */
    if (!walk->depth || (tt_is_c_library(walk->functions[walk->depth - 1]) && !ends_at_exact_call(walk))) return 0;

    struct stack stack = stack_of(thread, walk);
    if (!stack.depth) return 0;
    tt_show(thread, stack.places, stack.depth);
    if (thread->last_site) remember_successor(thread->last_site, stack);
    thread->last_site = NULL;
    uintptr_t innermost = stack.places[stack.depth - 1].address;
    return tt_is_python_address(innermost) ? innermost : address;
}
