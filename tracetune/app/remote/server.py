"""The window's side of the socket. Requests are answered in turn, each once the window has done all that it asks."""

import json
import socket
from collections import deque
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer
from PySide6.QtNetwork import QLocalServer, QLocalSocket
from shiboken6 import isValid

from tracetune.app.gui.window import MainWindow
from tracetune.app.remote.commands import Commands, parse_request
from tracetune.basics.errors import FileError, TracetuneError

_LONGEST_REQUEST = 1 << 20
_POLL_MS = 15


class Remote(QObject):
    def __init__(self, window: MainWindow, path: Path) -> None:
        super().__init__(window)
        self._is_busy = window.is_busy
        self._commands = window.workspace.create(Commands, window.opener, window.docks)
        self._waiting: deque[tuple[QLocalSocket, bytes]] = deque()
        self._current_client: QLocalSocket | None = None  # whose request is under way
        self._errors: list[str] = []  # of that request

        self._server = QLocalServer(self)
        self._server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
        _remove_stale_socket(path)
        if not self._server.listen(str(path)):
            raise FileError(path, f"cannot listen here: {self._server.errorString()}")
        self._server.newConnection.connect(self._accept)

        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._serve)
        window.loader.failed.connect(self._errors.append)
        window.loader.columns_needed.connect(lambda question: self._errors.append(str(question)))

    def close(self) -> None:
        self._timer.stop()
        self._server.close()

    def _accept(self) -> None:
        while client := self._server.nextPendingConnection():
            client.readyRead.connect(self._read)
            client.disconnected.connect(client.deleteLater)

    def _read(self) -> None:
        client = self.sender()
        if not isinstance(client, QLocalSocket):
            return
        while client.canReadLine():
            line = bytes(client.readLine().data()).strip()
            if line:
                self._waiting.append((client, line))
        if client.bytesAvailable() > _LONGEST_REQUEST:
            client.abort()
        self._timer.start()

    def _serve(self) -> None:
        """Once the window is idle, answer the request that is under way, and start the next."""
        if self._is_busy():
            return
        if self._current_client is not None:
            self._reply_to(self._current_client)
            self._current_client = None
        if not self._waiting:
            self._timer.stop()
            return
        self._current_client, line = self._waiting.popleft()
        self._errors.clear()
        try:
            self._commands.execute(parse_request(line))
        except TracetuneError as error:
            self._errors.append(str(error))

    def _reply_to(self, client: QLocalSocket) -> None:
        reply: dict[str, Any]
        if self._errors:
            reply = {"ok": False, "error": "; ".join(self._errors)}
        else:
            reply = {"ok": True, **self._commands.describe_window()}
        if isValid(client):  # it may have hung up, and been deleted
            client.write(json.dumps(reply).encode() + b"\n")
            client.flush()


def _remove_stale_socket(path: Path) -> None:
    """A window that was killed leaves its socket behind."""
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == 0:
                raise FileError(path, "another window is listening here; give this one its own with --socket")
        path.unlink()
    elif path.exists():
        raise FileError(path, "is in the way, and is no socket")
