/* Each thread's counters. TRACETUNE_COUNTERS lists perf's as TYPE:CONFIG pairs; only the reader knows their names. */
#include "runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The resident size is slow to read, so only one reading in so many renews it. */
enum { READINGS_PER_RESIDENT = 10 };

static void open_counter(struct thread *thread, int index, struct perf_event_attr *event) {
    long opened = syscall(SYS_perf_event_open, event, 0, -1, -1, 0);
    if (opened < 0 && (errno == EACCES || errno == EPERM || errno == ENOSYS))
        tt_note("perf_event_open is not permitted (see kernel.perf_event_paranoid), so its counters are missing");
    int descriptor = tt_high_descriptor(opened);
    thread->counter_descriptors[index] = descriptor;
    if (descriptor >= 0 && ioctl(descriptor, PERF_EVENT_IOC_ID, &thread->counter_ids[index]) == 0)
        thread->header->counters |= 1u << index;
}

void tt_start_counters(struct thread *thread) {
    struct perf_event_attr event = {
        .size = sizeof event,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    const char *rest = tt_settings.counters ? tt_settings.counters : "";
    for (int index = 0; index < MOST_COUNTERS; index++) {
        int length;
        if (sscanf(rest, " %u:%llu%n", &event.type, &event.config, &length) != 2) break;
        rest += length;
        open_counter(thread, index, &event);
    }
}

static int was_opened(const struct thread *thread, int index) {
    return (thread->header->counters >> index) & 1;
}

/* The program may have closed the descriptor, and opened a file of its own under that number. */
static int is_still_ours(const struct thread *thread, int index) {
    uint64_t id;
    return ioctl(thread->counter_descriptors[index], PERF_EVENT_IOC_ID, &id) == 0 && id == thread->counter_ids[index];
}

void tt_stop_counters(struct thread *thread) {
    for (int index = 0; index < MOST_COUNTERS; index++)
        if (was_opened(thread, index) && is_still_ours(thread, index))
            syscall(SYS_close, thread->counter_descriptors[index]);
}

/* Parses the second number of statm by hand, because this may run in a signal handler. */
static uint64_t resident_bytes(void) {
    char text[128] = "";
    long file = syscall(SYS_openat, AT_FDCWD, "/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    syscall(SYS_read, file, text, sizeof text - 1);
    syscall(SYS_close, file);

    const char *character = text;
    while (*character && *character != ' ') character++;
    if (*character) character++;
    uint64_t pages = 0;
    for (; *character >= '0'; character++) pages = pages * 10 + (uint64_t)(*character - '0');
    return pages * (uint64_t)getpagesize();
}

static void write_perf_counter(struct thread *thread, int index) {
    struct { int64_t count, enabled_ns, running_ns; } reading = {0, 0, 0};
    if (is_still_ours(thread, index)) syscall(SYS_read, thread->counter_descriptors[index], &reading, sizeof reading);
    tt_data(thread, reading.count);
    tt_data(thread, reading.enabled_ns);
    tt_data(thread, reading.running_ns);
}

void tt_read_counters(struct thread *thread) {
    int saved_errno = errno;
    struct rusage usage = {0};
    struct timespec cpu = {0};
    tt_record(thread, READING, 0, tt_now());
    syscall(SYS_getrusage, RUSAGE_THREAD, &usage);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    if (thread->last_ticks >= thread->next_resident_reading) {
        thread->resident_bytes = resident_bytes();
        thread->next_resident_reading = thread->last_ticks + READINGS_PER_RESIDENT * tt_settings.reading_ticks;
        tt_note_clocks();
    }

    tt_data(thread, cpu.tv_sec * NS_PER_SECOND + cpu.tv_nsec);
    tt_data(thread, usage.ru_nvcsw + usage.ru_nivcsw);
    tt_data(thread, usage.ru_minflt + usage.ru_majflt);
    tt_data(thread, (int64_t)thread->resident_bytes);
    for (int index = 0; index < MOST_COUNTERS; index++)
        if (was_opened(thread, index)) write_perf_counter(thread, index);

    thread->next_reading = tt_now() + tt_settings.reading_ticks;
    errno = saved_errno;
}
