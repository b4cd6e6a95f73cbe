/* Each process has its own addresses, which say nothing about the other's. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 1 << 23 };

int main(int argc, char **argv) {
    if (argc == 1 && fork() == 0)
        execl(argv[0], argv[0], "second", (char *)NULL);
    unsigned *next = malloc(COUNT * sizeof *next);
    long *table = malloc(COUNT * sizeof *table);
    for (unsigned i = 0; i < COUNT; i++)
        table[i] = next[i] = (i * i * 2 + i) * 2654435761u % COUNT;
    long sum = 0;
    for (int round = 0; round < 12; round++)
        for (unsigned *index = next; index < next + COUNT; index++) /* CAUSE */
            sum += table[*index]++;
    printf("%ld\n", sum);
    wait(NULL);
}
