/* Call stacks from the program's unwind tables. To "show" a stack is to make it the SAMPLED frames on top of ours. */
#include "runtime.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unwind.h>

enum { DEEPEST = 256, SITE_DEPTH = 48, SITES = 512, LONGEST_FUNCTION = 1 << 24 };
#define NO_SP UINTPTR_MAX /* A site with this `sp` matches no call. */

/* A frame as the trace has it. Its address tells the reader which inlined functions it is in. */
struct place {
    uintptr_t address;
    uint32_t id;
};

/* A place that calls a library, with the stack of its latest call. Unwinding is slow, so a later call takes the same
 * stack if it finds the same return addresses in the same slots. */
struct call_site {
    uintptr_t caller;
    uintptr_t sp;
    uintptr_t slots[SITE_DEPTH];
    uintptr_t returns[SITE_DEPTH];
    uint32_t depth;
    uint32_t successor_depth;
    uint32_t has_successor;
    struct place places[SITE_DEPTH];
    struct place successor[SITE_DEPTH]; /* The stack of the latest sample that followed a call from here. */
};

/* A stack as it is unwound, innermost first. */
struct walk {
    uintptr_t from; /* Frames are skipped up to this address. With 0, ours and the OpenMP run-time's are skipped. */
    int is_sample;
    int has_begun;
    int has_left_c_library;
    uint32_t depth;
    uintptr_t functions[DEEPEST];
    uintptr_t slots[DEEPEST];
    uintptr_t returns[DEEPEST];
};

struct range {
    uintptr_t start;
    uintptr_t size;
};
static struct range own_code;
static struct range openmp_code;
static struct range c_library_code;

static int within(struct range range, uintptr_t address) {
    return address - range.start < range.size; /* A lower address wraps around to a huge number. */
}

int tt_is_openmp(uintptr_t address) {
    return within(openmp_code, address);
}

int tt_is_ours(uintptr_t address) {
    return within(own_code, address);
}

static int examine_module(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size;
    (void)unused;
    const char *name = module->dlpi_name;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
        struct range code = {module->dlpi_addr + segment->p_vaddr, segment->p_memsz};
        if (within(code, (uintptr_t)examine_module)) own_code = code;
        if (strstr(name, "/libgomp") || strstr(name, "/libomp.") || strstr(name, "/libiomp")) openmp_code = code;
        if (strstr(name, "/libc.so") || strstr(name, "/libc-")) c_library_code = code;
    }
    return 0;
}

void tt_find_libraries(void) {
    dl_iterate_phdr(examine_module, NULL);
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *data) {
    struct walk *walk = data;
    uintptr_t address = _Unwind_GetIP(context);
    int is_runtime = within(own_code, address) || within(openmp_code, address);
    if (!walk->has_begun) {
        int is_skipped = walk->from ? address != walk->from : is_runtime;
        if (is_skipped) return _URC_NO_REASON;
    }
    walk->has_begun = 1;
    /* A wrapper that has passed a call on to the C library without recording it is left out. */
    if (walk->is_sample && !walk->has_left_c_library && within(own_code, address)) return _URC_NO_REASON;
    if (!address || is_runtime || walk->depth == DEEPEST) return _URC_END_OF_STACK;
    if (!within(c_library_code, address)) walk->has_left_c_library = 1;

    /* Without a table for this frame, the unwinder still has the start of the one before. A rounded address must do. */
    uintptr_t function = _Unwind_GetRegionStart(context);
    if (function > address || address - function > LONGEST_FUNCTION) function = address & ~(uintptr_t)255;
    walk->functions[walk->depth] = function;
    walk->slots[walk->depth] = _Unwind_GetCFA(context) - 8;
    walk->returns[walk->depth] = address;
    walk->depth++;
    return _URC_NO_REASON;
}

static void walk_up(void *walk) {
    _Unwind_Backtrace(visit_frame, walk);
}

/* The unwinder initialises itself on first use, which must not happen in a signal handler. */
void tt_prepare_unwinder(void) {
    struct walk walk = {0};
    walk_up(&walk);
}

