/* Each thread's counters. TRACETUNE_COUNTERS lists perf's as TYPE:CONFIG pairs; the reader knows their names. */
#include "runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { READINGS_PER_RESIDENT = 10 };

void tt_start_counters(struct thread *t) {
    struct perf_event_attr counter = {
        .size = sizeof counter, .exclude_kernel = 1, .exclude_hv = 1,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    const char *list = tt_settings.counters ? tt_settings.counters : "";
    for (int each = 0, used; each < MOST_COUNTERS && sscanf(list, " %u:%llu%n", &counter.type, &counter.config, &used) == 2; each++) {
        list += used;
        long opened = syscall(SYS_perf_event_open, &counter, 0, -1, -1, 0);
        if (opened < 0 && (errno == EACCES || errno == EPERM || errno == ENOSYS))
            tt_note("perf_event_open is not permitted (see kernel.perf_event_paranoid), so its counters are missing");
        t->counters[each] = tt_high_descriptor(opened);
        if (t->counters[each] >= 0 && !ioctl(t->counters[each], PERF_EVENT_IOC_ID, &t->counter_ids[each])) t->log->counters |= 1u << each;
    }
}

/* The program may have closed the descriptor, and opened a file of its own under that number. */
static int is_ours(const struct thread *t, int each) {
    uint64_t id;
    return t->log->counters >> each & 1 && !ioctl(t->counters[each], PERF_EVENT_IOC_ID, &id) && id == t->counter_ids[each];
}

void tt_stop_counters(struct thread *t) {
    for (int each = 0; each < MOST_COUNTERS; each++)
        if (is_ours(t, each)) syscall(SYS_close, t->counters[each]);
}

static uint64_t resident_bytes(void) {
    char text[128] = "", *c = text;
    uint64_t pages = 0;
    long file = syscall(SYS_openat, AT_FDCWD, "/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    syscall(SYS_read, file, text, sizeof text - 1);
    syscall(SYS_close, file);
    while (*c && *c++ != ' ') {}
    while (*c >= '0') pages = pages * 10 + (uint64_t)(*c++ - '0');
    return pages * (uint64_t)getpagesize();
}

void tt_read_counters(struct thread *t) {
    int saved = errno;
    struct rusage usage = {0};
    struct timespec cpu = {0};
    tt_record(t, READING, 0, tt_now());
    syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    if (t->last >= t->resident_at) {
        t->resident = resident_bytes();
        t->resident_at = t->last + READINGS_PER_RESIDENT * tt_settings.reading_ticks;
        tt_note_clocks();
    }
    tt_data(t, cpu.tv_sec * 1000000000 + cpu.tv_nsec);
    tt_data(t, usage.ru_nvcsw + usage.ru_nivcsw);
    tt_data(t, usage.ru_minflt + usage.ru_majflt);
    tt_data(t, (int64_t)t->resident);
    for (int each = 0; each < MOST_COUNTERS; each++) {
        if (!(t->log->counters >> each & 1)) continue;
        int64_t reading[3] = {0}; /* the count, and for how long it was enabled and running */
        if (is_ours(t, each)) syscall(SYS_read, t->counters[each], reading, sizeof reading);
        for (int part = 0; part < 3; part++) tt_data(t, reading[part]);
    }
    t->next_reading = tt_now() + tt_settings.reading_ticks;
    errno = saved;
}
