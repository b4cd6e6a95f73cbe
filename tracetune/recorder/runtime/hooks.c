/* What a function calls as it begins and ends, if it was instrumented or has a probe.
 * This file must leave the vector registers alone; preserving.c says why. */
#include "runtime.h"

enum { THROTTLE_AFTER = 10000 };

/* The next three are the rare paths. They have the signature that tt_preserving calls. */

static void *identify_function(struct thread *thread, uintptr_t function) {
    return tt_identify(thread, FUNCTION, function, NULL);
}

static void *identify_and_filter(struct thread *thread, uintptr_t function) {
    struct id_entry *entry = identify_function(thread, function);
    if (entry->id != OVERFLOW_ID) entry->is_ignored = (uint32_t)tt_is_filtered(function);
    return entry;
}

static void *read_counters(struct thread *thread, uintptr_t unused) {
    (void)unused;
    tt_read_counters(thread);
    return NULL;
}

static inline uint64_t now_with_counters(struct thread *thread) {
    uint64_t now = tt_now();
    if (__builtin_expect(now >= thread->next_reading, 0)) tt_preserving(read_counters, thread, 0);
    return now;
}

/* Leaves the frames that have ended unseen, given that the real stack now reaches to `sp`. */
static inline void pop_ended_frames(struct thread *thread, uintptr_t sp) {
    if (!tt_top_has_ended(thread, sp)) return;
    uint32_t depth = thread->depth;
    while (depth && thread->frames[depth - 1].sp <= sp) depth--;
    tt_pop_to(thread, depth, tt_now());
}

/* After each THROTTLE_AFTER calls, stops recording an instrumented function if they were too short. */
static inline void count_call(struct thread *thread, struct id_entry *entry, uint64_t began, uint64_t now) {
    entry->ticks += now - began;
    entry->calls++;
    if (entry->calls < THROTTLE_AFTER) return;
    int is_too_short = entry->ticks < tt_settings.throttle_ticks * THROTTLE_AFTER;
    if (is_too_short && !entry->is_ignored && !entry->size && !thread->is_paused) {
        entry->is_ignored = 1;
        tt_record(thread, THROTTLED, entry->id, now);
    }
    entry->calls = 0;
    entry->ticks = 0;
}

static inline uint32_t depth_below_samples(const struct thread *thread) {
    uint32_t depth = thread->depth;
    while (depth && thread->frames[depth - 1].layer == SAMPLED) depth--;
    return depth;
}

/* Shows the sampled functions through which an exact call was made. Returns its site. */
static inline struct call_site *show_callers(struct thread *thread, uintptr_t caller, uintptr_t sp, uint64_t now) {
    if (tt_in_library(thread)) return NULL;
    uint32_t depth = depth_below_samples(thread);
    const struct frame *below = depth ? &thread->frames[depth - 1] : NULL;
    int is_exact = below && below->layer == EXACT;
    /* No unwinding is needed if the latest exact function has made the call itself. */
    if (is_exact && (below->sp == sp || caller - below->entry->key <= below->entry->size)) {
        if (depth < thread->depth) tt_pop_to(thread, depth, now);
        return tt_site_of_body(thread, caller);
    }
    tt_advance(thread, now);
    tt_show_callers(thread, caller, sp);
    return thread->last_site;
}

/* Returns whether there was room on the stack. */
static inline int enter(struct thread *thread, struct id_entry *entry, uintptr_t caller, uintptr_t sp) {
    uint64_t now = now_with_counters(thread);
    struct call_site *site = thread->sites ? show_callers(thread, caller, sp, now) : NULL;
    if (thread->depth == MOST_FRAMES) return 0;
    struct frame *frame = &thread->frames[thread->depth++];
    frame->sp = sp;
    frame->entry = entry;
    frame->site = site;
    frame->began = now;
    frame->id = entry->id;
    frame->layer = EXACT;
    frame->threading = NO_THREADING;
    tt_record(thread, ENTER, entry->id, now);
    if (thread->sites) tt_show_successor(thread, tt_site_of_body(thread, entry->key));
    return 1;
}

