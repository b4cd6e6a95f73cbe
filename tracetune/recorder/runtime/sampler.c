/* Call stacks of a program that was not instrumented, from its unwind tables.
 *
 * The timers count the thread's CPU time, so they never interrupt a sleep. SIGURG is ignored by default, so it is
 * harmless even after exec.
 */
#include "runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

enum { DEEPEST = 256, SITE_DEPTH = 48, SITES = 512 };

/* A place that calls a library. Its stack is known again by the return addresses, without unwinding. */
struct site {
    uintptr_t caller, sp, slots[SITE_DEPTH], returns[SITE_DEPTH];
    uint32_t depth, successor_depth, has_successor, ids[SITE_DEPTH], successor[SITE_DEPTH];
};

struct walk {
    uintptr_t from; /* frames are skipped up to this address; 0 skips ours and the OpenMP run-time's */
    int has_begun;
    uint32_t depth;
    uintptr_t functions[DEEPEST], slots[DEEPEST], returns[DEEPEST];
};

struct range { uintptr_t start, end; };
static struct range own_code, openmp_code, c_library;

static int within(struct range range, uintptr_t address) { return address - range.start < range.end - range.start; }
int tt_is_openmp(uintptr_t address) { return within(openmp_code, address); }
int tt_is_ours(uintptr_t address) { return within(own_code, address); }

static int find_ranges(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
        struct range code = {module->dlpi_addr + segment->p_vaddr, module->dlpi_addr + segment->p_vaddr + segment->p_memsz};
        const char *name = module->dlpi_name;
        if (within(code, (uintptr_t)find_ranges)) own_code = code;
        if (strstr(name, "/libgomp") || strstr(name, "/libomp.") || strstr(name, "/libiomp")) openmp_code = code;
        if (strstr(name, "/libc.so") || strstr(name, "/libc-")) c_library = code;
    }
    return 0;
}

static _Unwind_Reason_Code step(struct _Unwind_Context *context, void *data) {
    struct walk *walk = data;
    uintptr_t address = _Unwind_GetIP(context);
    int is_foreign = within(own_code, address) || within(openmp_code, address);
    if (!walk->has_begun && (walk->from ? address != walk->from : is_foreign)) return _URC_NO_REASON;
    if (!address || is_foreign || walk->depth == DEEPEST) return _URC_END_OF_STACK;
    walk->has_begun = 1;
    uintptr_t function = _Unwind_GetRegionStart(context);
    /* Without a table for this frame, the unwinder still has the start of the one before. */
    int is_stale = function > address || address - function > 1 << 24;
    walk->functions[walk->depth] = is_stale ? address & ~(uintptr_t)255 : function;
    walk->slots[walk->depth] = _Unwind_GetCFA(context) - 8;
    walk->returns[walk->depth++] = address;
    return _URC_NO_REASON;
}

static void walk_up(void *walk) { _Unwind_Backtrace(step, walk); }

/* After a wrong table, only the innermost function is sure. */
static void unwind(struct walk *walk) {
    if (!tt_survives(walk_up, walk)) walk->depth = walk->depth > 0;
}

static uint32_t base_of(const struct thread *t) {
    uint32_t base = t->depth;
    while (base && t->frames[base - 1].layer == SAMPLED) base--;
    return base;
}

/* Makes these, outermost first, the sampled frames on top of the stack. */
static void show(struct thread *t, const uint32_t *ids, uint32_t depth) {
    uint32_t base = base_of(t), same = base && t->frames[base - 1].layer == MARKED ? t->frames[base - 1].outer : 0;
    while (same < depth && base < t->depth && t->frames[base].id == ids[same]) base++, same++;
    tt_pop_to(t, base, 0);
    for (; same < depth; same++) tt_push(t, SAMPLED, ids[same], tt_enclosing(t), 0);
}

static void identify(struct thread *t, const struct walk *walk, uint32_t *ids) {
    for (uint32_t each = 0; each < walk->depth; each++)
        ids[each] = tt_known(t, FUNCTION, walk->functions[walk->depth - 1 - each], NULL)->id;
}

static struct site *site_at(struct thread *t, uintptr_t caller, uintptr_t sp) {
    return t->sites ? &t->sites[((caller ^ sp << 20) * 0x9E3779B97F4A7C15 >> 40) % SITES] : NULL;
}

static int is_current(const struct site *site, uintptr_t caller, uintptr_t sp) {
    if (site->caller != caller || site->sp != sp) return 0;
    for (uint32_t each = 0; each < site->depth; each++)
        if (*(const uintptr_t *)site->slots[each] != site->returns[each]) return 0;
    return 1;
}

