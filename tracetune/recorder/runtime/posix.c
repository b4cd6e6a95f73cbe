/* Wrappers of the calls that read and write. On a regular file they are I/O, and on a pipe or socket they may wait. */
#undef _FORTIFY_SOURCE
#include "bursts.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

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
static uint32_t closings;

#define WRAP_CLOSING(type, name, parameters, arguments) \
    EXPORT type name parameters { \
        __atomic_fetch_add(&closings, 1, __ATOMIC_RELAXED); \
        return REAL(name) arguments; \
    }
WRAP_CLOSING(int, close, (int file), (file))
WRAP_CLOSING(int, dup2, (int file, int copy), (file, copy))
WRAP_CLOSING(int, dup3, (int file, int copy, int flags), (file, copy, flags))
WRAP_CLOSING(int, fclose, (FILE *stream), (stream))
WRAP_CLOSING(FILE *, freopen, (const char *path, const char *mode, FILE *stream), (path, mode, stream))
WRAP_CLOSING(FILE *, freopen64, (const char *path, const char *mode, FILE *stream), (path, mode, stream))

EXPORT int pclose(FILE *stream) {
    __atomic_fetch_add(&closings, 1, __ATOMIC_RELAXED);
    struct thread *thread = CALL(BLOCKING_CALL, "pclose");
    int status = REAL(pclose)(stream);
    tt_return_from_wait(thread, CALLER);
    return status;
}

static int has_seen_no_closing(const struct tally *tally) {
    return tally->closings == __atomic_load_n(&closings, __ATOMIC_RELAXED);
}

/* Asking the kernel costs as much as a small write, so the answer is kept until the next reading is due. */
static void examine_descriptor(struct tally *tally, int descriptor, uint64_t now) {
    if (now < tally->examined_until && has_seen_no_closing(tally)) return;
    tally->examined_until = now + tt_settings.reading_ticks;
    tally->closings = __atomic_load_n(&closings, __ATOMIC_RELAXED);
    struct stat status;
    int is_open = fstat(descriptor, &status) == 0;
    uintptr_t key = 0;
    if (is_open && S_ISREG(status.st_mode)) {
        key = ((status.st_ino ^ (status.st_dev << 36)) << 1) | 1;
        tally->kind = REGULAR_FILE;
    } else if (is_open && (!S_ISCHR(status.st_mode) || isatty(descriptor))) {
        tally->kind = fcntl(descriptor, F_GETFL) & O_NONBLOCK ? NONBLOCKING_CHANNEL : CHANNEL;
    } else {
        tally->kind = UNRECORDED;
    }
    if (key != tally->file_key) {
        tally->transfer = NULL;
        tally->name = NULL;
    }
    tally->file_key = key;
}

static int is_ready(const struct io_call *io) {
    struct pollfd file = {.fd = io->descriptor, .events = io->direction == READING_FILE ? POLLIN : POLLOUT};
    struct timespec no_wait = {0, 0};
    return syscall(SYS_ppoll, &file, 1, &no_wait, NULL, 0) != 0;
}

/* A call that finds data or room is the program's own time. It may still block half-way, so its stack is taken. */
static void begin_on_channel(struct io_call *io) {
    struct small_call *call = &io->call;
    io->channel_tally = call->tally;
    if (io->kind == NONBLOCKING_CHANNEL || io->never_waits) {
        /* An event loop also reads until there is no more, but then it waits before it tries again. */
        if (call->tally->fruitless_calls >= BUSY_AFTER) tt_begin_spin(call, io->busy_name, call->caller, call->sp);
    } else if (is_ready(io)) {
        call->thread = tt_call(BLOCKING_CALL, 0, NULL, call->caller, call->sp);
    } else {
        call->thread = tt_call(BLOCKING_CALL, (uintptr_t)io->waiting_name, io->waiting_name, call->caller, call->sp);
    }
}

static int may_merge(const struct tally *tally) {
    return tally->calls >= MERGE_AFTER && tt_settings.throttle_ticks;
}