/* Leaves the exact frame at this depth, and all above it. */
static inline void leave(struct thread *thread, uint32_t depth) {
    uint64_t now = now_with_counters(thread);
    if (thread->depth > depth) tt_pop_to(thread, depth, now);
    const struct frame *frame = &thread->frames[--thread->depth];
    tt_record(thread, LEAVE, frame->id, now);
    count_call(thread, frame->entry, frame->began, now);
    if (thread->sites && !tt_in_library(thread)) tt_show_successor(thread, frame->site);
}

static inline void enter_instrumented(struct thread *thread, uintptr_t function, uintptr_t caller, uintptr_t sp) {
    struct id_entry *entry = tt_slot_of(thread, function);
    if (!entry->id) entry = tt_preserving(identify_and_filter, thread, function);
    if (!entry->is_ignored) enter(thread, entry, caller, sp);
}

/* The hooks of -finstrument-functions. They take the instrumented function's stack pointer for its place.
 * GCC also calls them for a function that it has inlined, which then has the same place as its caller. */
EXPORT void __cyg_profile_func_enter(void *function, void *caller) {
    struct thread *thread = tt_hold();
    if (!thread) return;
    uintptr_t sp = HERE + 8;
    pop_ended_frames(thread, sp - 1);
    enter_instrumented(thread, (uintptr_t)function, (uintptr_t)caller, sp);
    tt_release(thread);
}

/* Returns 0 if the call was not recorded. A function that uses alloca leaves from further down than it entered. */
static uint32_t depth_of_call(const struct thread *thread, const struct id_entry *entry, uintptr_t sp) {
    if (entry->is_ignored) return 0;
    for (uint32_t depth = thread->depth; depth; depth--) {
        const struct frame *frame = &thread->frames[depth - 1];
        if (frame->layer == EXACT && frame->entry == entry) return depth;
        if (frame->layer == EXACT && frame->sp > sp) break;
    }
    return 0;
}

EXPORT void __cyg_profile_func_exit(void *function, void *caller) {
    (void)caller;
    struct thread *thread = tt_hold();
    if (!thread) return;
    uintptr_t sp = HERE + 8;
    uint32_t depth = depth_of_call(thread, tt_slot_of(thread, (uintptr_t)function), sp);
    if (depth && thread->depth < MOST_FRAMES) leave(thread, depth);
    else pop_ended_frames(thread, sp - 1);
    tt_release(thread);
}

#ifdef __x86_64__
/* A hook that may be called with any register in use. `above` is how many bytes lie between its own return address and
 * that of the function: the unwinder goes straight there. It passes on the first of these, and the place of the second.
 */
#define HOOK(name, above, handler) \
    __asm__(".text; .p2align 4; .globl " name "; .type " name ",@function\n" name ":\n" \
            ".cfi_startproc; .cfi_def_cfa_offset 8+" above "; endbr64\n" \
            "push %rbp; .cfi_def_cfa_offset 16+" above "; .cfi_offset %rbp,-16-" above "\n" \
            "mov %rsp,%rbp; .cfi_def_cfa_register %rbp\n" \
            "push %rax; push %rcx; push %rdx; push %rsi; push %rdi; push %r8; push %r9; push %r10; push %r11\n" \
            "and $-16,%rsp\n" \
            "mov 8(%rbp),%rdi; lea 8+" above "(%rbp),%rsi\n" \
            "call " handler "\n" \
            "lea -72(%rbp),%rsp\n" \
            "pop %r11; pop %r10; pop %r9; pop %r8; pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %rax\n" \
            "pop %rbp; .cfi_def_cfa %rsp,8+" above "; ret\n" \
            ".cfi_endproc; .size " name ",.-" name "\n")

/* GCC's hooks, which stub.c jumps to. They return into the instrumented function. */
HOOK("tracetune_fentry", "8", "tt_enter");
HOOK("tracetune_return", "8", "tt_leave");

__attribute__((used)) void tt_enter(uintptr_t function, const uintptr_t *slot) {
    struct thread *thread = tt_hold();
    if (!thread) return;
    pop_ended_frames(thread, (uintptr_t)slot);
    enter_instrumented(thread, function, *slot, (uintptr_t)slot);
    tt_release(thread);
}

