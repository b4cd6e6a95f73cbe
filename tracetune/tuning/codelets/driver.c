/* Linked in place of a function that has clones. It either times every call, or replays some under every clone.
 *
 * It shares its session through the file that TRACETUNE_CODELET names. capturing.py has the same layout.
 */
#define _GNU_SOURCE
#include "replay.h"
#include "versions.h"

#include "entry.h"

enum { MOST_CAPTURES = 16, MOST_TIMED_CALLS = 1 << 20 };

struct session {
    int64_t owner;    /* the first process that called the function */
    int64_t calls;    /* so far */
    int64_t captures; /* 0 to time every call */
    int64_t captured_calls[MOST_CAPTURES]; /* their numbers, in rising order */
    struct order orders[MOST_CAPTURES];
    double seconds[MOST_TIMED_CALLS];
};

static void (*const clones[])(void) = {CLONES};
static struct session *session; /* null in any other process */
static int captured;
static double call_began_s;

static struct session *claim_session(void) {
    const char *path = getenv("TRACETUNE_CODELET");
    int file = path ? open(path, O_RDWR) : -1;
    if (file < 0) return NULL;
    struct session *mapped = mmap(NULL, sizeof *mapped, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (mapped == MAP_FAILED) return NULL;
    return __sync_bool_compare_and_swap(&mapped->owner, 0, getpid()) ? mapped : NULL;
}

static void replay_this_call(void) {
    int version = replay_call(&session->orders[captured], true, RTLD_DEFAULT);
    if (version != NO_REPLAY) call_in_replay(clones[version]);
    else if (++captured == session->captures) end_copy(); /* the rest of the run is not needed */
}

USED_BY_ASSEMBLY void tracetune_before(void) {
    static bool has_begun;
    int saved_errno = errno;
    if (!has_begun) session = claim_session();
    has_begun = true;
    if (session && session->captures && session->calls == session->captured_calls[captured]) replay_this_call();
    if (!replaying) call_began_s = replay_clock();
    errno = saved_errno;
}

USED_BY_ASSEMBLY void tracetune_after(const struct saved_registers *saved) {
    if (replaying) end_replayed_call(saved);
    bool goes_on = session && session->calls < MOST_TIMED_CALLS;
    if (goes_on) session->seconds[session->calls++] = replay_clock() - call_began_s;
    tracetune_untimed = goes_on ? 0 : INT64_MAX;
}
