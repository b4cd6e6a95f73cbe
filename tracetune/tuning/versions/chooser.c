/* The chooser is linked in place of a function that was built in several versions. It times the function's calls,
 * tries each version in turn, and keeps the fastest. The method follows Fursin's run-time evaluation of versions.
 *
 * versions.h, which cloning.py writes, describes the FUNCTION, its CLONES and how their results are compared.
 *
 * Before it tries the versions in a phase, it replays one call under each, and leaves out those with other results.
 * A version that is still being compiled joins later, and then competes with the one that was kept.
 *
 * The chooser moves through four states:
 *   SEEKING   runs the baseline until its calls are steady: their times repeat with a period of one or more calls.
 *   TRYING    times a candidate.
 *   CHECKING  times the baseline again. The candidate's time is believed only if the baseline's has not changed.
 *   SETTLED   runs the best version, and times a few calls now and then. If they change, it starts again.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "replay.h"
#include "versions.h"

#include "entry.h"
#include "late.h"
#include "timing.h"

#include "announcing.h"
#include "contenders.h"

enum {
    MOST_COMPARISONS = 7,        /* of one candidate with the baseline */
    PERIODS_IN_A_COMPARISON = 8, /* roughly: three and a warm-up, for each of the two */
    COMPARE_FOR_NS = 20000000,   /* comparisons of a candidate are repeated only while they take less than this */
    MOST_SPOILT_COMPARISONS = 30,
    UNSTEADY_FOR_LARGER_BATCHES = 4 * REMEMBERED_CALLS,
    CHECK_EVERY_NS = 2000000,   /* once settled */
    CHECKS_FOR_A_NEW_PHASE = 3, /* so many in a row must differ */
    /* Calls may never become steady. After so many, the chooser lets a long stretch pass untimed to save its cost. */
    MOST_UNSTEADY_CALLS = 1000 * REMEMBERED_CALLS,
    UNTIMED_AFTER_UNSTEADY = 1000000,
};

/* Tolerances, as shares of the values that are compared. */
static const double BASELINE_TOLERANCE = 0.08;
static const double COMPARISONS_TOLERANCE = 0.06; /* between those of one candidate */
static const double PHASE_TOLERANCE = 0.4;
static const double HIGHEST_WINNING_COST = 0.98; /* a version must be 2% faster to replace the baseline */

/* ---- Choosing ---- */

enum state { SEEKING, TRYING, CHECKING, SETTLED };

static enum state state = SEEKING;
static double reference_ns;    /* the time of a period under the baseline, or once settled under the kept version */
static double costs[VERSIONS]; /* each version's time over the baseline's, or 0 if it could not be measured */
static int differing_checks;   /* in a row, since it settled */
static bool is_new_phase = true;
static bool needs_larger_batches; /* to judge a version in the next trials */

static int candidate;       /* the version being judged; BASELINE before the first of the trials */
static double candidate_ns; /* the time of a period under it */
static int comparisons;
static int spoilt_comparisons;                /* during which the baseline's time changed */
static double sorted_costs[MOST_COMPARISONS]; /* one from each comparison */

/* Switches to a version, and begins a new measurement. */
static void enter(enum state next, int version) {
    state = next;
    tracetune_version = clones[version];
    forget_calls();
}

static int best_version(void) {
    int best = BASELINE;
    double best_cost = HIGHEST_WINNING_COST;
    for (int version = BASELINE + 1; version < VERSIONS; version++) {
        if (costs[version] > 0 && costs[version] < best_cost) {
            best = version;
            best_cost = costs[version];
        }
    }
    return best;
}

static void try_candidate_or_settle(void) {
    while (candidate < VERSIONS && (!is_contender[candidate] || is_distrusted[candidate])) costs[candidate++] = 0;
    if (candidate < VERSIONS) {
        enter(TRYING, candidate);
        return;
    }
    int best = best_version();
    announce("Keeps version %d: %s", best, labels[best]);
    for (int version = BASELINE + 1; version < VERSIONS; version++) is_contender[version] = version == best;
    if (needs_larger_batches && can_grow_batches(reference_ns / period)) batch_size *= BATCH_GROWTH;
    needs_larger_batches = false;
    is_new_phase = false;
    candidate = BASELINE;
    reference_ns = 0; /* the first check will set it */
    differing_checks = 0;
    enter(SETTLED, best);
}

static void seek_steady_calls(void) {
    period = find_period();
    if (period) {
        reference_ns = typical_period_ns();
        if (candidate == BASELINE) {
            if (is_new_phase) announce("Calls are steady, with a period of %d; trying the versions", period);
            candidate = BASELINE + 1;
            admit_contenders(is_new_phase);
            plan_replay(is_new_phase);
        }
        if (!replayed_count) try_candidate_or_settle();
    } else if (timed_calls == UNSTEADY_FOR_LARGER_BATCHES && can_grow_batches(mean_call_ns())) {
        batch_size *= BATCH_GROWTH;
        comparisons = 0;
        forget_calls();
    } else if (timed_calls >= MOST_UNSTEADY_CALLS / batch_size + UNSTEADY_FOR_LARGER_BATCHES) {
        forget_calls();
        tracetune_untimed = UNTIMED_AFTER_UNSTEADY;
    }
}

static void add_comparison(double cost) {
    int position = comparisons;
    while (position > 0 && sorted_costs[position - 1] > cost) {
        sorted_costs[position] = sorted_costs[position - 1];
        position--;
    }
    sorted_costs[position] = cost;
    comparisons++;
}

