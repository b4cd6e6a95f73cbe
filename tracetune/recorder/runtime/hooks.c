/* What instrumented functions call as they begin and end.
 *
 * On x86-64 this file is compiled without vector registers, because GCC's hooks run while those hold arguments and
 * results. Code of other files may use them, so the hooks call it only through SLOWLY, which saves them first.
 */
#include "runtime.h"

enum { THROTTLE_AFTER = 10000, HOOK_WORDS = 8 };

#ifdef __x86_64__
#define ROUTINE(name) ".text; .p2align 4; .globl " name "; .type " name ",@function\n" name ": endbr64\n"
#define SAVE_REGISTERS \
    "push %rbp; mov %rsp,%rbp\n" \
    "push %rax; push %rcx; push %rdx; push %rsi; push %rdi; push %r8; push %r9; push %r10; push %r11\n" \
    "and $-16,%rsp\n"
#define RESTORE_REGISTERS \
    "lea -72(%rbp),%rsp\n" \
    "pop %r11; pop %r10; pop %r9; pop %r8; pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %rax\n" \
    "pop %rbp\n"

/* GCC's hooks, which stub.c jumps to. Our return address lies in the instrumented function, and its own is above. */
__asm__(ROUTINE("tracetune_fentry")
        SAVE_REGISTERS
        "mov 8(%rbp),%rdi\n"
        "lea 16(%rbp),%rsi\n"
        "call tt_enter\n"
        RESTORE_REGISTERS
        "ret\n");
__asm__(ROUTINE("tracetune_return")
        SAVE_REGISTERS
        "lea 16(%rbp),%rdi\n"
        "call tt_leave\n"
        RESTORE_REGISTERS
        "ret\n");

/* Returns function(thread, argument), with the x87 and vector registers saved around it. */
void *tt_preserving(void *function, struct thread *thread, uintptr_t argument, int has_xsave);
__asm__(".hidden tt_preserving\n"
        ROUTINE("tt_preserving")
        "push %rbp; mov %rsp,%rbp; push %rbx; push %r12\n"
        "sub $4096,%rsp; and $-64,%rsp\n"
        "mov %rdi,%r11; mov %rsi,%rdi; mov %rdx,%rsi; mov %ecx,%ebx\n"
        /* Save them. xsave needs a cleared header, and 0xe7 asks it for x87, SSE, AVX and AVX-512. */
        "test %ebx,%ebx; jz 1f\n"
        "xor %edx,%edx; .irp at,512,520,528,536,544,552,560,568; mov %rdx,\\at(%rsp); .endr\n"
        "mov $0xe7,%eax; xsave (%rsp); jmp 2f\n"
        "1: fxsave (%rsp)\n"
        /* Call the function, with an empty x87 stack. */
        "2: emms; call *%r11; mov %rax,%r12\n"
        /* Restore them. */
        "test %ebx,%ebx; jz 3f\n"
        "mov $0xe7,%eax; xor %edx,%edx; xrstor (%rsp); jmp 4f\n"
        "3: fxrstor (%rsp)\n"
        "4: mov %r12,%rax\n"
        "lea -16(%rbp),%rsp; pop %r12; pop %rbx; pop %rbp; ret\n");
#define SLOWLY(function, thread, argument) \
    tt_preserving((void *)function, thread, argument, __builtin_cpu_supports("avx"))
#else
#define SLOWLY(function, thread, argument) function(thread, argument)
#endif

/* The next three are the rare paths. They all have the signature that SLOWLY calls. */

static void *identify_function(struct thread *thread, uintptr_t function) {
    return tt_identify(thread, FUNCTION, function, NULL);
}

static void *read_counters_or_flush(struct thread *thread, uintptr_t unused) {
    (void)unused;
    if (tt_now() >= thread->next_reading) tt_read_counters(thread);
    if (thread->next > thread->limit - HOOK_WORDS) tt_flush(thread);
    return NULL;
}

static void *pop_ended_frames(struct thread *thread, uintptr_t sp) {
    uint32_t depth = thread->depth;
    while (depth && thread->frames[depth - 1].sp <= sp) depth--;
    tt_pop_to(thread, depth, tt_now());
    return NULL;
}

/* Makes room for a hook's records, and returns their time. */
static inline uint64_t prepare_to_record(struct thread *thread) {
    uint64_t now = tt_now();
    if (__builtin_expect(now >= thread->next_reading || thread->next > thread->limit - HOOK_WORDS, 0))
        SLOWLY(read_counters_or_flush, thread, 0);
    return now;
}

/* After each THROTTLE_AFTER calls, stops recording the function if they were too short. */
static inline void count_call(struct thread *thread, struct id_entry *entry, uint64_t began, uint64_t now) {
    entry->ticks += now - began;
    entry->calls++;
    if (entry->calls < THROTTLE_AFTER) return;
    if (entry->ticks < tt_settings.throttle_ticks * THROTTLE_AFTER && !entry->is_ignored) {
        entry->is_ignored = 1;
        tt_put(thread, THROTTLED, entry->id, now);
    }
    entry->calls = 0;
    entry->ticks = 0;
}

__attribute__((used)) void tt_enter(uintptr_t function, uintptr_t sp) {
    struct thread *thread = tt_hold();
    if (!thread) return;
    if (tt_top_has_ended(thread, sp)) SLOWLY(pop_ended_frames, thread, sp);
    struct id_entry *entry = tt_slot_of(thread, function);
    if (!entry->id) entry = SLOWLY(identify_function, thread, function);
    if (!entry->is_ignored && thread->depth < MOST_FRAMES) {
        uint64_t now = prepare_to_record(thread);
        struct frame *frame = &thread->frames[thread->depth++];
        frame->sp = sp;
        frame->entry = entry;
        frame->began = now;
        frame->id = entry->id;
        frame->layer = EXACT;
        tt_put(thread, ENTER, entry->id, now);
    }
    tt_release(thread);
}

/* GCC's hook does not say which function returns, but the stack pointer does. */
__attribute__((used)) void tt_leave(uintptr_t sp) {
    struct thread *thread = tt_hold();
    if (!thread) return;
    if (thread->depth && tt_top(thread)->sp == sp && tt_top(thread)->layer == EXACT) {
        uint64_t now = prepare_to_record(thread);
        const struct frame *frame = &thread->frames[--thread->depth];
        tt_put(thread, LEAVE, frame->id, now);
        count_call(thread, frame->entry, frame->began, now);
    } else if (tt_top_has_ended(thread, sp)) {
        SLOWLY(pop_ended_frames, thread, sp);
    }
    tt_release(thread);
}

/* The hooks of -finstrument-functions. They take the instrumented function's stack pointer for its place. */
EXPORT void __cyg_profile_func_enter(void *function, void *caller) {
    (void)caller;
    tt_enter((uintptr_t)function, HERE + 8);
}

EXPORT void __cyg_profile_func_exit(void *function, void *caller) {
    (void)caller;
    struct thread *thread = tt_self;
    if (!thread || !thread->depth) return;
    uintptr_t sp = HERE + 8;
    /* A function that uses alloca leaves from further down than it entered. */
    const struct frame *top = tt_top(thread);
    int is_on_top = top->layer == EXACT && top->entry->key == (uintptr_t)function && !top->entry->is_ignored;
    if (is_on_top && top->sp > sp && thread->depth < MOST_FRAMES) sp = top->sp;
    tt_leave(sp);
}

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
    struct thread *thread = tt_hold();
    if (!thread) return;
    pop_ended_frames(thread, sp_after_jump(jump_buffer) - 1);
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
