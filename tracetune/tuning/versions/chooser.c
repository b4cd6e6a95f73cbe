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
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "replay.h"
#include "versions.h"

#include "entry.h"
#include "late.h"
#include "timing.h"

static void (*clones[])(void) = {CLONES}; /* null until a late one is loaded */
static const char *const labels[] = {LABELS};
static const bool may_change_results[] = {MAY_CHANGE_RESULTS};

enum {
    BASELINE = 0,
    VERSIONS = CLONE_COUNT,
    MOST_COMPARISONS = 7,        /* of one candidate with the baseline */
    PERIODS_IN_A_COMPARISON = 8, /* roughly: three and a warm-up, for each of the two */
    COMPARE_FOR_NS = 20000000,   /* comparisons of a candidate are repeated only while they take less than this */
    MOST_SPOILT_COMPARISONS = 30,
    CHECK_EVERY_NS = 2000000,   /* once settled */
    CHECKS_FOR_A_NEW_PHASE = 3, /* so many in a row must differ */
    MOST_REPLAYS = 4,           /* of one version */
    LOOK_EVERY_NS = 20000000,   /* for late versions */
    /* Calls may never become steady. After so many, the chooser lets a long stretch pass untimed to save its cost. */
    MOST_UNSTEADY_CALLS = 1000 * REMEMBERED_CALLS,
    UNTIMED_AFTER_UNSTEADY = 1000000,
};

/* Tolerances, as shares of the values that are compared. */
static const double BASELINE_TOLERANCE = 0.08;
static const double PHASE_TOLERANCE = 0.4;
static const double HIGHEST_WINNING_COST = 0.98; /* a version must be 2% faster to replace the baseline */

/* ---- Reporting decisions ---- */

static void append_line(const char *path, const char *format, va_list values) {
    FILE *file = fopen(path, "ae");
    if (!file) return;
    fprintf(file, "%.0f ", read_now().nanoseconds);
    vfprintf(file, format, values);
    fputc('\n', file);
    fclose(file);
}

/* Writes a decision as a marker into the recording, if there is one, and into the file TRACETUNE_DECISIONS. */
__attribute__((format(printf, 1, 2))) static void announce(const char *format, ...) {
    va_list values;
    const char *recording = getenv("TRACETUNE_RECORDING");
    if (recording) {
        char markers[4096];
        snprintf(markers, sizeof markers, "%s/%d.markers", recording, (int)getpid());
        va_start(values, format);
        append_line(markers, format, values);
        va_end(values);
    }
    const char *decisions = getenv("TRACETUNE_DECISIONS");
    if (decisions) {
        va_start(values, format);
        append_line(decisions, format, values);
        va_end(values);
    }
}

/* ---- The versions that take part ---- */

static bool is_distrusted[VERSIONS];
static bool is_contender[VERSIONS]; /* it takes part in the present trials, or in the next */

static void admit_all_versions(void) {
    for (int version = BASELINE + 1; version < VERSIONS; version++) is_contender[version] = clones[version];
}

/* Returns whether any has come. */
static bool admit_late_versions(void) {
    static double next_look_ns;
    if (!LATE_CLONES || call_began.nanoseconds < next_look_ns) return false;
    next_look_ns = call_began.nanoseconds + LOOK_EVERY_NS;

    bool has_come = false;
    for (int version = BASELINE + 1; version < VERSIONS; version++) {
        if (clones[version] || is_distrusted[version]) continue;
        const char *problem = NULL;
        clones[version] = (void (*)(void))load_late_version(version, &problem);
        if (clones[version]) {
            announce("Version %d has joined the running program: %s", version, labels[version]);
            is_contender[version] = has_come = true;
        } else if (problem) {
            announce("Version %d cannot be loaded (%s): %s", version, problem, labels[version]);
            is_distrusted[version] = true;
        }
    }
    return has_come;
}

/* ---- Comparing results ---- */

static int replays[VERSIONS];  /* how often each was compared */
static int replayed[VERSIONS]; /* the versions of the next replay, with the baseline first */
static int replayed_count;     /* 0 unless a replay is due */

static void plan_replay(bool is_new_phase) {
    int count = 1;
    for (int version = BASELINE + 1; version < VERSIONS; version++) {
        bool is_due = replays[version] < (is_new_phase ? MOST_REPLAYS : 1);
        if (!is_due || !is_contender[version] || is_distrusted[version]) continue;
        replays[version]++;
        replayed[count++] = version;
    }
    replayed_count = count > 1 ? count : 0;
}

static void judge_results(const struct order *order) {
    bool has_reference = order && order->verdicts[BASELINE] == SAME;
    for (int index = 1; index < replayed_count; index++) {
        int version = replayed[index];
        int64_t verdict = order ? order->verdicts[has_reference ? index : BASELINE] : UNAVAILABLE;
        if (verdict == SAME && IS_VALUE_COMPARED) {
            announce("Version %d gives the baseline's results: %s", version, labels[version]);
            continue;
        }
        bool is_wrong = has_reference && (verdict == DIFFERS || verdict == CRASHES || verdict == TAKES_TOO_LONG);
        is_distrusted[version] = is_wrong || may_change_results[version];
        announce("Version %d is %s, since a replay of %s %s: %s", version,
                 is_distrusted[version] ? "left out" : "tried unchecked", has_reference ? "it" : "the baseline",
                 verdict == SAME ? "returns a value that cannot be compared" : verdict_text(verdict), labels[version]);
    }
}

