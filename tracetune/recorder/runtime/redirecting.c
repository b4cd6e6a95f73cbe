/* Leads a program's MPI calls to their wrappers, whether it was linked with MPI or loads it later.
 *
 * Each MPI has an ABI of its own, so the wrappers can be chosen only once it is there. Its table of symbols is then
 * changed, so that every later look-up finds them, and so are the imports that the loader has bound already.
 * Both MPI_X and PMPI_X lead to the wrapper, because the Fortran bindings call one or the other.
 */
#include "runtime.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct redirection {
    uintptr_t library;  /* The load addresses of MPI, and of the wrappers. */
    uintptr_t wrappers;
    uintptr_t start; /* MPI's functions lie between these. */
    uintptr_t end;
    uintptr_t (*wrapper_of)(const char *name);
};

/* Returns an entry of the module's dynamic section, or 0. */
static uintptr_t dynamic_value(const struct dl_phdr_info *module, ElfW(Sxword) tag) {
    for (int i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type != PT_DYNAMIC) continue;
        const ElfW(Dyn) *entry = (const void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
}

/* The loader makes these addresses absolute, unless the section is read-only. */
static void *dynamic_table(const struct dl_phdr_info *module, ElfW(Sxword) tag) {
    uintptr_t address = dynamic_value(module, tag);
    return (void *)(address && address < module->dlpi_addr ? module->dlpi_addr + address : address);
}

/* Only the hash tables know. GNU's has a chain for each bucket, whose last entry is odd. */
static size_t symbol_count(const struct dl_phdr_info *module) {
    const uint32_t *table = dynamic_table(module, DT_HASH);
    if (table) return table[1];
    table = dynamic_table(module, DT_GNU_HASH);
    if (!table) return 0;
    uint32_t first_hashed = table[1];
    const uint32_t *buckets = (const uint32_t *)((const uintptr_t *)(table + 4) + table[2]);
    const uint32_t *chains = buckets + table[0];
    uint32_t last = 0;
    for (uint32_t i = 0; i < table[0]; i++)
        if (buckets[i] > last) last = buckets[i];
    if (!last) return first_hashed;
    while (!(chains[last - first_hashed] & 1)) last++;
    return last + 1;
}

static int protection_at(const struct dl_phdr_info *module, uintptr_t address, uintptr_t page_mask) {
    int protection = PROT_READ;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;
        if (segment->p_type == PT_GNU_RELRO && address >= (start & page_mask) && address < (end & page_mask))
            return PROT_READ;
        if (segment->p_type != PT_LOAD || address < start || address >= end) continue;
        if (segment->p_flags & PF_W) protection |= PROT_WRITE;
        if (segment->p_flags & PF_X) protection |= PROT_EXEC;
    }
    return protection;
}

static void overwrite(const struct dl_phdr_info *module, uintptr_t *word, uintptr_t value) {
    size_t page_size = (size_t)getpagesize();
    void *page = (void *)((uintptr_t)word & -page_size);
    int protection = protection_at(module, (uintptr_t)word, -page_size);
    if (mprotect(page, page_size, protection | PROT_WRITE) != 0) return;
    *word = value;
    mprotect(page, page_size, protection);
}

/* Returns "Send" for MPI_Send and for PMPI_Send, and null for a name that is not MPI's. */
static const char *without_prefix(const char *name) {
    if (*name == 'P') name++;
    return strncmp(name, "MPI_", 4) == 0 ? name + 4 : NULL;
}

static int redirect_symbols(struct dl_phdr_info *module, size_t size, void *data) {
    (void)size;
    struct redirection *redirection = data;
    if (module->dlpi_addr != redirection->library) return 0;
    ElfW(Sym) *symbols = dynamic_table(module, DT_SYMTAB);
    const char *names = dynamic_table(module, DT_STRTAB);
    for (ElfW(Sym) *symbol = symbols, *end = symbols + symbol_count(module); symbol < end; symbol++) {
        const char *name = without_prefix(names + symbol->st_name);
        if (!name || symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) continue;
        uintptr_t address = module->dlpi_addr + symbol->st_value;
        if (address < redirection->start) redirection->start = address;
        if (address >= redirection->end) redirection->end = address + 1;
        uintptr_t wrapper = redirection->wrapper_of(name);
        if (wrapper) overwrite(module, &symbol->st_value, wrapper - module->dlpi_addr);
    }
    return 1;
}

