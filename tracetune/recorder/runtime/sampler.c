/* The timers that interrupt a program which was not instrumented, to take its call stack.
 *
 * They count the thread's CPU time, so they never cut a sleep short. Their signal is SIGURG, which is ignored by
 * default, and so is harmless even after exec.
 *
 * The POSIX timer fires at the kernel's ticks. It also sees time in page faults and system calls, and signals once the
 * thread is back at the instruction that caused them. perf's timer can be faster, but sees only the program's own code.
 */
#include "runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <ucontext.h>
#include <unistd.h>

/* Linux's clocks for what its ticks have charged to the running thread. */
enum { TICKED_CPU_CLOCK = -4, TICKED_USER_CLOCK = -3 };

enum { MOST_MISSED_PERIODS = 8 };

static int64_t tick_ns;
static int is_tick_timer_harmless;

static uintptr_t interrupted_at(const ucontext_t *context) {
#if defined __x86_64__
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#elif defined __aarch64__
    return context->uc_mcontext.pc;
#else
    return (uintptr_t)context->uc_mcontext.regs->nip;
#endif
}

static uintptr_t interrupted_sp(const ucontext_t *context) {
#if defined __x86_64__
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
#elif defined __aarch64__
    return context->uc_mcontext.sp;
#else
    return (uintptr_t)context->uc_mcontext.regs->gpr[1];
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

static int64_t sampling_period_ns(void) {
    return NS_PER_SECOND / (int64_t)tt_settings.sampling_hz;
}

/* A long system call is interrupted only once, so its sample stands for several. */
static void write_sample(struct thread *thread, const ucontext_t *context, uintptr_t address, int64_t kernel_ns) {
    int64_t periods = kernel_ns / sampling_period_ns();
    tt_record(thread, SAMPLE, periods > 1 ? (uint32_t)periods : 1, tt_now());
    tt_data(thread, (int64_t)address);
    tt_data(thread, kernel_ns > 0);
    tt_data(thread, thread->unsampled_faults);
    thread->unsampled_faults = 0;
    /* The top frame is the interrupted function itself, unless a marked region has come above that. */
    uint32_t callers_depth = thread->depth && tt_top(thread)->layer == SAMPLED ? thread->depth - 1 : 0;
    for (int count = tt_data_of_callers(thread, callers_depth); count < MOST_CALLERS; count++) tt_data(thread, 0);
    write_registers(thread, context);
}

/* Returns the time in the kernel since the POSIX timer's last signal, or 0 if most of the time was outside it. */
static int64_t take_kernel_ns(struct thread *thread) {
    int64_t user_total_ns = tt_clock_ns(TICKED_USER_CLOCK);
    int64_t system_total_ns = tt_clock_ns(TICKED_CPU_CLOCK) - user_total_ns;
    int64_t user_ns = user_total_ns - thread->tick_user_ns;
    int64_t system_ns = system_total_ns - thread->tick_system_ns;
    thread->tick_user_ns = user_total_ns;
    thread->tick_system_ns = system_total_ns;
    return system_ns > user_ns ? system_ns : 0;
}

/* With both timers, a tick that hit the kernel has all the time until the next, and perf's samples share the rest.
 * That gives the kernel its true part. Returns whether this signal is to be a sample. */
static int takes_its_turn(struct thread *thread, int is_tick, int64_t kernel_ns) {
    if (!is_tick) {
        /* The turn must end even if no tick ever hits the thread again. */
        if (thread->cpu_at_signal_ns - thread->cpu_at_tick_ns > 2 * tick_ns) thread->was_tick_in_kernel = 0;
        return !thread->was_tick_in_kernel;
    }
    thread->cpu_at_tick_ns = thread->cpu_at_signal_ns;
    /* After a long system call, or one that blocked, the time before the signal is the sample's too. */
    int follows_closely = tt_now() - thread->last_ticks < (uint64_t)(2 * tick_ns / 1000) * tt_settings.ticks_per_us;
    int begins_short_turn = kernel_ns && follows_closely && !thread->was_tick_in_kernel;
    int ends_turn = !kernel_ns && thread->was_tick_in_kernel;
    thread->was_tick_in_kernel = kernel_ns > 0;
    /* Only a new stack can tell that the thread has left the function of its last sample before it blocked. */
    if (ends_turn && !follows_closely && tt_has_blocked(thread)) return 1;
    if (begins_short_turn || ends_turn) {
        if (tt_now() >= thread->next_reading) tt_read_counters(thread);
        tt_advance(thread, tt_now());
    }
    return kernel_ns > 0;
}

/* A sample has the time since the record before it, so its stack is shown before the counters' reading is written. */
static void sample(struct thread *thread, int is_tick, const ucontext_t *context) {
    int64_t kernel_ns = is_tick ? take_kernel_ns(thread) : 0;
    if (thread->skips_samples) return;
    if (thread->has_perf_timer && !takes_its_turn(thread, is_tick, kernel_ns)) return;

    int is_reading_due = tt_now() >= thread->next_reading;
    if (is_reading_due) {
        tt_check_schedule(thread);
        tt_measure_usage(thread);
    }
    uintptr_t address = 0;
    if (tt_process->sampling_hz && !tt_in_library(thread) && !tt_is_ours(interrupted_at(context))) {
        /* An exception may have ended exact calls unseen. */
        while (tt_exact_sp(thread) < interrupted_sp(context)) tt_pop_layer(thread, EXACT, AS_BEFORE);
        tt_unblock_faults();
        address = tt_show_sample(thread, interrupted_at(context));
    }
    if (is_reading_due) tt_write_reading(thread);
    if (address) write_sample(thread, context, address, kernel_ns);
}

static void take_sample(int number, siginfo_t *info, void *context) {
    (void)number;
    if (tt_pass_on_foreign_signal(info, context)) return;
    struct thread *thread = tt_hold();
    if (!thread) return;
    int saved_errno = errno;
    thread->cpu_at_signal_ns = tt_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    sample(thread, info->si_code == SI_TIMER, context);
    errno = saved_errno;
    tt_release(thread);
}

/* Older kernels send a CPU timer's signal from the tick itself, and so can end a system call that is about to wait. */
static int defers_timer_signals(void) {
    struct utsname system;
    int major;
    int minor;
    if (uname(&system) != 0 || sscanf(system.release, "%d.%d", &major, &minor) != 2) return 0;
    int version = 100 * major + minor;
#if defined __x86_64__
    return version >= 510;
#elif defined __aarch64__
    return version >= 516;
#else
    (void)version;
    return 0;
#endif
}

void tt_prepare_sampling(void) {
    if (!tt_settings.sampling_hz) return;
    struct timespec tick = {0, 0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    tick_ns = tick.tv_nsec;
    is_tick_timer_harmless = defers_timer_signals();
    tt_prepare_unwinder();
    tt_guard_faults();
    tt_take_signal(take_sample);
}

static int start_perf_timer(struct thread *thread, pid_t thread_id, long period_ns) {
    thread->has_tried_perf_timer = 1;
    struct perf_event_attr clock = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof clock,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)period_ns,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    int descriptor = (int)syscall(SYS_perf_event_open, &clock, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (descriptor < 0) return 0;
    struct f_owner_ex owner = {F_OWNER_TID, thread_id};
    int signals = fcntl(descriptor, F_SETOWN_EX, &owner) == 0 && fcntl(descriptor, F_SETSIG, SIGURG) == 0 &&
                  fcntl(descriptor, F_SETFL, O_ASYNC) == 0;
    void *page = signals ? mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, descriptor, 0) : MAP_FAILED;
    syscall(SYS_close, descriptor);
    if (page != MAP_FAILED) thread->sampling_page = page;
    return page != MAP_FAILED;
}

static int start_posix_timer(struct thread *thread, pid_t thread_id, long period_ns) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG};
    event._sigev_un._tid = thread_id;
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &thread->timer) != 0) return 0;
    thread->has_timer = 1;
    thread->cpu_at_signal_ns = thread->usage.cpu_ns;
    take_kernel_ns(thread);
    struct timespec period = {period_ns / NS_PER_SECOND, period_ns % NS_PER_SECOND};
    struct itimerspec schedule = {.it_interval = period, .it_value = period};
    return timer_settime(thread->timer, 0, &schedule, NULL) == 0;
}

