/* stopwatch SECONDS BYTES TURN_MS INPUT COMMAND...
 *
 * Runs the command under a limit of time and of memory, ends every process that it started, and writes one line to
 * descriptor 0: ENDING STATUS SECONDS CPU_SECONDS PEAK_BYTES QUEUED_SECONDS. `Outcome` in commands.py explains them.
 *
 * With a TURN_MS above 0, the command runs in turns. Each begins when a byte arrives on descriptor 0, and ends with the
 * line "paused". Only the turns count as its time. A turn goes on while the command sleeps or has several threads, as
 * a wait that ended during a pause would not be timed.
 *
 * Descriptor 0 is a socket to tracetune. When it closes, the command is ended, so nothing outlives tracetune even
 * after `kill -9`. A small parent also keeps the command's peak memory true: a child inherits the peak of the process
 * that forked it, which for Python is large.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    TRACETUNE_SOCKET = 0,
    POLL_MS = 50,
    MOST_OUTPUT_BYTES = 1 << 29,
    MOST_KILL_ROUNDS = 5000,
    NO_SIGNAL = 0,
    EXIT_CANNOT_START = 2,
    EXIT_NO_SUCH_COMMAND = 127, /* as in a shell */
};

/* A program counts as single-threaded if its first thread used at least this share of its CPU time. */
static const double SINGLE_THREADED_SHARE = 0.995;

struct limits {
    double seconds;
    double bytes;
    int turn_ms;
};

struct outcome {
    const char *ending;
    int wait_status;
    double cpu_seconds;
    double peak_bytes;
    double queued_seconds;
    double paused_seconds;
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double seconds_of(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec * 1e-6;
}

/* Returns the resident memory of a process, without the pages that it shares. */
static double private_bytes(int process) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/statm", process);
    FILE *file = fopen(path, "r");
    if (!file) return 0;
    double resident_pages, shared_pages;
    bool was_read = fscanf(file, "%*f %lf %lf", &resident_pages, &shared_pages) == 2;
    fclose(file);
    return was_read ? (resident_pages - shared_pages) * getpagesize() : 0;
}

/* Returns the private memory of all descendants of a process, and sends each the signal unless that is NO_SIGNAL. */
static double visit_descendants(int process, int signal) {
    char path[320];
    snprintf(path, sizeof path, "/proc/%d/task", process);
    DIR *threads = opendir(path);
    if (!threads) return 0;

    double bytes = 0;
    struct dirent *thread;
    while ((thread = readdir(threads))) {
        if (thread->d_name[0] == '.') continue;
        snprintf(path, sizeof path, "/proc/%d/task/%s/children", process, thread->d_name);
        FILE *children = fopen(path, "r");
        if (!children) continue;
        int child;
        while (fscanf(children, "%d", &child) == 1) {
            bytes += private_bytes(child);
            bytes += visit_descendants(child, signal);
            if (signal != NO_SIGNAL) kill(child, signal);
        }
        fclose(children);
    }
    closedir(threads);
    return bytes;
}

static bool has_too_much_output(int descriptor) {
    struct stat file;
    return fstat(descriptor, &file) == 0 && file.st_size > MOST_OUTPUT_BYTES;
}

/* Leaves the child a zombie, so that its entry in /proc can still be read. */
static bool has_exited(pid_t child) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0;
}

/* Whether the process has one thread, which is running or waits only for a core. */
static bool is_computing_alone(pid_t process) {
    char text[4096];
    snprintf(text, sizeof text, "/proc/%d/status", process);
    FILE *file = fopen(text, "r");
    if (!file) return false;
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    return strstr(text, "\nState:\tR") && strstr(text, "\nThreads:\t1\n");
}

/* Returns false if the socket was closed instead. */
static bool wait_for_turn(void) {
    char go;
    return read(TRACETUNE_SOCKET, &go, 1) == 1;
}

/* Stops the command until its next turn. Returns false if that never comes. */
static bool sit_out(pid_t child, struct outcome *outcome) {
    siginfo_t info = {0};
    kill(-child, SIGSTOP);
    waitid(P_PID, (id_t)child, &info, WSTOPPED | WEXITED | WNOWAIT);
    if (info.si_code != CLD_STOPPED) return true;

    double began = now();
    bool goes_on = send(TRACETUNE_SOCKET, "paused\n", 7, MSG_NOSIGNAL) == 7 && wait_for_turn();
    outcome->paused_seconds += now() - began;
    kill(-child, SIGCONT);
    return goes_on;
}

