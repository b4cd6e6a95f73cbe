"""Array types. The annotations give kernels their signatures and tables their layout."""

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

Bools = Annotated[Array, Layout("bool")]
U8 = Annotated[Array, Layout("uint8")]
I32 = Annotated[Array, Layout("int32")]
I64 = Annotated[Array, Layout("int64")]
F64 = Annotated[Array, Layout("float64")]
GridBools = Annotated[Array, Layout("bool", 2)]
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
    """Where each of several concatenated pieces begins, and lastly where they end."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def ranges(starts: Array, stops: Array) -> Array:
    """The concatenation of arange(start, stop) for each pair."""
    counts = np.maximum(stops - starts, 0)
    offsets = offsets_of(counts)
    indices: Array = np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])
    return indices


def sums(groups: Array, weights: Array, count: int) -> Array:
    """The sum of the weights in each of `count` groups, as floats even when there is nothing to add."""
    return np.bincount(groups, weights, count).astype(np.float64, copy=False)


def run_starts(*sorted_keys: Array) -> Array:
    """A mask of the places where any key differs from the one before."""
    starts = np.zeros(len(sorted_keys[0]), bool)
    starts[:1] = True
    for key in sorted_keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def batches(sizes: Array, most: int = 1 << 20) -> list[slice]:
    """Runs of neighbours that begin within `most` of each other, so that many small ones make one step."""
    firsts = np.flatnonzero(run_starts(offsets_of(sizes)[:-1] // most)).tolist()
    return [slice(*each) for each in pairwise([*firsts, len(sizes)])]


def distinct(values: Array) -> Array:
    """As np.unique, whose hash table is many times slower when there are many."""
    values = np.sort(values)
    firsts: Array = values[run_starts(values)]
    return firsts


def occurrence(*keys: Array) -> Array:
    """For each element, how many earlier ones have the same keys."""
    order = np.lexsort(keys)
    position = np.arange(len(order))
    first = np.maximum.accumulate(np.where(run_starts(*(key[order] for key in keys)), position, 0))
    result = np.empty(len(order), np.int64)
    result[order] = position - first
    return result


def latest_before(keys: list[Array], position: Array, is_source: Array) -> Array:
    """For each element, the last source at or before its position with the same keys, or -1."""
    order = np.lexsort([~is_source, position, *keys])
    index = np.arange(len(order))
    source = np.maximum.accumulate(np.where(is_source[order], index, -1))
    first = np.maximum.accumulate(np.where(run_starts(*(key[order] for key in keys)), index, 0))
    result = np.empty(len(order), np.int64)
    result[order] = np.where(source >= first, order[source], -1)
    return result


def largest_of_each(keys: Array, values: Array) -> Array:
    """For each distinct key, in their order, the index of its largest value; of equal ones, the first."""
    order = np.lexsort((-values, keys))
    firsts: Array = order[run_starts(keys[order])]
    return firsts


def pick(values: Array, index: Array, missing: int = -1) -> Array:
    """values[index], with `missing` wherever the index is negative."""
    if len(values) == 0:
        return np.full(len(index), missing, values.dtype)
    return np.where(index >= 0, values[index], missing)
