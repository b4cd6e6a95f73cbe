/* MPI's start and end, the ranks' clocks, and communicators. */
#include "mpi_wrappers.h"

#include <stdlib.h>

enum { WORLD_ID = 0, CLOCK_EXCHANGES = 12, MEMBERS_PER_RECORD = 128, MOST_RESERVATIONS = 256 };

static int id_attribute = MPI_KEYVAL_INVALID; /* Each communicator carries its id under this key. */
static uint32_t next_id = WORLD_ID + 1;
static MPI_Comm clock_comm = MPI_COMM_NULL;

/* Ids are this process's own. The reader tells communicators by their members and the order of their ids. */
static uint32_t new_id(void) {
    return __atomic_fetch_add(&next_id, 1, __ATOMIC_RELAXED);
}

/* A duplicate that is still being made cannot be asked anything, but must get its id in order. So it reserves one. */
static struct {
    MPI_Comm comm;
    uint32_t id; /* 0 once it has been claimed. */
} reservations[MOST_RESERVATIONS];

static void reserve_id(MPI_Comm comm) {
    uint32_t id = new_id();
    reservations[id % MOST_RESERVATIONS].comm = comm;
    reservations[id % MOST_RESERVATIONS].id = id;
}

WRAP(Comm_idup, (MPI_Comm comm, MPI_Comm *copy, MPI_Request *request), (comm, copy, request),
     NOTHING, reserve_id(*copy))

static uint32_t reserved_or_new_id(MPI_Comm comm) {
    for (int i = 0; i < MOST_RESERVATIONS; i++) {
        if (!reservations[i].id || reservations[i].comm != comm) continue;
        uint32_t id = __atomic_exchange_n(&reservations[i].id, 0, __ATOMIC_RELAXED);
        if (id) return id;
    }
    return new_id();
}

/* Records the group's members as ranks of MPI_COMM_WORLD, and frees it. */
static void record_members(uint32_t id, MPI_Group group) {
    MPI_Group world;
    int size;
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_size(group, &size);
    for (int first = 0; first < size; first += MEMBERS_PER_RECORD) {
        int count = size - first < MEMBERS_PER_RECORD ? size - first : MEMBERS_PER_RECORD;
        int ranks[MEMBERS_PER_RECORD];
        int world_ranks[MEMBERS_PER_RECORD];
        for (int i = 0; i < count; i++) ranks[i] = first + i;
        PMPI_Group_translate_ranks(group, count, ranks, world, world_ranks);

        struct thread *thread = tt_hold();
        if (!thread) break;
        tt_record(thread, MEMBERS, id, AS_BEFORE);
        for (int i = 0; i < count; i++) tt_data(thread, world_ranks[i] == MPI_UNDEFINED ? -1 : world_ranks[i]);
        tt_release(thread);
    }
    PMPI_Group_free(&world);
    PMPI_Group_free(&group);
}

static void record_communicator(uint32_t id, MPI_Comm comm) {
    int is_inter;
    int size;
    MPI_Group group;
    PMPI_Comm_test_inter(comm, &is_inter);
    PMPI_Comm_size(comm, &size);
    RECORD(COMMUNICATOR, id, AS_BEFORE, is_inter ? size : 0);
    PMPI_Comm_group(comm, &group);
    record_members(id, group);
    if (is_inter && PMPI_Comm_remote_group(comm, &group) == MPI_SUCCESS) record_members(id, group);
}

uint32_t communicator_id(MPI_Comm comm) {
    if (comm == MPI_COMM_WORLD || comm == MPI_COMM_NULL || id_attribute == MPI_KEYVAL_INVALID) return WORLD_ID;
    void *attribute;
    int has_attribute = 0;
    PMPI_Comm_get_attr(comm, id_attribute, &attribute, &has_attribute);
    if (has_attribute) return (uint32_t)(uintptr_t)attribute;

    uint32_t id = reserved_or_new_id(comm);
    PMPI_Comm_set_attr(comm, id_attribute, (void *)(uintptr_t)id);
    record_communicator(id, comm);
    return id;
}

/* The djb2 hash of the clock's name. */
static uint64_t hash_of_our_clock(void) {
    uint64_t hash = 5381;
    for (const char *name = tt_process ? tt_process->clock : ""; *name; name++) hash = hash * 33 + (unsigned char)*name;
    return hash;
}

