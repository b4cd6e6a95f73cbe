"""The client of remote control: one JSON object a line, over a Unix socket. See docs/remote-control.md."""

import hashlib
import json
import os
import socket
import stat
import tempfile
from os import PathLike
from pathlib import Path
from typing import Any

from tracetune.basics.errors import FileError, TracetuneError

_LONGEST_PATH = 100  # of a socket, with room to spare on every system


def socket_path(given: str | PathLike[str] | None = None) -> Path:
    """By default in a folder that only this user can enter."""
    if given := given or os.environ.get("TRACETUNE_SOCKET"):
        return Path(given).expanduser().absolute()
    home = os.environ.get("TRACETUNE_HOME", "")
    path = Path(home, "control", "socket").absolute()
    if not home or len(bytes(path)) > _LONGEST_PATH:
        name = f"socket-{hashlib.sha256(bytes(path)).hexdigest()[:8]}" if home else "socket"
        path = Path(os.environ.get("XDG_RUNTIME_DIR") or tempfile.gettempdir(), f"tracetune-{os.getuid()}", name)
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    status = path.parent.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise FileError(path.parent, "must be a folder that only you can enter")
    return path


def control(
    command: str, *, socket_file: str | PathLike[str] | None = None, timeout: float = 600, **arguments: Any
) -> dict[str, Any]:
    """Steer a window that was started with `--listen`, and return its state once it has done as asked.

    The commands are `open` (traces), `view` (view), `zoom` (window), `select` (metric, callpath, window, locations,
    focus, inclusive, run) and `state`.
    """
    path, request = socket_path(socket_file), {key: value for key, value in arguments.items() if value is not None}
    # The window has another working folder.
    if "traces" in request:
        traces = [request["traces"]] if isinstance(request["traces"], str | PathLike) else request["traces"]
        request["traces"] = [str(Path(each).expanduser().absolute()) for each in traces]
    if "view" in request:
        view = Path(request["view"]).expanduser()
        request["view"] = str(view.absolute() if view.suffix or view.is_file() else view)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(timeout)
        try:
            connection.connect(str(path))
            connection.sendall(json.dumps({"command": command, **request}).encode() + b"\n")
            with connection.makefile("rb") as replies:
                reply: dict[str, Any] = json.loads(replies.readline())
        except (FileNotFoundError, ConnectionRefusedError):
            raise FileError(path, "no window is listening here; start one with `tracetune --listen`") from None
        except (OSError, ValueError) as error:
            raise FileError(path, f"the window did not reply ({error})") from None
    if not reply.get("ok"):
        raise TracetuneError(reply.get("error", "the window refused"))
    return reply
