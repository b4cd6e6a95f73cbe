/* sqrtf may have to set errno, so the loop stays scalar. Its twin is built with -O3 -fno-math-errno -march=native. */
#include <math.h>
#include <stdio.h>

enum { COUNT = 2048 };
float x[COUNT], y[COUNT], length[COUNT];

__attribute__((noinline)) void measure(void) {
    for (int i = 0; i < COUNT; i++) /* CAUSE */
        length[i] = sqrtf(x[i] * x[i] + y[i] * y[i]);
}

int main(void) {
    for (int round = 0; round < 150000; round++) {
        x[round % COUNT] = round;
        measure();
    }
    printf("%g\n", length[5]);
}
