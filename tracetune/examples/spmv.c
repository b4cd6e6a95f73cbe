/* Power iteration on a sparse matrix in compressed rows. Usage: spmv [ROWS [ITERATIONS]].
 *
 * Each row sums to 2, so the largest eigenvalue is 2.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_IN_A_ROW = 12 };

struct matrix {
    int rows;
    int *first;  /* for each row, the index of its first entry */
    int *column; /* for each entry */
    double *value;
};

__attribute__((noinline)) void assemble(struct matrix *m) {
    unsigned random = 1;
    int count = 0;
    for (int row = 0; row < m->rows; row++) {
        int entries = 2 + row % (MOST_IN_A_ROW - 1);
        m->first[row] = count;
        for (int entry = 0; entry < entries; entry++, count++) {
            random = random * 1664525 + 1013904223;
            m->column[count] = (int)((random >> 8) % (unsigned)m->rows);
            m->value[count] = 2.0 / entries;
        }
    }
    m->first[m->rows] = count;
}

__attribute__((noinline)) void multiply(const struct matrix *m, const double *x, double *y) {
    for (int row = 0; row < m->rows; row++) {
        double sum = 0;
        for (int at = m->first[row]; at < m->first[row + 1]; at++) sum += m->value[at] * x[m->column[at]];
        y[row] = sum;
    }
}

__attribute__((noinline)) double norm(int rows, const double *x) {
    double squares = 0;
    for (int row = 0; row < rows; row++) squares += x[row] * x[row];
    return sqrt(squares);
}

__attribute__((noinline)) void divide(int rows, const double *y, double by, double *x) {
    for (int row = 0; row < rows; row++) x[row] = y[row] / by;
}

int main(int argc, char **argv) {
    int rows = argc > 1 ? atoi(argv[1]) : 20000;
    int iterations = argc > 2 ? atoi(argv[2]) : 400;
    size_t most_entries = (size_t)rows * MOST_IN_A_ROW;
    struct matrix m = {
        .rows = rows,
        .first = malloc((most_entries + 1) * sizeof(int)),
        .column = malloc(most_entries * sizeof(int)),
        .value = malloc(most_entries * sizeof(double)),
    };
    double *x = malloc((size_t)rows * sizeof *x);
    double *y = malloc((size_t)rows * sizeof *y);
    double eigenvalue = 0;
    if (rows < 1 || !m.first || !m.column || !m.value || !x || !y) return 2;
    assemble(&m);
    for (int row = 0; row < rows; row++) x[row] = 1 + row % 7;
    for (int iteration = 0; iteration < iterations; iteration++) {
        multiply(&m, x, y);
        eigenvalue = norm(rows, y);
        divide(rows, y, eigenvalue, x);
    }
    printf("rows %d eigenvalue %.9f\n", rows, eigenvalue);
    return fabs(eigenvalue - 2) > 1e-6;
}
