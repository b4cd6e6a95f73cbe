/* Marks regions of your own in a recording, and pauses it. Needs no library, and does nothing outside a recording.
 *
 *     tracetune_begin("assemble");  ...  tracetune_end();
 *     { TRACETUNE_SCOPE("solve");  ... }
 *     tracetune_stop();  ...  tracetune_start();
 *
 * `tracetune cc` finds this file. For another compiler, add -I$(tracetune cc --include-dir), and before glibc 2.34
 * also -ldl.
 */
#ifndef TRACETUNE_H
#define TRACETUNE_H

#include <dlfcn.h>

#define TRACETUNE_INLINE static inline __attribute__((unused, always_inline, no_instrument_function))

/* Calls the recorder, if it is loaded. A null name ends the latest region. */
TRACETUNE_INLINE void tracetune_mark(const char *name) {
    static void *recorder;
    static int has_looked;
    union { /* ISO C has no cast from a data pointer to a function pointer. */
        void *address;
        void (*call)(const char *);
    } mark;
    if (!__atomic_load_n(&has_looked, __ATOMIC_ACQUIRE)) {
        __atomic_store_n(&recorder, dlsym((void *)0, "tracetune_region"), __ATOMIC_RELAXED);
        __atomic_store_n(&has_looked, 1, __ATOMIC_RELEASE);
    }
    mark.address = __atomic_load_n(&recorder, __ATOMIC_RELAXED);
    if (mark.address) mark.call(name);
}

TRACETUNE_INLINE void tracetune_begin(const char *name) {
    tracetune_mark(name);
}

TRACETUNE_INLINE void tracetune_end(void) {
    tracetune_mark((const char *)0);
}

TRACETUNE_INLINE void tracetune_switch(int is_wanted) {
    union {
        void *address;
        void (*call)(int);
    } set_recording;
    set_recording.address = dlsym((void *)0, "tracetune_set_recording");
    if (set_recording.address) set_recording.call(is_wanted);
}

/* These two resume and pause the recording of the whole process. */
TRACETUNE_INLINE void tracetune_start(void) {
    tracetune_switch(1);
}

TRACETUNE_INLINE void tracetune_stop(void) {
    tracetune_switch(0);
}

TRACETUNE_INLINE void tracetune_end_scope(int *scope) {
    (void)scope;
    tracetune_end();
}

/* A scope is a variable, named after its line, whose clean-up ends the region. */
#define TRACETUNE_JOIN(first, second) first##second
#define TRACETUNE_NAME(line) TRACETUNE_JOIN(tracetune_scope_, line)
#define TRACETUNE_SCOPE(name) \
    int TRACETUNE_NAME(__LINE__) __attribute__((unused, cleanup(tracetune_end_scope))) = (tracetune_begin(name), 0)

#endif
