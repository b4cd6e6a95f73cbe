"""Plain Python with a stack of some depth, for the cost of sampling it."""

import time


def descend(depth: int) -> int:
    if depth:
        return sum(map(descend, [depth - 1]))  # Through native code, so that the native stack grows too.
    counts: dict[int, int] = {}
    for number in range(1_000_000):
        counts[number % 1000] = counts.get(number % 1000, 0) + number * number % 7
    return len(counts)


began = time.perf_counter()
descend(15)
print("seconds", time.perf_counter() - began)
