/* Keeps the samples' signal, SIGURG, working in a program that handles, blocks or awaits all signals. */
#include "runtime.h"

static struct sigaction programs_action; /* What the program believes to be installed for SIGURG. */
static int is_taken;

void tt_take_signal(void (*handler)(int, siginfo_t *, void *)) {
    struct sigaction ours = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&ours.sa_mask); /* A handler of the program's might jump out of ours. */
    is_taken = REAL(sigaction)(SIGURG, &ours, &programs_action) == 0;
}

/* If the signal came from no timer of ours, gives it to the program's handler and returns true. */
int tt_pass_on_foreign_signal(siginfo_t *info, void *context) {
    int is_from_perf = info->si_code > 0 && info->si_code != SI_KERNEL;
    if (is_from_perf || info->si_code == SI_TIMER) return 0;
    if (programs_action.sa_handler == SIG_DFL || programs_action.sa_handler == SIG_IGN) return 1;
    if (programs_action.sa_flags & SA_SIGINFO) programs_action.sa_sigaction(SIGURG, info, context);
    else programs_action.sa_handler(SIGURG);
    return 1;
}

static int is_samples_signal(int number) {
    return number == SIGURG && is_taken;
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *before) {
    if (tt_is_guarded(number)) return tt_set_fault_action(number, action, before);
    if (!is_samples_signal(number)) return REAL(sigaction)(number, action, before);
    struct sigaction old = programs_action;
    if (action) programs_action = *action;
    if (before) *before = old;
    return 0;
}

/* The C library's own `signal` would not go through the wrapper above. */
#define WRAP_SIGNAL(name, flags) \
    EXPORT sighandler_t name(int number, sighandler_t handler) { \
        if (!tt_is_guarded(number) && !is_samples_signal(number)) return REAL(name)(number, handler); \
        struct sigaction action = {.sa_handler = handler, .sa_flags = (int)(flags)}; \
        struct sigaction before; \
        sigaction(number, &action, &before); \
        return before.sa_handler; \
    }
WRAP_SIGNAL(signal, SA_RESTART)
WRAP_SIGNAL(__sysv_signal, SA_RESETHAND | SA_NODEFER)

static const sigset_t *without_ours(const sigset_t *set, sigset_t *copy) {
    if (!set || !is_taken) return set;
    *copy = *set;
    sigdelset(copy, SIGURG);
    return copy;
}

/* These two wrap a function that blocks, or that awaits, the signals in its parameter `set`. */
#define WRAP_MASKING(name, parameters, arguments) \
    EXPORT int name parameters { \
        sigset_t copy; \
        set = without_ours(set, &copy); \
        return REAL(name) arguments; \
    }
WRAP_MASKING(sigprocmask, (int how, const sigset_t *set, sigset_t *before), (how, set, before))
WRAP_MASKING(pthread_sigmask, (int how, const sigset_t *set, sigset_t *before), (how, set, before))

#define WRAP_AWAITING(name, parameters, arguments) \
    EXPORT int name parameters { \
        sigset_t copy; \
        set = without_ours(set, &copy); \
        struct thread *thread = CALL(BLOCKING_CALL, #name); \
        int result = REAL(name) arguments; \
        tt_return_from_wait(thread, CALLER); \
        return result; \
    }
WRAP_AWAITING(sigwait, (const sigset_t *set, int *number), (set, number))
WRAP_AWAITING(sigwaitinfo, (const sigset_t *set, siginfo_t *info), (set, info))
WRAP_AWAITING(sigtimedwait, (const sigset_t *set, siginfo_t *info, const struct timespec *limit), (set, info, limit))
