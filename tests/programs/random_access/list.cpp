// A linked list whose nodes are scattered over memory. In its twin each node follows the one before.
#include <cstdio>
#include <vector>

struct Node {
    Node *next;
    long value;
};

__attribute__((noinline)) long sum_of(const Node *node) {
    long sum = 0;
    for (; node; node = node->next) // CAUSE
        sum += node->value;
    return sum;
}

int main() {
    const unsigned count = 1 << 21;
    std::vector<Node> nodes(count);
    unsigned place = 0;
    for (unsigned linked = 1; linked < count; linked++) {
#ifdef MENDED
        const unsigned next = place + 1;
#else
        const unsigned next = (place * 1664525 + 1013904223) % count; // visits every place once
#endif
        nodes[place] = {&nodes[next], linked};
        place = next;
    }
    long total = 0;
#ifdef MENDED
    const int rounds = 100;
#else
    const int rounds = 4;
#endif
    for (int round = 0; round < rounds; round++) {
        nodes[round].value++;
        total += sum_of(&nodes[0]);
    }
    std::printf("%ld\n", total);
}
