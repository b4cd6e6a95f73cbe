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
from benchmarks.load import TRACETUNE, first_command, first_seconds, paired, peak_bytes, seconds
from benchmarks.phases import phases
from benchmarks.responsiveness import blocking, longest_block_ms, while_opening
from benchmarks.timing import time_ratio
from benchmarks.windows import open_window, show_trace
from tracetune.analyses.selection.selection import Calls, Scope, Selection, Window
from tracetune.basics.folders import cache_folder
from tracetune.saved_views.files import load_view
from tracetune.saved_views.view import TreeOptions

if TYPE_CHECKING:
    from tracetune.app.gui.window import MainWindow

ROUNDS = 21
_RANKS = 64
_STEPS_FOR_A_MILLION_EVENTS = 64
_WIDE_STEPS = 3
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
        yield from more_events(large, Path(scratch))

        wide = generate(Path(scratch, "wide"), ranks=16_384, steps=_WIDE_STEPS, counters=True)
        narrow = generate(Path(scratch, "narrow"), _RANKS, _WIDE_STEPS * 16_384 // _RANKS, counters=True)
        yield from many_ranks(wide, narrow)
        bushy = generate(Path(scratch, "bushy"), ranks=4, paths=200_000)
        yield from other_shape("200,000 paths", bushy, small)
        deep = generate(Path(scratch, "deep"), ranks=4, depth=10_000)
        yield from other_shape("10,000 deep", deep, small)


def many_events(small: Path, middle: Path, large: Path) -> Iterator[Figure]:
    yield first_command("metrics", large, 1)
    yield first_command("findings", large, 1.8)
    yield from phases(large)
    yield _first_ratio("first findings, 100 M events / 10 M", "findings", large, middle, limit=12)

    open_large = partial(tracetune.open_trace, large)
    open_small = partial(tracetune.open_trace, small)
    yield time_ratio("reopening, 100 M events / 1 M", open_large, open_small, ROUNDS, limit=2)
    yield from _action_ratios("100 M events / 1 M", large, small, _USUAL_ACTIONS, limit=2)
    yield from while_opening("100 M events", large)


def more_events(large: Path, scratch: Path) -> Iterator[Figure]:
    from benchmarks.generate import generate

    huge = generate(scratch / "400", _RANKS, 400 * _STEPS_FOR_A_MILLION_EVENTS, counters=True)
    for command in ("metrics", "findings"):
        yield _first_ratio(f"first {command}, 400 M events / 100 M", command, huge, large, limit=4.5, rounds=1)
        shutil.rmtree(cache_folder("traces"))
        peak = peak_bytes([*TRACETUNE, command, huge], with_mapped_files=False)
        yield Figure("its peak memory, without mapped files", peak / 1e9, " GB", 2)
    shutil.rmtree(huge.parent)


def many_ranks(wide: Path, narrow: Path) -> Iterator[Figure]:
    """The two have the same number of events."""
    yield _first_ratio("first findings, 16,384 ranks / 64", "findings", wide, narrow, limit=3)
    actions = (*_USUAL_ACTIONS, "sorting by a counter", "sorting by a formula")
    yield from _action_ratios("16,384 ranks / 64", wide, narrow, actions, limit=4)
    yield from _action_ratios("16,384 ranks / 64", wide, narrow, ("the matrix",), _FLUID)
    yield from while_opening("16,384 ranks", wide)


def other_shape(label: str, anchor: Path, small: Path) -> Iterator[Figure]:
    yield Figure(f"{label}: first findings", seconds([*TRACETUNE, "findings", anchor]), " s")
    yield from _action_ratios(f"{label} / usual", anchor, small, _USUAL_ACTIONS, _FLUID)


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


def _first_ratio(name: str, command: str, anchor: Path, reference: Path, limit: float, rounds: int = 3) -> Figure:
    return paired(
        name, partial(first_seconds, command, anchor), partial(first_seconds, command, reference), rounds, limit
    )


def _action_ratios(label: str, anchor: Path, small: Path, actions: tuple[str, ...], limit: float) -> Iterator[Figure]:
    with open_window() as window, open_window() as reference_window:
        user = _User(window, anchor)
        reference_user = _User(reference_window, small)
        for action in actions:
            ours = partial(user.do, action)
            theirs = partial(reference_user.do, action)
            yield time_ratio(f"{action}, {label}", ours, theirs, ROUNDS, limit)
        yield blocking(f"longest block in those, {label.partition(' /')[0]}", max(map(user.longest_block_ms, actions)))


class _User:
    def __init__(self, window: "MainWindow", anchor: Path) -> None:
        self._window = window
        self._workspace = window.workspace
        self._trace = tracetune.open_trace(anchor)
        self._random = random.Random(1)
        self._sort_count = 0
        self._actions = {
            "a frame": self._zoom,
            "a range": self._select_range,
            "a call path": self._select_path,
            "the matrix": self._select_range_of_matrix,
            "sorting by a counter": partial(self._sort_by, "PAPI_TOT_INS", "PAPI_TOT_CYC"),
            "sorting by a formula": partial(self._sort_by, "PAPI_TOT_INS / time", "mpi_time / time"),
        }
        show_trace(window, self._trace)

    def do(self, action: str) -> None:
        """Returns once the window is repainted."""
        self._actions[action]()
        # The findings follow after a pause, and would take a core from whatever is timed next.
        self._workspace.diagnosis.stop()
        self._window.settle(findings=False)

    def longest_block_ms(self, action: str) -> float:
        return longest_block_ms(self._window, self._actions[action], is_over=lambda: not self._window.is_busy())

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

    def _sort_by(self, *metrics: str) -> None:
        """The timeline's rows and the system tree both follow the metric, which changes each time."""
        if not self._window.timeline.canvas.options.sort:
            self._window.timeline.canvas.set_options(sort=True)
            self._window.panes["system"].arrange(TreeOptions(sorted_by=-2))
        self._sort_count += 1
        self._workspace.selector.select(Selection(metric=metrics[self._sort_count % len(metrics)]))

    def _random_window(self) -> Window:
        length = self._trace.duration * 0.5 ** self._random.uniform(0, 4)
        start = self._random.uniform(0, self._trace.duration - length)
        return Window(start, start + length)
