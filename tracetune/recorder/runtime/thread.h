/* What the run-time keeps for each thread. */
#ifndef TRACETUNE_THREAD_H
#define TRACETUNE_THREAD_H

#include <stdint.h>
#include <time.h>

#include "format.h"

enum { MOST_FRAMES = 1 << 16, ID_SLOTS = 1 << 16, MOST_COUNTERS = 16, MOST_TASKS = 256 };
enum { TALLIES = 1024, MOST_PERF_EVENTS = 48, LONGEST_RECORD_WORDS = 256, SCRATCH_WORDS = 1024 };

/* How a frame came to be on the stack. */
enum layer {
    EXACT,     /* A probe, or the hook of an instrumented function. */
    SAMPLED,   /* Unwinding. */
    LIBRARY,   /* A wrapper. Nothing is recorded inside it. */
    BODY,      /* The body of an OpenMP parallel region or task. */
    MARKED,    /* A region of the user's, or the body of a critical section. */
    CONSTRUCT, /* An OpenMP loop, or a block that only one thread of the team runs. */
};

/* The OpenMP records that go with a frame. A pause has to end and repeat them. */
enum threading { NO_THREADING, FORKS_TEAM, RUNS_IN_TEAM, RUNS_TASK };

struct frame {
    uintptr_t sp; /* The frame has ended once the real stack has risen to here. */
    union {
        struct id_entry *entry; /* Of an EXACT frame. */
        uintptr_t address;      /* Of a SAMPLED frame: the instruction that it is at. */
        uint64_t number;        /* With `threading`: that of its team or task. */
    };
    struct call_site *site; /* Of an EXACT or LIBRARY frame: where it was called from. */
    uint64_t began;
    uint32_t id;
    uint8_t layer;
    uint8_t is_unnamed_wait; /* Of a LIBRARY frame: it has no region, but the thread may block in it. */
    uint8_t threading;
    /* Of a MARKED or CONSTRUCT frame: how many of a sample's outermost functions already lie below it. */
    uint16_t callers_below;
};

/* A slot of a thread's hash table, which gives ids to functions, regions and files. It is free while `id` is 0. */
struct id_entry {
    uintptr_t key;
    uint64_t ticks; /* Of the latest `calls`, for throttling. */
    uint32_t id;
    uint32_t calls;
    uint32_t is_ignored; /* Filtered out or throttled. */
    uint32_t size;       /* Of the code of a function that has a probe, and otherwise 0. */
};

enum descriptor_kind { UNRECORDED, REGULAR_FILE, CHANNEL /* A pipe, socket or terminal. */, NONBLOCKING_CHANNEL };

/* A place that makes small calls on one descriptor or stream, and the latest of them that was recorded. */
struct tally {
    uintptr_t caller;
    uintptr_t object;
    uint64_t calls;
    uint64_t fruitless_calls; /* In a row. */
    uint64_t unbuffered_calls; /* In a row, of formatted output that the stream's buffer did not take. */
    const char *name;   /* Of the recorded call, or null if nothing can be merged into it. */
    uint64_t *leave;    /* Its LEAVE in the buffer, as long as `burst` is the thread's. */
    uint64_t burst;
    uint64_t *transfer; /* The counts of its TRANSFER, as long as `flushes` is the thread's. */
    uint64_t flushes;
    enum descriptor_kind kind;
    uint32_t closings;
    uint64_t examined_until;
    uintptr_t file_key;
};

/* The kernel's running totals for a thread, at one moment. */
struct usage {
    uint64_t ticks;
    int64_t wall_ns;
    int64_t cpu_ns;
    int64_t system_ns;
    int64_t queued_ns; /* May be UNKNOWN. */
    int64_t switches;
    int64_t voluntary_switches;
    int64_t page_faults;
    int64_t major_faults;
};

/* One of perf's events. A processor with several kinds of core needs one on each kind for the same counter. */
struct perf_event {
    int counter;
    int descriptor;
    int is_borrowed; /* From those that the program may open. */
    uint64_t id;
};

/* System calls that read and write. */
struct io_counts {
    int64_t reads;
    int64_t writes;
    int64_t bytes_read;
    int64_t bytes_written;
};

/* The fields of a thread that say where its records go. A pause exchanges them for scratch ones. */
struct log {
    struct thread_header *header;
    uint64_t *buffer;
    uint64_t *next;
    uint64_t *limit;
    uint64_t last_ticks;
};

struct thread {
    uint64_t *next;        /* The buffer's first free word. */
    uint64_t *limit;       /* Beyond this, the longest record might not fit. */
    uint64_t last_ticks;   /* Of the latest record. */
    uint64_t next_reading; /* The ticks at which the counters are due. */
    volatile uintptr_t is_held; /* 0, or the place on the stack of the function that holds it. */
    uint32_t switches; /* The value of tt_switches that it has followed. */
    uint32_t depth;
    uint32_t next_id;
    int is_pooled; /* Outside a parallel region, it belongs to the OpenMP run-time. */
    struct thread_header *header;
    uint64_t *buffer;

    int is_paused;
    int has_recorded;
    int has_kept_records; /* That others may need, during a pause. */
    struct log other_log;

    struct unwinding *unwinding;
    struct call_site *sites;
    struct call_site *last_site; /* Of the latest library call, until a sample has followed it. */
    uintptr_t parallel_address;  /* Of the latest parallel region. */
    uintptr_t ordered_address;   /* Of the latest ordered block in the open loop, or 0. */
    void *sampling_page; /* It keeps perf's timer alive, without a descriptor. */
    int has_tried_perf_timer;
    int has_perf_timer;
    int has_timer;
    int was_tick_in_kernel;
    int64_t cpu_at_signal_ns;
    int64_t cpu_at_tick_ns;
    int64_t tick_user_ns; /* What the kernel's ticks had charged at the timer's latest signal. */
    int64_t tick_system_ns;
    int64_t unsampled_faults;
    int task_depth;

    uint64_t flushes;
    uint64_t burst;          /* The number of the latest. */
    uint64_t *burst_end;     /* If `next` has moved on from here, that burst is over. */
    uint64_t burst_returned; /* When its latest call did. */
    volatile int skips_samples; /* During a call that is timed, but is not on our stack. */

    struct usage usage; /* At the latest reading. */
    int64_t blocked_ns;
    int64_t descheduled_ns;
    int64_t shortfall_ns;
    uint64_t blocked_until;  /* The end of blocked time that is yet to be shown, or 0. */
    uint64_t left_library;   /* When it last did. */
    struct io_counts io;     /* The program's, as last read. */
    struct io_counts own_io; /* The run-time's. */
    int64_t system_ns_at_io;

    uint64_t counters; /* As in the header. */
    struct usage first_usage;
    struct perf_event events[MOST_PERF_EVENTS];
    int event_count;
    uint64_t resident_bytes;
    uint64_t next_resident_reading;

    timer_t timer;
    void *suspended_tasks[MOST_TASKS];
    char path[4096];
    struct thread_header scratch_header;
    uint64_t scratch[SCRATCH_WORDS];
    struct tally tallies[TALLIES];
    struct frame frames[MOST_FRAMES];
    struct id_entry ids[ID_SLOTS];
};

#endif
