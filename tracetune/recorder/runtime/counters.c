/* Each thread's counters. TRACETUNE_COUNTERS lists perf's as TYPE:CONFIG pairs; only the reader knows their names. */
#include "runtime.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The resident size is slow to read, so only one reading in so many renews it. */
enum { READINGS_PER_RESIDENT = 10 };
/* So are the counts of system calls, which a thread that stays out of the kernel hardly changes. */
enum { SYSTEM_NS_PER_IO_COUNT = 2000000 };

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
    thread->io = (struct io_counts){UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN};
    tt_renew_io_counts(thread);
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

/* Renews what is slow to ask for, and changes slowly. */
static void read_slow_values(struct thread *thread) {
    int64_t pages[2] = {0, 0}; /* In all, and resident. */
    tt_read_numbers(thread, "/proc/self/statm", pages, LENGTH(pages));
    thread->resident_bytes = (uint64_t)(pages[1] * getpagesize());
    syscall(SYS_sched_getaffinity, 0, sizeof thread->header->cpus, thread->header->cpus);
    thread->next_resident_reading = thread->last_ticks + READINGS_PER_RESIDENT * tt_settings.reading_ticks;
    tt_note_clocks();
}

/* These counts include the calls that no wrapper sees, such as those inside fprintf. */
void tt_renew_io_counts(struct thread *thread) {
    struct io_counts own = thread->own_io; /* The file does not yet count the read of itself. */
    int64_t numbers[4];
    thread->system_ns_at_io = thread->usage.system_ns;
    if (!tt_read_numbers(thread, "/proc/thread-self/io", numbers, LENGTH(numbers))) return;
    thread->io.bytes_read = numbers[0] - own.bytes_read;
    thread->io.bytes_written = numbers[1] - own.bytes_written;
    thread->io.reads = numbers[2] - own.reads;
    thread->io.writes = numbers[3] - own.writes;
}

static void write_perf_counter(struct thread *thread, int index) {
    struct { int64_t count, enabled_ns, running_ns; } reading = {0, 0, 0};
    if (is_still_ours(thread, index))
        tt_own_read(thread, thread->counter_descriptors[index], &reading, sizeof reading);
    tt_data(thread, reading.count);
    tt_data(thread, reading.enabled_ns);
    tt_data(thread, reading.running_ns);
}

/* Records what tt_measure_usage has just found, and the other counters. */
void tt_write_reading(struct thread *thread) {
    const struct usage *usage = &thread->usage;
    tt_show_blocked(thread);
    tt_record(thread, READING, 0, usage->ticks);
    thread->burst++;
    if (thread->last_ticks >= thread->next_resident_reading) read_slow_values(thread);
    if (usage->system_ns - thread->system_ns_at_io >= SYSTEM_NS_PER_IO_COUNT) tt_renew_io_counts(thread);

    int knows_queue = usage->queued_ns != UNKNOWN;
    tt_data(thread, usage->cpu_ns);
    tt_data(thread, usage->switches);
    tt_data(thread, usage->page_faults);
    tt_data(thread, (int64_t)thread->resident_bytes);
    tt_data(thread, usage->system_ns);
    tt_data(thread, knows_queue ? thread->descheduled_ns : UNKNOWN);
    tt_data(thread, knows_queue ? thread->blocked_ns : UNKNOWN);
    tt_data(thread, thread->io.reads);
    tt_data(thread, thread->io.writes);
    tt_data(thread, thread->io.bytes_read);
    tt_data(thread, thread->io.bytes_written);
    for (int index = 0; index < MOST_COUNTERS; index++)
        if (was_opened(thread, index)) write_perf_counter(thread, index);
    tt_check_sampling(thread);
    thread->next_reading = tt_now() + tt_settings.reading_ticks;
}

void tt_read_counters(struct thread *thread) {
    int saved_errno = errno;
    tt_measure_usage(thread);
    tt_write_reading(thread);
    errno = saved_errno;
}
