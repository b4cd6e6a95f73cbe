"""Qt aborts when a system library is missing. This finds out first, and says what to install."""

import ctypes
import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tracetune.basics.errors import TracetuneError

_CORE_LIBRARIES = ("lib/libQt6Gui.so.6", "lib/libQt6Widgets.so.6")
_PLATFORM_PLUGINS = {"xcb": "plugins/platforms/libqxcb.so", "offscreen": "plugins/platforms/libqoffscreen.so"}


class Packages(NamedTuple):
    install_command: str
    for_drawing: str
    for_x11: str  # what a window on X11 needs besides


PACKAGES = {  # by package manager
    "apt-get": Packages(
        "sudo apt-get install",
        "libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libxkbcommon0 fonts-dejavu-core",
        "libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 "
        "libxcb-render-util0 libxcb-shape0 libxcb-xkb1",
    ),
    "dnf": Packages(
        "sudo dnf install",
        "libglvnd-egl libglvnd-glx glib2 dbus-libs fontconfig libxkbcommon dejavu-sans-fonts",
        "libxkbcommon-x11 xcb-util-cursor xcb-util-image xcb-util-keysyms xcb-util-renderutil xcb-util-wm",
    ),
    "zypper": Packages(
        "sudo zypper install",
        "libglvnd libglib-2_0-0 libgthread-2_0-0 libdbus-1-3 fontconfig libxkbcommon0 dejavu-fonts",
        "libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-render-util0",
    ),
    "pacman": Packages(
        "sudo pacman -S",
        "libglvnd glib2 dbus fontconfig libxkbcommon ttf-dejavu",
        "libxkbcommon-x11 xcb-util-cursor xcb-util-image xcb-util-keysyms xcb-util-renderutil xcb-util-wm",
    ),
}


def install_line(platform: str) -> str:
    """The command that installs what this Qt platform needs, for this machine's package manager."""
    manager = next((manager for manager in PACKAGES if shutil.which(manager)), "apt-get")
    packages = PACKAGES[manager]
    line = f"{packages.install_command} {packages.for_drawing}"
    return line if platform == "offscreen" else f"{line} {packages.for_x11}"


def check_libraries(platform: str) -> None:
    """Loads Qt's own libraries, and raises an error that says what to install if one of them does not load."""
    spec = importlib.util.find_spec("PySide6")
    if spec is None or spec.origin is None:
        raise TracetuneError("Qt is not installed; install it with: pip install PySide6-Essentials")
    if sys.platform != "linux":
        return
    qt_folder = Path(spec.origin).parent / "Qt"
    plugin = _PLATFORM_PLUGINS.get(platform, _PLATFORM_PLUGINS["offscreen"])
    for name in (*_CORE_LIBRARIES, plugin):
        library = qt_folder / name
        if not library.is_file():
            continue  # a distribution's own PySide6 has no such folder, and came with the libraries that it needs
        try:
            ctypes.CDLL(str(library))
        except OSError as error:
            missing = ", ".join(_missing_dependencies(library)) or str(error)
            raise TracetuneError(
                f"Qt needs system libraries that are missing ({missing}). Install them with: {install_line(platform)}"
            ) from None


def _missing_dependencies(library: Path) -> list[str]:
    if not shutil.which("ldd"):
        return []
    listing = subprocess.run(["ldd", library], capture_output=True, text=True, check=False).stdout
    missing = re.findall(r"(\S+) => not found", listing)
    return list(dict.fromkeys(missing))