static __attribute__((noinline)) uint32_t unwind_callers(struct thread *t, struct site *site, uintptr_t caller, uintptr_t sp) {
    struct walk walk;
    uint32_t ids[DEEPEST];
    int saved = errno;
    walk.from = sp ? caller : 0, walk.has_begun = 0, walk.depth = 0;
    unwind(&walk);
    identify(t, &walk, ids);
    show(t, ids, walk.depth);
    errno = saved;
    if (!site) return walk.depth;
    site->has_successor &= site->caller == caller;
    site->caller = caller, site->sp = sp, site->depth = 0;
    int fits = sp && walk.depth <= SITE_DEPTH;
    for (uint32_t each = 0; fits && each < walk.depth; each++) fits = *(const uintptr_t *)walk.slots[each] == walk.returns[each];
    if (!fits) {
        site->sp = UINTPTR_MAX;
        return walk.depth;
    }
    site->depth = walk.depth;
    memcpy(site->slots, walk.slots, walk.depth * sizeof *site->slots);
    memcpy(site->returns, walk.returns, walk.depth * sizeof *site->returns);
    memcpy(site->ids, ids, walk.depth * sizeof *ids);
    return walk.depth;
}

uint32_t tt_show_callers(struct thread *t, uintptr_t caller, uintptr_t sp) {
    struct site *site = t->last_site = site_at(t, caller, sp);
    if (!site || !is_current(site, caller, sp)) return unwind_callers(t, site, caller, sp);
    show(t, site->ids, site->depth);
    return site->depth;
}

struct site *tt_site_of_body(struct thread *t, uintptr_t body) {
    struct site *site = site_at(t, body, 0);
    if (site && site->caller != body) site->caller = body, site->sp = UINTPTR_MAX, site->has_successor = 0;
    return site;
}

/* Most stretches between frequent calls hold no sample. Each is given the last one that followed the same call. */
void tt_show_successor(struct thread *t, struct site *site) {
    t->last_site = site;
    if (site && site->has_successor) show(t, site->successor, site->successor_depth);
}

static uintptr_t interrupted_at(const ucontext_t *context) {
#if defined __x86_64__
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#elif defined __aarch64__
    return context->uc_mcontext.pc;
#else
    return (uintptr_t)context->uc_mcontext.regs->nip;
#endif
}

static void take_sample(int signal, siginfo_t *info, void *context) {
    (void)signal;
    struct thread *t = tt_passed_on(info, context) ? NULL : tt_hold();
    if (!t) return;
    int saved = errno;
    if (tt_now() >= t->next_reading) tt_read_counters(t);
    struct walk walk;
    walk.from = interrupted_at(context), walk.has_begun = 0, walk.depth = 0;
    if (tt_process->sampling_hz && !tt_in_library(t)) tt_unblock_faults(), unwind(&walk);
    /* The C library at the bottom is the run-time's doing, or the program's start and exit. */
    if (walk.depth && !within(c_library, walk.functions[walk.depth - 1])) {
        uint32_t ids[DEEPEST];
        identify(t, &walk, ids);
        tt_record(t, SKIP, 0, tt_now());
        show(t, ids, walk.depth);
        tt_record(t, SAMPLE, 0, 0);
        tt_data(t, (int64_t)walk.from);
        struct site *site = t->last_site;
        if (site && (site->has_successor = walk.depth <= SITE_DEPTH))
            memcpy(site->successor, ids, (site->successor_depth = walk.depth) * sizeof *ids);
        t->last_site = NULL;
    }
    errno = saved;
    tt_release(t);
}

void tt_prepare_sampling(void) {
    dl_iterate_phdr(find_ranges, NULL);
    if (!tt_settings.sampling_hz) return;
    struct walk walk = {0};
    _Unwind_Backtrace(step, &walk); /* its first use initialises it, which a signal handler must not do */
    tt_guard_faults();
    tt_take_signal(take_sample);
}

void tt_start_sampling(struct thread *t) {
    t->sampler = -1;
    if (!tt_process->sampling_hz) return;
    t->sites = tt_pages(SITES * sizeof *t->sites);
    long period = 1000000000 / (long)tt_process->sampling_hz;
    struct f_owner_ex owner = {F_OWNER_TID, (pid_t)syscall(SYS_gettid)};
    struct perf_event_attr clock = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof clock, .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)period, .exclude_kernel = 1, .exclude_hv = 1,
    };
    t->sampler = tt_high_descriptor(syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0));
    if (t->sampler >= 0 && !fcntl(t->sampler, F_SETOWN_EX, &owner) && !fcntl(t->sampler, F_SETSIG, SIGURG) && !fcntl(t->sampler, F_SETFL, O_ASYNC)) return;

    /* This one fires only at the kernel's ticks, but needs no permission. */
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG};
    event._sigev_un._tid = owner.pid;
    struct timespec every = {period / 1000000000, period % 1000000000};
    t->has_timer = !timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &t->timer);
    if (!t->has_timer || timer_settime(t->timer, 0, &(struct itimerspec){every, every}, NULL)) tt_note("No timer could be started, so there are no samples");
}

void tt_stop_sampling(struct thread *t) {
    if (t->sampler >= 0 && fcntl(t->sampler, F_GETSIG) == SIGURG) syscall(SYS_close, t->sampler);
    if (t->has_timer) timer_delete(t->timer);
    if (t->sites) munmap(t->sites, SITES * sizeof *t->sites);
    t->sampler = -1, t->has_timer = 0, t->sites = t->last_site = NULL;
}
