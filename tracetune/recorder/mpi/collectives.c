/* Collective calls: blocking, non-blocking and persistent. Their bytes are those of this rank's own buffers. */
#include "wrappers.h"

#include <stdlib.h>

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

static int64_t sum_of(const count_type *counts, int size) {
    int64_t sum = 0;
    for (int rank = 0; rank < size; rank++) sum += counts[rank];
    return sum;
}

static int64_t bytes_of_mixed(const count_type *counts, const MPI_Datatype *types, int size) {
    int64_t sum = 0;
    for (int rank = 0; rank < size; rank++) sum += bytes_of(counts[rank], types[rank]);
    return sum;
}

static struct transfer part_in(MPI_Comm comm, enum operation operation, int root, int64_t sent, int64_t received) {
    return (struct transfer){COLLECTIVE_REQUEST, communicator_id(comm), root, (int)operation, sent, received};
}

/* On an inter-communicator, which arguments count depends on the side. So no bytes are taken there. */
#define MEASURE(operation, root_rank, sent, received) \
    struct membership member = membership_in(comm); \
    int64_t bytes_received = 0; \
    int64_t bytes_sent = 0; \
    if (!member.is_inter) { \
        bytes_received = (received); \
        bytes_sent = (sent); \
    } \
    struct transfer part = part_in(comm, operation, root_rank, bytes_sent, bytes_received)

