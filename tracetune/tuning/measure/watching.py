"""One ordinary run of a program, recorded if that is wanted, with the tuning decisions that are taken meanwhile."""

import math
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tracetune.readers.recording.files import read_markers
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.running import commands

_NO_LIMITS = commands.Limits(seconds=1e9, memory=math.inf)
_SAMPLING_RATE = 1000


@dataclass(frozen=True)
class Watched:
    """A finished run."""

    outcome: commands.Outcome
    output: str  # the end of it; empty if it was passed through
    decisions: list[tuple[float, str]]  # each with its seconds from the start
    trace: Path | None

    def summary(self) -> dict[str, Any]:
        return {
            "status": self.outcome.status,
            "seconds": self.outcome.seconds,
            "decisions": [{"at_s": moment, "text": text} for moment, text in self.decisions],
            "trace": str(self.trace) if self.trace else None,
            "output": self.output,
        }


class Watch:
    """Runs a program once. Decisions go into a file, so that the program itself can add to them too."""

    def __init__(
        self,
        tools: Toolbox,
        program: Path | None,
        trace: Path | None,
        variables: Mapping[str, str],
        passes_through: bool,
        force: bool = False,
    ) -> None:
        """With `passes_through`, the program writes to this process's own output."""
        self._tools = tools
        self._trace = trace
        self._passes_through = passes_through
        self._decisions_file = tools.work / "decisions"
        self._output_file = tools.work / "output"
        self._began_ns = time.monotonic_ns()
        self._command = tools.invocation(program)
        self._environment = tools.environment | dict(variables)

        self._recording = None
        if trace:
            from tracetune.recorder.options import Options
            from tracetune.recorder.recording import Recording

            options = Options(_SAMPLING_RATE)
            self._recording = Recording(
                self._command, trace, options, self._environment, folder=tools.folder, force=force
            )
            self._command = self._recording.command_within(self._environment)
        self._environment["TRACETUNE_DECISIONS"] = str(self._decisions_file)

    def decide(self, text: str) -> None:
        """Notes a decision, which also becomes a marker in the trace."""
        files = [self._decisions_file]
        if self._recording:
            files.append(self._recording.folder / "tuning.markers")
        line = f"{time.monotonic_ns()} {' '.join(text.split())}\n"
        for file in files:
            with file.open("a") as markers:
                markers.write(line)

    def decisions(self) -> list[tuple[float, str]]:
        markers = read_markers([self._decisions_file])
        return [((moment_ns - self._began_ns) / 1e9, text) for moment_ns, text in markers]

    def run(self, started: commands.Started = lambda _: None) -> commands.Outcome:
        self._began_ns = time.monotonic_ns()
        self._output_file.touch()
        outputs = None if self._passes_through else (self._output_file, self._output_file)
        tools = self._tools
        try:
            return commands.run(
                self._command, tools.folder, self._environment, outputs, _NO_LIMITS, tools.control, started
            )
        except BaseException:
            if self._recording:
                shutil.rmtree(self._recording.folder, ignore_errors=True)
            raise

    def finish(self, outcome: commands.Outcome) -> Watched:
        if self._recording:
            self._recording.finish()
        return Watched(outcome, commands.tail(self._output_file), self.decisions(), self._trace)
