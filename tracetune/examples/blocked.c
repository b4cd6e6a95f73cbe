/* Multiplies a sparse matrix, stored in small dense blocks, by a vector.
 *
 * Usage: blocked ROWS COLUMNS MATRIX [--fill]. The matrix is a Matrix Market file, or the built-in "dense" or "mesh".
 * With --fill it only estimates, for each size of block, how many values would be stored for each that is not zero.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tracetune_measure.h>

#include "blocked_matrix.h"

#include "blocked_kernels.h"

enum { SAMPLED_ROWS = 400 }; /* of blocks */

static int least(int a, int b) {
    return a < b ? a : b;
}

/* Numbers the blocks of one row of blocks from `count` on, in `block_at`, and returns the number that comes next. */
static long number_blocks(const struct matrix *a, int row, int height, int width, long *block_at, long count) {
    long first = count;
    for (long k = a->starts[row * height]; k < a->starts[least((row + 1) * height, a->rows)]; k++)
        if (block_at[a->columns_of[k] / width] < first) block_at[a->columns_of[k] / width] = count++;
    return count;
}

static double estimated_fill(const struct matrix *a, int height, int width) {
    int rows = (a->rows + height - 1) / height;
    long *block_at = allocated(a->columns, sizeof *block_at), count = 1, values = 0;
    for (int sample = 0; sample < least(rows, SAMPLED_ROWS); sample++) {
        int row = rows <= SAMPLED_ROWS ? sample : rand() % rows;
        count = number_blocks(a, row, height, width, block_at, count);
        values += a->starts[least((row + 1) * height, a->rows)] - a->starts[row * height];
    }
    free(block_at);
    return values ? (double)(count - 1) * height * width / values : height * width;
}

/* A block's values are stored column by column. */
static struct matrix in_blocks(const struct matrix *a, int height, int width) {
    if (height * width == 1) return *a;
    struct matrix blocked = {.rows = (a->rows + height - 1) / height, .columns = a->columns};
    blocked.starts = allocated(blocked.rows + 1, sizeof *blocked.starts);
    long *block_at = allocated(a->columns, sizeof *block_at);
    memset(block_at, -1, a->columns * sizeof *block_at);
    for (int row = 0; row < blocked.rows; row++)
        blocked.starts[row + 1] = number_blocks(a, row, height, width, block_at, blocked.starts[row]);

    blocked.columns_of = allocated(blocked.starts[blocked.rows], sizeof *blocked.columns_of);
    blocked.values = allocated(blocked.starts[blocked.rows] * height * width, sizeof *blocked.values);
    memset(block_at, -1, a->columns * sizeof *block_at);
    for (int row = 0; row < a->rows; row++) {
        if (row % height == 0) number_blocks(a, row / height, height, width, block_at, blocked.starts[row / height]);
        for (long k = a->starts[row]; k < a->starts[row + 1]; k++) {
            int column = a->columns_of[k];
            long block = block_at[column / width];
            blocked.columns_of[block] = column - column % width;
            blocked.values[(block * width + column % width) * height + row % height] += a->values[k];
        }
    }
    free(block_at);
    return blocked;
}

int main(int argc, char **argv) {
    int height = argc > 3 ? atoi(argv[1]) : 0, width = argc > 3 ? atoi(argv[2]) : 0;
    if (least(height, width) < 1 || height > LARGEST_BLOCK || width > LARGEST_BLOCK)
        fail("usage", "blocked ROWS COLUMNS MATRIX [--fill]");
    struct matrix a = matrix_named(argv[3]);
    if (argc > 4) {
        for (height = 1; height <= LARGEST_BLOCK; height++)
            for (width = 1; width <= LARGEST_BLOCK; width++)
                printf("ROWS=%d COLUMNS=%d: %.3f\n", height, width, estimated_fill(&a, height, width));
        return 0;
    }

    double began = tracetune_clock();
    struct matrix blocked = in_blocks(&a, height, width);
    fprintf(stderr, "seconds to convert: %.4g\n", tracetune_clock() - began);
    double *x = allocated(a.columns + LARGEST_BLOCK, sizeof *x), *y = allocated(a.rows + LARGEST_BLOCK, sizeof *y);
    for (int column = 0; column < a.columns; column++) x[column] = column % 7 + 1;
    TRACETUNE_MEASURE(kernels[height - 1][width - 1](&blocked, x, y));
    double checksum = 0;
    for (int row = 0; row < a.rows; row++) checksum += fabs(y[row]) * (row % 5 + 1);
    printf("%.12g\n", checksum);
    return 0;
}
