"""Everything that the window's tables show for one selection."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.pop.efficiency import Efficiency, efficiency, efficiency_from
from tracetune.analyses.selection.selection import Selection
from tracetune.analyses.sheets.details import Section, health_sections, selection_sections
from tracetune.analyses.timeline.frames import Highlight
from tracetune.analyses.timeline.highlight import highlight_of
from tracetune.analyses.timeline.row_order import RowValues, row_values
from tracetune.analyses.trees.base import Numbers, Tree

_FEWEST_SLOTS_FOR_THREADS = 50_000


@dataclass(frozen=True)
class Trees:
    metrics: Tree
    calls: Tree
    system: Tree


@dataclass(frozen=True)
class Results:
    selection: Selection
    profile: Profile
    efficiency: Efficiency
    trees: Trees
    numbers: dict[Tree, Numbers]
    highlight: Highlight | None
    details: list[Section]
    health: list[Section]

    @cached_property
    def rows(self) -> RowValues:
        return row_values(self.profile, self.selection)


def results_for(trees: Trees, selection: Selection, earlier: Results | None = None) -> Results:
    """Whatever the change of selection leaves as it was is taken from `earlier`."""
    trace = trees.metrics.trace
    is_same_scope = earlier and earlier.profile.trace is trace and earlier.selection.scope == selection.scope
    profile = earlier.profile if earlier and is_same_scope else Profile(trace, selection.scope)
    numbers = _unchanged_numbers(trees, selection, earlier) if earlier and is_same_scope else {}
    with ThreadPoolExecutor(1) as second_thread:
        if len(trace.slots) >= _FEWEST_SLOTS_FOR_THREADS and not numbers:
            # The metric tree will need every counter, and a kernel sums those without the GIL.
            for counter in np.unique(trace.series.counter).tolist():
                second_thread.submit(profile.sums.counter, counter)
        for tree in (trees.calls, trees.system):
            if tree not in numbers:
                numbers[tree] = tree.numbers(profile, selection)
    if trees.metrics not in numbers:
        numbers[trees.metrics] = trees.metrics.numbers(profile, selection)
    factors = earlier.efficiency if earlier and is_same_scope else _efficiency(profile)
    return Results(
        selection=selection,
        profile=profile,
        efficiency=factors,
        trees=trees,
        numbers=numbers,
        highlight=highlight_of(profile, selection),
        details=selection_sections(profile, selection),
        health=health_sections(trace),
    )


def _unchanged_numbers(trees: Trees, selection: Selection, earlier: Results) -> dict[Tree, Numbers]:
    """Within one scope, the metric tree never changes, and the call tree only with the selected metric."""
    unchanged = [trees.metrics]
    if earlier.selection.metric == selection.metric:
        unchanged.append(trees.calls)
    return {tree: earlier.numbers[tree] for tree in unchanged if tree in earlier.numbers}


def _efficiency(profile: Profile) -> Efficiency:
    if profile.scope.window:
        return efficiency_from(profile.sums)
    # Without a chosen window, efficiencies leave out start-up, so they cannot share the profile's sums.
    return efficiency(profile.trace, profile.scope)
