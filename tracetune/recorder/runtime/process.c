/* A process's file, and the start and the end of its threads. */
#include "runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { CLOCK_ATTEMPTS = 3 };

__thread struct thread *tt_self;
struct process *tt_process;
char tt_stem[LONGEST_STEM];

static pthread_key_t thread_end_key;
static int thread_count;

int64_t tt_clock_ns(clockid_t clock) {
    struct timespec now = {0, 0};
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

uint64_t tt_nanoseconds(void) {
    return (uint64_t)tt_clock_ns(CLOCK_MONOTONIC);
}

/* Returns zeroed memory, of which only the pages that are touched cost anything. */
void *tt_pages(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

/* Reads a file's first line, which is empty if the file cannot be read. */
void tt_read_line(const char *path, char *line, size_t size) {
    ssize_t length = 0;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        length = syscall(SYS_read, file, line, size - 1);
        close(file);
    }
    line[length > 0 ? length : 0] = 0;
    line[strcspn(line, "\n")] = 0;
}

/* Leaves a warning for the user, once. */
void tt_note(const char *text) {
    char *notes = tt_process->notes;
    if (strstr(notes, text)) return;
    size_t used = strlen(notes);
    snprintf(notes + used, sizeof tt_process->notes - used, "%s\n", text);
}

/* Of several attempts, keeps the one in which the two clocks were read closest together. */
static struct moment read_clocks(void) {
    struct moment best = {0, 0};
    uint64_t narrowest = UINT64_MAX;
    for (int attempt = 0; attempt < CLOCK_ATTEMPTS; attempt++) {
        uint64_t before = tt_now();
        uint64_t ns = tt_nanoseconds();
        uint64_t width = tt_now() - before;
        if (width < narrowest) {
            narrowest = width;
            best.ticks = tt_settings.has_tsc ? before + width / 2 : ns;
            best.ns = ns;
        }
    }
    return best;
}

/* The reader finds the length of a tick from the first moment and the latest. Any of them may be the last. */
void tt_note_clocks(void) {
    static char lock;
    if (__atomic_test_and_set(&lock, __ATOMIC_ACQUIRE)) return;
    tt_process->latest = read_clocks();
    __atomic_clear(&lock, __ATOMIC_RELEASE);
}

void tt_start_thread(int is_pooled, uintptr_t routine) {
    if (tt_has_stopped() && thread_count) return;
    struct thread *thread = tt_pages(sizeof *thread);
    if (!thread || !tt_open_log(thread, __atomic_fetch_add(&thread_count, 1, __ATOMIC_RELAXED))) {
        tt_note("A thread could not be recorded, for lack of memory or disk space");
        if (thread) munmap(thread, sizeof *thread);
        return;
    }
    thread->is_pooled = is_pooled;
    thread->header->routine = is_pooled ? 0 : routine;
    thread->next_id = FIRST_ID;
    thread->has_kept_records = thread_count == 1; /* The reader takes a process's first file for its master's. */
    tt_start_counters(thread);
    tt_start_paused(thread);
    tt_measure_usage(thread);
    thread->first_usage = thread->usage;
    tt_write_reading(thread);
    /* Until its first sample the thread would seem idle, and a short one gets none. */
    if (routine && !is_pooled && tt_process->sampling_hz)
        tt_push_sampled(thread, tt_identify(thread, SAMPLED_FUNCTION, routine, NULL)->id, 0, 0);
    tt_release(thread);
    tt_self = thread;
    pthread_setspecific(thread_end_key, thread);
    tt_start_sampling(thread);
}

void tt_end_thread(void) {
    struct thread *thread = tt_hold();
    if (!thread) return;
    tt_renew_io_counts(thread);
    tt_read_counters(thread);
    tt_pop_to(thread, 0, AS_BEFORE);
    tt_begin_keeping(thread);
    tt_record(thread, END, 0, AS_BEFORE);
    tt_self = NULL;
    tt_release(thread);
    tt_note_clocks();

    tt_stop_sampling(thread);
    tt_close_events(thread);
    tt_close_log(thread);
    munmap(thread, sizeof *thread);
}

void tt_end_process(void) {
    if (!tt_process || tt_process->pid != (uint64_t)getpid()) return; /* After vfork, the memory is the parent's. */
    tt_end_thread();
    tt_sync_files(thread_count);
}

/* For a copy of the process that is made without fork's handlers, as to replay a call. It must not write our files. */
EXPORT void tracetune_leave_recording(void) {
    tt_self = NULL;
    tt_process = NULL;
}

/* These run no destructors. Forked workers, such as those of Python's multiprocessing, usually end so. */
#define WRAP_EXIT(name) \
    EXPORT void name(int status) { \
        tt_end_process(); \
        REAL(name)(status); \
        __builtin_unreachable(); \
    }
WRAP_EXIT(_exit)
WRAP_EXIT(_Exit)

static void at_thread_end(void *unused) {
    (void)unused;
    tt_end_thread();
}

/* Processes share a clock if they share a kernel and its time namespace. Where neither is known, the host must do. */
static void name_clock(struct process *process) {
    const size_t half = sizeof process->clock / 2;
    tt_read_line("/proc/sys/kernel/random/boot_id", process->clock, half);
    size_t used = strlen(process->clock);
    int has_namespace = readlink("/proc/self/ns/time", process->clock + used, half - 1) >= 0;
    if (!used && !has_namespace) strcpy(process->clock, process->host);
}

/* Writes the process's file, and returns it as mapped memory, or null. */
static struct process *map_process_file(const struct process *content) {
    char path[sizeof tt_stem + 16];
    snprintf(path, sizeof path, "%s.process", tt_stem);
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0) return NULL;
    void *mapped = MAP_FAILED;
    if (syscall(SYS_write, file, content, sizeof *content) == sizeof *content)
        mapped = mmap(NULL, sizeof *content, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return mapped == MAP_FAILED ? NULL : mapped;
}

/* That is the 22nd field of the kernel's line. The second is the program's name in brackets, which may have spaces. */
static uint64_t time_of_birth(void) {
    char line[1024];
    tt_read_line("/proc/self/stat", line, sizeof line);
    const char *space = strrchr(line, ')');
    for (int field = 2; space && field < 22; field++) space = strchr(space + 1, ' ');
    return space ? strtoull(space, NULL, 10) : 0;
}

static int open_process(int is_forked) {
    struct process process = {
        .version = FORMAT_VERSION,
        .pid = (uint64_t)getpid(),
        .is_forked = (uint64_t)is_forked,
        .is_exact = is_forked && tt_process->is_exact,
        .rank = -1,
    };
    process.sampling_hz = process.is_exact ? 0 : tt_settings.sampling_hz;
    process.first = read_clocks();
    process.wall_ns = (uint64_t)tt_clock_ns(CLOCK_REALTIME);
    process.born = time_of_birth();
    const char *job = getenv("TRACETUNE_JOB");
    if (job) snprintf(process.job, sizeof process.job, "%s", job);
    snprintf(process.name, sizeof process.name, "%s", program_invocation_short_name);
    gethostname(process.host, sizeof process.host - 1);
    name_clock(&process);

    snprintf(tt_stem, sizeof tt_stem, "%s/%s-%d-%llu", tt_settings.folder, process.host, getpid(),
             (unsigned long long)process.first.ns);
    tt_process = map_process_file(&process);
    if (!tt_process) return 0;
    thread_count = 0;
    tt_read_schedule();
    tt_note_address(0);
    tt_note_clocks();
    return 1;
}

static void reenter_exact_calls(const struct thread *parent) {
    struct thread *child = tt_hold();
    if (!child) return;
    for (uint32_t depth = 0; depth < parent->depth; depth++) {
        const struct frame *frame = &parent->frames[depth];
        if (frame->layer != EXACT) continue;
        struct id_entry *entry = tt_identify(child, FUNCTION, frame->entry->key, NULL);
        entry->size = frame->entry->size;
        tt_push(child, EXACT, entry->id, frame->sp, AS_BEFORE);
        tt_top(child)->entry = entry;
    }
    tt_release(child);
}

/* A forked child is a process of its own, which goes on inside its parent's calls. A library's child is left out. */
static void after_fork(void) {
    int saved_errno = errno;
    struct thread *parent = tt_self;
    tt_self = NULL;
    int is_programs = parent && !parent->is_held && !tt_in_library(parent);
    if (parent) tt_close_events(parent);
    if (is_programs && !tt_has_stopped() && open_process(1)) {
        tt_start_thread(0, 0);
        reenter_exact_calls(parent);
    } else {
        tt_process = NULL;
    }
    errno = saved_errno;
}

/* Returns whether the process can be recorded. The caller then starts its first thread. */
int tt_start_process(void) {
    if (!open_process(0) || pthread_key_create(&thread_end_key, at_thread_end)) return 0;
    pthread_atfork(NULL, NULL, after_fork);
    return 1;
}
