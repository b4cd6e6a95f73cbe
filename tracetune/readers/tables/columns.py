"""Tables and columns, as the reader sees them whichever way the file stores them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.common.source import decoded


@dataclass(frozen=True)
class Column:
    read: Callable[[slice], Array]
    is_text: bool
    attributes: dict[str, str] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)  # of its values, if it is an enumeration or has categories


@dataclass(frozen=True)
class Table:
    path: str
    length: int
    columns: dict[str, Column]
    attributes: dict[str, str]  # its own, and those of the groups above it
    group_starts: Array | None = None  # the first row of each group, if an index of offsets divides the table
    family: str = ""  # a pattern such as /rank*/events, if the table is one of several that belong together


@dataclass
class Contents:
    """What a file holds."""

    tables: list[Table] = field(default_factory=list)
    datasets: list[str] = field(default_factory=list)  # the paths of all of them, whether or not they are in a table
    external: list[str] = field(default_factory=list)  # the paths of links and datasets whose data is in other files


def text_of(value: Any) -> str:
    """Returns an attribute or a cell as text. h5py may give it as bytes, or as an array of one element."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    text = decoded(value) if isinstance(value, bytes) else str(value)
    return text.strip()


def column_in_memory(values: Array, names: dict[int, str] | None = None) -> Column:
    return Column(values.__getitem__, is_text=values.dtype.kind in "SOU", names=names or {})


def constant_column(value: int | str, length: int) -> Column:
    return column_in_memory(np.broadcast_to(np.array(value, object if isinstance(value, str) else None), length))
