/* Multiplies two square matrices in cache blocks, which are packed for a generated kernel. Usage: gemm [N]. */
#include <stdlib.h>
#include <string.h>
#include <tracetune_measure.h>

#include "gemm_kernel.h"

static int least(int a, int b) {
    return a < b ? a : b;
}

/* Copies `count` lines into strips of `width` lines, in the order in which the kernel reads them, padded with zeros. */
static inline void pack(const double *from, long line_stride, long step_stride, int count, int depth, int width,
                        double *to) {
    for (int first = 0; first < count; first += width) {
        int lines = least(width, count - first);
        const double *strip = from + first * line_stride;
        for (int k = 0; k < depth; k++, to += width) {
            if (lines == width)
                for (int line = 0; line < width; line++) to[line] = strip[line * line_stride + k * step_stride];
            else
                for (int line = 0; line < width; line++)
                    to[line] = line < lines ? strip[line * line_stride + k * step_stride] : 0;
        }
    }
}

/* A tile at the edge goes through a whole one of its own. */
static void add_tile(int depth, const double *a, const double *b, double *c, long stride, int rows, int columns) {
    if (rows == KERNEL_ROWS && columns == KERNEL_COLUMNS) {
        kernel(depth, a, (const vector *)b, c, stride);
        return;
    }
    double tile[KERNEL_ROWS][KERNEL_COLUMNS] = {{0}};
    kernel(depth, a, (const vector *)b, tile[0], KERNEL_COLUMNS);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) c[i * stride + j] += tile[i][j];
}

void multiply(int n, const double *a, const double *b, double *c) {
    static _Alignas(64) double packed_a[BLOCK_ROWS * BLOCK_DEPTH], packed_b[BLOCK_DEPTH * BLOCK_COLUMNS];
    memset(c, 0, sizeof *c * n * n);
    for (int column = 0; column < n; column += BLOCK_COLUMNS) {
        int columns = least(BLOCK_COLUMNS, n - column);
        for (int k = 0; k < n; k += BLOCK_DEPTH) {
            int depth = least(BLOCK_DEPTH, n - k);
            pack(b + (long)k * n + column, 1, n, columns, depth, KERNEL_COLUMNS, packed_b);
            for (int row = 0; row < n; row += BLOCK_ROWS) {
                int rows = least(BLOCK_ROWS, n - row);
                pack(a + (long)row * n + k, n, 1, rows, depth, KERNEL_ROWS, packed_a);
                for (int j = 0; j < columns; j += KERNEL_COLUMNS)
                    for (int i = 0; i < rows; i += KERNEL_ROWS)
                        add_tile(depth, packed_a + i * depth, packed_b + j * depth,
                                 c + (long)(row + i) * n + column + j, n,
                                 least(KERNEL_ROWS, rows - i), least(KERNEL_COLUMNS, columns - j));
            }
        }
    }
}

int main(int argc, char **argv) {
    int n = argc > 1 ? atoi(argv[1]) : 1000;
    long size = (long)n * n;
    double *a = malloc(3 * size * sizeof *a), *b = a + size, *c = b + size;
    /* Small whole numbers add up exactly in any order, so every version prints the same. */
    for (long i = 0; i < size; i++) {
        a[i] = i * 7 % 13 - 6;
        b[i] = i * 5 % 11 - 4;
    }
    TRACETUNE_MEASURE(multiply(n, a, b, c));
    double checksum = 0;
    for (long i = 0; i < size; i++) checksum += c[i] * (i % 1009 + 1);
    printf("%.17g\n", checksum);
    return 0;
}
