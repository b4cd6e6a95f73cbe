"""The factors of the POP model that follow from the sums of one run."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.quantities import CounterSum, Seconds
from tracetune.analyses.aggregate.sums import SlotSums
from tracetune.analyses.contents import counters
from tracetune.analyses.contents.call_kinds import has_mpi
from tracetune.analyses.contents.records import NO_TIME_AXIS
from tracetune.analyses.devices.streams import NO_DEVICES, devices_of, has_devices
from tracetune.analyses.devices.usage import usage
from tracetune.analyses.pop.factors import DEVICE_KEYS, FACTORS
from tracetune.analyses.selection.selection import Scope, Window
from tracetune.analyses.selection.windows import efficiency_window, mpi_window
from tracetune.basics.arrays import Array, sums
from tracetune.traces.codes import NOT_RECORDED, Activity
from tracetune.traces.trace import Trace

NO_USEFUL_TIME = "no useful time in this window"
_NOTHING_COUNTED = "the counters did not advance in useful time in this window"

_PARALLEL_KEYS = ("parallel_efficiency", "load_balance", "communication_efficiency")
_MPI_KEYS = tuple(f"mpi_{key}" for key in _PARALLEL_KEYS)
_OMP_KEYS = tuple(f"omp_{key}" for key in _PARALLEL_KEYS)
_COUNTER_KEYS = ("computation_load_balance", "ipc", "ipc_balance", "frequency_ghz")
_OUTSIDE_MPI = tuple(set(Activity) - {Activity.MPI, Activity.MPI_IO, Activity.IDLE})


@dataclass
class Efficiency:
    window: Window
    processes: int
    threads: int
    values: dict[str, float] = field(default_factory=dict)  # by the key of the factor
    unavailable: dict[str, str] = field(default_factory=dict)  # the reason for each factor that has no value
    inputs: dict[str, float] = field(default_factory=dict)  # the amounts that the factors are computed from
    ticks: float = 0.0  # the window's length, less the time in which the recording was paused

    def copy(self) -> "Efficiency":
        return replace(self, values=dict(self.values), unavailable=dict(self.unavailable), inputs=dict(self.inputs))

    def divide(self, key: str, amount: float, per: float, otherwise: str) -> None:
        """Sets a factor to a quotient. Without a positive divisor it is unavailable, for the reason `otherwise`."""
        if per > 0:
            self.values[key] = float(amount / per)
        else:
            self.unavailable[key] = otherwise

    def give_up(self, reason: str, *keys: str) -> None:
        for key in keys:
            self.unavailable[key] = reason


class _UsefulCounts(NamedTuple):
    """A counter in useful time, with a value for each thread. A thread that does not record it has NaN."""

    counts: Array
    covered_ticks: Array  # the useful time that lies between the counter's readings


def efficiency(trace: Trace, scope: Scope) -> Efficiency:
    """If the scope has no window, this uses the `mpi` window, or failing that the whole run."""
    window = scope.window or efficiency_window(trace)
    return efficiency_from(SlotSums(trace, Scope(window, scope.locations)))


def efficiency_from(totals: SlotSums) -> Efficiency:
    result = _efficiency_of_threads(totals)
    _add_device_factors(result, totals)
    for key in result.values:
        result.unavailable.pop(key, None)
    return result


def _add_device_factors(result: Efficiency, totals: SlotSums) -> None:
    trace = totals.trace
    by_thread = totals.of(Seconds()) * trace.is_thread[trace.slots.location]
    if Activity.ACCELERATOR_API in trace.activities:
        host = result.inputs["host"] = float(by_thread.sum())
        offloading = result.inputs["offloading"] = float(
            by_thread[trace.slots.activity == Activity.ACCELERATOR_API].sum()
        )
        result.divide("device_offload_efficiency", host - offloading, host, "no CPU thread is selected")
    else:
        result.give_up("no calls to an accelerator in this trace", "device_offload_efficiency")

    usages = [usage(trace, device, totals.window) for device in devices_of(trace).among(totals.locations)]
    if not usages or not trace.header.has_time_axis:
        reason = NO_TIME_AXIS if usages else "no stream is selected"
        result.give_up(reason if has_devices(trace) else NO_DEVICES, *DEVICE_KEYS[:-1])
        return
    runtime = result.inputs.setdefault("runtime", usages[0].length)
    mean = result.inputs["mean_kernels"] = float(np.mean([each.computing for each in usages]))
    most = result.inputs["most_kernels"] = max(each.computing for each in usages)
    most_busy = result.inputs["most_busy"] = max(each.busy for each in usages)
    result.divide("device_parallel_efficiency", mean, runtime, "the run has no length")
    result.divide("device_load_balance", mean, most, "no kernel runs in this window")
    result.divide("device_communication_efficiency", most, most_busy, "no device works in this window")
    result.divide("device_orchestration_efficiency", most_busy, runtime, "the run has no length")


def _efficiency_of_threads(totals: SlotSums) -> Efficiency:
    trace = totals.trace
    threads = np.flatnonzero(trace.is_thread & totals.locations)
    processes, threads_per_process = np.unique(trace.locations.process[threads], return_counts=True)
    result = Efficiency(totals.window, len(processes), len(threads))
    if len(threads) == 0:
        result.give_up("no CPU thread is selected", *FACTORS)
        return result
    if totals.window.length <= 0:
        result.give_up("the run has no length", *FACTORS)
        return result

    useful_ticks = _by_location(trace, totals.ticks, Activity.USEFUL)[threads]
    recorded_ticks = _recorded_ticks(totals)
    if recorded_ticks[threads].max() <= 0:
        result.give_up("the recording was paused in this window", *FACTORS)
        return result
    runtime = float(recorded_ticks[threads].max())
    # A process that was paused for longer than another is taken to have gone on as it did otherwise.
    stretch = np.divide(runtime, recorded_ticks, out=np.zeros(len(recorded_ticks)), where=recorded_ticks > 0)
    result.ticks = runtime
    result.inputs["runtime"] = trace.seconds(runtime)
    result.inputs["useful"] = trace.seconds(float(useful_ticks.sum()))
    _add_parallel_factors(result, trace, useful_ticks * stretch[threads], weights=np.ones(len(threads)))
    _add_mpi_factors(result, totals, threads, threads_per_process, stretch)
    _add_openmp_factors(result, trace)
    _add_counter_factors(result, totals, threads)
    _add_startup_and_shutdown(result, trace)
    return result


def _is_paused(trace: Trace) -> Array:
    """A mask of the slots."""
    is_paused: Array = trace.name_of_path[trace.slots.path] == trace.name_ids.get(NOT_RECORDED, -1)
    return is_paused


def _recorded_ticks(totals: SlotSums) -> Array:
    """By location. A process pauses as a whole, although a thread that lives for only a part of that shows less."""
    trace = totals.trace
    paused = sums(trace.slots.location, totals.ticks * _is_paused(trace), len(trace.locations))
    paused_by_process = np.zeros(len(trace.processes))
    np.maximum.at(paused_by_process, trace.locations.process, paused)
    recorded: Array = totals.window.length - paused_by_process[trace.locations.process]
    return recorded


def _by_location(trace: Trace, by_slot: Array, *activities: Activity) -> Array:
    is_wanted = np.isin(trace.slots.activity, activities)
    return sums(trace.slots.location, by_slot * is_wanted, len(trace.locations))


def _add_parallel_factors(result: Efficiency, trace: Trace, ticks: Array, weights: Array, prefix: str = "") -> None:
    """Parallel efficiency and its two factors, from the time that counts as useful on each location."""
    mean = float(np.average(ticks, weights=weights))
    most = float(ticks.max())
    runtime = result.ticks
    result.inputs[f"{prefix}mean_useful"] = trace.seconds(mean)
    result.inputs[f"{prefix}most_useful"] = trace.seconds(most)
    result.divide(f"{prefix}parallel_efficiency", mean, runtime, NO_USEFUL_TIME)
    result.divide(f"{prefix}load_balance", mean, most, NO_USEFUL_TIME)
    result.divide(f"{prefix}communication_efficiency", most, runtime, NO_USEFUL_TIME)


def _add_mpi_factors(
    result: Efficiency, totals: SlotSums, threads: Array, threads_per_process: Array, stretch: Array
) -> None:
    """For these, all the time that a master spends outside MPI counts as useful."""
    trace = totals.trace
    masters = threads[trace.is_master[threads]]
    if not has_mpi(trace):
        result.give_up("no MPI calls in this trace", *_MPI_KEYS)
    elif len(masters) < len(threads_per_process):
        result.give_up("needs the master thread of each selected process", *_MPI_KEYS, *_OMP_KEYS)
    else:
        ticks_outside_mpi = (_by_location(trace, totals.ticks * ~_is_paused(trace), *_OUTSIDE_MPI) * stretch)[masters]
        _add_parallel_factors(result, trace, ticks_outside_mpi, weights=threads_per_process, prefix="mpi_")


def _add_openmp_factors(result: Efficiency, trace: Trace) -> None:
    """Each is what remains of an overall factor once MPI's is divided out."""
    if len(trace.teams) == 0 and Activity.OPENMP not in trace.activities:
        result.give_up("no OpenMP threads in this trace", *_OMP_KEYS)
    for key, mpi_key, omp_key in zip(_PARALLEL_KEYS, _MPI_KEYS, _OMP_KEYS, strict=True):
        if omp_key in result.unavailable:
            continue
        if key not in result.values:
            result.give_up(NO_USEFUL_TIME, omp_key)
            continue
        mpi_factor = result.values.get(mpi_key, 0.0) if has_mpi(trace) else 1.0
        result.divide(omp_key, result.values[key], mpi_factor, NO_USEFUL_TIME)


