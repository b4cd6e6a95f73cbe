/* Twelve small kernels of different kinds. Choose with -DKERNEL=1 to 12. Each prints a checksum. */
#include <math.h>
#include <stdio.h>

enum { N = 2048, M = 96 };
static float x[N], y[N], z[N];
static double a[M][M], b[M][M], c[M][M];
static unsigned u[N], v[N];
static unsigned char bytes[N], other[N];
static unsigned long total;

__attribute__((noinline)) void kernel(int step) {
    (void)step; /* not every kernel uses it */
#if KERNEL == 1 /* scaled sum */
    for (int i = 0; i < N; i++) y[i] = 0.5f * y[i] + x[i];
#elif KERNEL == 2 /* polynomial */
    for (int i = 0; i < N; i++) z[i] = ((x[i] * 0.3f + 0.2f) * x[i] + 0.1f) * x[i] + (float)step;
#elif KERNEL == 3 /* smoothing */
    for (int i = 1; i < N - 1; i++) z[i] = (x[i - 1] + 2 * x[i] + x[i + 1]) * 0.25f + (float)step;
#elif KERNEL == 4 /* matrix times row */
    for (int k = 0; k < M; k++)
        for (int j = 0; j < M; j++) c[step % M][j] += a[step % M][k] * b[k][j];
#elif KERNEL == 5 /* lengths */
    for (int i = 0; i < N; i++) z[i] = sqrtf(x[i] * x[i] + y[i] * y[i] + (float)step);
#elif KERNEL == 6 /* inverse distances */
    for (int i = 0; i < N; i++) z[i] += 1 / sqrtf(x[i] + 1 + (float)(step % 7));
#elif KERNEL == 7 /* hashing */
    for (int i = 0; i < N; i++) v[i] = ((u[i] ^ u[i] >> 15) + (unsigned)step) * 2654435761u;
#elif KERNEL == 8 /* counting bits */
    for (int i = 0; i < N; i++) total += (unsigned long)__builtin_popcount(u[i] + (unsigned)step);
#elif KERNEL == 9 /* clamping */
    for (int i = 0; i < N; i++) v[i] = u[i] + (unsigned)step < v[i] ? u[i] : v[i] + 1;
#elif KERNEL == 10 /* blending bytes */
    for (int i = 0; i < N; i++) other[i] = (unsigned char)((bytes[i] * 77 + other[i] * 179 + step) >> 8);
#elif KERNEL == 11 /* rounding */
    for (int i = 0; i < N; i++) z[i] = floorf(x[i] * (float)step) - y[i];
#else /* rank-one update */
    for (int i = 0; i < M; i++)
        for (int j = 0; j < M; j++) c[i][j] += a[step % M][i] * b[step % M][j];
#endif
}

int main(void) {
    /* Thousands of steps for each kernel, so that all run for about as long. */
    static const int thousands[] = {70, 45, 50, 10, 6, 4, 25, 4, 25, 80, 5, 10};
    for (int i = 0; i < N; i++) {
        x[i] = (float)(i % 13) / 8;
        y[i] = (float)(i % 7);
        u[i] = (unsigned)i * 40503u;
        bytes[i] = (unsigned char)i;
    }
    for (int i = 0; i < M * M; i++) {
        a[i / M][i % M] = i % 5;
        b[i / M][i % M] = i % 3;
    }
    for (int step = 0; step < 1000 * thousands[KERNEL - 1]; step++) kernel(step);
    printf("%g %g %g %u %d %lu\n", y[77], z[77], c[7][7], v[77], other[77], total);
    return 0;
}
