/* Calls that a program may make millions of times: small reads and writes, and the polls of busy waiting. */
#ifndef TRACETUNE_BURSTS_H
#define TRACETUNE_BURSTS_H

#include "runtime.h"

/* One call on its way through a wrapper. */
struct small_call {
    enum subject subject;
    const char *name;
    uintptr_t caller;
    uintptr_t sp;
    struct tally *tally;
    struct thread *thread; /* Null if the call is not recorded. */
    uint64_t began;
    int has_returned; /* It is recorded only afterwards. */
    int is_deferred;  /* Nothing has been written yet, in the hope that the call can be merged. */
};

/* Returns the running thread, or null if a call that it makes now is not the program's own. */
static inline struct thread *tt_calling_thread(void) {
    struct thread *thread = tt_self;
    return thread && !thread->is_held && !tt_in_library(thread) ? thread : NULL;
}

/* The tallies are a cache, so this one may still be that of another place. */
static inline struct tally *tt_tally_slot(struct thread *thread, uintptr_t caller, uintptr_t object) {
    return &thread->tallies[(((caller ^ (object << 24)) * FIBONACCI_HASH) >> 40) % TALLIES];
}

struct tally *tt_tally(struct thread *, uintptr_t caller, uintptr_t object);
void tt_begin_small_call(struct small_call *, struct thread *, int may_merge);
int tt_merge_small_call(struct small_call *);
void tt_end_small_call(struct small_call *);

void tt_begin_spin(struct small_call *, const char *name, uintptr_t caller, uintptr_t sp);
void tt_end_spin(struct small_call *);

#endif
