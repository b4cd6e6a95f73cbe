/* A mixed-radix Fourier transform that marks its choices. Usage: fft N, where N has no prime factor above 19. */
#include <math.h>
#include <stdlib.h>
#include <tracetune_choice.h>
#ifdef _OPENMP
#include <omp.h>
#else
#define omp_get_max_threads() 1
#endif

#include "fft_codelets.h"

enum { FEWEST_TO_BUFFER = 1024, FEWEST_FOR_THREADS = 4096 };

/* A transform of n points is a base case, or `radix` transforms of a part each and then their combination. */
struct plan {
    long n;
    long radix; /* 0 for a base case */
    long is_buffered;
    long threads;
    long scratch; /* how many numbers it needs */
    struct plan *part;
    vector *twiddles;
};

static int has_codelet(long n) {
    return n <= LARGEST_CODELET && codelets[n].base_case;
}

static vector *twiddles_for(long radix, long length) {
    long steps = (length + LANES - 1) / LANES;
    number *twiddles = aligned_alloc(64, (steps * (radix - 1) * sizeof(vector) + 63) / 64 * 64), *next = twiddles;
    for (long first = 0; first < length; first += LANES)
        for (long j = 1; j < radix; j++)
            for (long k = first; k < first + LANES; k++) {
                double angle = -2 * M_PI * j * (k < length ? k : first) / (radix * length);
                *next++ = (number){cos(angle), sin(angle)};
            }
    return (vector *)twiddles;
}

/* Returns null if there is no way to do it. */
struct plan *make_plan(long n) {
    static const long no_and_yes[] = {0, 1};
    long radices[LARGEST_CODELET];
    int radix_count = 0;
    for (long radix = 2; radix < n && radix <= LARGEST_CODELET; radix++)
        if (n % radix == 0 && has_codelet(radix)) radices[radix_count++] = radix;
    if (!radix_count && !has_codelet(n)) return NULL;

    struct plan *plan = calloc(1, sizeof *plan);
    plan->n = n;
    if (!radix_count || (has_codelet(n) && TRACETUNE_CHOOSE(base_case, no_and_yes, 2, n))) return plan;

    long thread_counts[] = {1, omp_get_max_threads()};
    int may_use_threads = n >= FEWEST_FOR_THREADS && thread_counts[1] > 1;
    plan->threads = TRACETUNE_CHOOSE(threads, thread_counts, may_use_threads ? 2 : 1, n);
    plan->is_buffered = TRACETUNE_CHOOSE(buffering, no_and_yes, n >= FEWEST_TO_BUFFER ? 2 : 1, n);
    plan->radix = TRACETUNE_CHOOSE(radix, radices, radix_count, n);
    plan->part = make_plan(n / plan->radix);
    if (!plan->part) {
        free(plan);
        return NULL;
    }
    plan->twiddles = twiddles_for(plan->radix, plan->part->n);
    plan->scratch = plan->is_buffered * n + (plan->threads > 1 ? plan->radix : 1) * plan->part->scratch;
    return plan;
}

void transform(const struct plan *plan, const number *in, long stride, number *out, number *scratch) {
    const struct plan *part = plan->part;
    long radix = plan->radix;
    if (!radix) {
        codelets[plan->n].base_case(in, stride, out, 1);
        return;
    }
    long length = part->n, start_stride = stride, part_stride = stride * radix;
    if (!part->radix) {
        codelets[length].base_case(in, stride, out, radix);
        codelets[radix].combination(out, length, plan->twiddles);
        return;
    }
    if (plan->is_buffered) { /* Each part then reads points that lie side by side. */
        for (long k = 0; k < length; k++)
            for (long j = 0; j < radix; j++) scratch[j * length + k] = in[(k * radix + j) * stride];
        in = scratch;
        scratch += plan->n;
        start_stride = length;
        part_stride = 1;
    }
    if (plan->threads > 1) {
#ifdef _OPENMP
#pragma omp parallel for num_threads(plan->threads)
#endif
        for (long j = 0; j < radix; j++)
            transform(part, in + j * start_stride, part_stride, out + j * length, scratch + j * part->scratch);
    } else {
        for (long j = 0; j < radix; j++) transform(part, in + j * start_stride, part_stride, out + j * length, scratch);
    }
    codelets[radix].combination(out, length, plan->twiddles);
}

int main(int argc, char **argv) {
    long n = argc > 1 ? atol(argv[1]) : 1024;
    struct plan *plan = n > 1 ? make_plan(n) : NULL;
    if (!plan) {
        fprintf(stderr, "%ld is no product of primes up to 19\n", n);
        return 1;
    }
    /* The output begins some cache lines further into its page than the input, or their lines would collide. */
    long padded = (n + 3) / 4 * 4 + 20;
    number *in = aligned_alloc(64, (2 * padded + (plan->scratch + 3) / 4 * 4) * sizeof *in), *out = in + padded;
    for (long j = 0; j < n; j++) in[j] = (number){j * j % 17 - 8, j * 5 % 11 - 5};
    TRACETUNE_MEASURE(transform(plan, in, 1, out, out + padded));
    number checksum = {0, 0};
    for (long k = 0; k < n; k++) checksum += out[k] * (double)(k * k % 29 + 1);
    printf("%.12g %.12g\n", checksum[0] / n, checksum[1] / n);
    return 0;
}