/* `object` is the descriptor, or the stream. */
static void begin_io(struct io_call *io, uintptr_t object) {
    struct thread *thread = tt_calling_thread();
    if (!thread) return;
    int saved_errno = errno;
    struct tally *tally = tt_tally(thread, io->call.caller, object + 1); /* 0 is for calls that have none. */
    io->call.tally = tally;
    io->call.began = tt_now();
    thread->skips_samples = 1; /* Our own system calls are not to look like the program's. */
    examine_descriptor(tally, io->descriptor, io->call.began);
    io->kind = tally->kind;
    if (io->kind == REGULAR_FILE && io->is_only_for_waiting) io->kind = UNRECORDED;
    io->file_key = tally->file_key;
    tally->calls++;
    if (io->kind == REGULAR_FILE) tt_begin_small_call(&io->call, thread, may_merge(tally));
    else if (io->kind != UNRECORDED && !io->is_buffered) begin_on_channel(io);
    thread->skips_samples = io->call.is_deferred;
    errno = saved_errno;
}

/* A file's name is slow to ask for, so that is done only for a new one. */
static uint32_t id_of_file(struct thread *thread, int descriptor, uintptr_t key) {
    uint32_t known = tt_known_id(thread, FILE_NAME, key);
    if (known) return known;
    int saved_errno = errno;
    char link[40];
    char name[1024] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, name, sizeof name - 1) < 0) name[0] = '?';
    errno = saved_errno;
    return tt_identify(thread, FILE_NAME, key, name)->id;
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

static void record_transfer(const struct io_call *io, int64_t bytes) {
    struct thread *thread = io->call.thread;
    if (!thread || thread != tt_self || !tt_hold()) return;
    tt_record(thread, TRANSFER, id_of_file(thread, io->descriptor, io->file_key), AS_BEFORE);
    tt_data(thread, io->direction);
    io->call.tally->transfer = thread->next;
    io->call.tally->flushes = thread->flushes;
    tt_data(thread, bytes);
    tt_data(thread, 1);
    tt_data(thread, io->is_buffered);
    tt_release(thread);
}

static void end_io(struct io_call *io, int64_t result) {
    struct small_call *call = &io->call;
    int64_t bytes = result > 0 ? result : 0;
    if (io->channel_tally) {
        int is_fruitless = result < 0 && errno == EAGAIN;
        io->channel_tally->fruitless_calls = is_fruitless ? io->channel_tally->fruitless_calls + 1 : 0;
    }
    if (call->subject == SPINNING_CALL) {
        tt_end_spin(call);
    } else if (io->kind != REGULAR_FILE) {
        tt_return_from_wait(call->thread, call->caller);
    } else if (!tt_merge_small_call(call)) {
        record_transfer(io, bytes);
        tt_end_small_call(call);
    } else if (!add_to_transfer(call->tally, (uint64_t)bytes, io->is_buffered)) {
        record_transfer(io, bytes);
    }
}

#define IO_CALL_TO(region, way, file) \
    { \
        .call = {.subject = IO_CALL, .name = region, .caller = CALLER, .sp = HERE}, \
        .waiting_name = region " (waiting)", .busy_name = region " (busy)", .direction = way, .descriptor = file, \
    }

/* Each of these has a parameter `file`. */
#define WRAP_IO(type, name, region, direction, is_told_not_to_wait, parameters, arguments) \
    EXPORT type name parameters { \
        struct io_call io = IO_CALL_TO(region, direction, file); \
        io.never_waits = is_told_not_to_wait; \
        begin_io(&io, (uintptr_t)file); \
        type result = REAL(name) arguments; \
        end_io(&io, result); \
        return result; \
    }

#define WRAP_READ(name, region, parameters, arguments) \
    WRAP_IO(ssize_t, name, region, READING_FILE, 0, parameters, arguments)
WRAP_READ(read, "read", (int file, void *data, size_t size), (file, data, size))
WRAP_READ(__read_chk, "read", (int file, void *data, size_t size, size_t room), (file, data, size, room))
WRAP_READ(pread, "pread", (int file, void *data, size_t size, off_t at), (file, data, size, at))
WRAP_READ(pread64, "pread", (int file, void *data, size_t size, off64_t at), (file, data, size, at))
WRAP_READ(readv, "readv", (int file, const struct iovec *parts, int count), (file, parts, count))

#define WRAP_WRITE(name, region, parameters, arguments) \
    WRAP_IO(ssize_t, name, region, WRITING_FILE, 0, parameters, arguments)
WRAP_WRITE(write, "write", (int file, const void *data, size_t size), (file, data, size))
WRAP_WRITE(pwrite, "pwrite", (int file, const void *data, size_t size, off_t at), (file, data, size, at))
WRAP_WRITE(pwrite64, "pwrite", (int file, const void *data, size_t size, off64_t at), (file, data, size, at))
WRAP_WRITE(writev, "writev", (int file, const struct iovec *parts, int count), (file, parts, count))

