/* The start and the end of a process and of its threads. */
#include "runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1, THROTTLE_NS = 1000, FIRST_HIGH_DESCRIPTOR = 256 };

__thread struct thread *tt_self;
struct process *tt_process;
struct settings tt_settings;
char tt_stem[3900]; /* of this process's files */

static pthread_key_t thread_end;
static int threads, has_begun, is_program_exact;
static int (*real_main)(int, char **, char **);

/* They only start the program, and are not worth their files. */
static const char *const launchers[] = {
    "mpirun", "mpiexec", "orterun", "orted", "prterun", "prted", "prte", "hydra_pmi_proxy", "srun", "ssh", "sh", "bash",
    "dash", "zsh", "env", "time", "timeout", "nice", "nohup", "taskset", "numactl", "unshare", "setpriv", "stdbuf",
};

uint64_t tt_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void *tt_pages(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

/* Out of the way of a program that counts on its descriptors' numbers. */
int tt_high_descriptor(long descriptor) {
    if (descriptor < 0) return -1;
    int high = fcntl((int)descriptor, F_DUPFD_CLOEXEC, FIRST_HIGH_DESCRIPTOR);
    syscall(SYS_close, descriptor);
    return high;
}

void tt_note(const char *text) {
    char *notes = tt_process->notes;
    size_t used = strlen(notes);
    if (!strstr(notes, text)) snprintf(notes + used, sizeof tt_process->notes - used, "%s\n", text);
}

static void read_clocks(uint64_t pair[2]) {
    uint64_t narrowest = UINT64_MAX;
    for (int attempt = 0; attempt < 3; attempt++) {
        uint64_t before = tt_now(), nanoseconds = tt_nanoseconds(), width = tt_now() - before;
        if (width < narrowest) narrowest = width, pair[0] = tt_settings.has_tsc ? before + width / 2 : nanoseconds, pair[1] = nanoseconds;
    }
}

void tt_note_clocks(void) {
    static char is_taken;
    uint64_t pair[2];
    if (__atomic_test_and_set(&is_taken, __ATOMIC_ACQUIRE)) return;
    read_clocks(pair);
    memcpy(tt_process->clocks[1], pair, sizeof pair);
    __atomic_clear(&is_taken, __ATOMIC_RELEASE);
}

static size_t read_line(const char *path, char *line, size_t size) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : syscall(SYS_read, file, line, size - 1);
    if (file >= 0) close(file);
    line[length > 0 ? length : 0] = 0;
    line[strcspn(line, "\n")] = 0;
    return strlen(line);
}

