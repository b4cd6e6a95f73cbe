/* A part of replay.h: finds the pages that a copy of the process has written, and compares those of two copies. */
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_MAPPINGS = 1 << 16,
    LISTING_BYTES = 1 << 24,
    MOST_WRITTEN_BYTES = 1 << 30,
    SMALLEST_PAGE = 4096,
    RUNTIME_BSS_BYTES = 1 << 16, /* that follow the data of a run-time library, at most */
    RETURNED_WORDS = 12,
};

struct mapping {
    uintptr_t start, end;
    bool is_readable, is_writable, is_executable, is_shared;
    bool is_file, is_device, is_heap;
    bool is_runtime; /* the data of the C library or of OpenMP's, which is no result */
};

struct mappings {
    int count;
    struct mapping all[MOST_MAPPINGS];
    char listing[LISTING_BYTES];
};

/* What a call left behind: the pages that it wrote, in the order of their addresses, and the registers that count. */
struct results {
    long threads;
    uint64_t returned[RETURNED_WORDS];
    long count;
    uintptr_t addresses[MOST_WRITTEN_BYTES / SMALLEST_PAGE];
    char pages[MOST_WRITTEN_BYTES];
};

static uintptr_t page_bytes(void) {
    return (uintptr_t)getpagesize();
}

static bool names_a_runtime(const char *path) {
    static const char *const names[] = {"/libc.so", "/libc-", "/ld-", "/libpthread", "/libgomp", "/libomp"};
    for (size_t index = 0; index < sizeof names / sizeof *names; index++)
        if (strstr(path, names[index])) return true;
    return false;
}

/* `maps` is this process's file of that name. It allocates nothing, since the heap is among the results. */
static void read_mappings(int maps, struct mappings *mappings) {
    long length = 0, more;
    while ((more = pread(maps, mappings->listing + length, LISTING_BYTES - 1 - (size_t)length, length)) > 0)
        length += more;
    mappings->listing[length] = 0;
    mappings->count = 0;
    char *line = mappings->listing, *end;
    for (; mappings->count < MOST_MAPPINGS && (end = strchr(line, '\n')); line = end + 1) {
        *end = 0;
        struct mapping *mapping = &mappings->all[mappings->count++];
        mapping->start = strtoul(line, &line, 16);
        mapping->end = strtoul(line + 1, &line, 16);
        mapping->is_readable = line[1] == 'r';
        mapping->is_writable = line[2] == 'w';
        mapping->is_executable = line[3] == 'x';
        mapping->is_shared = line[4] == 's';
        mapping->is_file = strchr(line, '/');
        mapping->is_device = strstr(line, " /dev/") && !strstr(line, " /dev/shm/") && !strstr(line, " /dev/zero");
        mapping->is_heap = strstr(line, "[heap]");
        mapping->is_runtime = names_a_runtime(line);
    }
}

static const struct mapping *mapping_at(const struct mappings *mappings, uintptr_t address) {
    int low = 0, high = mappings->count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (mappings->all[middle].end <= address) low = middle + 1;
        else high = middle;
    }
    return low < mappings->count && mappings->all[low].start <= address ? &mappings->all[low] : NULL;
}

/* After a fork every page is shared, until it is written. These bits are those of /proc/self/pagemap. */
static bool is_written(uint64_t entry) {
    bool is_present = entry >> 63, is_swapped = entry >> 62 & 1, is_of_a_file = entry >> 61 & 1;
    bool is_exclusive = entry >> 56 & 1;
    return is_swapped || (is_present && is_exclusive && !is_of_a_file);
}

/* Copies the written pages from `start` to `end`. Returns false if that is not possible. */
static bool keep_written_pages(int pagemap, uintptr_t start, uintptr_t end, struct results *results) {
    enum { ENTRIES = 512 };
    uint64_t entries[ENTRIES];
    uintptr_t size = page_bytes();
    for (uintptr_t first = start / size; first < end / size; first += ENTRIES) {
        size_t count = end / size - first < ENTRIES ? end / size - first : ENTRIES;
        if (pread(pagemap, entries, count * sizeof *entries, (off_t)(first * sizeof *entries)) <= 0) return false;
        for (size_t index = 0; index < count; index++) {
            if (!is_written(entries[index])) continue;
            if ((uintptr_t)results->count >= MOST_WRITTEN_BYTES / size) return false;
            results->addresses[results->count] = (first + index) * size;
            memcpy(results->pages + (uintptr_t)results->count++ * size, (void *)((first + index) * size), size);
        }
    }
    return true;
}

#include "free_memory.h"

/* The stack below `floor` was the call's own, and holds no result. */
static bool keep_results(int pagemap, const struct mappings *mappings, uintptr_t floor, struct results *results) {
    results->count = 0;
    for (const struct mapping *mapping = mappings->all; mapping < mappings->all + mappings->count; mapping++) {
        if (!mapping->is_writable || mapping->is_shared || mapping->is_runtime) continue;
        uintptr_t start = mapping->start;
        if (!mapping->is_file && mapping > mappings->all && mapping[-1].is_runtime && mapping[-1].end == start)
            start += RUNTIME_BSS_BYTES;
        if (mapping->start <= floor && floor < mapping->end) start = floor;
        if (!keep_written_pages(pagemap, start, mapping->end, results)) return false;
    }
    mark_free_memory(mappings, results);
    return true;
}

/* ---- Comparing. This is done by a process that still has the memory as it was before the call. ---- */

struct comparison {
    const struct order *order;
    const struct mappings *before;
    uintptr_t floor;
    /* The twin is a second call of the reference. Where the two differ, there is a time, an id or padding. */
    const struct results *reference, *twin, *trial;
};

