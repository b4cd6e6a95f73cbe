"""How tables lie in an HDF5 file: a group for each table, and a contiguous dataset for each column.

docs/store.md describes the format.
"""

from typing import Any

import h5py
import numpy as np

from tracetune.basics.arrays import Array
from tracetune.traces.schema import Column, Text

FORMAT_NAME = "tracetune"
# Options for h5py.File. An aligned dataset can be mapped into memory as an array.
ALIGNED = {"alignment_threshold": 1, "alignment_interval": 64}


def is_store(file: h5py.File) -> bool:
    name = file.attrs.get("format")
    return isinstance(name, bytes) and name == FORMAT_NAME.encode()


def stored_dtype(column: Column) -> np.dtype[Any]:
    """Text and booleans are stored as bytes."""
    return np.dtype("uint8" if column.dtype in (None, "bool") else column.dtype)


def to_stored(column: Column, values: Any) -> Any:
    """Text becomes UTF-8, with a zero byte after each string. Numbers stay as they are."""
    if column.dtype is not None:
        return values
    joined = "".join(text.replace("\0", "\ufffd") + "\0" for text in values)
    return np.frombuffer(joined.encode(errors="replace"), np.uint8)


def from_stored(column: Column, values: Array) -> Array | Text:
    if column.dtype is None:
        return values.tobytes().decode(errors="replace").split("\0")[:-1]
    if column.dtype == "bool":
        flags: Array = values != 0
        return flags
    return values


def member(group: h5py.Group, name: str) -> Any:
    """Returns the group or dataset at a path such as "rows/time", or None. Links to other files are not followed."""
    item = group
    for step in name.encode().split(b"/"):
        if not isinstance(item, h5py.Group) or not has_link(item, step):
            return None
        if item.id.links.get_info(step).type != h5py.h5l.TYPE_HARD:
            return None
        item = item[step]
    return item


def has_link(group: h5py.Group, name: bytes) -> bool:
    return bool(name and group.id.links.exists(name))
