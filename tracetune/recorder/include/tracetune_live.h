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

/* tuning/live/link.py has the same layout. */
struct tracetune_link {
    int64_t wanted, active, failed, calls, calls_at_swap; /* the first three count swaps */
    double progress, kernel_seconds, seconds[64];         /* of all calls, and of each of the latest */
    char library[4096];                                   /* empty for the program's own */
    char variable[512], problem[512];                     /* a global that the library must share; why a swap failed */
};
struct tracetune_site { struct tracetune_link *link; void *kernel; double began; int is_sought; };

static inline double tracetune_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline void *tracetune_safe_point(struct tracetune_site *site, const char *name, void *own, double progress) {
    const char *path = site->is_sought ? NULL : getenv("TRACETUNE_LIVE");
    int file = path ? open(path, O_RDWR) : -1;
    if (file >= 0) {
        void *mapped = mmap(NULL, sizeof *site->link, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        if (mapped != MAP_FAILED) site->link = (struct tracetune_link *)mapped;
        close(file);
    }
    site->is_sought = 1;
    struct tracetune_link *link = site->link;
    if (!link) return own;
    int64_t wanted = __atomic_load_n(&link->wanted, __ATOMIC_ACQUIRE);
    if (wanted != link->active) {
        /* No library is ever closed: threads that it started may live on. */
        int is_ready = *link->library && (!*link->variable || dlsym(dlopen(NULL, RTLD_NOW), link->variable));
        void *library = is_ready ? dlopen(link->library, RTLD_NOW) : NULL, *kernel = library ? dlsym(library, name) : NULL;
        if (kernel || !*link->library) site->kernel = kernel;
        else link->failed = wanted, snprintf(link->problem, sizeof link->problem, "%.500s", dlerror());
        link->calls_at_swap = link->calls;
        __atomic_store_n(&link->active, wanted, __ATOMIC_RELEASE);
    }
    link->progress = progress;
    site->began = tracetune_seconds();
    return site->kernel ? site->kernel : own;
}

static inline void tracetune_kernel_done(struct tracetune_site *site) {
    struct tracetune_link *link = site->link;
    if (!link) return;
    link->kernel_seconds += link->seconds[link->calls % 64] = tracetune_seconds() - site->began;
    __atomic_store_n(&link->calls, link->calls + 1, __ATOMIC_RELEASE);
}

#define TRACETUNE_LIVE(kernel, progress, ...) \
    do { \
        static struct tracetune_site tracetune_here; \
        __typeof__(&kernel) tracetune_now = (__typeof__(&kernel))tracetune_safe_point(&tracetune_here, #kernel, (void *)kernel, progress); \
        { __typeof__(tracetune_now) kernel = tracetune_now; __VA_ARGS__; } \
        tracetune_kernel_done(&tracetune_here); \
    } while (0)

#endif
