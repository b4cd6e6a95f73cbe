/* What the MPI wrappers share. They are a library of their own, built once for each MPI.
 *
 * Each wrapper stands for both MPI_X and PMPI_X. The Fortran bindings of Open MPI and MPICH call one or the other in
 * the C library, so they need no wrappers of their own. The PMPI calls that a wrapper itself makes may come back to
 * us, but are not recorded, because they are inside a library call.
 */
#ifndef TRACETUNE_MPI_WRAPPERS_H
#define TRACETUNE_MPI_WRAPPERS_H

#include <mpi.h>

#include "runtime.h"

/* A handle is a pointer in Open MPI, and an integer in MPICH. */
#define HANDLE(handle) ((int64_t)(intptr_t)(handle))

/* Returns this process's id for a communicator, and records its members at first sight. */
uint32_t communicator_id(MPI_Comm comm);

/* Defines the wrapper of MPI_name. `before` and `after` are statements, or NOTHING. They run around the real call if it
 * is recorded, `after` only if it has succeeded. They may use the parameters, and `after` what `before` declares. */
#define NOTHING
#define WRAP(name, parameters, arguments, before, after) \
    EXPORT int PMPI_##name parameters { \
        struct thread *thread = CALL(MPI_CALL, "MPI_" #name); \
        if (!thread) return REAL(PMPI_##name) arguments; \
        before; \
        int result = REAL(PMPI_##name) arguments; \
        if (result == MPI_SUCCESS) { \
            after; \
        } \
        tt_return(thread); \
        return result; \
    } \
    EXPORT int MPI_##name parameters __attribute__((alias("PMPI_" #name)));

static inline int64_t bytes_of(int64_t count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count > 0 && type != MPI_DATATYPE_NULL) PMPI_Type_size_x(type, &size);
    return count * size;
}

#endif
