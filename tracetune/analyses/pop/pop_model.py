"""The whole POP model: it adds the factors that need a replay, and those that compare runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracetune.analyses.contents.call_kinds import has_mpi
from tracetune.analyses.contents.records import NO_TIME_AXIS
from tracetune.analyses.pop.efficiency import NO_USEFUL_TIME, Efficiency, efficiency
from tracetune.analyses.pop.factors import (
    DEVICE_KEYS,
    FACTOR_TREE,
    FACTORS,
    INPUTS,
    OF_SMALLEST_RUN,
    REPLAY_KEYS,
    SCALING_KEYS,
)
from tracetune.analyses.replay.schedule import ideal_length
from tracetune.analyses.selection.selection import Scope
from tracetune.analyses.waits.matching.missing import missing_communication
from tracetune.basics.errors import unknown_name
from tracetune.basics.units import show, show_interval
from tracetune.traces.trace import Trace

SCALINGS = ("auto", "strong", "weak")
_WEAK_FROM = 0.7  # scaling is weak if the work grows faster than the thread count to this power
_ALWAYS_SHOWN = ("serialisation_efficiency", "transfer_efficiency")  # so that a table can say why they are absent
_WINDOW_NAMES = {"range": "the filter", "whole": "the whole run"}


@dataclass(frozen=True)
class Model:
    """The factors of some runs. `run` is always an index into both lists."""

    traces: list[Trace]
    results: list[Efficiency]
    scaling: str | None  # strong or weak; None for a single run
    smallest: Efficiency | None = None  # the run that the others are compared with

    def tree(self) -> list[tuple[str, int]]:
        """The keys of the factors to show, with their depths. MPI's and OpenMP's show only if a run has both."""
        is_hybrid = any({"mpi_load_balance", "omp_load_balance"} <= result.values.keys() for result in self.results)
        has_root = self._has("global_efficiency")
        rows = []
        for key, depth in FACTOR_TREE:
            if not self._has(key) and key not in _ALWAYS_SHOWN:
                continue
            if key.startswith(("mpi_", "omp_")):
                if is_hybrid:
                    rows.append((key, depth))
            elif has_root or key in DEVICE_KEYS:
                rows.append((key, depth))
            else:
                rows.append((key, max(depth - 1, 0)))
        return rows

    def inputs(self, run: int, key: str) -> list[tuple[str, str]]:
        """What went into one factor of one run, as labels and formatted values."""
        facts = []
        for input_name in FACTORS[key].inputs:
            name = input_name.removesuffix(OF_SMALLEST_RUN)
            described = INPUTS.get(name) or FACTORS[name]
            label = described.label
            result = self.results[run]
            if input_name.endswith(OF_SMALLEST_RUN):
                label += "₀ (smallest run)"
                result = self.smallest or result
            value = result.inputs.get(name, result.values.get(name))
            facts.append((label, show(value, described.unit)))
        return facts

    def window_text(self, run: int) -> str:
        trace = self.traces[run]
        window = self.results[run].window
        name = _WINDOW_NAMES.get(window.name, f"the {window.name} window")
        return f"Over {name}, {show_interval(trace.seconds(window.start), trace.seconds(window.end))}."

    def _has(self, key: str) -> bool:
        return any(key in result.values for result in self.results)


class _Scalability(NamedTuple):
    """A factor that compares one amount of a run with the same amount of the smallest run."""

    key: str
    amount: str  # the key of an input or of a factor
    reason_from: str  # the factor whose reason for being unavailable also says why the amount is missing
    grows_with_problem: bool = False  # whether weak scaling expects the amount to grow
    more_is_better: bool = False


_SCALABILITIES = (
    _Scalability("computation_scalability", "useful", reason_from="load_balance", grows_with_problem=True),
    _Scalability(
        "instruction_scalability", "instructions", reason_from="computation_load_balance", grows_with_problem=True
    ),
    _Scalability("ipc_scalability", "ipc", reason_from="ipc", more_is_better=True),
    _Scalability("frequency_scalability", "frequency_ghz", reason_from="frequency_ghz", more_is_better=True),
    _Scalability("speedup", "runtime", reason_from="parallel_efficiency"),
)


def pop_model(runs: Sequence[tuple[Trace, Scope]], scaling: str = "auto") -> Model:
    traces = [trace for trace, _ in runs]
    results = [replayed_efficiency(trace, scope) for trace, scope in runs]
    return scaled(traces, results, scaling)


def replayed_efficiency(trace: Trace, scope: Scope) -> Efficiency:
    """The factors of one run, including those that rest on its ideal runtime."""
    result = efficiency(trace, scope)
    if "communication_efficiency" not in result.values:
        return result
    reason = missing_communication(trace) if trace.header.has_time_axis else NO_TIME_AXIS
    if reason:
        result.give_up(reason, *REPLAY_KEYS)
        return result

    runtime = result.inputs["runtime"]
    most_useful = result.inputs["most_useful"]
    ideal_runtime = runtime
    if has_mpi(trace):
        threads = trace.is_thread & scope.location_mask(trace)
        paused_ticks = result.window.length - result.ticks
        replayed_runtime = trace.seconds(ideal_length(trace, result.window, threads) - paused_ticks)
        ideal_runtime = min(max(replayed_runtime, most_useful), runtime)
    result.values["ideal_runtime_s"] = ideal_runtime
    result.values["transfer_efficiency"] = ideal_runtime / runtime
    result.divide("serialisation_efficiency", most_useful, ideal_runtime, NO_USEFUL_TIME)
    return result


def scaled(traces: Sequence[Trace], results: Sequence[Efficiency], scaling: str) -> Model:
    """A model with copies of the results, to which it adds the factors that compare each with the smallest run."""
    if scaling not in SCALINGS:
        raise unknown_name("kind of scaling", scaling, SCALINGS)
    results = [result.copy() for result in results]
    if len(results) < 2:
        for result in results:
            result.give_up("needs a second run to compare with", *SCALING_KEYS, "scaling")
        return Model(list(traces), results, scaling=None)

    if scaling == "auto":
        scaling = _detected_scaling(results)
    # A run in which no thread is selected cannot be the smallest.
    smallest = min(results, key=lambda result: result.threads or np.inf)
    for result in results:
        result.inputs["growth"] = result.threads / max(smallest.threads, 1) if scaling == "weak" else 1.0
        for scalability in _SCALABILITIES:
            _add_scalability(result, smallest, scalability)
        _add_global_efficiency(result)
    return Model(list(traces), results, scaling, smallest)


def _detected_scaling(results: list[Efficiency]) -> str:
    """Goes by the instructions if all runs have them, since useful time also grows when a run scales badly."""
    results = [result for result in results if result.inputs.get("useful")]
    if len({result.threads for result in results}) < 2:
        return "strong"
    key = "instructions" if all(result.inputs.get("instructions") for result in results) else "useful"
    log_threads = np.log([result.threads for result in results])
    log_work = np.log([result.inputs[key] for result in results])
    exponent = np.polyfit(log_threads, log_work, 1)[0]
    return "weak" if exponent > _WEAK_FROM else "strong"


def _add_scalability(result: Efficiency, smallest: Efficiency, scalability: _Scalability) -> None:
    def reason_in(run: Efficiency) -> str:
        return run.unavailable.get(scalability.reason_from, "nothing was counted in this window")

    amount = (result.inputs | result.values).get(scalability.amount)
    smallest_amount = (smallest.inputs | smallest.values).get(scalability.amount)
    if not amount:
        result.give_up(reason_in(result), scalability.key)
        return
    if not smallest_amount:
        result.give_up(f"in the smallest run: {reason_in(smallest)}", scalability.key)
        return
    value = amount / smallest_amount if scalability.more_is_better else smallest_amount / amount
    if scalability.grows_with_problem:
        value *= result.inputs["growth"]
    result.values[scalability.key] = value


def _add_global_efficiency(result: Efficiency) -> None:
    values = result.values
    if "computation_scalability" in values:
        values["global_efficiency"] = values["parallel_efficiency"] * values["computation_scalability"]
    else:
        result.give_up(result.unavailable["computation_scalability"], "global_efficiency")
