"""HDF5's groups, attributes and datasets, as the parts of tables."""

import contextlib
from typing import Any

import h5py

from tracetune.basics.arrays import Array
from tracetune.readers.common.limits import check_expansion
from tracetune.readers.tables.columns import Column, text_of

_TEXT_KINDS = "SOU"  # numpy's bytes, objects and Unicode


def attributes_of(node: Any) -> dict[str, str]:
    """Returns the readable attributes of a group or a dataset, as text and with their names in lower case."""
    attributes = {}
    for name in node.attrs:
        with contextlib.suppress(OSError, TypeError):
            attributes[text_of(name).lower()] = text_of(node.attrs[name])
    return attributes


def members_of(group: h5py.Group) -> tuple[dict[str, Any], list[str]]:
    """Returns a group's members by name, and the paths of those that were left out since they lead to other files.

    Soft links are passed over too: they may lead through an external link, and their targets are found anyway.
    """
    members = {}
    external = []
    for name in group:
        link = group.get(name, getlink=True)
        member = group[name] if isinstance(link, h5py.HardLink) else None
        if isinstance(link, h5py.ExternalLink) or _has_external_data(member):
            external.append(f"{group.name.rstrip('/')}/{text_of(name)}")
        elif member is not None:
            members[text_of(name)] = member
    return members, external


def _has_external_data(member: Any) -> bool:
    return isinstance(member, h5py.Dataset) and bool(member.external or member.is_virtual)


def column_of(dataset: h5py.Dataset, field_name: str | None = None, *, index: int = 0, pandas_type: str = "") -> Column:
    """Returns a dataset as a column, or one field of it if it is compound. Nothing is read yet.

    If the data has two dimensions, the column is the one at `index`. `pandas_type` is pandas' name for its type.
    """
    dtype = dataset.dtype[field_name] if field_name else dataset.dtype
    element_type = dtype.base

    def read(rows: slice) -> Array:
        check_expansion(dataset.nbytes, dataset.file.id.get_filesize(), dataset.name)
        values: Array = dataset.fields(field_name)[rows] if field_name else dataset[rows]
        return values[:, index] if values.ndim > 1 else values

    attributes = {} if field_name else attributes_of(dataset)
    if pandas_type.startswith(("datetime64", "timedelta64")):
        attributes["unit"] = _unit_of_time_type(pandas_type)
    enumeration = h5py.check_enum_dtype(element_type) or {}
    names = {value: text_of(label) for label, value in enumeration.items()}
    return Column(read, is_text=element_type.kind in _TEXT_KINDS, attributes=attributes, names=names)


def _unit_of_time_type(pandas_type: str) -> str:
    """`datetime64[us, UTC]` gives "us". A type without brackets counts nanoseconds."""
    in_brackets = pandas_type.partition("[")[2]
    return in_brackets.split(",")[0].rstrip("]") or "ns"
