#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
enum { SLOW, FAST, WRONG, CRASH, HANG, GREEDY, BROKEN, CLOSE, SLOWER };
#ifndef V
#define V SLOW
#endif
_Static_assert(V != BROKEN, "broken on purpose");
int main(void) {
    if (V == CRASH) raise(SIGSEGV);
    if (V == HANG) { if (!fork()) setsid(); for (;;) pause(); }
    while (V == GREEDY) { char *volatile more = malloc(1 << 22); memset(more, 1, 1 << 22); usleep(1000); }
    usleep(V == FAST ? 15000 : V == SLOW ? 45000 : V == SLOWER ? 90000 : 1000);
    fclose(fopen("written.txt", "w"));
    printf("result %s\n", V == WRONG ? "2.0" : V == CLOSE ? "1.0000001" : "1.0");
}
