/* The programs that only start others. They are not recorded, but MPI's are made to pass the recorder on. */
#include "runtime.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_VARIABLES = 32 };

static const char *const mpi_launchers[] = {"mpirun", "mpiexec", "orterun", "prterun", "prun", "srun"};
static const char *const other_launchers[] = {
    "orted", "prted", "prte", "hydra_pmi_proxy", "hydra_bstrap_proxy", "ssh", "sh", "bash", "dash", "zsh", "env",
    "time", "timeout", "nice", "nohup", "taskset", "numactl", "unshare", "setpriv", "stdbuf",
};

static int is_one_of(const char *const *names, size_t count) {
    const char *name = program_invocation_short_name;
    int may_have_suffix = strncmp(name, "mpi", 3) == 0; /* As in mpirun.mpich. */
    size_t length = may_have_suffix ? strcspn(name, ".") : strlen(name);
    for (size_t i = 0; i < count; i++)
        if (strlen(names[i]) == length && strncmp(name, names[i], length) == 0) return 1;
    return 0;
}

int tt_is_launcher(void) {
    if (is_one_of(mpi_launchers, LENGTH(mpi_launchers))) return 1;
    int is_users = *program_invocation_name == '.'; /* As ./time is. */
    return !is_users && is_one_of(other_launchers, LENGTH(other_launchers));
}

/* The variables that the ranks need. recorder/launching.py lists them. */
struct variables {
    int count;
    char *names[MOST_VARIABLES];
};

static struct variables variables_to_pass(void) {
    struct variables variables = {1, {"TRACETUNE_JOB"}};
    const char *listed = getenv("TRACETUNE_VARIABLES");
    char *rest = listed ? strdup(listed) : NULL;
    while (rest && variables.count < MOST_VARIABLES) {
        char *name = strsep(&rest, " ");
        if (getenv(name)) variables.names[variables.count++] = name;
    }
    return variables;
}

static char *joined(char *first, const char *separator, const char *second) {
    char *both;
    return asprintf(&both, "%s%s%s", first, separator, second) < 0 ? first : both;
}

static char *with_names(char *list, const char *separator, const struct variables *variables) {
    for (int i = 0; i < variables->count; i++) list = joined(list, *list ? separator : "", variables->names[i]);
    return list;
}

