/* Conway's game of life. Build it with -O0; its twin is any optimised build. */
#include <stdio.h>

enum { SIZE = 128, GENERATIONS = 3000 };
static unsigned char cells[2][SIZE][SIZE];

static void step(unsigned char (*now)[SIZE], unsigned char (*next)[SIZE]) {
    for (int y = 1; y < SIZE - 1; y++) {
        for (int x = 1; x < SIZE - 1; x++) { /* CAUSE */
            int neighbours = now[y - 1][x - 1] + now[y - 1][x] + now[y - 1][x + 1] + now[y][x - 1] + now[y][x + 1];
            neighbours += now[y + 1][x - 1] + now[y + 1][x] + now[y + 1][x + 1];
            next[y][x] = (neighbours | now[y][x]) == 3;
        }
    }
}

int main(void) {
    for (int x = 10; x < 100; x++)
        cells[0][SIZE / 2][x] = 1;
    for (int generation = 0; generation < GENERATIONS; generation++)
        step(cells[generation % 2], cells[1 - generation % 2]);
    printf("%d\n", cells[0][SIZE / 2][SIZE / 2]);
}
