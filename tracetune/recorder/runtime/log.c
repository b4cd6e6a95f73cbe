/* A thread's file, and the copy of the process's memory map.
 *
 * The buffer is a mapped part of the file, so whatever ends the process, nothing is lost. This code runs in signal
 * handlers and inside our own wrappers of read and write, so it goes straight to the kernel.
 */
#include "runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { WORD_BYTES = 8, MOST_RANGES = 4096 };

static int open_raw(const char *path, int flags) {
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0666);
}

/* Going beyond the limit would kill the program with SIGXFSZ. */
static int may_grow_to(uint64_t size) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

static size_t mapped_bytes(void) {
    return THREAD_HEADER_BYTES + tt_settings.buffer_words * WORD_BYTES;
}

int tt_open_log(struct thread *thread, int number) {
    size_t size = mapped_bytes();
    if (!may_grow_to(size)) return 0;
    snprintf(thread->path, sizeof thread->path, "%s.%d.thread", tt_stem, number);
    int file = open_raw(thread->path, O_RDWR | O_CREAT | O_EXCL);
    if (file < 0) return 0;

    /* The blocks are claimed now: on a full disk, touching a page that has none would raise SIGBUS. */
    void *mapped = MAP_FAILED;
    if (posix_fallocate(file, 0, (off_t)size) == 0)
        mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    syscall(SYS_close, file);
    if (mapped == MAP_FAILED) {
        unlink(thread->path);
        return 0;
    }

    thread->header = mapped;
    thread->buffer = (uint64_t *)((char *)mapped + THREAD_HEADER_BYTES);
    thread->next = thread->buffer;
    thread->limit = thread->buffer + tt_settings.buffer_words - LONGEST_RECORD_WORDS;
    thread->last_ticks = tt_now();
    thread->header->capacity = tt_settings.buffer_words;
    thread->header->began = thread->last_ticks;
    tt_count_bytes((int64_t)size);
    return 1;
}

/* Gives back the unused part of the buffer, because a program may run many thousands of short threads. */
void tt_close_log(struct thread *thread) {
    const struct thread_header *header = thread->header;
    size_t size = header->flushed ? mapped_bytes() : THREAD_HEADER_BYTES + header->total * WORD_BYTES;
    if (!thread->has_recorded && !thread->has_kept_records) {
        unlink(thread->path);
        size = 0;
    } else if (size < mapped_bytes()) {
        syscall(SYS_truncate, thread->path, size);
    }
    tt_count_bytes((int64_t)size - (int64_t)mapped_bytes());
    munmap(thread->header, mapped_bytes());
}

static int is_on_local_disk(void) {
    enum { ZFS_MAGIC = 0x2fc12fc1 };
    static const uint32_t local_kinds[] = {
        EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, ZFS_MAGIC, TMPFS_MAGIC,
        OVERLAYFS_SUPER_MAGIC,
    };
    struct statfs system;
    if (statfs(tt_settings.folder, &system) != 0) return 0;
    for (size_t i = 0; i < LENGTH(local_kinds); i++)
        if ((uint32_t)system.f_type == local_kinds[i]) return 1;
    return 0;
}

static void sync_file(const char *path) {
    int file = open_raw(path, O_WRONLY);
    if (file < 0) return;
    fdatasync(file);
    syscall(SYS_close, file);
}

/* A network file system sends mapped pages to its server only after a while, so another node could read stale ones. */
void tt_sync_files(int thread_count) {
    if (is_on_local_disk()) return;
    char path[sizeof tt_stem + 32];
    for (int number = 0; number < thread_count; number++) {
        snprintf(path, sizeof path, "%s.%d.thread", tt_stem, number);
        sync_file(path);
    }
    snprintf(path, sizeof path, "%s.process", tt_stem);
    sync_file(path);
}

static void count_own_write(long written) {
    if (!tt_self) return;
    tt_self->own_io.writes++;
    if (written > 0) tt_self->own_io.bytes_written += written;
}

static long write_raw(int file, const void *data, size_t size) {
    long written = syscall(SYS_write, file, data, size);
    count_own_write(written);
    return written;
}

static long read_raw(int file, void *data, size_t size) {
    return tt_self ? tt_own_read(tt_self, file, data, size) : syscall(SYS_read, file, data, size);
}

/* Returns whether all of it was written. */
static int write_at(const char *path, const void *data, uint64_t size, uint64_t offset) {
    if (!may_grow_to(offset + size)) return 0;
    int file = open_raw(path, O_WRONLY);
    if (file < 0) return 0;
    uint64_t done = 0;
    while (done < size) {
        long written = syscall(SYS_pwrite64, file, (const char *)data + done, size - done, offset + done);
        count_own_write(written);
        if (written > 0) done += (uint64_t)written;
        else if (errno != EINTR) break;
    }
    syscall(SYS_close, file);
    return done == size;
}

