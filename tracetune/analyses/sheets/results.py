"""Everything that the window's tables show for one selection."""

from dataclasses import dataclass
from functools import cached_property

from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.pop.efficiency import Efficiency, efficiency, efficiency_from
from tracetune.analyses.selection.selection import Selection
from tracetune.analyses.sheets.details import Section, health_sections, selection_sections
from tracetune.analyses.timeline.frames import Highlight
from tracetune.analyses.timeline.row_order import RowValues, row_values
from tracetune.analyses.timeline.timeline import highlight_of
from tracetune.analyses.trees.base import Numbers, Tree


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
    """A selection filters the trees to its right, so those to its left are taken from `earlier`."""
    trace, numbers = trees.metrics.trace, {}
    if earlier and earlier.profile.trace is trace and earlier.selection.scope == selection.scope:
        profile, factors = earlier.profile, earlier.efficiency
        unchanged = [trees.metrics, trees.calls] if earlier.selection.metric == selection.metric else [trees.metrics]
        numbers = {tree: earlier.numbers[tree] for tree in unchanged if tree in earlier.numbers}
    else:
        profile = Profile(trace, selection.scope)
        factors = efficiency_from(profile.sums) if selection.scope.window else efficiency(trace, selection.scope)
    for tree in (trees.metrics, trees.calls, trees.system):
        if tree not in numbers:
            numbers[tree] = tree.numbers(profile, selection)
    return Results(
        selection,
        profile,
        factors,
        trees,
        numbers,
        highlight_of(profile, selection),
        selection_sections(profile, selection),
        health_sections(trace),
    )
