"""Any metric, for any grouping of call paths and locations, within one scope."""

from dataclasses import replace

import numpy as np

from tracetune.analyses.aggregate.groups import Groups, everything
from tracetune.analyses.aggregate.metric import Kind, Metric, ratio, term_value
from tracetune.analyses.aggregate.quantities import CounterSum, Quantity, Seconds, Visits
from tracetune.analyses.aggregate.sums import SlotSums
from tracetune.analyses.contents.roles import roles_of
from tracetune.analyses.memo import per_trace
from tracetune.analyses.selection.rows import subtree_ends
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
            return self._balance(replace(metric, balance=False), groups, inclusive)
        if metric.formula:
            return term_value(metric.formula, lambda leaf: self.values(leaf, groups, inclusive))
        if metric.kind is Kind.MEAN_DURATION:
            return self._mean_duration(groups)
        if metric.kind is Kind.LONGEST_DURATION:
            return self._longest_duration(groups)
        if metric.kind in (Kind.SMALLEST, Kind.LARGEST):
            return self._extreme(metric, groups)

        inclusive = inclusive or metric.kind is Kind.INCLUSIVE_SUM
        measured = self._measured_slots(metric.quantities, inclusive)
        amount = self._sum(metric.amount, groups, inclusive, measured)
        if metric.per is None:
            return amount
        return ratio(amount, self._sum(metric.per, groups, inclusive, measured))

    def total(self, metric: Metric) -> float:
        """The value over the whole scope."""
        if metric.adds_up and not metric.unavailable:
            shortcut = metric.amount.total(self.sums)
            if shortcut is not None:
                return shortcut
        return float(self.values(metric, everything(self.trace))[0])

    def occurs(self, groups: Groups) -> Array:
        """A mask of the groups that have time or calls in the scope, in themselves or below."""
        time_and_calls = self._by_slot(Seconds(), inclusive=True) + self.sums.calls
        occurs: Array = _sum_slots(time_and_calls, groups) > 0
        return occurs

    def _by_slot(self, quantity: Quantity, inclusive: bool) -> Array:
        if not inclusive:
            return self.sums.of(quantity)
        if quantity not in self._inclusive:
            self._inclusive[quantity] = _subtree_sums(self.trace, self.sums.of(quantity))
        return self._inclusive[quantity]

    def _measured_slots(self, quantities: list[Quantity], inclusive: bool) -> Array | None:
        """A mask of the slots in which all these quantities were measured, or None if that is every slot."""
        if quantities == [Visits()] and self.trace.header.sampled:
            return self.trace.slots.entered
        masks = []
        for quantity in quantities:
            unfiltered = quantity.unfiltered
            measured_time = unfiltered.measured_time
            if measured_time is not None:
                has_time = self._by_slot(measured_time, inclusive) > 0
                # Two readings at the same moment give an amount without any time.
                has_amount = self._by_slot(unfiltered, inclusive) != 0
                masks.append(has_time | has_amount)
        return np.logical_and.reduce(masks) if masks else None

    def _sum(self, quantity: Quantity, groups: Groups, inclusive: bool, measured: Array | None) -> Array:
        """A group without any measured slot has no value."""
        amounts = groups.members(self._by_slot(quantity, inclusive))
        if inclusive:
            amounts = amounts * groups.outermost
        if measured is None:
            return _sum_members(amounts, groups)
        totals = _sum_members(amounts * groups.members(measured), groups)
        return np.where(_sum_slots(measured, groups) > 0, totals, np.nan)

    def _mean_duration(self, groups: Groups) -> Array:
        # The paths that a worker inherits from its master have time below them, but the worker never called them.
        seconds = self._by_slot(Seconds(), inclusive=True) * self.trace.slots.entered
        return ratio(_sum_slots(seconds, groups), _sum_slots(self.sums.calls, groups))

    def _longest_duration(self, groups: Groups) -> Array:
        longest_by_slot = self.sums.longest * self.trace.slots.entered
        longest = np.zeros(groups.count)
        np.maximum.at(longest, groups.group, longest_by_slot[groups.slots])
        was_called = (longest > 0) | (_sum_slots(self.sums.calls, groups) > 0)
        return np.where(was_called, longest / self.trace.header.ticks_per_second, np.nan)

    def _extreme(self, metric: Metric, groups: Groups) -> Array:
        assert isinstance(metric.amount, CounterSum)
        choose = np.fmin if metric.kind is Kind.SMALLEST else np.fmax
        by_slot = np.full(len(self.trace.slots), np.nan)
        choose.at(by_slot, *self.sums.measurements(metric.amount.counter))
        by_group = np.full(groups.count, np.nan)
        choose.at(by_group, groups.group, by_slot[groups.slots])
        return by_group

    def _balance(self, metric: Metric, groups: Groups, inclusive: bool) -> Array:
        """The mean over the maximum across the threads of a like role. For code that no thread runs, across streams."""
        trace = self.trace
        values = self.values(metric, groups.by_location.groups, inclusive)
        locations = self.sums.locations
        measured = metric.amount.measured_on(trace)
        if measured is not None:
            locations = locations & measured
        is_stream = trace.locations.kind == LocationKind.ACCELERATOR
        roles = roles_of(trace)
        across_threads = _balance_across(locations & trace.is_thread, roles, metric, groups, values)
        across_streams = _balance_across(locations & is_stream, roles, metric, groups, values)
        return np.where(np.isnan(across_threads), across_streams, across_threads)