/* Collects the status of a child that has exited, and what it used. */
static void reap(pid_t child, struct outcome *outcome) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/schedstat", child);
    FILE *file = fopen(path, "r");
    double running_ns = 0, queued_ns = 0;
    bool has_schedstat = file && fscanf(file, "%lf %lf", &running_ns, &queued_ns) == 2;
    if (file) fclose(file);

    struct rusage usage = {0};
    wait4(child, &outcome->wait_status, 0, &usage);
    outcome->cpu_seconds = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
    double peak_bytes = (double)usage.ru_maxrss * 1024;
    if (peak_bytes > outcome->peak_bytes) outcome->peak_bytes = peak_bytes;

    /* schedstat covers only the first thread, so its wait for a core is the program's only if it did all the work. */
    if (has_schedstat && running_ns * 1e-9 > SINGLE_THREADED_SHARE * outcome->cpu_seconds)
        outcome->queued_seconds = queued_ns * 1e-9;
}

/* Turns the forked child into the command, in a process group of its own and with a file as its input. */
static _Noreturn void become_command(char **command, const char *input, const sigset_t *original_mask) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_SETMASK, original_mask, NULL);
    close(STDIN_FILENO);
    bool has_input = open(input, O_RDONLY) == STDIN_FILENO;
    if (has_input) execvp(command[0], command);
    fprintf(stderr, "%s: %s\n", has_input ? command[0] : input, strerror(errno));
    _exit(EXIT_NO_SUCH_COMMAND);
}

/* Waits until the command exits or reaches a limit, or tracetune wants it stopped. */
static struct outcome supervise(pid_t child, int signal_descriptor, struct limits limits, double began) {
    enum { SOCKET, SIGNALS, WATCHED };
    struct pollfd events[WATCHED] = {
        [SOCKET] = {.fd = TRACETUNE_SOCKET, .events = POLLIN},
        [SIGNALS] = {.fd = signal_descriptor, .events = POLLIN},
    };
    struct outcome outcome = {0};
    while (!outcome.ending) {
        int ready = poll(events, WATCHED, limits.turn_ms ? limits.turn_ms : POLL_MS);
        struct signalfd_siginfo received = {0};
        if (ready > 0 && events[SIGNALS].revents) {
            if (read(signal_descriptor, &received, sizeof received) < 0) continue;
        }
        /* Memory is read only when nothing happened, so that reading it never delays seeing the command's end. */
        if (ready == 0) {
            double bytes = visit_descendants(getpid(), NO_SIGNAL);
            if (bytes > outcome.peak_bytes) outcome.peak_bytes = bytes;
        }

        if (has_exited(child)) {
            reap(child, &outcome);
            outcome.ending = "exited";
        } else if (events[SOCKET].revents || received.ssi_signo == SIGTERM) {
            outcome.ending = "stopped";
        } else if (outcome.peak_bytes > limits.bytes) {
            outcome.ending = "memory";
        } else if (now() - began - outcome.paused_seconds > limits.seconds) {
            outcome.ending = "timeout";
        } else if (has_too_much_output(STDOUT_FILENO) || has_too_much_output(STDERR_FILENO)) {
            outcome.ending = "flood";
        } else if (limits.turn_ms && ready == 0 && is_computing_alone(child) && !sit_out(child, &outcome)) {
            outcome.ending = "stopped";
        }
    }
    return outcome;
}

/* Kills the command's process group, and then whatever has left that group, until no child remains. */
static void kill_descendants(pid_t child) {
    kill(-child, SIGKILL);
    for (int round = 0; round < MOST_KILL_ROUNDS; round++) {
        pid_t reaped;
        do {
            reaped = waitpid(-1, NULL, WNOHANG);
        } while (reaped > 0);
        if (reaped < 0) return;
        visit_descendants(getpid(), SIGKILL);
        usleep(1000);
    }
}

int main(int argc, char **argv) {
    if (argc < 6) return EXIT_CANNOT_START;
    struct limits limits = {.seconds = atof(argv[1]), .bytes = atof(argv[2]), .turn_ms = atoi(argv[3])};
    if (limits.turn_ms && !wait_for_turn()) return EXIT_CANNOT_START;

    /* The signals arrive through a descriptor, so that one poll waits for them and for the socket. */
    sigset_t signals, original_mask;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, &original_mask);
    int signal_descriptor = signalfd(-1, &signals, SFD_CLOEXEC);

    /* Orphans become our children, so that a process which leaves the command's group can still be found. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct rlimit no_core_files = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core_files);

    double began = now();
    pid_t child = fork();
    if (child < 0) return EXIT_CANNOT_START;
    if (child == 0) become_command(argv + 5, argv[4], &original_mask);
    struct outcome outcome = supervise(child, signal_descriptor, limits, began);
    double seconds = now() - began - outcome.paused_seconds;
    kill_descendants(child);

    int status = WIFSIGNALED(outcome.wait_status) ? -WTERMSIG(outcome.wait_status) : WEXITSTATUS(outcome.wait_status);
    dprintf(TRACETUNE_SOCKET, "%s %d %.9f %.6f %.0f %.9f\n", outcome.ending, status, seconds, outcome.cpu_seconds,
            outcome.peak_bytes, outcome.queued_seconds);
    return 0;
}
