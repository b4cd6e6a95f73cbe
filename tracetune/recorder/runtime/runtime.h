/* What the parts of the run-time share. docs/recording.md describes the files that it writes. */
#ifndef TRACETUNE_RUNTIME_H
#define TRACETUNE_RUNTIME_H

#include <dlfcn.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define EXPORT __attribute__((visibility("default")))
#define CALLER ((uintptr_t)__builtin_return_address(0))
/* Where the running function's return address lies. */
#define HERE ((uintptr_t)__builtin_dwarf_cfa() - 8)

/* The next definition of a function that we stand in for. */
#define REAL(name) \
    ({ static __typeof__(name) *next; if (!next) next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name); next; })

/* A word has its record in the top 6 bits. DATA and SKIP have 58 bits of payload; the others have a value of 26
 * bits and the ticks since the word before. readers/recording/words.py has the same lists. */
enum record {
    DATA, SKIP, ENTER, LEAVE, PUSH, DEFINE, SAMPLE, READING, THROTTLED, TRANSFER, END,
    FORK, JOIN, TEAM_BEGIN, TEAM_END, TASK, ACQUIRE, RELEASE,
    COMMUNICATOR, MEMBERS, SEND, RECEIVE, COLLECTIVE, POST, PREPARE, START, COMPLETE,
};
enum subject {
    FUNCTION, OWN_REGION, MPI_CALL, IO_CALL, THREAD_CALL, LOCK_CALL, FILE_NAME,
    PARALLEL, IMPLICIT_BARRIER, BARRIER, CRITICAL, CRITICAL_BODY, TASK_BODY, TASKWAIT,
};
enum { FLUSH_ID, OVERFLOW_ID, FIRST_ID, NO_ID = (1 << 26) - 1 };

enum layer { EXACT, SAMPLED, LIBRARY, BODY, MARKED };
struct frame {
    uintptr_t sp; /* it is dead once the stack has risen to here */
    struct known *known;
    uint64_t began;
    uint32_t id;
    uint16_t layer;
    uint16_t outer; /* of a MARKED frame: the sampled callers that lie below it */
};

struct known {
    uintptr_t key;
    uint64_t ticks;
    uint32_t id, calls;
    uint32_t is_ignored;
};

/* The first page of a thread's file. Words before `flushed` follow the buffer in the file; the rest are in it. */
struct log {
    uint64_t total, flushed, capacity, began, is_lost, counters;
    char name[32];
};

/* A process's file. */
struct process {
    uint64_t version, pid, is_forked, is_exact, sampling_hz, clocks[2][2]; /* first and latest (ticks, nanoseconds) */
    int64_t rank, ranks, offsets[2][2];                                    /* (nanoseconds, rank 0's lead then) */
    char name[64], host[64], clock[128], notes[512];
};

enum { MOST_FRAMES = 1 << 16, KNOWN_SLOTS = 1 << 16, MOST_COUNTERS = 16, MOST_TASKS = 256 };
struct thread {
    uint64_t *next, *limit, last, next_reading;
    volatile int is_busy; /* a signal that arrives meanwhile must not record */
    uint32_t depth, ids;
    int is_pooled; /* outside a parallel region it belongs to the OpenMP run-time */
    struct log *log;
    uint64_t *buffer;
    struct site *sites, *last_site;
    uintptr_t parallel_at;
    int sampler, has_timer, tasks, counters[MOST_COUNTERS];
    uint64_t counter_ids[MOST_COUNTERS], resident, resident_at;
    timer_t timer;
    void *resumed[MOST_TASKS];
    char path[4096];
    struct frame frames[MOST_FRAMES];
    struct known known[KNOWN_SLOTS];
};

struct settings {
    const char *folder, *include, *exclude, *counters;
    uint64_t buffer_words, reading_ticks, throttle_ticks, sampling_hz;
    int has_tsc, uses_ompt;
};

extern EXPORT __thread struct thread *tt_self __attribute__((tls_model("initial-exec")));
extern EXPORT struct process *tt_process;
extern EXPORT struct settings tt_settings;

