/* stopwatch SECONDS BYTES COMMAND...: runs the command, ends all that it started, and reports on descriptor 0.
 *
 * Descriptor 0 is a socket to tracetune. When that closes, however tracetune ends, so does the command. Being small
 * also keeps the command's peak memory its own: a child inherits the peak of whoever forked it.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { POLL_MS = 50, MOST_OUTPUT = 1 << 29 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* The bytes that a process's descendants hold, shared pages aside. Each is sent the signal, unless that is 0. */
static double walk(int process, int signal) {
    char path[320];
    double bytes = 0;
    snprintf(path, sizeof path, "/proc/%d/task", process);
    DIR *threads = opendir(path);
    for (struct dirent *thread; threads && (thread = readdir(threads));) {
        snprintf(path, sizeof path, "/proc/%d/task/%s/children", process, thread->d_name);
        FILE *children = *thread->d_name == '.' ? NULL : fopen(path, "r");
        for (int child; children && fscanf(children, "%d", &child) == 1;) {
            double resident, shared;
            snprintf(path, sizeof path, "/proc/%d/statm", child);
            FILE *pages = fopen(path, "r");
            if (pages && fscanf(pages, "%*f %lf %lf", &resident, &shared) == 2) bytes += (resident - shared) * getpagesize();
            if (pages) fclose(pages);
            bytes += walk(child, signal);
            if (signal) kill(child, signal);
        }
        if (children) fclose(children);
    }
    if (threads) closedir(threads);
    return bytes;
}

static int floods(int descriptor) {
    struct stat file;
    return !fstat(descriptor, &file) && file.st_size > MOST_OUTPUT;
}

/* `queued` is how long it had to wait for a core, which is known only if its first thread did all the work. */
static int reap(pid_t child, int *status, struct rusage *usage, double *cpu, double *queued) {
    siginfo_t ended = {0};
    char path[64];
    double running = 0;
    if (waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT) || !ended.si_pid) return 0;
    snprintf(path, sizeof path, "/proc/%d/schedstat", child);
    FILE *file = fopen(path, "r");
    int is_known = file && fscanf(file, "%lf %lf", &running, queued) == 2;
    if (file) fclose(file);
    wait4(child, status, 0, usage);
    *cpu = (double)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) + (double)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1e-6;
    *queued = is_known && running * 1e-9 > 0.995 * *cpu ? *queued * 1e-9 : 0;
    return 1;
}

int main(int argc, char **argv) {
    if (argc < 4) return 2;
    double most_seconds = atof(argv[1]), most_bytes = atof(argv[2]), peak = 0, cpu = 0, queued = 0;
    sigset_t signals, before;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, &before);
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* what leaves the process group stays within reach */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    struct pollfd events[] = {{0, POLLIN, 0}, {signalfd(-1, &signals, SFD_CLOEXEC), POLLIN, 0}};

    double began = now();
    pid_t child = fork();
    if (child < 0) return 2;
    if (!child) {
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_SETMASK, &before, NULL);
        close(0);
        if (open("/dev/null", O_RDONLY) == 0) execvp(argv[3], argv + 3);
        fprintf(stderr, "%s: %s\n", argv[3], strerror(errno));
        _exit(127);
    }

    const char *ending = NULL;
    struct rusage usage = {0};
    int status = 0;
    while (!ending) {
        struct signalfd_siginfo got = {0};
        int ready = poll(events, 2, POLL_MS);
        if (ready > 0 && events[1].revents && read(events[1].fd, &got, sizeof got) < 0) continue;
        double bytes = ready ? 0 : walk(getpid(), 0);
        if (bytes > peak) peak = bytes;
        if (reap(child, &status, &usage, &cpu, &queued)) ending = "exited";
        else if (events[0].revents || got.ssi_signo == SIGTERM) ending = "stopped";
        else if (peak > most_bytes) ending = "memory";
        else if (now() - began > most_seconds) ending = "timeout";
        else if (floods(1) || floods(2)) ending = "flood";
    }
    double seconds = now() - began;

    kill(-child, SIGKILL);
    for (int tries = 0; tries < 5000; tries++) {
        pid_t ended;
        while ((ended = waitpid(-1, NULL, WNOHANG)) > 0) continue;
        if (ended < 0) break;
        walk(getpid(), SIGKILL);
        usleep(1000);
    }
    if ((double)usage.ru_maxrss * 1024 > peak) peak = (double)usage.ru_maxrss * 1024;
    dprintf(0, "%s %d %.9f %.6f %.0f %.9f\n", ending, WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status), seconds, cpu, peak, queued);
    return 0;
}
