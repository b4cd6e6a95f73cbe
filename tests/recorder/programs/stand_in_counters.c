/* Stands in for a processor's counters, which a virtual machine may lack: each hardware event counts CPU time instead.
 * The kernel still checks the groups. Each event is logged as its config and whether it has joined a group. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>

long syscall(long number, ...) {
    static long (*real)(long, ...);
    if (!real) real = dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++) words[i] = va_arg(arguments, long);
    va_end(arguments);

    struct perf_event_attr event;
    if (number == SYS_perf_event_open && ((struct perf_event_attr *)words[0])->type == PERF_TYPE_HARDWARE) {
        event = *(struct perf_event_attr *)words[0];
        dprintf(2, "event %llu %d\n", event.config, (int)words[3] >= 0);
        event.type = PERF_TYPE_SOFTWARE;
        event.config = PERF_COUNT_SW_TASK_CLOCK;
        words[0] = (long)&event;
    }
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
