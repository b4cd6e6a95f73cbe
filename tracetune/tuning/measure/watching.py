"""One ordinary run of a program, recorded if wanted, with the decisions taken meanwhile."""

import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tracetune.readers.recording.files import read_markers
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.running import commands as running

_FOR_EVER_S = 1e9


@dataclass(frozen=True)
class Watched:
    outcome: running.Outcome
    output: str  # its end, unless it was passed through
    decisions: list[tuple[float, str]]  # seconds from the start
    trace: Path | None

    def summary(self) -> dict[str, Any]:
        return {
            "status": self.outcome.status,
            "seconds": self.outcome.seconds,
            "decisions": [{"at_s": moment, "text": text} for moment, text in self.decisions],
            "trace": self.trace and str(self.trace),
            "output": self.output,
        }


class Watch:
    def __init__(
        self,
        tools: Toolbox,
        program: Path | None,
        trace: Path | None,
        variables: Mapping[str, str],
        passes_through: bool,
    ) -> None:
        """With `passes_through`, the program has this process's output."""
        self._tools, self._trace, self._passes_through = tools, trace, passes_through
        self.decisions_file, self.began = tools.work / "decisions", time.monotonic_ns()
        self._command, self._environment = tools.invocation(program), tools.environment | dict(variables)
        self._recording = None
        if trace:
            from tracetune.recorder.options import Options
            from tracetune.recorder.recording import Recording

            self._recording = Recording(self._command, trace, Options(1000), self._environment, folder=tools.folder)
            self._command = self._recording.command_within(self._environment)
        self._environment["TRACETUNE_DECISIONS"] = str(self.decisions_file)

    def decide(self, text: str) -> None:
        for file in [self.decisions_file, *([self._recording.folder / "tuning.markers"] if self._recording else [])]:
            with file.open("a") as opened:
                opened.write(f"{time.monotonic_ns()} {' '.join(text.split())}\n")

    def decisions(self) -> list[tuple[float, str]]:
        return [((moment - self.began) / 1e9, text) for moment, text in read_markers([self.decisions_file])]

    def run(self, started: running.Started = lambda _: None) -> running.Outcome:
        log, self.began = self._tools.work / "output", time.monotonic_ns()
        log.touch()
        limits, outputs = running.Limits(_FOR_EVER_S, float("inf")), None if self._passes_through else (log, log)
        try:
            return running.run(
                self._command, self._tools.folder, self._environment, outputs, limits, self._tools.control, started
            )
        except BaseException:
            if self._recording:
                shutil.rmtree(self._recording.folder, ignore_errors=True)
            raise

    def finish(self, outcome: running.Outcome) -> Watched:
        if self._recording:
            self._recording.finish()
        return Watched(outcome, running.tail(self._tools.work / "output"), self.decisions(), self._trace)
