/* A part of replay.h: keeps a copy of the process from changing anything outside itself. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>

enum { LARGEST_COPIED_MAPPING = 64 << 20 };

/* Gives this process its own copy of memory that it shares with others. What is too large becomes read-only. */
static void unshare_mapping(const struct mapping *mapping) {
    void *start = (void *)mapping->start;
    size_t size = mapping->end - mapping->start;
    void *copy = MAP_FAILED;
    if (size <= LARGEST_COPIED_MAPPING && !mapping->is_device)
        copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy != MAP_FAILED) {
        memcpy(copy, start, size);
        if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED) return;
    }
    mprotect(start, size, PROT_READ);
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ANSWER(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), ANSWER(SECCOMP_RET_ALLOW)
#define ALLOW_WITH_FLAG(call, argument, flag) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 4), LOAD(args[argument]), \
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, flag, 0, 1), ANSWER(SECCOMP_RET_ALLOW), ANSWER(SECCOMP_RET_TRAP)

/* From here on, a system call for anything but memory, time and threads raises SIGSYS. Returns whether that is so. */
static bool forbid_input_and_output(void) {
    struct sock_filter rules[] = {
        LOAD(nr),
        ALLOW_WITH_FLAG(mmap, 3, MAP_ANONYMOUS),
        ALLOW(munmap), ALLOW(mremap), ALLOW(mprotect), ALLOW(madvise), ALLOW(brk), ALLOW(getrandom),
        ALLOW(clock_gettime), ALLOW(gettimeofday), ALLOW(getrusage), ALLOW(times),
        ALLOW(nanosleep), ALLOW(clock_nanosleep), ALLOW(sched_yield),
        ALLOW_WITH_FLAG(clone, 0, CLONE_THREAD),
        ALLOW(futex), ALLOW(set_robust_list), ALLOW(sched_getaffinity), ALLOW(sched_setaffinity),
        ALLOW(getpid), ALLOW(gettid), ALLOW(rt_sigaction), ALLOW(rt_sigprocmask), ALLOW(rt_sigreturn),
        ALLOW(pread64), ALLOW(fstat), ALLOW(newfstatat), ALLOW(exit), ALLOW(exit_group),
#ifdef SYS_rseq
        ALLOW(rseq),
#endif
#ifdef SYS_clone3 /* whose flags cannot be seen here; the C library then uses clone */
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 0, 1), ANSWER(SECCOMP_RET_ERRNO | ENOSYS),
#endif
        ANSWER(SECCOMP_RET_TRAP),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0);
}
