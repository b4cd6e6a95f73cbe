"""The arguments that several commands share. Those that describe an experiment are in `experiments.py`."""

import re
from argparse import ArgumentTypeError
from pathlib import Path

from tracetune.app.cli.parser import Parser
from tracetune.app.cli.printing import Format
from tracetune.basics.errors import UsageError
from tracetune.basics.ranges import parse_window

_TRACE_HELP = "a trace or a profile: a file or its folder"


def add_trace(parser: Parser, name: str = "trace") -> None:
    parser.add_argument(name, metavar="TRACE", type=Path, help=_TRACE_HELP)


def add_traces(parser: Parser, *, required: bool = True) -> None:
    parser.add_argument("traces", nargs="+" if required else "*", metavar="TRACE", type=Path, help=_TRACE_HELP)


def add_reading_options(parser: Parser) -> None:
    """Adds the options that `terminal.load` expects. Every command that opens traces ends with them."""
    parser.add_argument(
        "--columns", metavar="ROLE=COLUMN,...", help="for a table of unknown layout; calls=TYPE for Paraver"
    )
    parser.add_argument(
        "--align-clocks", action="store_true", help="shift times so that nothing arrives before it is sent"
    )


def add_scope(parser: Parser) -> None:
    parser.add_argument(
        "-w", "--window", metavar="W", type=_checked_window, help="whole, mpi, or START:END such as 20ms:35ms"
    )
    parser.add_argument("-l", "--locations", metavar="L", help="PROCESS or PROCESS.THREAD, such as 0-3,7.1 or '*.0'")


def add_metric(parser: Parser) -> None:
    parser.add_argument(
        "-m", "--metric", metavar="M", default="time", help="a formula, or a key that `info` lists (default: time)"
    )


def add_callpath(parser: Parser) -> None:
    parser.add_argument(
        "-c", "--callpath", metavar="P", help="names joined by /, or the end of a path, such as a region"
    )


def add_inclusive(parser: Parser) -> None:
    parser.add_argument("--inclusive", action="store_true", help="add to each region what it calls")


def add_outside(parser: Parser) -> None:
    parser.add_argument("--outside", action="store_true", help="add a row for what lies outside any region")


def add_scaling(parser: Parser) -> None:
    parser.add_argument(
        "--scaling", choices=["auto", "strong", "weak"], default="auto", help="whether the problem grows with the runs"
    )


def add_view(parser: Parser, *, required: bool = False) -> None:
    parser.add_argument(
        "--view",
        required=required,
        metavar="FILE",
        help="a view file, or the name of a ready view (`views` lists them)",
    )


def add_format(parser: Parser) -> None:
    parser.add_argument(
        "-f", "--format", type=Format, choices=list(Format), default=Format.TABLE, help="how to print the table"
    )


def add_force(parser: Parser) -> None:
    parser.add_argument("--force", action="store_true", help="replace an input, or a file that tracetune did not write")


def add_socket(parser: Parser) -> None:
    parser.add_argument("--socket", metavar="PATH", type=Path, help="for remote control, if not the usual one")


def add_cluster(parser: Parser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a dask cluster that sees the same files")
    parser.add_argument("--workers", metavar="N", type=int, help="share the work among so many local processes")


def add_function_filters(parser: Parser) -> None:
    parser.add_argument("--include", metavar="GLOB", action="append", default=[], help="trace only such functions")
    parser.add_argument("--exclude", metavar="GLOB", action="append", default=[], help="do not trace such functions")


def percentage(text: str) -> float:
    """Converts an argument such as "5%" to the fraction 0.05."""
    match = re.fullmatch(r"\s*([0-9]+(?:\.[0-9]*)?|\.[0-9]+)\s*%\s*", text)
    if not match:
        raise ArgumentTypeError(f"'{text}' is no percentage: give one such as 5%")
    return float(match[1]) / 100


def _checked_window(text: str) -> str:
    """Refuses a malformed window before any trace is read. It stays text, because its meaning depends on the trace."""
    try:
        parse_window(text)
    except UsageError as error:
        raise ArgumentTypeError(str(error)) from None
    return text
