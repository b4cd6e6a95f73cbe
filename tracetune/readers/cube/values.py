"""Decodes one metric: `N.index` lists the call paths that have values, and `N.data` has one for each location."""

import zlib
from typing import Literal

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.cube.anchor import CallTree

INDEX_MARK = b"CUBEX.INDEX"
DATA_MARK = b"CUBEX.DATA"
_PACKED_DATA_MARK = b"ZCUBEX.DATA"
_INDEX_HEADER_BYTES = 22  # the mark, the number 1, a version, a format, and the number of entries
_INVALID_FROM = 2**64 - 1024  # Cube shows such an unsigned value, which is a negative difference, as 0

NUMBER_TYPES = {
    **dict.fromkeys(("FLOAT", "DOUBLE", "MINDOUBLE", "MAXDOUBLE"), "f8"),
    **dict.fromkeys(("INTEGER", "SIGNED INTEGER"), "i8"),
    **dict.fromkeys(("INT", "SIGNED INT"), "i4"),
    "UNSIGNED INTEGER": "u8",
    "UNSIGNED INT": "u4",
    **{f"INT{8 * size}": f"i{size}" for size in (1, 2, 4, 8)},
    **{f"UINT{8 * size}": f"u{size}" for size in (1, 2, 4, 8)},
}
# The statistics that Score-P's tuple format keeps of each value. Their sum is the value.
_TUPLE_TYPE = "TAU_ATOMIC"
_TUPLE_FIELDS = [("count", "u4"), ("min", "f8"), ("max", "f8"), ("sum", "f8"), ("squares", "f8")]
KNOWN_TYPES = {*NUMBER_TYPES, _TUPLE_TYPE}


def exclusive_values(
    index: bytes, data: bytes, data_type: str, is_inclusive: bool, tree: CallTree, location_count: int
) -> Array:
    """Returns [node, location]. Raises ValueError or IndexError if the two files do not fit together."""
    if not index.startswith(INDEX_MARK) or not data.startswith((DATA_MARK, _PACKED_DATA_MARK)):
        raise ValueError("no values of Cube")
    byte_order: Literal["<", ">"] = "<" if index[len(INDEX_MARK)] == 1 else ">"
    entries = np.frombuffer(index[_INDEX_HEADER_BYTES:], f"{byte_order}u4")
    dtype = np.dtype(_TUPLE_FIELDS if data_type == _TUPLE_TYPE else NUMBER_TYPES[data_type]).newbyteorder(byte_order)
    if data.startswith(_PACKED_DATA_MARK):
        raw = _unpacked(data[len(_PACKED_DATA_MARK) :], byte_order, location_count * dtype.itemsize)
    else:
        raw = data[len(DATA_MARK) :]
    stored = np.frombuffer(raw, dtype).reshape(len(entries), location_count)
    if data_type == _TUPLE_TYPE:
        stored = stored["sum"]
    elif NUMBER_TYPES[data_type] == "u8":
        stored = np.where(stored >= _INVALID_FROM, 0, stored)

    values = np.zeros((len(tree.parent), location_count))
    values[tree.by_families()[entries] if is_inclusive else entries] = stored
    if is_inclusive:
        has_parent = tree.parent >= 0
        np.subtract.at(values, tree.parent[has_parent], values[has_parent])
        if dtype.kind == "u":
            values = values.clip(0)
    return values


def _unpacked(data: bytes, byte_order: str, row_bytes: int) -> bytes:
    """The number of rows, three numbers for each, of which the last is its packed size, and then the rows."""
    (count,) = np.frombuffer(data, f"{byte_order}u8", 1).tolist()
    sizes = np.frombuffer(data, f"{byte_order}u8", 3 * count, offset=8)[2::3].tolist()
    offset = 8 + 24 * count
    rows = []
    for size in filter(None, sizes):
        rows.append(zlib.decompressobj().decompress(data[offset : offset + size], row_bytes))
        offset += size
    return b"".join(rows)