def _add_counter_factors(result: Efficiency, totals: SlotSums, threads: Array) -> None:
    instructions = _useful_counts(totals, threads, counters.INSTRUCTIONS)
    cycles = _useful_counts(totals, threads, counters.CYCLES)
    for counter in (instructions, cycles):
        if counter is not None and np.any(counter.counts < 0):
            result.give_up("a counter runs backwards in this window", *_COUNTER_KEYS)
            return

    if cycles is None:
        result.give_up(counters.NO_CYCLES, "ipc", "ipc_balance", "frequency_ghz")
    else:
        _add_frequency(result, totals.trace, cycles)
    if instructions is None:
        result.give_up(counters.NO_INSTRUCTIONS, "computation_load_balance", "ipc", "ipc_balance")
    else:
        _add_computation_load_balance(result, instructions.counts)
    if instructions is not None and cycles is not None:
        _add_ipc(result, instructions.counts, cycles.counts)


def _useful_counts(totals: SlotSums, threads: Array, counter_names: tuple[str, ...]) -> _UsefulCounts | None:
    """Returns None if none of the threads records the counter."""
    trace = totals.trace
    counter = counters.find_counter(trace, *counter_names)
    if counter is None:
        return None
    is_measured = CounterSum(counter).measured_on(trace)[threads]
    if not is_measured.any():
        return None

    def by_thread(by_slot: Array) -> Array:
        return np.where(is_measured, _by_location(trace, by_slot, Activity.USEFUL)[threads], np.nan)

    counts, covered_ticks = totals.counter(counter)
    return _UsefulCounts(by_thread(counts), by_thread(covered_ticks))


