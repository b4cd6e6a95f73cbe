#include <mpi.h>

int main(int argc, char **argv) {
    int rank;
    int data[9] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    /* A persistent request, which is waited for once more than it was started. */
    MPI_Request persistent;
    if (rank == 0) MPI_Send_init(data, 2, MPI_INT, 1, 1, MPI_COMM_WORLD, &persistent);
    else MPI_Recv_init(data, 9, MPI_INT, 0, 1, MPI_COMM_WORLD, &persistent);
    for (int i = 0; i < 3; i++) {
        MPI_Start(&persistent);
        MPI_Wait(&persistent, MPI_STATUS_IGNORE);
    }
    MPI_Wait(&persistent, MPI_STATUS_IGNORE);

    MPI_Request request;
    MPI_Irecv(data, 9, MPI_INT, 1 - rank, 99, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    /* A matched probe, on an inter-communicator. */
    MPI_Comm alone, across;
    MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &alone);
    MPI_Intercomm_create(alone, 0, MPI_COMM_WORLD, 1 - rank, 5, &across);
    if (rank == 0) {
        MPI_Message message;
        MPI_Mprobe(0, 2, across, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(data, 9, MPI_INT, &message, MPI_STATUS_IGNORE);
    } else {
        MPI_Send(data, 3, MPI_INT, 0, 2, across);
    }

    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
