"""One page with the findings, tables and pictures of some runs."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.findings import search, wording
from tracetune.analyses.findings.entries import Entry, entries_of
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.health import health_of
from tracetune.analyses.pop.factors import FACTORS
from tracetune.analyses.pop.pop_model import Model, pop_model
from tracetune.analyses.sheets import reports
from tracetune.analyses.sheets.comparison import Comparison
from tracetune.app.headless.isolation import where_qt_works
from tracetune.app.headless.snapshot import TraceLike, offscreen_window, runs_and_view
from tracetune.basics.errors import UsageError
from tracetune.basics.units import Unit, show
from tracetune.basics.version import __version__
from tracetune.overwriting import require_replaceable
from tracetune.saved_views import panes
from tracetune.saved_views.binding import bind
from tracetune.saved_views.bound_view import BoundView
from tracetune.saved_views.figure_style import FigureStyle
from tracetune.saved_views.files import ViewLike, load_view
from tracetune.saved_views.panes import PANES, ScalingOptions
from tracetune.saved_views.view import View
from tracetune.traces.trace import Trace
from tracetune.writers.report import Page

if TYPE_CHECKING:
    from PySide6.QtWidgets import QWidget

    from tracetune.app.gui.window import MainWindow

_SIZE = (1440, 900)
_COLUMNS = ("time", "visits", "balance", "mpi_wait", "omp_wait", "delay_cost", "ipc")
_MOST_NAMES_IN_TITLE = 6
# An efficiency counts as fair, and as good, from these values.
_FAIR = 0.65
_GOOD = 0.8
_FIGURE_SIZE = (1100, 420)
_INDENT = "    "


def report(
    traces: TraceLike | Sequence[TraceLike],
    target: str | PathLike[str],
    *,
    view: ViewLike | None = None,
    force: bool = False,
) -> None:
    """Write an HTML page that needs no other file. A view adds its picture and tables, and sets the filter."""
    target = Path(target).expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{target}: the name of a report must end in .html")
    require_replaceable([target], force=force)
    opened_traces, loaded_view = runs_and_view(traces, view)
    where_qt_works(_write_page, opened_traces, target, loaded_view, view is not None)


def _write_page(opened_traces: list[Trace], target: Path, loaded_view: View, shows_view: bool) -> None:
    runs = [bind(loaded_view, trace) for trace in opened_traces]
    names = reports.run_names(opened_traces)
    scopes = [(run.trace, run.selection.scope) for run in runs]
    scaling = loaded_view.options(ScalingOptions).kind
    is_series = len(runs) > 1

    page = Page(_title(names))
    page.paragraph(f"Written by tracetune {__version__}.", muted=True)
    page.heading("Findings")
    findings = search.findings(scopes, scaling)
    for entry in entries_of(findings):
        run_name = names[opened_traces.index(entry.summary.trace)] if is_series else ""
        _add_finding(page, entry, run_name)

    with offscreen_window(opened_traces, _SIZE, dark=False) as window:
        _show_finding(window, findings[0])
        page.picture(_png(window), "The window, showing the first finding")

        page.heading("Efficiency")
        _add_factors(page, pop_model(scopes, scaling), names)
        ready_view, pane = ("scaling", "scaling") if is_series else ("waits", "timeline")
        window.opener.apply_view(load_view(ready_view))
        window.settle()
        page.picture(_svg(window, pane), "The factors, or the waits over time", "svg+xml")

        if shows_view:
            window.opener.apply_view(loaded_view)
            window.settle()
            page.heading(loaded_view.title or "View")
            for key in window.docks.shown():
                if not any(table.in_report for table in PANES[key].tables) or PANES[key].needs_time_axis:
                    page.picture(_svg(window, key), PANES[key].title, "svg+xml")

    if is_series:
        page.heading(f"From {names[0]} to {names[-1]}")
        _add_comparison(page, runs[0], runs[-1])
    for name, run in zip(names, runs, strict=True):
        page.heading(name)
        _add_profile(page, run)
        if shows_view:
            _add_pane_tables(page, run)
    page.save(target)


def _title(names: list[str]) -> str:
    title = f"Performance of {', '.join(names[:_MOST_NAMES_IN_TITLE])}"
    if len(names) > _MOST_NAMES_IN_TITLE:
        title += f" and {len(names) - _MOST_NAMES_IN_TITLE} more"
    return title


def _show_finding(window: "MainWindow", finding: Finding) -> None:
    runs = window.workspace.runs
    runs.show(runs.run_of(finding.trace))
    window.workspace.selector.select(finding.selection, reveal=True)
    window.settle()


def _svg(window: "MainWindow", key: str) -> bytes:
    from tracetune.app.gui.figures import figure_of

    return figure_of(window, key, ".svg", FigureStyle(_FIGURE_SIZE))


def _png(widget: "QWidget") -> bytes:
    from PySide6.QtCore import QBuffer

    buffer = QBuffer()
    widget.grab().save(buffer, "PNG")
    return bytes(buffer.data().data())


def _add_finding(page: Page, entry: Entry, run_name: str) -> None:
    finding = entry.summary
    title = f"{run_name}: {finding.title}" if run_name else finding.title
    gain = wording.gain_text(finding)
    place = wording.place_text(finding)
    lines = [f"At {place}." if place else "", f"A fix would gain {gain}." if gain else "", finding.explanation]
    lines += entry.lines()
    lines += [f"→ {step}" for step in wording.steps(finding)]
    lines.append(wording.further_advice(finding))
    lines += [f"The gain may be off: {caveat}." for caveat in finding.caveats]
    page.card(title, lines)


def _add_factors(page: Page, model: Model, names: list[str]) -> None:
    rows = []
    for key, depth in model.tree():
        factor = FACTORS[key]
        row = [(_INDENT * depth + factor.label, "")]
        for result in model.results:
            value = result.values.get(key)
            row.append((show(value, factor.unit), _rating(value, factor.unit)))
        rows.append(row)
    headers = ["Factor", *names]
    is_text_column = [column == 0 for column in range(len(headers))]
    page.grid(headers, rows, is_text_column)

    sentences = [f"{name}: {model.window_text(run)}" for run, name in enumerate(names)]
    if model.scaling:
        sentences.append(f"Taken as {model.scaling} scaling.")
    page.paragraph(" ".join(sentences), muted=True)


def _rating(value: float | None, unit: Unit) -> str:
    """Return the style that colours a factor's cell."""
    if value is None or unit is not Unit.FRACTION:
        return ""
    if value < _FAIR:
        return "poor"
    return "fair" if value < _GOOD else "good"


def _add_comparison(page: Page, first: BoundView, last: BoundView) -> None:
    metric = first.view.selection.metric
    comparison = Comparison([panes.comparison_side(first, metric), panes.comparison_side(last, metric)])
    page.paragraph(comparison.summary(1))
    page.table(comparison.sheet())


def _add_profile(page: Page, run: BoundView) -> None:
    trace = run.trace
    doubts = [check.text for check in health_of(trace) if check.weakens]
    for note in (*trace.header.warnings, *doubts, *run.notes):
        page.paragraph(f"{note}.", muted=True)
    metrics = metrics_of(trace)
    keys = [key for key in _COLUMNS if metrics[key].relevant and not metrics[key].unavailable]
    page.table(reports.profile(trace, run.selection.scope, keys, ["region"], inclusive=False, outside=False))


def _add_pane_tables(page: Page, run: BoundView) -> None:
    for table in panes.tables_of(run.view, run.trace):
        if not table.in_report:
            continue
        sheet = table.make(run)
        if len(sheet):
            page.paragraph(table.name.replace("_", " ").capitalize(), muted=True)
            page.table(sheet)