#define WRAP_SYNC(name) WRAP_IO(int, name, #name, SYNCING_FILE, 0, (int file), (file))
WRAP_SYNC(fsync)
WRAP_SYNC(fdatasync)

#define WRAP_RECEIVE(name, parameters, arguments) \
    WRAP_IO(ssize_t, name, #name, READING_FILE, flags & MSG_DONTWAIT, parameters, arguments)
WRAP_RECEIVE(recv, (int file, void *data, size_t size, int flags), (file, data, size, flags))
WRAP_RECEIVE(recvfrom, (int file, void *data, size_t size, int flags, __SOCKADDR_ARG peer, socklen_t *peer_size),
             (file, data, size, flags, peer, peer_size))
WRAP_RECEIVE(recvmsg, (int file, struct msghdr *message, int flags), (file, message, flags))

#define WRAP_SEND(name, parameters, arguments) \
    WRAP_IO(ssize_t, name, #name, WRITING_FILE, flags & MSG_DONTWAIT, parameters, arguments)
WRAP_SEND(send, (int file, const void *data, size_t size, int flags), (file, data, size, flags))
WRAP_SEND(sendmsg, (int file, const struct msghdr *message, int flags), (file, message, flags))

/* A call that only copies within a stream's buffer takes a few nanoseconds, less than reading the clock. So once its
 * place has made many, it is only counted, and its time is left to the samples. Returns whether that was enough. */
static inline int count_buffered(uintptr_t caller, const FILE *stream, size_t bytes) {
    struct thread *thread = tt_self;
    if (!thread) return 1;
    uintptr_t object = (uintptr_t)stream + 1;
    struct tally *tally = tt_tally_slot(thread, caller, object);
    if (tally->caller != caller || tally->object != object || !has_seen_no_closing(tally)) return 0;
    return tally->kind != REGULAR_FILE || (may_merge(tally) && add_to_transfer(tally, bytes, 1));
}

static inline int buffer_serves(const FILE *stream, enum direction direction, size_t bytes) {
    ptrdiff_t room = direction == READING_FILE ? stream->_IO_read_end - stream->_IO_read_ptr
                                               : stream->_IO_write_end - stream->_IO_write_ptr;
    return room > 0 && bytes <= (size_t)room;
}

static int descriptor_of(FILE *stream) {
    int saved_errno = errno;
    int descriptor = fileno(stream);
    errno = saved_errno;
    return descriptor;
}

/* The C library's streams do not go through the calls above. */
#define WRAP_STREAM(name, region, direction, parameters, arguments) \
    EXPORT size_t name parameters { \
        int is_buffered = buffer_serves(stream, direction, size * count); \
        if (is_buffered && count_buffered(CALLER, stream, size * count)) return REAL(name) arguments; \
        struct io_call io = IO_CALL_TO(region, direction, descriptor_of(stream)); \
        io.is_buffered = is_buffered; \
        begin_io(&io, (uintptr_t)stream); \
        size_t result = REAL(name) arguments; \
        end_io(&io, (int64_t)(result * size)); \
        return result; \
    }
WRAP_STREAM(fread, "fread", READING_FILE, (void *data, size_t size, size_t count, FILE *stream),
            (data, size, count, stream))
WRAP_STREAM(__fread_chk, "fread", READING_FILE, (void *data, size_t room, size_t size, size_t count, FILE *stream),
            (data, room, size, count, stream))
WRAP_STREAM(fwrite, "fwrite", WRITING_FILE, (const void *data, size_t size, size_t count, FILE *stream),
            (data, size, count, stream))

/* Reading a line is formatted input, and no file I/O. But on a pipe or a terminal it is a usual place to wait. */
#define WRAP_LINE(type, name, region, parameters, arguments) \
    EXPORT type name parameters { \
        if (buffer_serves(stream, READING_FILE, 1)) return REAL(name) arguments; \
        struct io_call io = IO_CALL_TO(region, READING_FILE, descriptor_of(stream)); \
        io.is_only_for_waiting = 1; \
        begin_io(&io, (uintptr_t)stream); \
        type result = REAL(name) arguments; \
        end_io(&io, 0); \
        return result; \
    }
WRAP_LINE(char *, fgets, "fgets", (char *line, int size, FILE *stream), (line, size, stream))
WRAP_LINE(char *, __fgets_chk, "fgets", (char *line, size_t room, int size, FILE *stream), (line, room, size, stream))
WRAP_LINE(ssize_t, __getdelim, "getline", (char **line, size_t *size, int end, FILE *stream), (line, size, end, stream))
