/* A part of chooser.c: which versions may be tried. One must have been compiled, and give the baseline's results. */

static void (*clones[])(void) = {CLONES}; /* null until a late one is loaded */
static const char *const labels[] = {LABELS};
static const bool may_change_results[] = {MAY_CHANGE_RESULTS};

enum {
    BASELINE = 0,
    VERSIONS = CLONE_COUNT,
    MOST_REPLAYS = 4,         /* of one version */
    LOOK_EVERY_NS = 20000000, /* for late versions */
};

static bool is_distrusted[VERSIONS];
static bool is_contender[VERSIONS]; /* it takes part in the present trials, or in the next */
static bool is_newcomer[VERSIONS];  /* it was loaded, or left undecided, since the latest trials began */

static bool has_newcomers(void) {
    for (int version = BASELINE + 1; version < VERSIONS; version++)
        if (is_newcomer[version]) return true;
    return false;
}

/* In a new phase all versions compete, and otherwise the newcomers with the one that was kept. */
static void admit_contenders(bool is_new_phase) {
    for (int version = BASELINE + 1; version < VERSIONS; version++) {
        if (clones[version] && (is_new_phase || is_newcomer[version])) is_contender[version] = true;
        is_newcomer[version] = false;
    }
}

static void look_for_late_versions(void) {
    static double next_look_ns;
    if (!LATE_CLONES || call_began.nanoseconds < next_look_ns) return;
    next_look_ns = call_began.nanoseconds + LOOK_EVERY_NS;

    for (int version = BASELINE + 1; version < VERSIONS; version++) {
        if (clones[version] || is_distrusted[version]) continue;
        const char *problem = NULL;
        clones[version] = (void (*)(void))load_late_version(version, &problem);
        if (clones[version]) {
            announce("Version %d has joined the running program: %s", version, labels[version]);
            is_newcomer[version] = true;
        } else if (problem) {
            announce("Version %d cannot be loaded (%s): %s", version, problem, labels[version]);
            is_distrusted[version] = true;
        }
    }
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
