/* What is asked of a replay, and what it found. tuning/replay/order.py has the same layout. */
#include <stdint.h>

enum { MOST_VERSIONS = 64, MOST_ROUNDS = 16 };

enum verdict {
    UNAVAILABLE, /* this machine cannot replay a call, or the call writes too much memory */
    SAME,
    DIFFERS,
    CRASHES,
    TAKES_TOO_LONG,
    USES_THE_SYSTEM,
};

/* It must lie in shared memory. Version 0 is the reference. */
struct order {
    int64_t versions;
    int64_t timed_rounds;
    int64_t runs_on_one_thread; /* if the program has threads, which a copy of it lacks */
    double tolerance;
    double absolute_tolerance;
    double limit_s; /* for the reference's call */

    int64_t is_done;
    int64_t verdicts[MOST_VERSIONS];
    double seconds[MOST_VERSIONS][MOST_ROUNDS];
    double spent_s[MOST_VERSIONS]; /* on all its replays, with their copying and comparing */
};
