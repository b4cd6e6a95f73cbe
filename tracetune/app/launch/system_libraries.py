"""Qt aborts when a system library is missing. This finds out first, and says what to install."""

import ctypes
import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tracetune.basics.errors import TracetuneError

_CORE = ("lib/libQt6Gui.so.6", "lib/libQt6Widgets.so.6")
_PLUGINS = {"xcb": "plugins/platforms/libqxcb.so", "offscreen": "plugins/platforms/libqoffscreen.so"}

# By package manager: the command, what drawing needs, and what a window on X11 needs besides.
PACKAGES = {
    "apt-get": (
        "sudo apt-get install",
        "libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libxkbcommon0 fonts-dejavu-core",
        "libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 "
        "libxcb-render-util0 libxcb-shape0 libxcb-xkb1",
    ),
    "dnf": (
        "sudo dnf install",
        "libglvnd-egl libglvnd-glx glib2 dbus-libs fontconfig libxkbcommon dejavu-sans-fonts",
        "libxkbcommon-x11 xcb-util-cursor xcb-util-image xcb-util-keysyms xcb-util-renderutil xcb-util-wm",
    ),
    "zypper": (
        "sudo zypper install",
        "libglvnd libglib-2_0-0 libgthread-2_0-0 libdbus-1-3 fontconfig libxkbcommon0 dejavu-fonts",
        "libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-render-util0",
    ),
    "pacman": (
        "sudo pacman -S",
        "libglvnd glib2 dbus fontconfig libxkbcommon ttf-dejavu",
        "libxkbcommon-x11 xcb-util-cursor xcb-util-image xcb-util-keysyms xcb-util-renderutil xcb-util-wm",
    ),
}


def install_line(platform: str) -> str:
    command, drawing, window = next(
        (each for tool, each in PACKAGES.items() if shutil.which(tool)), PACKAGES["apt-get"]
    )
    return f"{command} {drawing}" if platform == "offscreen" else f"{command} {drawing} {window}"


def check_libraries(platform: str) -> None:
    spec = importlib.util.find_spec("PySide6")
    if spec is None or spec.origin is None:
        raise TracetuneError("Qt is not installed; install it with: pip install PySide6-Essentials")
    if sys.platform != "linux":
        return
    qt = Path(spec.origin).parent / "Qt"
    # A distribution's own PySide6 has no such folder, and its package manager has seen to the libraries.
    for library in filter(
        Path.is_file, (qt / name for name in (*_CORE, _PLUGINS.get(platform, _PLUGINS["offscreen"])))
    ):
        try:
            ctypes.CDLL(str(library))
        except OSError as error:
            missing = ", ".join(_not_found(library)) or str(error)
            raise TracetuneError(
                f"Qt needs system libraries that are missing ({missing}). Install them with: {install_line(platform)}"
            ) from None


def _not_found(library: Path) -> list[str]:
    if not shutil.which("ldd"):
        return []
    listing = subprocess.run(["ldd", library], capture_output=True, text=True, check=False).stdout
    return list(dict.fromkeys(re.findall(r"(\S+) => not found", listing)))
