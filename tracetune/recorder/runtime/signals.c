/* Keeps the samples' signal apart from a program that handles, blocks or awaits all signals. */
#include "runtime.h"

#include <signal.h>

static struct sigaction programs;
static int is_taken;

void tt_take_signal(void (*handler)(int, siginfo_t *, void *)) {
    struct sigaction ours = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_RESTART};
    is_taken = !REAL(sigaction)(SIGURG, &ours, &programs);
}

/* Hands on a signal that came from no timer of ours. */
int tt_passed_on(siginfo_t *info, void *context) {
    if (info->si_code == SI_TIMER || (info->si_code > 0 && info->si_code != SI_KERNEL)) return 0;
    if (programs.sa_handler == SIG_DFL || programs.sa_handler == SIG_IGN) return 1;
    if (programs.sa_flags & SA_SIGINFO) programs.sa_sigaction(SIGURG, info, context);
    else programs.sa_handler(SIGURG);
    return 1;
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *before) {
    if (tt_is_guarded(number)) return tt_set_fault_action(number, action, before);
    if (number != SIGURG || !is_taken) return REAL(sigaction)(number, action, before);
    struct sigaction old = programs;
    if (action) programs = *action;
    if (before) *before = old;
    return 0;
}

#define SETTING(name, flags) \
    EXPORT sighandler_t name(int number, sighandler_t handler) { \
        if (!tt_is_guarded(number) && (number != SIGURG || !is_taken)) return REAL(name)(number, handler); \
        struct sigaction before; \
        sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = (int)(flags)}, &before); \
        return before.sa_handler; \
    }
SETTING(signal, SA_RESTART)
SETTING(__sysv_signal, SA_RESETHAND | SA_NODEFER)

static const sigset_t *without_ours(const sigset_t *set, sigset_t *copy) {
    if (!set || !is_taken) return set;
    *copy = *set;
    sigdelset(copy, SIGURG);
    return copy;
}

#define MASKING(name, parameters, arguments) \
    EXPORT int name parameters { \
        sigset_t copy; \
        set = without_ours(set, &copy); \
        return REAL(name) arguments; \
    }
MASKING(sigprocmask, (int how, const sigset_t *set, sigset_t *before), (how, set, before))
MASKING(pthread_sigmask, (int how, const sigset_t *set, sigset_t *before), (how, set, before))
MASKING(sigwait, (const sigset_t *set, int *number), (set, number))
MASKING(sigwaitinfo, (const sigset_t *set, siginfo_t *info), (set, info))
MASKING(sigtimedwait, (const sigset_t *set, siginfo_t *info, const struct timespec *patience), (set, info, patience))
