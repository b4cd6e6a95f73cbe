"""Any metric, for any grouping of call paths and locations, within one scope."""

import dataclasses

import numpy as np

from tracetune.analyses.aggregate.groups import Groups, everything
from tracetune.analyses.aggregate.metric import Kind, Metric, term_value
from tracetune.analyses.aggregate.quantities import CounterSum, Quantity, Seconds, Visits
from tracetune.analyses.aggregate.sums import SlotSums
from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.rows import reach
from tracetune.analyses.selection.selection import Scope
from tracetune.basics.arrays import Array, run_starts, sums
from tracetune.traces.codes import ACTIVITIES, LocationKind
from tracetune.traces.trace import Trace


class Profile:
    """Values come as arrays of floats, one for each group, with NaN for an absent one."""

    def __init__(self, trace: Trace, scope: Scope) -> None:
        self.trace = trace
        self.scope = scope
        self.sums = SlotSums(trace, scope)
        self._inclusive: dict[Quantity, Array] = {}

    def values(self, metric: Metric, groups: Groups, inclusive: bool = False) -> Array:
        if metric.unavailable:
            return np.full(groups.count, np.nan)
        if metric.balance:
            return self._balance(dataclasses.replace(metric, balance=False), groups, inclusive)
        if metric.formula:
            return term_value(metric.formula, lambda leaf: self.values(leaf, groups, inclusive))
        if metric.kind is Kind.MEAN_DURATION:
            # A worker's inherited paths have time below them, but are not calls of its own.
            seconds = self._by_slot(Seconds(), inclusive=True) * self.trace.slots.entered
            return ratio(_added(seconds, groups), _added(self.sums.calls, groups))
        if metric.kind is Kind.LONGEST_DURATION:
            return self._longest(groups)
        inclusive = inclusive or metric.kind is Kind.INCLUSIVE_SUM
        if metric.per is None:
            return self._total(metric.amount, groups, inclusive, self._measured(inclusive, metric.amount))
        measured = self._measured(inclusive, metric.amount, metric.per)
        return ratio(*(self._total(each, groups, inclusive, measured) for each in (metric.amount, metric.per)))

    def total(self, metric: Metric) -> float:
        quick = metric.amount.total(self.sums) if metric.adds_up and not metric.unavailable else None
        return float(self.values(metric, everything(self.trace))[0]) if quick is None else quick

    def occurs(self, groups: Groups) -> Array:
        """A mask of the groups that have time or calls in the scope, in themselves or below."""
        present: Array = _added(self._by_slot(Seconds(), inclusive=True) + self.sums.calls, groups) > 0
        return present

    def _by_slot(self, quantity: Quantity, inclusive: bool) -> Array:
        if inclusive and quantity not in self._inclusive:
            self._inclusive[quantity] = _rolled_up(self.trace, self.sums.of(quantity))
        return self._inclusive[quantity] if inclusive else self.sums.of(quantity)

    def _measured(self, inclusive: bool, *quantities: Quantity) -> Array | None:
        """A mask of the slots that have all these quantities, if not all do. A counter ends with its readings."""
        if quantities == (Visits(),) and self.trace.header.sampled:
            return self.trace.slots.entered
        masks = [
            (self._by_slot(CounterSum(each.counter, coverage=True), inclusive) > 0)
            | (self._by_slot(each, inclusive) != 0)
            for each in (quantity.unfiltered for quantity in quantities)
            if isinstance(each, CounterSum)
        ]
        return np.logical_and.reduce(masks) if masks else None

    def _total(self, quantity: Quantity, groups: Groups, inclusive: bool, measured: Array | None) -> Array:
        amounts = self._by_slot(quantity, inclusive)[groups.slots]
        if inclusive:
            amounts *= groups.outermost
        if measured is None:
            return _by_group(amounts, groups)
        totals = _by_group(amounts * measured[groups.slots], groups)
        return np.where(_added(measured, groups) > 0, totals, np.nan)

    def _longest(self, groups: Groups) -> Array:
        longest = np.zeros(groups.count)
        np.maximum.at(longest, groups.group, (self.sums.longest * self.trace.slots.entered)[groups.slots])
        was_called = (longest > 0) | (_added(self.sums.calls, groups) > 0)
        return np.where(was_called, longest / self.trace.header.ticks_per_second, np.nan)

    def _balance(self, metric: Metric, groups: Groups, inclusive: bool) -> Array:
        """Across the threads; for what runs only on accelerators, across those."""
        trace, split = self.trace, groups.by_location
        values = self.values(metric, split.groups, inclusive)
        measured = metric.amount.measured_on(trace)
        balance = np.full(groups.count, np.nan)
        for peers in (trace.is_thread, trace.locations.kind == LocationKind.ACCELERATOR):
            peers = peers & self.sums.locations & (True if measured is None else measured)
            counted = peers[split.location] & ~np.isnan(values)
            whole, largest = split.whole[counted], np.zeros(groups.count)
            np.maximum.at(largest, whole, values[counted])
            # A thread that never ran the code has none of a sum, but has no ratio at all.
            members = np.full(groups.count, np.count_nonzero(peers))
            if not metric.adds_up:
                members = np.bincount(whole, minlength=groups.count)
            elif groups.places:
                members = np.bincount(groups.places[0][peers], minlength=len(peers))[groups.places[1]]
            found = ratio(sums(whole, values[counted], groups.count), largest * members)
            balance = np.where(np.isnan(balance), found, balance)
        return balance


def ratio(amounts: Array, pers: Array) -> Array:
    result: Array = np.divide(amounts, pers, out=np.full(len(amounts), np.nan), where=pers != 0)
    return result


def _added(by_slot: Array, groups: Groups) -> Array:
    return _by_group(by_slot[groups.slots], groups)


def _by_group(amounts: Array, groups: Groups) -> Array:
    """A plain sum is several times faster, and the metric tree has one for each row."""
    return np.array([amounts.sum()], float) if groups.count == 1 else sums(groups.group, amounts, groups.count)


def _rolled_up(trace: Trace, amounts: Array) -> Array:
    """The first slot of each (location, path) gets the sum of its subtree, and the others nothing."""
    heads, stops = _subtree_slots(trace)
    # Extended precision keeps a small subtree's digits beside the large sum before it.
    running = np.concatenate([[0], np.cumsum(amounts, dtype=np.longdouble)])
    inclusive = np.zeros(len(amounts))
    inclusive[heads] = np.where(stops == heads + 1, amounts[heads], running[stops] - running[heads])
    return inclusive


@per_trace
def _subtree_slots(trace: Trace) -> tuple[Array, Array]:
    pairs = trace.slot_keys // ACTIVITIES
    heads = np.flatnonzero(run_starts(pairs))
    path = trace.slots.path[heads]
    return heads, np.searchsorted(pairs, pairs[heads] - path + reach(trace)[path])
