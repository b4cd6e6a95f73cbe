/* Ends as its argument says: exit, wait, kill or crash. */
#include "common.h"

NOINLINE void last(char how) {
    puts(getenv("OPENBLAS_NUM_THREADS") ? "leaked" : "out"); /* tracetune sets this variable for itself only. */
    fputs("err\n", stderr);
    fflush(0);
    if (how == 'e') exit(7);
    if (how == 'w') pause();
    raise(how == 'k' ? SIGKILL : SIGSEGV);
}

int main(int argc, char **argv) {
    spin(9);
    last(*argv[1]);
    return 0;
}
