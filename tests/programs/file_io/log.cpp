// std::endl flushes the stream, so each short line is a system call.
#include <cstdio>
#include <fstream>

int main() {
    std::ofstream log("steps.log");
    for (int step = 0; step < 300000; step++) {
#ifdef MENDED
        log << "step done" << '\n';
#else
        log << "step done" << std::endl; // CAUSE
#endif
    }
    return std::remove("steps.log");
}
