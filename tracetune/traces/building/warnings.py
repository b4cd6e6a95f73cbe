"""The warnings that any conversion can give, whatever the format."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tracetune.basics.arrays import Array, pick
from tracetune.basics.units import counted
from tracetune.traces.building.builder import BuiltLocation
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import BuiltIn, CounterMode
from tracetune.traces.tables import Paths

_LEVELS_HINT = "If they are levels, say so in a track's menu, or with --columns levels=PATTERN"
_MOST_NAMED = 4
_MOST_DAMAGE_LINES = 12


def listed(names: Sequence[str]) -> str:
    """Returns the first few names, as in "a, b, c, d and 3 more"."""
    text = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        text += f" and {len(names) - _MOST_NAMED:,} more"
    return text


def location_warnings(definitions: Definitions, locations: Sequence[BuiltLocation]) -> list[str]:
    return _damage_warnings(definitions, locations) + _repair_warnings(locations)


def _damage_warnings(definitions: Definitions, locations: Sequence[BuiltLocation]) -> list[str]:
    """Locations with the same damage share a line."""
    names_by_damage = defaultdict(list)
    for location in locations:
        if location.damage:
            names_by_damage[location.damage].append(definitions.location_name(location.index))
    lines = list(names_by_damage.items())
    warnings = [f"{listed(names)}: {damage}" for damage, names in lines[:_MOST_DAMAGE_LINES]]
    other_names = [name for _, names in lines[_MOST_DAMAGE_LINES:] for name in names]
    if other_names:
        warnings.append(f"{listed(other_names)}: also damaged or incomplete")
    return warnings


def _repair_warnings(locations: Sequence[BuiltLocation]) -> list[str]:
    unclosed = sum(location.repairs.unclosed for location in locations)
    stray = sum(location.repairs.stray for location in locations)
    backwards = sum(location.repairs.backwards for location in locations)
    repairs = []
    if unclosed:
        repairs.append(f"closed {counted(unclosed, 'region')} that had no leave")
    if stray:
        repairs.append(f"dropped {counted(stray, 'leave')} that had no enter")
    warnings = []
    if repairs:
        warnings.append(f"Repaired unbalanced call stacks: {' and '.join(repairs)}")
    if backwards:
        warnings.append(f"{counted(backwards, 'event')} went back in time and took the time of the event before")
    return warnings


def path_warnings(paths: Paths) -> list[str]:
    notes = {
        BuiltIn.UNDEFINED: "Some events name regions that the trace does not define; see [undefined region]",
        BuiltIn.FLUSH: "The recording flushed its buffer during the run, which delays the other threads too",
    }
    return [note for region, note in notes.items() if np.any(paths.region == region)]


def message_warnings(send_times: Array, receive_times: Array, receive_of_send: Array) -> list[str]:
    matched = int(np.count_nonzero(receive_of_send >= 0))
    arrival_times = pick(receive_times, receive_of_send, missing=np.iinfo(np.int64).max)
    early = np.count_nonzero(arrival_times < send_times)
    lone_sends = len(send_times) - matched
    lone_receives = len(receive_times) - matched
    warnings = []
    if early:
        warnings.append(f"The clocks disagree: {early:,} of {counted(matched, 'message')} arrive before they are sent")
    if lone_sends:
        warnings.append(
            f"No receive is recorded for {lone_sends:,} of {counted(len(send_times), 'send')}: "
            "they have no arrow, and the bytes received are incomplete"
        )
    if lone_receives:
        warnings.append(
            f"No send is recorded for {lone_receives:,} of {counted(len(receive_times), 'receive')}: "
            "they have no arrow, and the bytes sent are incomplete"
        )
    return warnings


def counter_warnings(definitions: Definitions, falling_counters: set[int]) -> list[str]:
    counters = [definitions.counters[index] for index in sorted(falling_counters)]
    names = [counter["name"] for counter in counters if counter["mode"] == CounterMode.CUMULATIVE]
    if not names:
        return []
    return [f"Declared as totals but falling at times, so changes can be negative: {listed(names)}. {_LEVELS_HINT}"]
