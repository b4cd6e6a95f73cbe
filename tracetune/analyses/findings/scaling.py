"""What stopped scaling between the smallest run of a series and the largest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracetune.analyses.contents import counters
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.study import LEAST_GAIN, POOR_BELOW, Study, show_seconds
from tracetune.analyses.pop.efficiency import Efficiency, efficiency
from tracetune.analyses.pop.pop_model import Model
from tracetune.analyses.selection.selection import Scope, Window, callpath_texts, whole
from tracetune.analyses.selection.windows import mpi_window
from tracetune.basics.arrays import Array, sums
from tracetune.basics.units import counted

_ADVICE_BY_FACTOR = {
    "instruction_scalability": "It does more work in total: look for repeated work and growing halos.",
    "ipc_scalability": "It runs slower: the cores compete for memory or cache. Improve locality, or spread the ranks.",
    "frequency_scalability": "The cores are clocked lower or shared: check turbo modes, pinning and oversubscription.",
}


class _InBothRuns(NamedTuple):
    """A value for each call path of the largest run, and the value of the same path in the smallest."""

    small: Array
    large: Array


def scaling_findings(model: Model, smallest_scope: Scope, largest_scope: Scope) -> list[Finding]:
    """The model's runs must be sorted by size. If nothing is to blame, the one finding says how the series scaled."""
    if "computation_scalability" not in model.results[-1].values:
        return []
    series = _Series(model, smallest_scope, largest_scope)
    findings: list[Finding] = []
    if largest_scope.window is None:
        # The default window leaves out the time before MPI_Init and after MPI_Finalize.
        findings += series.outside_mpi()
    if series.scalability < POOR_BELOW:
        findings += series.call_paths()
    return findings or [series.verdict()]


