/* Each iteration calls a small function that is not inlined. */
#include <stdio.h>

enum { COUNT = 2048 };
float light[COUNT], colour[COUNT];

#ifdef MENDED
static inline
#else
__attribute__((noinline))
#endif
float smooth(float t) {
    return t * t * t * (t * (t * 6 - 15) + 10);
}

int main(void) {
    for (int round = 0; round < 150000; round++) {
        light[round % COUNT] = colour[round % 7] + 0.01f;
        for (int i = 0; i < COUNT; i++) /* CAUSE */
            colour[i] = smooth(light[i]);
    }
    printf("%g\n", colour[3]);
}
