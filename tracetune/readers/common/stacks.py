"""The shared back end of formats that give whole call stacks, each with an amount of time: profiles and samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.traces.building.builder import GroupBuilder
from tracetune.traces.building.call_tree import ACTIVITY
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import ENTER_FLAG, ROOT, Activity, LocationKind
from tracetune.traces.tables import Measurements, Rows

EMPTY_STACK = 0


class Contexts:
    """Defines one calling context for each distinct stack."""

    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._known: dict[tuple[int, int], int] = {}

    def of(self, regions: Sequence[int]) -> int:
        """The regions are given outermost first."""
        context = EMPTY_STACK
        for region in regions:
            key = (context, region)
            if key not in self._known:
                self._known[key] = self._definitions.context(context, region)
            context = self._known[key]
        return context


@dataclass(frozen=True)
class Stacks:
    """One location's stacks, in order and without overlaps. It is idle between them."""

    context: Array
    start: Array
    ticks: Array
    values: Mapping[int, Array]  # by counter; NaN where a stack has none
    is_entered: Array | None = None  # None for samples


def add_stacks(group: GroupBuilder, location: int, stacks: Stacks) -> None:
    builder = group.location(location)
    if len(stacks.context) == 0:
        return
    node = group.contexts[stacks.context]
    flags = group.tree.nodes[node, ACTIVITY]
    flags[flags == Activity.AS_OUTSIDE] = Activity.USEFUL
    if group.definitions.locations[location]["kind"] == LocationKind.ACCELERATOR:
        flags[flags != Activity.IDLE] = Activity.DEVICE
    if stacks.is_entered is not None:
        flags |= ENTER_FLAG * stacks.is_entered

    end = stacks.start + stacks.ticks
    before_gap = np.flatnonzero(np.append(end[:-1] < stacks.start[1:], True))
    rows = Rows.of(
        time=np.insert(stacks.start, before_gap + 1, end[before_gap]),
        path=np.insert(node, before_gap + 1, ROOT),
        flags=np.insert(flags, before_gap + 1, Activity.IDLE),
    )
    builder.add_rows(rows, sampled=stacks.is_entered is None, records=len(node))

    values = np.array(list(stacks.values.values()), float).reshape(len(stacks.values), len(node)).T
    stack, column = np.nonzero(~np.isnan(values))
    measurements = Measurements.of(
        location=np.full(len(stack), location),
        row=stack + np.searchsorted(before_gap, stack),
        time=stacks.start[stack],
        counter=np.array(list(stacks.values), int)[column],
        value=values[stack, column],
    )
    builder.add(measurements)
