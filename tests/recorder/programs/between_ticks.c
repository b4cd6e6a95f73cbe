/* Works for the middle of each of the kernel's ticks, and sleeps through its ends, as a loop on a timer may. */
#include "common.h"

static long clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

NOINLINE void work(long until) {
    while (clock_ns(CLOCK_MONOTONIC) < until) spin(1000);
}

/* Returns the moment of a tick. The coarse clock moves only then. */
static long next_tick(void) {
    long before = clock_ns(CLOCK_MONOTONIC_COARSE);
    while (clock_ns(CLOCK_MONOTONIC_COARSE) == before) {}
    return clock_ns(CLOCK_MONOTONIC);
}

int main(void) {
    struct timespec resolution;
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    long period = resolution.tv_nsec;
    for (long tick = next_tick(); clock_ns(CLOCK_PROCESS_CPUTIME_ID) < 250000000; tick += period) {
        long start = tick + period / 4;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){start / 1000000000, start % 1000000000}, 0);
        work(start + period / 2);
    }
}
