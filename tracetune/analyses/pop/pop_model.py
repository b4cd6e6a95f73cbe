"""The whole POP model: the factors that take a replay, and those that compare runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.contents.call_kinds import has_mpi
from tracetune.analyses.pop.efficiency import Efficiency, efficiency
from tracetune.analyses.pop.factors import FACTOR_TREE, FACTORS, INPUTS, REPLAY_KEYS, SCALING_KEYS
from tracetune.analyses.replay.schedule import ideal_length
from tracetune.analyses.selection.selection import Scope
from tracetune.analyses.waits.metrics import missing_communication
from tracetune.basics.errors import unknown_name
from tracetune.basics.units import show, show_interval
from tracetune.traces.trace import Trace

SCALINGS = ("auto", "strong", "weak")
_WEAK_FROM = 0.7  # the power of the thread count with which the work must grow


@dataclass(frozen=True)
class Model:
    traces: list[Trace]
    results: list[Efficiency]
    scaling: str | None  # strong or weak; None for a single run
    smallest: Efficiency | None = None

    def tree(self) -> list[tuple[str, int]]:
        """The factors that some run has, with their depths. MPI's and OpenMP's show only where a run has both."""
        hybrid = any({"mpi_load_balance", "omp_load_balance"} <= result.values.keys() for result in self.results)
        rows = [
            (key, depth)
            for key, depth in FACTOR_TREE
            if any(key in each.values for each in self.results) or key in REPLAY_KEYS[1:]
            if hybrid or not key.startswith(("mpi_", "omp_"))
        ]
        has_top = any(key == "global_efficiency" for key, _ in rows)
        return [
            (key, depth - (depth > 0 and not has_top and not key.startswith(("mpi_", "omp_")))) for key, depth in rows
        ]

    def inputs(self, run: int, key: str) -> list[tuple[str, str]]:
        """What went into one factor of one run, as labels and values."""
        facts = []
        for name in FACTORS[key].inputs:
            result, plain = (name.endswith("0") and self.smallest) or self.results[run], name.removesuffix("0")
            label, unit = INPUTS.get(plain) or (FACTORS[plain].label, FACTORS[plain].unit)
            value = result.inputs.get(plain, result.values.get(plain))
            facts.append((label if plain == name else f"{label}₀ (smallest run)", show(value, unit)))
        return facts

    def window_text(self, run: int) -> str:
        trace, window = self.traces[run], self.results[run].window
        name = {"range": "the filter", "whole": "the whole run"}.get(window.name, f"the {window.name} window")
        return f"Over {name}, {show_interval(trace.seconds(window.start), trace.seconds(window.end))}."


def pop_model(runs: Sequence[tuple[Trace, Scope]], scaling: str = "auto") -> Model:
    return scaled([trace for trace, _ in runs], [replayed_efficiency(*run) for run in runs], scaling)


def replayed_efficiency(trace: Trace, scope: Scope) -> Efficiency:
    result = efficiency(trace, scope)
    if "communication_efficiency" not in result.values:
        return result
    if reason := missing_communication(trace):
        result.give_up(reason, *REPLAY_KEYS)
        return result
    ideal = runtime = result.inputs["runtime"]
    if has_mpi(trace):
        replayed = trace.seconds(ideal_length(trace, result.window, trace.is_thread & scope.location_mask(trace)))
        ideal = min(max(replayed, result.inputs["most_useful"]), runtime)
    result.values |= {"ideal_runtime_s": ideal, "transfer_efficiency": ideal / runtime}
    result.divide("serialisation_efficiency", result.inputs["most_useful"], ideal, "no useful time in this window")
    return result


def scaled(traces: Sequence[Trace], results: Sequence[Efficiency], scaling: str) -> Model:
    """Copies of the results, with the factors that compare each with the smallest run."""
    if scaling not in SCALINGS:
        raise unknown_name("kind of scaling", scaling, SCALINGS)
    results = [result.copy() for result in results]
    if len(results) < 2:
        for result in results:
            result.give_up("needs a second run to compare with", *SCALING_KEYS, "scaling")
        return Model(list(traces), results, None)
    scaling = _detected(results) if scaling == "auto" else scaling
    smallest = min(results, key=lambda result: result.threads or np.inf)
    for result in results:
        _compare(result, smallest, scaling == "weak")
    return Model(list(traces), results, scaling, smallest)


def _detected(results: list[Efficiency]) -> str:
    """Instructions tell best; useful time also grows when a run scales badly."""
    results = [result for result in results if result.inputs.get("useful")]
    key = "instructions" if all(result.inputs.get("instructions") for result in results) else "useful"
    if len({result.threads for result in results}) < 2:
        return "strong"
    threads, work = np.log([[result.threads, result.inputs[key]] for result in results]).T
    return "weak" if np.polyfit(threads, work, 1)[0] > _WEAK_FROM else "strong"


def _compare(result: Efficiency, base: Efficiency, is_weak: bool) -> None:
    growth = result.inputs["growth"] = result.threads / max(base.threads, 1) if is_weak else 1.0
    own, first = result.inputs | result.values, base.inputs | base.values
    for key, name, reason_of, factor, rises in [
        ("computation_scalability", "useful", "load_balance", growth, False),
        ("instruction_scalability", "instructions", "computation_load_balance", growth, False),
        ("ipc_scalability", "ipc", "ipc", 1.0, True),
        ("frequency_scalability", "frequency_ghz", "frequency_ghz", 1.0, True),
        ("speedup", "runtime", "parallel_efficiency", 1.0, False),
    ]:
        if own.get(name) and first.get(name):
            result.values[key] = factor * (own[name] / first[name] if rises else first[name] / own[name])
        else:
            lacking, whose = (base, "in the smallest run: ") if own.get(name) else (result, "")
            result.give_up(whose + lacking.unavailable.get(reason_of, "nothing was counted in this window"), key)
    if "computation_scalability" in result.values:
        result.values["global_efficiency"] = own["parallel_efficiency"] * result.values["computation_scalability"]
    else:
        result.give_up(result.unavailable["computation_scalability"], "global_efficiency")
