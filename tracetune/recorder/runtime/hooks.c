/* What instrumented functions call. On x86-64 this file is compiled without vector registers: GCC's hooks run
 * while those hold arguments and results, so only the rare paths pay for saving them. */
#include "runtime.h"

enum { THROTTLE_AFTER = 10000 };

#ifdef __x86_64__
#define SAVE "push %rbp; mov %rsp,%rbp; push %rax; push %rcx; push %rdx; push %rsi; push %rdi; push %r8; push %r9; push %r10; push %r11; and $-16,%rsp\n"
#define RESTORE "lea -72(%rbp),%rsp; pop %r11; pop %r10; pop %r9; pop %r8; pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %rax; pop %rbp; ret\n"
#define ROUTINE(name) ".text; .p2align 4; .globl " name "; .type " name ",@function\n" name ": endbr64\n"
__asm__(ROUTINE("tracetune_fentry") SAVE "mov 8(%rbp),%rdi; lea 16(%rbp),%rsi; call tt_enter\n" RESTORE
        ROUTINE("tracetune_return") SAVE "lea 16(%rbp),%rdi; call tt_leave\n" RESTORE
        /* tt_preserving(function, a, b, has_xsave) */
        ".hidden tt_preserving\n" ROUTINE("tt_preserving")
        "push %rbp; mov %rsp,%rbp; push %rbx; push %r12; sub $4096,%rsp; and $-64,%rsp\n"
        "mov %rdi,%r11; mov %rsi,%rdi; mov %rdx,%rsi; mov %ecx,%ebx; test %ebx,%ebx; jz 1f\n"
        "xor %edx,%edx; .irp at,512,520,528,536,544,552,560,568; mov %rdx,\\at(%rsp); .endr\n"
        "mov $0xe7,%eax; xsave (%rsp); jmp 2f\n"
        "1: fxsave (%rsp)\n"
        "2: emms; call *%r11; mov %rax,%r12; test %ebx,%ebx; jz 3f\n"
        "mov $0xe7,%eax; xor %edx,%edx; xrstor (%rsp); jmp 4f\n"
        "3: fxrstor (%rsp)\n"
        "4: mov %r12,%rax; lea -16(%rbp),%rsp; pop %r12; pop %rbx; pop %rbp; ret\n");
void *tt_preserving(void *function, struct thread *, uintptr_t, int has_xsave);
#define SLOWLY(function, t, argument) tt_preserving((void *)function, t, argument, __builtin_cpu_supports("avx"))
#else
#define SLOWLY(function, t, argument) function(t, argument)
#endif

static void *first_sight(struct thread *t, uintptr_t function) { return tt_known(t, FUNCTION, function, NULL); }

static void *catch_up(struct thread *t, uintptr_t unused) {
    (void)unused;
    if (tt_now() >= t->next_reading) tt_read_counters(t);
    if (t->next > t->limit - 8) tt_flush(t);
    return NULL;
}

static void *pop_dead(struct thread *t, uintptr_t sp) {
    uint32_t depth = t->depth;
    while (depth && t->frames[depth - 1].sp <= sp) depth--;
    tt_pop_to(t, depth, tt_now());
    return NULL;
}

static inline uint64_t ready(struct thread *t) {
    uint64_t now = tt_now();
    if (__builtin_expect(now >= t->next_reading || t->next > t->limit - 8, 0)) SLOWLY(catch_up, t, 0);
    return now;
}

static inline struct known *look_up(struct thread *t, uintptr_t function) {
    struct known *known = &t->known[function * 0x9E3779B97F4A7C15 >> 48];
    while (known->id && known->key != function) known = known + 1 == t->known + KNOWN_SLOTS ? t->known : known + 1;
    return known->id ? known : SLOWLY(first_sight, t, function);
}

static inline void leave_top(struct thread *t) {
    uint64_t now = ready(t);
    struct frame *frame = &t->frames[--t->depth];
    struct known *known = frame->known;
    tt_put(t, LEAVE, frame->id, now);
    known->ticks += now - frame->began;
    if (++known->calls < THROTTLE_AFTER) return;
    if (known->ticks < tt_settings.throttle_ticks * THROTTLE_AFTER && !known->is_ignored) {
        known->is_ignored = 1;
        tt_put(t, THROTTLED, known->id, now);
    }
    known->calls = 0, known->ticks = 0;
}

__attribute__((used)) void tt_enter(uintptr_t function, uintptr_t sp) {
    struct thread *t = tt_hold();
    if (!t) return;
    if (t->depth && t->frames[t->depth - 1].sp <= sp) SLOWLY(pop_dead, t, sp); /* left by longjmp */
    struct known *known = look_up(t, function);
    if (!known->is_ignored && t->depth < MOST_FRAMES) {
        uint64_t now = ready(t);
        struct frame *frame = &t->frames[t->depth++];
        frame->sp = sp, frame->known = known, frame->began = now, frame->id = known->id, frame->layer = EXACT;
        tt_put(t, ENTER, known->id, now);
    }
    tt_release(t);
}

/* GCC's hook does not say which function returns, but the stack pointer does. */
__attribute__((used)) void tt_leave(uintptr_t sp) {
    struct thread *t = tt_hold();
    if (!t) return;
    if (t->depth && t->frames[t->depth - 1].sp == sp && t->frames[t->depth - 1].layer == EXACT) leave_top(t);
    else if (t->depth && t->frames[t->depth - 1].sp <= sp) SLOWLY(pop_dead, t, sp);
    tt_release(t);
}

EXPORT void __cyg_profile_func_enter(void *function, void *caller) {
    (void)caller;
    tt_enter((uintptr_t)function, HERE + 8);
}

EXPORT void __cyg_profile_func_exit(void *function, void *caller) {
    (void)caller;
    struct thread *t = tt_self;
    if (!t || !t->depth) return;
    /* A function with alloca leaves from further down than it entered. */
    const struct frame *top = &t->frames[t->depth - 1];
    int is_own = top->layer == EXACT && top->known->key == (uintptr_t)function && !top->known->is_ignored;
    tt_leave(is_own && top->sp > HERE + 8 && t->depth < MOST_FRAMES ? top->sp : HERE + 8);
}

/* An exception skips the hooks of the functions that it passes. */
void *tt_next(const char *name, uintptr_t caller, void **remembered);
EXPORT void *__cxa_begin_catch(void *exception) {
    static void *real;
    struct thread *t = tt_hold();
    if (t) {
        pop_dead(t, HERE);
        tt_release(t);
    }
    return ((void *(*)(void *))tt_next("__cxa_begin_catch", CALLER, &real))(exception);
}

#if defined __x86_64__ && defined __GLIBC__
/* So does a long jump. glibc stores the stack pointer that it returns to rotated, and mixed with a secret. */
static void before_jump(const uintptr_t *registers) {
    struct thread *t = tt_hold();
    if (!t) return;
    uintptr_t secret;
    __asm__("mov %%fs:0x30,%0" : "=r"(secret));
    pop_dead(t, ((registers[6] >> 17 | registers[6] << 47) ^ secret) - 1);
    tt_release(t);
}
#define JUMP(name) \
    EXPORT void tt_##name(void *target, int value) __asm__(#name); \
    void tt_##name(void *target, int value) { \
        static void *real; \
        before_jump(target); \
        ((void (*)(void *, int))tt_next(#name, CALLER, &real))(target, value); \
    }
JUMP(longjmp) JUMP(_longjmp) JUMP(siglongjmp) JUMP(__longjmp_chk)
#endif
