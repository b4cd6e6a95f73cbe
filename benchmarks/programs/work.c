/* Arithmetic at the bottom of a stack of 12 calls, for the cost of sampling. */
#include "timing.h"

__attribute__((noinline)) double descend(int depth, double x) {
    if (depth) return descend(depth - 1, x) * 0.5 + depth;
    for (int step = 0; step < 1000000; step++) x = x * 0.999 + 0.001 * step;
    return x;
}

int main(void) {
    double began = seconds(), x = 1;
    for (int round = 0; round < 150; round++) x = descend(11, x);
    printf("seconds %f result %f\n", seconds() - began, x);
}
