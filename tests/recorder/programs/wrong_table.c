/* Makes the unwinder fault: without a handler of its own, with one, and with all signals blocked. */
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

/* Its unwind table does not tell of the push, so its caller seems to be at address 1. */
void liar(void);
__asm__(".text; .globl liar; .type liar,@function\n"
        "liar: .cfi_startproc\n"
        "push $1\n"
        "mov $200000000,%ecx\n"
        "1: dec %ecx; jnz 1b\n"
        "pop %rax; ret\n"
        ".cfi_endproc; .size liar,.-liar");

static sigjmp_buf back;
static volatile int faults;

static void recover(int number) {
    faults++;
    siglongjmp(back, number);
}

int main(void) {
    liar();

    struct sigaction once = {.sa_handler = recover, .sa_flags = SA_RESETHAND};
    struct sigaction before;
    sigaction(SIGSEGV, &once, &before);
    if (before.sa_handler != SIG_DFL) return 2;
    liar();
    if (!sigsetjmp(back, 1)) *(volatile int *)8 = 0;
    if (signal(SIGSEGV, SIG_DFL) != SIG_DFL) return 3;

    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, 0);
    liar();
    return faults != 1;
}
