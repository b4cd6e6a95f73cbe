"""What stopped scaling between the smallest run and the largest."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.contents import counters
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.study import LEAST_GAIN, POOR_BELOW, Study, seconds
from tracetune.analyses.pop.efficiency import Efficiency, efficiency
from tracetune.analyses.pop.pop_model import Model
from tracetune.analyses.selection.selection import Scope, Window, callpath_texts, whole
from tracetune.analyses.selection.windows import mpi_window
from tracetune.basics.arrays import Array, sums
from tracetune.basics.units import counted
from tracetune.traces.trace import Trace


def size_of(result: Efficiency) -> str:
    if result.threads == result.processes:
        return counted(result.threads, "rank")
    return counted(result.threads, "thread")


def scaling_findings(model: Model, first: Study, last: Study, with_ends: bool) -> Iterator[Finding]:
    """`with_ends` also looks before MPI_Init and after MPI_Finalize, which the runs' own windows leave out."""
    base, result = model.results[0], model.results[-1]
    if "computation_scalability" not in result.values:
        return
    pair = _Pair(first, last, base, result, model.scaling or "")
    phases = [mpi_window(each.trace) for each in (first, last)]
    if with_ends and phases[0] and phases[1]:
        yield from pair.ends(phases[0], phases[1])
    if result.values["computation_scalability"] < POOR_BELOW:
        yield from pair.regions()


class _Pair:
    def __init__(self, first: Study, last: Study, base: Efficiency, result: Efficiency, scaling: str) -> None:
        self._first, self._last, self._result = first, last, result
        self._growth, self._scaling = result.inputs["growth"], scaling
        self._sizes = size_of(base), size_of(result)

    def ends(self, first_phase: Window, last_phase: Window) -> Iterator[Finding]:
        traces, phases = (self._first.trace, self._last.trace), (first_phase, last_phase)
        before, after = (self._useful(study, whole(study.trace)) for study in (self._first, self._last))
        overall, inner = self._growth * before / after, self._result.values["computation_scalability"]
        for name, windows in [
            ("The start-up before MPI_Init", [Window(0, phase.start) for phase in phases]),
            (
                "The work after MPI_Finalize",
                [Window(each.end, run.duration) for each, run in zip(phases, traces, strict=True)],
            ),
        ]:
            before, after = (self._useful(*each) for each in zip((self._first, self._last), windows, strict=True))
            gain = (after - self._growth * before) / self._result.threads
            if overall >= POOR_BELOW or gain < LEAST_GAIN * traces[1].seconds(traces[1].duration):
                continue
            scope = Scope(windows[1], self._last.scope.locations)
            study = Study(traces[1], scope, efficiency(traces[1], scope))
            path = int(study.by_path("useful_time").argmax())
            verdict = "scales" if inner >= POOR_BELOW else "does not scale either"
            yield Finding(
                traces[1],
                "scaling",
                f"{name} does not scale: computation scalability is {overall:.2f} overall at {self._sizes[1]}. "
                f"The solver, between MPI_Init and MPI_Finalize, {verdict} ({inner:.2f}).",
                path,
                gain,
                self._growth_text(before, after),
                "Let one rank do this work and share the result, or divide it. In a longer run it matters less.",
                self._evidence(before, after)
                | {"computation_scalability": overall, "mpi_window_computation_scalability": inner},
                study.showing("useful_time", path),
                runtime_s=traces[1].seconds(traces[1].duration),
            )

    def regions(self) -> Iterator[Finding]:
        first, last = self._first, self._last
        # Call paths have other ids in each run, so they are matched by their names.
        ids = {text: path for path, text in enumerate(callpath_texts(first.trace))}
        same = np.array([ids.get(text, -1) for text in callpath_texts(last.trace)])

        def both(before: Array, after: Array) -> tuple[Array, Array]:
            return np.where(same >= 0, before[same], 0), after

        before, after = both(first.by_path("useful_time"), last.by_path("useful_time"))
        instructions, cycles = (
            both(*(_counted(study, names) for study in (first, last)))
            for names in (counters.INSTRUCTIONS, counters.CYCLES)
        )
        gains = (after - self._growth * before) / self._result.threads
        for path in last.candidates(gains):
            scalability = float(self._growth * before[path] / after[path])
            evidence = self._evidence(before[path], after[path]) | {"computation_scalability": scalability}
            explanation = self._growth_text(before[path], after[path])
            advice = "Look for work that every rank repeats, and for contention for memory bandwidth."
            if all(each[path] > 0 for each in (*instructions, *cycles)):
                work = float(self._growth * instructions[0][path] / instructions[1][path])
                pace = float(instructions[1][path] / cycles[1][path] * cycles[0][path] / instructions[0][path])
                rate = scalability / work / pace
                evidence |= {"instruction_scalability": work, "ipc_scalability": pace, "frequency_scalability": rate}
                explanation += f" Instructions scale at {work:.2f}, IPC at {pace:.2f} and the frequency at {rate:.2f}."
                advice = min(
                    (work, "It does more work in total: look for repeated work and growing halos."),
                    (
                        pace,
                        "It runs slower: the cores compete for memory or cache. Improve locality, or spread the ranks.",
                    ),
                    (rate, "The cores are clocked lower or shared: check turbo modes, pinning and oversubscription."),
                )[1]
            title = f"{last.name(path)} stops scaling: its scalability is {scalability:.2f} at {self._sizes[1]}."
            selection = last.showing("useful_time", path)
            yield Finding(
                last.trace, "scaling", title, path, float(gains[path]), explanation, advice, evidence, selection
            )

    def _useful(self, study: Study, window: Window) -> float:
        return efficiency(study.trace, Scope(window, study.scope.locations)).inputs.get("useful", 0.0)

    def _growth_text(self, before: float, after: float) -> str:
        return (
            f"Its useful time, summed over all threads, grows from {seconds(before)} on {self._sizes[0]} "
            f"to {seconds(after)} on {self._sizes[1]} ({self._scaling} scaling)."
        )

    def _evidence(self, before: float, after: float) -> dict[str, object]:
        return {"scaling": self._scaling, "useful_s": float(after), "smallest_run_useful_s": float(before)}


def _counted(study: Study, names: tuple[str, ...]) -> Array:
    trace: Trace = study.trace
    counter = counters.find_counter(trace, *names)
    by_slot = np.zeros(len(trace.slots)) if counter is None else study.useful(study.profile.sums.counter(counter)[0])
    return sums(trace.slots.path, by_slot, len(trace.paths))
