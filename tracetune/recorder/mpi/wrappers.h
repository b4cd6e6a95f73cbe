/* What the MPI wrappers share. They are a library of their own, built once for each MPI.
 *
 * runtime/redirecting.c leads the program's calls here. The PMPI calls in these files go straight to MPI.
 * A wrapper does not need mpi.h to declare its function: one that this MPI lacks is simply never used.
 */
#ifndef TRACETUNE_MPI_WRAPPERS_H
#define TRACETUNE_MPI_WRAPPERS_H

#include <mpi.h>

#include "runtime.h"

/* A handle is a pointer in Open MPI, and an integer in MPICH. */
#define HANDLE(handle) ((int64_t)(intptr_t)(handle))

/* The linker gathers these into a table for each section. */
struct wrapper {
    const char *name; /* Without "MPI_". */
    void *function;
    void *real; /* Points at the wrapper's variable for MPI's own function. */
};
#define REGISTER(table, name) \
    static const struct wrapper entry_##name __attribute__((used, aligned(8), section(#table))) = { \
        #name, (void *)wrap_##name, &real_##name};

/* Defines the wrapper of MPI_name. `before` and `after` are statements, or NOTHING. They run around the real call if it
 * is recorded, `after` only if it has succeeded. They may use the parameters, and `after` what `before` declares. */
#define NOTHING
#define WRAP(name, parameters, arguments, before, after) \
    WRAP_IN(tt_wrappers, name, parameters, arguments, before, after)
#define WRAP_IN(table, name, parameters, arguments, before, after) \
    static int (*real_##name) parameters; \
    static int wrap_##name parameters { \
        struct thread *thread = CALL(MPI_CALL, "MPI_" #name); \
        if (!thread) return real_##name arguments; \
        before; \
        int result = real_##name arguments; \
        if (result == MPI_SUCCESS) { \
            after; \
        } \
        tt_return(thread); \
        return result; \
    } \
    REGISTER(table, name)

/* large_counts.c compiles some files a second time, for calls such as MPI_Send_c. */
#ifdef LARGE_COUNTS
typedef MPI_Count count_type;
#define SIZED(name) name##_c
#else
typedef int count_type;
#define SIZED(name) name
#endif

#define WITHOUT_BRACKETS(...) __VA_ARGS__

/* We need the status even if the caller does not. */
#define ENSURE_STATUS \
    MPI_Status our_status = {0}; \
    if (status == MPI_STATUS_IGNORE) status = &our_status

/* The first are in OTF2's order, and spelt as in MPI's functions so that one macro argument names both.
 * traces/codes.py has the same list. */
enum operation {
    Barrier, Bcast, Gather, Gatherv, Scatter, Scatterv, Allgather, Allgatherv, Alltoall, Alltoallv, Alltoallw,
    Allreduce, Reduce, Reduce_scatter, Scan, Exscan, Reduce_scatter_block,
    Neighbourhood = 32, Collective_io, Window_creation, Window_fence, Window_release,
};
enum { NO_ROOT = -1, ALL_RANKS = -1 };

/* A message, or this rank's part in a collective. For that, `peer` is the root and `tag` the operation. */
struct transfer {
    enum request_kind kind;
    uint32_t comm_id;
    int peer;
    int tag;
    int64_t bytes;
    int64_t bytes_received;
};

/* communicators.c. Windows and files have ids of the same kind, each with the members of its communicator. */
void prepare_ids(void);
uint32_t communicator_id(MPI_Comm);
void add_window(MPI_Win, MPI_Comm);
uint32_t window_id(MPI_Win);
void add_file(MPI_File, MPI_Comm, const char *name);
uint32_t file_id(MPI_File, const char **name);
void record_partner(enum role, uint32_t comm_id, int rank, int64_t bytes);

/* clocks.c */
void announce_rank(void);
void compare_clocks_at_start(void);
void compare_clocks_at_end(void);

/* transfers.c. record_transfer is for a blocking call: a send as it begins, and the others as they end. */
void record_transfer(struct transfer);
void record_post(MPI_Request, struct transfer);
void record_preparation(MPI_Request, struct transfer);
void record_start(MPI_Request);
void record_completion(MPI_Request, const MPI_Status *);

/* completions.c */
extern __thread uint32_t probed_comm_id; /* Of the latest matched probe. */

static inline int64_t bytes_of(int64_t count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count > 0 && type != MPI_DATATYPE_NULL) PMPI_Type_size_x(type, &size);
    return count * size;
}

static inline int64_t received_bytes(const MPI_Status *status) {
    MPI_Count bytes = 0;
    PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    return bytes > 0 ? bytes : 0;
}

/* For a collective operation without a root, whose bytes are recorded otherwise or not at all. */
static inline struct transfer meeting(enum operation operation, uint32_t comm_id) {
    return (struct transfer){COLLECTIVE_REQUEST, comm_id, NO_ROOT, (int)operation, 0, 0};
}

#endif
