/* Waits for 0.1 s in the way that its argument names, between two stretches of work. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { WAIT_US = 100000, WORK_NS = 20000000 };

static const char *way;
static sem_t semaphore;
static pthread_spinlock_t lock;
static int channel[2];
static volatile int has_begun;
static volatile int is_over;

static int is(const char *name) {
    return strcmp(way, name) == 0;
}

static long cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((noinline)) static void work(void) {
    long until = cpu_ns() + WORK_NS;
    while (cpu_ns() < until)
        for (volatile int i = 0; i < 100000; i++) {}
}

static void *end_the_wait(void *unused) {
    pthread_spin_lock(&lock);
    sem_post(&semaphore);
    while (!has_begun) usleep(1000);
    usleep(WAIT_US);
    is_over = 1;
    pthread_spin_unlock(&lock);
    sem_post(&semaphore);
    syscall(SYS_futex, &is_over, FUTEX_WAKE_PRIVATE, 1);
    return write(channel[1], "x\n", 2) == 2 ? NULL : unused;
}

static inline void relax(void) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    __asm__ volatile("yield");
#endif
}

__attribute__((noinline)) static void await(void) {
    char text[8];
    struct pollfd input = {channel[0], POLLIN, 0};
    has_begun = 1;
    if (is("sleep")) usleep(WAIT_US);
    if (is("semaphore")) sem_wait(&semaphore);
    if (is("futex")) syscall(SYS_futex, &is_over, FUTEX_WAIT_PRIVATE, 0, NULL);
    if (is("poll")) poll(&input, 1, -1);
    if (is("pipe") && read(channel[0], text, 1) != 1) _exit(1);
    if (is("line") && !fgets(text, sizeof text, fdopen(channel[0], "r"))) _exit(1);
    if (is("unwrapped")) syscall(SYS_read, channel[0], text, 1);
    if (is("spin-lock")) pthread_spin_lock(&lock);
    if (is("yields")) while (!is_over) sched_yield();
    if (is("polls")) while (poll(&input, 1, 0) == 0) {}
    if (is("pause")) while (!is_over) relax();
    if (is("flag")) while (!is_over) {}
    if (is("reads") && !fcntl(channel[0], F_SETFL, O_NONBLOCK)) while (read(channel[0], text, 1) < 0) {}
    has_begun = 2; /* No call above is a tail call. */
}

int main(int count, char **arguments) {
    way = arguments[count - 1];
    pthread_t other;
    if (pipe(channel) || sem_init(&semaphore, 0, 0) || pthread_spin_init(&lock, 0)) return 1;
    pthread_create(&other, NULL, end_the_wait, NULL);
    sem_wait(&semaphore);
    work();
    await();
    work();
    return pthread_join(other, NULL);
}
