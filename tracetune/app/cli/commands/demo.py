"""`tracetune demo` shows the traces that ship with the package."""

from argparse import Namespace
from pathlib import Path

from tracetune.app import terminal
from tracetune.app.cli.dispatch import run_command_line
from tracetune.app.cli.parser import Parser
from tracetune.app.demo_runs import DEMO_RUNS

_PICTURE = Path("tracetune-demo.png")


def add_arguments(parser: Parser) -> None:
    """The demo takes no arguments."""


def run(args: Namespace) -> None:
    from tracetune.app.launch.application import has_display, run_window

    if has_display():
        run_window(DEMO_RUNS)
        return

    run_command_line(["metrics", *map(str, DEMO_RUNS)])
    from tracetune.app.headless.snapshot import snapshot

    snapshot(DEMO_RUNS, _PICTURE)
    terminal.write(f"\nThere is no display, so the window is saved as {_PICTURE}\n")
