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
    """Return the socket's path. Unless the user names one, it is in a folder that nobody else can enter."""
    given = given or os.environ.get("TRACETUNE_SOCKET")
    if given:
        return Path(given).expanduser().absolute()
    path = _default_socket_path()
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    # Another user may have made the folder, or a link in its place, before we did.
    status = path.parent.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise FileError(path.parent, "must be a folder that only you can enter")
    return path


def _default_socket_path() -> Path:
    name = "socket"
    if home := os.environ.get("TRACETUNE_HOME"):
        in_home = Path(home, "control", "socket").absolute()
        if len(bytes(in_home)) <= _LONGEST_PATH:
            return in_home
        # The hash still gives each home a socket of its own.
        name = f"socket-{hashlib.sha256(bytes(in_home)).hexdigest()[:8]}"
    runtime_folder = os.environ.get("XDG_RUNTIME_DIR") or tempfile.gettempdir()
    return Path(runtime_folder, f"tracetune-{os.getuid()}", name)


def control(
    command: str, *, socket_file: str | PathLike[str] | None = None, timeout: float = 600, **arguments: Any
) -> dict[str, Any]:
    """Steer a window that was started with `--listen`, and return its state once it has done as asked.

    The commands are `open` (traces), `view` (view), `zoom` (window), `select` (metric, callpath, window, locations,
    focus, inclusive, run) and `state`.
    """
    path = socket_path(socket_file)
    request = _request(command, arguments)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(timeout)
        try:
            connection.connect(str(path))
            connection.sendall(json.dumps(request).encode() + b"\n")
            with connection.makefile("rb") as replies:
                reply: dict[str, Any] = json.loads(replies.readline())
        except (FileNotFoundError, ConnectionRefusedError):
            raise FileError(path, "no window is listening here; start one with `tracetune --listen`") from None
        except (OSError, ValueError) as error:
            raise FileError(path, f"the window did not reply ({error})") from None
    if not reply.get("ok"):
        raise TracetuneError(reply.get("error", "the window refused"))
    return reply


def _request(command: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the request with absolute paths, since the window has another working folder."""
    request: dict[str, Any] = {"command": command}
    request |= {key: value for key, value in arguments.items() if value is not None}
    if "traces" in request:
        traces = arguments["traces"]
        if isinstance(traces, str | PathLike):
            traces = [traces]
        request["traces"] = [str(Path(trace).expanduser().absolute()) for trace in traces]
    if "view" in request:
        view = Path(arguments["view"]).expanduser()
        is_file = view.suffix or view.is_file()  # and otherwise the name of a ready view
        request["view"] = str(view.absolute() if is_file else view)
    return request
