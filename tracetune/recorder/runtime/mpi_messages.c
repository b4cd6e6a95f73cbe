/* Point-to-point calls. A request is recorded by its handle, and the reader pairs its start with its completion. */
#include "mpi_wrappers.h"

#include <stdlib.h>
#include <string.h>

enum { ANY_RANK = -1, NULL_RANK = -2, FEW_REQUESTS = 16 };

static __thread uint32_t probed_comm_id; /* Of the latest matched probe. */

/* Each MPI has its own numbers for these two. */
static int portable_rank(int rank) {
    if (rank == MPI_PROC_NULL) return NULL_RANK;
    if (rank == MPI_ANY_SOURCE) return ANY_RANK;
    return rank;
}

static int64_t received_bytes(const MPI_Status *status) {
    MPI_Count bytes = 0;
    PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    return bytes > 0 ? bytes : 0;
}

static void record_send(int64_t count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    uint32_t comm_id = communicator_id(comm);
    if (to != MPI_PROC_NULL) RECORD(SEND, comm_id, AS_BEFORE, to, tag, bytes_of(count, type));
}

static void record_receive(const MPI_Status *status, uint32_t comm_id) {
    if (status->MPI_SOURCE == MPI_PROC_NULL) return;
    RECORD(RECEIVE, comm_id, tt_now(), status->MPI_SOURCE, status->MPI_TAG, received_bytes(status));
}

/* `record` is POST or PREPARE. */
static void record_request(enum record record, enum request_kind kind, MPI_Request request, uint32_t comm_id, int peer,
                           int tag, int64_t bytes) {
    RECORD(record, comm_id, AS_BEFORE, HANDLE(request), kind, portable_rank(peer), tag, bytes);
}

static void record_starts(int count, const MPI_Request *requests) {
    for (int i = 0; i < count; i++) RECORD(START, 0, AS_BEFORE, HANDLE(requests[i]));
}

static void record_completion(MPI_Request request, const MPI_Status *status) {
    if (request == MPI_REQUEST_NULL) return;
    int is_cancelled = 0;
    PMPI_Test_cancelled(status, &is_cancelled);
    RECORD(COMPLETE, is_cancelled != 0, tt_now(), HANDLE(request), portable_rank(status->MPI_SOURCE), status->MPI_TAG,
           received_bytes(status));
}

/* Blocking sends and receives. */

#define WRAP_SEND(name, count_type) \
    WRAP(name, (const void *data, count_type count, MPI_Datatype type, int to, int tag, MPI_Comm comm), \
         (data, count, type, to, tag, comm), \
         record_send(count, type, to, tag, comm), NOTHING)
WRAP_SEND(Send, int)
WRAP_SEND(Ssend, int)
WRAP_SEND(Bsend, int)
WRAP_SEND(Rsend, int)

/* We need the status even if the caller does not. */
#define ENSURE_STATUS \
    MPI_Status our_status = {0}; \
    if (status == MPI_STATUS_IGNORE) status = &our_status

#define WRAP_RECEIVE(name, count_type) \
    WRAP(name, \
         (void *data, count_type count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status *status), \
         (data, count, type, from, tag, comm, status), \
         ENSURE_STATUS, record_receive(status, communicator_id(comm)))
WRAP_RECEIVE(Recv, int)

WRAP(Sendrecv,
     (const void *out, int count, MPI_Datatype type, int to, int tag,
      void *in, int in_count, MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm, MPI_Status *status),
     (out, count, type, to, tag, in, in_count, in_type, from, in_tag, comm, status),
     ENSURE_STATUS; record_send(count, type, to, tag, comm),
     record_receive(status, communicator_id(comm)))
WRAP(Sendrecv_replace,
     (void *data, int count, MPI_Datatype type, int to, int tag, int from, int in_tag, MPI_Comm comm,
      MPI_Status *status),
     (data, count, type, to, tag, from, in_tag, comm, status),
     ENSURE_STATUS; record_send(count, type, to, tag, comm),
     record_receive(status, communicator_id(comm)))

/* Non-blocking and persistent ones. */

#define WRAP_REQUEST(name, record, kind, data_type, count_type) \
    WRAP(name, \
         (data_type data, count_type count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, \
          MPI_Request *request), \
         (data, count, type, peer, tag, comm, request), \
         NOTHING, record_request(record, kind, *request, communicator_id(comm), peer, tag, bytes_of(count, type)))
WRAP_REQUEST(Isend, POST, SEND_REQUEST, const void *, int)
WRAP_REQUEST(Issend, POST, SEND_REQUEST, const void *, int)
WRAP_REQUEST(Ibsend, POST, SEND_REQUEST, const void *, int)
WRAP_REQUEST(Irsend, POST, SEND_REQUEST, const void *, int)
WRAP_REQUEST(Irecv, POST, RECEIVE_REQUEST, void *, int)
WRAP_REQUEST(Send_init, PREPARE, SEND_REQUEST, const void *, int)
WRAP_REQUEST(Ssend_init, PREPARE, SEND_REQUEST, const void *, int)
WRAP_REQUEST(Bsend_init, PREPARE, SEND_REQUEST, const void *, int)
WRAP_REQUEST(Rsend_init, PREPARE, SEND_REQUEST, const void *, int)
WRAP_REQUEST(Recv_init, PREPARE, RECEIVE_REQUEST, void *, int)

WRAP(Start, (MPI_Request *request), (request), record_starts(1, request), NOTHING)
WRAP(Startall, (int count, MPI_Request *requests), (count, requests), record_starts(count, requests), NOTHING)

/* Large counts. */

#if MPI_VERSION >= 4 && defined MPICH
WRAP_SEND(Send_c, MPI_Count)
WRAP_SEND(Ssend_c, MPI_Count)
WRAP_RECEIVE(Recv_c, MPI_Count)
WRAP_REQUEST(Isend_c, POST, SEND_REQUEST, const void *, MPI_Count)
WRAP_REQUEST(Irecv_c, POST, RECEIVE_REQUEST, void *, MPI_Count)
#endif

/* Matched probes. The receive is not told the communicator, so it takes that of the thread's latest probe. */

WRAP(Mprobe, (int from, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status),
     (from, tag, comm, message, status),
     NOTHING, probed_comm_id = communicator_id(comm))
WRAP(Improbe, (int from, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status),
     (from, tag, comm, flag, message, status),
     NOTHING, if (*flag) probed_comm_id = communicator_id(comm))
WRAP(Mrecv, (void *data, int count, MPI_Datatype type, MPI_Message *message, MPI_Status *status),
     (data, count, type, message, status),
     ENSURE_STATUS, record_receive(status, probed_comm_id))
WRAP(Imrecv, (void *data, int count, MPI_Datatype type, MPI_Message *message, MPI_Request *request),
     (data, count, type, message, request),
     NOTHING, record_request(POST, RECEIVE_REQUEST, *request, probed_comm_id, MPI_ANY_SOURCE, 0, 0))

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
