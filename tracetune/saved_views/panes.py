"""What each pane of a view shows. The window draws these results, and a batch writes them."""

from collections.abc import Callable, Sequence

import numpy as np

from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.charts import bursts, call_series, histogram, messages, over_time, source
from tracetune.analyses.selection.selection import whole
from tracetune.analyses.sheets.comparison import Side, side_of
from tracetune.analyses.sheets.reports import plain_values
from tracetune.analyses.trees.base import TOP, Tree
from tracetune.analyses.trees.call_trees import Flat, TopDown
from tracetune.analyses.trees.metric_tree import MetricTree
from tracetune.analyses.trees.system_tree import SystemTree
from tracetune.basics.sheet import Sheet
from tracetune.saved_views.binding import Binding, formula_metrics, metric_in, scatter_axes

Range = tuple[float, float]


def burst_range(shown: Binding) -> Range:
    return histogram.value_range(shown.trace, shown.selection.scope, shown.metric(shown.view.histogram.value))


def burst_histogram(shown: Binding, ranges: Sequence[Range] = ()) -> histogram.Histogram:
    """`ranges` are those of all runs that share its scale."""
    options = shown.view.histogram
    metric = shown.metric(options.value)
    edges = histogram.bin_edges(
        ranges or [burst_range(shown)], options.bins, histogram.scale_for(metric, options.scale)
    )
    colour = shown.metric(options.colour) if options.colour else None
    return histogram.histogram(shown.trace, shown.selection.scope, metric, edges, colour)


def burst_scatter(shown: Binding) -> bursts.Scatter:
    across, up = map(shown.metric, scatter_axes(shown.trace, shown.view))
    return bursts.scatter(shown.trace, shown.selection.scope, across, up)


def activity(shown: Binding) -> over_time.Curves:
    """Over what the timeline shows."""
    trace, options, scope = shown.trace, shown.view.activity, shown.selection.scope
    metric, view = shown.metric(options.value) if options.value else None, shown.zoom or whole(trace)
    return over_time.curves(trace, metric, scope.location_mask(trace), view, options.steps)


def series(shown: Binding) -> call_series.CallSeries | None:
    return call_series.call_series(shown.trace, shown.selection, shown.metric(shown.view.series.value))


def source_lines(shown: Binding) -> source.Lines:
    profile = Profile(shown.trace, shown.selection.focused_scope)
    return source.by_line(profile, find_metric(shown.trace, shown.selection.metric))


def comparison_side(shown: Binding, metric: str) -> Side:
    """A run that lacks the metric has no values, and is never compared by another."""
    return side_of(
        shown.trace, shown.selection.scope, metric_in(shown.trace, shown.view, metric), shown.view.comparison.per_thread
    )


def baseline_first(names: Sequence[str], baseline: str) -> list[int]:
    return sorted(range(len(names)), key=lambda index: names[index] != baseline)


def _tree_sheet(shown: Binding, tree: Tree, key: str, with_inclusive: bool = False) -> Sheet:
    """Every row that has anything, named by the way to it."""
    numbers, rows = tree.numbers(Profile(shown.trace, shown.selection.scope), shown.selection), []
    waiting: list[tuple[int, str, np.ndarray | None]] = [(TOP, "", None)]
    while waiting:
        node, name, values = waiting.pop()
        if values is not None:
            rows.append((name, values))
        if tree.has_children(node):
            below = numbers.below(node)
            both = np.concatenate([below.expanded, below.collapsed]).T
            children = zip(tree.children(node), both, below.present, strict=True)
            prefix = "" if node == TOP else f"{name}/"
            waiting += reversed(
                [(child, prefix + tree.label(child), own) for child, own, present in children if present]
            )
    sheet, count = Sheet({key: [name for name, _ in rows]}), len(numbers.columns)
    table = np.array([values for _, values in rows]).reshape(-1, 2 * count).T
    for index, metric in enumerate(numbers.columns):
        sheet.add(metric.column, plain_values(metric, table[index]), metric.show)
        if with_inclusive and index == 0:
            sheet.add(f"{metric.column}_inclusive", plain_values(metric, table[count]), metric.show)
    return sheet


def _calls(shown: Binding) -> Sheet:
    formulas = formula_metrics(shown.trace, shown.view)
    if shown.view.calls.mode == "top-down":
        return _tree_sheet(shown, TopDown(shown.trace, formulas), "callpath", with_inclusive=True)
    return _tree_sheet(shown, Flat(shown.trace, formulas), "region")


def _metrics(shown: Binding) -> Sheet:
    tree, profile = (
        MetricTree(shown.trace, formula_metrics(shown.trace, shown.view)),
        Profile(shown.trace, shown.selection.scope),
    )
    sheet = Sheet({"metric": [metric.column for metric in tree.metrics]})
    sheet.add("value", [profile.total(metric) for metric in tree.metrics])
    sheet.add("unavailable", [metric.unavailable or None for metric in tree.metrics])
    return sheet


# By table: the pane that it belongs to, and how to make it for one run.
TABLES: dict[str, tuple[str, Callable[[Binding], Sheet]]] = {
    "metrics": ("metrics", _metrics),
    "calls": ("calls", _calls),
    "system": ("system", lambda shown: _tree_sheet(shown, SystemTree(shown.trace), "location")),
    "scatter": ("scatter", lambda shown: burst_scatter(shown).sheet()),
    "messages": ("messages", lambda shown: messages.traffic(shown.trace, shown.selection).matrix_sheet()),
    "message_sizes": ("messages", lambda shown: messages.traffic(shown.trace, shown.selection).sizes_sheet()),
    "activity": ("activity", lambda shown: activity(shown).sheet()),
    "series": ("series", lambda shown: found.sheet() if (found := series(shown)) else Sheet()),
    "source": ("source", lambda shown: source_lines(shown).sheet()),
}
