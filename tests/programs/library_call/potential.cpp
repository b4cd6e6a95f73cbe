// The Lennard-Jones potential, with pow for its small whole exponents.
#include <cmath>
#include <cstdio>

static double potential(double inverse) {
#ifdef MENDED
    double sixth = inverse * inverse * inverse * inverse * inverse * inverse;
    return sixth * sixth - sixth;
#else
    return std::pow(inverse, 12) - std::pow(inverse, 6); // CAUSE
#endif
}

int main() {
    double energy = 0;
    for (int pair = 0; pair < 10000000; pair++) energy += potential(0.5 + pair * 4e-8);
    std::printf("%.6g\n", energy);
}
