"""One page with the findings, tables and pictures of some runs."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.findings import search
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.health import health_of
from tracetune.analyses.pop.factors import FACTORS
from tracetune.analyses.pop.pop_model import Model, pop_model
from tracetune.analyses.sheets import reports
from tracetune.analyses.sheets.comparison import Comparison
from tracetune.app.headless.snapshot import TraceLike, offscreen_window, runs_and_view
from tracetune.basics.errors import UsageError
from tracetune.basics.units import Unit, show
from tracetune.basics.version import __version__
from tracetune.saved_views import panes
from tracetune.saved_views.binding import Binding, bind
from tracetune.saved_views.files import ViewLike, load_view
from tracetune.writers.report import Page

if TYPE_CHECKING:
    from PySide6.QtGui import QPixmap

_SIZE = (1440, 900)
_COLUMNS = ("time", "visits", "balance", "mpi_wait", "omp_wait", "delay_cost", "ipc")


def report(
    traces: TraceLike | Sequence[TraceLike], target: str | PathLike[str], *, view: ViewLike | None = None
) -> None:
    """Write an HTML page that needs no other file. A view adds its picture and tables, and sets the filter."""
    target = Path(target).expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{target}: the name of a report must end in .html")
    opened, loaded = runs_and_view(traces, view)
    runs, names = [bind(loaded, trace) for trace in opened], reports.run_names(opened)
    scopes = [(run.trace, run.selection.scope) for run in runs]
    found = search.findings(scopes, loaded.scaling.kind)
    page = Page(f"Performance of {', '.join(names[:6])}" + f" and {len(names) - 6} more" * (len(names) > 6))
    page.paragraph(f"Written by tracetune {__version__}.", muted=True)
    page.heading("Findings")
    for finding in found:
        _add_finding(page, finding, names[opened.index(finding.trace)] if len(runs) > 1 else "")
    with offscreen_window(opened, _SIZE, dark=False) as main:
        main.workspace.show_run(main.workspace.runs[[run.trace for run in main.workspace.runs].index(found[0].trace)])
        main.workspace.select(found[0].selection, reveal=True)
        main.settle()
        page.picture(_png(main.grab()), "The window, showing the first finding")
        page.heading("Efficiency")
        _add_factors(page, pop_model(scopes, loaded.scaling.kind), names)
        main.apply_view(load_view("scaling" if len(runs) > 1 else "waits"))
        main.settle()
        page.picture(
            _png((main.scaling if len(runs) > 1 else main.timeline).grab()), "The factors, or the waits over time"
        )
        if view is not None:
            main.apply_view(loaded)
            main.settle()
            page.heading(loaded.title or "View")
            page.picture(_png(main.grab()), "The window, showing the view")
    if len(runs) > 1:
        page.heading(f"From {names[0]} to {names[-1]}")
        comparison = Comparison([panes.comparison_side(run, loaded.selection.metric) for run in (runs[0], runs[-1])])
        page.paragraph(comparison.summary(1))
        page.table(comparison.sheet())
    for name, run in zip(names, runs, strict=True):
        _add_run(page, name, run, with_view=view is not None)
    page.save(target)


def _png(picture: "QPixmap") -> bytes:
    from PySide6.QtCore import QBuffer

    buffer = QBuffer()
    picture.save(buffer, "PNG")
    return bytes(buffer.data().data())


def _add_finding(page: Page, finding: Finding, run: str) -> None:
    gain = f"A fix would gain {show(finding.gain_s, Unit.SECONDS)}, {finding.gain_share or 0:.0%} of the runtime."
    weak = [f"The gain may be off: {each}." for each in finding.caveats]
    page.card(
        f"{run}: " * bool(run) + finding.title,
        [gain * bool(finding.gain_s), finding.explanation, finding.advice, *weak],
    )


def _add_factors(page: Page, model: Model, names: list[str]) -> None:
    def cell(value: float | None, unit: Unit) -> tuple[str, str]:
        heat = (
            ""
            if value is None or unit is not Unit.FRACTION
            else "poor"
            if value < 0.65
            else "fair"
            if value < 0.8
            else "good"
        )
        return show(value, unit), heat

    rows = [
        [
            ("    " * depth + FACTORS[key].label, ""),
            *(cell(each.values.get(key), FACTORS[key].unit) for each in model.results),
        ]
        for key, depth in model.tree()
    ]
    page.grid(["Factor", *names], rows, [True] + [False] * len(names))
    windows = (f"{name}: {model.window_text(run)}" for run, name in enumerate(names))
    page.paragraph(" ".join(windows) + f" Taken as {model.scaling} scaling." * bool(model.scaling), muted=True)


def _add_run(page: Page, name: str, run: Binding, with_view: bool) -> None:
    trace, metrics = run.trace, metrics_of(run.trace)
    page.heading(name)
    for note in (*trace.header.warnings, *(check.text for check in health_of(trace) if check.weakens), *run.notes):
        page.paragraph(f"{note}.", muted=True)
    keys = [key for key in _COLUMNS if metrics[key].relevant and not metrics[key].unavailable]
    page.table(reports.profile(trace, run.selection.scope, keys, ["region"], inclusive=False, outside=False))
    for table, (pane, make) in panes.TABLES.items():
        if with_view and pane in run.view.panes and table not in ("scatter", "activity") and len(sheet := make(run)):
            page.paragraph(table.replace("_", " ").capitalize(), muted=True)
            page.table(sheet)
