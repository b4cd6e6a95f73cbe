"""The `tracetune` command: its arguments, and its exit codes."""

import argparse
import difflib
import gc
import os
import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from tracetune import __version__
from tracetune.app import commands, record_commands, terminal
from tracetune.app.terminal import Format
from tracetune.basics.environment import set_for_ourselves
from tracetune.basics.errors import TracetuneError, UsageError
from tracetune.basics.ranges import parse_window

Argument = tuple[tuple[str, ...], dict[str, Any]]


def _argument(*names: str, **options: Any) -> Argument:
    return names, options


def _window(text: str) -> str:
    try:
        parse_window(text)
    except UsageError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return text


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-9]+)[xX×]([0-9]+)", text)):
        raise argparse.ArgumentTypeError(f"'{text}' is no size: give WIDTHxHEIGHT, such as 1920x1080")
    return int(match[1]), int(match[2])


def _percentage(text: str) -> float:
    if not (match := re.fullmatch(r"\s*([0-9]+(?:\.[0-9]*)?|\.[0-9]+)\s*%\s*", text)):
        raise argparse.ArgumentTypeError(f"'{text}' is no percentage: give one such as 5%")
    return float(match[1]) / 100


_A_TRACE: dict[str, Any] = {
    "metavar": "TRACE",
    "type": Path,
    "help": "OTF2, Paraver, Chrome JSON or HDF5: a file or its folder",
}
TRACE, TRACES = _argument("trace", **_A_TRACE), _argument("traces", nargs="+", **_A_TRACE)
ANY_TRACES = _argument("traces", nargs="*", **_A_TRACE)
_A_VIEW: dict[str, Any] = {"metavar": "FILE", "help": "a view file, or the name of a ready view (`views` lists them)"}
VIEW = _argument("--view", **_A_VIEW)
SOCKET = _argument("--socket", metavar="PATH", type=Path, help="for remote control, if not the usual one")
FORMAT = _argument(
    "-f", "--format", type=Format, choices=list(Format), default=Format.TABLE, help="how to print the table"
)
SCOPE = [
    _argument("-w", "--window", metavar="W", type=_window, help="whole, mpi, or START:END such as 20ms:35ms"),
    _argument("-l", "--locations", metavar="L", help="PROCESS or PROCESS.THREAD, such as 0-3,7.1 or '*.0'"),
]
METRIC = _argument(
    "-m", "--metric", metavar="M", default="time", help="a formula, or a key that `info` lists (default: time)"
)
CALLPATH = _argument("-c", "--callpath", metavar="P", help="names joined by /, or the end of a path, such as a region")
COLUMNS = _argument("--columns", metavar="ROLE=COLUMN,...", help="for an HDF5 table whose layout is not recognised")
ALIGN = _argument("--align-clocks", action="store_true", help="shift times so that nothing arrives before it is sent")
SCALING = _argument(
    "--scaling", choices=["auto", "strong", "weak"], default="auto", help="whether the problem grows with the runs"
)
OUTSIDE = _argument("--outside", action="store_true", help="add a row for what lies outside any region")
FILTERS = [
    _argument("--include", metavar="GLOB", action="append", default=[], help="trace only such functions"),
    _argument("--exclude", metavar="GLOB", action="append", default=[], help="do not trace such functions"),
]
INCLUSIVE = _argument("--inclusive", action="store_true", help="add to each region what it calls")

