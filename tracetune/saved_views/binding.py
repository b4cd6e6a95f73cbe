"""A view applied to one trace. What the trace lacks is noted, and the rest stays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.catalogue.metrics import find_metric, metrics_of
from tracetune.analyses.formulas.syntax import with_definitions
from tracetune.analyses.selection.scopes import locations_of, locations_text
from tracetune.analyses.selection.selection import Calls, Scope, Selection, Window
from tracetune.analyses.selection.windows import window_of
from tracetune.basics.errors import FileError, FormulaError, UsageError, unknown_name
from tracetune.basics.units import Unit
from tracetune.saved_views.view import SelectionOptions, View
from tracetune.traces.trace import Trace

T = TypeVar("T")


def metric_in(trace: Trace, view: View, text: str, in_time: bool = False) -> Metric:
    """A key, a formula, or the name of one of the view's. What the trace cannot give is absent, with the reason."""
    key = with_definitions(text, view.formulas)
    try:
        metric = find_metric(trace, key)
    except UsageError as error:
        reason = error.problem if isinstance(error, FormulaError) else str(error)
        return Metric(key, text, Unit.COUNT, key, unavailable=reason.partition("; there are")[0], name=text)
    if in_time and not metric.varies_in_time:
        return replace(metric, unavailable=f"{metric.label} has no value for a single burst or moment")
    return metric


def formula_metrics(trace: Trace, view: View) -> tuple[Metric, ...]:
    return tuple(metric_in(trace, view, name) for name in view.formulas)


def scatter_axes(trace: Trace, view: View) -> tuple[str, str]:
    return view.scatter.x, view.scatter.y or ("process" if metrics_of(trace)["ipc"].unavailable else "ipc")


@dataclass(frozen=True)
class Binding:
    trace: Trace
    view: View
    selection: Selection
    zoom: Window | None = None
    notes: tuple[str, ...] = ()

    def metric(self, text: str) -> Metric:
        return metric_in(self.trace, self.view, text, in_time=True)


def bind(view: View, trace: Trace) -> Binding:
    chosen, notes = view.selection, []

    def attempt(text: str, read: Callable[[Trace, str], T], instead: str) -> T | None:
        try:
            return read(trace, text) if text else None
        except FileError as error:
            notes.append(f"{error.cause}; {instead}")
            return None

    window = attempt(chosen.window, window_of, "the whole run is shown")
    scope = Scope(window, attempt(chosen.locations, locations_of, "all locations are shown"))
    metric = metric_in(trace, view, chosen.metric)
    if metric.unavailable:
        notes.append(f"{metric.label}: {metric.unavailable}; Time is shown instead")
    calls = None if chosen.callpath is None else _calls(trace, chosen)
    if chosen.callpath and calls is None:
        notes.append(f"has no call path {'/'.join(chosen.callpath)}, so none is selected")
    focus = attempt(chosen.focus, locations_of, "no location is highlighted")
    selection = Selection(scope, "time" if metric.unavailable else metric.key, calls, focus)
    zoom = attempt(chosen.zoom, window_of, "the timeline is not zoomed")

    used = {
        "histogram": (view.histogram.value, view.histogram.colour),
        "scatter": scatter_axes(trace, view),
        "activity": (view.activity.value,),
        "series": (view.series.value,),
    }
    in_panes = [metric_in(trace, view, text, True) for pane in view.panes for text in used.get(pane, ()) if text]
    for each in (*formula_metrics(trace, view), *in_panes):
        if each.unavailable and each.key != metric.key:
            notes.append(f"{each.label}: {each.unavailable}")
    if (anchor := view.comparison.align_at) and anchor not in trace.name_ids:
        notes.append(f"nothing to align at: {unknown_name('region', anchor, trace.names)}")
    return Binding(trace, view, selection, zoom, tuple(dict.fromkeys(notes)))


def baseline_notes(names: Sequence[str], view: View) -> tuple[str, ...]:
    if "comparison" not in view.panes or len(names) < 2 or view.comparison.baseline in ("", *names):
        return ()
    return (f"{names[0]} is the baseline: {unknown_name('run', view.comparison.baseline, names)}",)


def described(trace: Trace, view: View, selection: Selection, zoom: Window | None) -> SelectionOptions:
    """A selection as a view's file holds it."""

    def window_text(window: Window | None) -> str:
        if window is None or window.name != "range":
            return window.name if window else ""
        return ":".join(repr(float(trace.seconds(end))) for end in (window.start, window.end))

    names = {with_definitions(name, view.formulas): name for name in view.formulas}
    calls, scope = selection.calls, selection.scope
    return SelectionOptions(
        names.get(selection.metric, selection.metric),
        calls.names if calls else None,
        rooted=calls.rooted if calls else True,
        inclusive=calls.inclusive if calls else False,
        window=window_text(scope.window),
        locations=locations_text(trace, scope.locations),
        focus=locations_text(trace, selection.focus),
        zoom=window_text(zoom if zoom and zoom.length < trace.duration else None),
    )


def _calls(trace: Trace, chosen: SelectionOptions) -> Calls | None:
    """One text may also be a path as the command line takes it."""
    calls = Calls(chosen.callpath or (), chosen.rooted, chosen.inclusive)
    if len(calls.paths(trace)):
        return calls
    try:
        return Calls.parse(trace, "/".join(calls.names), chosen.inclusive)
    except UsageError:
        return None
