/* A thread's stack of open regions, and the ids of what is on it.
 * tt_push_sampled and tt_pop_to must leave the vector registers alone; preserving.c says why. */
#include "runtime.h"

#include <string.h>

enum { LONGEST_TEXT = 200 * TEXT_BYTES_PER_WORD, MOST_IDS = ID_SLOTS / 8 * 7, SUBJECT_SHIFT = 58 };
/* From these lengths on, a wait is worth the line of its call, and a call without a region is worth a reading. */
enum { NOTABLE_WAIT_US = 50, SUSPECT_CALL_US = 200 };

static void write_text(struct thread *thread, const char *text) {
    size_t length = strnlen(text, LONGEST_TEXT);
    for (size_t start = 0; start < length; start += TEXT_BYTES_PER_WORD) {
        int64_t word = 0;
        for (size_t i = 0; i < TEXT_BYTES_PER_WORD && start + i < length; i++)
            word |= (int64_t)(unsigned char)text[start + i] << (8 * i);
        tt_data(thread, word);
    }
}

static void write_definition(struct thread *thread, uint32_t id, enum subject subject, uintptr_t key,
                             const char *text) {
    if (!text) tt_note_address(key);
    int was_paused = tt_begin_keeping(thread);
    tt_record(thread, DEFINE, id, AS_BEFORE);
    tt_data(thread, subject);
    tt_data(thread, text && subject != PYTHON_FUNCTION ? 0 : (int64_t)key);
    if (text) write_text(thread, text);
    tt_end_keeping(thread, was_paused);
}

/* FUNCTION is 0, so hooks.c can look a function up by its bare address. */
static uintptr_t table_key_of(enum subject subject, uintptr_t key) {
    return key ^ ((uintptr_t)subject << SUBJECT_SHIFT);
}

/* Returns 0 for a thing that has no id yet. */
uint32_t tt_known_id(struct thread *thread, enum subject subject, uintptr_t key) {
    return tt_slot_of(thread, table_key_of(subject, key))->id;
}

/* Returns the entry with a thing's id, and defines that at first sight.
 * `key` is a code address or, with `text`, any number that stands for that text. */
struct id_entry *tt_identify(struct thread *thread, enum subject subject, uintptr_t key, const char *text) {
    static struct id_entry overflow = {.id = OVERFLOW_ID};
    uintptr_t table_key = table_key_of(subject, key);
    struct id_entry *entry = tt_slot_of(thread, table_key);
    if (entry->id) return entry;
    if (thread->next_id > MOST_IDS) return &overflow;

    entry->key = table_key;
    entry->id = thread->next_id++;
    write_definition(thread, entry->id, subject, key, text);
    return entry;
}

void tt_push(struct thread *thread, enum layer layer, uint32_t id, uintptr_t sp, uint64_t now) {
    if (thread->depth == MOST_FRAMES) return;
    int leaves_library = tt_in_library(thread); /* As when a task runs in a barrier. */
    thread->frames[thread->depth++] = (struct frame){.sp = sp, .began = now, .id = id, .layer = (uint8_t)layer};
    if (id != NO_ID) tt_record(thread, ENTER, id, now);
    if (leaves_library) thread->left_library = thread->last_ticks;
}

/* `address` is where the function is, and `caller` where it was called from. Either is 0 if that is not known. */
void tt_push_sampled(struct thread *thread, uint32_t id, uintptr_t address, uintptr_t caller) {
    if (thread->depth == MOST_FRAMES) return;
    struct frame frame = {.sp = tt_enclosing_sp(thread), .address = address, .id = id, .layer = SAMPLED};
    thread->frames[thread->depth++] = frame;
    if (id == NO_ID) return;
    tt_record(thread, PUSH, id, AS_BEFORE);
    tt_data(thread, (int64_t)address);
    tt_data(thread, (int64_t)caller);
}

void tt_write_leave(struct thread *thread, const struct frame *frame, uint64_t now) {
    if (frame->id == NO_ID) return;
    tt_record(thread, frame->layer == SAMPLED ? POP : LEAVE, frame->id, now);
    if (frame->layer == SAMPLED) tt_data(thread, (int64_t)frame->address);
}

void tt_pop_to(struct thread *thread, uint32_t depth, uint64_t now) {
    while (thread->depth > depth) {
        const struct frame *frame = &thread->frames[--thread->depth];
        tt_write_leave(thread, frame, now);
        if (frame->layer == LIBRARY && !frame->is_unnamed_wait) thread->left_library = thread->last_ticks;
    }
}

/* Returns the depth up to and including the topmost frame of this layer, or 0 if there is none. */
static uint32_t depth_of_layer(const struct thread *thread, enum layer layer) {
    uint32_t depth = thread->depth;
    while (depth && thread->frames[depth - 1].layer != layer) depth--;
    return depth;
}

/* Leaves the topmost frame of this layer, and all above it. */
void tt_pop_layer(struct thread *thread, enum layer layer, uint64_t now) {
    uint32_t depth = depth_of_layer(thread, layer);
    if (depth) tt_pop_to(thread, depth - 1, now);
}

