/* Makes many small calls of each kind. */
#include "common.h"

#include <fcntl.h>

enum { CALLS = 20000 };

NOINLINE void buffered(const char *name) {
    FILE *stream = fopen(name, "w");
    for (int i = 0; i < CALLS; i++) fwrite(&i, sizeof i, 1, stream);
    sink += fclose(stream);
}

NOINLINE void direct(void) {
    int from = open("first", O_RDONLY);
    int to = open("copy", O_WRONLY | O_CREAT, 0666);
    int number;
    while (read(from, &number, sizeof number) > 0)
        sink += write(to, &number, 2);
}

NOINLINE void formatted(void) {
    FILE *stream = fopen("text", "w");
    setvbuf(stream, NULL, _IONBF, 0);
    for (int i = 0; i < CALLS; i++) fprintf(stream, "%05d", i);
}

int main(void) {
    buffered("first");
    buffered("second");
    direct();
    formatted();
}
