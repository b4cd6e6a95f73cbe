"""A frame of the timeline and a selection's new tables, against pyqtgraph repainting a bare image."""

import itertools
import random
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import tracetune
from benchmarks.figures import Figure
from tracetune.analyses.selection.selection import Calls, Scope, Selection, Window
from tracetune.app.launch.application import start_qt

WIDTH, HEIGHT = 1920, 1000
_ROUNDS = 15
_LIMIT = 3


def run(anchor: Path) -> Iterator[Figure]:
    application = start_qt(offscreen=True)
    from tracetune.app.gui.window import MainWindow
    from tracetune.views.state.run import Run
    from tracetune.views.style.theme import LIGHT, apply_theme

    apply_theme(LIGHT)
    trace, rng, window = tracetune.open_trace(anchor), random.Random(1), MainWindow()
    workspace, timeline, reference = window.workspace, window.timeline, _bare_image()
    window.resize(WIDTH, HEIGHT)
    window.show()
    window.add_run(Run(trace))
    window.settle()

    def against_reference(name: str, action: Callable[[], None], limit: float | None = _LIMIT) -> Figure:
        pairs = []
        for _ in range(_ROUNDS):
            pairs.append((_seconds(action), _seconds(reference)))
            application.processEvents()  # what the reference has left pending is nobody's time
        ours, theirs = (statistics.median(each) for each in zip(*pairs, strict=True))
        return Figure(name, ours / theirs, "×", limit, f"{ours * 1e3:.1f} ms / {theirs * 1e3:.1f} ms")

    def somewhere(share: float) -> Window:
        length = trace.duration * share * rng.uniform(0.95, 1)
        start = rng.uniform(0, trace.duration - length)
        return Window(start, start + length)

    def select(selection: Selection, reveal: bool = False) -> None:
        """From the choice to the repainted window."""
        workspace.select(selection, reveal=reveal)
        window.settle(findings=False)

    # The tables, as the window first shows them. The timeline's own repaint is measured below.
    paths = itertools.cycle([Calls.of_path(trace, path) for path in range(1, min(len(trace.paths), 60))])
    rows = lambda: frozenset(rng.sample(range(len(trace.locations)), max(len(trace.locations) // 2, 1)))  # noqa: E731
    timeline.canvas.hide()
    yield against_reference("tables for a new range", lambda: select(Selection(Scope(somewhere(rng.uniform(0.01, 1))))))
    yield against_reference("tables for new rows", lambda: select(Selection(Scope(locations=rows()))))
    yield against_reference("tables for a new call path", lambda: select(Selection(calls=next(paths))))
    timeline.canvas.show()
    yield against_reference(
        "click to worst instance, all repainted", lambda: select(Selection(calls=next(paths)), True), None
    )

    select(Selection())
    for pane in window.panes:
        pane.setVisible(pane is timeline)
    window.settle()
    canvas = timeline.canvas
    window.resize(window.width() + WIDTH - canvas.width(), window.height() + HEIGHT - canvas.height())
    window.settle()

    def draw(share: float) -> None:
        workspace.zoom_to(somewhere(share))
        canvas.refresh_scene(patience=None)
        application.processEvents()

    for label, expanded in [("frame", set()), ("frame with all stacks", set(range(len(trace.locations))))]:
        canvas.set_expanded(expanded)
        zooms = [
            against_reference(f"{label}, worst zoom (1:{2**power})", lambda power=power: draw(0.5**power))
            for power in range(22)
        ]
        yield max(zooms, key=lambda figure: figure.value)
    window.close()


def _bare_image() -> Callable[[], None]:
    """New indexed pixels through a colour table, and nothing else: no axes, no text."""
    import pyqtgraph

    view, item = pyqtgraph.GraphicsView(), pyqtgraph.ImageItem(axisOrder="row-major")
    view.addItem(item)
    view.resize(WIDTH, HEIGHT)
    view.setRange(pyqtgraph.QtCore.QRectF(0, 0, WIDTH, HEIGHT), padding=0)
    view.show()
    pyqtgraph.QtWidgets.QApplication.processEvents()
    rng = np.random.default_rng(1)
    colours = rng.integers(0, 256, (256, 3), np.uint8)
    images = itertools.cycle(rng.integers(0, 256, (2, HEIGHT, WIDTH), np.uint8))

    def repaint() -> None:
        item.setImage(next(images), lut=colours, levels=None, autoLevels=False)
        view.viewport().repaint()

    repaint()
    return repaint


def _seconds(action: Callable[[], None]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began
