"""Opens the traces and the view that a command's arguments name."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.app import terminal
from tracetune.readers.formats import runs_in

if TYPE_CHECKING:
    from tracetune.analyses.selection.selection import Scope
    from tracetune.saved_views.view import View
    from tracetune.traces.trace import Trace


def load_runs(paths: list[Path], args: Namespace) -> "list[tuple[Trace, Scope]]":
    """Opens each trace, and pairs it with the scope that --window and --locations choose in it."""
    traces = [terminal.load(path, args) for path in runs_in(paths)]
    from tracetune.analyses.selection.scopes import scope_of

    return [(trace, scope_of(trace, args.window, args.locations)) for trace in traces]


def load_run(args: Namespace) -> "tuple[Trace, Scope]":
    """Opens the trace of a command that takes just one, with its scope."""
    trace = terminal.load(args.trace, args)
    from tracetune.analyses.selection.scopes import scope_of

    return trace, scope_of(trace, args.window, args.locations)


def load_for_view(args: Namespace, view: "View | None") -> "list[Trace]":
    """Opens the traces as the view says to read them, unless --columns says otherwise."""
    reading = Namespace(**vars(args) | {"columns": args.columns or (view.columns if view else None)})
    return [terminal.load(path, reading) for path in runs_in(args.traces)]


def load_optional_view(name: str | None) -> "View | None":
    from tracetune.saved_views.files import load_view

    return None if name is None else load_view(name)
