// A thread for each job, however few cores there are.
#include <sched.h>

#include <atomic>
#include <cstdio>
#include <thread>
#include <vector>

static const int JOBS = 8;
static std::atomic<int> next_job;
static std::atomic<unsigned long> total;

static void take_jobs() {
    for (int job; (job = next_job++) < JOBS;) {
        unsigned long state = job;
        for (int i = 0; i < 15000000; i++) state = state * 6364136223846793005UL + (state >> 29);
        total += state;
    }
}

int main() {
    int count = JOBS;
#ifdef MENDED
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    count = CPU_COUNT(&cpus);
#endif
    std::vector<std::thread> threads;
    for (int i = 0; i < count; i++) threads.emplace_back(take_jobs); // CAUSE
    for (auto &thread : threads) thread.join();
    std::printf("%lx\n", total.load());
}
