/* Replays one call of a running program under several versions. The file that includes it defines _GNU_SOURCE.
 *
 * Just before the call, `replay_call` forks a keeper, which holds all of the call's inputs: the process as it is then.
 * For each replay the keeper forks again. That copy returns from `replay_call`, makes the call, and ends in
 * `end_replay`. The keeper compares what each version wrote and returned with what the reference did.
 */
#include <dlfcn.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

#include "order.h"

#include "memory.h"

#include "isolation.h"

enum { NO_REPLAY = -1, FILLED_STACK_BYTES = 16 << 10, MOST_TIMES_THE_REFERENCE = 10, GRACE_S = 1 };

/* The keeper and its copies share this. Whatever differs between replays is here, where it is taken for no result. */
struct workspace {
    struct order *order;
    int maps, pagemap, tasks; /* the copy's files in /proc */
    struct results *target;   /* null for a replay that is only timed */
    enum verdict verdict;
    double limit_s, began_s, taken_s;
    uintptr_t floor;
    struct mappings before, after;
    struct results reference, twin, trial;
};

static struct workspace *replaying; /* null in the program itself */

static double replay_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* The program must not notice its copies, so this runs none of fork's handlers, and their end raises no signal. */
static pid_t fork_unseen(void) {
    return (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
}

static void wait_for_copy(pid_t copy) {
    while (copy > 0 && waitpid(copy, NULL, __WALL) < 0 && errno == EINTR) {}
}

static _Noreturn void end_copy(void) {
    for (;;) syscall(SYS_exit_group, 0);
}

static void end_by_signal(int number) {
    replaying->verdict = number == SIGSYS ? USES_THE_SYSTEM : number == SIGALRM ? TAKES_TOO_LONG : CRASHES;
    end_copy();
}

static long thread_count(int tasks) {
    struct stat status;
    return fstat(tasks, &status) ? 0 : (long)status.st_nlink - 2;
}

/* So that what a function copies from uninitialised variables differs between the reference and its twin. */
static uint64_t stack_filling(void) {
    return replaying->target == &replaying->twin ? UINT64_MAX : 0;
}

__attribute__((noinline)) static void fill_stack(void) {
    char area[FILLED_STACK_BYTES];
    memset(area, (unsigned char)stack_filling(), sizeof area);
    __asm__ volatile("" : : "r"(area) : "memory");
}

/* A fresh copy would be timed with a page fault for each page of code, and for each page that the call writes. */
static void take_page_faults(const struct workspace *work) {
    enum { POPULATE_READ = 22, LARGEST_POPULATED_FILE = 32 << 20 };
    for (const struct mapping *each = work->before.all; each < work->before.all + work->before.count; each++)
        if (each->is_file && !each->is_shared && each->end - each->start <= LARGEST_POPULATED_FILE)
            madvise((void *)each->start, each->end - each->start, POPULATE_READ);
    for (long index = 0; index < work->reference.count; index++) {
        volatile char *page = (volatile char *)work->reference.addresses[index];
        const struct mapping *mapping = mapping_at(&work->before, (uintptr_t)page);
        if (mapping && mapping->is_writable) *page = *page;
    }
}

static void prepare_copy(struct workspace *work) {
    static const int endings[] = {SIGSYS, SIGALRM, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    sigset_t unblocked;
    sigemptyset(&unblocked);
    for (size_t index = 0; index < sizeof endings / sizeof *endings; index++) {
        sigaction(endings[index], &(struct sigaction){.sa_handler = end_by_signal}, NULL);
        sigaddset(&unblocked, endings[index]);
    }
    sigprocmask(SIG_UNBLOCK, &unblocked, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {(time_t)work->limit_s + 1, 0}}, NULL);
    work->maps = open("/proc/self/maps", O_RDONLY);
    work->pagemap = open("/proc/self/pagemap", O_RDONLY);
    work->tasks = open("/proc/self/task", O_RDONLY);
    if (!work->target) take_page_faults(work);
    if (work->maps < 0 || work->pagemap < 0 || !forbid_input_and_output()) end_copy();
    if (work->target) {
        mallopt(M_PERTURB, 0x5A); /* so that a new block holds nothing of an earlier one */
        mallopt(M_MXFAST, 0);     /* so that every free block can be told from one in use */
    }
    fill_stack();
    work->verdict = CRASHES; /* unless it says otherwise */
    work->began_s = replay_clock();
}

/* Returns true in the copy, and false in the keeper once that has ended. */
static bool fork_replay(struct workspace *work, int version, struct results *target) {
    struct order *order = work->order;
    double began_s = replay_clock();
    work->target = target;
    work->verdict = UNAVAILABLE;
    pid_t copy = fork_unseen();
    if (!copy) {
        prepare_copy(work);
        return true;
    }
    wait_for_copy(copy);
    order->spent_s[version] += replay_clock() - began_s;
    order->verdicts[version] = work->verdict;
    return false;
}

/* Returns a version in each copy, and NO_REPLAY in the keeper. */
static int fork_replays(struct workspace *work) {
    struct order *order = work->order;
    work->limit_s = order->limit_s;
    if (fork_replay(work, 0, &work->reference)) return 0;
    work->limit_s = MOST_TIMES_THE_REFERENCE * work->taken_s + GRACE_S;
    if (order->verdicts[0] == SAME && fork_replay(work, 0, &work->twin)) return 0;
    if (order->verdicts[0] != SAME) return NO_REPLAY;

    struct comparison comparison = {order, &work->before, work->floor, &work->reference, &work->twin, &work->trial};
    for (int version = 1; version < order->versions; version++) {
        if (fork_replay(work, version, &work->trial)) return version;
        double began_s = replay_clock();
        if (order->verdicts[version] == SAME && !results_agree(&comparison)) order->verdicts[version] = DIFFERS;
        order->spent_s[version] += replay_clock() - began_s;
    }
    for (int round = 0; round < order->timed_rounds; round++)
        for (int turn = 0; turn < order->versions; turn++) {
            int version = round % 2 ? (int)order->versions - 1 - turn : turn; /* so that a drift favours none */
            if (order->verdicts[version] == SAME && fork_replay(work, version, NULL)) return version;
            order->seconds[version][round] = work->taken_s;
        }
    return NO_REPLAY;
}

static struct workspace *prepare_keeper(struct order *order) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    int sharing = MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE;
    struct workspace *work = mmap(NULL, sizeof *work, PROT_READ | PROT_WRITE, sharing, -1, 0);
    int maps = open("/proc/self/maps", O_RDONLY);
    if (work == MAP_FAILED || maps < 0) return NULL;
    work->order = order;
    read_mappings(maps, &work->before);
    const struct mapping *ours = mapping_at(&work->before, (uintptr_t)work);
    const struct mapping *orders = mapping_at(&work->before, (uintptr_t)order);
    for (const struct mapping *each = work->before.all; each < work->before.all + work->before.count; each++)
        if (each->is_shared && each->is_writable && each != ours && each != orders) unshare_mapping(each);
    return work;
}

