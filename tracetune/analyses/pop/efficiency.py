"""The factors of the POP model that follow from the sums of one run. docs/metrics.md defines them."""

from dataclasses import dataclass, field, replace

import numpy as np

from tracetune.analyses.aggregate.quantities import CounterSum
from tracetune.analyses.aggregate.sums import SlotSums
from tracetune.analyses.contents import counters
from tracetune.analyses.contents.call_kinds import has_mpi
from tracetune.analyses.pop.factors import FACTORS
from tracetune.analyses.selection.selection import Scope, Window
from tracetune.analyses.selection.windows import efficiency_window, mpi_window
from tracetune.basics.arrays import Array, sums
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace

_TRIPLE = ("parallel_efficiency", "load_balance", "communication_efficiency")
_COUNTER_KEYS = ("computation_load_balance", "ipc", "ipc_balance", "frequency_ghz")
_NO_USEFUL_TIME = "no useful time in this window"


@dataclass
class Efficiency:
    window: Window
    processes: int
    threads: int
    values: dict[str, float] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, float] = field(default_factory=dict)  # what the factors are made of

    def copy(self) -> "Efficiency":
        return replace(self, values=dict(self.values), unavailable=dict(self.unavailable), inputs=dict(self.inputs))

    def divide(self, key: str, amount: float, per: float, otherwise: str) -> None:
        if per > 0:
            self.values[key] = float(amount / per)
        else:
            self.unavailable[key] = otherwise

    def give_up(self, reason: str, *keys: str) -> None:
        self.unavailable |= dict.fromkeys(keys, reason)


def efficiency(trace: Trace, scope: Scope) -> Efficiency:
    """Without a window in the scope, over `mpi` where the run has it."""
    totals = SlotSums(trace, Scope(scope.window or efficiency_window(trace), scope.locations))
    return efficiency_from(totals)


def efficiency_from(totals: SlotSums) -> Efficiency:
    trace = totals.trace
    threads = np.flatnonzero(trace.is_thread & totals.locations)
    processes, thread_counts = np.unique(trace.locations.process[threads], return_counts=True)
    result = Efficiency(totals.window, len(processes), len(threads))
    if len(threads) == 0 or totals.window.length <= 0:
        result.give_up("no CPU thread is selected" if len(threads) == 0 else "the run has no length", *FACTORS)
        return result
    useful = _by_location(trace, totals.ticks, Activity.USEFUL)[threads]
    result.inputs |= {"runtime": trace.seconds(totals.window.length), "useful": trace.seconds(float(useful.sum()))}
    _add_triple(trace, result, "", useful, np.ones(len(threads)))
    _add_hybrid_factors(result, totals, threads, thread_counts)
    _add_counter_factors(result, totals, threads)
    if phase := mpi_window(trace):
        result.values["startup_share"] = phase.start / trace.duration
        result.values["shutdown_share"] = 1 - phase.end / trace.duration
    else:
        result.give_up("no MPI_Init and MPI_Finalize in this trace", "startup_share", "shutdown_share")
    return result


def _by_location(trace: Trace, by_slot: Array, *activities: Activity) -> Array:
    return sums(trace.slots.location, by_slot * np.isin(trace.slots.activity, activities), len(trace.locations))


def _add_triple(trace: Trace, result: Efficiency, prefix: str, ticks: Array, weights: Array) -> None:
    mean, most, length = float(np.average(ticks, weights=weights)), ticks.max(), result.window.length
    result.inputs |= {f"{prefix}mean_useful": trace.seconds(mean), f"{prefix}most_useful": trace.seconds(float(most))}
    for key, amount, per in zip(_TRIPLE, (mean, mean, most), (length, most, length), strict=True):
        result.divide(prefix + key, amount, per, _NO_USEFUL_TIME)


def _add_hybrid_factors(result: Efficiency, totals: SlotSums, threads: Array, thread_counts: Array) -> None:
    trace = totals.trace
    mpi_keys, omp_keys = ([prefix + key for key in _TRIPLE] for prefix in ("mpi_", "omp_"))
    masters = threads[trace.is_master[threads]]
    if not has_mpi(trace):
        result.give_up("no MPI calls in this trace", *mpi_keys)
    elif len(masters) < len(thread_counts):
        result.give_up("needs the master thread of each selected process", *mpi_keys, *omp_keys)
    else:
        outside = set(Activity) - {Activity.MPI, Activity.MPI_IO, Activity.IDLE}
        _add_triple(trace, result, "mpi_", _by_location(trace, totals.ticks, *outside)[masters], thread_counts)

    if len(trace.teams) == 0 and Activity.OPENMP not in trace.activities:
        result.give_up("no OpenMP threads in this trace", *omp_keys)
    for key, mpi_key, omp_key in zip(_TRIPLE, mpi_keys, omp_keys, strict=True):
        if omp_key not in result.unavailable:
            mpi_factor = result.values.get(mpi_key, 0.0 if has_mpi(trace) else 1.0) * (key in result.values)
            result.divide(omp_key, result.values.get(key, 0.0), mpi_factor, _NO_USEFUL_TIME)


def _add_counter_factors(result: Efficiency, totals: SlotSums, threads: Array) -> None:
    trace = totals.trace

    def useful(names: tuple[str, ...], coverage: bool = False) -> Array | None:
        """For each thread; NaN on one that does not record the counter."""
        counter = counters.find_counter(trace, *names)
        if counter is None or not (measured := CounterSum(counter).measured_on(trace)[threads]).any():
            return None
        return np.where(
            measured, _by_location(trace, totals.counter(counter)[coverage], Activity.USEFUL)[threads], np.nan
        )

    instructions, cycles = useful(counters.INSTRUCTIONS), useful(counters.CYCLES)
    nothing_counted = "the counters did not advance in useful time in this window"
    if any(each is not None and np.any(each < 0) for each in (instructions, cycles)):
        result.give_up("a counter runs backwards in this window", *_COUNTER_KEYS)
        return
    if cycles is None:
        result.give_up(counters.NO_CYCLES, "ipc", "ipc_balance", "frequency_ghz")
    else:
        result.inputs["cycles"] = float(np.nansum(cycles))
        counted_ticks = np.nansum(useful(counters.CYCLES, coverage=True))  # type: ignore[arg-type]
        result.divide("frequency_ghz", np.nansum(cycles), trace.seconds(counted_ticks) * 1e9, nothing_counted)
    if instructions is None:
        result.give_up(counters.NO_INSTRUCTIONS, "computation_load_balance", "ipc", "ipc_balance")
        return
    mean, most = float(np.nanmean(instructions)), float(np.nanmax(instructions))
    result.inputs |= {
        "instructions": float(np.nansum(instructions)),
        "mean_instructions": mean,
        "most_instructions": most,
    }
    result.divide("computation_load_balance", mean, most, nothing_counted)
    if cycles is not None:
        both = ~np.isnan(instructions) & (cycles > 0)
        result.divide("ipc", instructions[both].sum(), cycles[both].sum(), nothing_counted)
        ipcs = instructions[both] / cycles[both]
        result.divide("ipc_balance", ipcs.sum(), len(ipcs) * ipcs.max(initial=0), nothing_counted)
        if len(ipcs):
            result.inputs |= {"mean_ipc": float(ipcs.mean()), "most_ipc": float(ipcs.max())}
