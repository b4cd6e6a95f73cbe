/* Reads a file with one system call for each byte. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { SIZE = 600000 };
#ifdef MENDED
enum { PIECE = 60000 };
#else
enum { PIECE = 1 };
#endif

static unsigned char bytes[SIZE];

int main(void) {
    int file = open("bytewise.dat", O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (write(file, bytes, SIZE) != SIZE) return 1;
    lseek(file, 0, SEEK_SET);
    unsigned hash = 0;
    while (read(file, bytes, PIECE) > 0) /* CAUSE */
        for (int i = 0; i < PIECE; i++)
            for (int round = 0; round < 20; round++) hash = hash * 31 + bytes[i] + round;
    printf("%u\n", hash);
    return unlink("bytewise.dat");
}
