/* The division is in a function without a loop. */
#include <stdio.h>

__attribute__((noipa)) unsigned long times(unsigned long a, unsigned long b, unsigned long modulus) {
    return a * b % modulus; /* CAUSE */
}

int main(void) {
    unsigned long product = 3;
    for (unsigned long i = 1; i < 80000000; i++)
        product = times(product, i, 1000000007);
    printf("%lu\n", product);
}
