/* No order of the two loops suits both matrices. Its twin works in tiles. */
#include <stdio.h>

enum { SIZE = 2048, TILE = 8 };
float source[SIZE][SIZE], target[SIZE][SIZE];

__attribute__((noinline)) void transpose(void) {
#ifdef MENDED
    for (int top = 0; top < SIZE; top += TILE)
        for (int left = 0; left < SIZE; left += TILE)
            for (int row = top; row < top + TILE; row++)
                for (int column = left; column < left + TILE; column++)
#else
    for (int row = 0; row < SIZE; row++)
        for (int column = 0; column < SIZE; column++) /* CAUSE */
#endif
            target[column][row] = source[row][column];
}

int main(void) {
    for (int round = 0; round < 15; round++) {
        source[round][1] = round;
        transpose();
    }
    printf("%g\n", target[1][7]);
}
