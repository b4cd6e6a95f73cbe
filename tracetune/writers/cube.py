"""A Cube profile: time, visits, bytes and the counters that add up, for each call path and location."""

import io
import re
import struct
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from tracetune.basics.arrays import Array, offsets_of, ranges
from tracetune.basics.progress import Progress
from tracetune.readers.cube.files import ANCHOR
from tracetune.readers.cube.values import DATA_MARK, INDEX_MARK
from tracetune.traces.codes import ROOT, VISITS, CounterMode, LocationKind
from tracetune.traces.tables import Events
from tracetune.traces.trace import Trace
from tracetune.writers.common.lookup import ticks_of_slots
from tracetune.writers.common.regions import paradigm_and_role, source_file

_SPARSE_INDEX = 1
_CALL_TREE = "calltree"  # holds its place in the XML
_DATA_TYPES = {CounterMode.CUMULATIVE: "DOUBLE", CounterMode.SMALLEST: "MINDOUBLE", CounterMode.LARGEST: "MAXDOUBLE"}
_LOCATION_TYPES = {LocationKind.THREAD: "thread", LocationKind.ACCELERATOR: "gpu"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class _Metric(NamedTuple):
    name: str
    unit: str
    about: str
    path: Array  # these three have an entry for each amount
    location: Array
    amount: Array
    data_type: str = "DOUBLE"


def write(trace: Trace, target: Path, progress: Progress) -> None:
    metrics = list(_metrics(trace))
    with tarfile.open(target, "w", format=tarfile.USTAR_FORMAT) as archive:

        def add(name: str, content: bytes) -> None:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))

        for number, metric in enumerate(metrics):
            progress("Writing", number / len(metrics))
            if len(metric.path) == 0:
                continue
            paths, row = np.unique(metric.path, return_inverse=True)
            values = np.zeros((len(paths), len(trace.locations)), "<f8")
            np.add.at(values, (row, metric.location), metric.amount)
            header = struct.pack("<ihBi", 1, 0, _SPARSE_INDEX, len(paths))
            add(f"{number}.index", INDEX_MARK + header + paths.astype("<u4").tobytes())
            add(f"{number}.data", DATA_MARK + values.tobytes())
        add(ANCHOR, _anchor(trace, metrics))


def _metrics(trace: Trace) -> Iterator[_Metric]:
    slots = trace.slots

    def of_events(events: Events, amounts: Array) -> tuple[Array, Array, Array]:
        return trace.rows.path[events.row], events.location, amounts

    seconds = ticks_of_slots(trace) / trace.header.ticks_per_second
    yield _Metric("time", "sec", "Time in a call path itself", slots.path, slots.location, seconds)
    if trace.header.has_time_axis and slots.entered.any():
        slot = trace.cells.slot
        yield _Metric(VISITS, "occ", "Number of visits", slots.path[slot], slots.location[slot], trace.cells.visits)
    for name, table in (("bytes_sent", trace.sends), ("bytes_received", trace.receives)):
        if len(table):
            yield _Metric(name, "bytes", "Point to point", *of_events(table, table.bytes))

    counters = trace.counters
    first_counter_cell = offsets_of(np.diff(trace.cell_offsets)[trace.series.location])
    for counter, name in enumerate(counters.name):
        if counters.mode[counter] not in _DATA_TYPES or name == "time":
            continue
        series = np.flatnonzero(trace.series.counter == counter)
        location = trace.series.location[series]
        slot = trace.cells.slot[ranges(trace.cell_offsets[location], trace.cell_offsets[location + 1])]
        amounts = trace.counter_cells.amount[ranges(first_counter_cell[series], first_counter_cell[series + 1])]
        measured = trace.measurements.take(trace.measurements.counter == counter)
        values = (
            (slots.path[slot], slots.location[slot], amounts) if len(series) else of_events(measured, measured.value)
        )
        unit = "sec" if counters.unit[counter] == "s" else counters.unit[counter]
        yield _Metric(name, unit, counters.description[counter], *values, _DATA_TYPES[counters.mode[counter]])


