/* Records messages and collectives. A request is recorded by its handle, and the reader pairs its start with its end.
 *
 * The k-th send of a channel belongs to its k-th receive, and the k-th collectives of a communicator belong together.
 * Ranks do not pause at the same point of their programs. So a pause counts what it leaves out, and the reader can tell
 * which of the recorded ones have lost their partner.
 */
#include "wrappers.h"

enum { ANY_RANK = -1, NULL_RANK = -2, CHANNELS = 1 << 14, REQUESTS = 1 << 14, NEAR_SLOTS = 16 };

static char lock; /* It is taken only by a thread that is held. */
static uint32_t settled_switches;

static struct channel {
    struct transfer transfer;
    int64_t skipped; /* The slot is free while this is 0. */
} channels[CHANNELS];

/* The receives that are posted and the persistent requests, because a pause may begin before they end. */
static struct request {
    MPI_Request handle;
    struct transfer transfer;
    int is_persistent;
    int is_receiving;
} requests[REQUESTS];

/* Each MPI has its own numbers for these two. */
static int portable_rank(int rank) {
    if (rank == MPI_PROC_NULL) return NULL_RANK;
    if (rank == MPI_ANY_SOURCE) return ANY_RANK;
    return rank;
}

static void write_request(struct thread *thread, enum record record, MPI_Request request, struct transfer transfer) {
    tt_record(thread, record, transfer.comm_id, AS_BEFORE);
    tt_data(thread, HANDLE(request));
    tt_data(thread, transfer.kind);
    tt_data(thread, transfer.kind == COLLECTIVE_REQUEST ? transfer.peer : portable_rank(transfer.peer));
    tt_data(thread, transfer.tag);
    tt_data(thread, transfer.bytes);
    if (transfer.kind == COLLECTIVE_REQUEST) tt_data(thread, transfer.bytes_received);
}

static void write_skipped(struct thread *thread) {
    int was_paused = tt_begin_keeping(thread);
    thread->has_kept_records = 1;
    for (struct channel *channel = channels; channel < channels + CHANNELS; channel++) {
        if (!channel->skipped) continue;
        tt_record(thread, SKIPPED, channel->transfer.comm_id, AS_BEFORE);
        tt_data(thread, channel->transfer.kind);
        tt_data(thread, channel->transfer.peer);
        tt_data(thread, channel->transfer.tag);
        tt_data(thread, channel->skipped);
        channel->skipped = 0;
    }
    tt_end_keeping(thread, was_paused);
}

static int is_same_channel(const struct transfer *one, const struct transfer *other) {
    return one->kind == other->kind && one->comm_id == other->comm_id && one->peer == other->peer &&
           one->tag == other->tag;
}

static void count_skipped(struct thread *thread, struct transfer transfer) {
    if (transfer.kind == COLLECTIVE_REQUEST) transfer.peer = transfer.tag = 0;
    if (transfer.peer < 0 || tt_has_stopped()) return;
    uint64_t key = ((uint64_t)transfer.comm_id << 44) ^ ((uint64_t)transfer.peer << 24) ^ (uint64_t)transfer.tag;
    uint64_t first = ((2 * key + transfer.kind) * FIBONACCI_HASH) >> 40;
    for (uint64_t slot = first;; slot++) {
        if (slot == first + NEAR_SLOTS) write_skipped(thread); /* That empties the table. */
        struct channel *channel = &channels[slot % CHANNELS];
        if (channel->skipped && !is_same_channel(&channel->transfer, &transfer)) continue;
        channel->transfer = transfer;
        channel->skipped++;
        return;
    }
}

/* Returns null if the request is unknown. With `may_add` it gets a slot, if need be that of another. */
static struct request *find_request(MPI_Request handle, int may_add) {
    uint64_t first = ((uint64_t)HANDLE(handle) * FIBONACCI_HASH) >> 40;
    struct request *spare = NULL;
    for (uint64_t slot = first; slot < first + NEAR_SLOTS; slot++) {
        struct request *request = &requests[slot % REQUESTS];
        if (request->handle == handle) return request;
        if (!spare && !request->is_persistent && !request->is_receiving) spare = request;
        if (!request->handle) break;
    }
    if (!may_add) return NULL;
    return spare ? spare : &requests[first % REQUESTS];
}

