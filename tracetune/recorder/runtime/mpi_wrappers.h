/* Each wrapper stands for both MPI_X and PMPI_X. The Fortran bindings of Open MPI and MPICH call one or the other in
 * the C library, so they need no wrappers of their own. */
#include <mpi.h>

#include "runtime.h"

enum posted { A_SEND, A_RECEIVE, A_COLLECTIVE };
#define HANDLE(handle) ((int64_t)(intptr_t)(handle))

int communicator_id(MPI_Comm);
void align_clocks(int which);

/* `before` and `after` run only if the call is recorded. */
#define WRAP(name, parameters, arguments, before, after) \
    EXPORT int PMPI_##name parameters { \
        struct thread *t = CALL(MPI_CALL, "MPI_" #name); \
        if (!t) return REAL(PMPI_##name) arguments; \
        before; \
        int result = REAL(PMPI_##name) arguments; \
        if (result == MPI_SUCCESS) { after; } \
        tt_return(t); \
        return result; \
    } \
    EXPORT int MPI_##name parameters __attribute__((alias("PMPI_" #name)));

static inline int64_t bytes_of(int64_t count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count > 0 && type != MPI_DATATYPE_NULL) PMPI_Type_size_x(type, &size);
    return count * size;
}
