/* Sleeps for 0.3 s in all, and fails if a sleep is cut short. */
#include "common.h"

NOINLINE int nap(void) {
    struct timespec length = {0, 3000000};
    return nanosleep(&length, 0) + (int)(sink * 0); /* The sum prevents a tail call. */
}

int main(void) {
    for (int i = 0; i < 100; i++) {
        spin(1500000);
        if (nap()) return 1;
    }
}
