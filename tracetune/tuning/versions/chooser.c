/* The chooser is linked in place of a function that was built in several versions. It times the function's calls,
 * tries each version in turn, and keeps the fastest. The method follows Fursin's run-time evaluation of versions.
 *
 * versions.h, which cloning.py writes, gives the name of the FUNCTION, its CLONES and their LABELS.
 *
 * The chooser moves through four states:
 *   SEEKING   runs the baseline until its calls are steady: their times repeat with a period of one or more calls.
 *   TRYING    times a candidate.
 *   CHECKING  times the baseline again. The candidate's time is believed only if the baseline's has not changed.
 *   SETTLED   runs the best version, and times a few calls now and then. If they change, it starts again.
 */
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "versions.h"

/* Events 0 and 1 of this type are cycles and instructions. On a machine without them, a test can use another type. */
#ifndef EVENT_TYPE
#define EVENT_TYPE PERF_TYPE_HARDWARE
#endif

static void (*const clones[])(void) = {CLONES};
static const char *const labels[] = {LABELS};

enum {
    BASELINE = 0,
    VERSIONS = sizeof clones / sizeof *clones,
    LONGEST_PERIOD = 8, /* in calls */
    TIMED_PERIODS = 3,  /* a measurement is the median of this many periods */
    REMEMBERED_CALLS = TIMED_PERIODS * LONGEST_PERIOD,
    MOST_COMPARISONS = 7,      /* of one candidate with the baseline */
    PERIODS_IN_A_COMPARISON = 8, /* roughly: three and a warm-up, for each of the two */
    COMPARE_FOR_NS = 20000000, /* comparisons of a candidate are repeated only while they take less than this */
    MOST_SPOILT_COMPARISONS = 30,
    CHECK_EVERY_NS = 2000000,   /* once settled */
    CHECKS_FOR_A_NEW_PHASE = 3, /* so many in a row must differ */
    /* Calls may never become steady. After so many, the chooser lets a long stretch pass untimed to save its cost. */
    MOST_UNSTEADY_CALLS = 1000 * REMEMBERED_CALLS,
    UNTIMED_AFTER_UNSTEADY = 1000000,
};

/* Tolerances, as shares of the values that are compared. */
static const double STEADY_TOLERANCE = 0.05;
static const double INSTRUCTIONS_TOLERANCE = 0.2;
static const double BASELINE_TOLERANCE = 0.08;
static const double PHASE_TOLERANCE = 0.4;
static const double CLOCK_NOISE_NS = 40; /* the times of two equal calls may differ by this, however short they are */
static const double HIGHEST_WINNING_COST = 0.98; /* a version must be 2% faster to replace the baseline */

/* ---- The entry point, which takes the function's name ---- */

#define USED_BY_ASSEMBLY __attribute__((used, visibility("hidden")))

USED_BY_ASSEMBLY void (*tracetune_version)(void) = FIRST_CLONE;
USED_BY_ASSEMBLY long tracetune_untimed; /* how many more calls go straight to that version */
USED_BY_ASSEMBLY int tracetune_is_timing;
USED_BY_ASSEMBLY uintptr_t tracetune_saved_rbx;

/* The registers that may hold arguments or results, with their offsets in a save area on the stack. */
#define EACH_VECTOR(move) move(0) move(1) move(2) move(3) move(4) move(5) move(6) move(7)
#define EACH_WORD(move) \
    move(rax, 128) move(rdi, 136) move(rsi, 144) move(rdx, 152) \
    move(rcx, 160) move(r8, 168) move(r9, 176) move(r10, 184)
#define STORE_VECTOR(number) "movaps %xmm" #number ", " #number "*16(%rsp)\n"
#define LOAD_VECTOR(number) "movaps " #number "*16(%rsp), %xmm" #number "\n"
#define STORE_WORD(name, offset) "mov %" #name ", " #offset "(%rsp)\n"
#define LOAD_WORD(name, offset) "mov " #offset "(%rsp), %" #name "\n"

/* The stack pointer moves in one step, so that the unwind table is right at whichever instruction a sample falls. */
#define CALL_SAVING_REGISTERS(hook) \
    "sub $192, %rsp\n" \
    ".cfi_adjust_cfa_offset 192\n" \
    EACH_WORD(STORE_WORD) \
    EACH_VECTOR(STORE_VECTOR) \
    "call " hook "\n" \
    EACH_VECTOR(LOAD_VECTOR) \
    EACH_WORD(LOAD_WORD) \
    "add $192, %rsp\n" \
    ".cfi_adjust_cfa_offset -192\n"

/* The function's signature is unknown, and it may have arguments on the stack. So the version must find the stack
 * just as the caller left it, and the caller's return address waits in rbx meanwhile. */
