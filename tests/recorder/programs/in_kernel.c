/* Takes turns at page faults and at computing, and writes what share of its CPU time the first took. */
#include "common.h"

#include <sys/mman.h>

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

NOINLINE void touch(volatile char *pages, size_t size) {
    for (size_t at = 0; at < size; at += 4096) pages[at] = 1;
}

NOINLINE void fault(void) {
    enum { SIZE = 1 << 20 };
    char *pages = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    touch(pages, SIZE);
    sink += munmap(pages, SIZE);
}

int main(void) {
    double faulting = 0;
    double computing = 0;
    while (faulting + computing < 0.6) {
        double began = cpu_seconds();
        fault();
        double between = cpu_seconds();
        spin(100000);
        faulting += between - began;
        computing += cpu_seconds() - between;
    }
    fprintf(fopen("share.txt", "w"), "%f\n", faulting / (faulting + computing));
}