def running_sum(amounts: Array) -> Array:
    """The sum before each element, and lastly that of all.

    It has extended precision, so that a small difference of two large sums keeps its digits.
    """
    return np.concatenate([[0], np.cumsum(amounts, dtype=np.longdouble)])


def _balance_across(peers: Array, roles: Array, metric: Metric, groups: Groups, values: Array) -> Array:
    """`peers` is a mask of locations, and `values` has an entry for each part of `groups.by_location`."""
    split = groups.by_location
    counted = peers[split.location] & ~np.isnan(values)
    group = split.whole[counted]
    largest = np.zeros(groups.count)
    np.maximum.at(largest, group, values[counted])

    # A peer that never ran the code counts as zero in a sum. It has no ratio, so there it does not count at all.
    if not metric.adds_up:
        peer_count = np.bincount(group, minlength=groups.count)
    elif groups.places:
        peers_by_place = np.bincount(groups.places.of_location[peers], minlength=len(peers))
        peer_count = peers_by_place[groups.places.of_group]
    else:
        # Only the roles count that have a part in it: a thread of another kind was never meant to run this code.
        has_some = values[counted] != 0
        role_count = int(roles.max(initial=0)) + 1
        pairs = np.unique(group[has_some].astype(np.int64) * role_count + roles[split.location[counted][has_some]])
        group_of_pair, role = np.divmod(pairs, role_count)
        peer_count = sums(group_of_pair, np.bincount(roles[peers], minlength=role_count)[role], groups.count)
    return ratio(sums(group, values[counted], groups.count), largest * peer_count)


def _sum_slots(by_slot: Array, groups: Groups) -> Array:
    """Each group's sum, from an amount for each slot of the trace."""
    return _sum_members(groups.members(by_slot), groups)


def _sum_members(amounts: Array, groups: Groups) -> Array:
    """Each group's sum, from an amount for each entry of `groups.slots`."""
    if groups.count == 1:
        # Several times faster, and the metric tree needs one such sum for each of its rows.
        return np.array([amounts.sum()], float)
    return sums(groups.group, amounts, groups.count)


def _subtree_sums(trace: Trace, amounts: Array) -> Array:
    """Inclusive amounts. Of the slots of one path on one location, the first gets the sum, and the others zero."""
    first, stop = _subtree_slots(trace)
    running = running_sum(amounts)
    inclusive = np.zeros(len(amounts))
    is_single_slot = stop == first + 1  # its amount is exact as it is
    inclusive[first] = np.where(is_single_slot, amounts[first], running[stop] - running[first])
    return inclusive


@per_trace
def _subtree_slots(trace: Trace) -> tuple[Array, Array]:
    """For each path on each location, the range of the slots in its subtree."""
    keys = trace.slot_keys // ACTIVITIES  # location * the number of paths + path
    first = np.flatnonzero(run_starts(keys))
    path = trace.slots.path[first]
    subtree_size = subtree_ends(trace)[path] - path
    return first, np.searchsorted(keys, keys[first] + subtree_size)
