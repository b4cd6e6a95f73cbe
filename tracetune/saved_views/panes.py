"""The table of panes, `PANES`, which is at the end of this file, and the options that its rows declare.

The Panes menu, the layout, the names and tables of a view file, `extract`, the report, snapshots and remote control
all follow from that table. To add a pane, write its widget in `views/panes`, and add a row.

The functions here pass a pane's options on to the analysis that has its numbers. The widget and `extract` call the
same function, which is why the window and a batch always agree.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.catalogue.metrics import find_metric, metrics_of
from tracetune.analyses.charts import bursts, call_series, histogram, messages, over_time, source
from tracetune.analyses.code.annotation import Annotation, annotation
from tracetune.analyses.selection.selection import whole
from tracetune.analyses.sheets import code_sheets, device_sheets, file_sheet, flame
from tracetune.analyses.sheets.comparison import Comparison, Side, side_of
from tracetune.analyses.trees.columns import USUAL_CHOICES
from tracetune.basics.sheet import Sheet
from tracetune.saved_views import tree_sheets
from tracetune.saved_views.bound_view import BoundView, metric_in
from tracetune.saved_views.pane_kind import Area, PaneKind, Table
from tracetune.saved_views.view import PaneOptions, View, formula_option, number_option
from tracetune.traces.trace import Trace

ValueRange = tuple[float, float]  # the lowest and the highest value


# Calls


@dataclass(frozen=True)
class CallOptions(PaneOptions):
    mode: Literal["top-down", "bottom-up", "flat"] = "top-down"
    columns: tuple[str, ...] = USUAL_CHOICES


def _calls_sheet(bound: BoundView) -> Sheet:
    if bound.view.options(CallOptions).mode == "top-down":
        return tree_sheets.top_down_sheet(bound)
    return tree_sheets.flat_sheet(bound)


# Scaling


@dataclass(frozen=True)
class ScalingOptions(PaneOptions):
    kind: Literal["auto", "strong", "weak"] = "auto"
    whole_runs: bool = False


# Histogram


@dataclass(frozen=True)
class HistogramOptions(PaneOptions):
    value: str = formula_option("duration")
    colour: str = formula_option("")
    bins: int = number_option(48, least=2, most=1000)
    scale: Literal["auto", "linear", "log"] = "auto"
    all_runs: bool = False


def burst_range(bound: BoundView) -> ValueRange:
    """Return the range of the values that the histogram of this run counts."""
    metric = bound.metric_over_time(bound.view.options(HistogramOptions).value)
    return histogram.value_range(bound.trace, bound.selection.scope, metric)


def burst_histogram(bound: BoundView, ranges: Sequence[ValueRange] = ()) -> histogram.Histogram:
    """Return the histogram of one run. To give several runs the same bins, pass the `burst_range` of them all."""
    options = bound.view.options(HistogramOptions)
    metric = bound.metric_over_time(options.value)
    scale = histogram.scale_for(metric, options.scale)
    edges = histogram.bin_edges(ranges or [burst_range(bound)], options.bins, scale)
    colour = bound.metric_over_time(options.colour) if options.colour else None
    return histogram.histogram(bound.trace, bound.selection.scope, metric, edges, colour)


# Scatter


@dataclass(frozen=True)
class ScatterOptions(PaneOptions):
    x: str = formula_option("duration")
    y: str = formula_option("")

    def axes(self, trace: Trace) -> tuple[str, str]:
        """Return the formulas of both axes. An empty `y` means IPC, or the process in a trace without counters."""
        if self.y:
            return self.x, self.y
        if metrics_of(trace)["ipc"].unavailable:
            return self.x, "process"
        return self.x, "ipc"

    def formulas(self, trace: Trace) -> list[str]:
        return [text for text in self.axes(trace) if text]


def burst_scatter(bound: BoundView) -> bursts.Scatter:
    x, y = bound.view.options(ScatterOptions).axes(bound.trace)
    return bursts.scatter(bound.trace, bound.selection.scope, bound.metric_over_time(x), bound.metric_over_time(y))


# Messages


@dataclass(frozen=True)
class MessageOptions(PaneOptions):
    value: Literal["bytes", "messages", "waiting"] = "bytes"


def traffic(bound: BoundView) -> messages.Traffic:
    return messages.traffic(bound.trace, bound.selection)


# Activity


@dataclass(frozen=True)
class ActivityOptions(PaneOptions):
    value: str = formula_option("")  # if empty, all activities are stacked
    steps: int = number_option(400, least=1, most=100_000)


def activity(bound: BoundView) -> over_time.Curves:
    """Return the curves over the timeline's zoom. Of the filter, only the locations apply."""
    options = bound.view.options(ActivityOptions)
    metric = bound.metric_over_time(options.value) if options.value else None
    locations = bound.selection.scope.location_mask(bound.trace)
    window = bound.zoom or whole(bound.trace)
    return over_time.curves(bound.trace, metric, locations, window, options.steps)