class _Series:
    def __init__(self, model: Model, smallest_scope: Scope, largest_scope: Scope) -> None:
        smallest, largest = model.results[0], model.results[-1]
        self.scalability = largest.values["computation_scalability"]
        self._small = Study(model.traces[0], smallest_scope, smallest)
        self._large = Study(model.traces[-1], largest_scope, largest)
        self._small_size = _size_text(smallest)
        self._large_size = _size_text(largest)
        self._large_threads = largest.threads
        self._growth = largest.inputs["growth"]  # of the problem: 1 in strong scaling
        self._scaling = model.scaling

    def verdict(self) -> Finding:
        scales = self.scalability >= POOR_BELOW
        outcome = "scales" if scales else "does not scale, but no single call path is to blame,"
        return Finding(
            trace=self._large.trace,
            kind="scaling",
            title=(
                f"The computation {outcome} from {self._small_size} to {self._large_size}: "
                f"its scalability is {self.scalability:.2f}."
            ),
            path=None,
            gain_s=0.0,
            explanation=f"This takes the runs as {self._scaling} scaling.",
            advice="",
            evidence={"scaling": self._scaling, "computation_scalability": self.scalability},
            selection=self._large.selection("useful_time", None),
        )

    def outside_mpi(self) -> Iterator[Finding]:
        """Blames the start-up or the shutdown, if the whole run scales badly."""
        small, large = self._small.trace, self._large.trace
        small_mpi, large_mpi = mpi_window(small), mpi_window(large)
        if not small_mpi or not large_mpi:
            return
        overall = self._growth * _useful_time(self._small, whole(small)) / _useful_time(self._large, whole(large))
        if overall >= POOR_BELOW:
            return
        yield from self._phase(
            "The start-up before MPI_Init", Window(0, small_mpi.start), Window(0, large_mpi.start), overall
        )
        yield from self._phase(
            "The work after MPI_Finalize",
            Window(small_mpi.end, small.duration),
            Window(large_mpi.end, large.duration),
            overall,
        )

    def _phase(self, name: str, small_window: Window, large_window: Window, overall: float) -> Iterator[Finding]:
        """A finding about this phase, if it gains enough. `overall` is the scalability of the whole run."""
        trace = self._large.trace
        runtime = trace.seconds(trace.duration)
        small_time = _useful_time(self._small, small_window)
        large_time = _useful_time(self._large, large_window)
        gain = (large_time - self._growth * small_time) / self._large_threads
        if gain < LEAST_GAIN * runtime:
            return

        scope = Scope(large_window, self._large.scope.locations)
        study = Study(trace, scope, efficiency(trace, scope))
        path = int(study.by_path("useful_time").argmax())
        solver_outcome = "scales" if self.scalability >= POOR_BELOW else "does not scale either"
        evidence = self._evidence(small_time, large_time, overall)
        evidence["mpi_window_computation_scalability"] = self.scalability
        yield Finding(
            trace=trace,
            kind="scaling",
            title=(
                f"{name} does not scale: computation scalability is {overall:.2f} overall at {self._large_size}. "
                f"The solver, between MPI_Init and MPI_Finalize, {solver_outcome} ({self.scalability:.2f})."
            ),
            path=path,
            gain_s=gain,
            explanation=self._growth_text(small_time, large_time),
            advice="Let one rank do this work and share the result, or divide it. In a longer run it matters less.",
            evidence=evidence,
            selection=study.selection("useful_time", path),
            runtime_s=runtime,
        )

    def call_paths(self) -> Iterator[Finding]:
        """Blames the call paths whose useful time grew most."""
        small, large = self._small, self._large
        # A call path has a different id in each run, so the paths are matched by their names.
        small_ids = {text: path for path, text in enumerate(callpath_texts(small.trace))}
        small_path = np.array([small_ids.get(text, -1) for text in callpath_texts(large.trace)])

        def matched(small_values: Array, large_values: Array) -> _InBothRuns:
            return _InBothRuns(np.where(small_path >= 0, small_values[small_path], 0), large_values)

        time = matched(small.by_path("useful_time"), large.by_path("useful_time"))
        instructions = matched(_counts(small, counters.INSTRUCTIONS), _counts(large, counters.INSTRUCTIONS))
        cycles = matched(_counts(small, counters.CYCLES), _counts(large, counters.CYCLES))
        gains = (time.large - self._growth * time.small) / self._large_threads
        for path in large.candidates(gains):
            yield self._call_path(path, float(gains[path]), time, instructions, cycles)

    def _call_path(
        self, path: int, gain: float, time: _InBothRuns, instructions: _InBothRuns, cycles: _InBothRuns
    ) -> Finding:
        scalability = float(self._growth * time.small[path] / time.large[path])
        evidence = self._evidence(time.small[path], time.large[path], scalability)
        explanation = self._growth_text(time.small[path], time.large[path])
        advice = "Look for work that every rank repeats, and for contention for memory bandwidth."

        if all(counts[path] > 0 for counts in (*instructions, *cycles)):
            # The three factors multiply to the scalability, and the worst one chooses the advice.
            of_instructions = float(self._growth * instructions.small[path] / instructions.large[path])
            large_ipc = instructions.large[path] / cycles.large[path]
            of_ipc = float(large_ipc * cycles.small[path] / instructions.small[path])
            of_frequency = scalability / of_instructions / of_ipc
            factors = {
                "instruction_scalability": of_instructions,
                "ipc_scalability": of_ipc,
                "frequency_scalability": of_frequency,
            }
            evidence |= factors
            explanation += (
                f" Instructions scale at {of_instructions:.2f}, IPC at {of_ipc:.2f} "
                f"and the frequency at {of_frequency:.2f}."
            )
            advice = _ADVICE_BY_FACTOR[min(factors, key=lambda key: factors[key])]

        name = self._large.name(path)
        return Finding(
            trace=self._large.trace,
            kind="scaling",
            title=f"{name} stops scaling: its scalability is {scalability:.2f} at {self._large_size}.",
            path=path,
            gain_s=gain,
            explanation=explanation,
            advice=advice,
            evidence=evidence,
            selection=self._large.selection("useful_time", path),
        )

    def _growth_text(self, small_time: float, large_time: float) -> str:
        return (
            f"Its useful time, summed over all threads, grows from {show_seconds(small_time)} on {self._small_size} "
            f"to {show_seconds(large_time)} on {self._large_size} ({self._scaling} scaling)."
        )

    def _evidence(self, small_time: float, large_time: float, scalability: float) -> dict[str, object]:
        return {
            "scaling": self._scaling,
            "useful_s": float(large_time),
            "smallest_run_useful_s": float(small_time),
            "computation_scalability": scalability,
        }


def _size_text(result: Efficiency) -> str:
    return counted(result.threads, "rank" if result.threads == result.processes else "thread")


def _useful_time(study: Study, window: Window) -> float:
    return efficiency(study.trace, Scope(window, study.scope.locations)).inputs.get("useful", 0.0)


def _counts(study: Study, counter_names: tuple[str, ...]) -> Array:
    """By call path, how far a counter advanced in useful time; zeros if the trace does not have it."""
    trace = study.trace
    counter = counters.find_counter(trace, *counter_names)
    if counter is None:
        return np.zeros(len(trace.paths))
    return sums(trace.slots.path, study.useful_counts(counter), len(trace.paths))
