/* Looks at each library as it is loaded: for MPI, OpenMP and Python, and for functions that are to have probes. */
#include "runtime.h"

#include <errno.h>
#include <link.h>
#include <string.h>

enum { MOST_RANGES = 256 };

struct range {
    uintptr_t start;
    uintptr_t size;
};

/* Signal handlers read these lists while they grow. */
struct ranges {
    int count;
    struct range of[MOST_RANGES];
};
static struct ranges own_code;
static struct ranges openmp_code;
static struct ranges llvm_openmp_code;
static struct range c_library_code;
static int has_started;

static int within(struct range range, uintptr_t address) {
    return address - range.start < range.size; /* A lower address wraps around to a huge number. */
}

static int within_any(const struct ranges *ranges, uintptr_t address) {
    for (int i = 0; i < ranges->count; i++)
        if (within(ranges->of[i], address)) return 1;
    return 0;
}

static void add_range(struct ranges *ranges, struct range range) {
    if (ranges->count == MOST_RANGES || within_any(ranges, range.start)) return;
    ranges->of[ranges->count] = range;
    __atomic_add_fetch(&ranges->count, 1, __ATOMIC_RELEASE);
}

int tt_is_openmp(uintptr_t address) {
    return within_any(&openmp_code, address);
}

int tt_is_llvm_openmp(uintptr_t address) {
    return within_any(&llvm_openmp_code, address);
}

uintptr_t tt_some_openmp_address(void) {
    return openmp_code.of[0].start;
}

int tt_is_c_library(uintptr_t address) {
    return within(c_library_code, address);
}

int tt_is_ours(uintptr_t address) {
    return within_any(&own_code, address);
}

void tt_claim_code(uintptr_t start, size_t size) {
    add_range(&own_code, (struct range){start, size});
}

static int begins_with(const char *path, const char *prefix) {
    return strncmp(basename(path), prefix, strlen(prefix)) == 0;
}

/* Python's wheels carry copies with names such as libgomp-a34b3233.so.1. */
static int is_openmp_library(const char *path) {
    static const char *const names[] = {"libgomp", "libomp.", "libomp-", "libiomp"};
    for (size_t i = 0; i < LENGTH(names); i++)
        if (begins_with(path, names[i])) return 1;
    return 0;
}

struct changes {
    unsigned long long loads;
    unsigned long long unloads;
};

static int count_changes(struct dl_phdr_info *module, size_t size, void *changes) {
    (void)size;
    *(struct changes *)changes = (struct changes){module->dlpi_adds, module->dlpi_subs};
    return 1;
}

static int note_code(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size;
    (void)unused;
    const char *path = module->dlpi_name;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
        struct range code = {module->dlpi_addr + segment->p_vaddr, segment->p_memsz};
        if (begins_with(path, "libtracetune")) add_range(&own_code, code);
        if (is_openmp_library(path)) add_range(&openmp_code, code);
        if (begins_with(path, "libc.so") || begins_with(path, "libc-")) c_library_code = code;
    }
    return 0;
}

/* `library` is a handle for dlsym. LLVM's OpenMP may go by the name of GCC's, so its functions have to tell. */
static void look_for_run_times(void *library) {
    uintptr_t fork_call = (uintptr_t)dlsym(library, "__kmpc_fork_call");
    for (int i = 0; i < openmp_code.count; i++)
        if (within(openmp_code.of[i], fork_call)) add_range(&llvm_openmp_code, openmp_code.of[i]);
    tt_find_python(library);
    tt_wrap_mpi(library);
    dl_iterate_phdr(note_code, NULL); /* The MPI wrappers may have come. */
}

/* `newest` is an address in the library that is being initialised, or 0 at the program's start. */
void tt_examine_modules(uintptr_t newest) {
    static struct changes seen;
    struct changes changes;
    dl_iterate_phdr(count_changes, &changes);
    int has_loaded = changes.loads != seen.loads;
    int has_unloaded = changes.unloads != seen.unloads;
    if (has_loaded) {
        seen = changes;
        dl_iterate_phdr(note_code, NULL);
    }

    Dl_info module;
    if (!newest) {
        look_for_run_times(RTLD_DEFAULT);
    } else if (dladdr((void *)newest, &module)) {
        const char *path = module.dli_fname;
        int may_be_run_time = is_openmp_library(path) || begins_with(path, "libmpi") || begins_with(path, "libpython");
        void *library = may_be_run_time ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (library) look_for_run_times(library);
    }
    if (has_loaded) tt_place_probes(has_unloaded);
    dlerror(); /* The program must not find our failed look-ups there. */
    has_started = 1;
}

/* The start-up code of every library calls this hook of gprof's, if anyone defines it. By then the library is
 * relocated, and its constructors have yet to run. A wrapper of dlopen would not do: it would change where that
 * searches, which depends on its caller. The loader's lock keeps other threads out. */
EXPORT void __gmon_start__(void) {
    static int is_examining;
    if (!has_started || !tt_process || is_examining) return;
    int saved_errno = errno;
    is_examining = 1;
    tt_examine_modules(CALLER);
    is_examining = 0;
    errno = saved_errno;
}
