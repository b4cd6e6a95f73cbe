/* Compilers pack x and y into one vector, which leaves the chain as long as it was. */
#include <stdio.h>

typedef double pair __attribute__((vector_size(16)));

int main(int argc, char **argv) {
    (void)argv;
    pair point = {argc, 0};
    for (long i = 0; i < 150000000; i++) /* CAUSE */
        point = point * 0.6 + (pair){-point[1], point[0]} * 0.8;
    printf("%g %g\n", point[0], point[1]);
}
