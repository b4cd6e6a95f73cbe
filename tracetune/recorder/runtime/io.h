/* What the wrappers of descriptors, in posix.c, and those of streams share. */
#ifndef TRACETUNE_IO_H
#define TRACETUNE_IO_H

#include "bursts.h"

enum direction { READING_FILE, WRITING_FILE, SYNCING_FILE };
enum transfer_word { BYTES, CALLS, BUFFERED_CALLS }; /* The fields of a TRANSFER record that merged calls add to. */
enum { MERGE_AFTER = 200 }; /* A place that makes fewer calls keeps each of them. */
enum { BUSY_AFTER = 2 };    /* Fruitless calls in a row. */

struct io_call {
    struct small_call call;
    const char *waiting_name;
    const char *busy_name;
    int descriptor;
    enum direction direction;
    int is_buffered; /* A stream's buffer will serve it, without a system call. */
    int never_waits;
    int is_only_for_waiting; /* On a regular file it is not recorded. */
    enum descriptor_kind kind;
    uintptr_t file_key;
    struct tally *channel_tally;
};

/* Counts the calls after which a descriptor or a stream may stand for another file. */
extern uint32_t tt_closings;

void tt_begin_io(struct io_call *, uintptr_t object);
void tt_end_io(struct io_call *, int64_t result);

static inline int has_seen_no_closing(const struct tally *tally) {
    return tally->closings == __atomic_load_n(&tt_closings, __ATOMIC_RELAXED);
}

static inline int may_merge(const struct tally *tally) {
    return tally->calls >= MERGE_AFTER && tt_settings.throttle_ticks;
}

/* Returns whether the place's latest TRANSFER was still in the buffer to be added to. */
static inline int add_to_transfer(struct tally *tally, uint64_t bytes, int is_buffered) {
    struct thread *thread = tt_hold();
    if (!thread) return 0;
    int is_in_buffer = tally->transfer && tally->flushes == thread->flushes;
    if (is_in_buffer) {
        tally->transfer[BYTES] += bytes;
        tally->transfer[CALLS]++;
        if (is_buffered) tally->transfer[BUFFERED_CALLS]++;
    }
    tt_release(thread);
    return is_in_buffer;
}

#define IO_CALL_TO(region, way, file) \
    { \
        .call = {.subject = IO_CALL, .name = region, .caller = CALLER, .sp = HERE}, \
        .waiting_name = region " (waiting)", .busy_name = region " (busy)", .direction = way, .descriptor = file, \
    }

#endif
