/* The calls that start and complete requests, and the probes that match a message. */
#include "wrappers.h"

#include <stdlib.h>
#include <string.h>

enum { FEW_REQUESTS = 16 };

__thread uint32_t probed_comm_id;

WRAP(Mprobe, (int from, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status),
     (from, tag, comm, message, status),
     NOTHING, probed_comm_id = communicator_id(comm))
WRAP(Improbe, (int from, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status),
     (from, tag, comm, flag, message, status),
     NOTHING, if (*flag) probed_comm_id = communicator_id(comm))

static void record_starts(int count, const MPI_Request *requests) {
    for (int i = 0; i < count; i++) record_start(requests[i]);
}

WRAP(Start, (MPI_Request *request), (request), record_starts(1, request), NOTHING)
WRAP(Startall, (int count, MPI_Request *requests), (count, requests), record_starts(count, requests), NOTHING)

/* Calls that complete requests. They null the handles, so we save those beforehand. */

struct saved {
    MPI_Request *requests;
    MPI_Status *statuses; /* For a caller that ignores them. */
    MPI_Request few_requests[FEW_REQUESTS];
    MPI_Status few_statuses[FEW_REQUESTS];
};

static void save_requests(struct saved *saved, int count, const MPI_Request *requests) {
    saved->requests = saved->few_requests;
    saved->statuses = saved->few_statuses;
    if (count > FEW_REQUESTS) {
        saved->requests = malloc((size_t)count * sizeof *saved->requests);
        saved->statuses = malloc((size_t)count * sizeof *saved->statuses);
        if (!saved->requests || !saved->statuses) abort();
    }
    if (count > 0) memcpy(saved->requests, requests, (size_t)count * sizeof *requests);
}

static void free_saved(struct saved *saved) {
    if (saved->requests == saved->few_requests) return;
    free(saved->requests);
    free(saved->statuses);
}

/* Returns the caller's statuses, or ours if it ignores them. A send leaves most of its status unwritten, so they are
 * cleared, apart from the error field, which belongs to the caller. */
static MPI_Status *cleared_statuses(struct saved *saved, MPI_Status *given, int count) {
    int is_ignored = given == MPI_STATUS_IGNORE || given == MPI_STATUSES_IGNORE;
    MPI_Status *statuses = is_ignored ? saved->statuses : given;
    for (int i = 0; i < count; i++) {
        int error = is_ignored ? MPI_SUCCESS : statuses[i].MPI_ERROR;
        statuses[i] = (MPI_Status){.MPI_ERROR = error};
    }
    return statuses;
}

#define SAVE_REQUESTS(request_count, status_count) \
    struct saved saved __attribute__((cleanup(free_saved))); \
    save_requests(&saved, request_count, requests); \
    statuses = cleared_statuses(&saved, statuses, status_count)

static void completed_all(const struct saved *saved, int count, const MPI_Status *statuses) {
    for (int i = 0; i < count; i++) record_completion(saved->requests[i], &statuses[i]);
}

static void completed_any(const struct saved *saved, int index, const MPI_Status *status) {
    if (index != MPI_UNDEFINED) record_completion(saved->requests[index], status);
}

static void completed_some(const struct saved *saved, int count, const int *indices, const MPI_Status *statuses) {
    if (count == MPI_UNDEFINED) return;
    for (int i = 0; i < count; i++) record_completion(saved->requests[indices[i]], &statuses[i]);
}

WRAP(Wait, (MPI_Request *requests, MPI_Status *statuses), (requests, statuses),
     SAVE_REQUESTS(1, 1), completed_all(&saved, 1, statuses))
WRAP(Test, (MPI_Request *requests, int *flag, MPI_Status *statuses), (requests, flag, statuses),
     SAVE_REQUESTS(1, 1), if (*flag) completed_all(&saved, 1, statuses))
WRAP(Waitall, (int count, MPI_Request *requests, MPI_Status *statuses), (count, requests, statuses),
     SAVE_REQUESTS(count, count), completed_all(&saved, count, statuses))
WRAP(Testall, (int count, MPI_Request *requests, int *flag, MPI_Status *statuses), (count, requests, flag, statuses),
     SAVE_REQUESTS(count, count), if (*flag) completed_all(&saved, count, statuses))
WRAP(Waitany, (int count, MPI_Request *requests, int *index, MPI_Status *statuses), (count, requests, index, statuses),
     SAVE_REQUESTS(count, 1), completed_any(&saved, *index, statuses))
WRAP(Testany, (int count, MPI_Request *requests, int *index, int *flag, MPI_Status *statuses),
     (count, requests, index, flag, statuses),
     SAVE_REQUESTS(count, 1), if (*flag) completed_any(&saved, *index, statuses))

#define WRAP_SOME(name) \
    WRAP(name, (int count, MPI_Request *requests, int *done, int *indices, MPI_Status *statuses), \
         (count, requests, done, indices, statuses), \
         SAVE_REQUESTS(count, count), completed_some(&saved, *done, indices, statuses))
WRAP_SOME(Waitsome)
WRAP_SOME(Testsome)
