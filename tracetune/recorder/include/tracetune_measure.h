/* Times a statement that is too short to be timed as a program. It needs no library.
 *
 *     TRACETUNE_MEASURE(multiply(n, a, b, c));
 *
 * This repeats the statement for a few milliseconds, and prints "seconds per call: 1.234e-06" on standard error. An
 * experiment takes that with objective_from = 'seconds per call: (\S+)'. How often it is repeated varies, so the
 * program's results must not depend on that.
 */
#ifndef TRACETUNE_MEASURE_H
#define TRACETUNE_MEASURE_H

#include <stdio.h>
#include <time.h>

static inline double tracetune_clock(void) {
#ifdef CLOCK_MONOTONIC
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
#else /* Strict ISO C has only the processor's time. */
    return (double)clock() / CLOCKS_PER_SEC;
#endif
}

/* The seconds of one call, in the fastest of several batches. Whatever disturbs a batch only makes it slower. */
#define TRACETUNE_SECONDS(...) \
    __extension__({ \
        double tracetune_least = 1e300, tracetune_began = tracetune_clock(); \
        long tracetune_calls = 1; \
        for (int tracetune_batch = 0; tracetune_batch < 4 || tracetune_clock() - tracetune_began < 2e-3;) { \
            double tracetune_start = tracetune_clock(); \
            for (long tracetune_call = 0; tracetune_call < tracetune_calls; tracetune_call++) { \
                __VA_ARGS__; \
                __asm__ volatile("" ::: "memory"); \
            } \
            double tracetune_taken = tracetune_clock() - tracetune_start; \
            if (tracetune_taken < 5e-5) { \
                tracetune_calls *= 2; \
                continue; \
            } \
            tracetune_batch++; \
            tracetune_taken /= (double)tracetune_calls; \
            if (tracetune_taken < tracetune_least) tracetune_least = tracetune_taken; \
        } \
        tracetune_least; \
    })

#define TRACETUNE_MEASURE(...) fprintf(stderr, "seconds per call: %.4g\n", TRACETUNE_SECONDS(__VA_ARGS__))

#endif
