/* Gives ids to communicators, windows and files, and records their members. */
#include "wrappers.h"

#include <stdlib.h>
#include <string.h>

enum { WORLD_ID = 0, MEMBERS_PER_RECORD = 128, MOST_RESERVATIONS = 256, MOST_FILES = 256 };

/* Each communicator and window carries its id under such a key. */
static int id_attribute = MPI_KEYVAL_INVALID;
static int window_attribute = MPI_KEYVAL_INVALID;
static uint32_t next_id = WORLD_ID + 1;

void prepare_ids(void) {
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &id_attribute, NULL);
    PMPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN, &window_attribute, NULL);
}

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
WRAP(Comm_idup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *copy, MPI_Request *request),
     (comm, info, copy, request), NOTHING, reserve_id(*copy))

static uint32_t reserved_or_new_id(MPI_Comm comm) {
    for (int i = 0; i < MOST_RESERVATIONS; i++) {
        if (!reservations[i].id || reservations[i].comm != comm) continue;
        uint32_t id = __atomic_exchange_n(&reservations[i].id, 0, __ATOMIC_RELAXED);
        if (id) return id;
    }
    return new_id();
}

/* Messages after a pause may use a communicator that was made during it. */
static void write_kept(enum record record, uint32_t id, const int *numbers, int count) {
    struct thread *thread = tt_has_stopped() ? NULL : tt_hold();
    if (!thread) return;
    int was_paused = tt_begin_keeping(thread);
    thread->has_kept_records = 1;
    tt_record(thread, record, id, AS_BEFORE);
    for (int i = 0; i < count; i++) tt_data(thread, numbers[i] == MPI_UNDEFINED ? -1 : numbers[i]);
    tt_end_keeping(thread, was_paused);
    tt_release(thread);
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
        write_kept(MEMBERS, id, world_ranks, count);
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
    write_kept(COMMUNICATOR, id, (int[]){is_inter ? size : 0}, 1);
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

static uint32_t new_id_like(MPI_Comm comm) {
    if (id_attribute == MPI_KEYVAL_INVALID) return WORLD_ID;
    communicator_id(comm);
    uint32_t id = new_id();
    record_communicator(id, comm);
    return id;
}

void add_window(MPI_Win window, MPI_Comm comm) {
    uint32_t id = new_id_like(comm);
    if (id != WORLD_ID) PMPI_Win_set_attr(window, window_attribute, (void *)(uintptr_t)id);
}

uint32_t window_id(MPI_Win window) {
    void *attribute;
    int has_attribute = 0;
    if (window != MPI_WIN_NULL && window_attribute != MPI_KEYVAL_INVALID)
        PMPI_Win_get_attr(window, window_attribute, &attribute, &has_attribute);
    return has_attribute ? (uint32_t)(uintptr_t)attribute : NO_ID;
}

/* A file cannot carry an attribute. These are the latest that were opened. */
static struct {
    MPI_File file;
    uint32_t id;
    char *name;
} files[MOST_FILES];
static uint32_t file_count;

void add_file(MPI_File file, MPI_Comm comm, const char *name) {
    uint32_t slot = 0;
    while (slot < MOST_FILES && files[slot].file != file) slot++;
    if (slot == MOST_FILES) slot = __atomic_fetch_add(&file_count, 1, __ATOMIC_RELAXED) % MOST_FILES;
    free(files[slot].name);
    char *path = realpath(name, NULL);
    files[slot].name = path ? path : strdup(name);
    files[slot].id = new_id_like(comm);
    files[slot].file = file;
}

uint32_t file_id(MPI_File file, const char **name) {
    for (uint32_t slot = 0; slot < MOST_FILES; slot++) {
        if (files[slot].file != file || !files[slot].name) continue;
        if (name) *name = files[slot].name;
        return files[slot].id;
    }
    return NO_ID;
}

void record_partner(enum role role, uint32_t comm_id, int rank, int64_t bytes) {
    RECORD(PARTNER, comm_id, AS_BEFORE, role, rank, bytes);
}
