"""A profile cannot give what needs a time axis, unless it has stored that. Scalasca's reports store their waits."""

from dataclasses import replace

from tracetune.analyses.aggregate.metric import Kind, Metric
from tracetune.analyses.aggregate.quantities import Added, CounterSum, Quantity, Remainder, Seconds, Visits
from tracetune.analyses.contents.records import NO_TIME_AXIS
from tracetune.analyses.waits.patterns import WAITING_TOTALS
from tracetune.traces.codes import LONGEST_VISIT
from tracetune.traces.trace import Trace

_DELAYS = ("latesender", "latereceiver", "barrier", "n2n", "12n", "n21", "ompbarrier")
# For each of our metrics, those of Score-P and Scalasca that add up to it.
_STORED_AS = {
    "late_sender": ("mpi_latesender",),
    "wrong_order": ("mpi_latesender_wo",),
    "wrong_order_same_source": ("mpi_lswo_same",),
    "wrong_order_different_sources": ("mpi_lswo_different",),
    "late_receiver": ("mpi_latereceiver",),
    "wait_at_barrier": ("mpi_barrier_wait",),
    "wait_at_nxn": ("mpi_wait_nxn",),
    "barrier_completion": ("mpi_barrier_completion",),
    "nxn_completion": ("mpi_nxn_completion",),
    "late_broadcast": ("mpi_latebroadcast",),
    "early_reduce": ("mpi_earlyreduce",),
    "early_scan": ("mpi_earlyscan",),
    "wait_at_finalize": ("mpi_finalize_wait",),
    "wait_at_create": ("mpi_rma_wait_at_create",),
    "wait_at_free": ("mpi_rma_wait_at_free",),
    "wait_at_fence": ("mpi_rma_wait_at_fence",),
    "early_fence": ("mpi_rma_early_fence",),
    "late_post": ("mpi_rma_sync_late_post", "mpi_rma_comm_late_post"),
    "early_wait": ("mpi_rma_early_wait",),
    "late_complete": ("mpi_rma_late_complete",),
    "lock_contention": ("mpi_rma_sync_lock_competition", "mpi_rma_comm_lock_competition"),
    "omp_implicit_barrier_wait": ("omp_ibarrier_wait",),
    "omp_explicit_barrier_wait": ("omp_ebarrier_wait",),
    "omp_lock_wait": ("omp_lock_contention_critical", "omp_lock_contention_api"),
    "mutex_contention": ("pthread_lock_contention_mutex_lock",),
    "condition_wait": ("pthread_lock_contention_conditional",),
    "delay_cost": tuple(f"delay_{name}{term}" for name in _DELAYS for term in ("", "_longterm")),
    "bytes_received": ("bytes_rcvd",),
    "io_bytes": ("io_bytes_read", "io_bytes_written"),
}
_SUMS_OF_CHILDREN = ("mpi_completion", *(total.key for total in WAITING_TOTALS))


def as_a_profile_has_them(trace: Trace, built_in: dict[str, Metric]) -> dict[str, Metric]:
    counters = {name: counter for counter, name in enumerate(trace.counters.name)}
    metrics = {key: _from_counters(trace, metric, counters) for key, metric in built_in.items()}
    for key in _SUMS_OF_CHILDREN:
        parts = tuple(metric.amount for metric in metrics.values() if metric.parent == key and not metric.unavailable)
        if parts:
            metrics[key] = replace(metrics[key], amount=Added(parts), unavailable="", relevant=True)
    if not metrics["mpi_wait"].unavailable:
        known = tuple(metrics[key].amount for key in ("mpi_wait", "mpi_completion") if not metrics[key].unavailable)
        rest = Remainder(metrics["mpi_time"].amount, known)
        metrics["mpi_unexamined"] = replace(built_in["mpi_unexamined"], label="The rest", amount=rest)
    return metrics


def _from_counters(trace: Trace, metric: Metric, counters: dict[str, int]) -> Metric:
    if metric.kind is Kind.LONGEST_DURATION:
        if LONGEST_VISIT not in counters:
            return _absent(metric)
        return replace(metric, amount=CounterSum(counters[LONGEST_VISIT]), kind=Kind.LARGEST)
    if all(isinstance(quantity, Seconds | Visits | CounterSum) for quantity in metric.quantities):
        return metric
    names = [metric.key] if metric.key in counters else _STORED_AS.get(metric.key, ())
    stored = [counters[name] for name in names if name in counters]
    if not stored:
        return _absent(metric)
    parts: tuple[Quantity, ...] = tuple(map(CounterSum, stored))
    has_some = any(counter in trace.measurements.counter for counter in stored)
    return replace(metric, amount=Added(parts), unavailable="", relevant=has_some)


def _absent(metric: Metric) -> Metric:
    return replace(metric, unavailable=f"{NO_TIME_AXIS}, and this one has not stored it", relevant=False)
