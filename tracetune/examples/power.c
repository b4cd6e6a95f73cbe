/* Applies a matrix to a block of vectors again and again; its kernel can be swapped live. Usage: power [STEPS]. */
#include <stdio.h>
#include <stdlib.h>
#include <tracetune_live.h>

enum { N = 256 };
void multiply(int n, const double *a, const double *b, double *c);

int main(int argc, char **argv) {
    static double matrix[N * N], vectors[2][N * N];
    int steps = argc > 1 ? atoi(argv[1]) : 1000;
    /* Each row sums to 1, so the values neither grow nor vanish. */
    for (int i = 0; i < N * N; i++) {
        int is_on_diagonal = i / N == i % N;
        matrix[i] = is_on_diagonal ? 1 - (N - 1) * 1e-6 : 1e-6;
        vectors[0][i] = i * 7 % 13;
    }
    for (int step = 0; step < steps; step++)
        TRACETUNE_LIVE(multiply, (double)step / steps, multiply(N, matrix, vectors[step % 2], vectors[1 - step % 2]));
    printf("%.17g %.17g\n", vectors[steps % 2][0], vectors[steps % 2][N * N - 2]);
    return 0;
}
