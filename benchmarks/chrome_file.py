"""Writes Chrome JSON like a profiler's: nested complete events on a few threads, each with some arguments."""

import random
from pathlib import Path

_THREADS = 8
_OPERATORS = [f"aten::operator_{number}" for number in range(200)]
_EPOCH_US = 1_700_000_000_000_000


def generate(path: Path, size: float) -> Path:
    rng = random.Random(1)
    now = _EPOCH_US
    serial = 0
    with path.open("w") as file:
        file.write('{"displayTimeUnit": "ms", "traceEvents": [\n')
        while file.tell() < size:
            for thread in range(1, _THREADS + 1):
                first_operator = rng.randrange(len(_OPERATORS) - 4)
                for depth in range(4):
                    serial += 1
                    file.write(
                        f'{{"ph": "X", "cat": "cpu_op", "name": "{_OPERATORS[first_operator + depth]}", '
                        f'"pid": 1, "tid": {thread}, "ts": {now + 10 * depth}.{rng.randrange(1000):03}, '
                        f'"dur": {90 - 20 * depth}.{rng.randrange(1000):03}, '
                        f'"args": {{"External id": {serial}, "Input type": "float"}}}},\n'
                    )
            now += 100
        file.write('{"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "python"}}\n]}\n')
    return path
