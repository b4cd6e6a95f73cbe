// A small vector is made and destroyed for each cell. The twin keeps it on the stack.
#include <array>
#include <cstdio>
#include <vector>

__attribute__((noinline)) int total(const int *values) { return values[0] + values[1] + values[2] - values[3]; }

int main() {
    long sum = 0;
    for (int cell = 0; cell < 20000000; cell++) {
        int row = cell % 1000;
#ifdef MENDED
        std::array<int, 4> neighbours{row - 1, row + 1, cell - 1000, cell + 1000};
#else
        std::vector<int> neighbours{row - 1, row + 1, cell - 1000, cell + 1000}; // CAUSE
#endif
        sum += total(neighbours.data());
    }
    std::printf("%ld\n", sum);
}
