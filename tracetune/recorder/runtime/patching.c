/* Puts probes into the functions that --trace names, as their modules are loaded.
 *
 * Choosing the functions and moving their first instructions needs a disassembler, so recorder/probes does that in a
 * process of its own. It leaves a plan for each module in the recording's folder, which all processes share.
 */
#include "runtime.h"

#ifdef __x86_64__
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_MODULES = 2048, JUMP_BYTES = 5, MOST_PLANNER_WORDS = 16 };
enum { SEARCH_STEP = 1 << 16, FARTHEST = 1 << 30, SPAWNER_STACK = 1 << 18 };

/* A plan's file is this header, the patches, the offsets of the fixups, and the code. See recorder/probes/plans.py. */
struct plan {
    uint32_t patch_count;
    uint32_t fixup_count;
    uint64_t code_bytes; /* The code begins with room for the address of the hook. */
};

/* A jump to a trampoline: at the start of a function, or in place of one that led to the instructions there. */
struct patch {
    uint64_t place;
    uint64_t trampoline;
    uint8_t opcode;
    uint8_t original[7];
};

struct module {
    char *path;
    char *plan;
    uintptr_t bias;
    uintptr_t start;
};

struct modules {
    int count;
    struct module of[MOST_MODULES];
};

static const ElfW(Phdr) *seen[MOST_MODULES];
static int seen_count;

static int is_first_sight(const struct dl_phdr_info *module) {
    for (int i = 0; i < seen_count; i++)
        if (seen[i] == module->dlpi_phdr) return 0;
    if (seen_count == MOST_MODULES) return 0;
    seen[seen_count++] = module->dlpi_phdr;
    return 1;
}

static int list_new_module(struct dl_phdr_info *module, size_t size, void *data) {
    (void)size;
    struct modules *modules = data;
    if (!is_first_sight(module)) return 0;
    char *path = realpath(*module->dlpi_name ? module->dlpi_name : "/proc/self/exe", NULL);
    struct stat status;
    char *plan;
    if (!path || stat(path, &status) != 0 ||
        asprintf(&plan, "%s/probes-%lx-%lx.%lx.plan", tt_settings.folder, tt_hash_of(path), status.st_mtim.tv_sec,
                 status.st_mtim.tv_nsec) < 0) {
        free(path);
        return 0;
    }
    uintptr_t start = (uintptr_t)module->dlpi_phdr & -(uintptr_t)SEARCH_STEP;
    modules->of[modules->count++] = (struct module){path, plan, module->dlpi_addr, start};
    return 0;
}

static int spawn_and_wait(void *command) {
    char *const *words = command;
    /* The planner must not be recorded, and needs nothing else of the program's environment. */
    char *environment[] = {NULL, NULL};
    for (char **variable = environ; variable && *variable; variable++)
        if (strncmp(*variable, "LD_LIBRARY_PATH=", 16) == 0) environment[0] = *variable;
    sigset_t no_signals;
    sigemptyset(&no_signals);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &no_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child;
    if (posix_spawn(&child, words[0], NULL, &attributes, words, environment) == 0)
        syscall(SYS_wait4, child, NULL, 0, NULL);
    return 0;
}

/* The program must not see a child of ours end. So that is started by one which sends no signal, and which `wait` does
 * not report. */
static void run_unnoticed(char **command) {
    char *stack = tt_pages(SPAWNER_STACK);
    if (!stack) return;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, _NSIG / 8);
    pid_t spawner = clone(spawn_and_wait, stack + SPAWNER_STACK, CLONE_VM | CLONE_VFORK, command);
    if (spawner > 0) syscall(SYS_wait4, spawner, NULL, __WCLONE, NULL);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, _NSIG / 8);
    munmap(stack, SPAWNER_STACK);
}

/* The planner gets the program's path, and then each module's with that of its plan. */
static void make_missing_plans(const struct modules *modules) {
    char **command = calloc(MOST_PLANNER_WORDS + 2 * (size_t)modules->count + 2, sizeof *command);
    char *words = strdup(tt_settings.planner);
    char *program = realpath("/proc/self/exe", NULL);
    if (command && words && program) {
        int length = 0;
        for (char *rest = words; rest && length < MOST_PLANNER_WORDS;) command[length++] = strsep(&rest, "\n");
        command[length++] = program;
        int first_module = length;
        for (const struct module *module = modules->of; module < modules->of + modules->count; module++) {
            if (access(module->plan, R_OK) == 0) continue;
            command[length++] = module->path;
            command[length++] = module->plan;
        }
        if (length > first_module) run_unnoticed(command);
    }
    free(command);
    free(words);
    free(program);
}