/* Returns NO_REPLAY in the program, and in each copy the version that it must call.
 *
 * Unless it `waits`, the program runs on meanwhile. OpenMP is looked for in `library`, which may be RTLD_DEFAULT. */
static int replay_call(struct order *order, bool waits, void *library) {
    void (*leave_recording)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, "tracetune_leave_recording");
    void (*set_threads)(int) = (void (*)(int))dlsym(library, "omp_set_num_threads");
    void (*set_levels)(int) = (void (*)(int))dlsym(library, "omp_set_max_active_levels");
    int tasks = open("/proc/self/task", O_RDONLY | O_CLOEXEC);
    bool has_threads = thread_count(tasks) > 1;
    close(tasks);
    memset(&order->is_done, 0, sizeof *order - offsetof(struct order, is_done));

    pid_t keeper = fork_unseen();
    if (keeper) {
        wait_for_copy(keeper);
        if (waits || keeper < 0) order->is_done = 1;
        return NO_REPLAY;
    }
    if (leave_recording) leave_recording();
    if (waits) prctl(PR_SET_PDEATHSIG, SIGKILL);
    else if (fork_unseen() > 0) end_copy(); /* which leaves the program no child to wait for */
    if (has_threads && set_threads && set_levels && order->runs_on_one_thread) {
        set_threads(1);
        set_levels(0); /* for regions that name their number of threads, as those do that GCC has made by itself */
    }
    replaying = prepare_keeper(order);
    int version = replaying ? fork_replays(replaying) : NO_REPLAY;
    if (version != NO_REPLAY) return version;
    __atomic_store_n(&order->is_done, 1, __ATOMIC_RELEASE);
    end_copy();
}

/* Ends a copy after its call. `floor` is the caller's stack pointer, and `returned` has RETURNED_WORDS. */
static _Noreturn void end_replay(uintptr_t floor, const uint64_t *returned) {
    struct workspace *work = replaying;
    work->taken_s = replay_clock() - work->began_s;
    work->floor = floor;
    bool is_kept = true;
    if (work->target) {
        work->target->threads = thread_count(work->tasks);
        memcpy(work->target->returned, returned, sizeof work->target->returned);
        read_mappings(work->maps, &work->after);
        /* This copy has written at least its stack. If no page seems written, the kernel does not tell. */
        is_kept = keep_results(work->pagemap, &work->after, floor, work->target) && work->target->count;
    }
    work->verdict = is_kept ? SAME : UNAVAILABLE;
    end_copy();
}

/* Completes the sentence "A replay of it …". */
static inline const char *verdict_text(int64_t verdict) {
    static const char *const texts[] = {
        "is not possible here", "gives the same results", "gives other results",
        "crashes",              "does not end",           "reads or writes files",
    };
    return texts[verdict];
}
