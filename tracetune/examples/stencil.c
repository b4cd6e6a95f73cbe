/* Heat flow on a square plate. Usage: stencil [N [STEPS]].
 *
 * Serial as it is; with -fopenmp it uses threads, and with mpicc -DUSE_MPI ranks. All versions print the same.
 */
#include <stdio.h>
#include <stdlib.h>
#ifdef USE_MPI
#include <mpi.h>
#endif

static int rank;
static int ranks = 1;

/* Rows 0 and rows + 1 belong to the neighbours. */
__attribute__((noinline)) void exchange_halo(int n, int rows, float *grid) {
#ifdef USE_MPI
    int up = rank ? rank - 1 : MPI_PROC_NULL;
    int down = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
    MPI_Request requests[4];
    MPI_Irecv(grid, n, MPI_FLOAT, up, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(grid + (rows + 1) * n, n, MPI_FLOAT, down, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(grid + rows * n, n, MPI_FLOAT, down, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(grid + n, n, MPI_FLOAT, up, 1, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
#else
    (void)n, (void)rows, (void)grid;
#endif
}

__attribute__((noinline)) void sweep(int n, int rows, const float *now, float *next) {
#ifdef _OPENMP
#pragma omp parallel for
#endif
    for (int i = 1; i <= rows; i++)
        for (int j = 1; j < n - 1; j++) {
            int at = i * n + j;
            next[at] = (now[at - n] + now[at + n] + now[at - 1] + now[at + 1] + 4 * now[at]) * 0.125f;
        }
}

/* In whole thousandths, so that the order of the additions does not matter. */
__attribute__((noinline)) long long total_heat(int n, int rows, const float *grid) {
    long long heat = 0;
    for (int at = n; at < (rows + 1) * n; at++) heat += (long long)(grid[at] * 1000);
#ifdef USE_MPI
    MPI_Allreduce(MPI_IN_PLACE, &heat, 1, MPI_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);
#endif
    return heat;
}

int main(int argc, char **argv) {
#ifdef USE_MPI
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#endif
    int n = argc > 1 ? atoi(argv[1]) : 256;
    int steps = argc > 2 ? atoi(argv[2]) : 2000;
    int first = n * rank / ranks;
    int rows = n * (rank + 1) / ranks - first;
    size_t cells = (size_t)(rows + 2) * (size_t)n;
    float *now = calloc(cells, sizeof *now);
    float *next = calloc(cells, sizeof *next);
    if (rows < 1 || !now || !next) return 2;
    for (int i = 1; i <= rows; i++)
        for (int j = 0; j < n; j++) now[i * n + j] = next[i * n + j] = (float)(1 + ((first + i) * 31 + j * 17) % 100);
    for (int step = 1; step <= steps; step++) {
        exchange_halo(n, rows, now);
        sweep(n, rows, now, next);
        float *swapped = now;
        now = next;
        next = swapped;
        if (step % 500 == 0 || step == steps) {
            long long heat = total_heat(n, rows, now);
            if (rank == 0) printf("step %d heat %lld\n", step, heat);
        }
    }
#ifdef USE_MPI
    MPI_Finalize();
#endif
    return 0;
}
