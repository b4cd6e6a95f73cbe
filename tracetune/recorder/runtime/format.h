/* The layout of the raw files. readers/recording/layout.py has the same lists, describes each record's fields, and says
 * how to add to them. */
#ifndef TRACETUNE_FORMAT_H
#define TRACETUNE_FORMAT_H

#include <stdint.h>

enum { FORMAT_VERSION = 4 };

/* A thread's records are 64-bit words. A record's first word holds its kind (6 bits), a value (26 bits) and the ticks
 * since the record before (32 bits). DATA and SKIP words hold one number of 58 bits instead of the last two. */
enum { KIND_BITS = 6, KIND_SHIFT = 58, VALUE_SHIFT = 32, VALUE_MASK = (1 << 26) - 1, TEXT_BYTES_PER_WORD = 7 };

enum record {
    DATA, SKIP, ENTER, LEAVE, PUSH, DEFINE, SAMPLE, READING, THROTTLED, TRANSFER, END,
    FORK, JOIN, TEAM_BEGIN, TEAM_END, TASK, ACQUIRE, RELEASE,
    COMMUNICATOR, MEMBERS, SEND, RECEIVE, COLLECTIVE, POST, PREPARE, START, COMPLETE,
    MOVE, POP, CALLERS,
    RESUME, SKIPPED, PARTNER,
    THREAD,
};

/* What a DEFINE record gives an id to. */
enum subject {
    FUNCTION, OWN_REGION, MPI_CALL, IO_CALL, THREAD_CALL, LOCK_CALL, FILE_NAME,
    PARALLEL, IMPLICIT_BARRIER, BARRIER, CRITICAL, CRITICAL_BODY, TASK_BODY, TASKWAIT,
    BLOCKING_CALL, SPINNING_CALL,
    SAMPLED_FUNCTION, PYTHON_FUNCTION, OVERHEAD, LOOP, SECTIONS, SINGLE, MASTER, ORDERED, ORDERED_BODY,
};

enum { MOST_CALLERS = 8 };
enum { UNKNOWN = -1 }; /* In place of a count that the kernel does not give. */

/* What a PARTNER record says of another rank. traces/codes.py has the same list. */
enum role {
    PUT, GET, ACCUMULATE, EXPOSE, START_ACCESS, COMPLETE_ACCESS, AWAIT_ACCESS, LOCK_SHARED, LOCK_EXCLUSIVE,
    UNLOCK_WINDOW, FLUSH_WINDOW, NEIGHBOUR,
};

enum lock_kind { OPENMP_LOCK, POSIX_LOCK };
enum thread_step { CREATE_THREAD, BEGIN_THREAD, JOIN_THREAD };

enum request_kind { SEND_REQUEST, RECEIVE_REQUEST, COLLECTIVE_REQUEST };

/* The ids that need no DEFINE. A frame with NO_ID is on our stack, but is not recorded. One with HIDDEN_ID has no
 * region, and is recorded only for the functions that were inlined at its address. */
enum { FLUSH_ID, OVERFLOW_ID, FIRST_ID, HIDDEN_ID = VALUE_MASK - 1, NO_ID = VALUE_MASK };

/* In place of an address, Python code has this bit, a number for its function, and a line in the lowest bits. */
enum { PYTHON_ADDRESS_BIT = 56, PYTHON_LINE_BITS = 20 };

/* A thread's file is a page with this header, then the buffer, then the words that were flushed out of the buffer. */
enum { THREAD_HEADER_BYTES = 4096 };
struct thread_header {
    uint64_t total; /* This and the next two count words. */
    uint64_t flushed;
    uint64_t capacity;
    uint64_t began;    /* In ticks. */
    uint64_t is_lost;  /* A flush failed, so the records end with the one before it. */
    uint64_t counters; /* A bit for each of perf's counters that the thread could open. */
    uint64_t routine;  /* The function that it was started with. 0 for the first thread, and for OpenMP's. */
    uint64_t cpus[16]; /* A bit for each core that it was last allowed to run on. */
    uint64_t is_paused;
};

/* A process's file of heads has this many bytes from the start of each module, and then that start's address. */
enum { MODULE_HEAD_BYTES = 1024 };

/* One moment, by the processor's clock and by the monotonic one. */
struct moment {
    uint64_t ticks;
    uint64_t ns;
};

/* How far rank 0's clock was ahead of ours at the moment `ns`. */
struct clock_offset {
    int64_t ns;
    int64_t lead_ns;
};

/* A process's file. */
struct process {
    uint64_t version;
    uint64_t pid;
    uint64_t is_forked;
    uint64_t is_exact;
    uint64_t sampling_hz;
    struct moment first;
    struct moment latest;
    int64_t rank;
    int64_t ranks;
    struct clock_offset init;
    struct clock_offset finalize;
    char name[64];
    char host[64];
    char clock[128]; /* The same text in all processes that share a monotonic clock. */
    char notes[512]; /* Warnings for the user, one on each line. */
    uint64_t wall_ns; /* The time of day at the moment `first`. */
    uint64_t born;    /* When the kernel made the process. An exec keeps that and the pid. */
    uint64_t full_ns; /* When its files reached the limit of their size, or 0. */
    char job[128];    /* The same text in all ranks that one launcher has started. */
};

#endif
