/* A library that a program loads through tracetune_live.h. It replays a call under the program's own kernel and a new
 * one, while the program runs on. The order is in the file that TRACETUNE_ORDER names.
 */
#define _GNU_SOURCE
#include <ucontext.h>

#include "replay.h"

/* The statement may keep its result in a variable of the caller: on the stack, or in a register that calls preserve. */
static void end_statement(void) {
    ucontext_t context;
    getcontext(&context);
    uint64_t preserved[RETURNED_WORDS] = {0};
#if defined __x86_64__
    static const int registers[] = {REG_RBX, REG_R12, REG_R13, REG_R14, REG_R15};
    for (size_t index = 0; index < sizeof registers / sizeof *registers; index++)
        preserved[index] = (uint64_t)context.uc_mcontext.gregs[registers[index]];
    preserved[RETURNED_WORDS - 1] = *(uint64_t *)__builtin_frame_address(0); /* the caller's rbp */
#elif defined __aarch64__
    for (int number = 19; number <= 28; number++) preserved[number - 19] = context.uc_mcontext.regs[number];
#endif
    end_replay((uintptr_t)__builtin_dwarf_cfa(), preserved);
}

void *tracetune_compare_kernels(const char *library, void *own, void *kernel, void (**end)(void)) {
    static struct order *order = MAP_FAILED;
    int saved_errno = errno;
    if (order == MAP_FAILED) {
        int file = open(getenv("TRACETUNE_ORDER"), O_RDWR);
        order = mmap(NULL, sizeof *order, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        close(file);
    }
    int version = order == MAP_FAILED ? NO_REPLAY : replay_call(order, false, dlopen(library, RTLD_NOW));
    errno = saved_errno;
    if (version == NO_REPLAY) return NULL;
    *end = end_statement;
    return version ? kernel : own;
}
