/* What happens as the run-time is loaded into a program, up to its main function. */
#include "runtime.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { THROTTLE_NS = 1000, READING_NS = 1000000, BUFFER_BYTES = 4 << 20 };
#define PRELOAD_BEFORE_MPI "TRACETUNE_PRELOAD_BEFORE_MPI"

typedef int main_function(int, char **, char **);

struct settings tt_settings;

static main_function *real_main;
static int has_main_begun;
static int is_program_exact; /* The executable itself, and not only a library, was built with `tracetune cc`. */

/* These only start other programs, and are not worth their files. */
static const char *const launchers[] = {
    "mpirun", "mpiexec", "orterun", "orted", "prterun", "prted", "prte", "hydra_pmi_proxy", "srun", "ssh", "sh", "bash",
    "dash", "zsh", "env", "time", "timeout", "nice", "nohup", "taskset", "numactl", "unshare", "setpriv", "stdbuf",
};

static int is_launcher(void) {
    if (*program_invocation_name == '.') return 0; /* ./time is a program of the user's. */
    const char *name = program_invocation_short_name;
    int may_have_suffix = strncmp(name, "mpi", 3) == 0; /* As in mpirun.mpich. */
    size_t length = may_have_suffix ? strcspn(name, ".") : strlen(name);
    for (size_t i = 0; i < LENGTH(launchers); i++)
        if (strlen(launchers[i]) == length && strncmp(name, launchers[i], length) == 0) return 1;
    return 0;
}

static uint64_t number_setting(const char *name, uint64_t otherwise) {
    const char *value = getenv(name);
    return value ? strtoull(value, NULL, 10) : otherwise;
}

/* Returns null for an empty one. */
static const char *text_setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? strdup(value) : NULL;
}

/* The kernel keeps time by the time-stamp counter only if it has found that steady on all cores. */
static int has_steady_tsc(void) {
#ifdef __x86_64__
    char source[32];
    tt_read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource", source, sizeof source);
    return strcmp(source, "tsc") == 0;
#else
    return 0;
#endif
}

/* recorder/options.py sets these variables. */
static void read_settings(void) {
    tt_settings.has_tsc = has_steady_tsc();
    tt_settings.include = text_setting("TRACETUNE_INCLUDE");
    tt_settings.exclude = text_setting("TRACETUNE_EXCLUDE");
    tt_settings.counters = text_setting("TRACETUNE_COUNTERS");
    tt_settings.sampling_hz = number_setting("TRACETUNE_SAMPLING_HZ", 0);
    tt_settings.buffer_words = number_setting("TRACETUNE_BUFFER_BYTES", BUFFER_BYTES) / sizeof(uint64_t);
    tt_settings.uses_ompt = dlsym(RTLD_DEFAULT, "__kmpc_fork_call") != NULL;
    dlerror(); /* The program must not find our failed look-ups there. */
}

/* These need the length of a tick, which is roughly known once the process's file has been written. */
static void read_settings_in_ticks(void) {
    double ticks = (double)(tt_process->latest.ticks - tt_process->first.ticks);
    double ticks_per_ns = ticks / (double)(tt_process->latest.ns - tt_process->first.ns);
    tt_settings.ticks_per_us = (uint64_t)(ticks_per_ns * 1000);
    tt_settings.reading_ticks = (uint64_t)(ticks_per_ns * (double)number_setting("TRACETUNE_READING_NS", READING_NS));
    if (number_setting("TRACETUNE_THROTTLE", 1)) tt_settings.throttle_ticks = (uint64_t)(ticks_per_ns * THROTTLE_NS);
}

/* Takes the MPI wrappers out of LD_PRELOAD again, so that the program's children do not get them. */
static void restore_preload(void) {
    setenv("LD_PRELOAD", getenv(PRELOAD_BEFORE_MPI), 1);
    unsetenv(PRELOAD_BEFORE_MPI);
}

