/* The counters that --counters names. Only the reader knows their names.
 *
 * TRACETUNE_COUNTERS lists the events as COUNTER:TYPE:CONFIG:JOINS. One that joins is in a group with the event before,
 * so the kernel always counts both at the same time, however it shares out the processor's registers.
 */
#include "runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Under a limit as large as this, the program can spare our share. Going beyond it would need a huge table. */
enum { LARGE_LIMIT = 16384, LARGE_SHARE = 4, SMALL_SHARE = 32, FIRST_HIGH_DESCRIPTOR = 256 };

/* In place of a descriptor: the thread's own figures give these counts, so they need no event. */
enum { CPU_TIME = -2, MINOR_FAULTS = -3, MAJOR_FAULTS = -4 };

static char lock;
static rlim_t borrowed; /* Descriptors that the program could otherwise have had. */

/* The limit holds only for new descriptors. So one that is made while it is lifted takes none of the program's. */
static int copy_beyond(struct rlimit limit, int descriptor) {
    if (limit.rlim_cur >= LARGE_LIMIT || limit.rlim_cur == limit.rlim_max) return -1;
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) != 0) return -1;
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, (int)limit.rlim_cur);
    setrlimit(RLIMIT_NOFILE, &limit);
    return copy;
}

/* A high number keeps it out of the way of a program that counts on the numbers of its own. */
static int borrow_copy(struct rlimit limit, int descriptor) {
    if (borrowed >= limit.rlim_cur / (limit.rlim_cur >= LARGE_LIMIT ? LARGE_SHARE : SMALL_SHARE)) return -1;
    int first = limit.rlim_cur >= 2 * FIRST_HIGH_DESCRIPTOR ? FIRST_HIGH_DESCRIPTOR : (int)limit.rlim_cur / 2;
    return fcntl(descriptor, F_DUPFD_CLOEXEC, first);
}

/* Moves the event's descriptor to where it is to stay. Returns whether there was room for it. */
static int move_descriptor(struct perf_event *event) {
    struct rlimit limit = {0, 0};
    LOCK(lock);
    getrlimit(RLIMIT_NOFILE, &limit);
    int copy = copy_beyond(limit, event->descriptor);
    if (copy < 0) {
        copy = borrow_copy(limit, event->descriptor);
        event->is_borrowed = copy >= 0;
        __atomic_add_fetch(&borrowed, (rlim_t)event->is_borrowed, __ATOMIC_RELAXED);
    }
    UNLOCK(lock);
    syscall(SYS_close, event->descriptor);
    event->descriptor = copy;
    if (copy < 0) tt_note("Some threads have no hardware counters, so that the program keeps its descriptors; "
                          "a soft limit (ulimit -Sn) below the hard one makes room for them");
    return copy >= 0;
}

static int without_event(const struct perf_event_attr *attributes) {
    if (attributes->type != PERF_TYPE_SOFTWARE) return 0;
    if (attributes->config == PERF_COUNT_SW_TASK_CLOCK) return CPU_TIME;
    if (attributes->config == PERF_COUNT_SW_PAGE_FAULTS_MIN) return MINOR_FAULTS;
    return attributes->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ ? MAJOR_FAULTS : 0;
}

static int open_event(struct perf_event *event, struct perf_event_attr *attributes, int leader) {
    event->descriptor = without_event(attributes);
    if (event->descriptor) return 1;
    event->descriptor = (int)syscall(SYS_perf_event_open, attributes, 0, -1, leader, PERF_FLAG_FD_CLOEXEC);
    if (event->descriptor >= 0)
        return ioctl(event->descriptor, PERF_EVENT_IOC_ID, &event->id) == 0 && move_descriptor(event);
    if (errno == EACCES || errno == EPERM || errno == ENOSYS)
        tt_note("perf_event_open is not permitted (see kernel.perf_event_paranoid), so its counters are missing");
    return 0;
}

void tt_open_events(struct thread *thread) {
    if (getpid() == syscall(SYS_gettid)) lock = 0; /* A fork may have inherited it. */
    /* Counting in the kernel would need privileges. */
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    const char *rest = tt_settings.counters ? tt_settings.counters : "";
    int leader = -1;
    while (thread->event_count < MOST_PERF_EVENTS) {
        struct perf_event event = {0};
        int joins;
        int length;
        const char *format = " %d:%u:%llu:%d%n";
        if (sscanf(rest, format, &event.counter, &attributes.type, &attributes.config, &joins, &length) != 4) break;
        rest += length;
        int is_open = open_event(&event, &attributes, joins ? leader : -1);
        if (!joins) leader = is_open && event.descriptor >= 0 ? event.descriptor : -1;
        if (!is_open) continue;
        thread->events[thread->event_count++] = event;
        thread->counters |= 1u << event.counter;
    }
    thread->header->counters = thread->counters;
}

/* The program may have closed the descriptor, and opened a file of its own under that number. */
static int is_still_ours(const struct perf_event *event) {
    uint64_t id;
    return event->descriptor >= 0 && ioctl(event->descriptor, PERF_EVENT_IOC_ID, &id) == 0 && id == event->id;
}

void tt_close_events(struct thread *thread) {
    for (const struct perf_event *event = thread->events; event < thread->events + thread->event_count; event++) {
        if (is_still_ours(event)) syscall(SYS_close, event->descriptor);
        __atomic_sub_fetch(&borrowed, (rlim_t)event->is_borrowed, __ATOMIC_RELAXED);
    }
    thread->event_count = 0;
}

struct reading {
    int64_t count;
    int64_t enabled_ns;
    int64_t running_ns;
};

static struct reading read_event(struct thread *thread, const struct perf_event *event) {
    const struct usage *now = &thread->usage;
    const struct usage *first = &thread->first_usage;
    int64_t cpu_ns = now->cpu_ns - first->cpu_ns;
    int64_t major_faults = now->major_faults - first->major_faults;
    if (event->descriptor == CPU_TIME) return (struct reading){cpu_ns, cpu_ns, cpu_ns};
    if (event->descriptor == MAJOR_FAULTS) return (struct reading){major_faults, cpu_ns, cpu_ns};
    if (event->descriptor == MINOR_FAULTS)
        return (struct reading){now->page_faults - first->page_faults - major_faults, cpu_ns, cpu_ns};
    struct reading reading = {0, 0, 0};
    if (is_still_ours(event)) tt_own_read(thread, event->descriptor, &reading, sizeof reading);
    return reading;
}

/* An event runs only while the thread is on its own kind of core, so a counter is the sum of its events. */
void tt_write_events(struct thread *thread) {
    struct reading sums[MOST_COUNTERS] = {{0, 0, 0}};
    for (const struct perf_event *event = thread->events; event < thread->events + thread->event_count; event++) {
        struct reading reading = read_event(thread, event);
        struct reading *sum = &sums[event->counter];
        sum->count += reading.count;
        sum->running_ns += reading.running_ns;
        if (reading.enabled_ns > sum->enabled_ns) sum->enabled_ns = reading.enabled_ns;
    }
    for (int counter = 0; counter < MOST_COUNTERS; counter++) {
        if (!((thread->counters >> counter) & 1)) continue;
        tt_data(thread, sums[counter].count);
        tt_data(thread, sums[counter].enabled_ns);
        tt_data(thread, sums[counter].running_ns);
    }
}
