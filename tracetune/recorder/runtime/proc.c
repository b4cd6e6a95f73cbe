/* Numbers from the kernel's files in /proc. This may run in a signal handler, so it parses them by hand.
 * No file is kept open, because a program with many threads needs its descriptors. */
#include "runtime.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_digit(char character) {
    return character >= '0' && character <= '9';
}

/* Reads for the run-time's own sake, which must not count among the program's system calls. */
long tt_own_read(struct thread *thread, long file, void *data, size_t size) {
    long length = syscall(SYS_read, file, data, size);
    thread->own_io.reads++;
    if (length > 0) thread->own_io.bytes_read += length;
    return length;
}

/* Fills `numbers` with the file's first `count`. Returns whether it had that many. */
int tt_read_numbers(struct thread *thread, const char *path, int64_t *numbers, int count) {
    char text[256] = "";
    long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    tt_own_read(thread, file, text, sizeof text - 1);
    syscall(SYS_close, file);

    const char *character = text;
    for (int index = 0; index < count; index++) {
        while (*character && !is_digit(*character)) character++;
        if (!*character) return 0;
        numbers[index] = 0;
        for (; is_digit(*character); character++) numbers[index] = numbers[index] * 10 + (*character - '0');
    }
    return 1;
}
