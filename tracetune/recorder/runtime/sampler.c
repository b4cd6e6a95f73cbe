/* The timers that interrupt a program which was not instrumented, to take its call stack.
 *
 * They count the thread's CPU time, so they never cut a sleep short. Their signal is SIGURG, which is ignored by
 * default, and so is harmless even after exec.
 */
#include "runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static uintptr_t interrupted_at(const ucontext_t *context) {
#if defined __x86_64__
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#elif defined __aarch64__
    return context->uc_mcontext.pc;
#else
    return (uintptr_t)context->uc_mcontext.regs->nip;
#endif
}

/* In the order that binaries/architectures.py expects. A word keeps 58 bits, which hold any address or index. */
static void write_registers(struct thread *thread, const ucontext_t *context) {
#if defined __x86_64__
    for (int number = REG_R8; number <= REG_RSP; number++) tt_data(thread, context->uc_mcontext.gregs[number]);
#elif defined __aarch64__
    for (size_t number = 0; number < LENGTH(context->uc_mcontext.regs); number++)
        tt_data(thread, (int64_t)context->uc_mcontext.regs[number]);
    tt_data(thread, (int64_t)context->uc_mcontext.sp);
#else
    (void)thread;
    (void)context;
#endif
}

static void write_sample(struct thread *thread, const ucontext_t *context) {
    tt_record(thread, SAMPLE, 0, AS_BEFORE);
    tt_data(thread, (int64_t)interrupted_at(context));
    write_registers(thread, context);
}

static void take_sample(int number, siginfo_t *info, void *context) {
    (void)number;
    if (tt_pass_on_foreign_signal(info, context)) return;
    struct thread *thread = tt_hold();
    if (!thread) return;
    int saved_errno = errno;
    if (tt_now() >= thread->next_reading) tt_read_counters(thread);
    if (tt_process->sampling_hz && !tt_in_library(thread)) {
        tt_unblock_faults();
        if (tt_show_sample(thread, interrupted_at(context))) write_sample(thread, context);
    }
    errno = saved_errno;
    tt_release(thread);
}

void tt_prepare_sampling(void) {
    tt_find_libraries();
    if (!tt_settings.sampling_hz) return;
    tt_prepare_unwinder();
    tt_guard_faults();
    tt_take_signal(take_sample);
}

static int start_perf_timer(struct thread *thread, pid_t thread_id, long period_ns) {
    struct perf_event_attr clock = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof clock,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)period_ns,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    int descriptor = tt_high_descriptor(syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0));
    thread->sampling_descriptor = descriptor;
    if (descriptor < 0) return 0;
    struct f_owner_ex owner = {F_OWNER_TID, thread_id};
    return fcntl(descriptor, F_SETOWN_EX, &owner) == 0 && fcntl(descriptor, F_SETSIG, SIGURG) == 0 &&
           fcntl(descriptor, F_SETFL, O_ASYNC) == 0;
}

/* This one fires only at the kernel's ticks, but needs no permission. */
static int start_posix_timer(struct thread *thread, pid_t thread_id, long period_ns) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG};
    event._sigev_un._tid = thread_id;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &thread->timer) != 0) return 0;
    thread->has_timer = 1;
    struct timespec period = {period_ns / NS_PER_SECOND, period_ns % NS_PER_SECOND};
    struct itimerspec schedule = {.it_interval = period, .it_value = period};
    return timer_settime(thread->timer, 0, &schedule, NULL) == 0;
}

void tt_start_sampling(struct thread *thread) {
    thread->sampling_descriptor = -1;
    if (!tt_process->sampling_hz) return;
    tt_open_sites(thread);
    pid_t thread_id = (pid_t)syscall(SYS_gettid);
    long period_ns = NS_PER_SECOND / (long)tt_process->sampling_hz;
    if (start_perf_timer(thread, thread_id, period_ns)) return;
    if (start_posix_timer(thread, thread_id, period_ns)) return;
    tt_note("No timer could be started, so there are no samples");
}

void tt_stop_sampling(struct thread *thread) {
    /* The program may have closed our descriptor, and opened a file of its own under that number. */
    int descriptor = thread->sampling_descriptor;
    if (descriptor >= 0 && fcntl(descriptor, F_GETSIG) == SIGURG) syscall(SYS_close, descriptor);
    thread->sampling_descriptor = -1;
    if (thread->has_timer) timer_delete(thread->timer);
    thread->has_timer = 0;
    tt_close_sites(thread);
}
