// Workers take turns at a journal, and each waits for the "disk" while it holds the lock. The main thread only joins.
#include <chrono>
#include <cstdio>
#include <mutex>
#include <thread>

static std::mutex journal;
static unsigned long total;

static void work(unsigned long state) {
    for (int entry = 0; entry < 10; entry++) {
        for (int i = 0; i < 1000000; i++) state = state * 6364136223846793005UL + (state >> 29);
        std::lock_guard<std::mutex> guard(journal);
        total += state;
#ifndef MENDED
        std::this_thread::sleep_for(std::chrono::milliseconds(25)); // CAUSE
#endif
    }
}

int main() {
    std::thread first(work, 1), second(work, 2);
    first.join();
    second.join();
    std::printf("%lx\n", total);
}
