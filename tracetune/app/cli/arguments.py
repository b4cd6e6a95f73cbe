"""The arguments that several commands share."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tracetune.app.terminal import Format
from tracetune.basics.errors import UsageError
from tracetune.basics.ranges import parse_window

Argument = tuple[tuple[str, ...], dict[str, Any]]
Command = tuple[Callable[[argparse.Namespace], None], str, list[Argument]]  # what it does, its help, its arguments


def argument(*names: str, **options: Any) -> Argument:
    return names, options


def _window(text: str) -> str:
    try:
        parse_window(text)
    except UsageError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return text


def size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-9]+)[xX×]([0-9]+)", text)):
        raise argparse.ArgumentTypeError(f"'{text}' is no size: give WIDTHxHEIGHT, such as 1920x1080")
    return int(match[1]), int(match[2])


def percentage(text: str) -> float:
    if not (match := re.fullmatch(r"\s*([0-9]+(?:\.[0-9]*)?|\.[0-9]+)\s*%\s*", text)):
        raise argparse.ArgumentTypeError(f"'{text}' is no percentage: give one such as 5%")
    return float(match[1]) / 100


A_TRACE: dict[str, Any] = {
    "metavar": "TRACE",
    "type": Path,
    "help": "OTF2, Paraver, Chrome JSON or HDF5: a file or its folder",
}
TRACE, TRACES = argument("trace", **A_TRACE), argument("traces", nargs="+", **A_TRACE)
ANY_TRACES = argument("traces", nargs="*", **A_TRACE)
A_VIEW: dict[str, Any] = {"metavar": "FILE", "help": "a view file, or the name of a ready view (`views` lists them)"}
VIEW = argument("--view", **A_VIEW)
SOCKET = argument("--socket", metavar="PATH", type=Path, help="for remote control, if not the usual one")
FORMAT = argument(
    "-f", "--format", type=Format, choices=list(Format), default=Format.TABLE, help="how to print the table"
)
SCOPE = [
    argument("-w", "--window", metavar="W", type=_window, help="whole, mpi, or START:END such as 20ms:35ms"),
    argument("-l", "--locations", metavar="L", help="PROCESS or PROCESS.THREAD, such as 0-3,7.1 or '*.0'"),
]
METRIC = argument(
    "-m", "--metric", metavar="M", default="time", help="a formula, or a key that `info` lists (default: time)"
)
CALLPATH = argument("-c", "--callpath", metavar="P", help="names joined by /, or the end of a path, such as a region")
COLUMNS = argument("--columns", metavar="ROLE=COLUMN,...", help="for an HDF5 table whose layout is not recognised")
ALIGN = argument("--align-clocks", action="store_true", help="shift times so that nothing arrives before it is sent")
SCALING = argument(
    "--scaling", choices=["auto", "strong", "weak"], default="auto", help="whether the problem grows with the runs"
)
OUTSIDE = argument("--outside", action="store_true", help="add a row for what lies outside any region")
FILTERS = [
    argument("--include", metavar="GLOB", action="append", default=[], help="trace only such functions"),
    argument("--exclude", metavar="GLOB", action="append", default=[], help="do not trace such functions"),
]
CLUSTER = [
    argument("--scheduler", metavar="ADDRESS", help="of a dask cluster that sees the same files"),
    argument("--workers", metavar="N", type=int, help="share the work among so many local processes"),
]
INCLUSIVE = argument("--inclusive", action="store_true", help="add to each region what it calls")
