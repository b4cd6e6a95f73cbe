/* Each step gets a fresh work array, which is so large that glibc maps it anew and unmaps it again. */
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 5 << 20, STEPS = 16 };

__attribute__((noinline)) static double step(double *work, int number) {
    for (long i = 0; i < SIZE; i += 8) work[i] = number + i; /* CAUSE */
    return work[8 * number];
}

int main(void) {
    double sum = 0;
#ifdef MENDED
    double *work = malloc(SIZE * sizeof(double));
    for (int number = 0; number < 10 * STEPS; number++) sum += step(work, number);
    free(work);
#else
    for (int number = 0; number < STEPS; number++) {
        double *work = malloc(SIZE * sizeof(double));
        sum += step(work, number);
        free(work);
    }
#endif
    printf("%g\n", sum);
}