void tt_start_sampling(struct thread *thread) {
    if (!tt_process->sampling_hz) return;
    tt_open_sites(thread);
    pid_t thread_id = (pid_t)syscall(SYS_gettid);
    long period_ns = sampling_period_ns();
    if (is_tick_timer_harmless && period_ns >= tick_ns && start_posix_timer(thread, thread_id, period_ns)) return;
    thread->has_perf_timer = start_perf_timer(thread, thread_id, period_ns);
    if (thread->has_perf_timer) {
        /* Half a tick has always passed by the next, so the timer fires at each. */
        if (is_tick_timer_harmless) start_posix_timer(thread, thread_id, tick_ns / 2);
    } else if (!start_posix_timer(thread, thread_id, period_ns)) {
        tt_note("No timer could be started, so there are no samples");
    }
}

/* A thread that wakes on a timer of its own may always run between two ticks. Then perf's timer has to help out. */
void tt_check_sampling(struct thread *thread) {
    if (!thread->has_timer || thread->has_tried_perf_timer) return;
    if (thread->usage.cpu_ns - thread->cpu_at_signal_ns < MOST_MISSED_PERIODS * sampling_period_ns()) return;
    thread->has_perf_timer = start_perf_timer(thread, (pid_t)syscall(SYS_gettid), sampling_period_ns());
}

void tt_stop_sampling(struct thread *thread) {
    if (thread->sampling_page) munmap(thread->sampling_page, (size_t)getpagesize());
    thread->sampling_page = NULL;
    if (thread->has_timer) timer_delete(thread->timer);
    thread->has_timer = 0;
    tt_close_sites(thread);
}
