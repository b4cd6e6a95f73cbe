// Leaves functions by exceptions and by a long jump.
#include <csetjmp>
#include <stdexcept>
#include <tracetune.h>

#define NOINLINE __attribute__((noinline))

static volatile int sink;
static std::jmp_buf back;

namespace deep {
NOINLINE void thrower(int n) {
    volatile char room[300];
    room[0] = 1;
    if (n == sink) throw std::runtime_error("x");
}
}

NOINLINE void middle() {
    TRACETUNE_SCOPE("marked");
    deep::thrower(0);
    sink = sink;
}

NOINLINE void jumper() { std::longjmp(back, 1); }

// Its arguments and result would show a hook that spoils the floating-point registers.
NOINLINE double after(double a, long double b) { return a * 2 + (double)b + sink; }

int main() {
    double sum = 0;
    for (int i = 0; i < 3; i++) {
        try {
            middle();
        } catch (const std::exception &) {
            sum += after(i, 0.5L);
        }
    }
    if (!setjmp(back)) jumper();
    return after(1, 1) != 3;
}
