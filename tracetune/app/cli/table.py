"""The table of commands.

To add the command NAME, write `commands/NAME.py` with the two functions of `Command`, and add a row to `COMMANDS`.
"""

from argparse import Namespace
from importlib import import_module
from typing import Protocol, cast

from tracetune.app.cli.parser import Parser

# Each command's name and summary, in the order in which `tracetune --help` lists them.
COMMANDS = {
    "open": "open the window; this is what happens without a command",
    "demo": "open a Jacobi solver on 1, 2, 4 and 8 ranks; without a display, print and draw it",
    "info": "what a trace holds, and what is wrong with it",
    "metrics": "the efficiency of each run, by default between MPI_Init and MPI_Finalize",
    "findings": "why the run is slow, and what to fix first",
    "profile": "metrics by region, call path, source line or location",
    "loops": "the loops that take the time, with their vectors, their bound and the compiler's remarks",
    "devices": "what the accelerators do, by device, training step or kernel",
    "files": "the bytes, bandwidth and sizes of reads and writes, by file",
    "instances": "the single calls with the worst values of a metric",
    "causes": "follow the worst wait, hop by hop, to the work that caused it",
    "health": "check a trace, and list the numbers that its faults weaken",
    "compare": "the call paths that account for the change between runs",
    "extract": "apply a view to many traces, and write a file for each of its tables",
    "record": "run a program, or mpirun, and write its trace",
    "cc": "run a C, C++ or Fortran compiler so that `record` sees exact calls",
    "views": "list the ready views",
    "report": "write one HTML page with findings, tables and pictures",
    "control": "steer a window that was started with --listen, and print its state",
    "convert": "write a trace, or a part of it, in another format",
    "snapshot": "save a picture of the window, showing the last of the runs; needs no display",
    "tune": "search for a faster build, prove it, and record both as traces",
    "trials": "list the stored experiments, or the trials of one",
    "trial": "build, run and check a stored trial again",
    "learn": "learn which version is best for which input, as a tree and as C",
    "plan": "search the choices that a library has marked, and write plans or decision trees",
    "predict": "pick a version for an input from a profile of the machine, without a search",
    "datasets": "group datasets by how they react to optimisations, and tune on one of each group",
    "codelet": "tune one function on captured calls, and prove the winner in the whole program",
    "multiversion": "build a function under several flag sets into one program, which picks the best as it runs",
    "adapt": "watch a program run, and swap in a better build of its kernel where that pays",
    "suggest": "the flags that won for the known programs most like this one",
    "knowledge": "list, export, import or merge what tuning has found",
}


class Command(Protocol):
    """The functions of a module in `commands/`."""

    def add_arguments(self, parser: Parser) -> None:
        """Declares the command's arguments, in the order in which its help lists them."""

    def run(self, args: Namespace) -> None:
        """Carries the command out. To fail with a message, it raises a TracetuneError."""


def load_command(name: str) -> Command:
    """Imports the module of this one command, so that the others add nothing to the start-up time."""
    return cast(Command, import_module(f"tracetune.app.cli.commands.{name}"))
