"""Scopes to and from the text that users write, such as `--locations 0-3,7.1`."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from tracetune.analyses.selection.carrying import carried
from tracetune.analyses.selection.selection import Scope
from tracetune.analyses.selection.windows import window_of
from tracetune.basics.arrays import Array
from tracetune.basics.errors import FileError, UsageError
from tracetune.traces.trace import Trace

_NUMBERS = r"\d{1,9}(?:-\d{1,9})?|\*"  # 3, 0-7 or *
_ITEM = re.compile(rf"(?P<processes>{_NUMBERS})(?:\.(?P<threads>{_NUMBERS}))?")

LocationChoice = str | int | Iterable[int | tuple[int, int]]


def scope_of(trace: Trace, window: str | tuple[float, float] | None, locations: LocationChoice | None) -> Scope:
    return Scope(
        window=None if window is None else window_of(trace, window),
        locations=None if locations is None else locations_of(trace, locations),
    )


def part_of(trace: Trace, scope: Scope) -> tuple[float, float, Array] | None:
    """A scope as the writers take it: start, end and a mask of locations. None stands for the whole trace."""
    window = scope.window_in(trace)
    locations = scope.location_mask(trace)
    if window.length >= trace.duration and locations.all():
        return None
    return window.start, window.end, locations


def locations_of(trace: Trace, given: LocationChoice) -> frozenset[int]:
    """From text such as `0-3,7.1` or `*.0`, or from process numbers and (process, thread) pairs."""
    chosen = np.zeros(len(trace.locations), bool)
    for item in _as_text(given).split(","):
        processes, threads = _parse_item(item)
        mask = _among(trace.locations.process, processes) & _among(trace.locations.thread, threads)
        if not mask.any():
            last = len(trace.processes) - 1
            raise FileError(trace.source, f"has no location {item.strip()}; its processes are 0 to {last}")
        chosen |= mask
    return frozenset(np.flatnonzero(chosen).tolist())


def check_locations(text: str) -> None:
    """Reject bad syntax before any trace is open."""
    for item in text.split(","):
        _parse_item(item)


def locations_text(trace: Trace, locations: frozenset[int] | None) -> str:
    """The inverse of `locations_of`: ranges of whole processes first, then single threads."""
    if not locations:
        return ""
    is_chosen = Scope(locations=locations).location_mask(trace)
    process = trace.locations.process
    left_out_of_process = np.bincount(process, ~is_chosen)
    in_whole_process = left_out_of_process[process] == 0

    items = _ranges_text(np.unique(process[in_whole_process]))
    for location in np.flatnonzero(is_chosen & ~in_whole_process):
        items.append(f"{process[location]}.{trace.locations.thread[location]}")
    return ",".join(items)


def _as_text(given: LocationChoice) -> str:
    if isinstance(given, str | int):
        return str(given)
    items = []
    for item in given:
        if isinstance(item, tuple):
            items.append(".".join(map(str, item)))
        else:
            items.append(str(item))
    return ",".join(items)


def _parse_item(item: str) -> tuple[str, str]:
    """The item's processes and threads, each as a number, a range or `*`."""
    match = _ITEM.fullmatch(item.replace(" ", ""))
    if not match:
        raise UsageError(f"'{item}' names no locations: give PROCESS or PROCESS.THREAD, such as 0-3,7.1 or *.0")
    return match["processes"], match["threads"] or "*"


def _among(numbers: Array, wanted: str) -> Array:
    if wanted == "*":
        return np.ones(len(numbers), bool)
    low, _, high = wanted.partition("-")
    return (numbers >= int(low)) & (numbers <= int(high or low))


def _ranges_text(numbers: Array) -> list[str]:
    """[0, 1, 2, 5] becomes ["0-2", "5"]."""
    if len(numbers) == 0:
        return []
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]


def scopes_to_compare(
    traces: Sequence[Trace], window: str | tuple[float, float] | None, locations: LocationChoice | None
) -> tuple[list[Scope], list[str]]:
    """A range of seconds is the first run's, and is carried over to the others. Returns notes on that too."""
    first = scope_of(traces[0], window, locations)
    if first.window is None or first.window.name != "range":
        return [scope_of(trace, window, locations) for trace in traces], []
    scopes = [first]
    notes = []
    for trace in traces[1:]:
        there, note = carried(first.window, traces[0], trace)
        scopes.append(Scope(there, scope_of(trace, None, locations).locations))
        notes.append(f"{trace.name} {note}")
    return scopes, notes


def present_locations(trace: Trace, text: str) -> list[int]:
    """Those of the locations in this text that the trace has, in the order of the text."""
    locations: list[int] = []
    for item in filter(None, text.split(",")):
        with suppress(FileError, UsageError):
            locations += sorted(locations_of(trace, item))
    return list(dict.fromkeys(locations))
