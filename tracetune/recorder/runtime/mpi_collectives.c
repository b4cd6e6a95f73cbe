/* Collective calls, blocking and not. Their bytes are those of this rank's own buffers. */
#include "mpi_wrappers.h"

/* In OTF2's order, and spelt as in MPI's functions so that one macro argument names both. */
enum operation {
    Barrier, Bcast, Gather, Gatherv, Scatter, Scatterv, Allgather, Allgatherv, Alltoall, Alltoallv, Alltoallw,
    Allreduce, Reduce, Reduce_scatter, Scan, Exscan, Reduce_scatter_block,
};
enum { NO_ROOT = -1 };

struct membership {
    int rank;
    int size;
    int is_inter;
};

static struct membership membership_in(MPI_Comm comm) {
    struct membership member;
    PMPI_Comm_test_inter(comm, &member.is_inter);
    PMPI_Comm_rank(comm, &member.rank);
    PMPI_Comm_size(comm, &member.size);
    return member;
}

static int64_t sum_of(const int *counts, int size) {
    int64_t sum = 0;
    for (int rank = 0; rank < size; rank++) sum += counts[rank];
    return sum;
}

static int64_t bytes_of_mixed(const int *counts, const MPI_Datatype *types, int size) {
    int64_t sum = 0;
    for (int rank = 0; rank < size; rank++) sum += bytes_of(counts[rank], types[rank]);
    return sum;
}

/* On an inter-communicator, which arguments count depends on the side. So no bytes are taken there. */
#define MEASURE(sent, received) \
    struct membership member = membership_in(comm); \
    int64_t bytes_received = 0; \
    int64_t bytes_sent = 0; \
    if (!member.is_inter) { \
        bytes_received = (received); \
        bytes_sent = (sent); \
    } \
    uint32_t comm_id = communicator_id(comm)

#define WITHOUT_BRACKETS(...) __VA_ARGS__

/* Wraps a collective and its non-blocking twin. `sent` and `received` are expressions of the parameters and of
 * `member`. `sent` may also use `bytes_received`. */
#define WRAP_COLLECTIVE(name, twin, parameters, arguments, root_rank, sent, received) \
    WRAP(name, parameters, arguments, \
         MEASURE(sent, received), \
         RECORD(COLLECTIVE, comm_id, tt_now(), name, root_rank, bytes_sent, bytes_received)) \
    WRAP(twin, (WITHOUT_BRACKETS parameters, MPI_Request *request), (WITHOUT_BRACKETS arguments, request), \
         MEASURE(sent, received), \
         RECORD(POST, comm_id, AS_BEFORE, HANDLE(*request), COLLECTIVE_REQUEST, root_rank, name, bytes_sent, \
                bytes_received))

/* The parameters that describe the buffers, with one count for all ranks or with one for each (_V). */
#define OUT const void *out, int count, MPI_Datatype type
#define OUT_V const void *out, const int *counts, const int *starts, MPI_Datatype type
#define IN void *in, int in_count, MPI_Datatype in_type
#define IN_V void *in, const int *in_counts, const int *in_starts, MPI_Datatype in_type

/* MPI ignores the arguments that do not apply to a rank, and they may be rubbish. So these guard their use. */
#define AT_ROOT(bytes) (member.rank == root ? (bytes) : 0)
#define UNLESS_IN_PLACE(buffer, bytes) (buffer == MPI_IN_PLACE ? 0 : (bytes))

#define BYTES_FROM_ALL bytes_of((int64_t)in_count * member.size, in_type)
#define BYTES_FROM_ALL_V bytes_of(sum_of(in_counts, member.size), in_type)
#define BYTES_TO_ALL bytes_of((int64_t)count * member.size, type)
#define BYTES_TO_ALL_V bytes_of(sum_of(counts, member.size), type)

WRAP_COLLECTIVE(Barrier, Ibarrier, (MPI_Comm comm), (comm), NO_ROOT, 0, 0)

WRAP_COLLECTIVE(Bcast, Ibcast, (void *data, int count, MPI_Datatype type, int root, MPI_Comm comm),
                (data, count, type, root, comm), root,
                AT_ROOT(bytes_of(count, type)),
                member.rank == root ? 0 : bytes_of(count, type))

