/* A part of chooser.c: loads the versions that are compiled while the program runs. late_linking.py links them.
 *
 * A version reaches the program's static variables by offsets of 32 bits, so it must lie near them. Each process
 * therefore reserves a slot for each version, and writes a request that says where the slots and its symbols are.
 * The answer is a library for each version, which is linked for just those addresses.
 */
#include <limits.h>
#include <link.h>

#pragma GCC visibility push(hidden)
extern const char __ehdr_start[]; /* the first byte of the program or library that holds the chooser */
extern const size_t tracetune_slot_bytes;
extern const uintptr_t tracetune_shared_addresses[], tracetune_shared_addresses_end[];
#pragma GCC visibility pop

static char *slots;                /* null if no version will come */
static char answers[PATH_MAX / 2]; /* how the paths of the request and of each library begin */

/* Requests are answered only for processes that say so, since one that has ended needs nothing. */
static void remind_of_request(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.waits", answers);
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file >= 0) close(file);
}

static bool write_request(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.request", answers);
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0) return false;
    ssize_t size = (const char *)tracetune_shared_addresses_end - (const char *)tracetune_shared_addresses;
    bool is_written = write(file, &slots, sizeof slots) > 0 && write(file, tracetune_shared_addresses, size) == size;
    return !close(file) && is_written;
}

/* It runs at the start, since the program's own memory may soon fill the addresses nearby. */
__attribute__((constructor)) static void request_late_versions(void) {
    const char *folder = getenv("TRACETUNE_LATE_VERSIONS");
    if (!LATE_CLONES || !folder) return;
    int saved_errno = errno;
    size_t size = CLONE_COUNT * tracetune_slot_bytes;
    void *just_below = (void *)((uintptr_t)__ehdr_start - size);
    slots = mmap(just_below, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    /* A process that runs itself anew keeps its id, but gets other addresses. */
    snprintf(answers, sizeof answers, "%s/%d-%p", folder, (int)getpid(), (void *)slots);
    if (slots == MAP_FAILED || !write_request()) slots = NULL;
    if (slots) remind_of_request(); /* only now is the request read */
    errno = saved_errno;
}

/* Returns the version's function, or null. If it has come but cannot be used, `problem` is set. */
static void *load_late_version(int version, const char **problem) {
    if (!LATE_CLONES || !slots) return NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s-%d.so", answers, version);
    if (access(path, R_OK)) {
        remind_of_request();
        return NULL;
    }

    char *slot = slots + (size_t)version * tracetune_slot_bytes;
    munmap(slot, tracetune_slot_bytes);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    struct link_map *loaded;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &loaded)) {
        *problem = dlerror();
        if (!strncmp(*problem, path, strlen(path))) *problem += strlen(path) + strlen(": ");
        return NULL;
    }
    if (loaded->l_addr) {
        *problem = "the system put it at another address";
        return NULL;
    }
    return (void *)((const ElfW(Ehdr) *)slot)->e_entry; /* dlsym would not find a hidden function */
}