/* Returns the time, after reading the counters if they are due. */
uint64_t tt_now_with_counters(struct thread *thread) {
    uint64_t now = tt_now();
    if (now < thread->next_reading) return now;
    tt_read_counters(thread);
    return thread->last_ticks;
}

/* Enters a library call. Returns the thread for tt_return, or null if the call is not recorded. Neither changes errno.
 * With a `key` of 0 the call gets no region, and only its callers show. An `sp` of 0 means that we know of the call
 * from a callback, and so not where its frame lies. */
struct thread *tt_call(enum subject subject, uintptr_t key, const char *name, uintptr_t caller, uintptr_t sp) {
    return tt_call_since(0, subject, key, name, caller, sp);
}

/* Like tt_call, for a call that may have begun earlier. 0 stands for now. */
struct thread *tt_call_since(uint64_t began, enum subject subject, uintptr_t key, const char *name, uintptr_t caller,
                             uintptr_t sp) {
    struct thread *thread = tt_hold();
    if (!thread) return NULL;
    thread->skips_samples = 0; /* A long jump may have left one. */
    if (sp && tt_is_return_stub(caller)) sp--; /* After a tail call, the probed function has not ended yet. */
    while (tt_top_has_ended(thread, sp)) tt_pop_to(thread, thread->depth - 1, tt_now());
    if (tt_in_library(thread) || thread->depth == MOST_FRAMES) {
        tt_release(thread);
        return NULL;
    }

    uint64_t now = began ? began : tt_now_with_counters(thread);
    if (tt_process->sampling_hz || !key) tt_advance(thread, now);
    if (tt_process->sampling_hz) tt_show_callers(thread, caller, sp);
    uint32_t id = key ? tt_identify(thread, subject, key, name)->id : NO_ID;
    tt_push(thread, LIBRARY, id, sp ? sp : tt_enclosing_sp(thread), now);
    tt_top(thread)->site = thread->last_site;
    tt_top(thread)->is_unnamed_wait = subject == BLOCKING_CALL && !key;
    tt_release(thread);
    return thread;
}

/* Leaves the latest library call of a held thread. Returns the word of its LEAVE, or null if it has none. */
uint64_t *tt_leave_call(struct thread *thread) {
    uint64_t now = tt_now_with_counters(thread);
    uint32_t depth = depth_of_layer(thread, LIBRARY);
    if (!depth) return NULL;
    const struct frame *call = &thread->frames[depth - 1];
    struct call_site *site = call->site;
    int has_region = call->id != NO_ID;
    if (!has_region) tt_advance(thread, now); /* No LEAVE will do it. */
    tt_pop_to(thread, depth - 1, now);
    uint64_t *leave = has_region ? thread->next - 1 : NULL;
    if (tt_process->sampling_hz) tt_show_successor(thread, site);
    return leave;
}

static int hold_for_return(struct thread *thread) {
    return thread && thread == tt_self && tt_hold(); /* After a fork inside the call, it is the parent's. */
}

void tt_return(struct thread *thread) {
    if (!hold_for_return(thread)) return;
    tt_leave_call(thread);
    tt_release(thread);
}

/* Like tt_return, and says where a long wait was called from. */
void tt_return_from_wait(struct thread *thread, uintptr_t caller) {
    if (!hold_for_return(thread)) return;
    if (thread->depth) {
        const struct frame *call = tt_top(thread);
        uint64_t length = tt_now() - call->began;
        if (!call->is_unnamed_wait && length >= NOTABLE_WAIT_US * tt_settings.ticks_per_us)
            tt_write_callers(thread, caller);
        if (call->is_unnamed_wait && length >= SUSPECT_CALL_US * tt_settings.ticks_per_us) tt_read_counters(thread);
    }
    tt_leave_call(thread);
    tt_release(thread);
}

/* FNV-1a. */
uintptr_t tt_hash_of(const char *text) {
    uintptr_t hash = 14695981039346656037u;
    for (; *text; text++) hash = (hash ^ (unsigned char)*text) * 1099511628211u;
    return hash;
}

/* A null name ends the latest region. A name may be built at run time, so its address is no key. */
static void mark_region(const char *name, uintptr_t caller, uintptr_t sp, int is_from_python) {
    struct thread *thread = tt_hold();
    if (!thread) return;
    uint64_t now = tt_now_with_counters(thread);
    if (name) {
        tt_advance(thread, now);
        uint32_t callers = 0;
        if (tt_process->sampling_hz)
            callers = is_from_python ? tt_show_python_callers(thread, caller) : tt_show_callers(thread, caller, sp);
        uint32_t id = tt_identify(thread, OWN_REGION, tt_hash_of(name), name)->id;
        tt_push(thread, MARKED, id, tt_enclosing_sp(thread), now);
        tt_top(thread)->callers_below = (uint16_t)callers;
    } else {
        tt_pop_layer(thread, MARKED, now);
    }
    thread->last_site = NULL;
    tt_release(thread);
}

/* tracetune.h calls the first, and tracetune/marking.py the second. */
EXPORT void tracetune_region(const char *name) {
    mark_region(name, CALLER, HERE, 0);
}

EXPORT void tracetune_python_region(const char *name) {
    mark_region(name, CALLER, HERE, 1);
}
