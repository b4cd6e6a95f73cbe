/* What the test programs share. A test finds their functions by name, so none may be inlined. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static volatile double sink;

NOINLINE void spin(long steps) {
    while (steps--) sink += 1;
}
