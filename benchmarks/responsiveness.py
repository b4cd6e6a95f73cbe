"""The longest time for which the window cannot react: while it opens a trace, and in the usual actions."""

import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.figures import Figure
from benchmarks.windows import open_window
from tracetune.basics.folders import cache_folder

if TYPE_CHECKING:
    from tracetune.app.gui.window import MainWindow

_LIMIT_MS = 100


def blocking(name: str, milliseconds: float) -> Figure:
    return Figure(name, milliseconds, " ms", _LIMIT_MS)


def longest_block_ms(window: "MainWindow", start: Callable[[], None], is_over: Callable[[], bool]) -> float:
    """Runs Qt's events as its own loop would, and returns the longest that one round took."""
    from PySide6.QtWidgets import QApplication

    began = time.perf_counter()
    start()
    longest = time.perf_counter() - began
    while True:
        was_over = is_over()
        began = time.perf_counter()
        time.sleep(0.001)  # a thread that holds the GIL blocks the window too
        QApplication.processEvents()
        longest = max(longest, time.perf_counter() - began)
        if was_over and is_over():
            return longest * 1e3


def while_opening(label: str, anchor: Path) -> Iterator[Figure]:
    shutil.rmtree(cache_folder("traces"))
    with open_window() as window:
        window.settle()
        has_run = []
        window.loader.opened.disconnect()
        window.loader.opened.connect(has_run.append)
        converting = longest_block_ms(window, lambda: window.opener.open_paths([anchor]), lambda: bool(has_run))
        yield blocking(f"longest block while converting, {label}", converting)
        showing = longest_block_ms(window, lambda: window.opener.add_run(has_run[0]), lambda: not window.is_busy())
        yield blocking(f"longest block in first showing, {label}", showing)
