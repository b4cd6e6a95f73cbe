/* Lets the hooks call code that uses the vector registers.
 *
 * Probes and GCC's hooks run while those registers hold arguments and results. So on x86-64, the files on the hooks'
 * usual path are compiled without them (recorder/building.py lists these files), and reach all others through here.
 */
#include "runtime.h"

#ifdef __x86_64__
void *tt_saving_vectors(void *function, struct thread *thread, uintptr_t argument, int has_xsave);
__asm__(".text; .p2align 4; .globl tt_saving_vectors; .hidden tt_saving_vectors; .type tt_saving_vectors,@function\n"
        "tt_saving_vectors: .cfi_startproc\n"
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp,-16; mov %rsp,%rbp; .cfi_def_cfa_register %rbp\n"
        "push %rbx; push %r12; .cfi_offset %rbx,-24; .cfi_offset %r12,-32\n"
        "sub $2752,%rsp; and $-64,%rsp\n"
        "mov %rdi,%r11; mov %rsi,%rdi; mov %rdx,%rsi; mov %ecx,%ebx\n"
        /* Save them. xsave needs a cleared header, and 0xe7 asks it for x87, SSE, AVX and AVX-512: 2,688 bytes. */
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
        "lea -16(%rbp),%rsp; pop %r12; pop %rbx; pop %rbp; .cfi_def_cfa %rsp,8; ret\n"
        ".cfi_endproc; .size tt_saving_vectors,.-tt_saving_vectors\n");
#endif

/* Returns function(thread, argument). */
void *tt_preserving(void *(*function)(struct thread *, uintptr_t), struct thread *thread, uintptr_t argument) {
#ifdef __x86_64__
    return tt_saving_vectors((void *)function, thread, argument, __builtin_cpu_supports("avx"));
#else
    return function(thread, argument);
#endif
}
