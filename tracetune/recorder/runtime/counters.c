/* The readings of a thread's counters. */
#include "runtime.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The resident size is slow to read, so only one reading in so many renews it. */
enum { READINGS_PER_RESIDENT = 10 };
/* So are the counts of system calls, which a thread that stays out of the kernel hardly changes. */
enum { SYSTEM_NS_PER_IO_COUNT = 2000000 };

void tt_start_counters(struct thread *thread) {
    tt_open_events(thread);
    thread->io = (struct io_counts){UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN};
    tt_renew_io_counts(thread);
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
    tt_write_events(thread);
    tt_check_sampling(thread);
    thread->next_reading = tt_now() + tt_settings.reading_ticks;
}

void tt_read_counters(struct thread *thread) {
    int saved_errno = errno;
    tt_check_schedule(thread);
    tt_measure_usage(thread);
    tt_write_reading(thread);
    errno = saved_errno;
}
