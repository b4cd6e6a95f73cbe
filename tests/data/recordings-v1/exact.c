/* Exact calls, with everything that happens inside one node. */
#define _GNU_SOURCE
#include <omp.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <tracetune.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
static volatile int sink;

NOINLINE void tiny(void) { sink++; }
NOINLINE void work(void) { sink++; }
NOINLINE void nap(void) { sleep(5); } /* more ticks than fit into a record's first word */

NOINLINE void *worker(void *argument) {
    work();
    return argument;
}

NOINLINE void save(void) {
    static char data[5000];
    int file = memfd_create("data", 0);
    if (write(file, data, 5000) + pread(file, data, 3000, 0) != 8000) exit(1);
}

NOINLINE void share(void) {
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2)
    {
#pragma omp critical
        work();
        omp_set_lock(&lock);
        omp_unset_lock(&lock);
#pragma omp barrier
#pragma omp task
        work();
#pragma omp taskwait
        sink++;
    }
}

int main(void) {
    tracetune_begin("a marked region");
    for (int i = 0; i < 12000; i++) tiny();
    tracetune_end();
    nap();
    save();
    if (!fork()) {
        work();
        exit(0);
    }
    wait(NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
    share();
    return 0;
}
