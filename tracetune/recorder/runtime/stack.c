/* The stack of open regions, and the ids of what is on it. */
#include "runtime.h"

#include <string.h>

enum { LONGEST_TEXT = 7 * 200 };

static void define(struct thread *t, struct known *known, enum subject subject, uintptr_t address, const char *text) {
    known->id = t->ids++;
    if (!text) tt_note_address(address);
    tt_record(t, DEFINE, known->id, 0);
    tt_data(t, subject);
    tt_data(t, text ? 0 : (int64_t)address);
    for (size_t at = 0, length = text ? strnlen(text, LONGEST_TEXT) : 0; at < length; at += 7) {
        int64_t letters = 0;
        for (size_t each = 0; each < 7 && at + each < length; each++) letters |= (int64_t)(unsigned char)text[at + each] << 8 * each;
        tt_data(t, letters);
    }
}

/* `key` is a code address, or with `text` anything that stands for that text. */
struct known *tt_known(struct thread *t, enum subject subject, uintptr_t key, const char *text) {
    static struct known overflow = {.id = OVERFLOW_ID};
    uintptr_t whole = key ^ (uintptr_t)subject << 58;
    struct known *known = &t->known[whole * 0x9E3779B97F4A7C15 >> 48];
    while (known->id && known->key != whole) known = known + 1 == t->known + KNOWN_SLOTS ? t->known : known + 1;
    if (known->id) return known;
    if (t->ids > KNOWN_SLOTS / 8 * 7) return &overflow;
    known->key = whole;
    define(t, known, subject, key, text);
    known->is_ignored = subject == FUNCTION && tt_process->is_exact && tt_is_filtered(key);
    return known;
}

void tt_push(struct thread *t, enum layer layer, uint32_t id, uintptr_t sp, uint64_t now) {
    if (t->depth == MOST_FRAMES) return;
    t->frames[t->depth++] = (struct frame){sp, NULL, now, id, (uint16_t)layer, 0};
    if (id != NO_ID) tt_record(t, layer == SAMPLED ? PUSH : ENTER, id, now);
}

void tt_pop_to(struct thread *t, uint32_t depth, uint64_t now) {
    while (t->depth > depth) {
        uint32_t id = t->frames[--t->depth].id;
        if (id != NO_ID) tt_record(t, LEAVE, id, now);
    }
}

void tt_pop_layer(struct thread *t, enum layer layer, uint64_t now) {
    uint32_t depth = t->depth;
    while (depth && t->frames[depth - 1].layer != layer) depth--;
    if (depth) tt_pop_to(t, depth - 1, now);
}

static uint64_t now_with_counters(struct thread *t) {
    uint64_t now = tt_now();
    if (now < t->next_reading) return now;
    tt_read_counters(t);
    return t->last;
}

/* Without `sp`, the call is known only from a callback. */
struct thread *tt_call(enum subject subject, uintptr_t key, const char *name, uintptr_t caller, uintptr_t sp) {
    struct thread *t = tt_hold();
    if (!t) return NULL;
    while (t->depth && t->frames[t->depth - 1].sp <= sp) tt_pop_to(t, t->depth - 1, tt_now()); /* left by longjmp */
    if (tt_in_library(t) || t->depth == MOST_FRAMES) {
        tt_release(t);
        return NULL;
    }
    uint64_t now = now_with_counters(t);
    if (tt_process->sampling_hz) {
        tt_record(t, SKIP, 0, now); /* only moves the time on */
        tt_show_callers(t, caller, sp);
    }
    struct site *site = t->last_site;
    tt_push(t, LIBRARY, key ? tt_known(t, subject, key, name)->id : NO_ID, sp ? sp : tt_enclosing(t), now);
    t->frames[t->depth - 1].known = (struct known *)site;
    tt_release(t);
    return t;
}

void tt_return(struct thread *t) {
    if (!t || t != tt_self || !tt_hold()) return;
    uint64_t now = now_with_counters(t);
    uint32_t depth = t->depth;
    while (depth && t->frames[depth - 1].layer != LIBRARY) depth--;
    if (depth) {
        struct site *site = (struct site *)t->frames[depth - 1].known;
        if (t->frames[depth - 1].id == NO_ID) tt_record(t, SKIP, 0, now);
        tt_pop_to(t, depth - 1, now);
        if (tt_process->sampling_hz) tt_show_successor(t, site);
    }
    tt_release(t);
}

EXPORT void tracetune_region(const char *name) {
    struct thread *t = tt_hold();
    if (!t) return;
    uint64_t now = now_with_counters(t);
    if (name) {
        uintptr_t hash = 14695981039346656037u;
        for (const char *c = name; *c; c++) hash = (hash ^ (unsigned char)*c) * 1099511628211u;
        tt_record(t, SKIP, 0, now);
        uint32_t outer = tt_process->sampling_hz ? tt_show_callers(t, CALLER, HERE) : 0;
        tt_push(t, MARKED, tt_known(t, OWN_REGION, hash, name)->id, tt_enclosing(t), now);
        t->frames[t->depth - 1].outer = (uint16_t)outer;
    } else {
        tt_pop_layer(t, MARKED, now);
    }
    t->last_site = NULL;
    tt_release(t);
}
