/* A large table is read in a shuffled order. Its twin has the same code, and sorted indices. */
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1 << 24, READS = 1 << 22 };

__attribute__((noinline)) long gather(const int *table, const unsigned *index) {
    long sum = 0;
    for (int i = 0; i < READS; i++) /* CAUSE */
        sum += table[index[i]];
    return sum;
}

int main(void) {
    int *table = malloc(COUNT * sizeof *table);
    unsigned *index = malloc(READS * sizeof *index);
    for (int i = 0; i < COUNT; i++)
        table[i] = i;
    unsigned long state = 1;
    for (int i = 0; i < READS; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
#ifdef MENDED
        index[i] = i * (COUNT / READS);
#else
        index[i] = state >> 40;
#endif
    }
    long total = 0;
    for (int round = 0; round < 25; round++) {
        table[round] = round % 3;
        total += gather(table, index);
    }
    printf("%ld\n", total);
}
