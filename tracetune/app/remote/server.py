"""The window's side of remote control. Requests are answered in turn, each when its work is done."""

import json
import socket
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from PySide6.QtCore import QObject, QTimer
from PySide6.QtNetwork import QLocalServer, QLocalSocket
from shiboken6 import isValid

from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.formulas.syntax import with_definitions
from tracetune.analyses.selection.scopes import locations_of
from tracetune.analyses.selection.selection import Calls, Scope, Selection
from tracetune.analyses.selection.windows import window_of
from tracetune.analyses.sheets.reports import run_names
from tracetune.app.gui.window import MainWindow
from tracetune.basics.errors import FileError, TracetuneError, UsageError, unknown_name
from tracetune.basics.toml_files import from_plain
from tracetune.saved_views.binding import described
from tracetune.saved_views.files import load_view
from tracetune.views.state.workspace import State

PROTOCOL = 1
_LONGEST_REQUEST = 1 << 20
_POLL_MS = 15


@dataclass(frozen=True)
class Request:
    command: Literal["open", "view", "zoom", "select", "state"]
    traces: tuple[str, ...] = ()
    view: str = ""
    run: str = ""
    metric: str = "time"
    callpath: str = ""
    inclusive: bool = False
    window: str | tuple[float, ...] = ""
    locations: str = ""
    focus: str = ""


class Remote(QObject):
    def __init__(self, window: MainWindow, path: Path) -> None:
        super().__init__(window)
        self._window, self._workspace = window, window.workspace
        self._waiting: deque[tuple[QLocalSocket, bytes]] = deque()
        self._current: QLocalSocket | None = None
        self._errors: list[str] = []
        self._server = QLocalServer(self)
        self._server.setSocketOptions(QLocalServer.SocketOption.UserAccessOption)
        _clear_stale(path)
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
        if isinstance(client := self.sender(), QLocalSocket):
            while client.canReadLine():
                if line := bytes(client.readLine().data()).strip():
                    self._waiting.append((client, line))
            if client.bytesAvailable() > _LONGEST_REQUEST:
                client.abort()
            self._timer.start()

    def _serve(self) -> None:
        if self._window.is_busy():
            return
        if self._current is not None:
            reply = {"ok": False, "error": "; ".join(self._errors)} if self._errors else {"ok": True, **self._state()}
            if isValid(self._current):
                self._current.write(json.dumps(reply).encode() + b"\n")
                self._current.flush()
            self._current = None
        if not self._waiting:
            self._timer.stop()
            return
        self._current, line = self._waiting.popleft()
        self._errors.clear()
        try:
            request = _parsed(line)
            actions: dict[str, Callable[[Request], None]] = {
                "open": self._open,
                "view": self._view,
                "zoom": self._zoom,
                "select": self._select,
            }
            actions.get(request.command, lambda _: None)(request)
        except TracetuneError as error:
            self._errors.append(str(error))

    def _open(self, request: Request) -> None:
        if not request.traces:
            raise UsageError("open needs traces")
        self._window.open_paths(map(Path, request.traces))

    def _view(self, request: Request) -> None:
        self._window.open_view(load_view(request.view))

    def _zoom(self, request: Request) -> None:
        self._workspace.zoom_to(window_of(self._shown().run.trace, _range(request.window) or "whole"))

    def _select(self, request: Request) -> None:
        """It replaces the whole selection, and only if all of it is valid."""
        run, runs = self._shown().run, self._workspace.runs
        if request.run:
            known = dict(zip(run_names([each.trace for each in runs]), runs, strict=True))
            if request.run not in known:
                raise unknown_name("run", request.run, known)
            run = known[request.run]
        trace, window = run.trace, _range(request.window)
        locations, focus = (locations_of(trace, text) if text else None for text in (request.locations, request.focus))
        metric = find_metric(trace, with_definitions(request.metric, self._workspace.view.formulas))
        if metric.unavailable:
            raise FileError(trace.source, f"{metric.label}: {metric.unavailable}")
        selection = Selection(
            Scope(window_of(trace, window) if window else None, locations),
            metric.key,
            Calls.parse(trace, request.callpath, request.inclusive) if request.callpath else None,
            focus,
        )
        self._workspace.show_run(run)
        self._workspace.select(selection, reveal=True, zoom=selection.scope.window)

    def _shown(self) -> State:
        if self._workspace.state is None:
            raise TracetuneError("no trace is open")
        return self._workspace.state

    def _state(self) -> dict[str, Any]:
        workspace, state = self._workspace, self._workspace.state
        reply: dict[str, Any] = {
            "protocol": PROTOCOL,
            "runs": [str(run.trace.source) for run in workspace.runs],
            "trace": None,
        }
        if state is None:
            return reply
        trace, window, mark = state.run.trace, state.selection.scope.window, state.mark
        chosen = described(trace, workspace.view, state.selection, None)
        return reply | {
            "trace": str(trace.source),
            "panes": self._window.docks.shown(),
            "zoom_s": [trace.seconds(state.zoom.start), trace.seconds(state.zoom.end)],
            "window_s": window and [trace.seconds(window.start), trace.seconds(window.end)],
            "metric": chosen.metric,
            "callpath": None if chosen.callpath is None else "/".join(chosen.callpath),
            "locations": chosen.locations or None,
            "focus": chosen.focus or None,
            "mark": mark
            and {
                "start_s": trace.seconds(mark.call.start),
                "end_s": trace.seconds(mark.call.end),
                "process": int(trace.locations.process[mark.location]),
                "thread": int(trace.locations.thread[mark.location]),
                "callpath": "/".join(trace.path_names(mark.path)),
            },
            "notes": list(self._window.view_notes),
        }


def _parsed(line: bytes) -> Request:
    try:
        data = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"a request is one JSON object on a line: {error}") from None
    if not isinstance(data, dict):
        raise UsageError("a request is one JSON object on a line")
    return from_plain(Request, {key: value for key, value in data.items() if value is not None})


def _range(window: str | tuple[float, ...]) -> str:
    return window if isinstance(window, str) else ":".join(map(repr, window))


def _clear_stale(path: Path) -> None:
    """A window that was killed leaves its socket behind."""
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == 0:
                raise FileError(path, "another window is listening here; give this one its own with --socket")
        path.unlink()
    elif path.exists():
        raise FileError(path, "is in the way, and is no socket")
