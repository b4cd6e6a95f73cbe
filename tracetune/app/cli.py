"""The `tracetune` command. Each command imports what it needs, so that none pays for the others."""

import difflib
import gc
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from tracetune import __version__
from tracetune.app import terminal
from tracetune.app.demo_runs import DEMO_RUNS
from tracetune.app.terminal import Format
from tracetune.basics.errors import TracetuneError, UsageError
from tracetune.basics.ranges import parse_window

app = typer.Typer(
    help="Profiles and a linked timeline for traces of parallel programs.\n\n`tracetune TRACE...` opens the window.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    rich_markup_mode=None,
)


def _checked_window(text: str | None) -> str | None:
    if text is not None:
        parse_window(text)
    return text


TRACE_HELP = "An OTF2 anchor file or its folder, or a store (.h5)."
OneTrace = Annotated[Path, typer.Argument(metavar="TRACE", help=TRACE_HELP, readable=False)]
Traces = Annotated[list[Path], typer.Argument(metavar="TRACE...", help=TRACE_HELP, readable=False)]
Output = Annotated[
    Format, typer.Option("--format", "-f", help="How to print the table.", case_sensitive=False)
]
Window = Annotated[
    str | None,
    typer.Option(
        "--window",
        "-w",
        metavar="W",
        callback=_checked_window,
        help="whole, mpi, or START:END such as 20ms:35ms.",
    ),
]
Locations = Annotated[
    str | None,
    typer.Option(
        "--locations", "-l", metavar="L", help="Processes or PROCESS.THREAD, such as 0-3,7.1 or '*.0'."
    ),
]
CallPath = Annotated[
    str | None,
    typer.Option(
        "--callpath", "-c", metavar="P", help="A call path (names joined by /), or its end, such as a region."
    ),
]
OneMetric = Annotated[
    str, typer.Option("--metric", "-m", metavar="M", help="`info` lists a trace's metrics.")
]
Inclusive = Annotated[bool, typer.Option("--inclusive", help="Add to each region what it calls.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tracetune {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command("open")
def open_window(
    traces: Annotated[
        list[Path] | None, typer.Argument(metavar="[TRACE...]", help=TRACE_HELP, readable=False)
    ] = None,
) -> None:
    """Open the window. This is what happens without a command."""
    from tracetune.app.launch import run_window

    run_window(traces or [])


@app.command()
def demo() -> None:
    """Open a Jacobi solver on 1, 2, 4 and 8 ranks. Without a display, print its metrics and save a picture."""
    from tracetune.app.launch import has_display, run_window

    if has_display():
        run_window(DEMO_RUNS)
        return
    metrics(DEMO_RUNS)
    picture = Path("tracetune-demo.png")
    snapshot(DEMO_RUNS, picture)
    print(f"\nThere is no display, so the window is saved as {picture}")


@app.command()
def info(trace: OneTrace, output: Output = Format.TABLE) -> None:
    """What a trace holds, and what is wrong with it."""
    opened = terminal.load(trace, analyse=False, warnings=output is not Format.TABLE)
    from tracetune.analyses import reports

    terminal.print_info(reports.info(opened), output)


@app.command()
def metrics(
    traces: Traces, window: Window = None, locations: Locations = None, output: Output = Format.TABLE
) -> None:
    """The efficiency factors of each run, by default between MPI_Init and MPI_Finalize."""
    opened = [terminal.load(path) for path in traces]
    from tracetune.analyses import reports
    from tracetune.analyses.scopes import scope_of

    sheet = reports.metrics([(trace, scope_of(trace, window, locations)) for trace in opened])
    terminal.print_metrics(sheet, reports.run_names(opened), output)


@app.command()
def profile(
    trace: OneTrace,
    metric: Annotated[
        list[str] | None,
        typer.Option("--metric", "-m", metavar="M[,M...]", help="`info` lists them.  [default: time,visits]"),
    ] = None,
    by: Annotated[
        str, typer.Option("--by", "-b", metavar="K[,K...]", help="region, callpath, location or process.")
    ] = "region",
    window: Window = None,
    locations: Locations = None,
    inclusive: Inclusive = False,
    outside: Annotated[
        bool, typer.Option("--outside", help="Add a row for what lies outside any region.")
    ] = False,
    output: Output = Format.TABLE,
) -> None:
    """Metrics by region, call path or location."""
    opened = terminal.load(trace)
    from tracetune.analyses import reports
    from tracetune.analyses.scopes import scope_of

    keys, scope = (
        reports.split_metrics(opened, metric or ["time", "visits"]),
        scope_of(opened, window, locations),
    )
    terminal.print_sheet(
        reports.profile(opened, scope, keys, by.replace(" ", "").split(","), inclusive, outside), output
    )


@app.command()
def instances(
    trace: OneTrace,
    metric: OneMetric = "time",
    callpath: CallPath = None,
    top: Annotated[int, typer.Option("--top", "-n", metavar="N", min=1, help="How many to list.")] = 10,
    window: Window = None,
    locations: Locations = None,
    inclusive: Inclusive = False,
    output: Output = Format.TABLE,
) -> None:
    """The single calls with the worst values of a metric."""
    opened = terminal.load(trace)
    from tracetune.analyses import reports
    from tracetune.analyses.scopes import scope_of

    scope = scope_of(opened, window, locations)
    terminal.print_sheet(reports.instances(opened, scope, metric, callpath, top, inclusive), output)


@app.command()
def convert(
    trace: OneTrace, target: Annotated[Path, typer.Argument(metavar="OUT.h5", help="The file to write.")]
) -> None:
    """Write a trace as one HDF5 store, which opens anywhere without conversion."""
    from tracetune.readers.opening import check_store_name, save_store

    check_store_name(target)
    save_store(terminal.load(trace, analyse=False), target)


@app.command()
def snapshot(
    traces: Traces,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.png", help="The picture to write.")],
    metric: OneMetric = "time",
    callpath: CallPath = None,
    window: Window = None,
    locations: Locations = None,
    size: Annotated[str, typer.Option(metavar="WxH", help="In pixels.")] = "1600x1000",
    dark: Annotated[bool, typer.Option("--dark", help="Use the dark theme.")] = False,
) -> None:
    """Save a picture of the window, showing the last of the runs. Needs no display."""
    from tracetune.app import snapshot as pictures

    width, _, height = size.lower().replace("×", "x").partition("x")
    if not (width.isdecimal() and height.isdecimal()):
        raise UsageError(f"'{size}' is no size: give WIDTHxHEIGHT, such as 1920x1080")
    opened = [terminal.load(path) for path in traces]
    chosen = {"metric": metric, "callpath": callpath, "window": window, "locations": locations}
    pictures.snapshot(opened, output, size=(int(width), int(height)), dark=dark, **chosen)  # type: ignore[arg-type]


def _with_command(arguments: list[str]) -> list[str]:
    """`tracetune TRACE` means `tracetune open TRACE`, unless the word is a mistyped command."""
    commands = [each.name or each.callback.__name__ for each in app.registered_commands if each.callback]
    if arguments and (arguments[0] in commands or arguments[0].startswith("-")):
        return arguments
    if arguments and not os.path.lexists(arguments[0]):
        for meant in difflib.get_close_matches(arguments[0], commands, n=1, cutoff=0.7):
            raise UsageError(f"no command or file '{arguments[0]}'; did you mean '{meant}'?")
    return ["open", *arguments]


def main() -> None:
    # A command's objects live until it ends, and numba's import alone sets off dozens of collections.
    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(_with_command(sys.argv[1:]), prog_name="tracetune")
    except TracetuneError as error:
        terminal.warn(str(error), level="error")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        terminal.warn(f"{error.filename or 'standard output'}: {error.strerror}", level="error")
        os._exit(1)  # an ordinary exit would flush, and fail, again
    finally:
        gc.freeze()  # spares the interpreter a last collection of everything
