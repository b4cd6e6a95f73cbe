/* Calls a function that is short enough to be throttled. */
#include "common.h"

static inline int inlined(int i) { return i * 3; }

NOINLINE void tiny(int i) { sink += inlined(i); }

NOINLINE void outer(void) {
    for (int i = 0; i < 50000; i++) tiny(i);
    spin(5);
}

int main(void) { outer(); }
