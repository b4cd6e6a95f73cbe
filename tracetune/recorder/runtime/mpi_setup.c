/* MPI's start and end, clocks and communicators. */
#include "mpi_wrappers.h"

#include <stdlib.h>

enum { EXCHANGES = 12, MEMBERS_AT_ONCE = 128, MOST_PROMISED = 256 };
static int attribute = MPI_KEYVAL_INVALID, communicators = 1;
static MPI_Comm clock_communicator = MPI_COMM_NULL;

/* A duplicate that is still being made cannot be asked anything, but must get its id in order. */
static struct { MPI_Comm handle; int id; } promised[MOST_PROMISED];
static void promise(MPI_Comm on) {
    int id = __atomic_fetch_add(&communicators, 1, __ATOMIC_RELAXED);
    promised[id % MOST_PROMISED].handle = on, promised[id % MOST_PROMISED].id = id;
}
WRAP(Comm_idup, (MPI_Comm on, MPI_Comm *made, MPI_Request *request), (on, made, request), , promise(*made))

static void record_members(int id, MPI_Group group) {
    MPI_Group world;
    int size, own[MEMBERS_AT_ONCE], in_world[MEMBERS_AT_ONCE];
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_size(group, &size);
    for (int first = 0; first < size; first += MEMBERS_AT_ONCE) {
        int count = size - first < MEMBERS_AT_ONCE ? size - first : MEMBERS_AT_ONCE;
        for (int i = 0; i < count; i++) own[i] = first + i;
        PMPI_Group_translate_ranks(group, count, own, world, in_world);
        struct thread *t = tt_hold();
        if (!t) break;
        tt_record(t, MEMBERS, (uint32_t)id, 0);
        for (int i = 0; i < count; i++) tt_data(t, in_world[i] == MPI_UNDEFINED ? -1 : in_world[i]);
        tt_release(t);
    }
    PMPI_Group_free(&world);
    PMPI_Group_free(&group);
}

/* Ids are this process's own. The reader tells communicators by their members and the order in which they were made. */
int communicator_id(MPI_Comm on) {
    void *known;
    int is_known = 0, is_inter, size, id;
    MPI_Group group;
    if (on == MPI_COMM_WORLD || on == MPI_COMM_NULL || attribute == MPI_KEYVAL_INVALID) return 0;
    PMPI_Comm_get_attr(on, attribute, &known, &is_known);
    if (is_known) return (int)(intptr_t)known;
    id = 0;
    for (int each = 0; !id && each < MOST_PROMISED; each++)
        if (promised[each].id && promised[each].handle == on) id = __atomic_exchange_n(&promised[each].id, 0, __ATOMIC_RELAXED);
    if (!id) id = __atomic_fetch_add(&communicators, 1, __ATOMIC_RELAXED);
    PMPI_Comm_set_attr(on, attribute, (void *)(intptr_t)id);
    PMPI_Comm_test_inter(on, &is_inter);
    PMPI_Comm_size(on, &size);
    RECORD(COMMUNICATOR, (uint32_t)id, 0, is_inter ? size : 0);
    PMPI_Comm_group(on, &group);
    record_members(id, group);
    if (is_inter && PMPI_Comm_remote_group(on, &group) == MPI_SUCCESS) record_members(id, group);
    return id;
}

/* The first rank of each other clock exchanges times with rank 0; the quickest exchange counts. */
void align_clocks(int which) {
    int rank, size;
    uint64_t own = 5381;
    PMPI_Comm_rank(clock_communicator, &rank);
    PMPI_Comm_size(clock_communicator, &size);
    for (const char *c = tt_process ? tt_process->clock : ""; *c; c++) own = own * 33 + (unsigned char)*c;
    uint64_t *clocks = malloc((size_t)size * sizeof *clocks);
    PMPI_Allgather(&own, 1, MPI_UINT64_T, clocks, 1, MPI_UINT64_T, clock_communicator);
    for (int other = 1; other < size; other++) {
        if (rank != 0 && rank != other) continue;
        int first = 0;
        while (clocks[first] != clocks[other]) first++;
        uint64_t quickest = UINT64_MAX, theirs;
        for (int exchange = 0; first == other && exchange < EXCHANGES; exchange++) {
            uint64_t before = tt_nanoseconds();
            if (rank == 0) {
                PMPI_Recv(NULL, 0, MPI_BYTE, other, 0, clock_communicator, MPI_STATUS_IGNORE);
                theirs = tt_nanoseconds();
                PMPI_Send(&theirs, 1, MPI_UINT64_T, other, 0, clock_communicator);
                continue;
            }
            PMPI_Sendrecv(NULL, 0, MPI_BYTE, 0, 0, &theirs, 1, MPI_UINT64_T, 0, 0, clock_communicator, MPI_STATUS_IGNORE);
            uint64_t took = tt_nanoseconds() - before;
            if (took >= quickest || !tt_process) continue;
            quickest = took;
            tt_process->offsets[which][0] = (int64_t)(before + took / 2);
            tt_process->offsets[which][1] = (int64_t)(theirs - before - took / 2);
        }
    }
    free(clocks);
}

/* Every rank must take part, also one that cannot record. */
static int started(struct thread *t, int result) {
    if (result == MPI_SUCCESS && attribute == MPI_KEYVAL_INVALID) {
        int rank, size;
        PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &attribute, NULL);
        PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
        PMPI_Comm_size(MPI_COMM_WORLD, &size);
        if (tt_process) tt_process->rank = rank, tt_process->ranks = size;
        PMPI_Comm_dup(MPI_COMM_WORLD, &clock_communicator);
        align_clocks(0);
    }
    tt_return(t);
    return result;
}

EXPORT int PMPI_Init(int *count, char ***arguments) {
    struct thread *t = CALL(MPI_CALL, "MPI_Init");
    return started(t, REAL(PMPI_Init)(count, arguments));
}

EXPORT int PMPI_Init_thread(int *count, char ***arguments, int wanted, int *provided) {
    struct thread *t = CALL(MPI_CALL, "MPI_Init_thread");
    return started(t, REAL(PMPI_Init_thread)(count, arguments, wanted, provided));
}

EXPORT int PMPI_Finalize(void) {
    struct thread *t = CALL(MPI_CALL, "MPI_Finalize");
    if (clock_communicator != MPI_COMM_NULL) {
        align_clocks(1);
        PMPI_Comm_free(&clock_communicator);
    }
    int result = REAL(PMPI_Finalize)();
    tt_return(t);
    return result;
}

EXPORT int MPI_Init(int *, char ***) __attribute__((alias("PMPI_Init")));
EXPORT int MPI_Init_thread(int *, char ***, int, int *) __attribute__((alias("PMPI_Init_thread")));
EXPORT int MPI_Finalize(void) __attribute__((alias("PMPI_Finalize")));