/* If this fails the program goes on, and the trace keeps what was flushed before. */
static void *flush(struct thread *thread, uintptr_t unused) {
    (void)unused;
    int saved_errno = errno;
    uint64_t began = tt_now();
    struct thread_header *header = thread->header;
    uint64_t words = (uint64_t)(thread->next - thread->buffer);
    uint64_t offset = THREAD_HEADER_BYTES + (header->capacity + header->flushed) * WORD_BYTES;
    header->total = header->flushed + words;
    if (thread->is_paused) {
        /* The scratch buffer is only emptied. */
    } else if (!header->is_lost && write_at(thread->path, thread->buffer, words * WORD_BYTES, offset)) {
        header->flushed += words;
        tt_count_bytes((int64_t)(words * WORD_BYTES));
    } else {
        header->is_lost = 1;
    }

    thread->next = thread->buffer;
    thread->flushes++;
    thread->burst++;
    if (thread->switches % 2 == 0) {
        tt_note_clocks();
        tt_put(thread, ENTER, FLUSH_ID, began);
        tt_put(thread, LEAVE, FLUSH_ID, tt_now());
    }
    errno = saved_errno;
    return NULL;
}

void tt_flush(struct thread *thread) {
    tt_preserving(flush, thread, 0);
}

/* The executable parts of the memory map, as of its latest copy. */
static struct { uintptr_t start, end; } code_ranges[MOST_RANGES];
static int code_range_count;

/* Reads lines such as "5500-5600 r-xp 00002000 …" a character at a time, because a line may straddle two reads. */
enum map_field { RANGE_START, RANGE_END, AFTER_RANGE };
enum { EXECUTE_COLUMN = 2, OFFSET_COLUMN = 5, COLUMN_AFTER_OFFSET = 13 };
struct map_line {
    enum map_field field;
    int column; /* After the range. */
    uintptr_t bounds[2];
    int is_executable;
    int has_offset;
};

/* Returns whether this character is the last of the line that matters. */
static int scan_map_line(struct map_line *line, char character) {
    if (character == '\n') {
        *line = (struct map_line){.field = RANGE_START};
    } else if (line->field == AFTER_RANGE) {
        int column = line->column++;
        if (column == EXECUTE_COLUMN) line->is_executable = character == 'x';
        int is_offset_digit = column >= OFFSET_COLUMN && column <= COLUMN_AFTER_OFFSET && character != ' ';
        if (is_offset_digit && character != '0') line->has_offset = 1;
        return column == COLUMN_AFTER_OFFSET;
    } else if (character == '-' || character == ' ') {
        line->field++;
    } else {
        int digit = character <= '9' ? character - '0' : character - 'a' + 10;
        line->bounds[line->field] = line->bounds[line->field] * 16 + (uintptr_t)digit;
    }
    return 0;
}

static int open_to_append(const char *ending) {
    static char path[sizeof tt_stem + 8]; /* Static, because a thread's stack may be small. */
    strcpy(path, tt_stem);
    strcat(path, ending);
    return open_raw(path, O_WRONLY | O_CREAT | O_APPEND);
}

/* A module begins with the sizes of its parts and its build id, by which the reader tells if its file has changed. */
static void copy_head(int heads, uint64_t start) {
    if (write_raw(heads, (const void *)start, MODULE_HEAD_BYTES) > 0) write_raw(heads, &start, sizeof start);
}

static void copy_memory_map(void) {
    static char text[8192];
    int original = open_raw("/proc/self/maps", O_RDONLY);
    int copy = open_to_append(".maps");
    int heads = open_to_append(".heads");

    struct map_line line = {.field = RANGE_START};
    uintptr_t module_start = 0;
    int count = 0;
    long length;
    while ((length = read_raw(original, text, sizeof text)) > 0) {
        write_raw(copy, text, (size_t)length);
        for (long i = 0; i < length; i++) {
            if (!scan_map_line(&line, text[i])) continue;
            if (!line.has_offset) module_start = line.bounds[RANGE_START];
            if (!line.is_executable || count == MOST_RANGES) continue;
            copy_head(heads, module_start);
            code_ranges[count].start = line.bounds[RANGE_START];
            code_ranges[count].end = line.bounds[RANGE_END];
            count++;
        }
    }
    code_range_count = count;
    syscall(SYS_close, original);
    syscall(SYS_close, copy);
    syscall(SYS_close, heads);
}

/* Copies the memory map again if the latest copy lacks this address, as after dlopen.
 * The address 0 makes a new process's first copy. That ignores the lock, which a fork may have inherited. */
void tt_note_address(uintptr_t address) {
    static char lock;
    int is_first = address == 0;
    for (int i = 0; !is_first && i < code_range_count; i++)
        if (code_ranges[i].start <= address && address < code_ranges[i].end) return;
    if (__atomic_test_and_set(&lock, __ATOMIC_ACQUIRE) && !is_first) return;
    int saved_errno = errno;
    copy_memory_map();
    errno = saved_errno;
    __atomic_clear(&lock, __ATOMIC_RELEASE);
}
