"""Numbers the distinct pairs among many, in one pass where np.unique would sort."""

import numpy as np

from tracetune.basics.arrays import I64, Array, OutI32
from tracetune.basics.kernels import kernel


def distinct_pairs(first: Array, second: Array) -> tuple[Array, Array]:
    """Returns where each distinct pair first occurs, and for every pair its index among those."""
    table = np.zeros(1 << (len(first).bit_length() + 1), np.int32)
    examples, index = np.empty((2, len(first)), np.int32)
    count = _number(
        np.ascontiguousarray(first, np.int64), np.ascontiguousarray(second, np.int64), table, examples, index
    )
    return examples[:count], index


@kernel
def _number(first: I64, second: I64, table: OutI32, examples: OutI32, index: OutI32) -> int:
    """`table` is a hash table with open addressing. It holds a pair's index plus one."""
    count = 0
    last_place = len(table) - 1
    for pair in range(len(first)):
        mixed = (first[pair] * 0x1E3779B97F4A7C15 + second[pair]) * 0x2545F4914F6CDD1D
        place = (mixed >> 33) & last_place
        while table[place]:
            example = examples[table[place] - 1]
            if first[example] == first[pair] and second[example] == second[pair]:
                break
            place = (place + 1) & last_place
        if table[place] == 0:
            examples[count] = pair
            count += 1
            table[place] = count
        index[pair] = table[place] - 1
    return count
