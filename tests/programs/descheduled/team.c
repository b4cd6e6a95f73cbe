/* An OpenMP team of four threads for each core. */
#include <omp.h>
#include <stdio.h>

int main(void) {
#ifdef MENDED
    int threads = omp_get_num_procs();
#else
    int threads = 4 * omp_get_num_procs();
#endif
    unsigned long total = 0;
#pragma omp parallel for num_threads(threads) reduction(+ : total) /* CAUSE */
    for (int row = 0; row < 64; row++) {
        unsigned long state = row;
        for (int i = 0; i < 2000000; i++) state = state * 6364136223846793005UL + (state >> 29);
        total += state;
    }
    printf("%lx\n", total);
}
