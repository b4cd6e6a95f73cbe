"""A frame of the timeline and a selection's new tables, against pyqtgraph repainting a bare image."""

import itertools
import random
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import tracetune
from benchmarks.figures import Figure
from benchmarks.generate import generate
from benchmarks.timing import Action, time_ratio
from benchmarks.windows import open_window, show_trace
from tracetune.analyses.selection.selection import Calls, Scope, Selection, Window
from tracetune.app.launch.application import start_qt
from tracetune.saved_views.panes import Track
from tracetune.traces.trace import Trace

if TYPE_CHECKING:
    from tracetune.app.gui.window import MainWindow

WIDTH = 1920
HEIGHT = 1000
ROUNDS = 15
_LIMIT = 3
_ZOOM_LEVELS = 22  # each shows half as much as the one before
_MOST_PATHS = 60
_TRACKED = ("ipc", "PAPI_TOT_INS", "PAPI_TOT_CYC", "ipc where useful")
_EIGHT_TRACKS = tuple(Track(value, under) for value in _TRACKED for under in ("", "0.0"))


def run(anchor: Path) -> Iterator[Figure]:
    trace = tracetune.open_trace(anchor)
    with open_window(WIDTH, HEIGHT) as window:
        show_trace(window, trace)
        user = _User(window, trace)
        yield from user.time_tables()
        yield from user.time_frames()
    with tempfile.TemporaryDirectory() as scratch, open_window(WIDTH, HEIGHT) as window:
        with_counters = tracetune.open_trace(generate(Path(scratch, "counters"), counters=True))
        show_trace(window, with_counters)
        yield _User(window, with_counters).time_tracks()


class _User:
    """Works the window. Each action lasts from the choice to the repaint."""

    def __init__(self, window: "MainWindow", trace: Trace) -> None:
        self._window = window
        self._trace = trace
        self._canvas = window.timeline.canvas
        self._application = start_qt(offscreen=True)
        self._random = random.Random(1)
        self._reference = _bare_image()
        paths = range(1, min(len(trace.paths), _MOST_PATHS))
        self._calls = itertools.cycle([Calls.of_path(trace, path) for path in paths])

    def time_tables(self) -> Iterator[Figure]:
        self._canvas.hide()  # its repaint is timed on its own
        yield self._figure("tables for a new range", self._select_range)
        yield self._figure("tables for new rows", self._select_rows)
        yield self._figure("tables for a new call path", self._select_path)
        self._canvas.show()
        click = partial(self._select_path, reveal=True)
        yield self._figure("click to worst instance, all repainted", click, limit=None)

    def time_frames(self) -> Iterator[Figure]:
        self._fill_window_with_canvas()
        yield self._worst_zoom("frame")
        self._canvas.set_expanded(set(range(len(self._trace.locations))))
        yield self._worst_zoom("frame with all stacks")

    def time_tracks(self) -> Figure:
        """Four of all ranks, and four of one."""
        self._fill_window_with_canvas()
        self._canvas.set_options(tracks=_EIGHT_TRACKS)
        return self._worst_zoom("frame with eight counter tracks")

    def _worst_zoom(self, label: str) -> Figure:
        figures = [
            self._figure(f"{label}, worst zoom (1:{2**level})", partial(self._draw, 0.5**level))
            for level in range(_ZOOM_LEVELS)
        ]
        return max(figures, key=lambda figure: figure.value)

    def _figure(self, name: str, action: Action, limit: float | None = _LIMIT) -> Figure:
        # The events that the reference leaves pending must not count for the next action.
        return time_ratio(name, action, self._reference, ROUNDS, limit, between=self._application.processEvents)

    def _fill_window_with_canvas(self) -> None:
        window = self._window
        self._select(Selection())
        for pane in window.panes.values():
            pane.setVisible(pane is window.timeline)
        window.settle()
        window.resize(window.width() + WIDTH - self._canvas.width(), window.height() + HEIGHT - self._canvas.height())
        window.settle()

    def _select_range(self) -> None:
        self._select(Selection(Scope(self._random_window(self._random.uniform(0.01, 1)))))

    def _select_rows(self) -> None:
        count = len(self._trace.locations)
        half = self._random.sample(range(count), max(count // 2, 1))
        self._select(Selection(Scope(locations=frozenset(half))))

    def _select_path(self, reveal: bool = False) -> None:
        self._select(Selection(calls=next(self._calls)), reveal)

    def _select(self, selection: Selection, reveal: bool = False) -> None:
        self._window.workspace.selector.select(selection, reveal=reveal)
        self._window.settle(findings=False)

    def _draw(self, share: float) -> None:
        self._window.workspace.zoomer.zoom_to(self._random_window(share))
        self._canvas.refresh_scene(patience=None)
        self._application.processEvents()

    def _random_window(self, share: float) -> Window:
        length = self._trace.duration * share * self._random.uniform(0.95, 1)
        start = self._random.uniform(0, self._trace.duration - length)
        return Window(start, start + length)


def _bare_image() -> Action:
    """New indexed pixels through a colour table, and nothing else: no axes, no text."""
    import pyqtgraph

    item = pyqtgraph.ImageItem(axisOrder="row-major")
    view = pyqtgraph.GraphicsView()
    view.addItem(item)
    view.resize(WIDTH, HEIGHT)
    view.setRange(pyqtgraph.QtCore.QRectF(0, 0, WIDTH, HEIGHT), padding=0)
    view.show()
    pyqtgraph.QtWidgets.QApplication.processEvents()
    generator = np.random.default_rng(1)
    colours = generator.integers(0, 256, (256, 3), np.uint8)
    images = itertools.cycle(generator.integers(0, 256, (2, HEIGHT, WIDTH), np.uint8))

    def repaint() -> None:
        item.setImage(next(images), lut=colours, levels=None, autoLevels=False)
        view.viewport().repaint()

    repaint()
    return repaint
