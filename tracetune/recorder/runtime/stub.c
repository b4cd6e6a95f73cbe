/* What `tracetune cc` links into a program. The hooks do nothing unless they find a recording's run-time, so the
 * program also runs on its own. recorder/building.py writes filters.h. */
#include <dlfcn.h>

#include "filters.h"

/* Each program or library keeps its own copy of these, and may be linked with the stub more than once. */
#define HIDDEN __attribute__((visibility("hidden"), weak, used))

#ifdef __x86_64__
/* GCC's hooks jump on through a pointer, which leaves all registers and the stack as they are. */
__asm__(".text\n"
        ".weak __fentry__, __return__, tracetune_nothing\n"
        ".hidden __fentry__, __return__, tracetune_nothing\n"
        "__fentry__: endbr64; jmp *tracetune_on_entry(%rip)\n"
        "__return__: endbr64; jmp *tracetune_on_return(%rip)\n"
        "tracetune_nothing: endbr64; ret\n");
__attribute__((visibility("hidden"))) void tracetune_nothing(void);
HIDDEN void *tracetune_on_entry = tracetune_nothing;
HIDDEN void *tracetune_on_return = tracetune_nothing;
#endif

static void (*mark_region)(const char *name);
static void (*set_recording)(int is_wanted);

/* 101 is the earliest priority, so this runs before the program's own constructors. */
__attribute__((constructor(101))) static void connect(void) {
    void (*announce)(const char *include, const char *exclude) = dlsym(RTLD_DEFAULT, "tracetune_instrumented");
    if (!announce) {
        dlerror(); /* The program must not find our failed look-up there. */
        return;
    }
    announce(TRACETUNE_INCLUDE, TRACETUNE_EXCLUDE);
    mark_region = dlsym(RTLD_DEFAULT, "tracetune_region");
    set_recording = dlsym(RTLD_DEFAULT, "tracetune_set_recording");
#ifdef __x86_64__
    tracetune_on_entry = dlsym(RTLD_DEFAULT, "tracetune_fentry");
    tracetune_on_return = dlsym(RTLD_DEFAULT, "tracetune_return");
#endif
}

/* For Fortran: call tracetune_begin("name") and call tracetune_end(). Its strings have a length and no terminator. */
HIDDEN void tracetune_begin_(const char *name, unsigned long length) {
    char text[256] = "";
    for (unsigned long i = 0; i < length && i + 1 < sizeof text; i++) text[i] = name[i];
    if (mark_region) mark_region(text);
}

HIDDEN void tracetune_end_(void) {
    if (mark_region) mark_region(0);
}

HIDDEN void tracetune_start_(void) {
    if (set_recording) set_recording(1);
}

HIDDEN void tracetune_stop_(void) {
    if (set_recording) set_recording(0);
}
