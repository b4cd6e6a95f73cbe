"""What each command does. Each imports what it needs, so that none pays for the others."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.app import terminal
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.app.terminal import Format

if TYPE_CHECKING:
    from tracetune.analyses.selection import Scope
    from tracetune.traces.trace import Trace

_DEMO_PICTURE = Path("tracetune-demo.png")


def open_window(given: Namespace) -> None:
    from tracetune.app.launch import run_window

    run_window(given.traces, given.columns, given.align_clocks)


def demo(_: Namespace) -> None:
    from tracetune.app.launch import has_display, run_window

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
    from tracetune.app.snapshot import snapshot

    snapshot(DEMO_RUNS, _DEMO_PICTURE)
    terminal.write(f"\nThere is no display, so the window is saved as {_DEMO_PICTURE}\n")


def info(given: Namespace) -> None:
    trace = terminal.load(given.trace, given, analyse=False, warnings=given.format is not Format.TABLE)
    from tracetune.analyses import reports

    terminal.print_info(reports.info(trace), given.format)


def metrics(given: Namespace) -> None:
    runs = _runs(given, given.traces)
    from tracetune.analyses import reports

    names = reports.run_names([trace for trace, _ in runs])
    terminal.print_metrics(reports.metrics(runs, given.scaling), names, given.format)


def findings(given: Namespace) -> None:
    runs = _runs(given, given.traces)
    from tracetune.analyses.diagnoses import findings_sheet
    from tracetune.analyses.findings import search

    terminal.print_findings(findings_sheet(search.findings(runs, given.scaling)), len(runs) > 1, given.format)


def causes(given: Namespace) -> None:
    [(trace, scope)] = _runs(given, [given.trace])
    from tracetune.analyses import diagnoses

    terminal.print_sheet(diagnoses.causes(trace, scope, given.metric, given.callpath, given.instance), given.format)


def health(given: Namespace) -> None:
    trace = terminal.load(given.trace, given)
    from tracetune.analyses import diagnoses

    terminal.print_sheet(diagnoses.health(trace), given.format)


def profile(given: Namespace) -> None:
    [(trace, scope)] = _runs(given, [given.trace])
    from tracetune.analyses import reports

    keys, by = (reports.split_metrics(trace, given.metric or ["time", "visits"]), given.by.replace(" ", "").split(","))
    terminal.print_sheet(reports.profile(trace, scope, keys, by, given.inclusive, given.outside), given.format)


def instances(given: Namespace) -> None:
    [(trace, scope)] = _runs(given, [given.trace])
    from tracetune.analyses import reports

    sheet = reports.instances(trace, scope, given.metric, given.callpath, given.top, given.inclusive)
    terminal.print_sheet(sheet, given.format)


def convert(given: Namespace) -> None:
    from tracetune.writers.export import export, writer_for

    writer_for(given.target, given.compress)  # a wrong call fails before the trace is read
    trace, progress = terminal.load(given.trace, given, analyse=False), terminal.ProgressLine(given.target.name)
    from tracetune.analyses.scopes import part_of, scope_of
    from tracetune.analyses.waits.as_trace import waits_as_trace

    try:
        part = part_of(trace, scope_of(trace, given.window, given.locations))
        export(trace, given.target, progress, given.compress, part, waits_as_trace if given.waits else None)
    finally:
        progress.clear()


def snapshot(given: Namespace) -> None:
    traces = [terminal.load(path, given) for path in given.traces]
    from tracetune.app.snapshot import snapshot

    options = {name: getattr(given, name) for name in ("metric", "callpath", "window", "locations", "size", "dark")}
    snapshot(traces, given.output, **options)


def _runs(given: Namespace, paths: list[Path]) -> "list[tuple[Trace, Scope]]":
    traces = [terminal.load(path, given) for path in paths]
    from tracetune.analyses.scopes import scope_of

    return [(trace, scope_of(trace, given.window, given.locations)) for trace in traces]
