/* Each kind of message, request, collective and communicator, on two ranks. */
#include <mpi.h>

int main(int count, char **arguments) {
    int rank, data[9] = {0};
    MPI_Request request;
    MPI_Comm alone, across;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    if (rank == 0) MPI_Send(data, 1, MPI_INT, 1, 11, MPI_COMM_WORLD);
    else MPI_Recv(data, 9, MPI_INT, 0, 11, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    if (rank == 0) MPI_Isend(data, 2, MPI_INT, 1, 12, MPI_COMM_WORLD, &request);
    else MPI_Irecv(data, 9, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    if (rank == 0) MPI_Send_init(data, 3, MPI_INT, 1, 13, MPI_COMM_WORLD, &request);
    else MPI_Recv_init(data, 9, MPI_INT, 0, 13, MPI_COMM_WORLD, &request);
    for (int i = 0; i < 2; i++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }

    MPI_Irecv(data, 9, MPI_INT, 1 - rank, 99, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &alone);
    MPI_Intercomm_create(alone, 0, MPI_COMM_WORLD, 1 - rank, 5, &across);
    if (rank == 1) MPI_Send(data, 4, MPI_INT, 0, 14, across);
    else MPI_Recv(data, 9, MPI_INT, 0, 14, across, MPI_STATUS_IGNORE);

    MPI_Bcast(data, 5, MPI_INT, 1, MPI_COMM_WORLD);
    MPI_Ibcast(data, 6, MPI_INT, 0, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
