/* What the generated transforms of fft.c are written in. A vector has LANES complex numbers, one of each transform. */
typedef double number __attribute__((vector_size(16), aligned(8), may_alias)); /* a real and an imaginary part */
typedef double vector __attribute__((vector_size(16 * LANES), aligned(8), may_alias));
#define INLINE static inline __attribute__((always_inline))

/* The second lane lies `next` numbers after the first. With 0, both work on the same transform. */
#if LANES == 2
#define SHUFFLE(x, first, second) __builtin_shufflevector(x, x, first, second, 2 + first, 2 + second)
#define SIGNS ((vector){-1, 1, -1, 1})
INLINE vector load(const number *from, long next) {
    return __builtin_shufflevector(from[0], from[next], 0, 1, 2, 3);
}
INLINE void store(number *to, long next, vector value) {
    to[0] = __builtin_shufflevector(value, value, 0, 1);
    to[next] = __builtin_shufflevector(value, value, 2, 3);
}
#else
#define SHUFFLE(x, first, second) ((vector){x[first], x[second]})
#define SIGNS ((vector){-1, 1})
#define load(from, next) ((void)(next), *(from))
#define store(to, next, value) ((void)(next), *(to) = (value))
#endif

INLINE vector times_i(vector x) {
    return SHUFFLE(x, 1, 0) * SIGNS;
}

INLINE vector times(vector x, vector factor) {
    return x * SHUFFLE(factor, 0, 0) + times_i(x) * SHUFFLE(factor, 1, 1);
}

struct codelets {
    /* Makes `count` transforms. They begin `stride` apart in the input, and follow each other in the output. */
    void (*base_case)(const number *in, long stride, number *out, long count);
    /* Combines transforms of `length` points, which follow each other, into one. */
    void (*combination)(number *data, long length, const vector *twiddles);
};

#define INPUT(j) load(in + (first + j * count) * stride, next * stride)
#define OUTPUT(k, value) store(out + first * points + k, next * points, value)
#define BASE_CASE(size, ...) \
    static void base_case_##size(const number *in, long stride, number *out, long count) { \
        const long points = size; \
        for (long first = 0; first < count; first += LANES) { \
            long next = first + 1 < count; \
            __VA_ARGS__ \
        } \
    }

#define TWIDDLED(j) (j ? times(load(data + j * length, next), twiddles[j ? j - 1 : 0]) : load(data, next))
#define RESULT(k, value) store(data + k * length, next, value)
#define COMBINATION(size, ...) \
    static void combination_##size(number *data, long length, const vector *twiddles) { \
        for (long first = 0; first < length; first += LANES, data += LANES, twiddles += size - 1) { \
            long next = first + 1 < length; \
            __VA_ARGS__ \
        } \
    }
