"""What the requests of remote control do, and what the replies say."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tracetune.analyses.catalogue.metrics import find_metric
from tracetune.analyses.formulas.rewriting import with_definitions
from tracetune.analyses.selection.scopes import locations_of
from tracetune.analyses.selection.selection import Calls, Scope, Selection, Window
from tracetune.analyses.selection.windows import window_of
from tracetune.analyses.sheets.reports import run_names
from tracetune.app.gui.layout import Layout
from tracetune.app.gui.opener import Opener
from tracetune.basics.errors import FileError, TracetuneError, UsageError, unknown_name
from tracetune.basics.toml_files import from_plain
from tracetune.saved_views.binding import selection_as_text
from tracetune.saved_views.files import load_view
from tracetune.traces.trace import Trace
from tracetune.views.state.current_view import CurrentView
from tracetune.views.state.history import History
from tracetune.views.state.open_runs import OpenRuns
from tracetune.views.state.run import Run
from tracetune.views.state.selector import Selector
from tracetune.views.state.state import Mark
from tracetune.views.state.zoomer import Zoomer

PROTOCOL = 1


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

    @property
    def window_text(self) -> str:
        """The window as the command line takes it. A request may also give a pair of seconds."""
        if isinstance(self.window, str):
            return self.window
        return ":".join(repr(seconds) for seconds in self.window)


def parse_request(line: bytes) -> Request:
    try:
        data = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"a request is one JSON object on a line: {error}") from None
    if not isinstance(data, dict):
        raise UsageError("a request is one JSON object on a line")
    return from_plain(Request, {key: value for key, value in data.items() if value is not None})


class Commands:
    def __init__(
        self,
        history: History,
        runs: OpenRuns,
        current_view: CurrentView,
        selector: Selector,
        zoomer: Zoomer,
        opener: Opener,
        layout: Layout,
    ) -> None:
        self._history = history
        self._runs = runs
        self._current_view = current_view
        self._selector = selector
        self._zoomer = zoomer
        self._opener = opener
        self._layout = layout

    def execute(self, request: Request) -> None:
        """Start what a request asks for. The window may go on with it in the background."""
        match request.command:
            case "open":
                if not request.traces:
                    raise UsageError("open needs traces")
                self._opener.open_paths(map(Path, request.traces))
            case "view":
                self._opener.open_view(load_view(request.view))
            case "zoom":
                self._zoomer.zoom_to(window_of(self._shown_run().trace, request.window_text or "whole"))
            case "select":
                self._select(request)
            case "state":
                pass  # every reply describes the window

    def describe_window(self) -> dict[str, Any]:
        sources = [str(trace.source) for trace in self._runs.traces]
        reply: dict[str, Any] = {"protocol": PROTOCOL, "runs": sources, "trace": None}
        state = self._history.state
        if state is None:
            return reply
        trace = state.run.trace
        window = state.selection.scope.window
        selection = selection_as_text(trace, self._current_view.view, state.selection)
        return reply | {
            "trace": str(trace.source),
            "panes": self._layout.shown(),
            "zoom_s": _seconds(trace, state.zoom),
            "window_s": _seconds(trace, window) if window else None,
            "metric": selection.metric,
            "callpath": None if selection.callpath is None else "/".join(selection.callpath),
            "locations": selection.locations or None,
            "focus": selection.focus or None,
            "mark": _describe_mark(trace, state.mark) if state.mark else None,
            "notes": list(self._opener.notes),
        }

    def _select(self, request: Request) -> None:
        """Replace the whole selection. If any part of the request is wrong, nothing changes."""
        run = self._shown_run()
        if request.run:
            run = self._run_named(request.run)
        trace = run.trace
        locations = locations_of(trace, request.locations) if request.locations else None
        focus = locations_of(trace, request.focus) if request.focus else None
        metric = find_metric(trace, with_definitions(request.metric, self._current_view.view.formulas))
        if metric.unavailable:
            raise FileError(trace.source, f"{metric.label}: {metric.unavailable}")
        window = window_of(trace, request.window_text) if request.window_text else None
        calls = Calls.parse(trace, request.callpath, request.inclusive) if request.callpath else None

        self._runs.show(run)
        self._selector.select(Selection(Scope(window, locations), metric.key, calls, focus), reveal=True, zoom=window)

    def _shown_run(self) -> Run:
        if self._history.state is None:
            raise TracetuneError("no trace is open")
        return self._history.state.run

    def _run_named(self, name: str) -> Run:
        runs_by_name = dict(zip(run_names(self._runs.traces), self._runs, strict=True))
        if name not in runs_by_name:
            raise unknown_name("run", name, runs_by_name)
        return runs_by_name[name]


def _seconds(trace: Trace, window: Window) -> list[float]:
    return [trace.seconds(window.start), trace.seconds(window.end)]


def _describe_mark(trace: Trace, mark: Mark) -> dict[str, Any]:
    return {
        "start_s": trace.seconds(mark.call.start),
        "end_s": trace.seconds(mark.call.end),
        "process": int(trace.locations.process[mark.location]),
        "thread": int(trace.locations.thread[mark.location]),
        "callpath": "/".join(trace.path_names(mark.path)),
    }
