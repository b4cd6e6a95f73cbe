/* Finding functions by name, and names by address. */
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

/* A library that was loaded privately, as Python loads its modules, is visible only from its caller. */
void *tt_next(const char *name, uintptr_t caller, void **remembered) {
    static __thread void *private;
    if (*remembered || (*remembered = dlsym(RTLD_NEXT, name))) return *remembered;
    Dl_info module;
    void *handle = dladdr((void *)caller, &module) ? dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = handle ? dlsym(handle, name) : NULL;
    Dl_info own, theirs;
    if (found && dladdr(found, &theirs) && dladdr((void *)tt_next, &own) && theirs.dli_fbase != own.dli_fbase) {
        private = handle;
        return found;
    }
    return private ? dlsym(private, name) : NULL; /* a tail call hides its caller */
}

static char *name_in(const char *image, size_t size, uintptr_t address) {
    const ElfW(Ehdr) *header = (const void *)image;
    if (header->e_shoff + header->e_shnum * sizeof(ElfW(Shdr)) > size) return NULL;
    const ElfW(Shdr) *sections = (const void *)(image + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) continue;
        const ElfW(Sym) *symbols = (const void *)(image + table->sh_offset);
        for (const ElfW(Sym) *each = symbols; each < symbols + table->sh_size / sizeof *each; each++)
            if (ELF64_ST_TYPE(each->st_info) == STT_FUNC && address - each->st_value < each->st_size)
                return strdup(image + sections[table->sh_link].sh_offset + each->st_name);
    }
    return NULL;
}

static char *name_of(uintptr_t function) {
    Dl_info info;
    struct link_map *module;
    struct stat status;
    char *name = NULL;
    if (!dladdr1((void *)function, &info, (void **)&module, RTLD_DL_LINKMAP)) return NULL;
    int file = open(*module->l_name ? module->l_name : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (file < 0) return NULL;
    void *image = fstat(file, &status) ? MAP_FAILED : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (image == MAP_FAILED) return NULL;
    name = name_in(image, (size_t)status.st_size, function - module->l_addr);
    munmap(image, (size_t)status.st_size);
    if (!name) return NULL;
    if (*name) name[1 + strcspn(name + 1, ".")] = 0; /* the compiler's clones, such as f.constprop.0 */
    char *(*demangle)(const char *, char *, size_t *, int *) = dlsym(RTLD_DEFAULT, "__cxa_demangle");
    int failed;
    char *plain = demangle && !strncmp(name, "_Z", 2) ? demangle(name, NULL, NULL, &failed) : NULL;
    char *in_module = strncmp(name, "__", 2) ? NULL : strstr(name, "_MOD_");
    if (in_module && asprintf(&plain, "%.*s::%s", (int)(in_module - name - 2), name + 2, in_module + 5) < 0) plain = NULL;
    if (plain) free(name);
    return plain ? plain : name;
}

/* `patterns` has one on each line. A C++ name also matches without its type and parameters. */
static int matches(const char *patterns, const char *name) {
    char *list = strdup(patterns), *rest = list, *bare = strndup(name, strcspn(name, "(<"));
    const char *last_word = strrchr(bare, ' ') ? strrchr(bare, ' ') + 1 : bare;
    int found = 0;
    for (char *pattern; !found && (pattern = strsep(&rest, "\n"));) found = !fnmatch(pattern, name, 0) || (*last_word && !fnmatch(pattern, last_word, 0));
    free(list);
    free(bare);
    return found;
}

int tt_is_filtered(uintptr_t function) {
    if (!tt_settings.include && !tt_settings.exclude) return 0;
    int saved = errno;
    char *name = name_of(function);
    int is_out = name && ((tt_settings.include && !matches(tt_settings.include, name)) || (tt_settings.exclude && matches(tt_settings.exclude, name)));
    free(name);
    errno = saved;
    return is_out;
}
