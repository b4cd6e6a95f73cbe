/* Lets the unwinder fail on a wrong table, as hand-written assembly often has. Other faults stay the program's. */
#include "runtime.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static struct sigaction programs[2]; /* for SIGSEGV and SIGBUS */
static int is_guarding;
static __thread sigjmp_buf *escape __attribute__((tls_model("initial-exec")));

static void set_mask(int how, const sigset_t *set) { syscall(SYS_rt_sigprocmask, how, set, NULL, _NSIG / 8); }

/* One place, so that it is looked up at the start, and not in a handler. */
static void real_action(int number, const struct sigaction *action, struct sigaction *before) { REAL(sigaction)(number, action, before); }

static void take_fault(int number, siginfo_t *info, void *context) {
    int was_sent = info->si_code <= 0;
    if (escape && !was_sent) {
        set_mask(SIG_SETMASK, &((ucontext_t *)context)->uc_sigmask);
        siglongjmp(*escape, 1);
    }
    struct sigaction action = programs[number == SIGBUS];
    if (action.sa_handler == SIG_IGN && was_sent) return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        real_action(number, &action, NULL);
        if (was_sent) raise(number); /* a real fault repeats itself */
        return;
    }
    if (action.sa_flags & SA_RESETHAND) programs[number == SIGBUS].sa_handler = SIG_DFL;
    if (action.sa_flags & SA_SIGINFO) action.sa_sigaction(number, info, context);
    else action.sa_handler(number);
}

int tt_is_guarded(int number) { return is_guarding && (number == SIGSEGV || number == SIGBUS); }

/* Our handler runs with the mask and on the stack that the program wants for its own. */
int tt_set_fault_action(int number, const struct sigaction *action, struct sigaction *before) {
    struct sigaction old = programs[number == SIGBUS];
    if (action) {
        struct sigaction ours = programs[number == SIGBUS] = *action;
        ours.sa_sigaction = take_fault, ours.sa_flags = (int)((unsigned)ours.sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
        real_action(number, &ours, NULL);
    }
    if (before) *before = old;
    return 0;
}

void tt_guard_faults(void) {
    const int numbers[] = {SIGSEGV, SIGBUS};
    for (int each = 0; each < 2; each++) {
        struct sigaction action;
        real_action(numbers[each], NULL, &action);
        tt_set_fault_action(numbers[each], &action, NULL);
    }
    is_guarding = 1;
}

/* For a signal handler, whose return restores the mask: a blocked fault would kill. */
void tt_unblock_faults(void) {
    sigset_t faults;
    sigemptyset(&faults), sigaddset(&faults, SIGSEGV), sigaddset(&faults, SIGBUS);
    set_mask(SIG_UNBLOCK, &faults);
}

int tt_survives(void (*work)(void *), void *data) {
    sigjmp_buf here;
    if (sigsetjmp(here, 0)) return escape = NULL, 0;
    escape = &here;
    work(data);
    return escape = NULL, 1;
}
