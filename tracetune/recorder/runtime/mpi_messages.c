/* Point-to-point calls. Requests are recorded by their handles; the reader pairs them up. */
#include "mpi_wrappers.h"

#include <stdlib.h>
#include <string.h>

enum { FEW = 16 };
static __thread int probed_on; /* the communicator of the latest matched probe */

static int rank_of(int rank) { return rank == MPI_PROC_NULL ? -2 : rank == MPI_ANY_SOURCE ? -1 : rank; }

static int64_t received_bytes(const MPI_Status *status) {
    MPI_Count bytes = 0;
    PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    return bytes > 0 ? bytes : 0;
}

static void sent(int64_t count, MPI_Datatype type, int to, int tag, MPI_Comm on) {
    int id = communicator_id(on);
    if (to != MPI_PROC_NULL) RECORD(SEND, (uint32_t)id, 0, to, tag, bytes_of(count, type));
}

static void received(const MPI_Status *status, int on) {
    if (status->MPI_SOURCE != MPI_PROC_NULL) RECORD(RECEIVE, (uint32_t)on, tt_now(), status->MPI_SOURCE, status->MPI_TAG, received_bytes(status));
}

static void posted(enum record record, enum posted what, MPI_Request request, int on, int peer, int tag, int64_t bytes) {
    RECORD(record, (uint32_t)on, 0, HANDLE(request), what, rank_of(peer), tag, bytes);
}

static void completed(MPI_Request request, const MPI_Status *status) {
    int is_cancelled = 0;
    if (request == MPI_REQUEST_NULL) return;
    PMPI_Test_cancelled(status, &is_cancelled);
    RECORD(COMPLETE, is_cancelled != 0, tt_now(), HANDLE(request), rank_of(status->MPI_SOURCE), status->MPI_TAG, received_bytes(status));
}

#define COUNT int
#define SENDING(name) \
    WRAP(name, (const void *data, COUNT count, MPI_Datatype type, int to, int tag, MPI_Comm on), (data, count, type, to, tag, on), \
         sent(count, type, to, tag, on), )
SENDING(Send) SENDING(Ssend) SENDING(Bsend) SENDING(Rsend)

#define POSTING(name, record, what, qualifier) \
    WRAP(name, (qualifier void *data, COUNT count, MPI_Datatype type, int peer, int tag, MPI_Comm on, MPI_Request *request), \
         (data, count, type, peer, tag, on, request), , posted(record, what, *request, communicator_id(on), peer, tag, bytes_of(count, type)))
POSTING(Isend, POST, A_SEND, const) POSTING(Issend, POST, A_SEND, const) POSTING(Ibsend, POST, A_SEND, const)
POSTING(Irsend, POST, A_SEND, const) POSTING(Irecv, POST, A_RECEIVE, )
POSTING(Send_init, PREPARE, A_SEND, const) POSTING(Ssend_init, PREPARE, A_SEND, const) POSTING(Bsend_init, PREPARE, A_SEND, const)
POSTING(Rsend_init, PREPARE, A_SEND, const) POSTING(Recv_init, PREPARE, A_RECEIVE, )

WRAP(Start, (MPI_Request *request), (request), RECORD(START, 0, 0, HANDLE(*request)), )
WRAP(Startall, (int count, MPI_Request *requests), (count, requests), for (int i = 0; i < count; i++) RECORD(START, 0, 0, HANDLE(requests[i])), )

#define OWN_STATUS MPI_Status own = {0}; if (status == MPI_STATUS_IGNORE) status = &own
WRAP(Recv, (void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm on, MPI_Status *status),
     (data, count, type, from, tag, on, status), OWN_STATUS, received(status, communicator_id(on)))
WRAP(Sendrecv, (const void *out, int count, MPI_Datatype type, int to, int tag, void *in, int room, MPI_Datatype in_type, int from, int in_tag, MPI_Comm on, MPI_Status *status),
     (out, count, type, to, tag, in, room, in_type, from, in_tag, on, status), OWN_STATUS; sent(count, type, to, tag, on), received(status, communicator_id(on)))
WRAP(Sendrecv_replace, (void *data, int count, MPI_Datatype type, int to, int tag, int from, int in_tag, MPI_Comm on, MPI_Status *status),
     (data, count, type, to, tag, from, in_tag, on, status), OWN_STATUS; sent(count, type, to, tag, on), received(status, communicator_id(on)))
