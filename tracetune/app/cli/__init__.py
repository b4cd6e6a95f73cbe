"""The `tracetune` command: its arguments, and its exit codes."""

import argparse
import difflib
import gc
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from tracetune.app import terminal
from tracetune.app.cli import commands, record_commands
from tracetune.app.cli.arguments import (
    A_TRACE,
    A_VIEW,
    ALIGN,
    ANY_TRACES,
    CALLPATH,
    CLUSTER,
    COLUMNS,
    FILTERS,
    FORMAT,
    INCLUSIVE,
    METRIC,
    OUTSIDE,
    SCALING,
    SCOPE,
    SOCKET,
    TRACE,
    TRACES,
    VIEW,
    Command,
    argument,
    percentage,
    size,
)
from tracetune.app.cli.tune_arguments import TUNING_COMMANDS
from tracetune.basics.environment import set_for_ourselves
from tracetune.basics.errors import TracetuneError, UsageError
from tracetune.basics.version import __version__

COMMANDS: dict[str, Command] = {
    "open": (
        commands.open_window,
        "open the window; this is what happens without a command",
        [
            ANY_TRACES,
            VIEW,
            argument("--listen", action="store_true", help="take orders from `tracetune control`"),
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
            argument(
                "-m",
                "--metric",
                metavar="M[,M...]",
                action="append",
                help="formulas, or keys that `info` lists (default: time,visits)",
            ),
            argument(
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
            argument("-n", "--top", metavar="N", type=int, default=10, help="how many to list (default: 10)"),
            *(*SCOPE, INCLUSIVE, FORMAT),
        ],
    ),
    "causes": (
        commands.causes,
        "follow the worst wait, hop by hop, to the work that caused it",
        [
            TRACE,
            argument("-m", "--metric", metavar="M", help="a kind of waiting (default: mpi_wait, or else omp_wait)"),
            CALLPATH,
            argument("--instance", metavar="N", type=int, default=1, help="follow the N-th worst (default: 1)"),
            *(*SCOPE, FORMAT),
        ],
    ),
    "health": (commands.health, "check a trace, and list the numbers that its faults weaken", [TRACE, FORMAT]),
    "compare": (
        commands.compare,
        "the call paths that account for the change between runs",
        [
            argument("baseline", **A_TRACE),
            *(TRACES, METRIC, *SCOPE, INCLUSIVE, OUTSIDE, FORMAT),
            argument("--per-thread", action="store_true", help="divide each run's sums by its threads"),
            argument(
                "--fail-above",
                metavar="PERCENT",
                type=percentage,
                help="exit with 1 if the runtime, or another metric's total, is worse by more",
            ),
            argument(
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
            argument("--view", required=True, **A_VIEW),
            argument("-o", "--output", metavar="DIR", type=Path, required=True, help="the folder to write into"),
            argument("-f", "--format", choices=["csv", "json"], default="csv", help="of the files (default: csv)"),
            *CLUSTER,
        ],
    ),
    "record": (
        record_commands.record,
        "run a program, or mpirun, and write its trace",
        [
            argument("-o", "--output", metavar="OUT.h5", type=Path, default=Path("trace.h5"), help="default: trace.h5"),
            argument("--rate", metavar="HZ", type=int, default=250, help="of the samples; 0 for none (default: 250)"),
            *FILTERS,
            argument(
                "--no-throttle", dest="throttle", action="store_false", help="keep every call of tiny, hot functions"
            ),
            argument("--counters", metavar="C[,C...]", help="perf's names, or rHEX (default: the usual hardware ones)"),
            argument("--buffer", metavar="MB", type=float, default=4, help="for each thread (default: 4)"),
            argument("words", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="the command and its arguments"),
        ],
    ),
    "cc": (
        record_commands.compile_instrumented,
        "run a C, C++ or Fortran compiler so that `record` sees exact calls",
        [
            *FILTERS,
            argument("--include-dir", action="store_true", help="print the folder of tracetune.h"),
            argument("words", nargs=argparse.REMAINDER, metavar="COMPILER", help="the compiler and its arguments"),
        ],
    ),
    "views": (commands.views, "list the ready views", [FORMAT]),
    "report": (
        commands.report,
        "write one HTML page with findings, tables and pictures",
        [ANY_TRACES, VIEW, argument("-o", "--output", metavar="FILE.html", type=Path, required=True, help="the page")],
    ),
    "control": (
        commands.control,
        "steer a window that was started with --listen, and print its state",
        [
            argument("action", choices=["open", "view", "zoom", "select", "state"]),
            argument("words", nargs="*", metavar="WHAT", help="traces, a view, START:END, or a call path"),
            argument("-m", "--metric", metavar="M", help="to select"),
            *(CALLPATH, *SCOPE, INCLUSIVE, SOCKET),
            argument("--focus", metavar="L", help="locations to highlight"),
            argument("--run", metavar="NAME", help="the open run to select in"),
        ],
    ),
    "convert": (
        commands.convert,
        "write a trace, or a part of it, as an HDF5 store, OTF2, Paraver or Chrome JSON",
        [
            TRACE,
            argument("target", metavar="OUT", type=Path, help="ends in .h5, .otf2, .prv, .prv.gz, .json or .json.gz"),
            *SCOPE,
            argument("--compress", action="store_true", help="compress an HDF5 store"),
            argument("--waits", action="store_true", help="write only the wait states, each as a region"),
            *CLUSTER,
        ],
    ),
    "snapshot": (
        commands.snapshot,
        "save a picture of the window, showing the last of the runs; needs no display",
        [
            *(ANY_TRACES, VIEW),
            argument("-o", "--output", metavar="FILE.png", type=Path, required=True, help="the picture to write"),
            argument("-m", "--metric", metavar="M", help="a formula, or a key that `info` lists"),
            *(CALLPATH, *SCOPE),
            argument("--panes", action="store_true", help="also save each pane, as FILE-PANE.png"),
            argument("--size", metavar="WxH", type=size, default=(1600, 1000), help="in pixels (default: 1600x1000)"),
            argument("--dark", action="store_true", help="use the dark theme"),
        ],
    ),
    **TUNING_COMMANDS,
}
_WITHOUT_TRACES = ("demo", "views", "control", "record", "cc", *TUNING_COMMANDS)
_TAKING_FLAGS = ("--cflags", "--libs", "--args", "--baseline", "--variant", "--remedy")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def _overview() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:<14}{about}" for name, (_, about, _) in COMMANDS.items())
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
    for names, options in known if name in _WITHOUT_TRACES else [*known, COLUMNS, ALIGN]:
        parser.add_argument(*names, **options)
    if name in ("record", "cc"):
        run(parser.parse_args(arguments))
    else:
        run(parser.parse_intermixed_args(_with_values_attached(arguments)))


def _with_values_attached(arguments: list[str]) -> list[str]:
    """argparse would take the value in `--libs -lm` for an option of ours."""
    words = iter(arguments)
    return [f"{word}={next(words, '')}" if word in _TAKING_FLAGS else word for word in words]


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
        subject = error.filename or "standard output"
        terminal.warn(f"{subject}: {error.strerror}" if error.strerror else str(error), level="error")
        os._exit(1)
    finally:
        gc.freeze()  # spares the interpreter a last collection of everything