/* Returns NO_REPLAY in the program, and in each copy of it the version to call. */
static int compare_results(double call_ns) {
    struct order *order = mmap(NULL, sizeof *order, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (order == MAP_FAILED) {
        judge_results(NULL);
        return NO_REPLAY;
    }
    *order = (struct order){.versions = replayed_count, .runs_on_one_thread = 1, .limit_s = 20 * call_ns * 1e-9 + 1};
    order->tolerance = TOLERANCE;
    order->absolute_tolerance = ABSOLUTE_TOLERANCE;
    int index = replay_call(order, true, RTLD_DEFAULT);
    if (index != NO_REPLAY) return replayed[index];
    judge_results(order);
    munmap(order, sizeof *order);
    return NO_REPLAY;
}

/* ---- Choosing ---- */

enum state { SEEKING, TRYING, CHECKING, SETTLED };

static enum state state = SEEKING;
static double reference_ns;    /* the time of a period under the baseline, or once settled under the kept version */
static double costs[VERSIONS]; /* each version's time over the baseline's, or 0 if it could not be measured */
static int differing_checks;   /* in a row, since it settled */
static bool is_new_phase = true;

static int candidate;       /* the version being judged; BASELINE before the first of the trials */
static double candidate_ns; /* the time of a period under it */
static int comparisons;
static int spoilt_comparisons;                /* during which the baseline's time changed */
static double sorted_costs[MOST_COMPARISONS]; /* one from each comparison */

/* Switches to a version, and begins a new measurement. */
static void enter(enum state next, int version) {
    state = next;
    tracetune_version = clones[version];
    timed_calls = 0;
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
            admit_late_versions();
            if (is_new_phase) admit_all_versions();
            plan_replay(is_new_phase);
        }
        if (!replayed_count) try_candidate_or_settle();
    } else if (timed_calls >= MOST_UNSTEADY_CALLS) {
        timed_calls = 0;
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
    double spent_ns = PERIODS_IN_A_COMPARISON * reference_ns * comparisons;
    return comparisons % 2 == 0 || spent_ns < COMPARE_FOR_NS;
}

static double median_cost(void) {
    return comparisons ? sorted_costs[comparisons / 2] : 0;
}

static void move_to_next_candidate(void) {
    costs[candidate] = median_cost();
    candidate++;
    comparisons = 0;
    spoilt_comparisons = 0;
    try_candidate_or_settle();
}

/* The baseline has now been timed both before and after the candidate. */
static void judge_candidate(void) {
    double baseline_ns = typical_period_ns();
    if (!are_close(baseline_ns, reference_ns, BASELINE_TOLERANCE, CLOCK_NOISE_NS * period)) {
        /* The program's work or the machine's load changed meanwhile, so this comparison says nothing. */
        spoilt_comparisons++;
        if (spoilt_comparisons < MOST_SPOILT_COMPARISONS) {
            enter(SEEKING, BASELINE);
        } else {
            announce("Version %d could hardly be measured: the baseline kept changing", candidate);
            move_to_next_candidate();
        }
        return;
    }

    double mean_baseline_ns = (reference_ns + baseline_ns) / 2;
    add_comparison(candidate_ns / mean_baseline_ns);
    reference_ns = baseline_ns;
    if (needs_another_comparison()) {
        enter(TRYING, candidate);
    } else {
        double speedup = 1 / median_cost();
        announce("Version %d is %.2f times as fast as the baseline: %s", candidate, speedup, labels[candidate]);
        move_to_next_candidate();
    }
}

static void check_for_new_phase(void) {
    double period_ns = typical_period_ns();
    if (reference_ns == 0) reference_ns = period_ns;
    if (are_close(period_ns, reference_ns, PHASE_TOLERANCE, CLOCK_NOISE_NS * period))
        differing_checks = 0;
    else
        differing_checks++;

    if (differing_checks >= CHECKS_FOR_A_NEW_PHASE) {
        announce("A new phase: calls take %.2f times as long", period_ns / reference_ns);
        is_new_phase = true;
        enter(SEEKING, BASELINE);
    } else if (!differing_checks && admit_late_versions()) {
        enter(SEEKING, BASELINE);
    } else {
        timed_calls = 0;
        tracetune_untimed = (long)(CHECK_EVERY_NS * period / (period_ns + 1)); /* the calls until the next check */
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
    struct reading now = read_now();
    recent_calls[timed_calls % REMEMBERED_CALLS] = (struct reading){
        .nanoseconds = now.nanoseconds - call_began.nanoseconds,
        .cycles = now.cycles - call_began.cycles,
        .instructions = now.instructions - call_began.instructions,
    };
    timed_calls++;
    tracetune_untimed = 0;
    advance();
    errno = saved_errno;
}
