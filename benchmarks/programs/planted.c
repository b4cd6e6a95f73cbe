/* TAG makes a binary distinct without changing its work, except that the one equal to FAST is 1.2 times as fast. */
#include <stdio.h>

static volatile long tag = TAG, steps = TAG == FAST ? 10000000 : 12000000;
static volatile unsigned long sink;

int main(void) {
    unsigned long state = (unsigned long)tag;
    for (long step = steps; step > 0; step--) state = state * 6364136223846793005u + 1;
    sink = state;
    puts("done");
    return 0;
}
