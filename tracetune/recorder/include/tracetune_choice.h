/* Lets a library mark its choices, for `tracetune plan` to search. It needs no library, and works without tracetune.
 *
 *     long options[] = {2, 4, 8};
 *     long radix = TRACETUNE_CHOOSE(radix, options, 3, n, stride);
 *
 * That is the choice's name, the options that are valid here, their number, and the features: whole numbers that say
 * all that the best option depends on. Without a plan it returns the first option. Choose on one thread at a time, and
 * while the library plans, not in its inner loops.
 *
 * A plan has a line such as "radix 1024 1 = 8" for each decision. Plans come from the file that TRACETUNE_PLANS names,
 * from tracetune_load_plans, or from tracetune_tune. An option that is not valid is never returned.
 */
#ifndef TRACETUNE_CHOICE_H
#define TRACETUNE_CHOICE_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tracetune_measure.h"

enum { TRACETUNE_KEY_BYTES = 200, TRACETUNE_MOST_OPTIONS = 64 };

struct tracetune_decision {
    char key[TRACETUNE_KEY_BYTES]; /* The choice's name and its features. */
    long option;
};

/* A choice that has been asked for and has no decision yet. */
struct tracetune_question {
    char key[TRACETUNE_KEY_BYTES];
    long options[TRACETUNE_MOST_OPTIONS];
    int count; /* 0 if there is none. */
};

struct tracetune_planner {
    struct tracetune_decision *decisions;
    int count;
    int has_begun;
    unsigned long seed; /* If it is not 0, what has no decision is chosen at random. */
    FILE *report;
    struct tracetune_question first_open;
};

/* It is weak, so that all files of a program share one. */
__attribute__((weak)) struct tracetune_planner tracetune_planner;

static inline struct tracetune_decision *tracetune_decision_on(const char *key) {
    for (int index = 0; index < tracetune_planner.count; index++)
        if (!strcmp(tracetune_planner.decisions[index].key, key)) return &tracetune_planner.decisions[index];
    return NULL;
}

/* Returns 0, or -1 for want of memory. */
static inline int tracetune_decide(const char *key, long option) {
    struct tracetune_planner *planner = &tracetune_planner;
    struct tracetune_decision *decision = tracetune_decision_on(key);
    if (!decision) {
        void *more = realloc(planner->decisions, (size_t)(planner->count + 1) * sizeof *decision);
        if (!more) return -1;
        planner->decisions = (struct tracetune_decision *)more;
        decision = &planner->decisions[planner->count++];
        snprintf(decision->key, sizeof decision->key, "%s", key);
    }
    decision->option = option;
    return 0;
}

/* Adds the decisions in a file. Returns 0, or -1 if it cannot be read or has a line that is no decision. */
static inline int tracetune_load_plans(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) return -1;
    int status = 0;
    char line[1024];
    while (fgets(line, sizeof line, file)) {
        char *text = strncmp(line, "\xEF\xBB\xBF", 3) ? line : line + 3; /* An editor's byte-order mark. */
        text += strspn(text, " \t\r\n");
        if (!*text || *text == '#') continue;
        char *equals = strstr(text, " = ");
        long option;
        if (!equals || equals - text >= TRACETUNE_KEY_BYTES || sscanf(equals, " = %ld", &option) != 1) {
            status = -1;
            continue;
        }
        *equals = 0;
        status |= tracetune_decide(text, option);
    }
    fclose(file);
    return status;
}

/* Writes all decisions to a file. Returns 0, or -1 if that fails. */
static inline int tracetune_save_plans(const char *path) {
    FILE *file = fopen(path, "w");
    if (!file) return -1;
    fprintf(file, "# tracetune plans, version 1\n");
    for (int index = 0; index < tracetune_planner.count; index++)
        fprintf(file, "%s = %ld\n", tracetune_planner.decisions[index].key, tracetune_planner.decisions[index].option);
    return ferror(file) | fclose(file) ? -1 : 0;
}