def _add_frequency(result: Efficiency, trace: Trace, cycles: _UsefulCounts) -> None:
    total_cycles = float(np.nansum(cycles.counts))
    nanoseconds = trace.seconds(np.nansum(cycles.covered_ticks)) * 1e9
    result.inputs["cycles"] = total_cycles
    result.divide("frequency_ghz", total_cycles, nanoseconds, _NOTHING_COUNTED)


def _add_computation_load_balance(result: Efficiency, instructions: Array) -> None:
    mean = float(np.nanmean(instructions))
    most = float(np.nanmax(instructions))
    result.inputs["instructions"] = float(np.nansum(instructions))
    result.inputs["mean_instructions"] = mean
    result.inputs["most_instructions"] = most
    result.divide("computation_load_balance", mean, most, _NOTHING_COUNTED)


def _add_ipc(result: Efficiency, instructions: Array, cycles: Array) -> None:
    has_both = ~np.isnan(instructions) & (cycles > 0)
    result.divide("ipc", instructions[has_both].sum(), cycles[has_both].sum(), _NOTHING_COUNTED)
    ipc = instructions[has_both] / cycles[has_both]
    result.divide("ipc_balance", ipc.sum(), len(ipc) * ipc.max(initial=0), _NOTHING_COUNTED)
    if len(ipc) > 0:
        result.inputs["mean_ipc"] = float(ipc.mean())
        result.inputs["most_ipc"] = float(ipc.max())


def _add_startup_and_shutdown(result: Efficiency, trace: Trace) -> None:
    window = mpi_window(trace)
    if window:
        result.values["startup_share"] = window.start / trace.duration
        result.values["shutdown_share"] = 1 - window.end / trace.duration
    else:
        result.give_up("no MPI_Init and MPI_Finalize in this trace", "startup_share", "shutdown_share")
