/* The calls of which only the time is recorded, and those that make communicators. */
#include "mpi_wrappers.h"

/* MPI's arguments are all integers or pointers, so ten words pass on any of these calls without its signature. */
typedef int any_call(long, long, long, long, long, long, long, long, long, long);

/* `new_comm` is the position, from 1, of the argument that returns a new communicator, or 0 if there is none.
 * The wrappers have other names in C, because mpi.h declares the real signatures. */
#define WRAP_UNTYPED(name, new_comm) \
    EXPORT any_call timed_##name __asm__("PMPI_" #name); \
    int timed_##name(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) { \
        static any_call *real; \
        if (!real) real = (any_call *)dlsym(RTLD_NEXT, "PMPI_" #name); \
        struct thread *thread = CALL(MPI_CALL, "MPI_" #name); \
        int result = real(a, b, c, d, e, f, g, h, i, j); \
        if (thread && new_comm && result == MPI_SUCCESS) { \
            const long arguments[] = {0, a, b, c, d, e, f, g, h, i, j}; \
            communicator_id(*(MPI_Comm *)arguments[new_comm]); \
        } \
        tt_return(thread); \
        return result; \
    } \
    EXPORT any_call public_##name __asm__("MPI_" #name) __attribute__((alias("PMPI_" #name)));

#define MAKES_COMMUNICATOR(name, position) WRAP_UNTYPED(name, position)
#define TIMED(name) WRAP_UNTYPED(name, 0)

MAKES_COMMUNICATOR(Comm_dup, 2)
MAKES_COMMUNICATOR(Comm_dup_with_info, 3)
MAKES_COMMUNICATOR(Comm_split, 4)
MAKES_COMMUNICATOR(Comm_split_type, 5)
MAKES_COMMUNICATOR(Comm_create, 3)
MAKES_COMMUNICATOR(Comm_create_group, 4)
MAKES_COMMUNICATOR(Cart_create, 6)
MAKES_COMMUNICATOR(Cart_sub, 3)
MAKES_COMMUNICATOR(Graph_create, 6)
MAKES_COMMUNICATOR(Dist_graph_create, 9)
MAKES_COMMUNICATOR(Dist_graph_create_adjacent, 10)
MAKES_COMMUNICATOR(Intercomm_create, 6)
MAKES_COMMUNICATOR(Intercomm_merge, 3)

TIMED(Comm_rank)
TIMED(Comm_size)
TIMED(Comm_free)
TIMED(Abort)
TIMED(Probe)
TIMED(Iprobe)
TIMED(Cancel)
TIMED(Request_free)
TIMED(Type_commit)
TIMED(Pack)
TIMED(Unpack)

TIMED(Neighbor_allgather)
TIMED(Neighbor_allgatherv)
TIMED(Neighbor_alltoall)
TIMED(Neighbor_alltoallv)
TIMED(Neighbor_alltoallw)

TIMED(Win_create)
TIMED(Win_allocate)
TIMED(Win_allocate_shared)
TIMED(Win_free)
TIMED(Win_fence)
TIMED(Win_lock)
TIMED(Win_unlock)
TIMED(Win_lock_all)
TIMED(Win_unlock_all)
TIMED(Win_flush)
TIMED(Win_flush_all)
TIMED(Win_post)
TIMED(Win_start)
TIMED(Win_complete)
TIMED(Win_wait)
TIMED(Put)
TIMED(Get)
TIMED(Accumulate)
TIMED(Fetch_and_op)
TIMED(Compare_and_swap)

TIMED(File_open)
TIMED(File_close)
TIMED(File_sync)
TIMED(File_set_view)
TIMED(File_read)
TIMED(File_write)
TIMED(File_read_all)
TIMED(File_write_all)
TIMED(File_read_at)
TIMED(File_write_at)
TIMED(File_read_at_all)
TIMED(File_write_at_all)
TIMED(File_read_shared)
TIMED(File_write_shared)
TIMED(File_read_ordered)
TIMED(File_write_ordered)

#if MPI_VERSION >= 4
TIMED(Bcast_c)
TIMED(Reduce_c)
TIMED(Allreduce_c)
TIMED(Gather_c)
TIMED(Gatherv_c)
TIMED(Scatter_c)
TIMED(Scatterv_c)
TIMED(Allgather_c)
TIMED(Allgatherv_c)
TIMED(Alltoall_c)
TIMED(Alltoallv_c)
#endif
