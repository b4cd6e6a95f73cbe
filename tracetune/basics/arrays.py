"""Array types, which give kernels their signatures and tables their layout, and small helpers that numpy lacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Layout:
    dtype: str
    dimensions: int = 1
    writable: bool = False


Array = NDArray[Any]

# A Grid has two dimensions. A kernel may write only to its Out arrays.
Bools = Annotated[Array, Layout("bool")]
U8 = Annotated[Array, Layout("uint8")]
I32 = Annotated[Array, Layout("int32")]
I64 = Annotated[Array, Layout("int64")]
F64 = Annotated[Array, Layout("float64")]
GridBools = Annotated[Array, Layout("bool", 2)]
GridU8 = Annotated[Array, Layout("uint8", 2)]
GridI32 = Annotated[Array, Layout("int32", 2)]
GridI64 = Annotated[Array, Layout("int64", 2)]
GridF64 = Annotated[Array, Layout("float64", 2)]

OutU8 = Annotated[Array, Layout("uint8", writable=True)]
OutI32 = Annotated[Array, Layout("int32", writable=True)]
OutI64 = Annotated[Array, Layout("int64", writable=True)]
OutF64 = Annotated[Array, Layout("float64", writable=True)]
OutGridBools = Annotated[Array, Layout("bool", 2, writable=True)]
OutGridU32 = Annotated[Array, Layout("uint32", 2, writable=True)]
OutGridI32 = Annotated[Array, Layout("int32", 2, writable=True)]
OutGridI64 = Annotated[Array, Layout("int64", 2, writable=True)]
OutGridF64 = Annotated[Array, Layout("float64", 2, writable=True)]


def offsets_of(counts: Array | list[int]) -> Array:
    """Returns where each of several concatenated pieces begins, and lastly their end: [2, 3] gives [0, 2, 5]."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def ranges(starts: Array, stops: Array) -> Array:
    """Concatenates arange(start, stop) for each pair: [0, 5] and [2, 7] give [0, 1, 5, 6]."""
    counts = np.maximum(stops - starts, 0)
    offsets = offsets_of(counts)
    indices: Array = np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])
    return indices


def divided_up(counts: Array, divisor: int) -> Array:
    """Divides whole numbers, rounding up."""
    quotients: Array = (counts + divisor - 1) // divisor
    return quotients


def sums(groups: Array, weights: Array, count: int) -> Array:
    """Returns the sum of the weights in each of `count` groups, as floats even when there is nothing to add."""
    return np.bincount(groups, weights, count).astype(np.float64, copy=False)


def run_starts(*sorted_keys: Array) -> Array:
    """Returns a mask of where runs of equal keys begin: [4, 4, 7] gives [True, False, True]."""
    starts = np.zeros(len(sorted_keys[0]), bool)
    starts[:1] = True
    for key in sorted_keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def batches(sizes: Array, most: int = 1 << 20) -> list[slice]:
    """Groups consecutive pieces into batches of about `most` items, so that many small pieces take one step."""
    firsts = np.flatnonzero(run_starts(offsets_of(sizes)[:-1] // most)).tolist()
    return [slice(first, stop) for first, stop in pairwise([*firsts, len(sizes)])]


def distinct(values: Array) -> Array:
    """Does what np.unique does. Its hash table is many times slower than a sort when many values differ."""
    values = np.sort(values)
    firsts: Array = values[run_starts(values)]
    return firsts


def occurrence(*keys: Array) -> Array:
    """Returns for each element how many earlier ones have the same keys: [7, 4, 7, 7] gives [0, 0, 1, 2]."""
    order = np.lexsort(keys)
    result = np.empty(len(order), np.int64)
    result[order] = np.arange(len(order)) - _first_of_own_run(keys, order)
    return result


def latest_before(keys: list[Array], position: Array, is_source: Array) -> Array:
    """Returns for each element the index of the last source with the same keys, at or before its position, or -1."""
    order = np.lexsort([~is_source, position, *keys])
    latest_source = np.maximum.accumulate(np.where(is_source[order], np.arange(len(order)), -1))
    has_same_keys = latest_source >= _first_of_own_run(keys, order)
    result = np.empty(len(order), np.int64)
    result[order] = np.where(has_same_keys, order[latest_source], -1)
    return result


def earliest_after(keys: list[Array], position: Array, is_source: Array) -> Array:
    """Returns for each element the index of the first source with the same keys, at or after its position, or -1."""
    return latest_before(keys, -position, is_source)


def find_equal(keys: Sequence[Array], wanted: Sequence[Array]) -> Array:
    """Returns for each wanted combination of keys the index of an element that has it, or -1."""
    both = [np.concatenate(pair) for pair in zip(keys, wanted, strict=True)]
    count = len(keys[0])
    return latest_before(both, np.zeros(len(both[0])), np.arange(len(both[0])) < count)[count:]


def _first_of_own_run(keys: Sequence[Array], order: Array) -> Array:
    """For each place in the sorted order, the place where its run of equal keys begins."""
    is_start = run_starts(*(key[order] for key in keys))
    return np.maximum.accumulate(np.where(is_start, np.arange(len(order)), 0))


def largest_of_each(keys: Array, values: Array) -> Array:
    """Returns for each key, in sorted order, the index of its largest value. Of equal values, the first wins."""
    order = np.lexsort((-values, keys))
    firsts: Array = order[run_starts(keys[order])]
    return firsts


def pick(values: Array, index: Array, missing: int = -1) -> Array:
    """Returns values[index], with `missing` wherever the index is negative."""
    if len(values) == 0:
        return np.full(len(index), missing, values.dtype)
    return np.where(index >= 0, values[index], missing)