# Series


@dataclass(frozen=True)
class SeriesOptions(PaneOptions):
    value: str = formula_option("time")


def series(bound: BoundView) -> call_series.CallSeries | None:
    metric = bound.metric_over_time(bound.view.options(SeriesOptions).value)
    return call_series.call_series(bound.trace, bound.selection, metric)


def _series_sheet(bound: BoundView) -> Sheet:
    calls = series(bound)
    return calls.sheet() if calls else Sheet()


# Source


def source_lines(bound: BoundView) -> source.Lines:
    profile = Profile(bound.trace, bound.selection.focused_scope)
    return source.by_line(profile, find_metric(bound.trace, bound.selection.metric))


# Code


def annotated_code(bound: BoundView) -> Annotation:
    return annotation(bound.trace, bound.selection)


# Devices and files


@dataclass(frozen=True)
class DeviceOptions(PaneOptions):
    by: Literal["device", "step", "kernel"] = "device"


def devices_sheet(bound: BoundView) -> Sheet:
    return device_sheets.devices(bound.trace, bound.selection.scope, bound.view.options(DeviceOptions).by)


def files_sheet(bound: BoundView) -> Sheet:
    return file_sheet.files(bound.trace, bound.selection.scope)


# Comparison


@dataclass(frozen=True)
class ComparisonOptions(PaneOptions):
    baseline: str = ""
    per_thread: bool = False
    align_at: str = ""  # the region at which the Timelines pane lines the runs up
    only: tuple[str, ...] = ()  # while one of these runs is shown, the window compares it with the rest of them only


def comparison_side(bound: BoundView, metric_text: str) -> Side:
    """Return one run's side of a comparison. A run that lacks the metric has no values; no other metric stands in."""
    metric = metric_in(bound.trace, bound.view, metric_text)
    return side_of(bound.trace, bound.selection.scope, metric, bound.view.options(ComparisonOptions).per_thread)


def baseline_first(run_names: Sequence[str], view: View) -> list[int]:
    """Return the indices of the runs, with that of the view's baseline moved to the front."""
    baseline = view.options(ComparisonOptions).baseline
    return sorted(range(len(run_names)), key=lambda index: run_names[index] != baseline)


# Flame graph


@dataclass(frozen=True)
class FlameOptions(PaneOptions):
    mode: Literal["top-down", "bottom-up"] = "top-down"
    differential: bool = False  # colour by the change from the comparison's baseline


def flame_graph(bound: BoundView, baseline: BoundView | None = None) -> flame.Flame:
    """A metric that does not add up cannot give widths, so time does."""
    metric = bound.selection.metric
    if not metric_in(bound.trace, bound.view, metric).adds_up:
        metric = "time"
    sides = [comparison_side(run, metric) for run in (baseline, bound) if run]
    return flame.flame(Comparison(sides), is_bottom_up=bound.view.options(FlameOptions).mode == "bottom-up")


# Timeline


@dataclass(frozen=True)
class Track:
    value: str  # a metric or a formula
    under: str = ""  # the locations under each of which it is drawn; without any, it is one track for all


@dataclass(frozen=True)
class TimelineOptions(PaneOptions):
    """Sets of rows are texts such as "0-3,7.1". Locations that a run lacks are passed over."""

    colour: Literal["regions", "waits", "metric", "activity", "file", "library", "groups"] = "regions"
    colour_range: tuple[float, ...] = ()  # the low and the high end; without them, those of all open runs
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the patterns of the names in each
    tracks: tuple[Track, ...] = ()
    summary_rows: bool = False
    unfolded: str | None = None  # the rows whose call stacks are shown; if not set, those of a few threads
    folded: str = ""  # a node, process or device that is wholly among these has a single row
    pinned: str = ""
    hidden: str = ""
    order: str = ""
    find: str = ""
    label_width: int = number_option(0, least=0, most=2000)  # in pixels; 0 fits the labels
    row_height: int = number_option(0, least=0, most=64)  # the least; 0 fits the pane
    messages: bool = True
    critical_path: bool = False
    stacks: bool = False
    sort: bool = False


