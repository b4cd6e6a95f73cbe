/* A thread that waits for a mutex, a file, and a forked child. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>

#include "common.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

NOINLINE void *worker(void *unused) {
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

NOINLINE void save(void) {
    static char data[5000];
    int file = open("data", O_RDWR | O_CREAT, 0600);
    if (write(file, data, 5000) != 5000 || pread(file, data, 3000, 0) != 3000) exit(1);
}

int main(void) {
    pthread_t thread;
    pthread_mutex_lock(&lock);
    pthread_create(&thread, 0, worker, 0);
    usleep(200000);
    pthread_mutex_unlock(&lock);
    pthread_join(thread, 0);
    save();
    if (!fork()) {
        spin(9);
        exit(0);
    }
    wait(0);
}