/* After a pause, says what was left out, and posts the open receives again. */
static void settle(struct thread *thread) {
    settled_switches = thread->switches;
    write_skipped(thread);
    for (const struct request *request = requests; request < requests + REQUESTS; request++) {
        if (request->is_persistent) write_request(thread, PREPARE, request->handle, request->transfer);
        if (!request->is_receiving) continue;
        if (request->is_persistent) {
            tt_record(thread, START, 0, AS_BEFORE);
            tt_data(thread, HANDLE(request->handle));
        } else {
            write_request(thread, POST, request->handle, request->transfer);
        }
    }
}

static struct thread *begin(void) {
    struct thread *thread = tt_hold();
    if (!thread) return NULL;
    LOCK(lock);
    if (!thread->is_paused && settled_switches < thread->switches) settle(thread);
    return thread;
}

static void end(struct thread *thread) {
    UNLOCK(lock);
    tt_release(thread);
}

void record_transfer(struct transfer transfer) {
    if (transfer.kind != COLLECTIVE_REQUEST && transfer.peer == MPI_PROC_NULL) return;
    struct thread *thread = begin();
    if (!thread) return;
    if (thread->is_paused) {
        count_skipped(thread, transfer);
    } else if (transfer.kind == COLLECTIVE_REQUEST) {
        tt_record(thread, COLLECTIVE, transfer.comm_id, tt_now());
        tt_data(thread, transfer.tag);
        tt_data(thread, transfer.peer);
        tt_data(thread, transfer.bytes);
        tt_data(thread, transfer.bytes_received);
    } else {
        int is_send = transfer.kind == SEND_REQUEST;
        tt_record(thread, is_send ? SEND : RECEIVE, transfer.comm_id, is_send ? AS_BEFORE : tt_now());
        tt_data(thread, transfer.peer);
        tt_data(thread, transfer.tag);
        tt_data(thread, transfer.bytes);
    }
    end(thread);
}

void record_post(MPI_Request handle, struct transfer transfer) {
    struct thread *thread = begin();
    if (!thread) return;
    int is_receive = transfer.kind == RECEIVE_REQUEST;
    struct request *request = find_request(handle, is_receive);
    if (request) *request = (struct request){handle, transfer, 0, is_receive && transfer.peer != MPI_PROC_NULL};
    if (thread->is_paused && !is_receive) count_skipped(thread, transfer);
    write_request(thread, POST, handle, transfer);
    end(thread);
}

void record_preparation(MPI_Request handle, struct transfer transfer) {
    struct thread *thread = begin();
    if (!thread) return;
    *find_request(handle, 1) = (struct request){.handle = handle, .transfer = transfer, .is_persistent = 1};
    write_request(thread, PREPARE, handle, transfer);
    end(thread);
}

void record_start(MPI_Request handle) {
    struct thread *thread = begin();
    if (!thread) return;
    struct request *request = find_request(handle, 0);
    if (request && request->transfer.kind == RECEIVE_REQUEST)
        request->is_receiving = request->transfer.peer != MPI_PROC_NULL;
    else if (request && thread->is_paused) count_skipped(thread, request->transfer);
    tt_record(thread, START, 0, AS_BEFORE);
    tt_data(thread, HANDLE(handle));
    end(thread);
}

void record_completion(MPI_Request handle, const MPI_Status *status) {
    if (handle == MPI_REQUEST_NULL) return;
    int is_cancelled = 0;
    PMPI_Test_cancelled(status, &is_cancelled);
    int64_t bytes = received_bytes(status);
    struct thread *thread = begin();
    if (!thread) return;
    struct transfer arrival = {.peer = status->MPI_SOURCE, .tag = status->MPI_TAG};
    struct request *request = find_request(handle, 0);
    if (request && request->is_receiving) {
        request->is_receiving = 0;
        /* MPICH leaves the status of some newer calls empty, so it is asked only for what was left open. */
        const struct transfer *posted = &request->transfer;
        if (posted->peer != MPI_ANY_SOURCE) arrival.peer = posted->peer;
        if (posted->tag != MPI_ANY_TAG) arrival.tag = posted->tag;
        arrival.kind = RECEIVE_REQUEST;
        arrival.comm_id = posted->comm_id;
        if (thread->is_paused && !is_cancelled) count_skipped(thread, arrival);
    }
    tt_record(thread, COMPLETE, is_cancelled != 0, tt_now());
    tt_data(thread, HANDLE(handle));
    tt_data(thread, portable_rank(arrival.peer));
    tt_data(thread, arrival.tag);
    tt_data(thread, bytes);
    end(thread);
}
