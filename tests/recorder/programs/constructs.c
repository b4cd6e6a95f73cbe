#include <time.h>

static double now(void) {
    struct timespec moment;
    clock_gettime(CLOCK_MONOTONIC, &moment);
    return moment.tv_sec + moment.tv_nsec * 1e-9;
}

__attribute__((noinline)) void work(double seconds) {
    for (double end = now() + seconds; now() < end;) {}
}

static volatile long sink;
static inline __attribute__((always_inline)) void inlined(void) {
    for (long i = 0; i < 20000000; i++) sink += i;
}

int main(void) {
#pragma omp parallel num_threads(2)
    {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 8; i++) inlined();
#pragma omp single
        {
#pragma omp task
            work(0.001);
#pragma omp taskwait
            work(0.04);
        }
#pragma omp master
        work(0.01);
#pragma omp barrier
#pragma omp for ordered schedule(static, 1)
        for (int i = 0; i < 10; i++) {
#pragma omp ordered
            work(0.02);
        }
        sink = 0;
    }
}
