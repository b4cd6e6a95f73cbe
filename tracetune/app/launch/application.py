"""Starts Qt and opens the main window, or says why that is not possible.

Qt is imported inside the functions, so that its system libraries can be checked first.
"""

import gc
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

    from tracetune.app.gui.window import MainWindow
    from tracetune.saved_views.view import View

_HEADLESS_PLATFORMS = ("offscreen", "minimal")


def has_display() -> bool:
    """Whether a window would be seen by anyone."""
    platform = os.environ.get("QT_QPA_PLATFORM", "")
    if platform.startswith(_HEADLESS_PLATFORMS):
        return False
    if platform and not platform.startswith(("xcb", "wayland")):
        return True  # a platform such as vnc needs no display variable
    return sys.platform != "linux" or bool(_display_name())


def start_qt(offscreen: bool) -> "QApplication":
    """Returns the running application, or starts one."""
    platform = "offscreen" if offscreen else _desktop_platform()
    check_libraries(platform)
    from PySide6.QtCore import QtMsgType, qInstallMessageHandler
    from PySide6.QtGui import QFontDatabase
    from PySide6.QtWidgets import QApplication

    running = QApplication.instance()
    if isinstance(running, QApplication):
        return running

    def exit_instead_of_aborting(kind: QtMsgType, _context: object, _message: str) -> None:
        if kind == QtMsgType.QtFatalMsg:
            terminal.warn(
                f"Qt cannot open a window on the display '{_display_name()}'. If it is running and reachable "
                f"(ssh -X), libraries are missing: {install_line(platform)}",
                level="error",
            )
            sys.stderr.flush()
            os._exit(1)

    arguments = ["tracetune"]
    if offscreen:
        arguments += ["-platform", "offscreen"]
    qInstallMessageHandler(exit_instead_of_aborting)
    application = QApplication(arguments)
    qInstallMessageHandler(_print_unless_about_hints if offscreen else None)
    application.setApplicationName("tracetune")
    if not QFontDatabase.families():
        terminal.warn(f"no font is installed, so text will be missing. Install one with: {install_line('offscreen')}")
    return application


def run_window(
    paths: Sequence[Path],
    columns: str | None = None,
    align_clocks: bool = False,
    view: "View | None" = None,
    socket: Path | None = None,
) -> None:
    """Shows the traces in the main window until it is closed. With `socket`, it listens there for remote control."""
    _require_platform(paths, columns)
    application = start_qt(offscreen=False)
    window = _themed_window(application)
    _show_uncaught_errors_in(window)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for Qt's loop to end
    if socket:
        from tracetune.app.remote.server import Remote

        application.aboutToQuit.connect(Remote(window, socket).close)
        print(f"tracetune: listening on {socket}", file=sys.stderr, flush=True)

    window.show()
    gc.freeze()  # a full collection of all that was imported would stall the window for over 100 ms
    if view and view.align_clocks:
        align_clocks = True
    window.opener.open_paths(paths, columns, align_clocks)
    if view:
        # Traces that were named on the command line replace those that the view names.
        window.opener.open_view(replace(view, runs=(), shown_run=0) if paths else view)
    application.exec()


def _display_name() -> str | None:
    return os.environ.get("WAYLAND_DISPLAY") or os.environ.get("DISPLAY")


def _desktop_platform() -> str:
    if platform := os.environ.get("QT_QPA_PLATFORM"):
        return platform
    return "wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb"


def _print_unless_about_hints(_kind: object, _context: object, message: str) -> None:
    """Prints Qt's messages, except the offscreen platform's remark on each window hint that it cannot pass on."""
    if not message.startswith("This plugin does not support"):
        print(message, file=sys.stderr)


def _require_platform(paths: Sequence[Path], columns: str | None) -> None:
    """Raises if there is no display, unless a test harness has asked for a window that nobody sees."""
    if has_display() or os.environ.get("QT_QPA_PLATFORM", "").startswith(_HEADLESS_PLATFORMS):
        return
    for path in paths:  # if a trace cannot be read, that is the more useful error
        terminal.load(path, Namespace(columns=columns, align_clocks=False), analyse=False)
    raise TracetuneError(
        "there is no display to open a window on. Log in with ssh -X, or use "
        "`tracetune metrics`, `profile` or `snapshot`; `tracetune --help` lists them"
    )


def _themed_window(application: "QApplication") -> "MainWindow":
    """A main window in the theme that the user chose last, or else in that of the desktop."""
    from PySide6.QtCore import Qt

    from tracetune.app.gui.settings import Settings
    from tracetune.app.gui.window import MainWindow
    from tracetune.views.style.theme import DARK, LIGHT, apply_theme

    settings = Settings()
    if chosen_theme := settings.text("theme"):
        is_dark = chosen_theme == "dark"
    else:
        is_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
    apply_theme(DARK if is_dark else LIGHT)
    return MainWindow(settings)


def _show_uncaught_errors_in(window: "MainWindow") -> None:
    def report(kind: type[BaseException], error: BaseException, traceback: object) -> None:
        sys.__excepthook__(kind, error, error.__traceback__)
        window.banner.show_error(f"Something went wrong, and the views may be out of date ({kind.__name__}: {error})")

    sys.excepthook = report
