// A recursive filter over eight channels. Its twin works on all channels at once.
#include <cstdio>
#include <vector>

constexpr int channels = 8;
constexpr int length = 1000;

__attribute__((noinline)) void filter(const float *input, float *output, float feedback) {
#ifdef MENDED
    for (int i = channels; i < channels * length; i++)
        output[i] = output[i - channels] * feedback + input[i];
#else
    for (int channel = 0; channel < channels; channel++) {
        const float *in = input + channel * length;
        float *out = output + channel * length;
        for (int i = 1; i < length; i++) // CAUSE
            out[i] = out[i - 1] * feedback + in[i];
    }
#endif
}

int main(int argc, char **) {
    std::vector<float> input(channels * length, 1.0f);
    std::vector<float> output(input.size());
    for (int round = 0; round < 30000; round++)
        filter(input.data(), output.data(), 0.5f / argc);
    std::printf("%g\n", output.back());
}
