/* Finds the functions that we stand in for, and the names of functions for --include and --exclude. */
#include "runtime.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void *handle_of_module_at(uintptr_t address) {
    Dl_info module;
    return dladdr((void *)address, &module) ? dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

static int is_in_another_module(void *function) {
    Dl_info ours;
    Dl_info theirs;
    return dladdr(function, &theirs) && dladdr((void *)tt_next, &ours) && theirs.dli_fbase != ours.dli_fbase;
}

static void *find_in_module_at(const char *name, uintptr_t caller) {
    static __thread void *latest_handle;
    void *handle = handle_of_module_at(tt_true_return(caller));
    void *function = handle ? dlsym(handle, name) : NULL;
    if (function && is_in_another_module(function)) {
        latest_handle = handle;
        return function;
    }
    /* A tail call hides the real caller, which is most likely in the same module as last time. */
    function = latest_handle ? dlsym(latest_handle, name) : NULL;
    handle = function ? NULL : handle_of_module_at(tt_some_openmp_address());
    return handle ? dlsym(handle, name) : function;
}

/* Like REAL, but also finds a function of a library that was loaded privately, as Python loads its modules. Such a
 * library is visible only from the module that needs it, in which `caller` lies. Several copies may be loaded. */
void *tt_next(const char *name, uintptr_t caller, void **remembered) {
    static __thread struct { const char *name; uintptr_t caller; void *function; } answers[64];
    if (*remembered) return *remembered;
    __auto_type answer = &answers[(((caller ^ (uintptr_t)name) * FIBONACCI_HASH) >> 40) % LENGTH(answers)];
    if (answer->name == name && answer->caller == caller) return answer->function;
    *remembered = dlsym(RTLD_NEXT, name);
    if (*remembered) return *remembered;
    answer->function = find_in_module_at(name, caller);
    answer->name = name;
    answer->caller = caller;
    dlerror();
    return answer->function;
}

/* All the names and symbols below are allocated, and null if unknown. */

static char *symbol_in_image(const char *image, size_t size, uintptr_t address) {
    const ElfW(Ehdr) *header = (const void *)image;
    if (header->e_shoff + header->e_shnum * sizeof(ElfW(Shdr)) > size) return NULL;
    const ElfW(Shdr) *sections = (const void *)(image + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) continue;
        const ElfW(Sym) *symbols = (const void *)(image + table->sh_offset);
        for (const ElfW(Sym) *symbol = symbols; symbol < symbols + table->sh_size / sizeof *symbol; symbol++)
            if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && address - symbol->st_value < symbol->st_size)
                return strdup(image + sections[table->sh_link].sh_offset + symbol->st_name);
    }
    return NULL;
}

/* Reads the module's file, because dladdr knows only the exported symbols. */
static char *symbol_of(uintptr_t function) {
    Dl_info info;
    struct link_map *module;
    if (!dladdr1((void *)function, &info, (void **)&module, RTLD_DL_LINKMAP)) return NULL;
    int file = open(*module->l_name ? module->l_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (file < 0) return NULL;
    struct stat status;
    void *image = MAP_FAILED;
    if (fstat(file, &status) == 0) image = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (image == MAP_FAILED) return NULL;
    char *symbol = symbol_in_image(image, (size_t)status.st_size, function - module->l_addr);
    munmap(image, (size_t)status.st_size);
    return symbol;
}

/* Only a program that has the C++ library has such symbols, and then it has the demangler too. */
static char *cpp_name(const char *symbol) {
    char *(*demangle)(const char *, char *, size_t *, int *) = dlsym(RTLD_DEFAULT, "__cxa_demangle");
    int status;
    return demangle && strncmp(symbol, "_Z", 2) == 0 ? demangle(symbol, NULL, NULL, &status) : NULL;
}

/* Turns __solver_MOD_step into solver::step. */
static char *fortran_name(const char *symbol) {
    if (strncmp(symbol, "__", 2) != 0) return NULL;
    const char *separator = strstr(symbol, "_MOD_");
    if (!separator) return NULL;
    const char *module = symbol + 2;
    char *name;
    if (asprintf(&name, "%.*s::%s", (int)(separator - module), module, separator + strlen("_MOD_")) < 0) return NULL;
    return name;
}

static char *name_of(uintptr_t function) {
    char *symbol = symbol_of(function);
    if (!symbol) return NULL;
    /* Cut off the suffix of a compiler's clone, as in solve.constprop.0. A leading dot stays. */
    if (*symbol) symbol[1 + strcspn(symbol + 1, ".")] = 0;
    char *name = cpp_name(symbol);
    if (!name) name = fortran_name(symbol);
    if (!name) return symbol;
    free(symbol);
    return name;
}

/* `patterns` has one on each line. A C++ name also matches without its return type and parameters. */
static int matches_any(const char *patterns, const char *name) {
    char *without_parameters = strndup(name, strcspn(name, "(<"));
    const char *last_space = strrchr(without_parameters, ' ');
    const char *bare_name = last_space ? last_space + 1 : without_parameters;

    char *copy = strdup(patterns);
    char *rest = copy;
    int matches = 0;
    while (rest && !matches) {
        const char *pattern = strsep(&rest, "\n");
        matches = fnmatch(pattern, name, 0) == 0 || (*bare_name && fnmatch(pattern, bare_name, 0) == 0);
    }
    free(copy);
    free(without_parameters);
    return matches;
}

static int is_wanted(const char *name) {
    if (tt_settings.include && !matches_any(tt_settings.include, name)) return 0;
    return !tt_settings.exclude || !matches_any(tt_settings.exclude, name);
}

int tt_is_filtered(uintptr_t function) {
    if (!tt_settings.include && !tt_settings.exclude) return 0;
    int saved_errno = errno;
    char *name = name_of(function);
    int is_filtered = name && !is_wanted(name);
    free(name);
    errno = saved_errno;
    return is_filtered;
}