/* A jump reaches 2 GB. Above a program lies its heap, so the search goes down. */
static uint8_t *pages_below(uintptr_t start, size_t size) {
    uintptr_t rounded = (size + SEARCH_STEP - 1) & -(uintptr_t)SEARCH_STEP;
    for (uintptr_t distance = rounded; distance < start && distance < FARTHEST; distance += SEARCH_STEP) {
        void *wanted = (void *)(start - distance);
        void *pages = mmap(wanted, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (pages == wanted) return pages;
        if (pages != MAP_FAILED) munmap(pages, size);
    }
    return NULL;
}

/* The plan's code is written as if it lay at the module's address 0. Each fixup is a distance to the module. */
static uint8_t *load_trampolines(const struct module *module, const struct plan *plan) {
    const uint32_t *fixups = (const void *)((const struct patch *)(plan + 1) + plan->patch_count);
    uint8_t *code = pages_below(module->start, plan->code_bytes);
    if (!code) return NULL;
    memcpy(code, fixups + plan->fixup_count, plan->code_bytes);
    *(void (**)(void))code = tt_probe_entry;
    for (uint32_t i = 0; i < plan->fixup_count; i++) {
        int32_t planned;
        memcpy(&planned, code + fixups[i], sizeof planned);
        int64_t distance = planned + (int64_t)(module->bias - (uintptr_t)code);
        if (distance != (int32_t)distance) return NULL;
        memcpy(code + fixups[i], &distance, sizeof planned);
    }
    if (mprotect(code, plan->code_bytes, PROT_READ | PROT_EXEC) != 0) return NULL;
    tt_claim_code((uintptr_t)code, plan->code_bytes);
    return code;
}

static int is_as_planned(const struct module *module, const struct patch *patch) {
    return memcmp((const void *)(module->bias + patch->place), patch->original, JUMP_BYTES) == 0;
}

static void write_jump(uint8_t *place, uint8_t opcode, const uint8_t *target, uintptr_t page_mask) {
    uint64_t jump = ((uint64_t)(uint32_t)(target - (place + JUMP_BYTES)) << 8) | opcode;
    if ((((uintptr_t)place + sizeof jump - 1) & page_mask) != ((uintptr_t)place & page_mask)) {
        memcpy(place, &jump, JUMP_BYTES);
        return;
    }
    /* One store, so that no thread finds half a jump. */
    volatile uint64_t *word = (uint64_t *)place;
    *word = (*word >> (8 * JUMP_BYTES) << (8 * JUMP_BYTES)) | jump;
}

/* Returns whether it could. Only the pages with patches are opened, because data may lie between them. */
static int apply_plan(const struct module *module, const struct plan *plan) {
    const struct patch *patches = (const void *)(plan + 1);
    if (!plan->patch_count || !is_as_planned(module, patches)) return 1; /* It has its probes already. */
    uint8_t *code = load_trampolines(module, plan);
    if (!code) return 0;
    uintptr_t page_mask = -(uintptr_t)getpagesize();
    for (const struct patch *patch = patches; patch < patches + plan->patch_count; patch++) {
        if (!is_as_planned(module, patch)) continue;
        uint8_t *place = (uint8_t *)(module->bias + patch->place);
        uint8_t *page = (uint8_t *)((uintptr_t)place & page_mask);
        size_t size = (size_t)(place + JUMP_BYTES - page);
        if (mprotect(page, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return 0;
        write_jump(place, patch->opcode, code + patch->trampoline, page_mask);
        mprotect(page, size, PROT_READ | PROT_EXEC);
    }
    return 1;
}

static int patch_module(const struct module *module) {
    int file = open(module->plan, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    struct stat status;
    void *plan = MAP_FAILED;
    if (fstat(file, &status) == 0) plan = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    syscall(SYS_close, file);
    if (plan == MAP_FAILED) return 0;
    int is_patched = apply_plan(module, plan);
    munmap(plan, (size_t)status.st_size);
    return is_patched;
}

/* The instruction is rdsspq, which does nothing without a shadow stack. */
static int has_shadow_stack(void) {
    uintptr_t pointer = 0;
    __asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(pointer));
    return pointer != 0;
}

static void place_probes(const struct modules *modules) {
    if (has_shadow_stack()) {
        tt_note("No probes were placed, because the processor's shadow stack forbids them");
        return;
    }
    make_missing_plans(modules);
    for (const struct module *module = modules->of; module < modules->of + modules->count; module++) {
        char warning[256];
        snprintf(warning, sizeof warning, "No probes could be placed in %.100s", basename(module->path));
        if (!patch_module(module)) tt_note(warning);
    }
}

/* What MPI or OpenMP loads for itself gets no probes. */
void tt_place_probes(int has_unloaded) {
    if (!tt_settings.planner) return;
    static struct modules modules;
    modules.count = 0;
    if (has_unloaded) seen_count = 0; /* Another module may have taken the same addresses. */
    dl_iterate_phdr(list_new_module, &modules);

    struct thread *thread = modules.count ? CALL(OVERHEAD, "[placing probes]") : NULL;
    int is_librarys = !thread && tt_self && tt_in_library(tt_self);
    if (modules.count && !is_librarys) {
        struct thread *held = tt_hold(); /* The C library's functions that we call may have probes. */
        place_probes(&modules);
        if (held) tt_release(held);
    }
    tt_return(thread);
    for (int i = 0; i < modules.count; i++) {
        free(modules.of[i].path);
        free(modules.of[i].plan);
    }
}
#else
void tt_place_probes(int has_unloaded) {
    (void)has_unloaded;
    if (tt_settings.planner) tt_note("No probes were placed: they need x86-64");
}
#endif
