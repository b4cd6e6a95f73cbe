/* The load that misses the cache is in a function without a loop. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 1 << 23 };

__attribute__((noipa)) void count(long *table, unsigned long key) {
    table[key * 0x9E3779B97F4A7C15u >> 41]++; /* CAUSE */
}

int main(void) {
    long *table = malloc(SLOTS * sizeof *table);
    memset(table, 1, SLOTS * sizeof *table);
    for (unsigned long key = 0; key < 60000000; key++)
        count(table, key * key);
    printf("%ld\n", table[3]);
}
