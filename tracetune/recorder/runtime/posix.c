/* Threads, file I/O and sleeps. */
#undef _FORTIFY_SOURCE
#include "runtime.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READING_FILE, WRITING_FILE, SYNCING_FILE };
enum { SMALL_STACK = 64 << 10 };

struct start {
    void *(*routine)(void *), *argument;
    int is_pooled;
};

static void *run_thread(void *data) {
    struct start start = *(struct start *)data;
    free(data);
    tt_start_thread(start.is_pooled);
    void *result = start.routine(start.argument);
    __asm__ volatile("" ::: "memory"); /* no tail call: samples end at this frame */
    return result;
}

/* Samples are taken on the thread's own stack. One that the program allocated itself cannot be enlarged. */
static int needs_room(const pthread_attr_t *attributes) {
    void *bottom;
    size_t size;
    if (!attributes || pthread_attr_getstack(attributes, &bottom, &size)) return 0;
    return size && size <= SMALL_STACK && (uintptr_t)bottom + size == 0;
}

/* The threads that MPI starts for itself are not the program's. */
EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument) {
    struct thread *own = tt_self;
    int is_pooled = tt_is_openmp(CALLER) || (own && own->depth && own->frames[own->depth - 1].id == NO_ID);
    struct thread *t = is_pooled ? NULL : CALL(THREAD_CALL, "pthread_create");
    struct start *start = own && (t || is_pooled) ? malloc(sizeof *start) : NULL;
    if (start) *start = (struct start){routine, argument, is_pooled};
    pthread_attr_t roomier;
    if (start && needs_room(attributes)) {
        roomier = *attributes, attributes = &roomier;
        pthread_attr_setstacksize(&roomier, 2 * SMALL_STACK);
    }
    int error = REAL(pthread_create)(thread, attributes, start ? run_thread : routine, start ? start : argument);
    if (error) free(start);
    tt_return(t);
    return error;
}

