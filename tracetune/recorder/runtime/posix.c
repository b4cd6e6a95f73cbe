/* Wrappers of file I/O, and of the calls in which a thread sleeps. */
#undef _FORTIFY_SOURCE
#include "runtime.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum direction { READING_FILE, WRITING_FILE, SYNCING_FILE };

/* Samples miss the time of a sleep, so its stack is taken as it begins. The call itself gets no region. */
#define CALL_FOR_STACK_ONLY() (tt_self && tt_process->sampling_hz ? tt_call(FUNCTION, 0, NULL, CALLER, HERE) : NULL)

#define WRAP_SLEEP(type, name, parameters, arguments) \
    EXPORT type name parameters { \
        struct thread *thread = CALL_FOR_STACK_ONLY(); \
        type result = REAL(name) arguments; \
        tt_return(thread); \
        return result; \
    }
WRAP_SLEEP(int, nanosleep, (const struct timespec *length, struct timespec *left), (length, left))
WRAP_SLEEP(int, clock_nanosleep, (clockid_t clock, int flags, const struct timespec *length, struct timespec *left),
           (clock, flags, length, left))
WRAP_SLEEP(int, usleep, (useconds_t length), (length))
WRAP_SLEEP(unsigned, sleep, (unsigned length), (length))
WRAP_SLEEP(int, poll, (struct pollfd *files, nfds_t count, int timeout), (files, count, timeout))
WRAP_SLEEP(int, select, (int count, fd_set *in, fd_set *out, fd_set *failed, struct timeval *timeout),
           (count, in, out, failed, timeout))
WRAP_SLEEP(pid_t, waitpid, (pid_t child, int *status, int options), (child, status, options))
WRAP_SLEEP(pid_t, wait, (int *status), (status))
WRAP_SLEEP(ssize_t, recv, (int socket, void *data, size_t size, int flags), (socket, data, size, flags))

/* Returns a number that stands for the file, or 0 for what is not recorded: a terminal, a pipe, a socket, and whatever
 * a library does for itself. */
static uintptr_t key_of_file(int descriptor) {
    struct thread *thread = tt_self;
    if (!thread || thread->is_held || tt_in_library(thread)) return 0;
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) return 0;
    uintptr_t key = status.st_ino ^ (status.st_dev << 36);
    return (key << 1) | 1;
}

/* A file's name is slow to ask for, so the latest file's id is remembered. */
static uint32_t id_of_file(struct thread *thread, int descriptor, uintptr_t key) {
    static __thread uintptr_t latest_key;
    static __thread uint32_t latest_id;
    static __thread struct thread *latest_thread; /* A forked child has ids of its own. */
    if (key == latest_key && thread == latest_thread) return latest_id;

    int saved_errno = errno;
    char link[40];
    char name[1024] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, name, sizeof name - 1) < 0) name[0] = '?';
    latest_key = key;
    latest_thread = thread;
    latest_id = tt_identify(thread, FILE_NAME, key, name)->id;
    errno = saved_errno;
    return latest_id;
}

static void record_transfer(struct thread *thread, int descriptor, uintptr_t key, enum direction direction,
                            int64_t bytes) {
    if (!thread || !tt_hold()) return;
    tt_record(thread, TRANSFER, id_of_file(thread, descriptor, key), AS_BEFORE);
    tt_data(thread, direction);
    tt_data(thread, bytes > 0 ? bytes : 0);
    tt_release(thread);
}

/* `descriptor` is an expression of the parameters, and `bytes` may also use the call's `result`. */
#define WRAP_IO(type, name, region, direction, descriptor, bytes, parameters, arguments) \
    EXPORT type name parameters { \
        int saved_errno = errno; \
        int number = descriptor; \
        uintptr_t key = key_of_file(number); \
        errno = saved_errno; \
        struct thread *thread = key ? CALL(IO_CALL, region) : CALL_FOR_STACK_ONLY(); \
        type result = REAL(name) arguments; \
        if (key) record_transfer(thread, number, key, direction, (int64_t)(bytes)); \
        tt_return(thread); \
        return result; \
    }

#define WRAP_READ(name, region, parameters, arguments) \
    WRAP_IO(ssize_t, name, region, READING_FILE, file, result, parameters, arguments)
WRAP_READ(read, "read", (int file, void *data, size_t size), (file, data, size))
WRAP_READ(__read_chk, "read", (int file, void *data, size_t size, size_t room), (file, data, size, room))
WRAP_READ(pread, "pread", (int file, void *data, size_t size, off_t at), (file, data, size, at))
WRAP_READ(pread64, "pread", (int file, void *data, size_t size, off64_t at), (file, data, size, at))
WRAP_READ(readv, "readv", (int file, const struct iovec *parts, int count), (file, parts, count))

#define WRAP_WRITE(name, region, parameters, arguments) \
    WRAP_IO(ssize_t, name, region, WRITING_FILE, file, result, parameters, arguments)
WRAP_WRITE(write, "write", (int file, const void *data, size_t size), (file, data, size))
WRAP_WRITE(pwrite, "pwrite", (int file, const void *data, size_t size, off_t at), (file, data, size, at))
WRAP_WRITE(pwrite64, "pwrite", (int file, const void *data, size_t size, off64_t at), (file, data, size, at))
WRAP_WRITE(writev, "writev", (int file, const struct iovec *parts, int count), (file, parts, count))

#define WRAP_SYNC(name) WRAP_IO(int, name, #name, SYNCING_FILE, file, 0, (int file), (file))
WRAP_SYNC(fsync)
WRAP_SYNC(fdatasync)

/* The C library's streams do not go through the calls above. */
#define WRAP_STREAM(name, region, direction, parameters, arguments) \
    WRAP_IO(size_t, name, region, direction, fileno(stream), result * size, parameters, arguments)
WRAP_STREAM(fread, "fread", READING_FILE, (void *data, size_t size, size_t count, FILE *stream),
            (data, size, count, stream))
WRAP_STREAM(__fread_chk, "fread", READING_FILE, (void *data, size_t room, size_t size, size_t count, FILE *stream),
            (data, room, size, count, stream))
WRAP_STREAM(fwrite, "fwrite", WRITING_FILE, (const void *data, size_t size, size_t count, FILE *stream),
            (data, size, count, stream))
