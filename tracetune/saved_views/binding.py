"""Translates between a view's text and the selection in one trace, in both directions."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.code.choice import code_text, parse_code
from tracetune.analyses.contents.roles import MOSTLY_WORK, working_locations, working_span
from tracetune.analyses.formulas.rewriting import with_definitions
from tracetune.analyses.selection.scopes import locations_of, locations_text
from tracetune.analyses.selection.selection import Calls, Scope, Selection, Window
from tracetune.analyses.selection.windows import window_of
from tracetune.basics.errors import FileError, UsageError, unknown_name
from tracetune.saved_views.bound_view import BoundView, formula_metrics, metric_in
from tracetune.saved_views.panes import PANES, ComparisonOptions, TimelineOptions
from tracetune.saved_views.view import SelectionOptions, View
from tracetune.traces.trace import Trace

T = TypeVar("T")


def bind(view: View, trace: Trace) -> BoundView:
    """Apply a view to a trace. Whatever the trace lacks is left out and explained in a note, and the rest applies."""
    wanted = view.selection
    notes = []

    def look_up(text: str, parse: Callable[[Trace, str], T], consequence: str) -> T | None:
        if not text:
            return None
        try:
            return parse(trace, text)
        except FileError as error:
            notes.append(f"{error.cause}; {consequence}")
            return None

    window = look_up(wanted.window, window_of, "the whole run is shown") or _usual_window(trace)
    locations = look_up(wanted.locations, locations_of, "all locations are shown")
    locations = locations or usual_locations(trace, view)

    metric = metric_in(trace, view, wanted.metric)
    metric_key = metric.key
    if metric.unavailable:
        notes.append(f"{metric.label}: {metric.unavailable}; Time is shown instead")
        metric_key = "time"

    calls = _find_calls(trace, wanted)
    if wanted.callpath and calls is None:
        notes.append(f"has no call path {'/'.join(wanted.callpath)}, so none is selected")

    focus = look_up(wanted.focus, locations_of, "no location is highlighted")
    zoom = look_up(wanted.zoom, window_of, "the timeline is not zoomed")

    code = parse_code(trace, wanted.loop or wanted.line, is_loop=bool(wanted.loop))
    if code is None and (wanted.loop or wanted.line):
        notes.append(f"has no sampled {'loop' if wanted.loop else 'code'} at {wanted.loop or wanted.line}")

    for other in (*formula_metrics(trace, view), *_pane_metrics(trace, view)):
        if other.unavailable and other.key != metric.key:
            notes.append(f"{other.label}: {other.unavailable}")

    anchor = view.options(ComparisonOptions).align_at
    if anchor and anchor not in trace.name_ids:
        notes.append(f"nothing to align at: {unknown_name('region', anchor, trace.names)}")

    selection = Selection(Scope(window, locations), metric_key, calls, focus, code)
    return BoundView(trace, view, selection, zoom, notes=tuple(dict.fromkeys(notes)))


def usual_locations(trace: Trace, view: View) -> frozenset[int] | None:
    """Return the filter that stands for "all": it leaves out the summary rows, unless the view shows them."""
    return None if view.options(TimelineOptions).summary_rows else working_locations(trace)


def _usual_window(trace: Trace) -> Window | None:
    """Return the span of the work, if a summary row makes the run so much longer that all shares would mislead."""
    if not trace.header.has_time_axis or working_locations(trace) is None:
        return None
    work = Window(*working_span(trace))
    return work if 0 < work.length < MOSTLY_WORK * trace.duration else None


def baseline_notes(run_names: Sequence[str], view: View) -> tuple[str, ...]:
    """Return a note if the view compares these runs with a baseline that is not among them."""
    baseline = view.options(ComparisonOptions).baseline
    is_comparing = "comparison" in view.panes and len(run_names) > 1
    if is_comparing and baseline and baseline not in run_names:
        return (f"{run_names[0]} is the baseline: {unknown_name('run', baseline, run_names)}",)
    return ()


def selection_as_text(trace: Trace, view: View, selection: Selection, zoom: Window | None = None) -> SelectionOptions:
    """Return a selection in the form that a view file holds. This is the reverse of `bind`."""
    formula_names = {with_definitions(name, view.formulas): name for name in view.formulas}
    calls = selection.calls
    code = selection.code
    locations = selection.scope.locations
    is_search = calls is not None and calls.is_search
    is_zoomed_in = zoom is not None and zoom.length < trace.duration
    return SelectionOptions(
        metric=formula_names.get(selection.metric, selection.metric),
        callpath=calls.names if calls and not is_search else None,
        search=calls.names[0] if calls and is_search else "",
        rooted=calls.rooted if calls and not is_search else True,
        inclusive=calls.inclusive if calls else False,
        window=window_text(trace, selection.scope.window) or ("whole" if _usual_window(trace) else ""),
        locations=locations_text(trace, locations if locations != usual_locations(trace, view) else None),
        focus=locations_text(trace, selection.focus),
        zoom=window_text(trace, zoom) if is_zoomed_in else "",
        line=code_text(code) if code and not code.is_loop else "",
        loop=code_text(code) if code and code.is_loop else "",
    )


def window_text(trace: Trace, window: Window | None) -> str:
    """Return a window's name, such as "mpi", or else its ends in seconds, such as "0.3:0.4"."""
    if window is None:
        return ""
    if window.name != "range":
        return window.name
    start, end = float(trace.seconds(window.start)), float(trace.seconds(window.end))
    return f"{start!r}:{end!r}"


def _find_calls(trace: Trace, wanted: SelectionOptions) -> Calls | None:
    if wanted.search:
        return Calls((wanted.search,), rooted=False, inclusive=wanted.inclusive, is_search=True)
    if wanted.callpath is None:
        return None
    calls = Calls(wanted.callpath, wanted.rooted, wanted.inclusive)
    if len(calls.paths(trace)):
        return calls
    # In place of a list of names, a file may have one text as the command line takes it, such as "main/solve".
    try:
        return Calls.parse(trace, "/".join(wanted.callpath), wanted.inclusive)
    except UsageError:
        return None


def _pane_metrics(trace: Trace, view: View) -> list[Metric]:
    """Return the metrics that the options of the view's panes ask for."""
    metrics = []
    for key in view.panes:
        if options_class := PANES[key].options:
            for text in view.options(options_class).formulas(trace):
                metrics.append(metric_in(trace, view, text, over_time=True))
    return metrics