__asm__(".text\n"
        ".p2align 4\n"
        ".globl " FUNCTION "\n"
        ".type " FUNCTION ", @function\n"
        FUNCTION ":\n"
        ".cfi_startproc\n"
        "endbr64\n"

        /* An untimed call jumps straight to the current version. */
        "decq tracetune_untimed(%rip)\n"
        "js 2f\n"
        "1: jmp *tracetune_version(%rip)\n"

        /* One call is timed at a time. Nested calls, and those of other threads, go straight through too. */
        "2: mov $1, %r11d\n"
        "xchg %r11d, tracetune_is_timing(%rip)\n"
        "test %r11d, %r11d\n"
        "jnz 1b\n"

        /* Move the return address from the stack to rbx. */
        "mov %rbx, tracetune_saved_rbx(%rip)\n"
        "pop %rbx\n"
        ".cfi_adjust_cfa_offset -8\n"
        ".cfi_register %rip, %rbx\n"

        CALL_SAVING_REGISTERS("tracetune_before")
        "call *tracetune_version(%rip)\n"
        CALL_SAVING_REGISTERS("tracetune_after")

        /* Put the return address back, and let the next call be timed. */
        "push %rbx\n"
        ".cfi_adjust_cfa_offset 8\n"
        ".cfi_offset %rip, -8\n"
        "mov tracetune_saved_rbx(%rip), %rbx\n"
        "movl $0, tracetune_is_timing(%rip)\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size " FUNCTION ", .-" FUNCTION "\n");

/* ---- Timing calls ---- */

struct reading {
    double nanoseconds;
    double cycles; /* this and the next are 0 without hardware counters */
    double instructions;
};

static struct reading call_began;
static struct reading recent_calls[REMEMBERED_CALLS]; /* a ring */
static int timed_calls;                               /* in the present measurement */
static int period;                                    /* the number of calls after which their times repeat */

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

/* The latest call has the age 0. */
static const struct reading *recent_call(int age) {
    return &recent_calls[(timed_calls - 1 - age) % REMEMBERED_CALLS];
}

static bool are_close(double a, double b, double tolerance, double noise) {
    return a < b * (1 + tolerance) + noise && b < a * (1 + tolerance) + noise;
}

static bool has_counts(const struct reading *call) {
    return call->cycles > 0 && call->instructions > 0;
}

