/* Collective calls. Their bytes are those of this rank's own buffers. */
#include "mpi_wrappers.h"

/* OTF2's numbers. */
enum operation {
    Barrier, Bcast, Gather, Gatherv, Scatter, Scatterv, Allgather, Allgatherv, Alltoall, Alltoallv, Alltoallw,
    Allreduce, Reduce, Reduce_scatter, Scan, Exscan, Reduce_scatter_block,
};

struct place { int rank, size, is_inter; };

static struct place place_on(MPI_Comm on) {
    struct place place;
    PMPI_Comm_test_inter(on, &place.is_inter);
    PMPI_Comm_rank(on, &place.rank);
    PMPI_Comm_size(on, &place.size);
    return place;
}

static int64_t sum_of(const int *counts, int size) {
    int64_t sum = 0;
    for (int rank = 0; rank < size; rank++) sum += counts[rank];
    return sum;
}

static int64_t typed_sum(const int *counts, const MPI_Datatype *types, int size) {
    int64_t sum = 0;
    for (int rank = 0; rank < size; rank++) sum += bytes_of(counts[rank], types[rank]);
    return sum;
}

#define PLAIN(...) __VA_ARGS__
#define IS_ROOT (place.rank == root)
#define IN_PLACE (out == MPI_IN_PLACE)
/* Which arguments count on an inter-communicator depends on the side, so no bytes are taken there. */
#define SIZES(sent, received) \
    struct place place = place_on(on); \
    int64_t bytes_in = place.is_inter ? 0 : (received), bytes_out = place.is_inter ? 0 : (sent); \
    int id = communicator_id(on)

#define COLLECTIVE_CALLS(name, nonblocking, parameters, arguments, root_rank, sent, received) \
    WRAP(name, parameters, arguments, SIZES(sent, received), RECORD(COLLECTIVE, (uint32_t)id, tt_now(), name, root_rank, bytes_out, bytes_in)) \
    WRAP(nonblocking, (PLAIN parameters, MPI_Request *request), (PLAIN arguments, request), SIZES(sent, received), \
         RECORD(POST, (uint32_t)id, 0, HANDLE(*request), A_COLLECTIVE, root_rank, name, bytes_out, bytes_in))

COLLECTIVE_CALLS(Barrier, Ibarrier, (MPI_Comm on), (on), -1, 0, 0)
COLLECTIVE_CALLS(Bcast, Ibcast, (void *data, int count, MPI_Datatype type, int root, MPI_Comm on), (data, count, type, root, on), root,
                 IS_ROOT * bytes_of(count, type), !IS_ROOT * bytes_of(count, type))
COLLECTIVE_CALLS(Reduce, Ireduce, (const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm on),
                 (out, in, count, type, op, root, on), root, bytes_of(count, type), IS_ROOT * bytes_of(count, type))

#define REDUCTION(name, nonblocking, parts) \
    COLLECTIVE_CALLS(name, nonblocking, (const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm on), \
                     (out, in, count, type, op, on), -1, parts * bytes_in, bytes_of(count, type))
REDUCTION(Allreduce, Iallreduce, 1) REDUCTION(Scan, Iscan, 1) REDUCTION(Exscan, Iexscan, 1)
REDUCTION(Reduce_scatter_block, Ireduce_scatter_block, place.size)
COLLECTIVE_CALLS(Reduce_scatter, Ireduce_scatter, (const void *out, void *in, const int *counts, MPI_Datatype type, MPI_Op op, MPI_Comm on),
                 (out, in, counts, type, op, on), -1, bytes_of(sum_of(counts, place.size), type), bytes_of(counts[place.rank], type))

#define OUT const void *out, int count, MPI_Datatype type
#define OUT_V const void *out, const int *counts, const int *starts, MPI_Datatype type
#define IN void *in, int in_count, MPI_Datatype in_type
#define IN_V void *in, const int *in_counts, const int *in_starts, MPI_Datatype in_type
#define ALL_IN bytes_of((int64_t)in_count * place.size, in_type)
#define ALL_IN_V bytes_of(sum_of(in_counts, place.size), in_type)
#define OWN_IN (in == MPI_IN_PLACE ? 0 : bytes_of(in_count, in_type))
COLLECTIVE_CALLS(Gather, Igather, (OUT, IN, int root, MPI_Comm on), (out, count, type, in, in_count, in_type, root, on), root,
                 IN_PLACE ? 0 : bytes_of(count, type), IS_ROOT ? ALL_IN : 0)
COLLECTIVE_CALLS(Gatherv, Igatherv, (OUT, IN_V, int root, MPI_Comm on), (out, count, type, in, in_counts, in_starts, in_type, root, on), root,
                 IN_PLACE ? 0 : bytes_of(count, type), IS_ROOT ? ALL_IN_V : 0)
COLLECTIVE_CALLS(Scatter, Iscatter, (OUT, IN, int root, MPI_Comm on), (out, count, type, in, in_count, in_type, root, on), root,
                 IS_ROOT ? bytes_of((int64_t)count * place.size, type) : 0, OWN_IN)
COLLECTIVE_CALLS(Scatterv, Iscatterv, (OUT_V, IN, int root, MPI_Comm on), (out, counts, starts, type, in, in_count, in_type, root, on), root,
                 IS_ROOT ? bytes_of(sum_of(counts, place.size), type) : 0, OWN_IN)
COLLECTIVE_CALLS(Allgather, Iallgather, (OUT, IN, MPI_Comm on), (out, count, type, in, in_count, in_type, on), -1, bytes_in / place.size, ALL_IN)
COLLECTIVE_CALLS(Allgatherv, Iallgatherv, (OUT, IN_V, MPI_Comm on), (out, count, type, in, in_counts, in_starts, in_type, on), -1,
                 bytes_of(in_counts[place.rank], in_type), ALL_IN_V)
COLLECTIVE_CALLS(Alltoall, Ialltoall, (OUT, IN, MPI_Comm on), (out, count, type, in, in_count, in_type, on), -1, bytes_in, ALL_IN)
COLLECTIVE_CALLS(Alltoallv, Ialltoallv, (OUT_V, IN_V, MPI_Comm on), (out, counts, starts, type, in, in_counts, in_starts, in_type, on), -1,
                 IN_PLACE ? bytes_in : bytes_of(sum_of(counts, place.size), type), ALL_IN_V)
COLLECTIVE_CALLS(Alltoallw, Ialltoallw,
                 (const void *out, const int *counts, const int *starts, const MPI_Datatype *types, void *in, const int *in_counts, const int *in_starts, const MPI_Datatype *in_types, MPI_Comm on),
                 (out, counts, starts, types, in, in_counts, in_starts, in_types, on), -1,
                 IN_PLACE ? bytes_in : typed_sum(counts, types, place.size), typed_sum(in_counts, in_types, place.size))
