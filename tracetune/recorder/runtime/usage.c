/* How a thread spends its time on and off the processor.
 *
 * The kernel counts its CPU time and its wait in the run queue. The rest of the wall time was blocked if the thread
 * gave up its core meanwhile. If it did not, a hypervisor or an interrupt took that time, which counts as descheduled.
 */
#include "runtime.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHORTEST_BLOCK_NS = 50000, LONGEST_MEASUREMENT_NS = 50000, MEASURING_ATTEMPTS = 3 };
enum { RUN_NS, QUEUED_NS, TIME_SLICES, SCHEDSTAT_FIELDS };

static int64_t queued_ns(struct thread *thread) {
    int64_t fields[SCHEDSTAT_FIELDS];
    if (!tt_read_numbers(thread, "/proc/thread-self/schedstat", fields, SCHEDSTAT_FIELDS)) return UNKNOWN;
    return fields[TIME_SLICES] ? fields[QUEUED_NS] : UNKNOWN; /* A kernel that does not count gives zeros. */
}

static struct usage measure_once(struct thread *thread) {
    const struct usage *before = &thread->usage;
    struct rusage counts = {0};
    struct usage usage = {.cpu_ns = tt_clock_ns(CLOCK_THREAD_CPUTIME_ID)};
    usage.wall_ns = (int64_t)tt_nanoseconds();
    syscall(SYS_getrusage, RUSAGE_THREAD, &counts);
    usage.system_ns = counts.ru_stime.tv_sec * NS_PER_SECOND + counts.ru_stime.tv_usec * 1000;
    usage.voluntary_switches = counts.ru_nvcsw;
    usage.switches = counts.ru_nvcsw + counts.ru_nivcsw;
    usage.page_faults = counts.ru_minflt + counts.ru_majflt;
    usage.major_faults = counts.ru_majflt;
    /* The file is slow to read, and a thread that has kept its core has not queued. */
    int has_kept_core = before->ticks && usage.switches == before->switches;
    usage.queued_ns = has_kept_core ? before->queued_ns : queued_ns(thread);
    usage.ticks = tt_now();
    return usage;
}

/* The figures must be of one moment, but asking for the CPU time is a likely moment to lose the core. */
static struct usage measure(struct thread *thread) {
    struct usage usage;
    for (int attempt = 0; attempt < MEASURING_ATTEMPTS; attempt++) {
        uint64_t began_ns = tt_nanoseconds();
        usage = measure_once(thread);
        if (tt_nanoseconds() - began_ns < LONGEST_MEASUREMENT_NS) break;
    }
    return usage;
}

/* Adds the interval to the thread's totals, and returns for how long it was surely blocked in it. */
static int64_t account(struct thread *thread, const struct usage *before, const struct usage *after) {
    int64_t off_core_ns = (after->wall_ns - before->wall_ns) - (after->cpu_ns - before->cpu_ns);
    int64_t blocking_switches = after->voluntary_switches - before->voluntary_switches;
    if (before->queued_ns == UNKNOWN || after->queued_ns == UNKNOWN) {
        int was_preempted = after->switches - before->switches > blocking_switches;
        return blocking_switches && !was_preempted ? off_core_ns : 0;
    }

    int64_t in_queue_ns = after->queued_ns - before->queued_ns;
    thread->descheduled_ns += in_queue_ns;
    /* The clocks are read one after the other. What that takes from one interval, it adds to the next. */
    int64_t rest_ns = off_core_ns - in_queue_ns + thread->shortfall_ns;
    thread->shortfall_ns = rest_ns < 0 ? rest_ns : 0;
    if (rest_ns <= 0) return 0;
    if (!blocking_switches) {
        thread->descheduled_ns += rest_ns;
        return 0;
    }
    thread->blocked_ns += rest_ns;
    return rest_ns;
}

/* Finds the place of time that was blocked in a call which we do not wrap.
 *
 * The first event after any long wait takes a reading, so the wait lies between the latest record and this reading.
 * Where in between is not known, and the middle is the least wrong. */
static void place_blocked(struct thread *thread, const struct usage *before, int64_t blocked_ns) {
    const struct usage *after = &thread->usage;
    if (blocked_ns < SHORTEST_BLOCK_NS || after->ticks <= thread->last_ticks) return;
    double ticks_per_ns = (double)(after->ticks - before->ticks) / (double)(after->wall_ns - before->wall_ns);
    int64_t blocked = (int64_t)((double)blocked_ns * ticks_per_ns);
    /* Up to the end of its latest library call, the thread may have been blocked in there. */
    if (thread->left_library > before->ticks) blocked -= (int64_t)(thread->left_library - before->ticks);
    int64_t gap = (int64_t)(after->ticks - thread->last_ticks);
    if (blocked > gap) blocked = gap;
    if ((double)blocked < SHORTEST_BLOCK_NS * ticks_per_ns) return;

    uint64_t began = thread->last_ticks + (uint64_t)(gap - blocked) / 2;
    tt_advance(thread, began);
    thread->blocked_until = began + (uint64_t)blocked;
}

/* This is a step of its own, so that a sample can first leave the functions that are no longer on the stack. */
void tt_show_blocked(struct thread *thread) {
    static const char name[] = "[blocked]";
    if (!thread->blocked_until) return;
    uint32_t id = tt_identify(thread, BLOCKING_CALL, (uintptr_t)name, name)->id;
    tt_record(thread, ENTER, id, AS_BEFORE);
    if (tt_in_library(thread)) tt_write_callers(thread, 0);
    tt_record(thread, LEAVE, id, thread->blocked_until);
    thread->blocked_until = 0;
}

/* Since the latest reading. */
int tt_has_blocked(const struct thread *thread) {
    struct rusage counts = {0};
    syscall(SYS_getrusage, RUSAGE_THREAD, &counts);
    return counts.ru_nvcsw != thread->usage.voluntary_switches;
}

/* Brings `thread->usage` and the totals up to date. */
void tt_measure_usage(struct thread *thread) {
    struct usage before = thread->usage;
    thread->usage = measure(thread);
    if (!before.ticks) return;
    int64_t blocked_ns = account(thread, &before, &thread->usage);
    int is_own_time = !tt_in_library(thread) || (thread->depth && tt_top(thread)->is_unnamed_wait);
    if (is_own_time) place_blocked(thread, &before, blocked_ns);
    if (!tt_in_library(thread)) thread->unsampled_faults += thread->usage.page_faults - before.page_faults;
}
