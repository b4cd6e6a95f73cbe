"""Generated traces of production size: many events, many ranks, many call paths, deep recursion."""

import gc
import random
import resource
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

import tracetune
from benchmarks.figures import Figure
from benchmarks.load import TRACETUNE, first_command, peak_bytes, seconds
from benchmarks.timing import time_ratio
from benchmarks.windows import open_window, show_trace
from tracetune.analyses.selection.selection import Calls, Scope, Selection, Window
from tracetune.basics.folders import cache_folder
from tracetune.saved_views.files import load_view

if TYPE_CHECKING:
    from tracetune.app.gui.window import MainWindow

ROUNDS = 21
_RANKS = 64
_STEPS_FOR_A_MILLION_EVENTS = 64
_OPEN_FILES = 1024
_FLUID = 10  # times what the same action takes on a million events of 64 ranks
_USUAL_ACTIONS = ("a frame", "a range", "a call path")


def run() -> Iterator[Figure]:
    from benchmarks.generate import generate

    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES, hard_limit))
    with tempfile.TemporaryDirectory() as scratch:
        small, middle, large = (
            generate(Path(scratch, str(millions)), _RANKS, millions * _STEPS_FOR_A_MILLION_EVENTS, counters=True)
            for millions in (1, 10, 100)
        )
        yield leak(small)  # first, since what the others leave in memory would hide a leak
        yield from many_events(small, middle, large)

        wide = generate(Path(scratch, "wide"), ranks=16_384, steps=3, counters=True)
        yield from other_shape("16,384 ranks", wide, small, (*_USUAL_ACTIONS, "the matrix"))
        bushy = generate(Path(scratch, "bushy"), ranks=4, paths=200_000)
        yield from other_shape("200,000 paths", bushy, small, _USUAL_ACTIONS)
        deep = generate(Path(scratch, "deep"), ranks=4, depth=10_000)
        yield from other_shape("10,000 deep", deep, small, _USUAL_ACTIONS)


def many_events(small: Path, middle: Path, large: Path) -> Iterator[Figure]:
    yield first_command("metrics", large, 2)
    yield first_command("findings", large, 6)

    middle_seconds = _first_findings_seconds(middle)
    large_seconds = _first_findings_seconds(large)
    detail = f"{large_seconds:.1f} s / {middle_seconds:.1f} s"
    yield Figure("first findings, 100 M events / 10 M", large_seconds / middle_seconds, "×", 12, detail)

    shutil.rmtree(cache_folder("traces"))
    peak = peak_bytes([*TRACETUNE, "findings", large], with_mapped_files=False)
    yield Figure("their peak memory, without mapped files", peak / 1e9, " GB", 2)

    open_large = partial(tracetune.open_trace, large)
    open_small = partial(tracetune.open_trace, small)
    yield time_ratio("reopening, 100 M events / 1 M", open_large, open_small, ROUNDS, limit=2)
    yield from _action_ratios("100 M events / 1 M", large, small, _USUAL_ACTIONS, limit=2)


def other_shape(label: str, anchor: Path, small: Path, actions: tuple[str, ...]) -> Iterator[Figure]:
    yield Figure(f"{label}: first findings", seconds([*TRACETUNE, "findings", anchor]), " s")
    yield from _action_ratios(f"{label} / usual", anchor, small, actions, _FLUID)


def leak(anchor: Path, openings: int = 60) -> Figure:
    """The first ten openings fill caches, so they do not count."""
    sizes = []
    with open_window() as window:
        runs = window.workspace.runs
        for _ in range(openings):
            show_trace(window, tracetune.open_trace(anchor))
            runs.close(runs.run_of(runs.traces[0]))
            window.settle()
            gc.collect()
            sizes.append(psutil.Process().memory_info().rss)
    name = f"memory after {openings - 10} more openings / before"
    return Figure(name, sizes[-1] / sizes[9], "×", 1.02, f"{sizes[9] / 1e6:.0f} MB")


def _first_findings_seconds(anchor: Path) -> float:
    shutil.rmtree(cache_folder("traces"))
    return seconds([*TRACETUNE, "findings", anchor])


def _action_ratios(label: str, anchor: Path, small: Path, actions: tuple[str, ...], limit: float) -> Iterator[Figure]:
    with open_window() as window, open_window() as reference_window:
        user = _User(window, anchor)
        reference_user = _User(reference_window, small)
        for action in actions:
            ours = partial(user.do, action)
            theirs = partial(reference_user.do, action)
            yield time_ratio(f"{action}, {label}", ours, theirs, ROUNDS, limit)


class _User:
    def __init__(self, window: "MainWindow", anchor: Path) -> None:
        self._window = window
        self._workspace = window.workspace
        self._trace = tracetune.open_trace(anchor)
        self._random = random.Random(1)
        self._actions = {
            "a frame": self._zoom,
            "a range": self._select_range,
            "a call path": self._select_path,
            "the matrix": self._select_range_of_matrix,
        }
        show_trace(window, self._trace)

    def do(self, action: str) -> None:
        """Returns once the window is repainted."""
        self._actions[action]()
        # The findings follow after a pause, and would take a core from whatever is timed next.
        self._workspace.diagnosis.stop()
        self._window.settle(findings=False)

    def _zoom(self) -> None:
        self._workspace.zoomer.zoom_to(self._random_window())

    def _select_range(self) -> None:
        self._workspace.selector.select(Selection(Scope(self._random_window())))

    def _select_path(self) -> None:
        path = self._random.randrange(1, len(self._trace.paths))
        self._workspace.selector.select(Selection(calls=Calls.of_path(self._trace, path)))

    def _select_range_of_matrix(self) -> None:
        if self._window.panes["messages"].isHidden():
            self._window.opener.apply_view(load_view("messages"))
        self._select_range()

    def _random_window(self) -> Window:
        length = self._trace.duration * 0.5 ** self._random.uniform(0, 4)
        start = self._random.uniform(0, self._trace.duration - length)
        return Window(start, start + length)
