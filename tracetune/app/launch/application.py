"""Starts Qt, or says why it cannot start."""

import os
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tracetune.app import terminal
from tracetune.app.launch.system_libraries import check_libraries, install_line
from tracetune.basics.errors import TracetuneError

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

    from tracetune.saved_views.view import View

_HEADLESS_PLATFORMS = ("offscreen", "minimal")


def has_display() -> bool:
    if platform := os.environ.get("QT_QPA_PLATFORM"):
        if platform.startswith(_HEADLESS_PLATFORMS):
            return False
        if not platform.startswith(("xcb", "wayland")):
            return True
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def start_qt(offscreen: bool) -> "QApplication":
    """The running application, or a new one."""
    platform = (
        "offscreen"
        if offscreen
        else os.environ.get("QT_QPA_PLATFORM") or ("wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb")
    )
    check_libraries(platform)
    from PySide6.QtCore import QtMsgType, qInstallMessageHandler
    from PySide6.QtGui import QFontDatabase
    from PySide6.QtWidgets import QApplication

    if isinstance(running := QApplication.instance(), QApplication):
        return running

    def exit_instead_of_aborting(kind: QtMsgType, _context: object, _message: str) -> None:
        if kind == QtMsgType.QtFatalMsg:
            display = os.environ.get("WAYLAND_DISPLAY") or os.environ.get("DISPLAY")
            terminal.warn(
                f"Qt cannot open a window on the display '{display}'. If it is running and reachable "
                f"(ssh -X), libraries are missing: {install_line(platform)}",
                level="error",
            )
            sys.stderr.flush()
            os._exit(1)

    qInstallMessageHandler(exit_instead_of_aborting)
    application = QApplication(["tracetune", *(["-platform", "offscreen"] if offscreen else [])])
    qInstallMessageHandler(_quietly if offscreen else None)
    application.setApplicationName("tracetune")
    if not QFontDatabase.families():
        terminal.warn(f"no font is installed, so text will be missing. Install one with: {install_line('offscreen')}")
    return application


def _quietly(_kind: object, _context: object, message: str) -> None:
    """The offscreen platform remarks on each window hint that it cannot pass on."""
    if not message.startswith("This plugin does not support"):
        print(message, file=sys.stderr)


def run_window(
    paths: Sequence[Path],
    columns: str | None = None,
    align_clocks: bool = False,
    view: "View | None" = None,
    socket: Path | None = None,
) -> None:
    """With `socket`, the window listens there for remote control."""
    # A test harness may ask for a window that nobody sees; only the lack of any platform is an error.
    if not has_display() and not os.environ.get("QT_QPA_PLATFORM", "").startswith(_HEADLESS_PLATFORMS):
        for path in paths:
            terminal.load(path, Namespace(columns=columns, align_clocks=False), analyse=False)
        raise TracetuneError(
            "there is no display to open a window on. Log in with ssh -X, or use "
            "`tracetune metrics`, `profile` or `snapshot`; `tracetune --help` lists them"
        )
    application = start_qt(offscreen=False)
    from PySide6.QtCore import Qt

    from tracetune.app.gui.settings import Settings
    from tracetune.app.gui.window import MainWindow
    from tracetune.views.style.theme import DARK, LIGHT, apply_theme

    settings = Settings()
    desktop = "dark" if application.styleHints().colorScheme() == Qt.ColorScheme.Dark else "light"
    apply_theme(DARK if (settings.text("theme") or desktop) == "dark" else LIGHT)
    window = MainWindow(settings)

    def report(kind: type[BaseException], error: BaseException, traceback: object) -> None:
        sys.__excepthook__(kind, error, error.__traceback__)
        window.banner.show_error(f"Something went wrong, and the views may be out of date ({kind.__name__}: {error})")

    sys.excepthook = report
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for Qt's loop to end
    if socket:
        from tracetune.app.remote.server import Remote

        application.aboutToQuit.connect(Remote(window, socket).close)
        print(f"tracetune: listening on {socket}", file=sys.stderr, flush=True)
    window.show()
    window.open_paths(paths, columns, align_clocks or bool(view and view.align_clocks))
    if view:
        window.open_view(replace(view, runs=(), shown_run=0) if paths else view)
    application.exec()
