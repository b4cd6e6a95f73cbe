"""Finds whatever in an HDF5 file could be a table: compound datasets, groups of columns and pandas frames."""

import contextlib
import re
from collections import defaultdict, deque
from typing import Any

import h5py

from tracetune.readers.hdf5.datasets import attributes_of, column_of, members_of
from tracetune.readers.hdf5.pandas_frames import fixed_frame, table_frame
from tracetune.readers.tables.columns import Column, Contents, Table


def survey(file: h5py.File) -> Contents:
    """Walks through all the groups of a file, and returns what they hold."""
    contents = Contents()
    to_visit: deque[tuple[h5py.Group, dict[str, str]]] = deque([(file["/"], _implied_attributes(file))])
    visited = set()
    while to_visit:
        group, inherited_attributes = to_visit.popleft()
        if group.id in visited:  # hard links can form a cycle
            continue
        visited.add(group.id)

        attributes = inherited_attributes | attributes_of(group)
        members, external = members_of(group)
        datasets = {name: member for name, member in members.items() if isinstance(member, h5py.Dataset)}
        contents.external += external
        contents.datasets += [dataset.name for dataset in datasets.values()]
        to_visit.extend((member, attributes) for member in members.values() if isinstance(member, h5py.Group))
        # A group may claim to be a pandas frame and lack its parts. It is then simply no table.
        with contextlib.suppress(KeyError, ValueError, TypeError, IndexError):
            contents.tables += _tables_in(group, datasets, attributes)
    return contents


def _implied_attributes(file: h5py.File) -> dict[str, str]:
    """scope-profiler always counts nanoseconds, and does not say so."""
    names = list(file)
    has_index = "rank_region_index" in names and "region_table" in names
    ranks = [member for name, member in members_of(file["/"])[0].items() if re.fullmatch("rank[0-9]+", name)]
    has_groups = any(isinstance(rank, h5py.Group) and "regions" in list(rank) for rank in ranks[:1])
    return {"implied_unit": "ns"} if has_index or (has_groups and _has_only_times(ranks[0])) else {}


def _has_only_times(rank: h5py.Group) -> bool:
    regions = members_of(rank)[0].get("regions")
    first = next(iter(members_of(regions)[0].values()), None) if isinstance(regions, h5py.Group) else None
    times = members_of(first)[0] if isinstance(first, h5py.Group) else {}
    return all(getattr(times.get(name), "dtype", None) == "int64" for name in ("start_times", "end_times"))


def _tables_in(group: h5py.Group, datasets: dict[str, Any], attributes: dict[str, str]) -> list[Table]:
    pandas_type = attributes_of(group).get("pandas_type")
    if pandas_type == "frame":
        return [fixed_frame(group, datasets, attributes)]
    if pandas_type == "frame_table":
        return [table_frame(group, datasets["table"], attributes)]

    # Each compound dataset is a table, and so is each set of plain datasets of the same length.
    tables = []
    columns_by_length: dict[int, dict[str, Column]] = defaultdict(dict)
    for name, dataset in datasets.items():
        if not _is_vector(dataset):
            continue
        if dataset.dtype.names:
            tables.append(_compound_table(dataset, attributes))
        else:
            columns_by_length[len(dataset)][name] = column_of(dataset)
    for length, columns in columns_by_length.items():
        tables.append(Table(group.name, length, columns, attributes))
    return tables


def _is_vector(dataset: h5py.Dataset) -> bool:
    """Whether the dataset has the shape (n,) or (n, 1)."""
    if dataset.shape is None or dataset.ndim == 0:
        return False
    return dataset.shape[1:] in ((), (1,))


def _compound_table(dataset: h5py.Dataset, group_attributes: dict[str, str]) -> Table:
    scalar_fields = [name for name in dataset.dtype.names if not dataset.dtype[name].shape]
    columns = {name: column_of(dataset, name) for name in scalar_fields}
    return Table(dataset.name, len(dataset), columns, group_attributes | attributes_of(dataset))