/* `walk` may be uninitialised: clearing its arrays would take too long. */
static void unwind(struct walk *walk, uintptr_t from, int is_sample) {
    walk->from = from;
    walk->is_sample = is_sample;
    walk->has_left_c_library = 0;
    walk->has_begun = 0;
    walk->depth = 0;
    /* If a wrong table has made the unwinder fault, only the innermost function is sure. */
    if (!tt_survives(walk_up, walk) && walk->depth > 1) walk->depth = 1;
}

/* Fills `places` with the walk's frames, outermost first. */
static void identify_places(struct thread *thread, const struct walk *walk, struct place *places) {
    for (uint32_t i = 0; i < walk->depth; i++) {
        uint32_t frame = walk->depth - 1 - i;
        places[i].id = tt_identify(thread, FUNCTION, walk->functions[frame], NULL)->id;
        /* A return address may already belong to the next line, whereas the byte before it is in the call. */
        int is_interrupted = walk->is_sample && walk->returns[frame] == walk->from;
        places[i].address = is_interrupted ? walk->returns[frame] : walk->returns[frame] - 1;
    }
}

static void move_top(struct thread *thread, uintptr_t address) {
    struct frame *top = tt_top(thread);
    tt_record(thread, MOVE, top->id, AS_BEFORE);
    tt_data(thread, (int64_t)address);
    tt_data(thread, (int64_t)top->address);
    top->address = address;
}

/* Leaves and pushes only the frames in which the new stack differs from the one that is shown. */
static void show(struct thread *thread, const struct place *places, uint32_t count) {
    uint32_t kept = thread->depth;
    while (kept && thread->frames[kept - 1].layer == SAMPLED) kept--;

    uint32_t shown = 0;
    int has_moved = 0;
    if (kept && thread->frames[kept - 1].layer == MARKED) shown = thread->frames[kept - 1].callers_below;
    while (!has_moved && shown < count && kept < thread->depth && thread->frames[kept].id == places[shown].id) {
        has_moved = thread->frames[kept].address != places[shown].address;
        kept++;
        shown++;
    }
    tt_pop_to(thread, kept, AS_BEFORE);
    if (thread->blocked_until) {
        if (has_moved) move_top(thread, 0);
        tt_show_blocked(thread);
    }
    if (has_moved) move_top(thread, places[shown - 1].address);
    for (; shown < count; shown++)
        tt_push_sampled(thread, places[shown].id, places[shown].address, shown ? places[shown - 1].address : 0);
}

/* Adds the innermost addresses of the shown stack to a record, among which the reader looks for the program's own line.
 * Those in the C library cannot be that, and are left out. Returns how many there were. */
int tt_data_of_callers(struct thread *thread, uint32_t depth) {
    int written = 0;
    for (; depth && written < MOST_CALLERS; depth--) {
        const struct frame *frame = &thread->frames[depth - 1];
        if (frame->layer == BODY) break;
        if (frame->layer != SAMPLED || !frame->address || within(c_library_code, frame->address)) continue;
        tt_data(thread, (int64_t)frame->address);
        written++;
    }
    return written;
}

/* Says where the open library call came from. If no stack is shown, its return address `caller` must do. */
void tt_write_callers(struct thread *thread, uintptr_t caller) {
    if (caller && !tt_process->sampling_hz) tt_note_address(caller);
    tt_record(thread, CALLERS, 0, AS_BEFORE);
    if (!tt_data_of_callers(thread, thread->depth) && caller) tt_data(thread, (int64_t)caller - 1);
}

void tt_open_sites(struct thread *thread) {
    thread->sites = tt_pages(SITES * sizeof *thread->sites);
}

void tt_close_sites(struct thread *thread) {
    if (thread->sites) munmap(thread->sites, SITES * sizeof *thread->sites);
    thread->sites = NULL;
    thread->last_site = NULL;
}