EXPORT uint64_t tt_nanoseconds(void);
EXPORT void tt_flush(struct thread *);
void tt_note(const char *);
void tt_note_clocks(void);
void tt_note_address(uintptr_t);
int tt_open_log(struct thread *, int number);
void tt_trim_log(struct thread *);
void tt_start_thread(int is_pooled);
void tt_end_thread(void *);
void *tt_pages(size_t);
int tt_high_descriptor(long);

void tt_start_counters(struct thread *);
void tt_stop_counters(struct thread *);
void tt_read_counters(struct thread *);

void tt_take_signal(void (*)(int, siginfo_t *, void *));
int tt_passed_on(siginfo_t *, void *context);
void tt_guard_faults(void);
int tt_is_guarded(int number);
int tt_set_fault_action(int number, const struct sigaction *, struct sigaction *before);
void tt_unblock_faults(void);
int tt_survives(void (*work)(void *), void *);
void tt_prepare_sampling(void);
void tt_start_sampling(struct thread *);
void tt_stop_sampling(struct thread *);
int tt_is_openmp(uintptr_t);
int tt_is_ours(uintptr_t);
uint32_t tt_show_callers(struct thread *, uintptr_t caller, uintptr_t sp);
void tt_show_successor(struct thread *, struct site *);
struct site *tt_site_of_body(struct thread *, uintptr_t);

struct known *tt_known(struct thread *, enum subject, uintptr_t key, const char *text);
int tt_is_filtered(uintptr_t function);
void tt_push(struct thread *, enum layer, uint32_t id, uintptr_t sp, uint64_t now);
void tt_pop_to(struct thread *, uint32_t depth, uint64_t now);
void tt_pop_layer(struct thread *, enum layer, uint64_t now);

/* Around a library call. The first returns null if the call is not to be recorded; both leave errno alone. */
EXPORT struct thread *tt_call(enum subject, uintptr_t key, const char *name, uintptr_t caller, uintptr_t sp);
EXPORT void tt_return(struct thread *);
#define CALL(subject, name) tt_call(subject, (uintptr_t)(name), name, CALLER, HERE)

static inline uint64_t tt_now(void) {
#ifdef __x86_64__
    if (tt_settings.has_tsc) return __builtin_ia32_rdtsc();
#endif
    return tt_nanoseconds();
}

static inline struct thread *tt_hold(void) {
    struct thread *t = tt_self;
    if (!t || t->is_busy) return NULL;
    t->is_busy = 1;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return t;
}

static inline void tt_release(struct thread *t) {
    t->log->total = t->log->flushed + (uint64_t)(t->next - t->buffer);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    t->is_busy = 0;
}

static inline void tt_data(struct thread *t, int64_t value) { *t->next++ = (uint64_t)value << 6 >> 6; }

static inline void tt_put(struct thread *t, enum record record, uint32_t value, uint64_t now) {
    uint64_t ticks = now > t->last ? now - t->last : 0;
    t->last += ticks;
    if (ticks >> 32) {
        *t->next++ = (uint64_t)SKIP << 58 | ticks;
        ticks = 0;
    }
    *t->next++ = (uint64_t)record << 58 | (uint64_t)(value & NO_ID) << 32 | ticks;
}

/* Leaves room for the longest record's data. A time of 0 is that of the record before. */
static inline void tt_record(struct thread *t, enum record record, uint32_t value, uint64_t now) {
    if (t->next > t->limit) tt_flush(t);
    tt_put(t, record, value, now);
}

/* One whole record of a thread that is not held. */
#define RECORD(record, value, now, ...) \
    do { \
        struct thread *held = tt_hold(); \
        if (!held) break; \
        const int64_t data[] = {0, __VA_ARGS__}; \
        tt_record(held, record, value, now); \
        for (size_t each = 1; each < sizeof data / sizeof *data; each++) tt_data(held, data[each]); \
        tt_release(held); \
    } while (0)

static inline int tt_in_library(const struct thread *t) {
    return t->depth ? t->frames[t->depth - 1].layer == LIBRARY : t->is_pooled;
}

/* For a frame that has no place on the stack, and so lives at most as long as the one below it. */
static inline uintptr_t tt_enclosing(const struct thread *t) { return t->depth ? t->frames[t->depth - 1].sp : UINTPTR_MAX; }

#endif
