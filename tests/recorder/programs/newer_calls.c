/* On two ranks. Each function makes one kind of call. */
#include <mpi.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define WORLD MPI_COMM_WORLD
static int rank, other, out[4] = {1, 2, 3, 4}, in[4];
static MPI_Request request;
static MPI_Status status;

static void be_late(void) {
    MPI_Barrier(WORLD);
    if (rank == 1) usleep(20000);
}

#if MPI_VERSION >= 4
KEPT void large_counts(void) {
    MPI_Count counts[2] = {1, 2};
    MPI_Aint starts[2] = {0, 1};
    be_late();
    MPI_Sendrecv_c(out, 3, MPI_INT, other, 0, in, 3, MPI_INT, other, 0, WORLD, &status);
    be_late();
    MPI_Allgatherv_c(out, rank + 1, MPI_INT, in, counts, starts, MPI_INT, WORLD);
}

KEPT void exchange(void) {
    be_late();
    MPI_Isendrecv(out, 1, MPI_INT, other, 5, in, 1, MPI_INT, other, 5, WORLD, &request);
    MPI_Wait(&request, &status);
}

KEPT void persistent(void) {
    MPI_Allreduce_init(out, in, 2, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 3; round++) {
        MPI_Start(&request);
        MPI_Wait(&request, &status);
    }
    MPI_Request_free(&request);
}

KEPT void partitioned(void) {
    if (rank == 1) MPI_Psend_init(out, 2, 2, MPI_INT, other, 9, WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(in, 2, 2, MPI_INT, other, 9, WORLD, MPI_INFO_NULL, &request);
    be_late();
    MPI_Start(&request);
    if (rank == 1) MPI_Pready_range(0, 1, request);
    MPI_Wait(&request, &status);
    MPI_Request_free(&request);
}
#endif

KEPT void neighbours(void) {
    MPI_Comm line;
    MPI_Cart_create(WORLD, 1, (int[]){2}, (int[]){0}, 0, &line);
    MPI_Neighbor_allgather(out, 1, MPI_INT, in, 1, MPI_INT, line);
    MPI_Comm_free(&line);
}

KEPT void one_sided(void) {
    MPI_Win window;
    MPI_Group all, partner;
    int *memory;
    MPI_Win_allocate(sizeof in, sizeof *in, MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Win_fence(0, window);
    if (rank == 0) MPI_Put(out, 3, MPI_INT, other, 0, 3, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);

    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &other, &partner);
    if (rank == 0) {
        MPI_Win_start(partner, 0, window);
        MPI_Get(in, 2, MPI_INT, other, 0, 2, MPI_INT, window);
        MPI_Win_complete(window);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, window);
        MPI_Win_unlock(other, window);
    } else {
        MPI_Win_post(partner, 0, window);
        MPI_Win_wait(window);
    }
    MPI_Win_free(&window);
}

KEPT void files(void) {
    MPI_File file;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, rank * (int)sizeof out, out, 4, MPI_INT, &status);
    MPI_File_read_at(file, rank * (int)sizeof out, in, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(WORLD, &rank);
    other = 1 - rank;
#if MPI_VERSION >= 4
    large_counts();
    exchange();
    persistent();
    partitioned();
#endif
    neighbours();
    one_sided();
    files();
    MPI_Finalize();
}