WRAP_COLLECTIVE(Reduce, Ireduce,
                (const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm),
                (out, in, count, type, op, root, comm), root,
                bytes_of(count, type),
                AT_ROOT(bytes_of(count, type)))

/* `blocks` says how many times `count` elements a rank sends. */
#define WRAP_REDUCTION(name, twin, blocks) \
    WRAP_COLLECTIVE(name, twin, (const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm), \
                    (out, in, count, type, op, comm), NO_ROOT, \
                    blocks * bytes_received, \
                    bytes_of(count, type))
WRAP_REDUCTION(Allreduce, Iallreduce, 1)
WRAP_REDUCTION(Scan, Iscan, 1)
WRAP_REDUCTION(Exscan, Iexscan, 1)
WRAP_REDUCTION(Reduce_scatter_block, Ireduce_scatter_block, member.size)

WRAP_COLLECTIVE(Reduce_scatter, Ireduce_scatter,
                (const void *out, void *in, const int *counts, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
                (out, in, counts, type, op, comm), NO_ROOT,
                BYTES_TO_ALL_V,
                bytes_of(counts[member.rank], type))

WRAP_COLLECTIVE(Gather, Igather, (OUT, IN, int root, MPI_Comm comm),
                (out, count, type, in, in_count, in_type, root, comm), root,
                UNLESS_IN_PLACE(out, bytes_of(count, type)),
                AT_ROOT(BYTES_FROM_ALL))

WRAP_COLLECTIVE(Gatherv, Igatherv, (OUT, IN_V, int root, MPI_Comm comm),
                (out, count, type, in, in_counts, in_starts, in_type, root, comm), root,
                UNLESS_IN_PLACE(out, bytes_of(count, type)),
                AT_ROOT(BYTES_FROM_ALL_V))

WRAP_COLLECTIVE(Scatter, Iscatter, (OUT, IN, int root, MPI_Comm comm),
                (out, count, type, in, in_count, in_type, root, comm), root,
                AT_ROOT(BYTES_TO_ALL),
                UNLESS_IN_PLACE(in, bytes_of(in_count, in_type)))

WRAP_COLLECTIVE(Scatterv, Iscatterv, (OUT_V, IN, int root, MPI_Comm comm),
                (out, counts, starts, type, in, in_count, in_type, root, comm), root,
                AT_ROOT(BYTES_TO_ALL_V),
                UNLESS_IN_PLACE(in, bytes_of(in_count, in_type)))

WRAP_COLLECTIVE(Allgather, Iallgather, (OUT, IN, MPI_Comm comm),
                (out, count, type, in, in_count, in_type, comm), NO_ROOT,
                bytes_received / member.size,
                BYTES_FROM_ALL)

WRAP_COLLECTIVE(Allgatherv, Iallgatherv, (OUT, IN_V, MPI_Comm comm),
                (out, count, type, in, in_counts, in_starts, in_type, comm), NO_ROOT,
                bytes_of(in_counts[member.rank], in_type),
                BYTES_FROM_ALL_V)

WRAP_COLLECTIVE(Alltoall, Ialltoall, (OUT, IN, MPI_Comm comm),
                (out, count, type, in, in_count, in_type, comm), NO_ROOT,
                bytes_received,
                BYTES_FROM_ALL)

WRAP_COLLECTIVE(Alltoallv, Ialltoallv, (OUT_V, IN_V, MPI_Comm comm),
                (out, counts, starts, type, in, in_counts, in_starts, in_type, comm), NO_ROOT,
                out == MPI_IN_PLACE ? bytes_received : BYTES_TO_ALL_V,
                BYTES_FROM_ALL_V)

WRAP_COLLECTIVE(Alltoallw, Ialltoallw,
                (const void *out, const int *counts, const int *starts, const MPI_Datatype *types,
                 void *in, const int *in_counts, const int *in_starts, const MPI_Datatype *in_types, MPI_Comm comm),
                (out, counts, starts, types, in, in_counts, in_starts, in_types, comm), NO_ROOT,
                out == MPI_IN_PLACE ? bytes_received : bytes_of_mixed(counts, types, member.size),
                bytes_of_mixed(in_counts, in_types, member.size))
