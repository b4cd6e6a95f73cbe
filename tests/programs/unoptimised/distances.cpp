// Built with -O0, nearly all its time is in small functions of the standard library. Its twin is an optimised build.
#include <algorithm>
#include <cstdio>
#include <vector>

int main() {
    std::vector<int> heights(2000, 3);
    std::vector<int> highest(heights.size());
    for (int round = 0; round < 12000; round++) {
        heights[round % heights.size()] = round;
        for (std::size_t i = 0; i < heights.size(); i++) // CAUSE
            highest[i] = std::max(highest[i], heights[i]);
    }
    std::printf("%d\n", highest[7]);
}