static int is_runnable(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static int is_command(const char *word) {
    if (is_runnable(word)) return 1;
    const char *folders = strchr(word, '/') ? NULL : getenv("PATH");
    for (; folders && *folders; folders += strspn(folders, ":")) {
        int length = (int)strcspn(folders, ":");
        char path[4096];
        snprintf(path, sizeof path, "%.*s/%s", length, folders, word);
        if (is_runnable(path)) return 1;
        folders += length;
    }
    return 0;
}

/* Whether this word is for the launcher, and not for a program. Each launcher has its own options, so a program is
 * told by being one. An option that takes a program has "exec", "agent" or "launcher" in its name. */
static int is_launchers_own(char **arguments, int index) {
    int first = index;
    while (first > 1 && strcmp(arguments[first - 1], ":") != 0) first--;
    for (int i = first; i <= index; i++) {
        const char *before = arguments[i - 1];
        int is_value = i > first && (strstr(before, "exec") || strstr(before, "agent") || strstr(before, "launcher"));
        if (*arguments[i] != '-' && !is_value && is_command(arguments[i])) return 0;
    }
    return 1;
}

static int is_option(char **arguments, int index, const char *name) {
    return index > 0 && strcmp(arguments[index] + strspn(arguments[index], "-"), name) == 0 &&
           is_launchers_own(arguments, index);
}

static char **add_exports(char **next, const struct variables *variables) {
    for (int i = 0; i < variables->count; i++) {
        *next++ = "-x";
        *next++ = variables->names[i];
    }
    return next;
}

/* Open MPI passes on what -x names, for each of the programs between colons. Its own list must not be mixed with -x. */
static void prepare_open_mpi(char **arguments, char **result, const struct variables *variables) {
    char *list = getenv("OMPI_MCA_mca_base_env_list");
    if (list) setenv("OMPI_MCA_mca_base_env_list", with_names(list, ";", variables), 1);
    int has_list = list != NULL;
    for (int i = 0; arguments[i]; i++) has_list |= is_option(arguments, i, "mca_base_env_list");
    for (int i = 0; arguments[i]; i++) {
        char *word = arguments[i];
        const char *preload = getenv("LD_PRELOAD");
        if (preload && strncmp(word, "LD_PRELOAD=", 11) == 0 && is_option(arguments, i - 1, "x"))
            word = joined(word, ":", preload);
        if (is_option(arguments, i - 1, "mca_base_env_list")) word = with_names(word, ";", variables);
        *result++ = word;
        int begins_program = i == 0 || strcmp(word, ":") == 0;
        if (begins_program && !has_list) result = add_exports(result, variables);
    }
}

/* MPICH's launcher passes on the whole environment, unless it is given a list of names, or told to pass none. */
static void prepare_hydra(char **arguments, char **result, const struct variables *variables) {
    for (int i = 0; arguments[i]; i++) {
        if (is_option(arguments, i, "genvnone") || is_option(arguments, i, "envnone")) {
            *result++ = strchr(arguments[i], 'g') ? "-genvlist" : "-envlist";
            *result++ = with_names("", ",", variables);
        } else if (is_option(arguments, i - 1, "genvlist") || is_option(arguments, i - 1, "envlist")) {
            *result++ = with_names(arguments[i], ",", variables);
        } else {
            *result++ = arguments[i];
        }
    }
}

/* So does Slurm's, and it takes a list of names in place of NONE. */
static char *slurm_exports(char *list, const struct variables *variables) {
    if (strncasecmp(list, "ALL", 3) == 0 && (!list[3] || list[3] == ',')) return list;
    return with_names(strcasecmp(list, "NONE") == 0 ? "" : list, ",", variables);
}

static void prepare_slurm(char **arguments, char **result, const struct variables *variables) {
    char *list = getenv("SLURM_EXPORT_ENV");
    if (list) setenv("SLURM_EXPORT_ENV", slurm_exports(list, variables), 1);
    for (int i = 0; arguments[i]; i++) {
        char *word = arguments[i];
        if (is_option(arguments, i - 1, "export")) word = slurm_exports(word, variables);
        else if (strncmp(word, "--export=", 9) == 0 && is_launchers_own(arguments, i))
            word = joined("--export", "=", slurm_exports(word + 9, variables));
        *result++ = word;
    }
}

static void name_job(void) {
    char host[64] = "";
    char name[128];
    gethostname(host, sizeof host - 1);
    snprintf(name, sizeof name, "%s-%d-%llu", host, getpid(), (unsigned long long)tt_nanoseconds());
    setenv("TRACETUNE_JOB", name, 1);
}

/* mpirun may use srun to start its own daemons. */
static int starts_daemons(char **arguments) {
    for (int i = 1; arguments[i]; i++) {
        const char *name = basename(arguments[i]);
        if (strcmp(name, "orted") == 0 || strcmp(name, "prted") == 0 || strncmp(name, "hydra_", 6) == 0) return 1;
    }
    return 0;
}

/* Returns the arguments with which a launcher of MPI jobs gives every rank the recorder, and updates their count. */
char **tt_prepare_launch(int *count, char **arguments) {
    if (*count < 2 || !is_one_of(mpi_launchers, LENGTH(mpi_launchers)) || starts_daemons(arguments)) return arguments;
    name_job();
    struct variables variables = variables_to_pass();
    char **result = calloc((size_t)*count * (1 + 2 * MOST_VARIABLES) + 1, sizeof *result);
    char program[4096] = "";
    if (!result || readlink("/proc/self/exe", program, sizeof program - 1) <= 0) return arguments;

    /* mpirun is a link to one of these. From Open MPI 5 on, it is a program that goes on to start prterun. */
    const char *name = basename(program);
    if (strcmp(name, "orterun") == 0 || strncmp(name, "prte", 4) == 0 || strcmp(name, "prun") == 0)
        prepare_open_mpi(arguments, result, &variables);
    else if (strcmp(name, "mpiexec.hydra") == 0) prepare_hydra(arguments, result, &variables);
    else if (strcmp(name, "srun") == 0) prepare_slurm(arguments, result, &variables);
    else return arguments;
    for (*count = 0; result[*count]; ++*count) {}
    return result;
}
