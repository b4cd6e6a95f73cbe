"""The warnings that any conversion can give, whatever the format."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tracetune.basics.arrays import Array, pick
from tracetune.basics.units import counted
from tracetune.traces.building.builder import BuiltLocation
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import BuiltIn
from tracetune.traces.tables import Paths

_MOST_NAMED = 4
_MOST_DAMAGE_LINES = 12


def listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def location_warnings(definitions: Definitions, locations: Sequence[BuiltLocation]) -> list[str]:
    damaged = defaultdict(list)
    for location in locations:
        if location.damage:
            damaged[location.damage].append(definitions.location_name(location.index))
    warnings = [f"{listed(names)}: {damage}" for damage, names in damaged.items()]
    if len(warnings) > _MOST_DAMAGE_LINES:
        others = [name for names in list(damaged.values())[_MOST_DAMAGE_LINES:] for name in names]
        warnings[_MOST_DAMAGE_LINES:] = [f"{listed(others)}: also damaged or incomplete"]

    unclosed = sum(location.repairs.unclosed for location in locations)
    stray = sum(location.repairs.stray for location in locations)
    repairs = [f"closed {counted(unclosed, 'region')} that had no leave"] * bool(unclosed)
    repairs += [f"dropped {counted(stray, 'leave')} that had no enter"] * bool(stray)
    if repairs:
        warnings.append(f"Repaired unbalanced call stacks: {' and '.join(repairs)}")
    if backwards := sum(location.repairs.backwards for location in locations):
        warnings.append(f"{counted(backwards, 'event')} went back in time and took the time of the event before")
    return warnings


def path_warnings(paths: Paths) -> list[str]:
    notes = {
        BuiltIn.UNDEFINED: "Some events name regions that the trace does not define; see [undefined region]",
        BuiltIn.FLUSH: "The recording flushed its buffer during the run, which delays the other threads too",
    }
    return [note for region, note in notes.items() if np.any(paths.region == region)]


def message_warnings(sends: Array, receives: Array, receive_of_send: Array) -> list[str]:
    """`sends` and `receives` are their times."""
    matched = int(np.count_nonzero(receive_of_send >= 0))
    warnings = []
    if early := np.count_nonzero(pick(receives, receive_of_send, np.iinfo(np.int64).max) < sends):
        warnings.append(f"The clocks disagree: {early:,} of {counted(matched, 'message')} arrive before they are sent")
    if lost := len(sends) - matched:
        warnings.append(
            f"No receive is recorded for {lost:,} of {counted(len(sends), 'send')}: "
            "they have no arrow, and the bytes received are incomplete"
        )
    if lost := len(receives) - matched:
        warnings.append(
            f"No send is recorded for {lost:,} of {counted(len(receives), 'receive')}: "
            "they have no arrow, and the bytes sent are incomplete"
        )
    return warnings