WRAP(Mprobe, (int from, int tag, MPI_Comm on, MPI_Message *message, MPI_Status *status), (from, tag, on, message, status), , probed_on = communicator_id(on))
WRAP(Improbe, (int from, int tag, MPI_Comm on, int *flag, MPI_Message *message, MPI_Status *status), (from, tag, on, flag, message, status), ,
     if (*flag) probed_on = communicator_id(on))
WRAP(Mrecv, (void *data, int count, MPI_Datatype type, MPI_Message *message, MPI_Status *status), (data, count, type, message, status),
     OWN_STATUS, received(status, probed_on))
WRAP(Imrecv, (void *data, int count, MPI_Datatype type, MPI_Message *message, MPI_Request *request), (data, count, type, message, request), ,
     posted(POST, A_RECEIVE, *request, probed_on, MPI_ANY_SOURCE, 0, 0))

/* A call that completes requests nulls their handles, so they are kept beforehand. */
struct kept {
    MPI_Request *requests, few_requests[FEW];
    MPI_Status *statuses, few_statuses[FEW];
};

/* A send leaves most of its status unwritten, so that is cleared, apart from the error field, which is the caller's. */
static MPI_Status *keep(struct kept *kept, int count, const MPI_Request *requests, MPI_Status *given, int statuses) {
    size_t many = count > FEW ? (size_t)count : 0;
    kept->requests = many ? malloc(many * sizeof *requests) : kept->few_requests;
    kept->statuses = many ? malloc(many * sizeof *given) : kept->few_statuses;
    if (!kept->requests || !kept->statuses) abort();
    if (count > 0) memcpy(kept->requests, requests, (size_t)count * sizeof *requests);
    int is_ignored = given == MPI_STATUS_IGNORE || given == MPI_STATUSES_IGNORE;
    MPI_Status *used = is_ignored ? kept->statuses : given;
    for (int i = 0; i < statuses; i++) used[i] = (MPI_Status){.MPI_ERROR = is_ignored ? MPI_SUCCESS : used[i].MPI_ERROR};
    return used;
}

static void let_go(struct kept *kept) {
    if (kept->requests != kept->few_requests) free(kept->requests), free(kept->statuses);
}

#define KEEP(count, statuses) struct kept kept __attribute__((cleanup(let_go))); status = keep(&kept, count, requests, status, statuses)
#define EACH(count, index) for (int i = 0; i < (count); i++) completed(kept.requests[index], &status[i])
WRAP(Wait, (MPI_Request *requests, MPI_Status *status), (requests, status), KEEP(1, 1), EACH(1, 0))
WRAP(Test, (MPI_Request *requests, int *flag, MPI_Status *status), (requests, flag, status), KEEP(1, 1), EACH(*flag != 0, 0))
WRAP(Waitall, (int count, MPI_Request *requests, MPI_Status *status), (count, requests, status), KEEP(count, count), EACH(count, i))
WRAP(Testall, (int count, MPI_Request *requests, int *flag, MPI_Status *status), (count, requests, flag, status), KEEP(count, count), EACH(*flag ? count : 0, i))
WRAP(Waitany, (int count, MPI_Request *requests, int *index, MPI_Status *status), (count, requests, index, status), KEEP(count, 1), EACH(*index != MPI_UNDEFINED, *index))
WRAP(Testany, (int count, MPI_Request *requests, int *index, int *flag, MPI_Status *status), (count, requests, index, flag, status), KEEP(count, 1),
     EACH(*flag && *index != MPI_UNDEFINED, *index))
#define SOME(name) \
    WRAP(name, (int count, MPI_Request *requests, int *done, int *indices, MPI_Status *status), (count, requests, done, indices, status), \
         KEEP(count, count), EACH(*done == MPI_UNDEFINED ? 0 : *done, indices[i]))
SOME(Waitsome) SOME(Testsome)

#if MPI_VERSION >= 4 && defined MPICH
#undef COUNT
#define COUNT MPI_Count
SENDING(Send_c) SENDING(Ssend_c) POSTING(Isend_c, POST, A_SEND, const) POSTING(Irecv_c, POST, A_RECEIVE, )
WRAP(Recv_c, (void *data, COUNT count, MPI_Datatype type, int from, int tag, MPI_Comm on, MPI_Status *status),
     (data, count, type, from, tag, on, status), OWN_STATUS, received(status, communicator_id(on)))
#endif
