/* A thread's stack of open regions, and the ids of what is on it. */
#include "runtime.h"

#include <string.h>

enum { LONGEST_TEXT = 200 * TEXT_BYTES_PER_WORD, MOST_IDS = ID_SLOTS / 8 * 7, SUBJECT_SHIFT = 58 };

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
    tt_record(thread, DEFINE, id, AS_BEFORE);
    tt_data(thread, subject);
    tt_data(thread, text ? 0 : (int64_t)key);
    if (text) write_text(thread, text);
}

/* Returns the entry with a thing's id, and defines that at first sight.
 * `key` is a code address or, with `text`, any number that stands for that text. */
struct id_entry *tt_identify(struct thread *thread, enum subject subject, uintptr_t key, const char *text) {
    static struct id_entry overflow = {.id = OVERFLOW_ID};
    /* FUNCTION is 0, so hooks.c can look a function up by its bare address. */
    uintptr_t table_key = key ^ ((uintptr_t)subject << SUBJECT_SHIFT);
    struct id_entry *entry = tt_slot_of(thread, table_key);
    if (entry->id) return entry;
    if (thread->next_id > MOST_IDS) return &overflow;

    entry->key = table_key;
    entry->id = thread->next_id++;
    write_definition(thread, entry->id, subject, key, text);
    entry->is_ignored = subject == FUNCTION && tt_process->is_exact && tt_is_filtered(key);
    return entry;
}

void tt_push(struct thread *thread, enum layer layer, uint32_t id, uintptr_t sp, uint64_t now) {
    if (thread->depth == MOST_FRAMES) return;
    thread->frames[thread->depth++] = (struct frame){.sp = sp, .began = now, .id = id, .layer = (uint16_t)layer};
    if (id != NO_ID) tt_record(thread, layer == SAMPLED ? PUSH : ENTER, id, now);
}

void tt_pop_to(struct thread *thread, uint32_t depth, uint64_t now) {
    while (thread->depth > depth) {
        uint32_t id = tt_top(thread)->id;
        thread->depth--;
        if (id != NO_ID) tt_record(thread, LEAVE, id, now);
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
static uint64_t now_with_counters(struct thread *thread) {
    uint64_t now = tt_now();
    if (now < thread->next_reading) return now;
    tt_read_counters(thread);
    return thread->last_ticks;
}

/* Enters a library call. Returns the thread for tt_return, or null if the call is not recorded. Neither changes errno.
 * With a `key` of 0 the call gets no region, and only its callers show. An `sp` of 0 means that we know of the call
 * from a callback, and so not where its frame lies. */
struct thread *tt_call(enum subject subject, uintptr_t key, const char *name, uintptr_t caller, uintptr_t sp) {
    struct thread *thread = tt_hold();
    if (!thread) return NULL;
    while (tt_top_has_ended(thread, sp)) tt_pop_to(thread, thread->depth - 1, tt_now());
    if (tt_in_library(thread) || thread->depth == MOST_FRAMES) {
        tt_release(thread);
        return NULL;
    }

    uint64_t now = now_with_counters(thread);
    if (tt_process->sampling_hz) {
        tt_advance(thread, now);
        tt_show_callers(thread, caller, sp);
    }
    uint32_t id = key ? tt_identify(thread, subject, key, name)->id : NO_ID;
    tt_push(thread, LIBRARY, id, sp ? sp : tt_enclosing_sp(thread), now);
    tt_top(thread)->site = thread->last_site;
    tt_release(thread);
    return thread;
}

void tt_return(struct thread *thread) {
    if (!thread || thread != tt_self || !tt_hold()) return; /* After a fork inside the call, it is the parent's. */
    uint64_t now = now_with_counters(thread);
    uint32_t depth = depth_of_layer(thread, LIBRARY);
    if (depth) {
        const struct frame *call = &thread->frames[depth - 1];
        struct call_site *site = call->site;
        if (call->id == NO_ID) tt_advance(thread, now); /* No LEAVE will do it. */
        tt_pop_to(thread, depth - 1, now);
        if (tt_process->sampling_hz) tt_show_successor(thread, site);
    }
    tt_release(thread);
}

/* FNV-1a. A region's name may be built at run time, so its address is no key. */
static uintptr_t hash_of(const char *text) {
    uintptr_t hash = 14695981039346656037u;
    for (; *text; text++) hash = (hash ^ (unsigned char)*text) * 1099511628211u;
    return hash;
}

/* tracetune.h calls this to begin a region of the user's, or with a null name to end the latest. */
EXPORT void tracetune_region(const char *name) {
    struct thread *thread = tt_hold();
    if (!thread) return;
    uint64_t now = now_with_counters(thread);
    if (name) {
        tt_advance(thread, now);
        uint32_t callers = tt_process->sampling_hz ? tt_show_callers(thread, CALLER, HERE) : 0;
        uint32_t id = tt_identify(thread, OWN_REGION, hash_of(name), name)->id;
        tt_push(thread, MARKED, id, tt_enclosing_sp(thread), now);
        tt_top(thread)->callers_below = (uint16_t)callers;
    } else {
        tt_pop_layer(thread, MARKED, now);
    }
    thread->last_site = NULL;
    tt_release(thread);
}
