/* Prints one core's ceilings: instructions a second, and bytes a second from memory. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int main(void) {
    enum { STEPS = 20000000, WORDS = 1 << 25 };
    long *data = malloc(WORDS * sizeof *data), sum = 0;
    if (!data) return 1;
    memset(data, 1, WORDS * sizeof *data);
    double instructions = 0, bytes = 0;
    for (int attempt = 0; attempt < 3; attempt++) {
        long a = 0, b = 0, c = 0, d = 0, e = 0, f = 0;
        double began = now();
        for (long step = STEPS; step; step--) { /* six independent operations, a count and a branch */
            a += step, b ^= step, c -= step, d += step, e ^= step, f -= step;
            __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f));
        }
        double between = now();
        for (long word = 0; word < WORDS; word += 8) sum += ((volatile long *)data)[word];
        double rate = 8.0 * STEPS / (between - began), flow = (double)WORDS * sizeof *data / (now() - between);
        if (rate > instructions) instructions = rate;
        if (flow > bytes) bytes = flow;
    }
    printf("%g %g\n", instructions, bytes);
    return !sum;
}
