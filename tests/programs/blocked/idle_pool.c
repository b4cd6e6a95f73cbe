/* Three threads do a little, and then wait on a semaphore while the main thread does the rest. */
#include <pthread.h>
#include <semaphore.h>

static sem_t done;

__attribute__((noinline)) static void count(long steps) {
    volatile double sum = 0;
    for (long i = 0; i < steps; i++) sum += i;
}

static void *helper(void *unused) {
    count(2000000);
    sem_wait(&done); /* CAUSE */
    return unused;
}

int main(void) {
    pthread_t threads[3];
    sem_init(&done, 0, 0);
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, helper, 0);
    count(100000000);
    for (int i = 0; i < 3; i++) sem_post(&done);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
}