# name: what it does, its help, its arguments
COMMANDS: dict[str, tuple[Callable[[argparse.Namespace], None], str, list[Argument]]] = {
    "open": (
        commands.open_window,
        "open the window; this is what happens without a command",
        [
            ANY_TRACES,
            VIEW,
            _argument("--listen", action="store_true", help="take orders from `tracetune control`"),
            SOCKET,
        ],
    ),
    "demo": (commands.demo, "open a Jacobi solver on 1, 2, 4 and 8 ranks; without a display, print and draw it", []),
    "info": (commands.info, "what a trace holds, and what is wrong with it", [TRACE, FORMAT]),
    "metrics": (
        commands.metrics,
        "the efficiency of each run, by default between MPI_Init and MPI_Finalize",
        [TRACES, *SCOPE, SCALING, FORMAT],
    ),
    "findings": (commands.findings, "why the run is slow, and what to fix first", [TRACES, *SCOPE, SCALING, FORMAT]),
    "profile": (
        commands.profile,
        "metrics by region, call path or location",
        [
            TRACE,
            _argument(
                "-m",
                "--metric",
                metavar="M[,M...]",
                action="append",
                help="formulas, or keys that `info` lists (default: time,visits)",
            ),
            _argument(
                "-b", "--by", metavar="K[,K...]", default="region", help="region (default), callpath, location, process"
            ),
            *(*SCOPE, INCLUSIVE, FORMAT),
            OUTSIDE,
        ],
    ),
    "instances": (
        commands.instances,
        "the single calls with the worst values of a metric",
        [
            *(TRACE, METRIC, CALLPATH),
            _argument("-n", "--top", metavar="N", type=int, default=10, help="how many to list (default: 10)"),
            *(*SCOPE, INCLUSIVE, FORMAT),
        ],
    ),
    "causes": (
        commands.causes,
        "follow the worst wait, hop by hop, to the work that caused it",
        [
            TRACE,
            _argument("-m", "--metric", metavar="M", help="a kind of waiting (default: mpi_wait, or else omp_wait)"),
            CALLPATH,
            _argument("--instance", metavar="N", type=int, default=1, help="follow the N-th worst (default: 1)"),
            *(*SCOPE, FORMAT),
        ],
    ),
    "health": (commands.health, "check a trace, and list the numbers that its faults weaken", [TRACE, FORMAT]),
    "compare": (
        commands.compare,
        "the call paths that account for the change between runs",
        [
            _argument("baseline", **_A_TRACE),
            *(TRACES, METRIC, *SCOPE, INCLUSIVE, OUTSIDE, FORMAT),
            _argument("--per-thread", action="store_true", help="divide each run's sums by its threads"),
            _argument(
                "--fail-above",
                metavar="P%",
                type=_percentage,
                help="exit with 1 if the runtime, or another metric's total, is worse by more",
            ),
            _argument(
                "--better",
                choices=["lower", "higher"],
                help="for --fail-above (default: lower, but for IPC and balance)",
            ),
        ],
    ),
    "extract": (
        commands.extract,
        "apply a view to many traces, and write a file for each of its tables",
        [
            ANY_TRACES,
            _argument("--view", required=True, **_A_VIEW),
            _argument("-o", "--output", metavar="DIR", type=Path, required=True, help="the folder to write into"),
            _argument("-f", "--format", choices=["csv", "json"], default="csv", help="of the files (default: csv)"),
        ],
    ),
    "record": (
        record_commands.record,
        "run a program, or mpirun, and write its trace",
        [
            _argument(
                "-o", "--output", metavar="OUT.h5", type=Path, default=Path("trace.h5"), help="default: trace.h5"
            ),
            _argument("--rate", metavar="HZ", type=int, default=250, help="of the samples; 0 for none (default: 250)"),
            *FILTERS,
            _argument(
                "--no-throttle", dest="throttle", action="store_false", help="keep every call of tiny, hot functions"
            ),
            _argument(
                "--counters", metavar="C[,C...]", help="perf's names, or rHEX (default: the usual hardware ones)"
            ),
            _argument("--buffer", metavar="MB", type=float, default=4, help="for each thread (default: 4)"),
            _argument("words", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="the command and its arguments"),
        ],
    ),
    "cc": (
        record_commands.compile_instrumented,
        "run a C, C++ or Fortran compiler so that `record` sees exact calls",
        [
            *FILTERS,
            _argument("--include-dir", action="store_true", help="print the folder of tracetune.h"),
            _argument("words", nargs=argparse.REMAINDER, metavar="COMPILER", help="the compiler and its arguments"),
        ],
    ),
    "views": (commands.views, "list the ready views", [FORMAT]),
    "report": (
        commands.report,
        "write one HTML page with findings, tables and pictures",
        [ANY_TRACES, VIEW, _argument("-o", "--output", metavar="FILE.html", type=Path, required=True, help="the page")],
    ),
    "control": (
        commands.control,
        "steer a window that was started with --listen, and print its state",
        [
            _argument("action", choices=["open", "view", "zoom", "select", "state"]),
            _argument("words", nargs="*", metavar="WHAT", help="traces, a view, START:END, or a call path"),
            _argument("-m", "--metric", metavar="M", help="to select"),
            *(CALLPATH, *SCOPE, INCLUSIVE, SOCKET),
            _argument("--focus", metavar="L", help="locations to highlight"),
            _argument("--run", metavar="NAME", help="the open run to select in"),
        ],
    ),
    "convert": (
        commands.convert,
        "write a trace, or a part of it, as an HDF5 store, OTF2, Paraver or Chrome JSON",
        [
            TRACE,
            _argument("target", metavar="OUT", type=Path, help="ends in .h5, .otf2, .prv, .prv.gz, .json or .json.gz"),
            *SCOPE,
            _argument("--compress", action="store_true", help="compress an HDF5 store"),
            _argument("--waits", action="store_true", help="write only the wait states, each as a region"),
        ],
    ),
    "snapshot": (
        commands.snapshot,
        "save a picture of the window, showing the last of the runs; needs no display",
        [
            *(ANY_TRACES, VIEW),
            _argument("-o", "--output", metavar="FILE.png", type=Path, required=True, help="the picture to write"),
            _argument("-m", "--metric", metavar="M", help="a formula, or a key that `info` lists"),
            *(CALLPATH, *SCOPE),
            _argument("--panes", action="store_true", help="also save each pane, as FILE-PANE.png"),
            _argument("--size", metavar="WxH", type=_size, default=(1600, 1000), help="in pixels (default: 1600x1000)"),
            _argument("--dark", action="store_true", help="use the dark theme"),
        ],
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def _overview() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:<11}{about}" for name, (_, about, _) in COMMANDS.items())
    parser = _Parser(
        prog="tracetune",
        usage="tracetune [TRACE ...] [--view FILE] [--listen]\n       tracetune COMMAND [--help] ...",
        description=f"Profiles and a linked timeline for traces of parallel programs.\n\ncommands:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"tracetune {__version__}")
    return parser


def _run(arguments: list[str]) -> None:
    """`tracetune TRACE` means `tracetune open TRACE`, unless the word is a mistyped command."""
    name = "open"
    if arguments and arguments[0] in COMMANDS:
        name, *arguments = arguments
    elif arguments and arguments[0].startswith("-"):
        _overview().parse_known_args(arguments)
    elif arguments and not os.path.lexists(arguments[0]):
        for meant in difflib.get_close_matches(arguments[0], COMMANDS, n=1, cutoff=0.7):
            raise UsageError(f"no command or file '{arguments[0]}'; did you mean '{meant}'?")
    run, about, known = COMMANDS[name]
    parser = _Parser(prog=f"tracetune {name}", description=about, allow_abbrev=False)
    for names, options in (
        [*known, COLUMNS, ALIGN] if known and name not in ("views", "control", "record", "cc") else known
    ):
        parser.add_argument(*names, **options)
    run(parser.parse_args(arguments) if name in ("record", "cc") else parser.parse_intermixed_args(arguments))


def main() -> None:
    gc.set_threshold(200_000)  # importing makes many objects and no garbage
    set_for_ourselves("OPENBLAS_NUM_THREADS", "1")
    try:
        _run(sys.argv[1:])
    except TracetuneError as error:
        terminal.warn(str(error), level="error")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:  # as after `| head`; an ordinary exit would flush, and fail, again
        os._exit(128 + signal.SIGPIPE)
    except OSError as error:
        terminal.warn(f"{error.filename or 'standard output'}: {error.strerror}", level="error")
        os._exit(1)
    finally:
        gc.freeze()  # spares the interpreter a last collection of everything
