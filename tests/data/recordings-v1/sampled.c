/* Samples, in a program that is killed at the end. */
#include <signal.h>
#include <unistd.h>

static volatile double sink;

__attribute__((noinline)) void spin(long steps) {
    while (steps--) sink += 1;
}

int main(void) {
    spin(20000000);
    usleep(10000);
    raise(SIGKILL);
    return 0;
}
