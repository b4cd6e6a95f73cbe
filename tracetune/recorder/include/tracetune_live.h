/* Lets `tracetune adapt` replace a kernel while the program runs. Needs no library, and does nothing on its own.
 *
 *     for (int step = 0; step < steps; step++)
 *         TRACETUNE_LIVE(multiply, (double)step / steps, multiply(n, a, b, c));
 *
 * That is the kernel, the share of the run that is done (0 if unknown), and the statement that calls it. Use it in one
 * place, on one thread: just before that statement is the only moment at which the kernel changes.
 */
#ifndef TRACETUNE_LIVE_H
#define TRACETUNE_LIVE_H

#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* The memory that the program shares with tracetune. tuning/live/link.py has the same layout. */
struct tracetune_link {
    int64_t wanted; /* Swaps are numbered. This is the latest that tracetune asked for, */
    int64_t active; /* the latest that the program has dealt with, */
    int64_t failed; /* and the latest that it could not make. */
    int64_t calls;
    int64_t calls_at_swap;
    double progress;
    double kernel_seconds; /* Of all calls together. */
    double seconds[64];    /* Of each of the latest calls, as a ring. */
    char library[4096];    /* That has the wanted kernel. It is empty for the program's own. */
    char variable[512];    /* A global that the library must share with the program. */
    char problem[512];     /* Why a swap failed. */
    int64_t can_compare;   /* Set by the program. One that was built with an older header cannot. */
    int64_t compare_wanted; /* Comparisons are numbered like swaps. */
    int64_t compare_begun;
    char comparer[4096];   /* The library that compares the results of the wanted kernel with the program's own. */
};

struct tracetune_site {
    struct tracetune_link *link; /* Null outside `tracetune adapt`. */
    void *kernel;                /* Null for the program's own. */
    double began;
    int is_sought;
    void (*end_replay)(void); /* Set only in a copy of the program, which makes one call for a comparison. */
};

static inline double tracetune_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline struct tracetune_link *tracetune_open_link(void) {
    const char *path = getenv("TRACETUNE_LIVE");
    int file = path ? open(path, O_RDWR) : -1;
    if (file < 0) return NULL;
    void *mapped = mmap(NULL, sizeof(struct tracetune_link), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return mapped == MAP_FAILED ? NULL : (struct tracetune_link *)mapped;
}

/* No library is ever closed, because threads that it started may live on. */
static inline void *tracetune_load_kernel(const struct tracetune_link *link, const char *name) {
    if (*link->variable && !dlsym(dlopen(NULL, RTLD_NOW), link->variable)) return NULL;
    void *library = dlopen(link->library, RTLD_NOW);
    return library ? dlsym(library, name) : NULL;
}

static inline void tracetune_swap(struct tracetune_site *site, const char *name, int64_t wanted) {
    struct tracetune_link *link = site->link;
    int wants_own = !*link->library;
    void *kernel = wants_own ? NULL : tracetune_load_kernel(link, name);
    if (kernel || wants_own) {
        site->kernel = kernel;
    } else {
        link->failed = wanted;
        snprintf(link->problem, sizeof link->problem, "%.500s", dlerror());
    }
    link->calls_at_swap = link->calls;
    __atomic_store_n(&link->active, wanted, __ATOMIC_RELEASE);
}

/* Returns null in the program, which runs on, and in each copy of it the kernel to call. */
static inline void *tracetune_compare(struct tracetune_site *site, const char *name, void *own, int64_t wanted) {
    struct tracetune_link *link = site->link;
    typedef void *comparing(const char *library, void *own, void *kernel, void (**end_replay)(void));
    void *kernel = tracetune_load_kernel(link, name);
    void *comparer = kernel ? dlopen(link->comparer, RTLD_NOW) : NULL;
    comparing *compare = comparer ? (comparing *)dlsym(comparer, "tracetune_compare_kernels") : NULL;
    if (!compare) snprintf(link->problem, sizeof link->problem, "%.500s", dlerror());
    void *replayed = compare ? compare(link->library, own, kernel, &site->end_replay) : NULL;
    if (!replayed) __atomic_store_n(&link->compare_begun, wanted, __ATOMIC_RELEASE);
    return replayed;
}

/* Returns the kernel to call now. `own` is the one that the program was built with. */
static inline void *tracetune_safe_point(struct tracetune_site *site, const char *name, void *own, double progress) {
    if (!site->is_sought) {
        site->link = tracetune_open_link();
        site->is_sought = 1;
    }
    struct tracetune_link *link = site->link;
    if (!link) return own;
    link->can_compare = 1;
    int64_t compare_wanted = __atomic_load_n(&link->compare_wanted, __ATOMIC_ACQUIRE);
    void *replayed = compare_wanted != link->compare_begun ? tracetune_compare(site, name, own, compare_wanted) : NULL;
    if (replayed) return replayed;
    int64_t wanted = __atomic_load_n(&link->wanted, __ATOMIC_ACQUIRE);
    if (wanted != link->active) tracetune_swap(site, name, wanted);
    link->progress = progress;
    site->began = tracetune_seconds();
    return site->kernel ? site->kernel : own;
}

static inline void tracetune_kernel_done(struct tracetune_site *site) {
    struct tracetune_link *link = site->link;
    if (!link) return;
    if (site->end_replay) site->end_replay();
    double seconds = tracetune_seconds() - site->began;
    link->seconds[link->calls % 64] = seconds;
    link->kernel_seconds += seconds;
    __atomic_store_n(&link->calls, link->calls + 1, __ATOMIC_RELEASE);
}

/* In the inner block, a pointer of the kernel's name hides the function, so the statement calls through that. */
#define TRACETUNE_LIVE(kernel, progress, ...) \
    do { \
        static struct tracetune_site tracetune_here; \
        __typeof__(&kernel) tracetune_now = \
            (__typeof__(&kernel))tracetune_safe_point(&tracetune_here, #kernel, (void *)kernel, progress); \
        { \
            __typeof__(tracetune_now) kernel = tracetune_now; \
            __VA_ARGS__; \
        } \
        tracetune_kernel_done(&tracetune_here); \
    } while (0)

#endif
