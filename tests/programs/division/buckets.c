/* The number of buckets is known only at run time, so each key costs a division. */
#include <stdint.h>
#include <stdio.h>

enum { KEYS = 2048 };
uint64_t keys[KEYS];
unsigned counts[1024];

__attribute__((noinline)) void count(uint64_t buckets) {
    for (int i = 0; i < KEYS; i++) { /* CAUSE */
#ifdef MENDED
        counts[keys[i] & (buckets - 1)]++;
#else
        counts[keys[i] % buckets]++;
#endif
    }
}

int main(int argc, char **argv) {
    (void)argv;
    for (int i = 0; i < KEYS; i++)
        keys[i] = i * 0x9E3779B97F4A7C15u;
    for (int round = 0; round < 80000; round++)
        count(1024 / argc);
    printf("%u\n", counts[1]);
}
