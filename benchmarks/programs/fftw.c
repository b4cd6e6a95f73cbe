/* The transform of the example fft.c, on the same input, by a plan that FFTW has measured. Usage: fftw N. */
#include <fftw3.h>
#include <stdlib.h>
#include <tracetune_measure.h>

int main(int argc, char **argv) {
    long n = argc > 1 ? atol(argv[1]) : 1024;
    fftw_complex *in = fftw_alloc_complex(n), *out = fftw_alloc_complex(n);
    fftw_plan plan = fftw_plan_dft_1d(n, in, out, FFTW_FORWARD, FFTW_MEASURE);
    for (long j = 0; j < n; j++) {
        in[j][0] = j * j % 17 - 8;
        in[j][1] = j * 5 % 11 - 5;
    }
    TRACETUNE_MEASURE(fftw_execute(plan));
    double checksum[2] = {0, 0};
    for (long k = 0; k < n; k++)
        for (int part = 0; part < 2; part++) checksum[part] += out[k][part] * (k * k % 29 + 1);
    printf("%.12g %.12g\n", checksum[0] / n, checksum[1] / n);
    return 0;
}
