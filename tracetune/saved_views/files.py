"""Loads and saves view files, and finds the ready views that ship with the package."""

import math
import os
import re
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from tracetune.analyses.formulas.parser import parse
from tracetune.analyses.selection.scopes import check_locations
from tracetune.basics.columns import parse_columns
from tracetune.basics.errors import FileError, UsageError, unknown_name
from tracetune.basics.ranges import parse_window
from tracetune.basics.toml_files import from_plain, write_toml
from tracetune.overwriting import note_as_ours
from tracetune.saved_views.file_schema import ViewFile, from_file_content, to_file_content
from tracetune.saved_views.panes import TimelineOptions
from tracetune.saved_views.upgrades import present_version, read_upgraded
from tracetune.saved_views.view import View

# The files in the folder `ready`, in the order of the Views menu.
READY_VIEWS = (
    "overview",
    "code",
    "load-balance",
    "waits",
    "useful-duration",
    "ipc",
    "cache",
    "mpi-call-sites",
    "messages",
    "openmp",
    "iterations",
    "flame-graph",
    "scaling",
    "comparison",
)
_COLOUR = re.compile("#[0-9a-fA-F]{6}")

ViewLike = View | str | PathLike[str]


def load_view(source: ViewLike) -> View:
    """Return the view in a file, or the ready view of that name. The paths of its runs come back absolute."""
    if isinstance(source, View):
        return source
    path = _find_file(source)
    content = read_upgraded(path)
    try:
        view = from_file_content(from_plain(ViewFile, content))
    except UsageError as error:
        raise FileError(path, str(error)) from None
    _check(view, path)
    _check_arrangement(view, path)
    folder = path.absolute().parent
    runs = tuple(os.path.normpath(folder / Path(run).expanduser()) for run in view.runs)
    distinct_panes = tuple(dict.fromkeys(view.panes))
    return replace(view, title=view.title or path.stem, runs=runs, panes=distinct_panes)


def save_view(view: View, path: Path) -> None:
    """Write a view file. Runs below the file's folder get relative paths, so that the folder can be moved."""
    folder = path.absolute().parent
    runs = []
    for run in view.runs:
        run_path = Path(run).absolute()
        if run_path.is_relative_to(folder):
            run_path = run_path.relative_to(folder)
        runs.append(str(run_path))
    content = to_file_content(replace(view, runs=tuple(runs)))
    write_toml(path, content, present_version(), "A tracetune view: tracetune TRACE --view THIS_FILE")
    note_as_ours(path)


def _find_file(source: str | PathLike[str]) -> Path:
    """A bare word, without a folder or an ending, names a ready view, unless there is a file of that name."""
    path = Path(source).expanduser()
    is_bare_word = path.name == str(source) and not path.suffix
    if path.is_file() or not is_bare_word:
        return path
    name = str(source).lower().replace("_", "-").replace(" ", "-")
    if name not in READY_VIEWS:
        raise FileError(path, f"no such file, and {unknown_name('ready view', name, READY_VIEWS)}")
    return Path(__file__).with_name("ready") / f"{name}.toml"


def _check(view: View, path: Path) -> None:
    """Raise for what would be wrong with any trace.

    Options that name a metric are left until the view is bound to a trace, because the key of one of a trace's
    metrics need not parse as a formula.
    """

    def check_syntax(key: str, text: str, parser: Callable[[str], object]) -> None:
        try:
            parser(text)
        except UsageError as error:
            raise FileError(path, f"{key}: {error}") from None

    for name, formula in view.formulas.items():
        check_syntax(f"formulas.{name}", formula, parse)

    selection = view.selection
    if selection.window:
        check_syntax("selection.window", selection.window, parse_window)
    if selection.zoom:
        check_syntax("selection.zoom", selection.zoom, parse_window)
    if selection.locations:
        check_syntax("selection.locations", selection.locations, check_locations)
    if selection.focus:
        check_syntax("selection.focus", selection.focus, check_locations)

    for region, colour in view.colours.items():
        if not _COLOUR.fullmatch(colour):
            raise FileError(path, f'colours.{region} must be like "#4c8fe0"')
    if any(not name.strip() or "`" in name for name in view.formulas):
        raise FileError(path, "a formula needs a name, and one without backticks")
    if any("\0" in run for run in view.runs) or view.shown_run > len(view.runs):
        raise FileError(path, "runs must be paths, and shown_run the number of one of them")


def _check_arrangement(view: View, path: Path) -> None:
    try:
        parse_columns(view.columns)
        for bookmark in view.bookmarks:
            parse_window(bookmark.window)
    except UsageError as error:
        raise FileError(path, str(error)) from None
    ends = view.options(TimelineOptions).colour_range
    if ends and not (len(ends) == 2 and -math.inf < ends[0] < ends[1] < math.inf):
        raise FileError(path, "timeline.colour_range must be a low and a high number")
    if not all(len(size) == 2 and 0 < min(size) <= max(size) <= 1 for size in view.sizes.values()):
        raise FileError(path, "each of the sizes must be two shares of the window, such as [0.3, 0.5]")