static bool are_alike(const struct reading *a, const struct reading *b) {
    if (!has_counts(a) || !has_counts(b))
        return are_close(a->nanoseconds, b->nanoseconds, STEADY_TOLERANCE, CLOCK_NOISE_NS);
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

/* ---- Reporting decisions ---- */

static void append_line(const char *path, const char *format, va_list values) {
    FILE *file = fopen(path, "ae");
    if (!file) return;
    fprintf(file, "%.0f ", read_now().nanoseconds);
    vfprintf(file, format, values);
    fputc('\n', file);
    fclose(file);
}

/* Writes a decision as a marker into the recording, if there is one, and into the file TRACETUNE_DECISIONS. */
__attribute__((format(printf, 1, 2))) static void announce(const char *format, ...) {
    va_list values;
    const char *recording = getenv("TRACETUNE_RECORDING");
    if (recording) {
        char markers[4096];
        snprintf(markers, sizeof markers, "%s/%d.markers", recording, (int)getpid());
        va_start(values, format);
        append_line(markers, format, values);
        va_end(values);
    }
    const char *decisions = getenv("TRACETUNE_DECISIONS");
    if (decisions) {
        va_start(values, format);
        append_line(decisions, format, values);
        va_end(values);
    }
}

/* ---- Choosing ---- */

enum state { SEEKING, TRYING, CHECKING, SETTLED };

static enum state state = SEEKING;
static double reference_ns;    /* the time of a period under the baseline, or once settled under the kept version */
static double costs[VERSIONS]; /* each version's time over the baseline's, or 0 if it could not be measured */
static int differing_checks;   /* in a row, since it settled */

static int candidate;       /* the version being judged; BASELINE before the first of a phase */
static double candidate_ns; /* the time of a period under it */
static int comparisons;
static int spoilt_comparisons;                /* during which the baseline's time changed */
static double sorted_costs[MOST_COMPARISONS]; /* one from each comparison */

/* Switches to a version, and begins a new measurement. */
static void enter(enum state next, int version) {
    state = next;
    tracetune_version = clones[version];
    timed_calls = 0;
}

static int best_version(void) {
    int best = BASELINE;
    double best_cost = HIGHEST_WINNING_COST;
    for (int version = BASELINE + 1; version < VERSIONS; version++) {
        if (costs[version] > 0 && costs[version] < best_cost) {
            best = version;
            best_cost = costs[version];
        }
    }
    return best;
}

static void try_candidate_or_settle(void) {
    if (candidate < VERSIONS) {
        enter(TRYING, candidate);
        return;
    }
    int best = best_version();
    announce("Keeps version %d: %s", best, labels[best]);
    reference_ns = 0; /* the first check will set it */
    differing_checks = 0;
    enter(SETTLED, best);
}

static void seek_steady_calls(void) {
    period = find_period();
    if (period) {
        reference_ns = typical_period_ns();
        if (candidate == BASELINE) {
            announce("Calls are steady, with a period of %d; trying the versions", period);
            candidate = BASELINE + 1;
        }
        try_candidate_or_settle();
    } else if (timed_calls >= MOST_UNSTEADY_CALLS) {
        timed_calls = 0;
        tracetune_untimed = UNTIMED_AFTER_UNSTEADY;
    }
}

static void add_comparison(double cost) {
    int position = comparisons;
    while (position > 0 && sorted_costs[position - 1] > cost) {
        sorted_costs[position] = sorted_costs[position - 1];
        position--;
    }
    sorted_costs[position] = cost;
    comparisons++;
}

/* Short calls are compared several times, and always an odd number of times, so that there is a median. */
static bool needs_another_comparison(void) {
    if (comparisons >= MOST_COMPARISONS) return false;
    double spent_ns = PERIODS_IN_A_COMPARISON * reference_ns * comparisons;
    return comparisons % 2 == 0 || spent_ns < COMPARE_FOR_NS;
}

static double median_cost(void) {
    return comparisons ? sorted_costs[comparisons / 2] : 0;
}

static void move_to_next_candidate(void) {
    costs[candidate] = median_cost();
    candidate++;
    comparisons = 0;
    spoilt_comparisons = 0;
    try_candidate_or_settle();
}

/* The baseline has now been timed both before and after the candidate. */
static void judge_candidate(void) {
    double baseline_ns = typical_period_ns();
    if (!are_close(baseline_ns, reference_ns, BASELINE_TOLERANCE, CLOCK_NOISE_NS * period)) {
        /* The program's work or the machine's load changed meanwhile, so this comparison says nothing. */
        spoilt_comparisons++;
        if (spoilt_comparisons < MOST_SPOILT_COMPARISONS) {
            enter(SEEKING, BASELINE);
        } else {
            announce("Version %d could hardly be measured: the baseline kept changing", candidate);
            move_to_next_candidate();
        }
        return;
    }

    double mean_baseline_ns = (reference_ns + baseline_ns) / 2;
    add_comparison(candidate_ns / mean_baseline_ns);
    reference_ns = baseline_ns;
    if (needs_another_comparison()) {
        enter(TRYING, candidate);
    } else {
        double speedup = 1 / median_cost();
        announce("Version %d is %.2f times as fast as the baseline: %s", candidate, speedup, labels[candidate]);
        move_to_next_candidate();
    }
}

static void check_for_new_phase(void) {
    double period_ns = typical_period_ns();
    if (reference_ns == 0) reference_ns = period_ns;
    if (are_close(period_ns, reference_ns, PHASE_TOLERANCE, CLOCK_NOISE_NS * period))
        differing_checks = 0;
    else
        differing_checks++;

    if (differing_checks < CHECKS_FOR_A_NEW_PHASE) {
        timed_calls = 0;
        tracetune_untimed = (long)(CHECK_EVERY_NS * period / (period_ns + 1)); /* the calls until the next check */
    } else {
        announce("A new phase: calls take %.2f times as long", period_ns / reference_ns);
        candidate = BASELINE;
        enter(SEEKING, BASELINE);
    }
}

static void advance(void) {
    if (state == SEEKING) {
        seek_steady_calls();
        return;
    }
    /* A measurement takes one call more than its periods, since the first after a switch only warms the caches. */
    if (timed_calls <= TIMED_PERIODS * period) return;
    if (state == TRYING) {
        candidate_ns = typical_period_ns();
        enter(CHECKING, BASELINE);
    } else if (state == CHECKING) {
        judge_candidate();
    } else {
        check_for_new_phase();
    }
}

/* ---- The hooks around a timed call. The program must find errno as the function left it. ---- */

USED_BY_ASSEMBLY void tracetune_before(void) {
    int saved_errno = errno;
    call_began = read_now();
    errno = saved_errno;
}

USED_BY_ASSEMBLY void tracetune_after(void) {
    int saved_errno = errno;
    struct reading now = read_now();
    recent_calls[timed_calls % REMEMBERED_CALLS] = (struct reading){
        .nanoseconds = now.nanoseconds - call_began.nanoseconds,
        .cycles = now.cycles - call_began.cycles,
        .instructions = now.instructions - call_began.instructions,
    };
    timed_calls++;
    tracetune_untimed = 0;
    advance();
    errno = saved_errno;
}
