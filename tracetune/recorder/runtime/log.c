/* A thread's buffer is a mapped part of its file, so whatever ends the process, nothing is lost. */
#include "runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HEADER_BYTES = 4096, LONGEST_RECORD = 256, MOST_RANGES = 4096 };
extern char tt_stem[3900];

/* These run in signal handlers and in our own wrappers, so they go straight to the kernel. */
static int open_raw(const char *path, int flags) { return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0666); }

/* Going beyond the limit would kill the program with SIGXFSZ. */
static int may_grow_to(uint64_t size) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) || size <= limit.rlim_cur;
}

int tt_open_log(struct thread *t, int number) {
    size_t size = HEADER_BYTES + tt_settings.buffer_words * 8;
    snprintf(t->path, sizeof t->path, "%s.%d.thread", tt_stem, number);
    int file = may_grow_to(size) ? open_raw(t->path, O_RDWR | O_CREAT | O_EXCL) : -1;
    if (file < 0) return 0;
    /* The blocks are claimed now: on a full disk, touching a page without one would be SIGBUS. */
    void *mapped = posix_fallocate(file, 0, (off_t)size) ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    syscall(SYS_close, file);
    if (mapped == MAP_FAILED) {
        unlink(t->path);
        return 0;
    }
    t->log = mapped;
    t->next = t->buffer = (uint64_t *)((char *)mapped + HEADER_BYTES);
    t->limit = t->buffer + tt_settings.buffer_words - LONGEST_RECORD;
    t->log->capacity = tt_settings.buffer_words;
    t->log->began = t->last = tt_now();
    return 1;
}

/* A program may run many thousands of short threads. */
void tt_trim_log(struct thread *t) {
    if (!t->log->flushed) syscall(SYS_truncate, t->path, HEADER_BYTES + t->log->total * 8);
}

void tt_flush(struct thread *t) {
    int saved = errno;
    uint64_t began = tt_now(), words = (uint64_t)(t->next - t->buffer), done = 0;
    uint64_t at = HEADER_BYTES + (t->log->capacity + t->log->flushed) * 8;
    t->log->total = t->log->flushed + words;
    int file = t->log->is_lost || !may_grow_to(at + words * 8) ? -1 : open_raw(t->path, O_WRONLY);
    for (long written = 1; file >= 0 && done < words * 8 && (written > 0 || errno == EINTR);)
        if ((written = syscall(SYS_pwrite64, file, (char *)t->buffer + done, words * 8 - done, at + done)) > 0) done += (uint64_t)written;
    if (file >= 0) syscall(SYS_close, file);
    if (done == words * 8) t->log->flushed += words;
    else t->log->is_lost = 1; /* the program goes on, and the trace keeps what was flushed before */
    t->next = t->buffer;
    tt_note_clocks();
    tt_put(t, ENTER, FLUSH_ID, began);
    tt_put(t, LEAVE, FLUSH_ID, tt_now());
    errno = saved;
}

/* Copies the memory map if it does not have this address yet, as after dlopen. 0 starts a new process's copy. */
void tt_note_address(uintptr_t address) {
    static uintptr_t ranges[MOST_RANGES][2];
    static int count;
    static char is_taken, text[8192], path[sizeof tt_stem + 8];
    for (int each = 0; address && each < count; each++)
        if (ranges[each][0] <= address && address < ranges[each][1]) return;
    if (__atomic_test_and_set(&is_taken, __ATOMIC_ACQUIRE) && address) return;
    int saved = errno, field = 0, column = 0, found = 0;
    int from = open_raw("/proc/self/maps", O_RDONLY);
    int to = open_raw(strcat(strcpy(path, tt_stem), ".maps"), O_WRONLY | O_CREAT | O_APPEND);
    uintptr_t ends[2] = {0, 0};
    for (long length; (length = syscall(SYS_read, from, text, sizeof text)) > 0;) {
        syscall(SYS_write, to, text, length);
        for (const char *c = text; c < text + length; c++) { /* "START-END rwxp …" */
            if (*c == '\n') field = column = 0, ends[0] = ends[1] = 0;
            else if (field < 2 && (*c == '-' || *c == ' ')) field++;
            else if (field < 2) ends[field] = ends[field] * 16 + (uintptr_t)(*c <= '9' ? *c - '0' : *c - 'a' + 10);
            else if (column++ == 2 && *c == 'x' && found < MOST_RANGES) memcpy(ranges[found++], ends, sizeof ends);
        }
    }
    count = found;
    syscall(SYS_close, from);
    syscall(SYS_close, to);
    errno = saved;
    __atomic_clear(&is_taken, __ATOMIC_RELEASE);
}
