/* What happens as the run-time is loaded into a program, up to its main function. */
#include "runtime.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { THROTTLE_NS = 1000, READING_NS = 1000000, BUFFER_BYTES = 4 << 20 };

typedef int main_function(int, char **, char **);

struct settings tt_settings;

static main_function *real_main;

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

/* An --include of `record` replaces that of `cc`, whereas their --exclude add up. */
static void add_filters(const char *include, const char *exclude) {
    if (!tt_settings.include && *include) tt_settings.include = strdup(include);
    const char *earlier = tt_settings.exclude ? tt_settings.exclude : "";
    char *both;
    if (*exclude && asprintf(&both, "%s\n%s", exclude, earlier) > 0) tt_settings.exclude = both;
}

/* recorder/options.py sets these variables. A library from `tracetune cc` may have added its filters already. */
static void read_settings(void) {
    tt_settings.has_tsc = has_steady_tsc();
    const char *include = text_setting("TRACETUNE_INCLUDE");
    const char *exclude = text_setting("TRACETUNE_EXCLUDE");
    if (include) tt_settings.include = include;
    if (exclude) add_filters("", exclude);
    tt_settings.counters = text_setting("TRACETUNE_COUNTERS");
    tt_settings.sampling_hz = number_setting("TRACETUNE_SAMPLING_HZ", 0);
    tt_settings.buffer_words = number_setting("TRACETUNE_BUFFER_BYTES", BUFFER_BYTES) / sizeof(uint64_t);
    tt_settings.most_bytes = number_setting("TRACETUNE_MOST_BYTES", 0);
    tt_settings.planner = text_setting("TRACETUNE_PLANNER");
}

/* These need the length of a tick, which is roughly known once the process's file has been written. */
static void read_settings_in_ticks(void) {
    double ticks = (double)(tt_process->latest.ticks - tt_process->first.ticks);
    double ticks_per_ns = ticks / (double)(tt_process->latest.ns - tt_process->first.ns);
    tt_settings.ticks_per_us = (uint64_t)(ticks_per_ns * 1000);
    tt_settings.reading_ticks = (uint64_t)(ticks_per_ns * (double)number_setting("TRACETUNE_READING_NS", READING_NS));
    if (number_setting("TRACETUNE_THROTTLE", 1)) tt_settings.throttle_ticks = (uint64_t)(ticks_per_ns * THROTTLE_NS);
}

static void find_real_functions(void) {
    extern struct real_function __start_tt_reals[], __stop_tt_reals[];
    for (struct real_function *function = __start_tt_reals; function < __stop_tt_reals; function++)
        function->address = dlsym(RTLD_NEXT, function->name);
    dlerror();
}

__attribute__((constructor)) static void start(void) {
    int saved_errno = errno;
    find_real_functions();
    tt_settings.folder = text_setting("TRACETUNE_RECORDING");
    if (!tt_settings.folder || tt_is_launcher()) return;
    read_settings();
    if (tt_start_process()) {
        read_settings_in_ticks();
        tt_prepare_sampling();
        tt_examine_modules(0);
        tt_start_thread(0, 0);
    }
    errno = saved_errno;
}

__attribute__((destructor)) static void finish(void) {
    tt_end_process();
}

/* A sample's stack ends at the first frame of ours. This one keeps the C library's start-up out of it. */
static int run_main(int count, char **arguments, char **environment) {
    if (tt_settings.folder && tt_is_launcher()) {
        arguments = tt_prepare_launch(&count, arguments);
        environment = environ;
    }
    int status = real_main(count, arguments, environment);
    PREVENT_TAIL_CALL();
    return status;
}

EXPORT int __libc_start_main(main_function *program, int count, char **arguments, void *init, void *fini, void *loader,
                             void *stack) {
    real_main = program;
    return REAL(__libc_start_main)(run_main, count, arguments, init, fini, loader, stack);
}

static int is_in_executable(uintptr_t address) {
    Dl_info module;
    Dl_info executable;
    if (!dladdr((void *)address, &module) || !dladdr((void *)getauxval(AT_ENTRY), &executable)) return 0;
    return module.dli_fbase == executable.dli_fbase;
}

/* stub.c calls this, in a program or library from `tracetune cc`.
 * Beside a library's exact calls, the rest of the program is still sampled. */
EXPORT void tracetune_instrumented(const char *include, const char *exclude) {
    add_filters(include, exclude);
    if (!tt_process || !is_in_executable(CALLER)) return;
    tt_process->is_exact = 1;
    tt_process->sampling_hz = 0;

    struct thread *thread = tt_hold();
    if (!thread) return;
    tt_stop_sampling(thread);
    while (thread->depth && tt_top(thread)->layer == SAMPLED) tt_pop_to(thread, thread->depth - 1, AS_BEFORE);
    tt_release(thread);
}
