// A store to the output might change the filter's own members, which are then read again in every iteration.
#include <cstdio>
#include <vector>

struct Filter {
    int count;
    int gain;
    int offset;

    __attribute__((noinline)) void apply(const int *input, int *output) const {
#ifdef MENDED
        const int count = this->count;
        const int gain = this->gain;
        const int offset = this->offset;
#endif
        for (int i = 0; i < count; i++) // CAUSE
            output[i] = ((input[i] * gain + offset) >> 3) ^ input[i];
    }
};

int main(int argc, char **) {
    Filter filter{3000 + argc, 7, 11};
    std::vector<int> input(filter.count, 5);
    std::vector<int> output(filter.count);
    for (int round = 0; round < 300000; round++) {
        input[round % filter.count] = round;
        filter.apply(input.data(), output.data());
    }
    std::printf("%d\n", output[9]);
}
