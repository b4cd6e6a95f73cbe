"""The real window, off screen. Qt is imported only when one is opened."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from tracetune.app.launch.application import start_qt
from tracetune.traces.trace import Trace

if TYPE_CHECKING:
    from tracetune.app.gui.window import MainWindow


@contextmanager
def open_window(width: int = 1920, height: int = 1080) -> Iterator["MainWindow"]:
    start_qt(offscreen=True)
    from tracetune.app.gui.window import MainWindow
    from tracetune.views.style.theme import LIGHT, apply_theme

    apply_theme(LIGHT)
    window = MainWindow()
    window.resize(width, height)
    window.show()
    gc.freeze()  # as the application does
    yield window
    window.close()
    gc.unfreeze()


def show_trace(window: "MainWindow", trace: Trace) -> None:
    from tracetune.views.state.run import Run

    window.opener.add_run(Run(trace))
    window.settle()
