"""Scopes as users write them."""

import re
from collections.abc import Iterable

import numpy as np

from tracetune.analyses.selection.selection import Scope
from tracetune.analyses.selection.windows import window_of
from tracetune.basics.arrays import Array
from tracetune.basics.errors import FileError, UsageError
from tracetune.traces.trace import Trace

_SPAN = r"(\d{1,9})(?:-(\d{1,9}))?"
_ITEM = re.compile(rf"(?:{_SPAN}|\*)(?:\.(?:{_SPAN}|\*))?")

LocationChoice = str | int | Iterable[int | tuple[int, int]]


def locations_of(trace: Trace, given: LocationChoice) -> frozenset[int]:
    """From text such as `0-3,7.1` or `*.0`, or from process numbers and (process, thread) pairs."""
    if isinstance(given, int):
        given = str(given)
    if not isinstance(given, str):
        given = ",".join(".".join(map(str, each)) if isinstance(each, tuple) else str(each) for each in given)
    chosen = np.zeros(len(trace.locations), bool)
    for item in given.split(","):
        match = _matched(item)
        mask = np.ones(len(chosen), bool)
        for numbers, group in ((trace.locations.process, 1), (trace.locations.thread, 3)):
            low, high = match.group(group, group + 1)
            if low is not None:
                mask &= (numbers >= int(low)) & (numbers <= int(high or low))
        if not mask.any():
            raise FileError(
                trace.source, f"has no location {item.strip()}; its processes are 0 to {len(trace.processes) - 1}"
            )
        chosen |= mask
    return frozenset(np.flatnonzero(chosen).tolist())


def check_locations(text: str) -> None:
    for item in text.split(","):
        _matched(item)


def locations_text(trace: Trace, locations: frozenset[int] | None) -> str:
    """As `locations_of` reads it."""
    if not locations:
        return ""
    chosen, process = Scope(locations=locations).location_mask(trace), trace.locations.process
    is_whole = np.bincount(process, ~chosen)[process] == 0
    whole = np.unique(process[is_whole])
    runs = np.split(whole, np.flatnonzero(np.diff(whole) > 1) + 1)
    items = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs if len(run)]
    return ",".join(
        items + [f"{process[each]}.{trace.locations.thread[each]}" for each in np.flatnonzero(chosen & ~is_whole)]
    )


def _matched(item: str) -> re.Match[str]:
    if not (match := _ITEM.fullmatch(item.replace(" ", ""))):
        raise UsageError(f"'{item}' names no locations: give PROCESS or PROCESS.THREAD, such as 0-3,7.1 or *.0")
    return match


def scope_of(trace: Trace, window: str | tuple[float, float] | None, locations: LocationChoice | None) -> Scope:
    return Scope(
        None if window is None else window_of(trace, window),
        None if locations is None else locations_of(trace, locations),
    )


def part_of(trace: Trace, scope: Scope) -> tuple[float, float, Array] | None:
    """A scope as the writers take it; None for the whole trace."""
    window, locations = scope.window_in(trace), scope.location_mask(trace)
    return None if window.length >= trace.duration and locations.all() else (window.start, window.end, locations)
