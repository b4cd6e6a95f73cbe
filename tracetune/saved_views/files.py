"""View files, and the ready views that ship with the package."""

import os
import re
from dataclasses import replace
from os import PathLike
from pathlib import Path

from tracetune.analyses.formulas.syntax import parse
from tracetune.analyses.selection.scopes import check_locations
from tracetune.basics.errors import FileError, UsageError, unknown_name
from tracetune.basics.ranges import parse_window
from tracetune.basics.toml_files import read_toml, write_toml
from tracetune.saved_views.view import View

VERSION = 1
READY_VIEWS = (
    *("overview", "load-balance", "waits", "useful-duration", "ipc", "cache", "mpi-call-sites", "messages"),
    *("openmp", "iterations", "scaling", "comparison"),
)
_COLOUR = re.compile("#[0-9a-fA-F]{6}")

ViewLike = View | str | PathLike[str]


def load_view(given: ViewLike) -> View:
    """A file, or the name of a ready view."""
    if isinstance(given, View):
        return given
    path = Path(given).expanduser()
    if not path.is_file() and path.name == str(given) and not path.suffix:
        name = str(given).lower().replace("_", "-").replace(" ", "-")
        if name not in READY_VIEWS:
            raise FileError(path, f"no such file, and {unknown_name('ready view', name, READY_VIEWS)}")
        path = Path(__file__).with_name("ready") / f"{name}.toml"
    view = read_toml(path, View, "view", VERSION)
    _check(view, path)
    runs = tuple(os.path.normpath(path.absolute().parent / Path(run).expanduser()) for run in view.runs)
    return replace(view, title=view.title or path.stem, runs=runs, panes=tuple(dict.fromkeys(view.panes)))


def save_view(view: View, path: Path) -> None:
    """Runs under the file's folder are named from there, so that the folder can be moved as a whole."""
    folder = path.absolute().parent
    runs = [Path(run).absolute() for run in view.runs]
    named = tuple(str(run.relative_to(folder) if run.is_relative_to(folder) else run) for run in runs)
    write_toml(path, replace(view, runs=named), VERSION, "A tracetune view: tracetune TRACE --view THIS_FILE")


def _check(view: View, path: Path) -> None:
    """What is wrong whatever the trace. A metric's key need not be a formula, so those wait for one."""
    chosen = view.selection
    checks = [(f"formulas.{name}", parse, text) for name, text in view.formulas.items()]
    for where, check, text in [
        *checks,
        *((f"selection.{key}", parse_window, getattr(chosen, key)) for key in ("window", "zoom")),
        *((f"selection.{key}", check_locations, getattr(chosen, key)) for key in ("locations", "focus")),
    ]:
        try:
            if text or check is parse:
                check(text)
        except UsageError as error:
            raise FileError(path, f"{where}: {error}") from None
    for name, colour in view.colours.items():
        if not _COLOUR.fullmatch(colour):
            raise FileError(path, f'colours.{name} must be like "#4c8fe0"')
    if any(not name.strip() or "`" in name for name in view.formulas):
        raise FileError(path, "a formula needs a name, and one without backticks")
    if any("\0" in run for run in view.runs) or view.shown_run > len(view.runs):
        raise FileError(path, "runs must be paths, and shown_run the number of one of them")
