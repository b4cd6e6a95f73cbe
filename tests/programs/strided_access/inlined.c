/* The textbook product of matrices, in a function that the compiler inlines. */
#include <stdio.h>

enum { SIZE = 800 };
static double left[SIZE][SIZE], right[SIZE][SIZE], product[SIZE][SIZE];

static void multiply(void) {
    for (int i = 0; i < SIZE; i++)
        for (int j = 0; j < SIZE; j++)
            for (int k = 0; k < SIZE; k++) /* CAUSE */
                product[i][j] += left[i][k] * right[k][j];
}

int main(void) {
    for (int i = 0; i < SIZE; i++)
        for (int j = 0; j < SIZE; j++)
            left[i][j] = right[i][j] = i - j;
    multiply();
    printf("%g\n", product[3][4]);
}
