// Temporary vectors of middling size. Freeing them makes glibc trim its heap, which the next step grows again.
#include <cstdio>
#include <vector>

using Field = std::vector<double>;
constexpr int size = 12000;

__attribute__((noinline)) double relax(std::vector<Field> &fields, int step) {
    double sum = 0;
    for (Field &field : fields) {
        field.assign(size, 0.0); // CAUSE
        field[step % size] = step;
        sum += field[step * 7 % size];
    }
    return sum;
}

int main() {
    double sum = 0;
#ifdef MENDED
    std::vector<Field> fields(12);
    for (int step = 0; step < 8000; step++) sum += relax(fields, step);
#else
    for (int step = 0; step < 800; step++) {
        std::vector<Field> fields(12);
        sum += relax(fields, step);
    }
#endif
    std::printf("%g\n", sum);
}
