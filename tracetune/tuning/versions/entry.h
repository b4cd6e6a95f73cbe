/* The entry point of a function that has clones, which takes its name. It jumps to the current version, or calls that
 * between the hooks tracetune_before and tracetune_after. It needs versions.h and replay.h to be included first.
 */
#include <stdint.h>

#define USED_BY_ASSEMBLY __attribute__((used, visibility("hidden")))

USED_BY_ASSEMBLY void (*tracetune_version)(void) = FIRST_CLONE;
USED_BY_ASSEMBLY long tracetune_untimed; /* how many more calls go straight to that version */
USED_BY_ASSEMBLY int tracetune_is_timing;
USED_BY_ASSEMBLY uintptr_t tracetune_saved_rbx;

/* The registers that may hold arguments or results, with their offsets in a save area on the stack. */
#define EACH_VECTOR(move) move(0) move(1) move(2) move(3) move(4) move(5) move(6) move(7)
#define EACH_WORD(move) \
    move(rax, 128) move(rdi, 136) move(rsi, 144) move(rdx, 152) \
    move(rcx, 160) move(r8, 168) move(r9, 176) move(r10, 184)
struct saved_registers {
    uint64_t vectors[8][2];
    uint64_t rax, others[7];
};

USED_BY_ASSEMBLY void (*tracetune_replayed)(void);
USED_BY_ASSEMBLY uint64_t tracetune_filling;
__attribute__((visibility("hidden"))) void tracetune_fill_and_jump(void);

/* The hooks' own frames lie where the function's will. This fills them too, like the rest of the unused stack. */
static inline void call_in_replay(void (*version)(void)) {
    tracetune_replayed = version;
    tracetune_filling = stack_filling();
    tracetune_version = tracetune_fill_and_jump;
}

__asm__(".text\n"
        "tracetune_fill_and_jump:\n"
        "endbr64\n"
        "mov tracetune_filling(%rip), %r11\n"
        "lea -8192(%rsp), %r10\n"
        "1: mov %r11, (%r10)\n"
        "add $8, %r10\n"
        "cmp %rsp, %r10\n"
        "jb 1b\n"
        "jmp *tracetune_replayed(%rip)\n");

/* RETURNED_INTEGER and RETURNED_FLOAT mask the bits that hold the function's value. The other bits are left over. */
static inline _Noreturn void end_replayed_call(const struct saved_registers *saved) {
    uint64_t returned[RETURNED_WORDS] = {saved->rax & RETURNED_INTEGER, saved->vectors[0][0] & RETURNED_FLOAT};
    end_replay((uintptr_t)(saved + 1) + STACK_ARGUMENT_BYTES, returned);
}

#define STORE_VECTOR(number) "movaps %xmm" #number ", " #number "*16(%rsp)\n"
#define LOAD_VECTOR(number) "movaps " #number "*16(%rsp), %xmm" #number "\n"
#define STORE_WORD(name, offset) "mov %" #name ", " #offset "(%rsp)\n"
#define LOAD_WORD(name, offset) "mov " #offset "(%rsp), %" #name "\n"

/* The stack pointer moves in one step, so that the unwind table is right at whichever instruction a sample falls. */
#define CALL_SAVING_REGISTERS(hook) \
    "sub $192, %rsp\n" \
    ".cfi_adjust_cfa_offset 192\n" \
    EACH_WORD(STORE_WORD) \
    EACH_VECTOR(STORE_VECTOR) \
    "mov %rsp, %rdi\n" \
    "call " hook "\n" \
    EACH_VECTOR(LOAD_VECTOR) \
    EACH_WORD(LOAD_WORD) \
    "add $192, %rsp\n" \
    ".cfi_adjust_cfa_offset -192\n"

/* The function's signature is unknown, and it may have arguments on the stack. So the version must find the stack
 * just as the caller left it, and the caller's return address waits in rbx meanwhile. */
__asm__(".text\n"
        ".p2align 4\n"
        ".globl " FUNCTION "\n"
        ".type " FUNCTION ", @function\n"
        FUNCTION ":\n"
        ".cfi_startproc\n"
        "endbr64\n"

        /* An untimed call jumps straight to the current version. */
        "decq tracetune_untimed(%rip)\n"
        "js 2f\n"
        "1: jmp *tracetune_version(%rip)\n"

        /* One call is timed at a time. Nested calls, and those of other threads, go straight through too. */
        "2: mov $1, %r11d\n"
        "xchg %r11d, tracetune_is_timing(%rip)\n"
        "test %r11d, %r11d\n"
        "jnz 1b\n"

        /* Move the return address from the stack to rbx. */
        "mov %rbx, tracetune_saved_rbx(%rip)\n"
        "pop %rbx\n"
        ".cfi_adjust_cfa_offset -8\n"
        ".cfi_register %rip, %rbx\n"

        CALL_SAVING_REGISTERS("tracetune_before")
        "call *tracetune_version(%rip)\n"
        CALL_SAVING_REGISTERS("tracetune_after")

        /* Put the return address back, and let the next call be timed. */
        "push %rbx\n"
        ".cfi_adjust_cfa_offset 8\n"
        ".cfi_offset %rip, -8\n"
        "mov tracetune_saved_rbx(%rip), %rbx\n"
        "movl $0, tracetune_is_timing(%rip)\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size " FUNCTION ", .-" FUNCTION "\n");
