"""Pictures of the window, made without a display."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.formulas.rewriting import with_definitions
from tracetune.analyses.replay.clocks import aligned
from tracetune.analyses.selection.scopes import LocationChoice, scope_of
from tracetune.analyses.selection.selection import Calls, Scope, Selection, Window
from tracetune.app.headless.isolation import where_qt_works
from tracetune.app.launch.application import start_qt
from tracetune.basics.errors import UsageError, unknown_name
from tracetune.overwriting import require_replaceable
from tracetune.readers.formats import runs_in
from tracetune.readers.opening import open_trace
from tracetune.saved_views.binding import bind
from tracetune.saved_views.figure_style import FIGURE_ENDINGS, LONGEST_SIDE, WINDOW_SIZE, FigureStyle, is_figure
from tracetune.saved_views.files import ViewLike, load_view
from tracetune.saved_views.panes import PANES
from tracetune.saved_views.view import View
from tracetune.traces.trace import Trace

if TYPE_CHECKING:
    from PySide6.QtWidgets import QWidget

    from tracetune.app.gui.window import MainWindow

TraceLike = Trace | str | PathLike[str]
_LEAST_WIDTH = 1024
_LEAST_HEIGHT = 600


class _Order(NamedTuple):
    target: Path
    view: View
    selection: Selection
    reveals: bool
    zoom: Window | None
    size: tuple[int, int]
    dark: bool
    panes: bool
    force: bool
    figure: FigureStyle | None
    pane: str | None


def snapshot(
    traces: TraceLike | Sequence[TraceLike],
    target: str | PathLike[str],
    *,
    view: ViewLike | None = None,
    metric: str | None = None,
    callpath: str | None = None,
    window: str | tuple[float, float] | None = None,
    locations: LocationChoice | None = None,
    size: tuple[int, int] = WINDOW_SIZE,
    dark: bool = False,
    panes: bool = False,
    force: bool = False,
    pane: str | None = None,
    title: str = "",
    font: str = "",
    font_size: float | None = None,
) -> list[str]:
    """Save the window as a PNG, showing the last of the runs, and return what that lacks of the view.

    A metric or call path is selected as a click would, so the timeline shows its worst instance.
    With `panes`, each pane is also saved, with its name added to the target's.
    With a `pane`, or a name that ends in .svg or .pdf, it is a figure: one pane, without its controls.
    """
    target = Path(target).expanduser()
    ending = target.suffix.lower()
    if ending not in (".png", ".jpg", ".jpeg", *FIGURE_ENDINGS):
        raise UsageError(f"{target}: the name of a picture must end in .png, .jpg, .svg or .pdf")
    if pane is not None and pane not in PANES:
        raise unknown_name("pane", pane, PANES)
    figure = None
    if is_figure(target, pane):
        figure = FigureStyle(size, title, font, font_size)
    elif title or font or font_size:
        raise UsageError("a title and a font are for a figure: name a pane, or end the name in .svg or .pdf")
    if figure:
        size = WINDOW_SIZE
    width, height = size
    if not (_LEAST_WIDTH <= width <= LONGEST_SIDE and _LEAST_HEIGHT <= height <= LONGEST_SIDE):
        raise UsageError(f"the size must lie between {_LEAST_WIDTH}x{_LEAST_HEIGHT} and {LONGEST_SIDE}x{LONGEST_SIDE}")

    opened_traces, loaded_view = runs_and_view(traces, view)
    shown_trace = opened_traces[loaded_view.shown_run - 1]  # 0 stands for the last
    scope = scope_of(shown_trace, window, locations)
    selection = _selection(shown_trace, loaded_view, scope, metric, callpath)
    order = _Order(
        target, loaded_view, selection, bool(metric or callpath), scope.window, size, dark, panes, force, figure, pane
    )
    return where_qt_works(_draw, opened_traces, order)


def _draw(traces: Sequence[Trace], order: _Order) -> list[str]:
    with offscreen_window(traces, order.size, order.dark) as main_window:
        main_window.opener.apply_view(order.view)
        if order.selection != main_window.workspace.selector.selection or order.reveals or order.zoom:
            main_window.workspace.selector.select(order.selection, reveal=order.reveals, zoom=order.zoom)
        main_window.settle()
        if order.figure:
            _save_figures(main_window, order, order.figure)
        else:
            _save_pictures(main_window, order.target, with_panes=order.panes, force=order.force)
        return list(main_window.opener.notes)


def runs_and_view(traces: TraceLike | Sequence[TraceLike], view: ViewLike | None) -> tuple[list[Trace], View]:
    """Load the view, and open the traces. If none are given, open those that the view names."""
    loaded_view = View() if view is None else load_view(view)
    sources = [traces] if isinstance(traces, Trace | str | PathLike) else traces
    if sources:
        loaded_view = replace(loaded_view, runs=(), shown_run=0)
    else:
        sources = loaded_view.runs
    if not sources:
        raise UsageError("name at least one trace")
    opened_traces: list[Trace] = []
    for source in sources:
        if isinstance(source, Trace):
            opened_traces.append(source)
        else:
            opened_traces += [open_trace(path, columns=loaded_view.columns) for path in runs_in([Path(source)])]
    if loaded_view.align_clocks:
        opened_traces = [aligned(trace) for trace in opened_traces]
    return opened_traces, loaded_view


@contextmanager
def offscreen_window(traces: Sequence[Trace], size: tuple[int, int], dark: bool) -> Iterator["MainWindow"]:
    """Yield the main window with these runs open. Qt is imported only now, after `start_qt` has checked for it."""
    start_qt(offscreen=True)
    from PySide6.QtCore import QSize

    from tracetune.app.gui.window import unseen_window
    from tracetune.views.state.run import Run
    from tracetune.views.style.theme import DARK, LIGHT, apply_theme

    apply_theme(DARK if dark else LIGHT)
    with unseen_window([Run(trace) for trace in traces], QSize(*size)) as window:
        yield window


def _selection(trace: Trace, view: View, scope: Scope, metric: str | None, callpath: str | None) -> Selection:
    """Return the view's selection, with each part replaced that the caller has given."""
    selection = bind(view, trace).selection
    window = scope.window or selection.scope.window
    locations = scope.locations or selection.scope.locations
    selection = replace(selection, scope=Scope(window, locations))
    if metric:
        selection = replace(selection, metric=find_metric(trace, with_definitions(metric, view.formulas)).key)
    if callpath is not None:
        selection = replace(selection, calls=Calls.parse(trace, callpath))
    return selection


def _save_pictures(window: "MainWindow", target: Path, *, with_panes: bool, force: bool) -> None:
    from tracetune.views.widgets.pane import save_picture

    widgets: dict[Path, QWidget] = {target: window}
    if with_panes:
        shown_panes = {key: pane for key, pane in window.panes.items() if not pane.isHidden()}
        widgets |= {target.with_stem(f"{target.stem}-{key}"): pane for key, pane in shown_panes.items()}
    require_replaceable(widgets, force=force)
    for file, widget in widgets.items():
        save_picture(widget.grab(), file)


def _save_figures(window: "MainWindow", order: _Order, style: FigureStyle) -> None:
    """Unless a pane is named, the figure is of the timeline, or in a view without one, of its last pane."""
    from tracetune.app.gui.figures import save_figure

    shown = window.docks.shown()
    targets = {order.target: order.pane or ("timeline" if "timeline" in shown or not shown else shown[-1])}
    if order.panes:
        targets |= {order.target.with_stem(f"{order.target.stem}-{key}"): key for key in shown}
    require_replaceable(targets, force=order.force)
    for target, key in targets.items():
        save_figure(window, key, target, style)