static uintptr_t thread_pointer(void) {
#ifdef __x86_64__
    return (uintptr_t)pthread_self();
#else
    return (uintptr_t)__builtin_thread_pointer();
#endif
}

/* The kernel writes there on which core the thread runs. */
static bool is_in_rseq_area(uintptr_t address) {
    enum { RSEQ_BYTES = 32 };
    extern const ptrdiff_t __rseq_offset __attribute__((weak));
    return &__rseq_offset && address - (thread_pointer() + (uintptr_t)__rseq_offset) < RSEQ_BYTES;
}

static bool are_near(double one, double other, const struct order *order) {
    if (fpclassify(one) == FP_SUBNORMAL || fpclassify(other) == FP_SUBNORMAL) return false; /* as small integers are */
    double largest = fabs(one) > fabs(other) ? fabs(one) : fabs(other);
    return isfinite(largest) && fabs(one - other) <= order->tolerance * largest + order->absolute_tolerance;
}

static bool are_near_floats(float one, float other, const struct order *order) {
    bool are_integers = fpclassify(one) == FP_SUBNORMAL || fpclassify(other) == FP_SUBNORMAL;
    return !memcmp(&one, &other, sizeof one) || (!are_integers && are_near(one, other, order));
}

static const struct mapping *constants_at(const struct mappings *mappings, uint64_t word) {
    const struct mapping *mapping = mapping_at(mappings, word);
    return mapping && mapping->is_file && mapping->is_readable && !mapping->is_writable ? mapping : NULL;
}

/* Each version has its own copy of functions and constants. The size of a constant is unknown, so it counts as text. */
static bool point_to_like_constants(const struct mappings *mappings, uint64_t one, uint64_t other) {
    enum { COMPARED_BYTES = 64 };
    const struct mapping *ones = constants_at(mappings, one), *others = constants_at(mappings, other);
    if (!ones || !others) return false;
    if (ones->is_executable || one + COMPARED_BYTES > ones->end || other + COMPARED_BYTES > others->end) return true;
    uint64_t first_word;
    memcpy(&first_word, (const void *)one, sizeof first_word);
    bool is_table_of_pointers = mapping_at(mappings, first_word);
    return is_table_of_pointers || !strncmp((const char *)one, (const char *)other, COMPARED_BYTES);
}

/* Memory has no types. So a tolerance takes a word for a double or for two floats, whichever agree. */
static bool agree(const struct comparison *comparison, uint64_t expected, uint64_t twins, uint64_t got) {
    if (expected == got || expected != twins || expected == FREE_WORD || got == FREE_WORD) return true;
    if (point_to_like_constants(comparison->before, expected, got)) return true;
    const struct order *order = comparison->order;
    if (!order->tolerance && !order->absolute_tolerance) return false;
    union {
        uint64_t word;
        double wide;
        float narrow[2];
    } one = {expected}, other = {got};
    return are_near(one.wide, other.wide, order) || (are_near_floats(one.narrow[0], other.narrow[0], order) &&
                                                     are_near_floats(one.narrow[1], other.narrow[1], order));
}

static const uint64_t *written_page(const struct results *results, uintptr_t address) {
    long low = 0, high = results->count;
    while (low < high) {
        long middle = (low + high) / 2;
        if (results->addresses[middle] < address) low = middle + 1;
        else high = middle;
    }
    if (low == results->count || results->addresses[low] != address) return NULL;
    return (const uint64_t *)(results->pages + (uintptr_t)low * page_bytes());
}

static bool page_agrees(const struct comparison *comparison, uintptr_t address) {
    const struct mapping *mapping = mapping_at(comparison->before, address);
    bool is_new = !mapping || !mapping->is_readable;
    const uint64_t *reference = written_page(comparison->reference, address);
    const uint64_t *twin = written_page(comparison->twin, address), *trial = written_page(comparison->trial, address);
    /* To start threads, a version also writes their stacks, the free parts of the heap, and this thread's own data. */
    bool has_new_threads = comparison->trial->threads != comparison->reference->threads;
    bool is_threads_own = address - (thread_pointer() - 3 * page_bytes()) < 4 * page_bytes();
    if (has_new_threads && (is_new || !reference || is_threads_own)) return true;
    if (reference && trial && !memcmp(reference, trial, page_bytes())) return true;

    for (uintptr_t index = 0, words = page_bytes() / sizeof(uint64_t); index < words; index++) {
        const uint64_t *word = (const uint64_t *)address + index;
        uint64_t before = is_new ? 0 : *word;
        uint64_t expected = reference ? reference[index] : before;
        if (agree(comparison, expected, twin ? twin[index] : before, trial ? trial[index] : before)) continue;
        bool is_below_the_caller = (uintptr_t)word < comparison->floor && comparison->floor < address + page_bytes();
        bool may_be_free = has_new_threads && mapping->is_heap && expected == before;
        if (!is_below_the_caller && !may_be_free && !is_in_rseq_area((uintptr_t)word)) return false;
    }
    return true;
}

static bool results_agree(const struct comparison *comparison) {
    const struct results *reference = comparison->reference, *twin = comparison->twin, *trial = comparison->trial;
    for (int index = 0; index < RETURNED_WORDS; index++)
        if (!agree(comparison, reference->returned[index], twin->returned[index], trial->returned[index])) return false;
    for (long index = 0; index < reference->count; index++)
        if (!page_agrees(comparison, reference->addresses[index])) return false;
    for (long index = 0; index < trial->count; index++)
        if (!written_page(reference, trial->addresses[index]) && !page_agrees(comparison, trial->addresses[index]))
            return false;
    return true;
}