/* `measure` is a statement that declares `part`. */
#define WRAP_THREE_FORMS(name, twin, parameters, arguments, measure) \
    WRAP(SIZED(name), parameters, arguments, measure, record_transfer(part)) \
    WRAP(SIZED(twin), (WITHOUT_BRACKETS parameters, MPI_Request *request), (WITHOUT_BRACKETS arguments, request), \
         measure, record_post(*request, part)) \
    WRAP(SIZED(name##_init), (WITHOUT_BRACKETS parameters, MPI_Info info, MPI_Request *request), \
         (WITHOUT_BRACKETS arguments, info, request), \
         measure, record_preparation(*request, part))

/* `sent` and `received` are expressions of the parameters and of `member`. `sent` may also use `bytes_received`. */
#define WRAP_COLLECTIVE(name, twin, parameters, arguments, root_rank, sent, received) \
    WRAP_THREE_FORMS(name, twin, parameters, arguments, MEASURE(name, root_rank, sent, received))

/* The parameters that describe the buffers, with one count for all ranks or one for each (_V), and types too (_W). */
#define OUT const void *out, count_type count, MPI_Datatype type
#define OUT_V const void *out, const count_type *counts, const void *starts, MPI_Datatype type
#define OUT_W const void *out, const count_type *counts, const void *starts, const MPI_Datatype *types
#define IN void *in, count_type in_count, MPI_Datatype in_type
#define IN_V void *in, const count_type *in_counts, const void *in_starts, MPI_Datatype in_type
#define IN_W void *in, const count_type *in_counts, const void *in_starts, const MPI_Datatype *in_types

/* MPI ignores the arguments that do not apply to a rank, and they may be rubbish. So these guard their use. */
#define AT_ROOT(bytes) (member.rank == root ? (bytes) : 0)
#define UNLESS_IN_PLACE(buffer, bytes) (buffer == MPI_IN_PLACE ? 0 : (bytes))

#define BYTES_FROM_ALL bytes_of((int64_t)in_count * member.size, in_type)
#define BYTES_FROM_ALL_V bytes_of(sum_of(in_counts, member.size), in_type)
#define BYTES_TO_ALL bytes_of((int64_t)count * member.size, type)
#define BYTES_TO_ALL_V bytes_of(sum_of(counts, member.size), type)

WRAP_COLLECTIVE(Barrier, Ibarrier, (MPI_Comm comm), (comm), NO_ROOT, 0, 0)

WRAP_COLLECTIVE(Bcast, Ibcast, (void *data, count_type count, MPI_Datatype type, int root, MPI_Comm comm),
                (data, count, type, root, comm), root,
                AT_ROOT(bytes_of(count, type)),
                member.rank == root ? 0 : bytes_of(count, type))

WRAP_COLLECTIVE(Reduce, Ireduce,
                (const void *out, void *in, count_type count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm),
                (out, in, count, type, op, root, comm), root,
                bytes_of(count, type),
                AT_ROOT(bytes_of(count, type)))

/* `blocks` says how many times `count` elements a rank sends. */
#define WRAP_REDUCTION(name, twin, blocks) \
    WRAP_COLLECTIVE(name, twin, \
                    (const void *out, void *in, count_type count, MPI_Datatype type, MPI_Op op, MPI_Comm comm), \
                    (out, in, count, type, op, comm), NO_ROOT, \
                    blocks * bytes_received, \
                    bytes_of(count, type))
WRAP_REDUCTION(Allreduce, Iallreduce, 1)
WRAP_REDUCTION(Scan, Iscan, 1)
WRAP_REDUCTION(Exscan, Iexscan, 1)
WRAP_REDUCTION(Reduce_scatter_block, Ireduce_scatter_block, member.size)

WRAP_COLLECTIVE(Reduce_scatter, Ireduce_scatter,
                (const void *out, void *in, const count_type *counts, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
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

WRAP_COLLECTIVE(Alltoallw, Ialltoallw, (OUT_W, IN_W, MPI_Comm comm),
                (out, counts, starts, types, in, in_counts, in_starts, in_types, comm), NO_ROOT,
                out == MPI_IN_PLACE ? bytes_received : bytes_of_mixed(counts, types, member.size),
                bytes_of_mixed(in_counts, in_types, member.size))

struct degrees {
    int in;
    int out;
};

/* Records the ranks from which a neighbourhood collective receives. */
static struct degrees record_neighbours(MPI_Comm comm) {
    struct degrees degrees = {0, 0};
    int topology;
    int rank;
    int is_weighted;
    PMPI_Topo_test(comm, &topology);
    PMPI_Comm_rank(comm, &rank);
    if (topology == MPI_CART) PMPI_Cartdim_get(comm, &degrees.in);
    if (topology == MPI_CART) degrees.in *= 2;
    if (topology == MPI_GRAPH) PMPI_Graph_neighbors_count(comm, rank, &degrees.in);
    degrees.out = degrees.in;
    if (topology == MPI_DIST_GRAPH) PMPI_Dist_graph_neighbors_count(comm, &degrees.in, &degrees.out, &is_weighted);

    /* A distributed graph gives its destinations and weights too. */
    int *sources = calloc(2 * (size_t)(degrees.in + degrees.out) + 1, sizeof *sources);
    if (!sources) return degrees;
    int *others = sources + degrees.in;
    for (int i = 0; topology == MPI_CART && i < degrees.in; i += 2)
        PMPI_Cart_shift(comm, i / 2, 1, &sources[i], &sources[i + 1]);
    if (topology == MPI_GRAPH) PMPI_Graph_neighbors(comm, rank, degrees.in, sources);
    if (topology == MPI_DIST_GRAPH)
        PMPI_Dist_graph_neighbors(comm, degrees.in, sources, others, degrees.out, others, others);
    uint32_t comm_id = communicator_id(comm);
    for (int i = 0; i < degrees.in; i++)
        if (sources[i] != MPI_PROC_NULL) record_partner(NEIGHBOUR, comm_id, sources[i], 0);
    free(sources);
    return degrees;
}

#define WRAP_NEIGHBOURHOOD(name, parameters, arguments, sent, received) \
    WRAP_THREE_FORMS(Neighbor_##name, Ineighbor_##name, parameters, arguments, \
                     struct degrees degrees = record_neighbours(comm); \
                     struct transfer part = part_in(comm, Neighbourhood, NO_ROOT, sent, received))

WRAP_NEIGHBOURHOOD(allgather, (OUT, IN, MPI_Comm comm), (out, count, type, in, in_count, in_type, comm),
                   bytes_of(count, type),
                   degrees.in * bytes_of(in_count, in_type))

WRAP_NEIGHBOURHOOD(allgatherv, (OUT, IN_V, MPI_Comm comm), (out, count, type, in, in_counts, in_starts, in_type, comm),
                   bytes_of(count, type),
                   bytes_of(sum_of(in_counts, degrees.in), in_type))

WRAP_NEIGHBOURHOOD(alltoall, (OUT, IN, MPI_Comm comm), (out, count, type, in, in_count, in_type, comm),
                   degrees.out * bytes_of(count, type),
                   degrees.in * bytes_of(in_count, in_type))

WRAP_NEIGHBOURHOOD(alltoallv, (OUT_V, IN_V, MPI_Comm comm),
                   (out, counts, starts, type, in, in_counts, in_starts, in_type, comm),
                   bytes_of(sum_of(counts, degrees.out), type),
                   bytes_of(sum_of(in_counts, degrees.in), in_type))

WRAP_NEIGHBOURHOOD(alltoallw, (OUT_W, IN_W, MPI_Comm comm),
                   (out, counts, starts, types, in, in_counts, in_starts, in_types, comm),
                   bytes_of_mixed(counts, types, degrees.out),
                   bytes_of_mixed(in_counts, in_types, degrees.in))
