#include "common.h"

int main(void) {
#pragma omp parallel
#pragma omp single
#pragma omp taskloop num_tasks(20)
    for (int i = 0; i < 20; i++) spin(1e6);
}
