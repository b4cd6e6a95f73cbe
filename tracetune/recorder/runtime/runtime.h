/* What the parts of the run-time share.
 *
 * Each thread keeps a stack of its open regions, and writes records into a buffer of its own. Both may be touched only
 * between tt_hold and tt_release, which keep a signal handler from recording in the middle of a record.
 */
#ifndef TRACETUNE_RUNTIME_H
#define TRACETUNE_RUNTIME_H

#include <dlfcn.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "thread.h"

#define EXPORT __attribute__((visibility("default")))
#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* The running function's return address, and the place on the stack where that lies. */
#define CALLER ((uintptr_t)__builtin_return_address(0))
#define HERE ((uintptr_t)__builtin_dwarf_cfa() - 8)

/* Placed after a call, this keeps the running function's frame on the stack during it. */
#define PREVENT_TAIL_CALL() __asm__ volatile("" ::: "memory")

/* The library's own definition of a function that we stand in for. A look-up would wipe out the text that the program
 * has from dlerror, so startup.c makes them all beforehand. Only a call that comes even earlier makes its own. */
struct real_function {
    const char *name;
    void *address;
};
#define REAL(function) \
    ({ \
        static struct real_function found __attribute__((section("tt_reals"), used, aligned(8))) = {#function, NULL}; \
        if (!found.address) found.address = dlsym(RTLD_NEXT, #function); \
        (__typeof__(function) *)found.address; \
    })

/* For short stretches that are rarely contended. A mutex would come back to our own wrapper. */
#define LOCK(flag) while (__atomic_test_and_set(&(flag), __ATOMIC_ACQUIRE)) {}
#define UNLOCK(flag) __atomic_clear(&(flag), __ATOMIC_RELEASE)

#define FIBONACCI_HASH 0x9E3779B97F4A7C15 /* 2^64 divided by the golden ratio. */

enum { NS_PER_SECOND = 1000000000 };
enum { LONGEST_STEM = 3900 };
enum { AS_BEFORE = 0 }; /* In place of a time: that of the record before. */

struct settings {
    const char *folder;
    const char *include;
    const char *exclude;
    const char *counters;
    const char *planner; /* The command that plans the probes, with a word on each line. */
    uint64_t buffer_words;
    uint64_t most_bytes;
    uint64_t reading_ticks;  /* Between two readings of the counters. */
    uint64_t throttle_ticks; /* A function whose calls are shorter than this is throttled. */
    uint64_t ticks_per_us;
    uint64_t sampling_hz;
    int has_tsc;
};

/* The first two are null where nothing is recorded. Whatever is exported here, the MPI wrappers' library uses. */
extern EXPORT __thread struct thread *tt_self __attribute__((tls_model("initial-exec")));
extern EXPORT struct process *tt_process;
extern EXPORT struct settings tt_settings;
extern EXPORT volatile uint32_t tt_switches; /* How often recording was paused or resumed. It is odd in a pause. */
extern int tt_has_python;
extern char tt_stem[LONGEST_STEM]; /* The path of this process's files, without their endings. */

/* process.c */
EXPORT uint64_t tt_nanoseconds(void);
int64_t tt_clock_ns(clockid_t);
void *tt_pages(size_t size);
void tt_read_line(const char *path, char *line, size_t size);
EXPORT void tt_note(const char *text);
void tt_note_clocks(void);
int tt_start_process(void);
void tt_start_thread(int is_pooled, uintptr_t routine);
void tt_end_thread(void);
void tt_end_process(void);

/* launchers.c */
int tt_is_launcher(void);
char **tt_prepare_launch(int *count, char **arguments);

/* loading.c */
void tt_examine_modules(uintptr_t newest);
int tt_is_openmp(uintptr_t address);
int tt_is_llvm_openmp(uintptr_t address);
uintptr_t tt_some_openmp_address(void);
int tt_is_c_library(uintptr_t address);
int tt_is_ours(uintptr_t address);
void tt_claim_code(uintptr_t start, size_t size);

/* redirecting.c */
void tt_wrap_mpi(void *library);

/* patching.c */
void tt_place_probes(int has_unloaded);

/* hooks.c */
void tt_probe_entry(void);
int tt_is_return_stub(uintptr_t address);
uintptr_t tt_true_return(uintptr_t address);

/* preserving.c */
void *tt_preserving(void *(*function)(struct thread *, uintptr_t), struct thread *, uintptr_t argument);

/* pausing.c */
void tt_read_schedule(void);
void tt_start_paused(struct thread *);
void tt_check_schedule(struct thread *);
EXPORT void tt_follow_switch(struct thread *);
EXPORT int tt_begin_keeping(struct thread *);
EXPORT void tt_end_keeping(struct thread *, int was_paused);
void tt_count_bytes(int64_t bytes);
EXPORT int tt_has_stopped(void);

/* log.c */
int tt_open_log(struct thread *, int number);
void tt_close_log(struct thread *);
EXPORT void tt_flush(struct thread *);
void tt_note_address(uintptr_t address);
void tt_sync_files(int thread_count);

/* stack.c */
EXPORT struct id_entry *tt_identify(struct thread *, enum subject, uintptr_t key, const char *text);
uint32_t tt_known_id(struct thread *, enum subject, uintptr_t key);
void tt_push(struct thread *, enum layer, uint32_t id, uintptr_t sp, uint64_t now);
void tt_push_sampled(struct thread *, uint32_t id, uintptr_t address, uintptr_t caller);
void tt_write_leave(struct thread *, const struct frame *, uint64_t now);
void tt_pop_to(struct thread *, uint32_t depth, uint64_t now);
void tt_pop_layer(struct thread *, enum layer, uint64_t now);
uint64_t tt_now_with_counters(struct thread *);
EXPORT uintptr_t tt_hash_of(const char *text);
EXPORT struct thread *tt_call(enum subject, uintptr_t key, const char *name, uintptr_t caller, uintptr_t sp);
struct thread *tt_call_since(uint64_t began, enum subject, uintptr_t key, const char *name, uintptr_t caller,
                             uintptr_t sp);
uint64_t *tt_leave_call(struct thread *);
EXPORT void tt_return(struct thread *);
void tt_return_from_wait(struct thread *, uintptr_t caller);
#define CALL(subject, name) tt_call(subject, (uintptr_t)(name), name, CALLER, HERE)
/* The OpenMP run-time's own waiting belongs to its constructs. */
#define CALL_UNLESS_FROM_OPENMP(subject, name) (tt_is_openmp(CALLER) ? NULL : CALL(subject, name))

/* proc.c */
long tt_own_read(struct thread *, long file, void *data, size_t size);
int tt_read_numbers(struct thread *, const char *path, int64_t *numbers, int count);

/* usage.c */
void tt_measure_usage(struct thread *);
int tt_has_blocked(const struct thread *);
void tt_show_blocked(struct thread *);

/* perf.c */
void tt_open_events(struct thread *);
void tt_close_events(struct thread *);
void tt_write_events(struct thread *);

/* counters.c */
void tt_start_counters(struct thread *);
void tt_read_counters(struct thread *);
void tt_write_reading(struct thread *);
void tt_renew_io_counts(struct thread *);

/* sampler.c */
void tt_prepare_sampling(void);
void tt_start_sampling(struct thread *);
void tt_check_sampling(struct thread *);
void tt_stop_sampling(struct thread *);

/* unwinding.c */
void tt_prepare_unwinder(void);
void tt_open_sites(struct thread *);
void tt_close_sites(struct thread *);
uintptr_t tt_show_sample(struct thread *, uintptr_t address);
uint32_t tt_show_python_callers(struct thread *, uintptr_t caller);

/* showing.c */
uintptr_t tt_exact_sp(const struct thread *);
uint32_t tt_show_callers(struct thread *, uintptr_t caller, uintptr_t sp);
void tt_move_top(struct thread *, uintptr_t address);
int tt_data_of_callers(struct thread *, uint32_t depth);
void tt_write_callers(struct thread *, uintptr_t caller);
void tt_show_successor(struct thread *, struct call_site *);
struct call_site *tt_site_of_body(struct thread *, uintptr_t body);

/* python.c */
void tt_find_python(void *library);

/* signals.c */
void tt_take_signal(void (*handler)(int, siginfo_t *, void *));
int tt_pass_on_foreign_signal(siginfo_t *, void *context);

/* faults.c */
void tt_guard_faults(void);
int tt_is_guarded(int number);
int tt_set_fault_action(int number, const struct sigaction *action, struct sigaction *before);
void tt_unblock_faults(void);
int tt_survives(void (*work)(void *), void *data);

/* symbols.c */
void *tt_next(const char *name, uintptr_t caller, void **remembered);
int tt_is_filtered(uintptr_t function);

static inline uint64_t tt_now(void) {
#ifdef __x86_64__
    if (tt_settings.has_tsc) return __builtin_ia32_rdtsc();
#endif
    return tt_nanoseconds();
}

/* Returns the running thread, or null if it is not recorded or is held already. */
static inline struct thread *tt_hold(void) {
    struct thread *thread = tt_self;
    if (!thread || thread->is_held) return NULL;
    thread->is_held = HERE;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (__builtin_expect(thread->switches != tt_switches, 0)) tt_follow_switch(thread);
    return thread;
}

/* Only now do the new words count, so a kill never leaves half a record. */
static inline void tt_release(struct thread *thread) {
    thread->header->total = thread->header->flushed + (uint64_t)(thread->next - thread->buffer);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->is_held = 0;
}

/* Writes a record's first word. The caller has made sure that there is room. */
static inline void tt_put(struct thread *thread, enum record record, uint32_t value, uint64_t now) {
    uint64_t ticks = now > thread->last_ticks ? now - thread->last_ticks : 0;
    thread->last_ticks += ticks;
    if (ticks > UINT32_MAX) {
        *thread->next++ = ((uint64_t)SKIP << KIND_SHIFT) | ticks;
        ticks = 0;
    }
    *thread->next++ = ((uint64_t)record << KIND_SHIFT) | ((uint64_t)(value & VALUE_MASK) << VALUE_SHIFT) | ticks;
}

/* Begins a record, with room for all the fields that tt_data may add to it. */
static inline void tt_record(struct thread *thread, enum record record, uint32_t value, uint64_t now) {
    if (thread->next > thread->limit) tt_flush(thread);
    tt_put(thread, record, value, now);
}

static inline void tt_data(struct thread *thread, int64_t value) {
    *thread->next++ = (uint64_t)value & (UINT64_MAX >> KIND_BITS);
}

/* Moves the time on, for the records that follow with AS_BEFORE. */
static inline void tt_advance(struct thread *thread, uint64_t now) {
    tt_record(thread, SKIP, 0, now);
}

/* Holds the running thread, and writes one whole record with these fields. The leading 0 allows for having none. */
#define RECORD(record, value, now, ...) \
    do { \
        struct thread *held = tt_hold(); \
        if (!held) break; \
        const int64_t fields[] = {0, __VA_ARGS__}; \
        tt_record(held, record, value, now); \
        for (size_t field = 1; field < LENGTH(fields); field++) tt_data(held, fields[field]); \
        tt_release(held); \
    } while (0)

/* The stack must not be empty. */
static inline struct frame *tt_top(struct thread *thread) {
    return &thread->frames[thread->depth - 1];
}

/* Whether the top frame has ended unseen, as by a long jump, given that the real stack now reaches to `sp`. */
static inline int tt_top_has_ended(struct thread *thread, uintptr_t sp) {
    return thread->depth && tt_top(thread)->sp <= sp;
}

static inline int tt_in_library(struct thread *thread) {
    return thread->depth ? tt_top(thread)->layer == LIBRARY : thread->is_pooled;
}

/* The `sp` for a frame that has no place on the real stack, and so lives at most as long as the one below it. */
static inline uintptr_t tt_enclosing_sp(struct thread *thread) {
    return thread->depth ? tt_top(thread)->sp : UINTPTR_MAX;
}

/* Returns the key's slot in the table of ids, or the free slot where it belongs. */
static inline struct id_entry *tt_slot_of(struct thread *thread, uintptr_t key) {
    struct id_entry *slot = &thread->ids[(key * FIBONACCI_HASH) >> 48];
    while (slot->id && slot->key != key) {
        slot++;
        if (slot == thread->ids + ID_SLOTS) slot = thread->ids;
    }
    return slot;
}

#endif
