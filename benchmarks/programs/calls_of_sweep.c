/* Calls one function many times, and prints the seconds of the later half, when a chooser has long settled. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { N = 4096 };
static float from[N], to[N];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

__attribute__((noinline, aligned(64))) void sweep(float weight) {
    for (int repeat = 0; repeat < 8; repeat++)
        for (int i = 1; i < N - 1; i++) to[i] = (from[i - 1] + from[i + 1]) * weight + to[i] * 0.5f;
}

int main(int argc, char **argv) {
    int calls = argc > 1 ? atoi(argv[1]) : 60000;
    double halfway = 0;
    for (int i = 0; i < N; i++) from[i] = (float)(i % 9 + 1);
    for (int call = 0; call < calls; call++) {
        if (call == calls / 2) halfway = now();
        sweep(0.25f);
    }
    printf("seconds %.6f %g\n", now() - halfway, to[9]);
    return 0;
}
