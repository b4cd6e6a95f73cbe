/* What unwinding.c, showing.c and python.c share.
 * To "show" a stack is to make it the SAMPLED frames on top of the thread's own stack. */
#ifndef TRACETUNE_STACKS_H
#define TRACETUNE_STACKS_H

#include "runtime.h"

enum { DEEPEST = 256, SITE_DEPTH = 48, SITES = 2048 };
#define NO_SP UINTPTR_MAX /* A site with this `sp` matches no call. */

/* A frame as the trace has it. Its address tells the reader which inlined functions it is in. */
struct place {
    uintptr_t address;
    uint32_t id;
};

/* What tells one call from another. */
struct call {
    uintptr_t caller;
    uintptr_t sp;
    uintptr_t context; /* The rest of what its stack depends on: the latest exact call, and Python's frames. */
};

/* A place that makes an exact call, with the stack of its latest. Unwinding is slow, so a later call takes the same
 * stack if it finds the same return addresses in the same slots. */
struct call_site {
    struct call call;
    uint32_t slot_count;
    uint32_t depth;
    uint32_t successor_depth;
    uint32_t has_successor;
    uintptr_t slots[SITE_DEPTH];
    uintptr_t returns[SITE_DEPTH];
    struct place places[SITE_DEPTH];
    struct place successor[SITE_DEPTH]; /* The stack of the latest sample that followed a call from here. */
};

struct python_frame {
    const char *code;
    uintptr_t address;
    uintptr_t anchor; /* A place on the real stack, within the native frame that interprets it. */
};

void tt_show(struct thread *, const struct place *places, uint32_t count);
void *tt_unwind_callers(struct thread *, uintptr_t call);

uint32_t tt_python_frames(struct python_frame *frames, uint32_t most);
uint32_t tt_python_id(struct thread *, const struct python_frame *);
void *tt_python_fingerprint(struct thread *, uintptr_t unused);
int tt_is_interpreter(uintptr_t address);

static inline int tt_is_python_address(uintptr_t address) {
    return address >> PYTHON_ADDRESS_BIT == 1;
}

static inline int tt_slots_hold(const uintptr_t *slots, const uintptr_t *returns, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        if (*(const uintptr_t *)slots[i] != returns[i]) return 0;
    return 1;
}

#endif
