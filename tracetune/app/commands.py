"""What each command does. Each imports what it needs, so that none pays for the others."""

from argparse import Namespace
from pathlib import Path

from tracetune.app import terminal
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.app.terminal import Format

_DEMO_PICTURE = Path("tracetune-demo.png")


def open_window(given: Namespace) -> None:
    from tracetune.app.launch import run_window

    run_window(given.traces, given.columns)


def demo(_: Namespace) -> None:
    from tracetune.app.launch import has_display, run_window

    if has_display():
        run_window(DEMO_RUNS)
        return
    metrics(Namespace(traces=DEMO_RUNS, columns=None, window=None, locations=None, format=Format.TABLE))
    from tracetune.app.snapshot import snapshot

    snapshot(DEMO_RUNS, _DEMO_PICTURE)
    terminal.write(f"\nThere is no display, so the window is saved as {_DEMO_PICTURE}\n")


def info(given: Namespace) -> None:
    trace = terminal.load(given.trace, given.columns, analyse=False, warnings=given.format is not Format.TABLE)
    from tracetune.analyses import reports

    terminal.print_info(reports.info(trace), given.format)


def metrics(given: Namespace) -> None:
    traces = [terminal.load(path, given.columns) for path in given.traces]
    from tracetune.analyses import reports
    from tracetune.analyses.scopes import scope_of

    sheet = reports.metrics([(trace, scope_of(trace, given.window, given.locations)) for trace in traces])
    terminal.print_metrics(sheet, reports.run_names(traces), given.format)


def profile(given: Namespace) -> None:
    trace = terminal.load(given.trace, given.columns)
    from tracetune.analyses import reports
    from tracetune.analyses.scopes import scope_of

    scope = scope_of(trace, given.window, given.locations)
    keys, by = (reports.split_metrics(trace, given.metric or ["time", "visits"]), given.by.replace(" ", "").split(","))
    terminal.print_sheet(reports.profile(trace, scope, keys, by, given.inclusive, given.outside), given.format)


def instances(given: Namespace) -> None:
    trace = terminal.load(given.trace, given.columns)
    from tracetune.analyses import reports
    from tracetune.analyses.scopes import scope_of

    scope = scope_of(trace, given.window, given.locations)
    sheet = reports.instances(trace, scope, given.metric, given.callpath, given.top, given.inclusive)
    terminal.print_sheet(sheet, given.format)


def convert(given: Namespace) -> None:
    from tracetune.writers.export import export, writer_for

    writer_for(given.target, given.compress)  # a wrong call fails before the trace is read
    trace, progress = terminal.load(given.trace, given.columns, analyse=False), terminal.ProgressLine(given.target.name)
    from tracetune.analyses.scopes import part_of, scope_of

    try:
        part = part_of(trace, scope_of(trace, given.window, given.locations))
        export(trace, given.target, progress, given.compress, part)
    finally:
        progress.clear()


def snapshot(given: Namespace) -> None:
    traces = [terminal.load(path, given.columns) for path in given.traces]
    from tracetune.app.snapshot import snapshot

    options = {name: getattr(given, name) for name in ("metric", "callpath", "window", "locations", "size", "dark")}
    snapshot(traces, given.output, **options)
