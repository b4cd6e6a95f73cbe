// Everything that a probe must survive. It prints a checksum.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <execinfo.h>
#include <stdexcept>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>

#define KEPT extern "C" __attribute__((noinline, used))
static volatile long sum;
struct Guard {
    __attribute__((noinline)) ~Guard();
};
Guard::~Guard() { sum += 3; }

KEPT void thrower(int depth) {
    Guard guard;
    if (depth == 0) throw std::runtime_error("deep");
    thrower(depth - 1);
}
KEPT void begins_with_call(int depth) { thrower(depth); sum++; }
KEPT void catcher() {
    try { begins_with_call(2); } catch (const std::exception &) { sum += 5; }
}

static std::jmp_buf way_out;
KEPT void jumper() { std::longjmp(way_out, 1); }
KEPT void jumps_through() { jumper(); sum += 1000; }

KEPT long odd(long n);
KEPT long even(long n) { sum++; return n ? odd(n - 1) : 1; }
KEPT long odd(long n) { sum++; return n ? even(n - 1) : 0; }

KEPT double scaled(double x, long double y, float z) { sum++; return x * (double)y + z; }
KEPT long many(long a, long b, long c, long d, long e, long f, long g, long h) { return a + b + c + d + e + f + g * h + sum; }

KEPT void in_handler() { sum += 7; }
static void handler(int) { in_handler(); sum++; }

static thread_local volatile long own_sum;
KEPT void in_thread() { own_sum++; }

static ucontext_t first, second;
KEPT void yields() { swapcontext(&second, &first); sum++; }
KEPT void resumes() { swapcontext(&first, &second); sum++; }
static void coroutine() { for (;;) yields(); }

KEPT int stack_depth() { void *frames[64]; return backtrace(frames, 64); }
KEPT int forks() { int child = fork(); sum++; return child; }

int main() {
    for (int i = 0; i < 10; i++) catcher();
    for (volatile int i = 0; i < 4; i++)
        if (!setjmp(way_out)) jumps_through();
    sum += even(100000 + (sum < 0));
    for (int i = 0; i < 5; i++) sum += (long)scaled(1.5 * sum, 2.25L + i, 0.5f * i) % 7 + many(i, sum, i, i, i, i, i + 1, i + 2) % 5;

    static char signal_stack[1 << 16];
    stack_t alternate = {signal_stack, 0, sizeof signal_stack};
    sigaltstack(&alternate, nullptr);
    struct sigaction action = {};
    action.sa_handler = handler;
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGUSR1, &action, nullptr);
    for (int i = 0; i < 6; i++) raise(SIGUSR1);

    auto work = [] { for (int i = 0; i < 20000; i++) in_thread(); };
    std::thread one(work), other(work);
    one.join();
    other.join();

    static char coroutine_stack[1 << 17];
    getcontext(&second);
    second.uc_stack = {coroutine_stack, 0, sizeof coroutine_stack};
    makecontext(&second, coroutine, 0);
    for (int i = 0; i < 8; i++) resumes();

    if (!forks()) _exit(0);
    wait(nullptr);
    std::printf("%ld %d\n", sum, stack_depth() >= 3);
}
