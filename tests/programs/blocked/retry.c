/* A serial program that pauses after each batch, as if to spare a server. */
#include <stdio.h>
#include <unistd.h>

static unsigned long checksum(unsigned long state) {
    for (int i = 0; i < 1000000; i++) state = state * 6364136223846793005UL + (state >> 29);
    return state;
}

int main(void) {
    unsigned long state = 1;
    for (int batch = 0; batch < 20; batch++) {
        state = checksum(state);
#ifndef MENDED
        usleep(25000); /* CAUSE */
#endif
    }
    printf("%lx\n", state);
}
