/* Handles and blocks all signals, has a thread with the smallest stack, and waits on a pipe. */
#include <limits.h>
#include <pthread.h>

#include "common.h"

static void complain(int number) { _exit(number); }

NOINLINE void *small(void *unused) {
    volatile char room[2000];
    room[0] = 1;
    spin(4e7);
    return unused;
}

NOINLINE void await_input(int pipe) {
    char byte;
    if (read(pipe, &byte, 1) < 0) exit(1);
}

int main(void) {
    for (int number = 1; number < SIGCHLD; number++) signal(number, complain);
    signal(SIGURG, complain);
    spin(2e7);

    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, 0);

    pthread_attr_t tight;
    pthread_t thread;
    pthread_attr_init(&tight);
    pthread_attr_setstacksize(&tight, PTHREAD_STACK_MIN);
    pthread_create(&thread, &tight, small, 0);
    pthread_join(thread, 0);

    int ends[2];
    if (pipe(ends) || !fork()) {
        usleep(200000);
        _exit(0);
    }
    close(ends[1]);
    await_input(ends[0]);
}
