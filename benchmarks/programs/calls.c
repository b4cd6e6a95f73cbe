/* Calls of a function that does next to nothing, for the cost of an event. */
#include "timing.h"

static volatile long sink;
__attribute__((noinline)) void tiny(long value) { sink += value; }

int main(int argc, char **argv) {
    long calls = argc > 1 ? atol(argv[1]) : 1;
    double began = seconds();
    for (long call = 0; call < calls; call++) tiny(call);
    printf("seconds %f\n", seconds() - began);
}
