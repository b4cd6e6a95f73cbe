/* One-sided calls. Making, fencing and freeing a window are collectives; the others name their partners. */
#include "wrappers.h"

#define WRAP_CREATION(name, parameters, arguments) \
    WRAP(SIZED(name), (WITHOUT_BRACKETS parameters, MPI_Win *window), (WITHOUT_BRACKETS arguments, window), \
         NOTHING, add_window(*window, comm); record_transfer(meeting(Window_creation, window_id(*window))))
WRAP_CREATION(Win_create, (void *base, MPI_Aint size, count_type unit, MPI_Info info, MPI_Comm comm),
              (base, size, unit, info, comm))
WRAP_CREATION(Win_allocate, (MPI_Aint size, count_type unit, MPI_Info info, MPI_Comm comm, void *base),
              (size, unit, info, comm, base))
WRAP_CREATION(Win_allocate_shared, (MPI_Aint size, count_type unit, MPI_Info info, MPI_Comm comm, void *base),
              (size, unit, info, comm, base))
WRAP_CREATION(Win_create_dynamic, (MPI_Info info, MPI_Comm comm), (info, comm))

static void record_access(enum role role, MPI_Win window, int rank, int64_t bytes) {
    if (rank != MPI_PROC_NULL) record_partner(role, window_id(window), rank, bytes);
}

#define ORIGIN void *data, count_type count, MPI_Datatype type
#define TARGET int rank, MPI_Aint at, count_type target_count, MPI_Datatype target_type

/* Wraps an access, and its twin that has a request. */
#define WRAP_ACCESS(name, twin, role, parameters, arguments) \
    WRAP(SIZED(name), parameters, arguments, \
         NOTHING, record_access(role, window, rank, bytes_of(target_count, target_type))) \
    WRAP(SIZED(twin), (WITHOUT_BRACKETS parameters, MPI_Request *request), (WITHOUT_BRACKETS arguments, request), \
         NOTHING, record_access(role, window, rank, bytes_of(target_count, target_type)))
WRAP_ACCESS(Put, Rput, PUT, (ORIGIN, TARGET, MPI_Win window),
            (data, count, type, rank, at, target_count, target_type, window))
WRAP_ACCESS(Get, Rget, GET, (ORIGIN, TARGET, MPI_Win window),
            (data, count, type, rank, at, target_count, target_type, window))
WRAP_ACCESS(Accumulate, Raccumulate, ACCUMULATE, (ORIGIN, TARGET, MPI_Op op, MPI_Win window),
            (data, count, type, rank, at, target_count, target_type, op, window))
WRAP_ACCESS(Get_accumulate, Rget_accumulate, ACCUMULATE,
            (ORIGIN, void *in, count_type in_count, MPI_Datatype in_type, TARGET, MPI_Op op, MPI_Win window),
            (data, count, type, in, in_count, in_type, rank, at, target_count, target_type, op, window))

#ifndef LARGE_COUNTS
WRAP(Fetch_and_op, (void *data, void *in, MPI_Datatype type, int rank, MPI_Aint at, MPI_Op op, MPI_Win window),
     (data, in, type, rank, at, op, window),
     NOTHING, record_access(ACCUMULATE, window, rank, bytes_of(1, type)))
WRAP(Compare_and_swap, (void *data, void *old, void *in, MPI_Datatype type, int rank, MPI_Aint at, MPI_Win window),
     (data, old, in, type, rank, at, window),
     NOTHING, record_access(ACCUMULATE, window, rank, bytes_of(1, type)))

WRAP(Win_fence, (int promises, MPI_Win window), (promises, window),
     NOTHING, record_transfer(meeting(Window_fence, window_id(window))))
WRAP(Win_free, (MPI_Win *window), (window),
     uint32_t id = window_id(*window), record_transfer(meeting(Window_release, id)))

static void record_group(enum role role, MPI_Group group, MPI_Win window) {
    MPI_Group all;
    int size;
    PMPI_Win_get_group(window, &all);
    PMPI_Group_size(group, &size);
    for (int member = 0; member < size; member++) {
        int rank;
        PMPI_Group_translate_ranks(group, 1, &member, all, &rank);
        record_access(role, window, rank, 0);
    }
    PMPI_Group_free(&all);
}

WRAP(Win_post, (MPI_Group group, int promises, MPI_Win window), (group, promises, window),
     NOTHING, record_group(EXPOSE, group, window))
WRAP(Win_start, (MPI_Group group, int promises, MPI_Win window), (group, promises, window),
     NOTHING, record_group(START_ACCESS, group, window))

/* MPICH's MPI_PROC_NULL is the same number as ALL_RANKS, so these do not go through record_access. */
#define FOR_ALL(role) record_partner(role, window_id(window), ALL_RANKS, 0)
#define WRAP_FOR_ALL(name, role) WRAP(name, (MPI_Win window), (window), NOTHING, FOR_ALL(role))
WRAP_FOR_ALL(Win_complete, COMPLETE_ACCESS)
WRAP_FOR_ALL(Win_wait, AWAIT_ACCESS)
WRAP_FOR_ALL(Win_unlock_all, UNLOCK_WINDOW)
WRAP_FOR_ALL(Win_flush_all, FLUSH_WINDOW)
WRAP(Win_test, (MPI_Win window, int *flag), (window, flag), NOTHING, if (*flag) FOR_ALL(AWAIT_ACCESS))
WRAP(Win_lock_all, (int promises, MPI_Win window), (promises, window), NOTHING, FOR_ALL(LOCK_SHARED))

WRAP(Win_lock, (int kind, int rank, int promises, MPI_Win window), (kind, rank, promises, window),
     NOTHING, record_access(kind == MPI_LOCK_SHARED ? LOCK_SHARED : LOCK_EXCLUSIVE, window, rank, 0))
WRAP(Win_unlock, (int rank, MPI_Win window), (rank, window), NOTHING, record_access(UNLOCK_WINDOW, window, rank, 0))
WRAP(Win_flush, (int rank, MPI_Win window), (rank, window), NOTHING, record_access(FLUSH_WINDOW, window, rank, 0))
#endif
