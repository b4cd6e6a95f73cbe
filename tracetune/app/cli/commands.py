"""What each command does. Each imports what it needs, so that none pays for the others."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.app import terminal
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.app.terminal import Format
from tracetune.basics.errors import TracetuneError, UsageError
from tracetune.basics.sheet import Sheet
from tracetune.writers import sheets

if TYPE_CHECKING:
    from tracetune.analyses.selection.selection import Scope
    from tracetune.saved_views.view import View
    from tracetune.traces.trace import Trace

_DEMO_PICTURE = Path("tracetune-demo.png")


def open_window(given: Namespace) -> None:
    from tracetune.app.launch.application import run_window
    from tracetune.app.remote.client import socket_path

    if not given.view and (views := [each for each in given.traces if each.suffix.lower() == ".toml"]):
        given.view = str(views[0])
        given.traces.remove(views[0])
    socket = socket_path(given.socket) if given.listen or given.socket else None
    run_window(given.traces, given.columns, given.align_clocks, _view(given), socket)


def demo(_: Namespace) -> None:
    from tracetune.app.launch.application import has_display, run_window

    if has_display():
        run_window(DEMO_RUNS)
        return
    metrics(
        Namespace(
            traces=DEMO_RUNS,
            columns=None,
            align_clocks=False,
            window=None,
            locations=None,
            scaling="auto",
            format=Format.TABLE,
        )
    )
    from tracetune.app.headless.snapshot import snapshot

    snapshot(DEMO_RUNS, _DEMO_PICTURE)
    terminal.write(f"\nThere is no display, so the window is saved as {_DEMO_PICTURE}\n")


def info(given: Namespace) -> None:
    trace = terminal.load(given.trace, given, analyse=False, warnings=given.format is not Format.TABLE)
    from tracetune.analyses.sheets import reports

    terminal.print_info(reports.info(trace), given.format)


def metrics(given: Namespace) -> None:
    runs = _runs(given, given.traces)
    from tracetune.analyses.sheets import reports

    names = reports.run_names([trace for trace, _ in runs])
    terminal.print_metrics(reports.metrics(runs, given.scaling), names, given.format)


def findings(given: Namespace) -> None:
    runs = _runs(given, given.traces)
    from tracetune.analyses.findings import search
    from tracetune.analyses.sheets.diagnoses import findings_sheet

    terminal.print_findings(findings_sheet(search.findings(runs, given.scaling)), len(runs) > 1, given.format)


def causes(given: Namespace) -> None:
    [(trace, scope)] = _runs(given, [given.trace])
    from tracetune.analyses.sheets import diagnoses

    terminal.print_sheet(diagnoses.causes(trace, scope, given.metric, given.callpath, given.instance), given.format)


def health(given: Namespace) -> None:
    trace = terminal.load(given.trace, given)
    from tracetune.analyses.sheets import diagnoses

    terminal.print_sheet(diagnoses.health(trace), given.format)


def profile(given: Namespace) -> None:
    [(trace, scope)] = _runs(given, [given.trace])
    from tracetune.analyses.sheets import reports

    keys, by = (reports.split_metrics(trace, given.metric or ["time", "visits"]), given.by.replace(" ", "").split(","))
    terminal.print_sheet(reports.profile(trace, scope, keys, by, given.inclusive, given.outside), given.format)


def instances(given: Namespace) -> None:
    [(trace, scope)] = _runs(given, [given.trace])
    from tracetune.analyses.sheets import reports

    sheet = reports.instances(trace, scope, given.metric, given.callpath, given.top, given.inclusive)
    terminal.print_sheet(sheet, given.format)


def convert(given: Namespace) -> None:
    from tracetune.writers.export import export, writer_for

    writer_for(given.target, given.compress)  # a wrong call fails before the trace is read
    trace, progress = terminal.load(given.trace, given, analyse=False), terminal.ProgressLine(given.target.name)
    from tracetune.analyses.selection.scopes import part_of, scope_of
    from tracetune.analyses.waits.as_trace import waits_as_trace

    try:
        part = part_of(trace, scope_of(trace, given.window, given.locations))
        export(trace, given.target, progress, given.compress, part, waits_as_trace if given.waits else None)
    finally:
        progress.clear()


def compare(given: Namespace) -> None:
    runs = _runs(given, [given.baseline, *given.traces])
    from tracetune.analyses.catalogue.metrics import find_metric
    from tracetune.analyses.sheets.comparison import Comparison, side_of

    found = Comparison(
        [side_of(trace, scope, find_metric(trace, given.metric), given.per_thread) for trace, scope in runs]
    )
    if given.format is Format.TABLE:
        terminal.write("".join(f"{sheets.printable(found.summary(run))}\n" for run in range(1, len(runs))) + "\n")
    terminal.print_sheet(found.sheet(given.inclusive, given.outside), given.format)
    higher_is_better = {"higher": True, "lower": False}.get(given.better)
    if given.fail_above is not None and (regressions := found.regressions(given.fail_above, higher_is_better)):
        raise TracetuneError("; ".join(regressions))


def extract(given: Namespace) -> None:
    from tracetune.basics.cluster import scheduler_for
    from tracetune.readers.opening import open_trace
    from tracetune.saved_views import batch

    view, progress = _view(given), terminal.ProgressLine("")
    assert view
    view = replace(view, align_clocks=True) if given.align_clocks else view
    if not (paths := given.traces or [Path(run) for run in view.runs]):
        raise UsageError("name at least one trace")
    sheets.make_folder(given.output)
    try:
        with scheduler_for(given.scheduler, given.workers) as scheduler:
            result = batch.extract(paths, view, partial(open_trace, columns=given.columns), progress, scheduler)
    finally:
        progress.clear()
    for note in result.notes:
        terminal.warn(note)
    for name, sheet in result.tables.items():
        sheets.save(sheet, given.output / f"{name}.{given.format}")
    for failure in result.failures[:-1]:
        terminal.warn(str(failure), level="error")
    if result.failures:
        raise result.failures[-1]


def views(given: Namespace) -> None:
    from tracetune.saved_views.files import READY_VIEWS, load_view

    terminal.print_sheet(
        Sheet({"view": list(READY_VIEWS), "shows": [load_view(name).about for name in READY_VIEWS]}), given.format
    )


def control(given: Namespace) -> None:
    from tracetune.app.remote.client import control

    words, options = (
        given.words,
        {name: getattr(given, name) for name in ("metric", "callpath", "window", "locations", "focus", "run")},
    )
    key = {"open": "traces", "view": "view", "zoom": "window", "select": "callpath"}.get(given.action)
    if given.action == "zoom" and len(words) == 2:
        words = [":".join(words)]
    if (key != "traces" and len(words) > bool(key)) or (key in ("traces", "view") and not words):
        raise UsageError("give one of: open TRACE..., view FILE, zoom START:END, select [CALLPATH] [options], state")
    options |= {key: words if key == "traces" else words[0]} if key and words else {}
    terminal.write(
        sheets.as_json(control(given.action, socket_file=given.socket, inclusive=given.inclusive, **options))
    )


def report(given: Namespace) -> None:
    view, traces = _view(given), [terminal.load(path, given) for path in given.traces]
    from tracetune.app.headless.report import report

    report(traces, given.output, view=view)


def snapshot(given: Namespace) -> None:
    view = _view(given)
    traces = [terminal.load(path, given) for path in given.traces]
    from tracetune.app.headless.snapshot import snapshot

    options = {
        name: getattr(given, name) for name in ("metric", "callpath", "window", "locations", "size", "dark", "panes")
    }
    for note in snapshot(traces, given.output, view=view, **options):
        terminal.warn(note)


def _view(given: Namespace) -> "View | None":
    from tracetune.saved_views.files import load_view

    return None if given.view is None else load_view(given.view)


def _runs(given: Namespace, paths: list[Path]) -> "list[tuple[Trace, Scope]]":
    traces = [terminal.load(path, given) for path in paths]
    from tracetune.analyses.selection.scopes import scope_of

    return [(trace, scope_of(trace, given.window, given.locations)) for trace in traces]
