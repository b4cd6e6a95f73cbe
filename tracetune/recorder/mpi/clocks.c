/* Compares the ranks' clocks, which needs every rank to take part.
 *
 * A rank that runs without the recorder would never answer. So the ranks first find out, through the recording's
 * folder, whether all of them are recorded. If not, or if they share one clock, the recorder sends no message at all.
 */
#include "wrappers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CLOCK_EXCHANGES = 12, READING_ATTEMPTS = 100, LONGEST_PATH = 4096 };

static MPI_Comm clock_comm = MPI_COMM_NULL;
static char job_folder[LONGEST_PATH - 256];
static int has_announced;

static uint64_t hash_of_our_clock(void) {
    return tt_hash_of(tt_process->clock);
}

static int create_file(const char *path) {
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return file >= 0 && close(file) == 0;
}

/* A rank does this before it initialises MPI, and so promises to follow the verdict. */
void announce_rank(void) {
    if (has_announced || !tt_process || !*tt_process->job) return;
    snprintf(job_folder, sizeof job_folder, "%s/job-%lx", tt_settings.folder, tt_hash_of(tt_process->job));
    mkdir(job_folder, 0777);
    char path[LONGEST_PATH];
    snprintf(path, sizeof path, "%s/+%016lx-%s-%lu-%lu", job_folder, hash_of_our_clock(), tt_process->host,
             tt_process->pid, tt_process->first.ns);
    has_announced = create_file(path);
}

static int should_compare(void) {
    DIR *folder = opendir(job_folder);
    if (!folder) return 0;
    int64_t announced = 0;
    int has_other_clock = 0;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        if (*entry->d_name != '+') continue;
        announced++;
        has_other_clock |= strtoull(entry->d_name + 1, NULL, 16) != hash_of_our_clock();
    }
    closedir(folder);
    return announced == tt_process->ranks && has_other_clock;
}

/* Ranks may see the folder differently, so the first to come decides for all. Making a link is atomic, also on NFS. */
static int agree_to_compare(void) {
    char path[LONGEST_PATH];
    /* An unknown launcher may give two jobs one name. The second then finds its ranks taken. */
    snprintf(path, sizeof path, "%s/rank-%ld-of-%ld", job_folder, tt_process->rank, tt_process->ranks);
    if (access(path, F_OK) == 0) return 0;
    create_file(path);

    snprintf(path, sizeof path, "%s/verdict-of-%ld", job_folder, tt_process->ranks);
    int is_wanted = should_compare();
    if (symlink(is_wanted ? "yes" : "no", path) == 0) return is_wanted;
    if (errno != EEXIST) return 0;
    for (int attempt = 0; attempt < READING_ATTEMPTS; attempt++) {
        char verdict[4] = "";
        if (readlink(path, verdict, sizeof verdict - 1) > 0) return strcmp(verdict, "yes") == 0;
        usleep(10000);
    }
    return 0;
}

static int is_first_on_its_clock(const uint64_t *clocks, int rank) {
    for (int earlier = 0; earlier < rank; earlier++)
        if (clocks[earlier] == clocks[rank]) return 0;
    return 1;
}

static void tell_time(int rank) {
    for (int exchange = 0; exchange < CLOCK_EXCHANGES; exchange++) {
        PMPI_Recv(NULL, 0, MPI_BYTE, rank, 0, clock_comm, MPI_STATUS_IGNORE);
        uint64_t now = tt_nanoseconds();
        PMPI_Send(&now, 1, MPI_UINT64_T, rank, 0, clock_comm);
    }
}

/* Takes rank 0's answer to be from the middle of the exchange. The quickest exchange has the smallest error. */
static struct clock_offset ask_time(void) {
    struct clock_offset offset = {0, 0};
    uint64_t quickest = UINT64_MAX;
    for (int exchange = 0; exchange < CLOCK_EXCHANGES; exchange++) {
        uint64_t before = tt_nanoseconds();
        uint64_t answer;
        PMPI_Sendrecv(NULL, 0, MPI_BYTE, 0, 0, &answer, 1, MPI_UINT64_T, 0, 0, clock_comm, MPI_STATUS_IGNORE);
        uint64_t duration = tt_nanoseconds() - before;
        if (duration < quickest) {
            quickest = duration;
            uint64_t middle = before + duration / 2;
            offset.ns = (int64_t)middle;
            offset.lead_ns = (int64_t)(answer - middle);
        }
    }
    return offset;
}

/* The first rank on each other clock compares it with rank 0's. The rest get zeros. */
static struct clock_offset measure_clock_offset(void) {
    int rank;
    int size;
    PMPI_Comm_rank(clock_comm, &rank);
    PMPI_Comm_size(clock_comm, &size);
    uint64_t our_clock = hash_of_our_clock();
    uint64_t *clocks = malloc((size_t)size * sizeof *clocks);
    PMPI_Allgather(&our_clock, 1, MPI_UINT64_T, clocks, 1, MPI_UINT64_T, clock_comm);

    struct clock_offset offset = {0, 0};
    if (rank == 0) {
        for (int other = 1; other < size; other++)
            if (is_first_on_its_clock(clocks, other)) tell_time(other);
    } else if (is_first_on_its_clock(clocks, rank)) {
        offset = ask_time();
    }
    free(clocks);
    return offset;
}

void compare_clocks_at_start(void) {
    MPI_Comm parent; /* Ranks that a job has spawned inherit its name. */
    PMPI_Comm_get_parent(&parent);
    if (!has_announced || parent != MPI_COMM_NULL || tt_process->ranks == 1 || !agree_to_compare()) return;
    PMPI_Comm_dup(MPI_COMM_WORLD, &clock_comm);
    tt_process->init = measure_clock_offset();
}

void compare_clocks_at_end(void) {
    if (clock_comm == MPI_COMM_NULL || !tt_process) return;
    tt_process->finalize = measure_clock_offset();
    PMPI_Comm_free(&clock_comm);
}
