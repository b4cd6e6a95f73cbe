/* Linked in place of a function that was built in several versions: times its calls, and chooses (after Fursin).
 *
 * versions.h gives FUNCTION, the list of CLONES and their LABELS. Version 0 is the baseline.
 */
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "versions.h"

#ifndef EVENT_TYPE
#define EVENT_TYPE PERF_TYPE_HARDWARE /* whose events 0 and 1 are cycles and instructions */
#endif
#define SHARED __attribute__((used, visibility("hidden")))

static void (*const clones[])(void) = {CLONES};
static const char *const labels[] = {LABELS};
enum { VERSIONS = sizeof clones / sizeof *clones, LONGEST_PERIOD = 8, REMEMBERED = 3 * LONGEST_PERIOD };
enum { MOST_REPEATS = 7, REPEAT_FOR_NS = 20000000, MOST_SPOILT = 30, ODD_CHECKS = 3, CHECK_EVERY_NS = 2000000 };
static const double SAME = 0.05, STILL_SAME = 0.08, OTHER_PHASE = 1.4, WORTH_IT = 0.98, CLOCK_GRAIN = 40;

SHARED void (*tracetune_version)(void) = FIRST_CLONE;
SHARED long tracetune_untimed; /* calls that go straight through */
SHARED int tracetune_is_timing;
SHARED uintptr_t tracetune_saved_rbx;

/* The signature is unknown, so the stack must look to the version as it did to us: the return address waits in
 * rbx. One call is timed at a time; other threads' calls, and nested ones, go straight through. */
#define VECTORS(move) move(0) move(1) move(2) move(3) move(4) move(5) move(6) move(7)
#define STORE(n) "movaps %xmm" #n "," #n "*16(%rsp);"
#define LOAD(n) "movaps " #n "*16(%rsp),%xmm" #n ";"
#define WORDS(move) move(rax, 128) move(rdi, 136) move(rsi, 144) move(rdx, 152) move(rcx, 160) move(r8, 168) move(r9, 176) move(r10, 184)
#define STORE_WORD(name, at) "mov %" #name "," #at "(%rsp);"
#define LOAD_WORD(name, at) "mov " #at "(%rsp),%" #name ";"
/* The stack moves in one step, so that the unwind table is right wherever a sample falls. */
#define AROUND(hook) \
    "sub $192,%rsp; .cfi_adjust_cfa_offset 192;" WORDS(STORE_WORD) VECTORS(STORE) "call " hook ";" \
    VECTORS(LOAD) WORDS(LOAD_WORD) "add $192,%rsp; .cfi_adjust_cfa_offset -192\n"
__asm__(".text; .p2align 4; .globl " FUNCTION "; .type " FUNCTION ",@function\n" FUNCTION ": .cfi_startproc; endbr64\n"
        "decq tracetune_untimed(%rip); js 2f\n"
        "1: jmp *tracetune_version(%rip)\n"
        "2: mov $1,%r11d; xchg %r11d,tracetune_is_timing(%rip); test %r11d,%r11d; jnz 1b\n"
        "mov %rbx,tracetune_saved_rbx(%rip); pop %rbx; .cfi_adjust_cfa_offset -8; .cfi_register %rip,%rbx\n"
        AROUND("tracetune_before") "call *tracetune_version(%rip)\n" AROUND("tracetune_after")
        "push %rbx; .cfi_adjust_cfa_offset 8; .cfi_offset %rip,-8; mov tracetune_saved_rbx(%rip),%rbx\n"
        "movl $0,tracetune_is_timing(%rip); ret\n"
        ".cfi_endproc; .size " FUNCTION ",.-" FUNCTION "\n");

struct reading { double nanoseconds, cycles, instructions; };
static enum { SEEKING, TRYING, CHECKING, SETTLED } state;
static struct reading began, calls[REMEMBERED];
static int count, period, candidate, repeats, spoilt, odd_checks;
static double level, tried, sorted[MOST_REPEATS], costs[VERSIONS]; /* the level is that of a period of calls; costs are over the baseline's */

static struct reading read_now(void) {
    static __thread int is_opened, counters = -1;
    if (!is_opened++) {
        struct perf_event_attr event = {.type = EVENT_TYPE, .size = sizeof event, .disabled = 1, .exclude_kernel = 1, .exclude_hv = 1, .read_format = PERF_FORMAT_GROUP};
        counters = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
        event.config = 1, event.disabled = 0;
        if (counters >= 0 && syscall(SYS_perf_event_open, &event, 0, -1, counters, PERF_FLAG_FD_CLOEXEC) < 0) close(counters), counters = -1;
        /* Only now: one that joins a running group may count nothing until the thread is next scheduled. */
        if (counters >= 0) ioctl(counters, PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP);
    }
    is_opened = 1;
    uint64_t values[3] = {0};
    if (counters >= 0) syscall(SYS_read, counters, values, sizeof values);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (struct reading){(double)now.tv_sec * 1e9 + (double)now.tv_nsec, (double)values[1], (double)values[2]};
}

