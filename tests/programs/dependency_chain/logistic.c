/* The longest chain has only multiplications, like a product, but no flag can reorder it. */
#include <stdio.h>

int main(int argc, char **argv) {
    (void)argv;
    double x = 0.3 * argc;
    for (long i = 0; i < 150000000; i++) /* CAUSE */
        x = 3.9 * x * (1 - x);
    printf("%g\n", x);
}
