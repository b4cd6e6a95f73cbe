/* A thread spins on a flag while the main thread computes. */
#include <pthread.h>
#include <stdatomic.h>

#ifdef __x86_64__
#define RELAX() __asm__ volatile("pause")
#else
#define RELAX() __asm__ volatile("yield")
#endif

static atomic_int ready;

static void *consumer(void *unused) {
    while (!atomic_load(&ready)) RELAX(); /* CAUSE */
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, consumer, 0);
    volatile double sum = 0;
    for (long i = 0; i < 80000000; i++) sum += i;
    atomic_store(&ready, 1);
    pthread_join(thread, 0);
}
