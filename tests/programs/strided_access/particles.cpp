// The loop needs one field of each large structure. Its twin keeps that field in an array of its own.
#include <cstdio>
#include <vector>

struct Particle {
    int charge;
#ifndef MENDED
    double history[31];
#endif
};

__attribute__((noinline)) long total_charge(const std::vector<Particle> &particles) {
    long total = 0;
    for (const Particle &particle : particles) // CAUSE
        total += particle.charge;
    return total;
}

int main() {
    std::vector<Particle> particles(200000);
    long total = 0;
    for (int round = 0; round < 1000; round++) {
        particles[round].charge = round;
        total += total_charge(particles);
    }
    std::printf("%ld\n", total);
}
