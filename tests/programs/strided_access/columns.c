/* A matrix that is stored by rows is walked by columns. Its width is known only at run time. */
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void fade(double *image, int size, double light) {
#ifdef MENDED
    for (int row = 0; row < size; row++)
        for (int column = 0; column < size; column++)
#else
    for (int column = 0; column < size; column++)
        for (int row = 0; row < size; row++) /* CAUSE */
#endif
            image[row * size + column] = image[row * size + column] * 0.5 + light;
}

int main(int argc, char **argv) {
    (void)argv;
    int size = 2048 / argc;
    double *image = calloc((size_t)size * size, sizeof *image);
    for (int round = 0; round < 10; round++)
        fade(image, size, round);
    printf("%g\n", image[size + 1]);
}