/* Short calls are compared several times, and always an odd number of times, so that there is a median. */
static bool needs_another_comparison(void) {
    if (comparisons >= MOST_COMPARISONS) return false;
    if (batch_size > 1) return true; /* the calls have proved irregular */
    double spent_ns = PERIODS_IN_A_COMPARISON * reference_ns * comparisons;
    return comparisons % 2 == 0 || spent_ns < COMPARE_FOR_NS;
}

static double median_cost(void) {
    return sorted_costs[comparisons / 2];
}

static void move_to_next_candidate(double cost) {
    costs[candidate] = cost;
    candidate++;
    comparisons = 0;
    spoilt_comparisons = 0;
    try_candidate_or_settle();
}

/* The others are judged first, so that even a short run makes a choice. It then comes again, with larger batches. */
static void leave_undecided(void) {
    if (can_grow_batches(reference_ns / period)) is_newcomer[candidate] = needs_larger_batches = true;
    move_to_next_candidate(0);
}

/* They agree if they are close, or all far from the baseline. Of five or more, the two extremes count for nothing. */
static bool do_comparisons_agree(void) {
    int ignored = comparisons >= 5;
    double lowest = sorted_costs[ignored], highest = sorted_costs[comparisons - 1 - ignored];
    double spread = highest / lowest;
    double clearance = lowest > 1 ? lowest : 1 / highest;
    return spread < 1 + COMPARISONS_TOLERANCE || spread * spread < clearance;
}

static void conclude_comparisons(void) {
    double lowest = sorted_costs[0], highest = sorted_costs[comparisons - 1];
    bool were_cut_short = batch_size > 1 && comparisons < MOST_COMPARISONS;
    const char *label = labels[candidate];
    bool are_on_one_side = !were_cut_short && (lowest > 1 || highest < 1);
    bool is_clear = do_comparisons_agree() || (are_on_one_side && !can_grow_batches(reference_ns / period));
    if (!is_clear) {
        announce("Version %d cannot be told from the baseline, at %.2f to %.2f times its speed: %s", candidate,
                 1 / highest, 1 / lowest, label);
        leave_undecided();
    } else {
        announce("Version %d is %.2f times as fast as the baseline: %s", candidate, 1 / median_cost(), label);
        move_to_next_candidate(median_cost());
    }
}

/* The baseline has now been timed both before and after the candidate. */
static void judge_candidate(void) {
    double baseline_ns = typical_period_ns();
    if (!are_close(baseline_ns, reference_ns, BASELINE_TOLERANCE, clock_noise_ns(period))) {
        /* The program's work or the machine's load changed meanwhile, so this comparison says nothing. */
        spoilt_comparisons++;
        if (spoilt_comparisons < MOST_SPOILT_COMPARISONS) {
            enter(SEEKING, BASELINE);
        } else if (comparisons >= 3) {
            conclude_comparisons();
        } else {
            announce("Version %d could hardly be measured: the baseline kept changing", candidate);
            leave_undecided();
        }
        return;
    }

    double mean_baseline_ns = (reference_ns + baseline_ns) / 2;
    add_comparison(candidate_ns / mean_baseline_ns);
    reference_ns = baseline_ns;
    if (needs_another_comparison())
        enter(TRYING, candidate);
    else
        conclude_comparisons();
}

static void check_for_new_phase(void) {
    double period_ns = typical_period_ns();
    if (reference_ns == 0) reference_ns = period_ns;
    if (are_close(period_ns, reference_ns, PHASE_TOLERANCE, clock_noise_ns(period)))
        differing_checks = 0;
    else
        differing_checks++;

    if (differing_checks >= CHECKS_FOR_A_NEW_PHASE) {
        announce("A new phase: calls take %.2f times as long", period_ns / reference_ns);
        is_new_phase = true;
        batch_size = 1;
        enter(SEEKING, BASELINE);
    } else if (!differing_checks && has_newcomers()) {
        enter(SEEKING, BASELINE);
    } else {
        forget_calls();
        /* The calls until the next check. Larger batches are checked less often, so that they cost no more. */
        tracetune_untimed = (long)(CHECK_EVERY_NS * period / (period_ns + 1)) * batch_size;
    }
}

static void advance(void) {
    if (state == SEEKING) {
        seek_steady_calls();
        return;
    }
    /* A measurement takes one call more than its periods, since the first after a switch only warms the caches. */
    if (timed_calls <= TIMED_PERIODS * period) return;
    if (state == TRYING) {
        candidate_ns = typical_period_ns();
        enter(CHECKING, BASELINE);
    } else if (state == CHECKING) {
        judge_candidate();
    } else {
        check_for_new_phase();
    }
}

/* ---- The hooks around a timed call. The program must find errno as the function left it. ---- */

USED_BY_ASSEMBLY void tracetune_before(void) {
    int saved_errno = errno;
    if (replayed_count) {
        int version = compare_results(reference_ns);
        replayed_count = 0;
        enter(SEEKING, BASELINE); /* the forks have disturbed the next calls */
        if (version != NO_REPLAY) call_in_replay(clones[version]);
    }
    if (!replaying) call_began = read_now();
    errno = saved_errno;
}

USED_BY_ASSEMBLY void tracetune_after(const struct saved_registers *saved) {
    if (replaying) end_replayed_call(saved);
    int saved_errno = errno;
    bool has_measurement = remember_call();
    tracetune_untimed = 0;
    look_for_late_versions();
    if (has_measurement) advance();
    errno = saved_errno;
}
