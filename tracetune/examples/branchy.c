/* Integer code that is all branches: a heap sort, a binary search and Collatz chains. Usage: branchy [COUNT]. */
#include <stdio.h>
#include <stdlib.h>

static void sift(unsigned *heap, int at, int size) {
    for (int child; (child = 2 * at + 1) < size; at = child) {
        if (child + 1 < size && heap[child + 1] > heap[child]) child++;
        if (heap[at] >= heap[child]) return;
        unsigned swapped = heap[at];
        heap[at] = heap[child];
        heap[child] = swapped;
    }
}

__attribute__((noinline)) void heap_sort(unsigned *numbers, int count) {
    for (int at = count / 2; at-- > 0;) sift(numbers, at, count);
    while (--count > 0) {
        unsigned largest = numbers[0];
        numbers[0] = numbers[count];
        numbers[count] = largest;
        sift(numbers, 0, count);
    }
}

__attribute__((noinline)) long count_squares(const unsigned *sorted, int count) {
    long squares = 0;
    for (unsigned root = 0; root < (unsigned)count; root++) {
        unsigned wanted = root * root % (4 * (unsigned)count);
        int low = 0, high = count;
        while (low < high) {
            int middle = (low + high) / 2;
            if (sorted[middle] < wanted) low = middle + 1;
            else high = middle;
        }
        squares += low < count && sorted[low] == wanted;
    }
    return squares;
}

__attribute__((noinline)) int longest_chain(int below) {
    int longest = 0;
    for (int start = 1; start < below; start++) {
        int length = 0;
        for (unsigned long n = (unsigned long)start; n != 1; length++) n = n % 2 ? 3 * n + 1 : n / 2;
        if (length > longest) longest = length;
    }
    return longest;
}

int main(int argc, char **argv) {
    int count = argc > 1 ? atoi(argv[1]) : 200000;
    unsigned *numbers = malloc((size_t)count * sizeof *numbers);
    unsigned random = 7;
    if (count < 1 || !numbers) return 2;
    for (int i = 0; i < count; i++) {
        random = random * 1664525 + 1013904223;
        numbers[i] = (random >> 4) % (4 * (unsigned)count);
    }
    heap_sort(numbers, count);
    for (int i = 1; i < count; i++)
        if (numbers[i - 1] > numbers[i]) return 1;
    printf("median %u squares %ld chain %d\n", numbers[count / 2], count_squares(numbers, count),
           longest_chain(count / 4));
    return 0;
}
