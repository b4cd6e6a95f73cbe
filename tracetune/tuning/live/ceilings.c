/* Prints the most that one core can do in a second: the instructions that it runs, and the bytes that it reads from
 * memory. Each is the best of a few attempts. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    ATTEMPTS = 3,
    STEPS = 20000000,
    INSTRUCTIONS_IN_A_STEP = 8, /* six operations, the count and the branch */
    WORDS = 1 << 25,            /* 256 MiB, which is more than the caches hold */
    WORDS_IN_A_CACHE_LINE = 8,
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* No operation depends on another, so the core can run as many at once as it is able to. */
static double instructions_per_second(void) {
    long a = 0, b = 0, c = 0, d = 0, e = 0, f = 0;
    double began = now();
    for (long step = STEPS; step; step--) {
        a += step;
        b ^= step;
        c -= step;
        d += step;
        e ^= step;
        f -= step;
        /* This keeps the compiler from merging, vectorising or dropping them. */
        __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f));
    }
    return (double)INSTRUCTIONS_IN_A_STEP * STEPS / (now() - began);
}

/* Reading one word fetches its whole cache line. The words are volatile, so that the reads are not dropped. */
static double bytes_per_second(const volatile long *words) {
    double began = now();
    for (long word = 0; word < WORDS; word += WORDS_IN_A_CACHE_LINE) (void)words[word];
    return (double)WORDS * sizeof *words / (now() - began);
}

int main(void) {
    long *words = malloc(WORDS * sizeof *words);
    if (!words) return 1;
    memset(words, 1, WORDS * sizeof *words); /* pages that were never written would all be one page of zeros */

    double most_instructions = 0;
    double most_bytes = 0;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double instructions = instructions_per_second();
        if (instructions > most_instructions) most_instructions = instructions;
        double bytes = bytes_per_second(words);
        if (bytes > most_bytes) most_bytes = bytes;
    }
    printf("%g %g\n", most_instructions, most_bytes);
    return 0;
}
