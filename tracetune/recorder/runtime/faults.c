/* Lets the program survive when the unwinder faults on a wrong table, as hand-written assembly often has.
 * Our handler takes all of SIGSEGV and SIGBUS, and treats any other fault as the program asked for. */
#include "runtime.h"

#include <setjmp.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static struct sigaction programs_segv_action;
static struct sigaction programs_bus_action;
static int is_guarding;
/* Where a fault goes on. It is set only while the unwinder runs. */
static __thread sigjmp_buf *escape __attribute__((tls_model("initial-exec")));

static struct sigaction *programs_action(int number) {
    return number == SIGBUS ? &programs_bus_action : &programs_segv_action;
}

static void set_mask(int how, const sigset_t *set) {
    syscall(SYS_rt_sigprocmask, how, set, NULL, _NSIG / 8);
}

static void real_sigaction(int number, const struct sigaction *action, struct sigaction *before) {
    REAL(sigaction)(number, action, before);
}

static void take_fault(int number, siginfo_t *info, void *context) {
    int was_sent = info->si_code <= 0; /* By kill or raise, and so no real fault. */
    if (escape && !was_sent) {
        set_mask(SIG_SETMASK, &((ucontext_t *)context)->uc_sigmask);
        siglongjmp(*escape, 1);
    }

    struct sigaction action = *programs_action(number);
    if (action.sa_handler == SIG_IGN && was_sent) return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        real_sigaction(number, &action, NULL);
        if (was_sent) raise(number); /* A real fault repeats itself when we return. */
        return;
    }
    if (action.sa_flags & SA_RESETHAND) programs_action(number)->sa_handler = SIG_DFL;
    if (action.sa_flags & SA_SIGINFO) action.sa_sigaction(number, info, context);
    else action.sa_handler(number);
}

int tt_is_guarded(int number) {
    return is_guarding && (number == SIGSEGV || number == SIGBUS);
}

/* Stands in for sigaction. Our handler runs with the mask and on the stack that the program wants for its own. */
int tt_set_fault_action(int number, const struct sigaction *action, struct sigaction *before) {
    struct sigaction old = *programs_action(number);
    if (action) {
        *programs_action(number) = *action;
        struct sigaction ours = *action;
        ours.sa_sigaction = take_fault;
        ours.sa_flags = (int)((unsigned)ours.sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
        real_sigaction(number, &ours, NULL);
    }
    if (before) *before = old;
    return 0;
}

static void guard(int number) {
    struct sigaction action;
    real_sigaction(number, NULL, &action);
    tt_set_fault_action(number, &action, NULL);
}

void tt_guard_faults(void) {
    guard(SIGSEGV);
    guard(SIGBUS);
    is_guarding = 1;
}

/* A fault that is blocked kills at once. Call this only in a signal handler, whose return restores the mask. */
void tt_unblock_faults(void) {
    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGBUS);
    set_mask(SIG_UNBLOCK, &faults);
}

/* Calls work(data). Returns false if that faulted. */
int tt_survives(void (*work)(void *), void *data) {
    sigjmp_buf here;
    if (sigsetjmp(here, 0)) {
        escape = NULL;
        return 0;
    }
    escape = &here;
    work(data);
    escape = NULL;
    return 1;
}
