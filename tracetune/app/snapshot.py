"""A picture of the window, made without a display."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from tracetune.analyses.metrics import find_metric
from tracetune.analyses.scopes import LocationChoice, scope_of
from tracetune.analyses.selection import Calls, Selection
from tracetune.app.launch import start_qt
from tracetune.basics.errors import UsageError
from tracetune.readers.opening import open_trace
from tracetune.traces.trace import Trace

TraceLike = Trace | str | PathLike[str]
_SMALLEST, _LARGEST = (1024, 600), 8192


def snapshot(
    traces: TraceLike | Sequence[TraceLike],
    target: str | PathLike[str],
    *,
    metric: str = "time",
    callpath: str | None = None,
    window: str | tuple[float, float] | None = None,
    locations: LocationChoice | None = None,
    size: tuple[int, int] = (1600, 1000),
    dark: bool = False,
) -> None:
    """Save the window as a PNG, showing the last of the runs.

    A metric or call path is selected as a click would, so the timeline shows its worst instance.
    """
    target = Path(target).expanduser()
    if target.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise UsageError(f"{target}: the name of a picture must end in .png or .jpg")
    if not all(least <= length <= _LARGEST for least, length in zip(_SMALLEST, size, strict=True)):
        raise UsageError(f"the size must lie between {_SMALLEST[0]}x{_SMALLEST[1]} and {_LARGEST}x{_LARGEST}")
    given = [traces] if isinstance(traces, Trace | str | PathLike) else traces
    opened = [each if isinstance(each, Trace) else open_trace(each) for each in given]
    if not opened:
        raise UsageError("name at least one trace")
    shown = opened[-1]
    calls = None if callpath is None else Calls.parse(shown, callpath)
    selection = Selection(scope_of(shown, window, locations), find_metric(shown, metric).key, calls)

    start_qt(offscreen=True)
    from PySide6.QtCore import Qt

    from tracetune.app.window import MainWindow
    from tracetune.views.pane import save_picture
    from tracetune.views.run import Run
    from tracetune.views.theme import DARK, LIGHT, apply_theme

    apply_theme(DARK if dark else LIGHT)
    main = MainWindow()
    try:
        main.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        main.resize(*size)
        main.show()
        for trace in opened:
            main.add_run(Run(trace))
        main.reset_layout()
        if selection.scope.window:
            main.workspace.zoom_to(selection.scope.window)
        main.workspace.select(selection, reveal=True)
        main.settle()
        save_picture(main.grab(), target)
    finally:
        main.close()
        main.deleteLater()
