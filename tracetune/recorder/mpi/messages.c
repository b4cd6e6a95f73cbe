/* The calls that send and receive, or that begin to. */
#include "wrappers.h"

static struct transfer message(enum request_kind kind, int64_t count, MPI_Datatype type, int peer, int tag,
                               MPI_Comm comm) {
    return (struct transfer){kind, communicator_id(comm), peer, tag, bytes_of(count, type), 0};
}

static void record_receive(const MPI_Status *status, uint32_t comm_id) {
    int64_t bytes = received_bytes(status);
    record_transfer((struct transfer){RECEIVE_REQUEST, comm_id, status->MPI_SOURCE, status->MPI_TAG, bytes, 0});
}

#define WRAP_SEND(name) \
    WRAP(SIZED(name), (const void *data, count_type count, MPI_Datatype type, int to, int tag, MPI_Comm comm), \
         (data, count, type, to, tag, comm), \
         record_transfer(message(SEND_REQUEST, count, type, to, tag, comm)), NOTHING)
WRAP_SEND(Send)
WRAP_SEND(Ssend)
WRAP_SEND(Bsend)
WRAP_SEND(Rsend)

WRAP(SIZED(Recv),
     (void *data, count_type count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status *status),
     (data, count, type, from, tag, comm, status),
     ENSURE_STATUS, record_receive(status, communicator_id(comm)))

/* The non-blocking twin has one request for both of its messages. */
#define WRAP_EXCHANGE(name, twin, parameters, arguments) \
    WRAP(SIZED(name), (WITHOUT_BRACKETS parameters, MPI_Status *status), (WITHOUT_BRACKETS arguments, status), \
         ENSURE_STATUS; record_transfer(message(SEND_REQUEST, count, type, to, tag, comm)), \
         record_receive(status, communicator_id(comm))) \
    WRAP(SIZED(twin), (WITHOUT_BRACKETS parameters, MPI_Request *request), (WITHOUT_BRACKETS arguments, request), \
         NOTHING, \
         record_post(*request, message(SEND_REQUEST, count, type, to, tag, comm)); \
         record_post(*request, message(RECEIVE_REQUEST, 0, type, from, in_tag, comm)))
WRAP_EXCHANGE(Sendrecv, Isendrecv,
              (const void *out, count_type count, MPI_Datatype type, int to, int tag,
               void *in, count_type in_count, MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm),
              (out, count, type, to, tag, in, in_count, in_type, from, in_tag, comm))
WRAP_EXCHANGE(Sendrecv_replace, Isendrecv_replace,
              (void *data, count_type count, MPI_Datatype type, int to, int tag, int from, int in_tag, MPI_Comm comm),
              (data, count, type, to, tag, from, in_tag, comm))

#define WRAP_REQUEST(name, record, kind) \
    WRAP(SIZED(name), \
         (void *data, count_type count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request), \
         (data, count, type, peer, tag, comm, request), \
         NOTHING, record(*request, message(kind, count, type, peer, tag, comm)))
WRAP_REQUEST(Isend, record_post, SEND_REQUEST)
WRAP_REQUEST(Issend, record_post, SEND_REQUEST)
WRAP_REQUEST(Ibsend, record_post, SEND_REQUEST)
WRAP_REQUEST(Irsend, record_post, SEND_REQUEST)
WRAP_REQUEST(Irecv, record_post, RECEIVE_REQUEST)
WRAP_REQUEST(Send_init, record_preparation, SEND_REQUEST)
WRAP_REQUEST(Ssend_init, record_preparation, SEND_REQUEST)
WRAP_REQUEST(Bsend_init, record_preparation, SEND_REQUEST)
WRAP_REQUEST(Rsend_init, record_preparation, SEND_REQUEST)
WRAP_REQUEST(Recv_init, record_preparation, RECEIVE_REQUEST)

/* All the partitions together are one message. */
#define WRAP_PARTITIONED(name, kind) \
    WRAP(SIZED(name), \
         (void *data, int parts, MPI_Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Info info, \
          MPI_Request *request), \
         (data, parts, count, type, peer, tag, comm, info, request), \
         NOTHING, record_preparation(*request, message(kind, parts * count, type, peer, tag, comm)))
WRAP_PARTITIONED(Psend_init, SEND_REQUEST)
WRAP_PARTITIONED(Precv_init, RECEIVE_REQUEST)

/* A matched receive is not told the communicator, so it takes that of the thread's latest probe. */
WRAP(SIZED(Mrecv), (void *data, count_type count, MPI_Datatype type, MPI_Message *matched, MPI_Status *status),
     (data, count, type, matched, status),
     ENSURE_STATUS, record_receive(status, probed_comm_id))

static void record_matched_post(MPI_Request request) {
    record_post(request, (struct transfer){RECEIVE_REQUEST, probed_comm_id, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, 0});
}

WRAP(SIZED(Imrecv), (void *data, count_type count, MPI_Datatype type, MPI_Message *matched, MPI_Request *request),
     (data, count, type, matched, request),
     NOTHING, record_matched_post(*request))
