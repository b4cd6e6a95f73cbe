"""Generated traces of production size: many events, many ranks, many call paths, deep recursion."""

import gc
import random
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

import tracetune
from benchmarks.figures import Figure
from benchmarks.load import TRACETUNE, first_command, seconds
from tracetune.analyses.selection.selection import Calls, Scope, Selection, Window
from tracetune.app.launch.application import start_qt
from tracetune.basics.folders import cache_folder
from tracetune.saved_views.files import load_view

_RANKS, _STEPS_A_MILLION = 64, 64
_MANY_RANKS, _MANY_PATHS, _DEPTH = 16_384, 200_000, 10_000
_ROUNDS = 21
_FLUID = 10  # times what the same takes on a million events of 64 ranks


def run() -> Iterator[Figure]:
    from benchmarks.generate import generate

    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with tempfile.TemporaryDirectory() as scratch:
        small, middle, large = (
            generate(Path(scratch, str(size)), _RANKS, size * _STEPS_A_MILLION, True) for size in (1, 10, 100)
        )
        yield from leaks(small)  # first, since what the others leave in memory would hide a leak
        yield from many_events(small, middle, large)
        shapes = {
            "16,384 ranks": generate(Path(scratch, "wide"), _MANY_RANKS, 3, True),
            "200,000 paths": generate(Path(scratch, "bushy"), 4, paths=_MANY_PATHS),
            "10,000 deep": generate(Path(scratch, "deep"), 4, depth=_DEPTH),
        }
        yield from other_shapes(small, shapes)


def many_events(small: Path, middle: Path, large: Path) -> Iterator[Figure]:
    yield first_command("metrics", large, 2)
    yield first_command("findings", large, 6)
    firsts = []
    for anchor in (middle, large):
        shutil.rmtree(cache_folder("traces"))
        firsts.append(seconds([*TRACETUNE, "findings", anchor]))
    yield Figure(
        "first findings, 100 M events / 10 M", firsts[1] / firsts[0], "×", 12, f"{firsts[1]:.1f} s / {firsts[0]:.1f} s"
    )
    shutil.rmtree(cache_folder("traces"))
    yield Figure(
        "their peak memory, without mapped files", _private_peak([*TRACETUNE, "findings", large]) / 1e9, " GB", 2
    )
    yield _against(
        "reopening, 100 M events / 1 M",
        2,
        *(lambda anchor=anchor: tracetune.open_trace(anchor) for anchor in (large, small)),
    )
    with _showing(large) as ours, _showing(small) as theirs:
        for name in ("a frame", "a range", "a call path"):
            yield _against(f"{name}, 100 M events / 1 M", 2, ours[name], theirs[name])


def other_shapes(small: Path, shapes: dict[str, Path]) -> Iterator[Figure]:
    for label, anchor in shapes.items():
        yield Figure(f"{label}: first findings", seconds([*TRACETUNE, "findings", anchor]), " s")
        with _showing(anchor) as ours, _showing(small) as theirs:
            actions = ["a frame", "a range", "a call path"]
            if "ranks" in label:
                actions.append("the matrix")
            for name in actions:
                yield _against(f"{label}: {name} / usual", _FLUID, ours[name], theirs[name])


def leaks(small: Path) -> Iterator[Figure]:
    from tracetune.views.state.run import Run

    with _window() as window:
        sizes = []
        for _ in range(60):
            window.add_run(Run(tracetune.open_trace(small)))
            window.settle()
            window.workspace.close_run(window.workspace.runs[0])
            window.settle()
            gc.collect()
            sizes.append(psutil.Process().memory_info().rss)
    yield Figure(
        "memory after fifty more openings / before", sizes[-1] / sizes[9], "×", 1.02, f"{sizes[9] / 1e6:.0f} MB"
    )


@contextmanager
def _window() -> Iterator:
    start_qt(offscreen=True)
    from tracetune.app.gui.window import MainWindow

    window = MainWindow()
    window.resize(1920, 1080)
    window.show()
    yield window
    window.close()


@contextmanager
def _showing(anchor: Path) -> Iterator[dict[str, Callable[[], None]]]:
    """What a user does, each from the choice to the repainted window."""
    from tracetune.views.state.run import Run

    trace, chance = tracetune.open_trace(anchor), random.Random(1)

    def somewhere() -> Window:
        length = trace.duration * 0.5 ** chance.uniform(0, 4)
        return Window(start := chance.uniform(0, trace.duration - length), start + length)

    def settled(action: Callable[[], object]) -> Callable[[], None]:
        """The findings follow after a pause, and would take a core from whatever is timed next."""
        return lambda: (action(), window.diagnosis.stop(), window.settle(findings=False))[-1]

    def matrix() -> None:
        if window.panes["messages"].isHidden():
            window.apply_view(load_view("messages"))
        workspace.select(Selection(Scope(somewhere())))

    with _window() as window:
        workspace = window.workspace
        window.add_run(Run(trace))
        window.settle()
        yield {
            "a frame": settled(lambda: workspace.zoom_to(somewhere())),
            "a range": settled(lambda: workspace.select(Selection(Scope(somewhere())))),
            "a call path": settled(
                lambda: workspace.select(Selection(calls=Calls.of_path(trace, chance.randrange(1, len(trace.paths)))))
            ),
            "the matrix": settled(matrix),
        }


def _against(name: str, limit: float, *actions: Callable[[], object]) -> Figure:
    def timed(action: Callable[[], object]) -> float:
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    ours, theirs = map(
        statistics.median, zip(*([timed(each) for each in actions] for _ in range(_ROUNDS)), strict=True)
    )
    return Figure(name, ours / theirs, "×", limit, f"{ours * 1e3:.0f} ms / {theirs * 1e3:.0f} ms")


def _private_peak(command: list) -> int:
    process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            sizes = [each.memory_info() for each in (process, *process.children(recursive=True))]
            peak = max(peak, sum(each.rss - each.shared for each in sizes))
        time.sleep(0.01)
    return peak