/* These hooks are not told which function returns, but the place of its return address tells. After tail calls,
 * several functions have the same. */
__attribute__((used)) void tt_leave(uintptr_t unused, const uintptr_t *slot) {
    (void)unused;
    struct thread *thread = tt_hold();
    if (!thread) return;
    uint32_t depth = thread->depth;
    while (depth && thread->frames[depth - 1].sp <= (uintptr_t)slot) depth--;
    const struct frame *first = &thread->frames[depth];
    if (depth < thread->depth && first->layer == EXACT && first->sp == (uintptr_t)slot) leave(thread, depth + 1);
    else pop_ended_frames(thread, (uintptr_t)slot);
    tt_release(thread);
}

/* A probe sees its function end by replacing the return address with that of a stub, which calls the hook and then
 * jumps to the true address. Each true address has a stub of its own for good. So the program's way back never depends
 * on our stack, and coroutines, long jumps and forks cannot lead it astray.
 *
 * The stubs' unwind table tells how to find the true address, so exceptions and debuggers pass through them. It reads
 * the offset in the stub's jump: *(pc + *(uint32_t *)(pc + 7) + 11). Unwinders tell frames apart by their CFA, so a
 * stub claims 4 bytes that it does not have.
 */
enum { STUBS = 16384, STUB_BYTES = 16, STUB_SLOTS = 2 * STUBS };
__attribute__((used)) uintptr_t tt_true_returns[STUBS];
extern __attribute__((visibility("hidden"))) const char tt_return_stubs[];
__asm__(".text; .p2align 4; .globl tt_return_stubs; .hidden tt_return_stubs\n"
        ".cfi_startproc; .cfi_def_cfa_offset 4\n"
        ".cfi_escape 0x16,7,2, 0x77,0\n" /* The stack pointer stays as it is. */
        ".cfi_escape 0x10,16,7, 0x80,7, 0x94,4, 0x80,11, 0x22\n" /* Where the return address is. */
        ".fill 16,1,0xcc\n"
        "tt_return_stubs: .set .Lstub,0\n"
        ".rept 16384\n"
        "call tt_probe_return; jmp *tt_true_returns+8*.Lstub(%rip); .fill 5,1,0xcc; .set .Lstub,.Lstub+1\n"
        ".endr\n"
        ".cfi_endproc\n");
__asm__(".hidden tt_probe_entry, tt_probe_return\n");
HOOK("tt_probe_entry", "8", "tt_enter_probe");
HOOK("tt_probe_return", "0", "tt_leave");

int tt_is_return_stub(uintptr_t address) {
    return address - (uintptr_t)tt_return_stubs < STUBS * STUB_BYTES;
}

/* Returns any address but a stub's as it is. */
uintptr_t tt_true_return(uintptr_t address) {
    return tt_is_return_stub(address) ? tt_true_returns[(address - (uintptr_t)tt_return_stubs) / STUB_BYTES] : address;
}

static void *note_lack_of_stubs(struct thread *thread, uintptr_t unused) {
    (void)unused;
    tt_note("Probed functions are called from more than 16,384 places, so some calls are missing");
    return thread;
}

/* Returns 0 if none is left. They are handed out in order, so that those in use share their pages. */
static uintptr_t stub_for(struct thread *thread, uintptr_t address) {
    static uint32_t numbers[STUB_SLOTS]; /* A hash table of each stub's number, from 1. */
    static uint32_t stub_count;
    for (uintptr_t slot = (address * FIBONACCI_HASH) >> 40;; slot++) {
        uint32_t *entry = &numbers[slot % STUB_SLOTS];
        uint32_t number = __atomic_load_n(entry, __ATOMIC_ACQUIRE);
        if (number && tt_true_returns[number - 1] != address) continue;
        if (!number) {
            number = stub_count < STUBS ? __atomic_add_fetch(&stub_count, 1, __ATOMIC_RELAXED) : STUBS + 1;
            if (number > STUBS) break;
            tt_true_returns[number - 1] = address;
            /* If another thread takes the same slot, the address that loses it merely gets a second stub. */
            __atomic_store_n(entry, number, __ATOMIC_RELEASE);
        }
        return (uintptr_t)tt_return_stubs + (number - 1) * STUB_BYTES;
    }
    tt_preserving(note_lack_of_stubs, thread, 0);
    return 0;
}

