/* Ten loops that each take a tenth of the time, and that one flag would mend. */
#include <stdio.h>

enum { COUNT = 2000 };
double values[COUNT];

#define SUM_OF(term) for (int i = 0; i < COUNT; i++) sum += (term)

int main(void) {
    double sum = 0;
    for (int round = 0; round < 120000; round++) {
        values[round % COUNT] = round;
        SUM_OF(values[i] * 3);
        SUM_OF(values[i] * 4);
        SUM_OF(values[i] * 5);
        SUM_OF(values[i] * 6);
        SUM_OF(values[i] * 7);
        SUM_OF(values[i] * 8);
        SUM_OF(values[i] * 9);
        SUM_OF(values[i] * 10);
        SUM_OF(values[i] * 11);
        SUM_OF(values[i] * 12);
    }
    printf("%g\n", sum);
}
