/* What `tracetune cc` links in. The hooks do nothing until a recording's run-time is found, so the program also
 * runs on its own. */
#include <dlfcn.h>

#include "filters.h"

#define HIDDEN __attribute__((visibility("hidden"), weak, used))

#ifdef __x86_64__
__asm__(".text\n"
        ".weak __fentry__, __return__, tracetune_nothing; .hidden __fentry__, __return__, tracetune_nothing\n"
        "__fentry__: endbr64; jmp *tracetune_on_entry(%rip)\n"
        "__return__: endbr64; jmp *tracetune_on_return(%rip)\n"
        "tracetune_nothing: endbr64; ret\n");
__attribute__((visibility("hidden"))) void tracetune_nothing(void);
HIDDEN void *tracetune_on_entry = tracetune_nothing, *tracetune_on_return = tracetune_nothing;
#endif

static void (*mark)(const char *);

__attribute__((constructor(101))) static void connect(void) {
    void (*announce)(const char *, const char *) = dlsym(RTLD_DEFAULT, "tracetune_instrumented");
    if (!announce) {
        dlerror();
        return;
    }
    announce(TRACETUNE_INCLUDE, TRACETUNE_EXCLUDE);
    mark = dlsym(RTLD_DEFAULT, "tracetune_region");
#ifdef __x86_64__
    tracetune_on_entry = dlsym(RTLD_DEFAULT, "tracetune_fentry");
    tracetune_on_return = dlsym(RTLD_DEFAULT, "tracetune_return");
#endif
}

/* For Fortran: call tracetune_begin("name") and call tracetune_end(). */
HIDDEN void tracetune_begin_(const char *name, unsigned long length) {
    char text[256] = "";
    for (unsigned long each = 0; each < length && each + 1 < sizeof text; each++) text[each] = name[each];
    if (mark) mark(text);
}

HIDDEN void tracetune_end_(void) {
    if (mark) mark(0);
}