/* What recorder/probes/trampolines.py puts at the start of a trampoline. */
struct __attribute__((packed)) trampoline {
    uint32_t function_size;
    int32_t function; /* Counted from `call`. */
    char call[6];
};

/* A function that is reached by a tail call nests in its caller. An endless chain of those must not fill the stack. */
static void limit_tail_calls(struct thread *thread, uintptr_t sp) {
    enum { LONGEST_CHAIN = 32 };
    uint32_t depth = depth_below_samples(thread);
    if (depth < LONGEST_CHAIN || thread->frames[depth - 1].layer != EXACT) return;
    if (thread->frames[depth - LONGEST_CHAIN].sp == sp) tt_pop_to(thread, depth - 1, tt_now());
}

__attribute__((used)) void tt_enter_probe(const char *after_call, uintptr_t *slot) {
    struct thread *thread = tt_hold();
    if (!thread) return;
    const struct trampoline *trampoline = (const struct trampoline *)after_call - 1;
    uintptr_t function = (uintptr_t)(trampoline->call + trampoline->function);
    uintptr_t sp = (uintptr_t)slot;
    int is_tail_call = tt_is_return_stub(*slot);
    pop_ended_frames(thread, is_tail_call ? sp - 1 : sp);
    if (is_tail_call) limit_tail_calls(thread, sp);

    struct id_entry *entry = tt_slot_of(thread, function);
    if (!entry->id) entry = tt_preserving(identify_function, thread, function);
    entry->size = trampoline->function_size;
    uintptr_t stub = is_tail_call ? *slot : stub_for(thread, *slot);
    if (stub && enter(thread, entry, *slot, sp)) *slot = stub;
    tt_release(thread);
}
#else
int tt_is_return_stub(uintptr_t address) {
    (void)address;
    return 0;
}

uintptr_t tt_true_return(uintptr_t address) {
    return address;
}
#endif

/* An exception skips the hooks of the functions that it passes. */
EXPORT void *__cxa_begin_catch(void *exception) {
    static void *real;
    struct thread *thread = tt_hold();
    if (thread) {
        pop_ended_frames(thread, HERE);
        tt_release(thread);
    }
    void *(*begin_catch)(void *) = tt_next("__cxa_begin_catch", CALLER, &real);
    return begin_catch(exception);
}

#if defined __x86_64__ && defined __GLIBC__
/* So does a long jump. glibc stores the stack pointer that it will return to mixed with a secret, and rotated. */
static uintptr_t sp_after_jump(const uintptr_t *jump_buffer) {
    uintptr_t secret;
    __asm__("mov %%fs:0x30,%0" : "=r"(secret));
    uintptr_t stored = jump_buffer[6];
    return ((stored >> 17) | (stored << 47)) ^ secret;
}

static void before_jump(const void *jump_buffer) {
    uintptr_t sp = sp_after_jump(jump_buffer);
    /* A signal handler may jump out of a function of ours, which will then never release the thread. */
    if (tt_self && tt_self->is_held && tt_self->is_held < sp) tt_release(tt_self);
    struct thread *thread = tt_hold();
    if (!thread) return;
    pop_ended_frames(thread, sp - 1);
    tt_release(thread);
}

/* The wrapper has another name in C, because the compiler knows the real one's signature. */
#define WRAP_JUMP(name) \
    EXPORT void tt_##name(void *jump_buffer, int value) __asm__(#name); \
    void tt_##name(void *jump_buffer, int value) { \
        static void *real; \
        before_jump(jump_buffer); \
        void (*jump)(void *, int) = tt_next(#name, CALLER, &real); \
        jump(jump_buffer, value); \
    }
WRAP_JUMP(longjmp)
WRAP_JUMP(_longjmp)
WRAP_JUMP(siglongjmp)
WRAP_JUMP(__longjmp_chk)
#endif