static inline void tracetune_begin_planning(void) {
    const char *plans = getenv("TRACETUNE_PLANS"), *seed = getenv("TRACETUNE_SEED");
    const char *report = getenv("TRACETUNE_CHOICES");
    tracetune_planner.has_begun = 1;
    if (plans && *plans && tracetune_load_plans(plans)) fprintf(stderr, "%s: not all plans could be read\n", plans);
    if (seed) tracetune_planner.seed = strtoul(seed, NULL, 10);
    if (report) tracetune_planner.report = fopen(report, "a");
}

/* The same key gets the same option throughout a run. */
static inline int tracetune_at_random(const char *key, int count) {
    unsigned long long hash = tracetune_planner.seed;
    for (; *key; key++) hash = (hash ^ hash >> 31 ^ (unsigned char)*key) * 0x9E3779B97F4A7C15ull;
    return (int)((hash >> 33) % (unsigned)count);
}

static inline void tracetune_report(const char *key, const char *names, const long *options, int count, long option) {
    FILE *report = tracetune_planner.report;
    fprintf(report, "%s\t%s\t%ld\t", key, names, option);
    for (int index = 0; index < count; index++) fprintf(report, " %ld", options[index]);
    fputc('\n', report);
    fflush(report);
}

static inline long tracetune_choose(const char *name, const char *feature_names, const long *features,
                                    int feature_count, const long *options, int count) {
    struct tracetune_planner *planner = &tracetune_planner;
    if (count < 1) {
        fprintf(stderr, "the choice %s has no valid option\n", name);
        abort();
    }
    if (count == 1) return options[0];
    if (!planner->has_begun) tracetune_begin_planning();
    char key[TRACETUNE_KEY_BYTES];
    size_t length = (size_t)snprintf(key, sizeof key, "%s", name);
    for (int index = 0; index < feature_count && length < sizeof key; index++)
        length += (size_t)snprintf(key + length, sizeof key - length, " %ld", features[index]);

    const struct tracetune_decision *decision = tracetune_decision_on(key);
    int chosen = planner->seed ? tracetune_at_random(key, count) : 0;
    for (int index = 0; decision && index < count; index++)
        if (options[index] == decision->option) chosen = index;
    if (!decision && !planner->first_open.count) {
        planner->first_open.count = count < TRACETUNE_MOST_OPTIONS ? count : TRACETUNE_MOST_OPTIONS;
        memcpy(planner->first_open.key, key, sizeof key);
        memcpy(planner->first_open.options, options, (size_t)planner->first_open.count * sizeof *options);
    }
    if (planner->report) tracetune_report(key, feature_names, options, count, options[chosen]);
    return options[chosen];
}

#define TRACETUNE_CHOOSE(name, options, count, ...) \
    __extension__({ \
        _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wnarrowing\"") \
        const long tracetune_features[] = {__VA_ARGS__}; \
        _Pragma("GCC diagnostic pop") \
        int tracetune_count = (int)(sizeof tracetune_features / sizeof *tracetune_features); \
        tracetune_choose(#name, #__VA_ARGS__, tracetune_features, tracetune_count, options, count); \
    })

/* Tunes at the time of use, by dynamic programming. `prepare` plans the problem anew, which asks for its choices, and
 * `run` solves it. Decisions that exist already stay. Afterwards the best plan is prepared. Returns a run's seconds. */
static inline double tracetune_tune(void (*prepare)(void *), void (*run)(void *), void *problem) {
    for (;;) {
        tracetune_planner.first_open.count = 0;
        prepare(problem);
        struct tracetune_question question = tracetune_planner.first_open;
        if (!question.count) return TRACETUNE_SECONDS(run(problem));
        long best = question.options[0];
        double least = 0;
        for (int index = 0; index < question.count; index++) {
            if (tracetune_decide(question.key, question.options[index])) return -1;
            double seconds = tracetune_tune(prepare, run, problem);
            if (seconds < 0) return -1;
            if (index == 0 || seconds < least) {
                least = seconds;
                best = question.options[index];
            }
        }
        tracetune_decide(question.key, best);
    }
}

#endif
