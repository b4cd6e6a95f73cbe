/* The calls of which only the time is recorded, and those that make communicators. */
#include "mpi_wrappers.h"

/* MPI's arguments are all integers or pointers, so ten words pass on any of these calls without its signature.
 * `made` is the place, from 1, of the argument that returns a new communicator. */
typedef int any_call(long, long, long, long, long, long, long, long, long, long);
#define TIMED(name, made) \
    EXPORT any_call timed_##name __asm__("PMPI_" #name); \
    int timed_##name(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) { \
        static any_call *real; \
        if (!real) real = (any_call *)dlsym(RTLD_NEXT, "PMPI_" #name); \
        struct thread *t = CALL(MPI_CALL, "MPI_" #name); \
        int result = real(a, b, c, d, e, f, g, h, i, j); \
        if (t && made && result == MPI_SUCCESS) communicator_id(*(MPI_Comm *)(long[]){0, a, b, c, d, e, f, g, h, i, j}[made]); \
        tt_return(t); \
        return result; \
    } \
    EXPORT any_call public_##name __asm__("MPI_" #name) __attribute__((alias("PMPI_" #name)));

TIMED(Comm_dup, 2) TIMED(Comm_dup_with_info, 3) TIMED(Comm_split, 4) TIMED(Comm_split_type, 5) TIMED(Comm_create, 3)
TIMED(Comm_create_group, 4) TIMED(Cart_create, 6) TIMED(Cart_sub, 3) TIMED(Graph_create, 6)
TIMED(Dist_graph_create, 9) TIMED(Dist_graph_create_adjacent, 10) TIMED(Intercomm_create, 6) TIMED(Intercomm_merge, 3)
TIMED(Comm_rank, 0) TIMED(Comm_size, 0) TIMED(Comm_free, 0) TIMED(Abort, 0) TIMED(Probe, 0) TIMED(Iprobe, 0)
TIMED(Cancel, 0) TIMED(Request_free, 0) TIMED(Type_commit, 0) TIMED(Pack, 0) TIMED(Unpack, 0)
TIMED(Neighbor_allgather, 0) TIMED(Neighbor_allgatherv, 0) TIMED(Neighbor_alltoall, 0) TIMED(Neighbor_alltoallv, 0)
TIMED(Neighbor_alltoallw, 0)
TIMED(Win_create, 0) TIMED(Win_allocate, 0) TIMED(Win_allocate_shared, 0) TIMED(Win_free, 0) TIMED(Win_fence, 0)
TIMED(Win_lock, 0) TIMED(Win_unlock, 0) TIMED(Win_lock_all, 0) TIMED(Win_unlock_all, 0) TIMED(Win_flush, 0)
TIMED(Win_flush_all, 0) TIMED(Win_post, 0) TIMED(Win_start, 0) TIMED(Win_complete, 0) TIMED(Win_wait, 0) TIMED(Put, 0)
TIMED(Get, 0) TIMED(Accumulate, 0) TIMED(Fetch_and_op, 0) TIMED(Compare_and_swap, 0)
TIMED(File_open, 0) TIMED(File_close, 0) TIMED(File_sync, 0) TIMED(File_set_view, 0) TIMED(File_read, 0)
TIMED(File_write, 0) TIMED(File_read_all, 0) TIMED(File_write_all, 0) TIMED(File_read_at, 0) TIMED(File_write_at, 0)
TIMED(File_read_at_all, 0) TIMED(File_write_at_all, 0) TIMED(File_read_shared, 0) TIMED(File_write_shared, 0)
TIMED(File_read_ordered, 0) TIMED(File_write_ordered, 0)
#if MPI_VERSION >= 4
TIMED(Bcast_c, 0) TIMED(Reduce_c, 0) TIMED(Allreduce_c, 0) TIMED(Gather_c, 0) TIMED(Gatherv_c, 0) TIMED(Scatter_c, 0)
TIMED(Scatterv_c, 0) TIMED(Allgather_c, 0) TIMED(Allgatherv_c, 0) TIMED(Alltoall_c, 0) TIMED(Alltoallv_c, 0)
#endif