/* An import that is bound to another tool's wrapper stays so. That tool's own calls of MPI then come to us. */
static void redirect_table(const struct dl_phdr_info *module, const struct redirection *redirection,
                           ElfW(Sxword) table_tag, ElfW(Sxword) size_tag) {
    const ElfW(Sym) *symbols = dynamic_table(module, DT_SYMTAB);
    const char *names = dynamic_table(module, DT_STRTAB);
    const ElfW(Rela) *import = dynamic_table(module, table_tag);
    for (size_t count = dynamic_value(module, size_tag) / sizeof *import; count; count--, import++) {
        if (!ELF64_R_SYM(import->r_info)) continue;
        const char *name = without_prefix(names + symbols[ELF64_R_SYM(import->r_info)].st_name);
        uintptr_t *slot = (uintptr_t *)(module->dlpi_addr + import->r_offset);
        if (!name || *slot < redirection->start || *slot >= redirection->end) continue;
        uintptr_t wrapper = redirection->wrapper_of(name);
        if (wrapper) overwrite(module, slot, wrapper);
    }
}

static int redirect_imports(struct dl_phdr_info *module, size_t size, void *data) {
    (void)size;
    const struct redirection *redirection = data;
    if (module->dlpi_addr == redirection->wrappers) return 0;
    redirect_table(module, redirection, DT_JMPREL, DT_PLTRELSZ);
    redirect_table(module, redirection, DT_RELA, DT_RELASZ);
    return 0;
}

static struct link_map *module_at(void *address) {
    Dl_info info;
    struct link_map *module = NULL;
    dladdr1(address, &info, (void **)&module, RTLD_DL_LINKMAP);
    return module;
}

static void *load_wrappers(void *library) {
    int is_open_mpi = dlsym(library, "ompi_mpi_comm_world") != NULL;
    if (!is_open_mpi && !dlsym(library, "MPIR_Dup_fn")) {
        tt_note("MPI calls are not recorded: this MPI has neither Open MPI's interface nor MPICH's");
        return NULL;
    }
    const char *path = getenv(is_open_mpi ? "TRACETUNE_OPENMPI" : "TRACETUNE_MPICH");
    void *wrappers = path ? dlopen(path, RTLD_NOW) : NULL;
    if (!wrappers)
        tt_note(is_open_mpi ? "MPI calls are not recorded: put Open MPI's mpicc on the PATH, or name it in MPICC"
                            : "MPI calls are not recorded: put MPICH's mpicc on the PATH, or name it in MPICC");
    return wrappers;
}

/* `library` is a handle through which dlsym may find MPI. */
void tt_wrap_mpi(void *library) {
    static int has_found_mpi;
    void *function = has_found_mpi ? NULL : dlsym(library, "PMPI_Comm_size");
    struct link_map *mpi = function ? module_at(function) : NULL;
    if (!mpi) return;
    has_found_mpi = 1;
    /* The wrappers are not linked with MPI, whose file has many names. They find it once it is global. */
    library = *mpi->l_name ? dlopen(mpi->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) : NULL;
    if (!library) tt_note("MPI calls are not recorded, because MPI is linked into the program");
    void *wrappers = library ? load_wrappers(library) : NULL;
    if (!wrappers) return;

    void (*attach)(void *library) = dlsym(wrappers, "tracetune_attach_to_mpi");
    attach(library);
    struct redirection redirection = {
        .library = mpi->l_addr,
        .wrappers = module_at((void *)attach)->l_addr,
        .start = UINTPTR_MAX,
        .wrapper_of = dlsym(wrappers, "tracetune_mpi_wrapper"),
    };
    dl_iterate_phdr(redirect_symbols, &redirection);
    dl_iterate_phdr(redirect_imports, &redirection);
}
