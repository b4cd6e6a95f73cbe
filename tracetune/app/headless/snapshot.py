"""Pictures of the window, made without a display."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.formulas.syntax import with_definitions
from tracetune.analyses.replay.clocks import aligned
from tracetune.analyses.selection.scopes import LocationChoice, scope_of
from tracetune.analyses.selection.selection import Calls, Scope
from tracetune.app.launch.application import start_qt
from tracetune.basics.errors import UsageError
from tracetune.readers.opening import open_trace
from tracetune.saved_views.binding import bind
from tracetune.saved_views.files import ViewLike, load_view
from tracetune.saved_views.view import View
from tracetune.traces.trace import Trace

if TYPE_CHECKING:
    from tracetune.app.gui.window import MainWindow

TraceLike = Trace | str | PathLike[str]
_SMALLEST, _LARGEST = (1024, 600), 8192


def snapshot(
    traces: TraceLike | Sequence[TraceLike],
    target: str | PathLike[str],
    *,
    view: ViewLike | None = None,
    metric: str | None = None,
    callpath: str | None = None,
    window: str | tuple[float, float] | None = None,
    locations: LocationChoice | None = None,
    size: tuple[int, int] = (1600, 1000),
    dark: bool = False,
    panes: bool = False,
) -> list[str]:
    """Save the window as a PNG, showing the last of the runs, and return what that lacks of the view.

    A metric or call path is selected as a click would, so the timeline shows its worst instance.
    With `panes`, each pane is also saved, with its name added to the target's.
    """
    target = Path(target).expanduser()
    if target.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise UsageError(f"{target}: the name of a picture must end in .png or .jpg")
    if not all(least <= length <= _LARGEST for least, length in zip(_SMALLEST, size, strict=True)):
        raise UsageError(f"the size must lie between {_SMALLEST[0]}x{_SMALLEST[1]} and {_LARGEST}x{_LARGEST}")
    opened, loaded = runs_and_view(traces, view)
    shown = opened[loaded.shown_run - 1]
    selection, scope = bind(loaded, shown).selection, scope_of(shown, window, locations)
    selection = replace(
        selection,
        scope=Scope(scope.window or selection.scope.window, scope.locations or selection.scope.locations),
        metric=find_metric(shown, with_definitions(metric, loaded.formulas)).key if metric else selection.metric,
        calls=selection.calls if callpath is None else Calls.parse(shown, callpath),
    )
    with offscreen_window(opened, size, dark) as main:
        from tracetune.views.widgets.pane import save_picture

        main.apply_view(loaded)
        main.workspace.select(selection, reveal=bool(metric or callpath), zoom=scope.window)
        main.settle()
        save_picture(main.grab(), target)
        for pane in main.panes if panes else ():
            if not pane.isHidden():
                save_picture(pane.grab(), target.with_stem(f"{target.stem}-{pane.key}"))
        return list(main.view_notes)


def runs_and_view(traces: TraceLike | Sequence[TraceLike], view: ViewLike | None) -> tuple[list[Trace], View]:
    """Without traces, those that the view names."""
    loaded = View() if view is None else load_view(view)
    given = [traces] if isinstance(traces, Trace | str | PathLike) else traces
    opened = [each if isinstance(each, Trace) else open_trace(each) for each in given or loaded.runs]
    if not opened:
        raise UsageError("name at least one trace")
    opened = [aligned(trace) for trace in opened] if loaded.align_clocks else opened
    return opened, replace(loaded, runs=(), shown_run=0) if given else loaded


@contextmanager
def offscreen_window(traces: Sequence[Trace], size: tuple[int, int], dark: bool) -> Iterator["MainWindow"]:
    start_qt(offscreen=True)
    from PySide6.QtCore import Qt

    from tracetune.app.gui.window import MainWindow
    from tracetune.views.state.run import Run
    from tracetune.views.style.theme import DARK, LIGHT, apply_theme

    apply_theme(DARK if dark else LIGHT)
    main = MainWindow()
    try:
        main.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        main.resize(*size)
        main.show()
        for trace in traces:
            main.add_run(Run(trace))
        main.reset_layout()
        yield main
    finally:
        main.close()
        main.deleteLater()