static uint64_t number(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static const char *text(const char *name) {
    const char *value = getenv(name);
    return value && *value ? strdup(value) : NULL;
}

void tt_start_thread(int is_pooled) {
    struct thread *t = tt_pages(sizeof *t);
    if (!t || !tt_open_log(t, __atomic_fetch_add(&threads, 1, __ATOMIC_RELAXED))) {
        tt_note("A thread could not be recorded, for lack of memory or disk space");
        if (t) munmap(t, sizeof *t);
        return;
    }
    t->is_pooled = is_pooled;
    t->ids = FIRST_ID;
    tt_start_counters(t);
    tt_read_counters(t);
    tt_release(t);
    tt_self = t;
    pthread_setspecific(thread_end, t);
    tt_start_sampling(t);
}

static void discard(struct thread *t) {
    tt_self = NULL;
    tt_stop_sampling(t);
    tt_stop_counters(t);
    tt_trim_log(t);
    munmap(t->log, (size_t)((char *)(t->buffer + tt_settings.buffer_words) - (char *)t->log));
    munmap(t, sizeof *t);
}

void tt_end_thread(void *unused) {
    (void)unused;
    struct thread *t = tt_hold();
    if (!t) return;
    tt_read_counters(t);
    tt_pop_to(t, 0, t->last);
    tt_record(t, END, 0, 0);
    tt_release(t);
    tt_note_clocks();
    discard(t);
}

static int open_process(int is_forked) {
    struct process start = {FORMAT_VERSION, (uint64_t)getpid(), (uint64_t)is_forked, .rank = -1};
    start.is_exact = is_forked && tt_process->is_exact;
    start.sampling_hz = start.is_exact ? 0 : tt_settings.sampling_hz;
    read_clocks(start.clocks[0]);
    snprintf(start.name, sizeof start.name, "%s", program_invocation_short_name);
    gethostname(start.host, sizeof start.host - 1);
    /* Processes share a clock if they share a kernel and its time namespace. */
    size_t used = read_line("/proc/sys/kernel/random/boot_id", start.clock, 64);
    if (readlink("/proc/self/ns/time", start.clock + used, 63) < 0 && !used) strcpy(start.clock, start.host);

    char path[sizeof tt_stem + 16];
    snprintf(tt_stem, sizeof tt_stem, "%s/%s-%d-%llu", tt_settings.folder, start.host, getpid(), (unsigned long long)start.clocks[0][1]);
    snprintf(path, sizeof path, "%s.process", tt_stem);
    int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    void *mapped = MAP_FAILED;
    if (file >= 0 && syscall(SYS_write, file, &start, sizeof start) == sizeof start)
        mapped = mmap(NULL, sizeof start, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (file >= 0) close(file);
    tt_process = mapped == MAP_FAILED ? NULL : mapped;
    if (!tt_process) return 0;
    threads = 0;
    tt_note_address(0);
    tt_note_clocks();
    return 1;
}

/* The child is a process of its own, which goes on in the parent's calls. */
static void after_fork(void) {
    struct thread *parent = tt_self;
    int saved = errno;
    tt_self = NULL;
    if (parent && !parent->is_busy && !tt_in_library(parent) && open_process(1)) tt_start_thread(0);
    else tt_process = NULL;
    struct thread *t = tt_hold();
    for (uint32_t each = 0; t && each < parent->depth; each++) {
        const struct frame *frame = &parent->frames[each];
        if (frame->layer == EXACT) tt_push(t, EXACT, tt_known(t, FUNCTION, frame->known->key, NULL)->id, frame->sp, 0);
        if (frame->layer == EXACT) t->frames[t->depth - 1].known = tt_known(t, FUNCTION, frame->known->key, NULL);
    }
    if (t) tt_release(t);
    errno = saved;
}

/* Each MPI has an ABI of its own, so its wrappers can be chosen only now. Preloading them takes a new start. */
static const char *load_mpi_wrappers(char **arguments) {
    const char *before = getenv("TRACETUNE_PRELOAD_BEFORE_MPI"), *preload = getenv("LD_PRELOAD");
    if (before) {
        setenv("LD_PRELOAD", before, 1);
        unsetenv("TRACETUNE_PRELOAD_BEFORE_MPI");
        return NULL;
    }
    if (!preload || !dlsym(RTLD_DEFAULT, "PMPI_Init")) return NULL;
    int is_open_mpi = dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world") != NULL;
    const char *wrappers = getenv(is_open_mpi ? "TRACETUNE_OPENMPI" : "TRACETUNE_MPICH");
    char program[4096] = "", *both;
    if (wrappers && readlink("/proc/self/exe", program, sizeof program - 1) > 0 && asprintf(&both, "%s:%s", preload, wrappers) > 0) {
        setenv("TRACETUNE_PRELOAD_BEFORE_MPI", preload, 1);
        setenv("LD_PRELOAD", both, 1);
        execv(program, arguments);
        load_mpi_wrappers(arguments);
    }
    return is_open_mpi ? "MPI calls are not recorded: put Open MPI's mpicc on the PATH, or name it in MPICC"
                       : "MPI calls are not recorded: put MPICH's mpicc on the PATH, or name it in MPICC";
}

static int is_launcher(void) {
    const char *name = program_invocation_short_name;
    size_t length = strcspn(name, strncmp(name, "mpi", 3) ? "" : "."); /* as in mpirun.mpich */
    if (*program_invocation_name == '.') return 0;
    for (size_t each = 0; each < sizeof launchers / sizeof *launchers; each++)
        if (strlen(launchers[each]) == length && !strncmp(name, launchers[each], length)) return 1;
    return 0;
}

__attribute__((constructor)) static void start(int count, char **arguments) {
    (void)count;
    int saved = errno;
    if (!(tt_settings.folder = text("TRACETUNE_RECORDING")) || is_launcher()) return;
    const char *note = load_mpi_wrappers(arguments);
#ifdef __x86_64__
    char source[32];
    read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource", source, sizeof source);
    tt_settings.has_tsc = !strcmp(source, "tsc"); /* the kernel has checked that it is steady on all cores */
#endif
    tt_settings.include = text("TRACETUNE_INCLUDE");
    tt_settings.exclude = text("TRACETUNE_EXCLUDE");
    tt_settings.counters = text("TRACETUNE_COUNTERS");
    tt_settings.sampling_hz = number("TRACETUNE_SAMPLING_HZ", 0);
    tt_settings.buffer_words = number("TRACETUNE_BUFFER_BYTES", 1 << 22) / 8;
    tt_settings.uses_ompt = dlsym(RTLD_DEFAULT, "__kmpc_fork_call") != NULL;
    dlerror();
    if (open_process(0) && !pthread_key_create(&thread_end, tt_end_thread)) {
        uint64_t (*clocks)[2] = tt_process->clocks;
        double per_nanosecond = (double)(clocks[1][0] - clocks[0][0]) / (double)(clocks[1][1] - clocks[0][1]);
        tt_settings.reading_ticks = (uint64_t)(per_nanosecond * (double)number("TRACETUNE_READING_NS", 1000000));
        tt_settings.throttle_ticks = (uint64_t)(per_nanosecond * THROTTLE_NS) * number("TRACETUNE_THROTTLE", 1);
        if (note) tt_note(note);
        pthread_atfork(NULL, NULL, after_fork);
        tt_prepare_sampling();
        tt_start_thread(0);
    }
    errno = saved;
}

__attribute__((destructor)) static void finish(void) { tt_end_thread(NULL); }

static void note_partial_tracing(void) {
    if (tt_process && tt_process->is_exact && !is_program_exact)
        tt_note("Only a library was built with `tracetune cc`, so the program's own functions are neither traced nor sampled");
}

/* A sample's stack ends at the first frame of ours, which keeps the C library's start-up out of it. */
static int run_main(int count, char **arguments, char **environment) {
    has_begun = 1;
    note_partial_tracing();
    int status = real_main(count, arguments, environment);
    __asm__ volatile("" ::: "memory");
    return status;
}

EXPORT int __libc_start_main(int (*main)(int, char **, char **), int count, char **arguments, void *init, void *fini, void *loader, void *stack) {
    real_main = main;
    return REAL(__libc_start_main)(run_main, count, arguments, init, fini, loader, stack);
}

/* Called by a program or library from `tracetune cc`. Its calls are exact, so samples would only count them twice. */
EXPORT void tracetune_instrumented(const char *include, const char *exclude) {
    if (!tt_process) return;
    if (!tt_settings.include && *include) tt_settings.include = strdup(include);
    char *both;
    if (*exclude && asprintf(&both, "%s\n%s", exclude, tt_settings.exclude ? tt_settings.exclude : "") > 0) tt_settings.exclude = both;
    tt_process->is_exact = 1;
    tt_process->sampling_hz = 0;
    Dl_info caller, program;
    is_program_exact |= dladdr((void *)CALLER, &caller) && dladdr((void *)getauxval(AT_ENTRY), &program) && caller.dli_fbase == program.dli_fbase;
    if (has_begun) note_partial_tracing();
    struct thread *t = tt_hold();
    if (!t) return;
    tt_stop_sampling(t);
    while (t->depth && t->frames[t->depth - 1].layer == SAMPLED) tt_pop_to(t, t->depth - 1, 0);
    tt_release(t);
}