/* Before glibc 2.34, dlsym gives the condition variables of 2002. */
#define NEWEST(name) \
    ({ static __typeof__(name) *newest; if (!newest) newest = dlvsym(RTLD_NEXT, #name, "GLIBC_2.3.2"); if (!newest) newest = REAL(name); newest; })

#define BLOCKING(name, real, parameters, arguments) \
    EXPORT int name parameters { \
        struct thread *t = tt_is_openmp(CALLER) ? NULL : CALL(THREAD_CALL, #name); \
        int result = real(name) arguments; \
        tt_return(t); \
        return result; \
    }
BLOCKING(pthread_join, REAL, (pthread_t thread, void **value), (thread, value))
BLOCKING(pthread_barrier_wait, REAL, (pthread_barrier_t *barrier), (barrier))
BLOCKING(pthread_cond_wait, NEWEST, (pthread_cond_t *condition, pthread_mutex_t *mutex), (condition, mutex))
BLOCKING(pthread_cond_timedwait, NEWEST, (pthread_cond_t *condition, pthread_mutex_t *mutex, const struct timespec *until), (condition, mutex, until))
#if __GLIBC_PREREQ(2, 30)
BLOCKING(pthread_cond_clockwait, REAL, (pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock, const struct timespec *until), (condition, mutex, clock, until))
#endif

/* Only a lock that has to be waited for is worth an event. */
EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex) {
    int result = pthread_mutex_trylock(mutex);
    if (result != EBUSY) return result;
    struct thread *t = tt_is_openmp(CALLER) ? NULL : CALL(THREAD_CALL, "pthread_mutex_lock");
    result = REAL(pthread_mutex_lock)(mutex);
    tt_return(t);
    return result;
}

/* Samples miss sleeping time, so the stack is taken as a sleep begins. */
#define STACK_ONLY (tt_self && tt_process->sampling_hz ? tt_call(FUNCTION, 0, NULL, CALLER, HERE) : NULL)
#define SLEEPING(type, name, parameters, arguments) \
    EXPORT type name parameters { \
        struct thread *t = STACK_ONLY; \
        type result = REAL(name) arguments; \
        tt_return(t); \
        return result; \
    }
SLEEPING(int, nanosleep, (const struct timespec *length, struct timespec *left), (length, left))
SLEEPING(int, clock_nanosleep, (clockid_t clock, int flags, const struct timespec *length, struct timespec *left), (clock, flags, length, left))
SLEEPING(int, usleep, (useconds_t length), (length))
SLEEPING(unsigned, sleep, (unsigned length), (length))
SLEEPING(int, poll, (struct pollfd *files, nfds_t count, int patience), (files, count, patience))
SLEEPING(int, select, (int count, fd_set *in, fd_set *out, fd_set *odd, struct timeval *patience), (count, in, out, odd, patience))
SLEEPING(pid_t, waitpid, (pid_t child, int *status, int options), (child, status, options))
SLEEPING(pid_t, wait, (int *status), (status))
SLEEPING(ssize_t, recv, (int socket, void *data, size_t size, int flags), (socket, data, size, flags))

/* The file's inode, or 0 for what is not recorded: a terminal, a pipe, a socket, or a library's own doing. */
static uintptr_t inode_of(int descriptor) {
    struct stat status;
    int saved = errno;
    int is_file = tt_self && !tt_self->is_busy && !tt_in_library(tt_self) && !fstat(descriptor, &status) && S_ISREG(status.st_mode);
    errno = saved;
    return is_file ? (status.st_ino ^ status.st_dev << 36) << 1 | 1 : 0;
}

static void transferred(struct thread *t, int descriptor, uintptr_t inode, int direction, int64_t bytes) {
    static __thread uintptr_t last_inode;
    static __thread uint32_t last_id;
    static __thread struct thread *last_thread;
    if (!t || !tt_hold()) return;
    if (inode != last_inode || t != last_thread) {
        char link[40], name[1024] = "";
        int saved = errno;
        snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
        if (readlink(link, name, sizeof name - 1) < 0) name[0] = '?';
        last_inode = inode, last_thread = t, last_id = tt_known(t, FILE_NAME, inode, name)->id;
        errno = saved;
    }
    tt_record(t, TRANSFER, last_id, 0);
    tt_data(t, direction);
    tt_data(t, bytes > 0 ? bytes : 0);
    tt_release(t);
    tt_return(t);
}

#define FILE_CALL(type, name, shown, parameters, arguments, descriptor, direction, bytes) \
    EXPORT type name parameters { \
        int error = errno, number = descriptor; \
        errno = error; \
        uintptr_t inode = inode_of(number); \
        struct thread *t = inode ? CALL(IO_CALL, shown) : STACK_ONLY; \
        type result = REAL(name) arguments; \
        if (inode) transferred(t, number, inode, direction, (int64_t)(bytes)); \
        else tt_return(t); \
        return result; \
    }
#define DIRECT(name, shown, direction, parameters, arguments) FILE_CALL(ssize_t, name, shown, parameters, arguments, file, direction, result)
DIRECT(read, "read", READING_FILE, (int file, void *data, size_t size), (file, data, size))
DIRECT(write, "write", WRITING_FILE, (int file, const void *data, size_t size), (file, data, size))
DIRECT(pread, "pread", READING_FILE, (int file, void *data, size_t size, off_t at), (file, data, size, at))
DIRECT(pwrite, "pwrite", WRITING_FILE, (int file, const void *data, size_t size, off_t at), (file, data, size, at))
DIRECT(pread64, "pread", READING_FILE, (int file, void *data, size_t size, off64_t at), (file, data, size, at))
DIRECT(pwrite64, "pwrite", WRITING_FILE, (int file, const void *data, size_t size, off64_t at), (file, data, size, at))
DIRECT(readv, "readv", READING_FILE, (int file, const struct iovec *parts, int count), (file, parts, count))
DIRECT(writev, "writev", WRITING_FILE, (int file, const struct iovec *parts, int count), (file, parts, count))
DIRECT(__read_chk, "read", READING_FILE, (int file, void *data, size_t size, size_t room), (file, data, size, room))
FILE_CALL(int, fsync, "fsync", (int file), (file), file, SYNCING_FILE, 0)
FILE_CALL(int, fdatasync, "fdatasync", (int file), (file), file, SYNCING_FILE, 0)
/* The C library's streams do not go through the calls above. */
FILE_CALL(size_t, fread, "fread", (void *data, size_t size, size_t count, FILE *stream), (data, size, count, stream), fileno(stream), READING_FILE, result * size)
FILE_CALL(size_t, __fread_chk, "fread", (void *data, size_t room, size_t size, size_t count, FILE *stream), (data, room, size, count, stream), fileno(stream), READING_FILE, result * size)
FILE_CALL(size_t, fwrite, "fwrite", (const void *data, size_t size, size_t count, FILE *stream), (data, size, count, stream), fileno(stream), WRITING_FILE, result * size)
