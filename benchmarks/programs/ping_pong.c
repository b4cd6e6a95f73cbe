/* Round trips of 8 bytes between two ranks. */
#include <mpi.h>

#include "timing.h"

int main(int argc, char **argv) {
    int rank;
    double data = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    double began = seconds();
    for (long trip = atol(argv[1]); trip > 0; trip--) {
        if (rank == 0) MPI_Send(&data, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(&data, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(&data, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
    if (rank == 0) printf("seconds %f\n", seconds() - began);
    return MPI_Finalize();
}
