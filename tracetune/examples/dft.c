/* Discrete Fourier transforms of length N, by one of four methods. Usage: dft [N]. Choose with -DMETHOD=…. */
#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef METHOD
#define METHOD mixed_radix
#endif
#ifndef CMPLX /* glibc defines it only for GCC */
#define CMPLX(real, imaginary) __builtin_complex((double)(real), (double)(imaginary))
#endif
typedef double complex number;

/* C's own product also handles infinities, which is slow. */
static number times(number a, number b) {
    return CMPLX(creal(a) * creal(b) - cimag(a) * cimag(b), creal(a) * cimag(b) + cimag(a) * creal(b));
}

static number *roots_of(long n) {
    number *roots = malloc((size_t)n * sizeof *roots);
    for (long k = 0; k < n; k++) roots[k] = cexp(-2 * M_PI * I * (double)k / (double)n);
    return roots;
}

void direct(long n, const number *in, number *out) {
    static number *roots;
    if (!roots) roots = roots_of(n);
    for (long k = 0; k < n; k++) {
        number sum = 0;
        long root = 0; /* j * k modulo n */
        for (long j = 0; j < n; j++) {
            sum += times(in[j], roots[root]);
            root += k;
            root -= root >= n ? n : 0;
        }
        out[k] = sum;
    }
}

/* Only for powers of two. */
void radix_2(long n, const number *in, number *out) {
    static number *roots;
    if (!roots) roots = roots_of(n);
    for (long k = 0, reversed = 0; k < n; k++) {
        out[reversed] = in[k];
        /* Add 1 to the number whose bits are reversed: the carry runs downwards. */
        for (long bit = n / 2; bit; bit /= 2) {
            reversed ^= bit;
            if (reversed & bit) break;
        }
    }
    for (long half = 1, step = n / 2; half < n; half *= 2, step /= 2)
        for (long first = 0; first < n; first += 2 * half)
            for (long k = 0; k < half; k++) {
                number odd = times(out[first + half + k], roots[k * step]);
                out[first + half + k] = out[first + k] - odd;
                out[first + k] += odd;
            }
}

/* Transforms interleaved parts, as many as the smallest prime factor of n, and combines them. */
static void split(long n, long stride, const number *in, number *out, const number *roots, number *scratch) {
    long factor = 2;
    while (n % factor) factor = factor * factor > n ? n : factor + 1;
    long part = n / factor;
    long whole = n * stride;
    for (long j = 0; j < factor; j++) {
        if (part == 1) out[j] = in[j * stride];
        else split(part, stride * factor, in + j * stride, out + j * part, roots, scratch);
    }
    for (long k = 0; k < part; k++) {
        for (long j = 0; j < factor; j++) scratch[j] = out[j * part + k];
        for (long to = k; to < n; to += part) {
            number sum = scratch[0];
            long root = 0;
            for (long j = 1; j < factor; j++) {
                root += to * stride;
                root -= root >= whole ? whole : 0;
                sum += times(scratch[j], roots[root]);
            }
            out[to] = sum;
        }
    }
}

/* Fast while N's prime factors are small. */
void mixed_radix(long n, const number *in, number *out) {
    static number *roots, *scratch;
    if (!roots) {
        roots = roots_of(n);
        scratch = malloc((size_t)n * sizeof *scratch);
    }
    split(n, 1, in, out, roots, scratch);
}

/* Any length, as a convolution of a longer power of two. */
void bluestein(long n, const number *in, number *out) {
    static number *chirp, *filter, *a, *b;
    static long size = 1;
    if (!chirp) {
        while (size < 2 * n - 1) size *= 2;
        chirp = calloc((size_t)(n + 3 * size), sizeof *chirp);
        filter = chirp + n;
        a = filter + size;
        b = a + size;
        for (long k = 0; k < n; k++) {
            chirp[k] = cexp(-M_PI * I * (double)(k * k % (2 * n)) / (double)n);
            a[k] = a[(size - k) % size] = conj(chirp[k]);
        }
        radix_2(size, a, filter);
    }
    for (long k = 0; k < size; k++) a[k] = k < n ? times(in[k], chirp[k]) : 0;
    radix_2(size, a, b);
    for (long k = 0; k < size; k++) a[k] = conj(times(b[k], filter[k]));
    radix_2(size, a, b);
    for (long k = 0; k < n; k++) out[k] = times(conj(b[k]), chirp[k]) / (double)size;
}

int main(int argc, char **argv) {
    long n = argc > 1 ? atol(argv[1]) : 360;
    number *in = malloc((size_t)n * sizeof *in);
    number *out = malloc((size_t)n * sizeof *out);
    if (n < 2 || !in || !out) return 2;
    for (long k = 0; k < n; k++) in[k] = CMPLX((double)(k * 7 % 11), (double)(k % 5));
    double weighted = 0;
    for (long repeat = 0; repeat < 1 + 100000 / n; repeat++) {
        METHOD(n, in, out);
        weighted += creal(out[repeat % n]) * creal(out[repeat % n]) + fabs(cimag(out[(repeat * 3 + 1) % n]));
    }
    printf("n %ld weighted %.9g\n", n, weighted);
    return 0;
}
