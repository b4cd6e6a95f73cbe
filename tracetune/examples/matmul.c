/* Blocked matrix multiplication. Usage: matmul [N]. The block size is -DBLOCK=…. */
#include <stdio.h>
#include <stdlib.h>

#ifndef BLOCK
#define BLOCK 32
#endif

static int smaller(int a, int b) { return a < b ? a : b; }

__attribute__((noinline)) void fill(int n, double *matrix, int seed) {
    for (int i = 0; i < n * n; i++) matrix[i] = (i % 1009 * 7 + seed) % 13 - 6;
}

/* The entries are small integers, so the result is exact in any order. */
__attribute__((noinline)) void multiply(int n, const double *a, const double *b, double *c) {
    for (int ii = 0; ii < n; ii += BLOCK)
        for (int kk = 0; kk < n; kk += BLOCK)
            for (int jj = 0; jj < n; jj += BLOCK)
                for (int i = ii; i < smaller(ii + BLOCK, n); i++)
                    for (int k = kk; k < smaller(kk + BLOCK, n); k++)
                        for (int j = jj; j < smaller(jj + BLOCK, n); j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

/* The sum of C's entries follows from A's column sums and B's row sums. */
__attribute__((noinline)) int is_right(int n, const double *a, const double *b, double total) {
    for (int k = 0; k < n; k++) {
        double column = 0, row = 0;
        for (int i = 0; i < n; i++) {
            column += a[i * n + k];
            row += b[k * n + i];
        }
        total -= column * row;
    }
    return total == 0;
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 512;
    size_t size = (size_t)n * (size_t)n;
    double *a = malloc(size * sizeof *a);
    double *b = malloc(size * sizeof *b);
    double *c = calloc(size, sizeof *c);
    if (n < 1 || !a || !b || !c) return 2;
    fill(n, a, 1);
    fill(n, b, 5);
    multiply(n, a, b, c);
    double total = 0, weighted = 0;
    for (size_t i = 0; i < size; i++) {
        total += c[i];
        weighted += c[i] * (double)(i % 17);
    }
    printf("n %d sum %.0f weighted %.0f\n", n, total, weighted);
    return !is_right(n, a, b, total);
}
