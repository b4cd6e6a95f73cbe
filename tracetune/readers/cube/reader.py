"""Reads a Cube profile. Each location's call paths are laid end to end, and each other metric becomes a counter."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.progress import Progress
from tracetune.readers.common.limits import MOST_EXPANSION
from tracetune.readers.common.source import GZIP_SIGNATURE, GZIP_WBITS, Source, Unreadable
from tracetune.readers.common.stacks import EMPTY_STACK, Stacks, add_stacks
from tracetune.readers.cube.anchor import CallTree, define_call_tree, define_system, text_of
from tracetune.readers.cube.files import ANCHOR, members_of
from tracetune.readers.cube.values import KNOWN_TYPES, exclusive_values
from tracetune.traces.building.builder import BuiltGroup, GroupBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.warnings import listed
from tracetune.traces.codes import VISITS, CounterMode

_TICKS_PER_SECOND = 10**12  # a short call's time has digits below a nanosecond
_TIME = "time"
_MODES = {"MINDOUBLE": CounterMode.SMALLEST, "MAXDOUBLE": CounterMode.LARGEST}
_UNITS = {"sec": "s", "occ": ""}
_DAMAGE = (ValueError, KeyError, IndexError, OverflowError, ElementTree.ParseError, zlib.error)
_TASKS_WARNING = "Score-P lists the time of each task twice: under TASKS, and where it ran. The efficiencies count both"

ReadMember = Callable[[str], bytes | None]


class _Sparse(NamedTuple):
    """A metric's values for the nodes that have any."""

    nodes: Array
    values: Array  # [node, location]


def read(source: Source, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    with source.path.open("rb") as file:
        try:
            members = dict(members_of(file))

            def read_member(name: str) -> bytes | None:
                if name not in members:
                    return None
                file.seek(members[name].offset)
                return file.read(members[name].size)

            return _read_archive(read_member, scratch, progress)
        except _DAMAGE as error:
            raise Unreadable(f"the Cube profile is damaged or cut off ({error})") from error


def _read_archive(read_member: ReadMember, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    xml = read_member(ANCHOR)
    if xml is None:
        raise Unreadable(f"the Cube profile is damaged or cut off: it has no {ANCHOR}")
    if xml.startswith(GZIP_SIGNATURE):
        xml = zlib.decompressobj(GZIP_WBITS).decompress(xml, MOST_EXPANSION * len(xml))
    anchor = ElementTree.fromstring(xml)
    attributes = {each.get("key"): each.get("value", "") for each in anchor.iterfind("attr")}
    definitions = Definitions("Cube profile", attributes.get("Creator", ""), _TICKS_PER_SECOND)
    definitions.has_time_axis = False
    tree = define_call_tree(anchor, definitions)
    columns = define_system(anchor, definitions)
    if any(region["name"] == "TASKS" and region["role"] == "artificial" for region in definitions.regions):
        definitions.warnings.append(_TASKS_WARNING)
    seconds, counters = _read_metrics(anchor, read_member, tree, len(columns), definitions, progress)

    visits = next((index for index, counter in enumerate(definitions.counters) if counter["name"] == VISITS), -1)
    group = GroupBuilder(definitions, scratch / "group")
    for location, column in enumerate(columns):
        progress("Building call paths", location / len(columns))
        values = {counter: _of_location(sparse, column, tree) for counter, sparse in counters.items()}
        ticks = np.round(seconds[:, column].clip(0) * _TICKS_PER_SECOND).astype(np.int64)
        is_entered = (values[visits] > 0 if visits in values else ticks > 0) & (tree.context != EMPTY_STACK)
        kept = np.flatnonzero(np.logical_or.reduce([ticks > 0, *(~np.isnan(each) for each in values.values())]))
        values = {counter: each[kept] for counter, each in values.items()}
        start = np.cumsum(ticks) - ticks
        add_stacks(group, location, Stacks(tree.context[kept], start[kept], ticks[kept], values, is_entered[kept]))
    return definitions, [group.finish()]


def _read_metrics(
    anchor: ElementTree.Element,
    read_member: ReadMember,
    tree: CallTree,
    location_count: int,
    definitions: Definitions,
    progress: Progress,
) -> tuple[Array, dict[int, _Sparse]]:
    """Returns the seconds, and the values of the other metrics by their counter."""
    seconds = None
    counters = {}
    unread = []
    metrics = anchor.findall("metrics//metric")
    for number, metric in enumerate(metrics):
        progress("Reading metrics", number / len(metrics))
        name, data_type, kind = text_of(metric, "uniq_name"), text_of(metric, "dtype"), metric.get("type", "EXCLUSIVE")
        if "DERIVED" in kind or data_type not in KNOWN_TYPES:
            unread.append(name)
            continue
        index, data = (read_member(f"{metric.get('id')}.{ending}") for ending in ("index", "data"))
        values = np.zeros((len(tree.parent), location_count))
        if index is not None or data is not None:
            values = exclusive_values(index or b"", data or b"", data_type, kind == "INCLUSIVE", tree, location_count)
        values[~np.isfinite(values) | (np.abs(values) == np.finfo(float).max)] = 0  # the minimum of no visit
        if name == _TIME:
            seconds = values
            continue
        unit = text_of(metric, "uom")
        mode = _MODES.get(data_type, CounterMode.CUMULATIVE)
        counter = definitions.counter(name, mode, _UNITS.get(unit, unit), text_of(metric, "descr"))
        nodes = np.flatnonzero(values.any(axis=1))
        if len(nodes):
            counters[counter] = _Sparse(nodes, values[nodes])
    if seconds is None:
        raise Unreadable(f"this Cube profile stores no metric `{_TIME}`")
    if seconds.clip(0).sum(axis=0).max(initial=0) * _TICKS_PER_SECOND >= 2**62:
        raise Unreadable("a location of this Cube profile has more than 50 days of time")
    definitions.ledger.used["metrics"] += len(metrics) - len(unread)
    definitions.ledger.left["derived or compound metrics"] += len(unread)
    if unread:
        definitions.warnings.append(
            f"These metrics are formulas or no plain numbers, and were left out: {listed(unread)}"
        )
    return seconds, counters


def _of_location(sparse: _Sparse, column: int, tree: CallTree) -> Array:
    values = np.full(len(tree.parent), np.nan)
    stored = sparse.values[:, column]
    values[sparse.nodes] = np.where(stored != 0, stored, np.nan)
    return values