# The rows are in the order of the Panes menu, which is also the order on screen within each area.
# The tables `efficiency`, `histogram` and `comparison` relate the runs to each other, so batch.py makes them.
_ROWS = (
    PaneKind("Runs", "tracetune.views.panes.runs_pane.RunsPane", area=Area.SIDE),
    PaneKind("Findings", "tracetune.views.panes.findings_pane.FindingsPane", area=Area.SIDE),
    PaneKind("Details", "tracetune.views.panes.details_pane.DetailsPane", area=Area.SIDE),
    PaneKind("Efficiency", "tracetune.views.panes.efficiency_pane.EfficiencyPane", area=Area.TOP),
    PaneKind(
        "Metrics",
        "tracetune.views.trees.pane.MetricPane",
        width=1.15,
        tables=(Table("metrics", tree_sheets.metrics_sheet),),
    ),
    PaneKind(
        "Calls",
        "tracetune.views.trees.pane.CallPane",
        options=CallOptions,
        tables=(Table("calls", _calls_sheet),),
    ),
    PaneKind(
        "System",
        "tracetune.views.trees.pane.SystemPane",
        width=0.95,
        tables=(Table("system", tree_sheets.system_sheet),),
    ),
    PaneKind(
        "Flame graph",
        "tracetune.views.panes.flame_pane.FlamePane",
        width=3,
        options=FlameOptions,
        tables=(Table("flame_graph", lambda bound: flame_graph(bound).sheet(), in_report=False),),
    ),
    PaneKind("Scaling", "tracetune.views.panes.scaling_pane.ScalingPane", width=4, options=ScalingOptions),
    PaneKind(
        "Histogram",
        "tracetune.views.panes.histogram_pane.HistogramPane",
        needs_time_axis=True,
        options=HistogramOptions,
    ),
    PaneKind(
        "Scatter",
        "tracetune.views.panes.scatter_pane.ScatterPane",
        needs_time_axis=True,
        options=ScatterOptions,
        tables=(Table("scatter", lambda bound: burst_scatter(bound).sheet(), in_report=False),),
    ),
    PaneKind(
        "Messages",
        "tracetune.views.panes.messages_pane.MessagesPane",
        needs_time_axis=True,
        width=3,
        options=MessageOptions,
        tables=(
            Table("messages", lambda bound: traffic(bound).matrix_sheet()),
            Table("message_sizes", lambda bound: traffic(bound).sizes_sheet()),
        ),
    ),
    PaneKind(
        "Activity",
        "tracetune.views.panes.activity_pane.ActivityPane",
        needs_time_axis=True,
        options=ActivityOptions,
        tables=(Table("activity", lambda bound: activity(bound).sheet(), in_report=False),),
    ),
    PaneKind(
        "Series",
        "tracetune.views.panes.series_pane.SeriesPane",
        needs_time_axis=True,
        options=SeriesOptions,
        tables=(Table("series", _series_sheet),),
    ),
    PaneKind(
        "Source",
        "tracetune.views.panes.source_pane.SourcePane",
        tables=(Table("source", lambda bound: source_lines(bound).sheet()),),
    ),
    PaneKind(
        "Code",
        "tracetune.views.panes.code_pane.CodePane",
        width=3.8,
        is_tall=True,
        tables=(
            Table("code", lambda bound: code_sheets.code_sheet(annotated_code(bound)), in_report=False),
            Table(
                "loops", lambda bound: code_sheets.loops(bound.trace, bound.selection.focused_scope), in_report=False
            ),
        ),
    ),
    PaneKind(
        "Devices",
        "tracetune.views.panes.table_panes.DevicesPane",
        width=3,
        options=DeviceOptions,
        tables=(Table("devices", devices_sheet),),
    ),
    PaneKind("Files", "tracetune.views.panes.table_panes.FilesPane", width=3, tables=(Table("files", files_sheet),)),
    PaneKind("Comparison", "tracetune.views.panes.comparison_pane.ComparisonPane", options=ComparisonOptions),
    PaneKind("Timeline", "tracetune.views.timeline.pane.TimelinePane", area=Area.BOTTOM, options=TimelineOptions),
    PaneKind("Timelines", "tracetune.views.panes.timelines_pane.TimelinesPane", needs_time_axis=True, area=Area.BOTTOM),
)
PANES = {kind.key: kind for kind in _ROWS}


def tables_of(view: View, trace: Trace) -> list[Table]:
    """Return the tables of the panes that a view shows, and that the trace can fill."""
    tables: list[Table] = []
    for kind in PANES.values():
        if kind.key in view.panes and (trace.header.has_time_axis or not kind.needs_time_axis):
            tables += kind.tables
    return tables