def _add(parent: Element, tag: str, attributes: dict[str, object], **children: object) -> Element:
    element = SubElement(parent, tag, {key: _NOT_IN_XML.sub("?", str(value)) for key, value in attributes.items()})
    for child, text in children.items():
        SubElement(element, child).text = _NOT_IN_XML.sub("?", str(text))
    return element


def _anchor(trace: Trace, metrics: list[_Metric]) -> bytes:
    cube = Element("cube", version="4.4")
    _add(cube, "attr", {"key": "Creator", "value": "tracetune"})
    _add(cube, "attr", {"key": "CUBE_CT_AGGR", "value": "SUM"})
    _add(_add(cube, "doc", {}), "mirrors", {})
    metric_list = _add(cube, "metrics", {})
    for number, metric in enumerate(metrics):
        names = {"disp_name": metric.name, "uniq_name": metric.name}
        attributes = {"id": number, "type": "EXCLUSIVE"}
        _add(
            metric_list,
            "metric",
            attributes,
            **names,
            dtype=metric.data_type,
            uom=metric.unit,
            url="",
            descr=metric.about,
        )
    program = _add(cube, "program", {})
    _add_regions(program, trace)
    program.append(Element(_CALL_TREE))
    _add_system(_add(cube, "system", {}), trace)
    # Written as text, since the library would recurse as deeply as the calls go.
    xml = tostring(cube, "unicode", short_empty_elements=False)
    xml = xml.replace(f"<{_CALL_TREE}></{_CALL_TREE}>", "".join(_call_tree(trace)))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{xml}\n'.encode()


def _add_regions(program: Element, trace: Trace) -> None:
    """The root of the call paths stands for the program."""
    regions = trace.regions
    for region, name in enumerate(regions.name):
        paradigm, role = paradigm_and_role(regions, region)
        if region == trace.paths.region[ROOT]:
            name, paradigm, role = trace.name, "measurement", "artificial"
        lines = {"begin": regions.first_line[region] or -1, "end": regions.last_line[region] or -1}
        kind = {"paradigm": paradigm.removesuffix("_system"), "role": role.replace("_", " ")}
        attributes = {"id": region, "mod": source_file(regions, region, paradigm), **lines}
        _add(program, "region", attributes, name=name, mangled_name=name, **kind, url="", descr="")


def _call_tree(trace: Trace) -> Iterator[str]:
    depths = trace.paths.depth.tolist()
    for path, (region, depth, next_depth) in enumerate(zip(trace.paths.region, depths, [*depths[1:], 0], strict=True)):
        yield f'\n<cnode id="{path}" calleeId="{region}">' + "</cnode>" * (depth + 1 - next_depth)


def _add_system(system: Element, trace: Trace) -> None:
    root = _add(system, "systemtreenode", {"Id": 0}, name="machine", **{"class": "machine"})
    nodes: dict[int, Element] = {}
    for machine in np.unique(trace.processes.machine).tolist():
        name = trace.machines.name[machine] if machine >= 0 else "node"
        nodes[machine] = _add(root, "systemtreenode", {"Id": len(nodes) + 1}, name=name, **{"class": "node"})
    groups = [
        _add(nodes[machine], "locationgroup", {"Id": process}, name=name, rank=process, type="process")
        for process, (name, machine) in enumerate(zip(trace.processes.name, trace.processes.machine, strict=True))
    ]
    locations = trace.locations
    for location, name in enumerate(locations.name):
        # Cube would count a service thread or a lane as a thread.
        kind = "metric" if locations.service[location] else _LOCATION_TYPES.get(locations.kind[location], "metric")
        _add(
            groups[locations.process[location]],
            "location",
            {"Id": location},
            name=name,
            rank=locations.thread[location],
            type=kind,
        )
    _add(system, "topologies", {})
