/* The matrices of blocked.c: from a Matrix Market file, or built in. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Compressed rows. In a matrix of blocks, a row and an entry are those of blocks. */
struct matrix {
    int rows, columns;
    long *starts;
    int *columns_of;
    double *values;
};

struct entry {
    int row, column;
    double value;
};

static _Noreturn void fail(const char *subject, const char *cause) {
    fprintf(stderr, "%s: %s\n", subject, cause);
    exit(1);
}

static void *allocated(long count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) fail("blocked", "out of memory");
    return memory;
}

static struct matrix from_entries(int rows, int columns, struct entry *entries, long count) {
    struct matrix a = {rows, columns, allocated(rows + 2, sizeof(long)), allocated(count, sizeof(int)),
                       allocated(count, sizeof(double))};
    for (long k = 0; k < count; k++) a.starts[entries[k].row + 2]++;
    for (int row = 0; row < rows; row++) a.starts[row + 2] += a.starts[row + 1];
    for (long k = 0; k < count; k++) {
        long place = a.starts[entries[k].row + 1]++;
        a.columns_of[place] = entries[k].column;
        a.values[place] = entries[k].value;
    }
    free(entries);
    return a;
}

/* Returns 0 at the end of the file. */
static int read_data_line(FILE *file, char **line, size_t *size) {
    while (getline(line, size, file) > 0)
        if (**line != '%' && (*line)[strspn(*line, " \t\r\n")]) return 1;
    return 0;
}

static struct matrix from_matrix_market(const char *name) {
    FILE *file = fopen(name, "r");
    char *line = NULL;
    size_t size = 0;
    if (!file || getline(&line, &size, file) <= 0) fail(name, "cannot be read");
    if (!strstr(line, "%%MatrixMarket") || !strstr(line, "coordinate") || strstr(line, "complex"))
        fail(name, "is no Matrix Market file of real coordinates");
    int is_pattern = strstr(line, "pattern") != NULL;
    int mirror_sign = strstr(line, "skew") ? -1 : strstr(line, "symmetric") != NULL;

    int rows, columns;
    long stated, count = 0;
    if (!read_data_line(file, &line, &size) || sscanf(line, "%d %d %ld", &rows, &columns, &stated) != 3 || rows < 1 ||
        columns < 1 || stated < 0 || (mirror_sign && rows != columns))
        fail(name, "states no valid size");
    struct entry *entries = allocated(stated, 2 * sizeof *entries);
    for (long k = 0; k < stated; k++) {
        if (!read_data_line(file, &line, &size)) fail(name, "has fewer entries than it states");
        char *rest = line;
        long row = strtol(rest, &rest, 10), column = strtol(rest, &rest, 10);
        double value = is_pattern ? 1 : strtod(rest, NULL);
        if (row < 1 || row > rows || column < 1 || column > columns) fail(name, "has an entry outside the matrix");
        entries[count++] = (struct entry){row - 1, column - 1, value};
        if (mirror_sign && row != column) entries[count++] = (struct entry){column - 1, row - 1, mirror_sign * value};
    }
    free(line);
    fclose(file);
    return from_entries(rows, columns, entries, count);
}

/* Its rows are about as short as those of a sparse matrix, and every size of block fits it nearly exactly. */
static struct matrix dense(void) {
    enum { ROWS = 8400, COLUMNS = 56 };
    struct entry *entries = allocated(ROWS * COLUMNS, sizeof *entries);
    for (int k = 0; k < ROWS * COLUMNS; k++) entries[k] = (struct entry){k / COLUMNS, k % COLUMNS, k % 9 + 1};
    return from_entries(ROWS, COLUMNS, entries, ROWS * COLUMNS);
}

/* A square of nodes with three unknowns each, which are coupled to those of the eight nodes around. */
static struct matrix mesh(void) {
    enum { SIDE = 80, UNKNOWNS = 3, ROWS = SIDE * SIDE * UNKNOWNS };
    struct entry *entries = allocated(ROWS * 9 * UNKNOWNS, sizeof *entries);
    long count = 0;
    for (int row = 0; row < ROWS; row++)
        for (int k = 0; k < 9 * UNKNOWNS; k++) {
            int neighbour = k / UNKNOWNS;
            int node = row / UNKNOWNS + (neighbour / 3 - 1) * SIDE + neighbour % 3 - 1;
            if (node >= 0 && node < SIDE * SIDE)
                entries[count++] = (struct entry){row, node * UNKNOWNS + k % UNKNOWNS, k + 1};
        }
    return from_entries(ROWS, ROWS, entries, count);
}

static struct matrix matrix_named(const char *name) {
    return !strcmp(name, "dense") ? dense() : !strcmp(name, "mesh") ? mesh() : from_matrix_market(name);
}
