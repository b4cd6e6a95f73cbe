/* Each addition waits for the one before. */
#include <stdio.h>

enum { COUNT = 2048 };
double left[COUNT], right[COUNT];

__attribute__((noinline)) double dot(void) {
#ifdef MENDED
    double sums[4] = {0};
    for (int i = 0; i < COUNT; i += 4) {
        sums[0] += left[i] * right[i];
        sums[1] += left[i + 1] * right[i + 1];
        sums[2] += left[i + 2] * right[i + 2];
        sums[3] += left[i + 3] * right[i + 3];
    }
    return sums[0] + sums[1] + sums[2] + sums[3];
#else
    double sum = 0;
    for (int i = 0; i < COUNT; i++) /* CAUSE */
        sum += left[i] * right[i];
    return sum;
#endif
}

int main(void) {
    double total = 0;
    for (int round = 0; round < 300000; round++) {
        left[round % COUNT] = right[round % 13] = round;
        total += dot();
    }
    printf("%g\n", total);
}
