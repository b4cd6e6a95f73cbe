/* A part of chooser.c: reads the clock and the counters, remembers the latest calls, and finds their period.
 *
 * Where short calls differ in their work, the mean of a batch of them stands for one call.
 */
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Events 0 and 1 of this type are cycles and instructions. On a machine without them, a test can use another type. */
#ifndef EVENT_TYPE
#define EVENT_TYPE PERF_TYPE_HARDWARE
#endif

enum {
    LONGEST_PERIOD = 8, /* in calls */
    TIMED_PERIODS = 3,  /* a measurement is the median of this many periods */
    REMEMBERED_CALLS = TIMED_PERIODS * LONGEST_PERIOD,
    BATCH_GROWTH = 4,
    LONGEST_BATCH_NS = 200000,
};

/* Tolerances, as shares of the values that are compared. */
static const double STEADY_TOLERANCE = 0.05;
static const double INSTRUCTIONS_TOLERANCE = 0.2;
static const double CLOCK_NOISE_NS = 40; /* the times of two equal calls may differ by this, however short they are */

struct reading {
    double nanoseconds;
    double cycles; /* this and the next are 0 without hardware counters */
    double instructions;
};

static struct reading call_began;
static struct reading recent_calls[REMEMBERED_CALLS]; /* a ring */
static int timed_calls;                               /* in the present measurement */
static int period;                                    /* the number of calls after which their times repeat */

static int batch_size = 1;
static int batched_calls; /* so far */
static struct reading batch_sum;

/* Returns a descriptor that reads this thread's cycles and instructions together, or -1. */
static int open_counters(void) {
    struct perf_event_attr event = {
        .type = EVENT_TYPE,
        .size = sizeof event,
        .config = PERF_COUNT_HW_CPU_CYCLES,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .read_format = PERF_FORMAT_GROUP,
    };
    int group = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (group < 0) return -1;
    event.config = PERF_COUNT_HW_INSTRUCTIONS;
    event.disabled = 0;
    if (syscall(SYS_perf_event_open, &event, 0, -1, group, PERF_FLAG_FD_CLOEXEC) < 0) {
        close(group);
        return -1;
    }
    /* The group starts only now. A counter that joins a running group may stand still until the next context switch. */
    ioctl(group, PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
    return group;
}

static struct reading read_now(void) {
    static __thread bool has_tried_counters;
    static __thread int counters = -1;
    if (!has_tried_counters) {
        has_tried_counters = true;
        counters = open_counters();
    }
    struct {
        uint64_t group_size, cycles, instructions;
    } counts = {0};
    if (counters >= 0) syscall(SYS_read, counters, &counts, sizeof counts);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (struct reading){
        .nanoseconds = (double)now.tv_sec * 1e9 + (double)now.tv_nsec,
        .cycles = (double)counts.cycles,
        .instructions = (double)counts.instructions,
    };
}

static void forget_calls(void) {
    timed_calls = 0;
    batched_calls = 0;
    batch_sum = (struct reading){0};
}

/* Returns whether the call that has just ended completes a batch. That ends early if the calls have become long. */
static bool remember_call(void) {
    struct reading now = read_now();
    batch_sum.nanoseconds += now.nanoseconds - call_began.nanoseconds;
    batch_sum.cycles += now.cycles - call_began.cycles;
    batch_sum.instructions += now.instructions - call_began.instructions;
    batched_calls++;
    if (batched_calls < batch_size && batch_sum.nanoseconds < 10 * LONGEST_BATCH_NS) return false;

    recent_calls[timed_calls++ % REMEMBERED_CALLS] = (struct reading){
        .nanoseconds = batch_sum.nanoseconds / batched_calls,
        .cycles = batch_sum.cycles / batched_calls,
        .instructions = batch_sum.instructions / batched_calls,
    };
    batched_calls = 0;
    batch_sum = (struct reading){0};
    return true;
}

/* The latest call has the age 0. */
static const struct reading *recent_call(int age) {
    return &recent_calls[(timed_calls - 1 - age) % REMEMBERED_CALLS];
}

static bool are_close(double a, double b, double tolerance, double noise) {
    return a < b * (1 + tolerance) + noise && b < a * (1 + tolerance) + noise;
}

static bool can_grow_batches(double call_ns) {
    return (call_ns + CLOCK_NOISE_NS) * batch_size * BATCH_GROWTH <= LONGEST_BATCH_NS;
}

static double clock_noise_ns(int calls) {
    return CLOCK_NOISE_NS * calls / batch_size;
}

static bool has_counts(const struct reading *call) {
    return call->cycles > 0 && call->instructions > 0;
}

static bool are_alike(const struct reading *a, const struct reading *b) {
    if (!has_counts(a) || !has_counts(b))
        return are_close(a->nanoseconds, b->nanoseconds, STEADY_TOLERANCE, clock_noise_ns(1));
    bool has_same_ipc = are_close(a->instructions / a->cycles, b->instructions / b->cycles, STEADY_TOLERANCE, 0);
    return has_same_ipc && are_close(a->instructions, b->instructions, INSTRUCTIONS_TOLERANCE, 0);
}

static bool calls_repeat_after(int length) {
    for (int age = 0; age < (TIMED_PERIODS - 1) * length; age++)
        if (!are_alike(recent_call(age), recent_call(age + length))) return false;
    return true;
}

/* Returns the shortest period that the recent calls have gone through three times, or 0 if there is none. */
static int find_period(void) {
    for (int length = 1; length <= LONGEST_PERIOD && TIMED_PERIODS * length <= timed_calls; length++)
        if (calls_repeat_after(length)) return length;
    return 0;
}

static double median_of_three(double a, double b, double c) {
    double low = a < b ? a : b;
    double high = a < b ? b : a;
    if (c < low) return low;
    if (c > high) return high;
    return c;
}

/* Returns the median time of the last three periods. */
static double typical_period_ns(void) {
    double sums[TIMED_PERIODS] = {0};
    for (int age = 0; age < TIMED_PERIODS * period; age++) sums[age / period] += recent_call(age)->nanoseconds;
    return median_of_three(sums[0], sums[1], sums[2]);
}

/* It needs a full ring. */
static double mean_call_ns(void) {
    double sum = 0;
    for (int age = 0; age < REMEMBERED_CALLS; age++) sum += recent_call(age)->nanoseconds;
    return sum / REMEMBERED_CALLS;
}
