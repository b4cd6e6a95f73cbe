// A matrix of separate rows is walked by columns.
#include <cstdio>
#include <vector>

int main(int argc, char **) {
    const int size = 2000 / argc;
    std::vector<std::vector<int>> visits(size, std::vector<int>(size, 1));
    long total = 0;
    for (int round = 0; round < 40; round++) {
#ifdef MENDED
        for (int row = 0; row < size; row++)
            for (int column = 0; column < size; column++)
#else
        for (int column = 0; column < size; column++)
            for (int row = 0; row < size; row++) // CAUSE
#endif
                total += visits[row][column]++;
    }
    std::printf("%ld\n", total);
}