/* Returns only if it fails. */
static void restart_with(const char *wrappers, const char *preload, char **arguments) {
    char program[4096] = "";
    char *longer_preload;
    if (readlink("/proc/self/exe", program, sizeof program - 1) <= 0) return;
    if (asprintf(&longer_preload, "%s:%s", preload, wrappers) <= 0) return;
    setenv(PRELOAD_BEFORE_MPI, preload, 1);
    setenv("LD_PRELOAD", longer_preload, 1);
    execv(program, arguments);
    restore_preload();
}

/* Each MPI has an ABI of its own, so its wrappers can be chosen only now. To preload them, the program starts again.
 * Returns a warning if the program uses MPI and has to go without them. */
static const char *load_mpi_wrappers(char **arguments) {
    if (getenv(PRELOAD_BEFORE_MPI)) { /* This is the second start. */
        restore_preload();
        return NULL;
    }
    const char *preload = getenv("LD_PRELOAD");
    if (!preload || !dlsym(RTLD_DEFAULT, "PMPI_Init")) return NULL;
    int is_open_mpi = dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world") != NULL;
    const char *wrappers = getenv(is_open_mpi ? "TRACETUNE_OPENMPI" : "TRACETUNE_MPICH");
    if (wrappers) restart_with(wrappers, preload, arguments);
    return is_open_mpi ? "MPI calls are not recorded: put Open MPI's mpicc on the PATH, or name it in MPICC"
                       : "MPI calls are not recorded: put MPICH's mpicc on the PATH, or name it in MPICC";
}

__attribute__((constructor)) static void start(int count, char **arguments) {
    (void)count;
    int saved_errno = errno;
    tt_settings.folder = text_setting("TRACETUNE_RECORDING");
    if (!tt_settings.folder || is_launcher()) return;
    const char *mpi_warning = load_mpi_wrappers(arguments);
    read_settings();
    if (tt_start_process()) {
        read_settings_in_ticks();
        if (mpi_warning) tt_note(mpi_warning);
        tt_prepare_sampling();
        tt_start_thread(0, 0);
    }
    errno = saved_errno;
}

__attribute__((destructor)) static void finish(void) {
    tt_end_thread();
}

static void note_partial_tracing(void) {
    if (tt_process && tt_process->is_exact && !is_program_exact)
        tt_note("Only a library was built with `tracetune cc`, "
                "so the program's own functions are neither traced nor sampled");
}

/* A sample's stack ends at the first frame of ours. This one keeps the C library's start-up out of it. */
static int run_main(int count, char **arguments, char **environment) {
    has_main_begun = 1;
    note_partial_tracing();
    int status = real_main(count, arguments, environment);
    PREVENT_TAIL_CALL();
    return status;
}

EXPORT int __libc_start_main(main_function *program, int count, char **arguments, void *init, void *fini, void *loader,
                             void *stack) {
    real_main = program;
    return REAL(__libc_start_main)(run_main, count, arguments, init, fini, loader, stack);
}

/* An --include of `record` replaces that of `cc`, whereas their --exclude add up. */
static void add_filters(const char *include, const char *exclude) {
    if (!tt_settings.include && *include) tt_settings.include = strdup(include);
    const char *earlier = tt_settings.exclude ? tt_settings.exclude : "";
    char *both;
    if (*exclude && asprintf(&both, "%s\n%s", exclude, earlier) > 0) tt_settings.exclude = both;
}

static int is_in_executable(uintptr_t address) {
    Dl_info module;
    Dl_info executable;
    if (!dladdr((void *)address, &module) || !dladdr((void *)getauxval(AT_ENTRY), &executable)) return 0;
    return module.dli_fbase == executable.dli_fbase;
}

/* stub.c calls this, in a program or library from `tracetune cc`. Samples would count its exact calls twice. */
EXPORT void tracetune_instrumented(const char *include, const char *exclude) {
    if (!tt_process) return;
    add_filters(include, exclude);
    tt_process->is_exact = 1;
    tt_process->sampling_hz = 0;
    if (is_in_executable(CALLER)) is_program_exact = 1;
    if (has_main_begun) note_partial_tracing();

    struct thread *thread = tt_hold();
    if (!thread) return;
    tt_stop_sampling(thread);
    while (thread->depth && tt_top(thread)->layer == SAMPLED) tt_pop_to(thread, thread->depth - 1, AS_BEFORE);
    tt_release(thread);
}
