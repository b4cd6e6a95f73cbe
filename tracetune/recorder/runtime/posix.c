/* Wrappers of the calls that read and write. On a regular file they are I/O, and on a pipe or socket they may wait. */
#undef _FORTIFY_SOURCE
#include "io.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

uint32_t tt_closings;

#define WRAP_CLOSING(type, name, parameters, arguments) \
    EXPORT type name parameters { \
        __atomic_fetch_add(&tt_closings, 1, __ATOMIC_RELAXED); \
        return REAL(name) arguments; \
    }
WRAP_CLOSING(int, close, (int file), (file))
WRAP_CLOSING(int, dup2, (int file, int copy), (file, copy))
WRAP_CLOSING(int, dup3, (int file, int copy, int flags), (file, copy, flags))
WRAP_CLOSING(int, fclose, (FILE *stream), (stream))
WRAP_CLOSING(FILE *, freopen, (const char *path, const char *mode, FILE *stream), (path, mode, stream))
WRAP_CLOSING(FILE *, freopen64, (const char *path, const char *mode, FILE *stream), (path, mode, stream))

EXPORT int pclose(FILE *stream) {
    __atomic_fetch_add(&tt_closings, 1, __ATOMIC_RELAXED);
    struct thread *thread = CALL(BLOCKING_CALL, "pclose");
    int status = REAL(pclose)(stream);
    tt_return_from_wait(thread, CALLER);
    return status;
}

/* Asking the kernel costs as much as a small write, so the answer is kept until the next reading is due. */
static void examine_descriptor(struct tally *tally, int descriptor, uint64_t now) {
    if (now < tally->examined_until && has_seen_no_closing(tally)) return;
    tally->examined_until = now + tt_settings.reading_ticks;
    tally->closings = __atomic_load_n(&tt_closings, __ATOMIC_RELAXED);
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

/* `object` is the descriptor, or the stream. */
void tt_begin_io(struct io_call *io, uintptr_t object) {
    struct thread *thread = tt_calling_thread();
    if (!thread) return;
    int saved_errno = errno;
    struct tally *tally = tt_tally(thread, io->call.caller, object + 1); /* 0 is for calls that have none. */
    io->call.tally = tally;
    if (!io->call.has_returned) io->call.began = tt_now();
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

void tt_end_io(struct io_call *io, int64_t result) {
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

/* Each of these has a parameter `file`. */
#define WRAP_IO(type, name, region, direction, is_told_not_to_wait, parameters, arguments) \
    EXPORT type name parameters { \
        struct io_call io = IO_CALL_TO(region, direction, file); \
        io.never_waits = is_told_not_to_wait; \
        tt_begin_io(&io, (uintptr_t)file); \
        type result = REAL(name) arguments; \
        tt_end_io(&io, result); \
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
