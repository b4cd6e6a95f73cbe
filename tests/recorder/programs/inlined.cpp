// Each function but `leaf` and `main` is inlined. `leaf` and `scale` each take about half of the time.
#include <algorithm>
#include <vector>

#define INLINED static inline __attribute__((always_inline))

static volatile double sink;

extern "C" {
__attribute__((noinline)) void leaf(void) {
    for (int i = 0; i < 1000; i++) sink = sink + 1;
}

INLINED void middle(void) { leaf(); }

INLINED void outer(void) {
    for (int i = 0; i < 20000; i++) middle();
}

INLINED void scale(std::vector<std::vector<double>> &rows) {
    for (int round = 0; round < 20000; round++)
        for (size_t i = 0; i < 1000; i++) sink = std::max(rows[i % 4][i], 1.0) + sink;
}
}

int main() {
    std::vector<std::vector<double>> rows(4, std::vector<double>(1000));
    outer();
    scale(rows);
}