/* The sites are a cache, so this one may still describe another call. */
static struct call_site *site_at(struct thread *thread, uintptr_t caller, uintptr_t sp) {
    if (!thread->sites) return NULL;
    uintptr_t hash = ((caller ^ (sp << 20)) * FIBONACCI_HASH) >> 40;
    return &thread->sites[hash % SITES];
}

static int slots_hold(const uintptr_t *slots, const uintptr_t *returns, uint32_t depth) {
    for (uint32_t i = 0; i < depth; i++)
        if (*(const uintptr_t *)slots[i] != returns[i]) return 0;
    return 1;
}

static void remember_call(struct call_site *site, uintptr_t caller, uintptr_t sp, const struct walk *walk,
                          const struct place *places) {
    if (site->caller != caller) site->has_successor = 0;
    site->caller = caller;
    int is_recognisable = sp && walk->depth <= SITE_DEPTH && slots_hold(walk->slots, walk->returns, walk->depth);
    if (!is_recognisable) {
        site->sp = NO_SP;
        site->depth = 0;
        return;
    }
    site->sp = sp;
    site->depth = walk->depth;
    memcpy(site->slots, walk->slots, walk->depth * sizeof *site->slots);
    memcpy(site->returns, walk->returns, walk->depth * sizeof *site->returns);
    memcpy(site->places, places, walk->depth * sizeof *places);
}

/* Not inlined, so that a call whose site is known does not pay for this large frame. */
__attribute__((noinline)) static uint32_t unwind_callers(struct thread *thread, struct call_site *site,
                                                         uintptr_t caller, uintptr_t sp) {
    struct walk walk;
    struct place places[DEEPEST];
    int saved_errno = errno;
    unwind(&walk, sp ? caller : 0, 0);
    identify_places(thread, &walk, places);
    show(thread, places, walk.depth);
    errno = saved_errno;
    if (site) remember_call(site, caller, sp, &walk, places);
    return walk.depth;
}

/* Shows the stack of a library call. Returns its depth. */
uint32_t tt_show_callers(struct thread *thread, uintptr_t caller, uintptr_t sp) {
    struct call_site *site = site_at(thread, caller, sp);
    thread->last_site = site;
    if (site && site->caller == caller && site->sp == sp && slots_hold(site->slots, site->returns, site->depth)) {
        show(thread, site->places, site->depth);
        return site->depth;
    }
    return unwind_callers(thread, site, caller, sp);
}

/* The start of an OpenMP body has a site too, which serves only to remember its successor. */
struct call_site *tt_site_of_body(struct thread *thread, uintptr_t body) {
    struct call_site *site = site_at(thread, body, 0);
    if (site && site->caller != body) {
        site->caller = body;
        site->sp = NO_SP;
        site->has_successor = 0;
    }
    return site;
}

/* Most stretches between frequent calls hold no sample. Each is given the last one that followed the same call. */
void tt_show_successor(struct thread *thread, struct call_site *site) {
    thread->last_site = site;
    if (site && site->has_successor) show(thread, site->successor, site->successor_depth);
}

static void remember_successor(struct call_site *site, const struct place *places, uint32_t depth) {
    site->has_successor = depth <= SITE_DEPTH;
    if (!site->has_successor) return;
    site->successor_depth = depth;
    memcpy(site->successor, places, depth * sizeof *places);
}

/* Shows a sample's stack from the latest record on, and returns whether it has one.
 * `address` is where the signal interrupted the thread. */
int tt_show_sample(struct thread *thread, uintptr_t address) {
    struct walk walk;
    unwind(&walk, address, 1);
    /* A stack that begins in the C library is the run-time's own doing, or the program's start and exit. */
    if (!walk.depth || within(c_library_code, walk.functions[walk.depth - 1])) return 0;

    struct place places[DEEPEST];
    identify_places(thread, &walk, places);
    show(thread, places, walk.depth);
    if (thread->last_site) remember_successor(thread->last_site, places, walk.depth);
    thread->last_site = NULL;
    return 1;
}