/* Into a recording, and into the file that TRACETUNE_DECISIONS names. */
static void use(int version, const char *format, ...) {
    const char *folder = getenv("TRACETUNE_RECORDING");
    char markers[4096];
    if (folder) snprintf(markers, sizeof markers, "%s/%d.markers", folder, (int)getpid());
    const char *paths[] = {folder ? markers : NULL, getenv("TRACETUNE_DECISIONS")};
    for (int each = 0; format && each < 2; each++) {
        FILE *file = paths[each] ? fopen(paths[each], "ae") : NULL;
        if (!file) continue;
        va_list values;
        va_start(values, format);
        fprintf(file, "%.0f ", read_now().nanoseconds);
        vfprintf(file, format, values);
        fputc('\n', file);
        va_end(values);
        fclose(file);
    }
    tracetune_version = clones[version];
    count = 0;
}

static const struct reading *latest(int back) { return &calls[(count - 1 - back) % REMEMBERED]; }
static int near(double a, double b, double share, double grain) { return a < b * (1 + share) + grain && b < a * (1 + share) + grain; }

static int alike(const struct reading *a, const struct reading *b) {
    if (!(a->cycles * a->instructions * b->cycles * b->instructions > 0)) return near(a->nanoseconds, b->nanoseconds, SAME, CLOCK_GRAIN);
    return near(a->instructions / a->cycles, b->instructions / b->cycles, SAME, 0) && near(a->instructions, b->instructions, 4 * SAME, 0);
}

/* The shortest period that the calls have repeated three times. */
static int stable_period(void) {
    for (int length = 1; length <= LONGEST_PERIOD && 3 * length <= count; length++) {
        int back = 0;
        while (back < 2 * length && alike(latest(back), latest(back + length))) back++;
        if (back == 2 * length) return length;
    }
    return 0;
}

/* The median of the last three periods. */
static double typical(void) {
    double sums[3] = {0}, swap;
    for (int back = 0; back < 3 * period; back++) sums[back / period] += latest(back)->nanoseconds;
    if (sums[0] > sums[1]) swap = sums[0], sums[0] = sums[1], sums[1] = swap;
    return sums[2] < sums[0] ? sums[0] : sums[2] > sums[1] ? sums[1] : sums[2];
}

static void try_next(void) {
    int best = 0;
    for (int each = 1; each < candidate; each++)
        if (costs[each] && costs[each] < (best ? costs[best] : WORTH_IT)) best = each;
    if (candidate < VERSIONS) state = TRYING, use(candidate, NULL);
    else state = SETTLED, level = 0, odd_checks = 0, use(best, "Keeps version %d: %s", best, labels[best]);
}

static void judge_candidate(void) {
    double again = typical();
    if (near(again, level, STILL_SAME, CLOCK_GRAIN * period)) {
        double cost = 2 * tried / (again + level);
        int at = repeats++;
        for (; at && sorted[at - 1] > cost; at--) sorted[at] = sorted[at - 1];
        sorted[at] = cost, level = again;
        if (repeats < MOST_REPEATS && (repeats % 2 == 0 || 8 * level * repeats < REPEAT_FOR_NS)) {
            try_next();
            return;
        }
        costs[candidate] = sorted[repeats / 2];
        use(0, "Version %d is %.2f times as fast as the baseline: %s", candidate, 1 / costs[candidate], labels[candidate]);
    } else if (++spoilt < MOST_SPOILT) { /* something else changed meanwhile */
        state = SEEKING, use(0, NULL);
        return;
    } else {
        costs[candidate] = repeats ? sorted[repeats / 2] : 0;
        use(0, "Version %d could hardly be measured: the baseline kept changing", candidate);
    }
    candidate++, spoilt = repeats = 0;
    try_next();
}

static void watch_phase(void) {
    double now = typical();
    if (!level) level = now;
    odd_checks = near(now, level, OTHER_PHASE - 1, CLOCK_GRAIN * period) ? 0 : odd_checks + 1;
    count = 0;
    if (odd_checks < ODD_CHECKS) tracetune_untimed = (long)(CHECK_EVERY_NS * period / (now + 1));
    else state = SEEKING, candidate = 0, use(0, "A new phase: calls take %.2f times as long", now / level);
}

SHARED void tracetune_before(void) {
    int saved = errno;
    began = read_now();
    errno = saved;
}

SHARED void tracetune_after(void) {
    int saved = errno;
    struct reading now = read_now();
    calls[count++ % REMEMBERED] = (struct reading){now.nanoseconds - began.nanoseconds, now.cycles - began.cycles, now.instructions - began.instructions};
    tracetune_untimed = 0;
    if (state == SEEKING && (period = stable_period())) {
        level = typical();
        if (!candidate) candidate = 1, use(0, "Calls are steady, with a period of %d; trying the versions", period);
        try_next();
    } else if (state == SEEKING) {
        if (count >= 1000 * REMEMBERED) count = 0, tracetune_untimed = 1000000; /* it may never be steady */
    } else if (count > 3 * period) { /* the first call after a switch warms the caches, and does not count */
        if (state == TRYING) tried = typical(), state = CHECKING, use(0, NULL);
        else if (state == CHECKING) judge_candidate();
        else watch_phase();
    }
    errno = saved;
}