static int is_first_on_its_clock(const uint64_t *clocks, int rank) {
    for (int earlier = 0; earlier < rank; earlier++)
        if (clocks[earlier] == clocks[rank]) return 0;
    return 1;
}

static void tell_time(int rank) {
    for (int exchange = 0; exchange < CLOCK_EXCHANGES; exchange++) {
        PMPI_Recv(NULL, 0, MPI_BYTE, rank, 0, clock_comm, MPI_STATUS_IGNORE);
        uint64_t now = tt_nanoseconds();
        PMPI_Send(&now, 1, MPI_UINT64_T, rank, 0, clock_comm);
    }
}

/* Takes rank 0's answer to be from the middle of the exchange. The quickest exchange has the smallest error. */
static struct clock_offset ask_time(void) {
    struct clock_offset offset = {0, 0};
    uint64_t quickest = UINT64_MAX;
    for (int exchange = 0; exchange < CLOCK_EXCHANGES; exchange++) {
        uint64_t before = tt_nanoseconds();
        uint64_t answer;
        PMPI_Sendrecv(NULL, 0, MPI_BYTE, 0, 0, &answer, 1, MPI_UINT64_T, 0, 0, clock_comm, MPI_STATUS_IGNORE);
        uint64_t duration = tt_nanoseconds() - before;
        if (duration < quickest) {
            quickest = duration;
            uint64_t middle = before + duration / 2;
            offset.ns = (int64_t)middle;
            offset.lead_ns = (int64_t)(answer - middle);
        }
    }
    return offset;
}

/* The first rank on each other clock compares it with rank 0's. The rest get zeros.
 * Every rank must call this, even one that cannot record. */
static struct clock_offset measure_clock_offset(void) {
    int rank;
    int size;
    PMPI_Comm_rank(clock_comm, &rank);
    PMPI_Comm_size(clock_comm, &size);
    uint64_t our_clock = hash_of_our_clock();
    uint64_t *clocks = malloc((size_t)size * sizeof *clocks);
    PMPI_Allgather(&our_clock, 1, MPI_UINT64_T, clocks, 1, MPI_UINT64_T, clock_comm);

    struct clock_offset offset = {0, 0};
    if (rank == 0) {
        for (int other = 1; other < size; other++)
            if (is_first_on_its_clock(clocks, other)) tell_time(other);
    } else if (is_first_on_its_clock(clocks, rank)) {
        offset = ask_time();
    }
    free(clocks);
    return offset;
}

static void after_init(void) {
    if (id_attribute != MPI_KEYVAL_INVALID) return; /* One way to initialise MPI may call the other. */
    int rank;
    int size;
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &id_attribute, NULL);
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    if (tt_process) {
        tt_process->rank = rank;
        tt_process->ranks = size;
    }
    PMPI_Comm_dup(MPI_COMM_WORLD, &clock_comm);
    struct clock_offset offset = measure_clock_offset();
    if (tt_process) tt_process->init = offset;
}

/* These three do not use WRAP, because they have work to do even where the call is not recorded. */

EXPORT int PMPI_Init(int *count, char ***arguments) {
    struct thread *thread = CALL(MPI_CALL, "MPI_Init");
    int result = REAL(PMPI_Init)(count, arguments);
    if (result == MPI_SUCCESS) after_init();
    tt_return(thread);
    return result;
}

EXPORT int PMPI_Init_thread(int *count, char ***arguments, int wanted, int *provided) {
    struct thread *thread = CALL(MPI_CALL, "MPI_Init_thread");
    int result = REAL(PMPI_Init_thread)(count, arguments, wanted, provided);
    if (result == MPI_SUCCESS) after_init();
    tt_return(thread);
    return result;
}

EXPORT int PMPI_Finalize(void) {
    struct thread *thread = CALL(MPI_CALL, "MPI_Finalize");
    if (clock_comm != MPI_COMM_NULL) {
        struct clock_offset offset = measure_clock_offset();
        if (tt_process) tt_process->finalize = offset;
        PMPI_Comm_free(&clock_comm);
    }
    int result = REAL(PMPI_Finalize)();
    tt_return(thread);
    return result;
}

EXPORT int MPI_Init(int *, char ***) __attribute__((alias("PMPI_Init")));
EXPORT int MPI_Init_thread(int *, char ***, int, int *) __attribute__((alias("PMPI_Init_thread")));
EXPORT int MPI_Finalize(void) __attribute__((alias("PMPI_Finalize")));
