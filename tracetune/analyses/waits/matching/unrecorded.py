"""Matches by name and order the collective calls for which a tool writes no record, where only one reading is possible.

Score-P 7 writes none in non-blocking collectives, and Extrae none in the calls on windows and files.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.sites import Sites, sites_of_paths
from tracetune.analyses.contents import call_kinds
from tracetune.analyses.contents.call_kinds import mpi_calls
from tracetune.analyses.contents.records import marks_of_kind
from tracetune.analyses.memo import per_trace
from tracetune.basics.arrays import Array, distinct, occurrence, offsets_of
from tracetune.traces.codes import COLLECTIVE_OPERATIONS, OtherCollective
from tracetune.traces.tables import Collectives
from tracetune.traces.trace import Trace

_NON_BLOCKING = {f"i{name.lower()}": code for code, name in enumerate(COLLECTIVE_OPERATIONS)}
_ON_WINDOWS = {
    r"win_(create|allocate)\w*": OtherCollective.WINDOW_CREATION,
    "win_fence": OtherCollective.WINDOW_FENCE,
    "win_free": OtherCollective.WINDOW_RELEASE,
}
_ON_FILES = (
    "file_open",
    "file_close",
    r"file_(read|write)(_at)?_(all|ordered)(_begin)?",
    "file_(set_view|set_size|sync|preallocate)",
)


class _Family(NamedTuple):
    """Calls that every rank must make in the same order."""

    operations: dict[str, int]  # by a pattern for `mpi_calls`
    is_blocking: bool = True
    may_be_private: bool = False  # programs often make them on MPI_COMM_SELF, so they must overlap to count


_FAMILIES = (
    _Family(_NON_BLOCKING, is_blocking=False),
    _Family(dict(_ON_WINDOWS)),
    *(_Family({names: OtherCollective.FILE}, may_be_private=True) for names in _ON_FILES),
)


class Unrecorded(NamedTuple):
    records: Collectives  # without communicator, root or sizes
    operation: Array  # a number that the calls of one operation share


@per_trace
def unrecorded_collectives(trace: Trace) -> Unrecorded:
    pieces = list(_matched_families(trace))
    first_numbers = offsets_of([len(piece.records) for piece in pieces])
    numbers = [piece.operation + first for piece, first in zip(pieces, first_numbers, strict=False)]
    return Unrecorded(
        Collectives.joined(piece.records for piece in pieces), np.concatenate([np.zeros(0, np.int64), *numbers])
    )


def _matched_families(trace: Trace) -> Iterator[Unrecorded]:
    rank_count = _size_of_every_communicator(trace)
    if rank_count < 2:
        return
    for family in _FAMILIES:
        if not mpi_calls(trace, "|".join(family.operations)).any():
            continue
        operation_of_path = np.full(len(trace.paths), -1)
        for names, code in family.operations.items():
            operation_of_path[mpi_calls(trace, names)] = code
        calls = sites_of_paths(trace, operation_of_path >= 0)
        if calls.hold(trace.collectives.row).any() or not _are_alike(trace, calls, operation_of_path, rank_count):
            continue

        number = occurrence(calls.location)
        if family.may_be_private:
            last_enter = calls.start.reshape(rank_count, -1).max(axis=0)
            first_leave = calls.end.reshape(rank_count, -1).min(axis=0)
            overlaps = (first_leave >= last_enter)[number]
            calls = calls.take(overlaps)
            number = number[overlaps]
        yield Unrecorded(_as_records(calls, operation_of_path[calls.path], family), number)


def _size_of_every_communicator(trace: Trace) -> int:
    """The number of ranks if all communicators of several ranks hold all of them, and otherwise 0."""
    communicators = trace.communicators
    sizes = np.diff(communicators.first_member, append=len(trace.members))
    is_shared = np.array([paradigm == "mpi" for paradigm in communicators.paradigm], bool) & (sizes > 1)
    shared_sizes = distinct(sizes[is_shared])
    if len(shared_sizes) != 1 or communicators.first_group_size[is_shared].any():
        return 0
    return int(shared_sizes[0])


def _are_alike(trace: Trace, calls: Sites, operation_of_path: Array, rank_count: int) -> bool:
    """Whether one thread of each rank makes these calls, and all make the same ones in the same order."""
    locations, counts = np.unique(calls.location, return_counts=True)
    has_every_rank = len(locations) == len(distinct(trace.locations.process[locations])) == rank_count
    if not has_every_rank or np.ptp(counts):
        return False
    operations = operation_of_path[calls.path].reshape(rank_count, -1)
    return bool(np.all(operations == operations[0]))


def _as_records(calls: Sites, operation: Array, family: _Family) -> Collectives:
    return Collectives.of(
        location=calls.location,
        row=calls.row,
        time=calls.start,
        end_row=calls.last_row,
        end_time=calls.end,
        operation=operation,
        blocking=family.is_blocking,
        communicator=-1,
        root=-1,
        bytes_sent=1,
        bytes_received=1,
    )


def completing_rows(trace: Trace, starts: Sites) -> Array:
    """For non-blocking operations whose end has no record, the first row of the call that ends each, or -1.

    A *round* is some starts of one location, and the waits and tests until its next start.
    """
    rows = np.full(len(starts), -1)
    if len(starts) == 0:
        return rows
    by_row = np.argsort(starts.row)
    start_rows = starts.row[by_row]
    location = starts.location[by_row]
    candidates = _Candidates(trace)
    next_start = np.minimum(np.append(start_rows[1:], len(trace.rows)), trace.row_offsets[location + 1])
    firsts = np.searchsorted(candidates.calls.row, start_rows).tolist()
    stops = np.searchsorted(candidates.calls.row, next_start).tolist()

    first_of_round = 0
    carried_over = 0  # operations of earlier rounds that must still be under way
    for index, (first, stop) in enumerate(zip(firsts, stops, strict=True)):
        if index > 0 and location[index] != location[index - 1]:
            first_of_round = index
            carried_over = 0
        if first == stop:
            continue
        members = by_row[first_of_round : index + 1]
        if not carried_over:
            rows[members] = candidates.only_row(slice(first, stop), len(members))
        carried_over = candidates.left_open(slice(first, stop), carried_over + len(members))
        first_of_round = index + 1
    return rows


class _Candidates:
    """The calls that may have ended such an operation. One that ends a single request is taken by any record in it."""

    def __init__(self, trace: Trace) -> None:
        calls = sites_of_paths(trace, mpi_calls(trace, f"wait(all|any|some)?|{call_kinds.TESTS}"))
        recorded_rows = [
            trace.receives.row,
            trace.sends.completion_row,
            trace.collectives.end_row,
            marks_of_kind(trace, "MpiRequestTest").row,
            marks_of_kind(trace, "MpiRequestCancelled").row,
        ]
        is_empty = ~calls.hold(np.concatenate(recorded_rows))
        ends_many = mpi_calls(trace, "waitall")[calls.path]
        is_possible = is_empty | ends_many
        self.calls = calls.take(is_possible)
        self._ends_many = ends_many[is_possible]
        self._is_test = mpi_calls(trace, call_kinds.TESTS)[self.calls.path]
        self._is_empty_wait = is_empty[is_possible] & ~self._is_test

    def only_row(self, round_: slice, operation_count: int) -> int:
        """The row of the one call that can have ended all the operations of a round, or -1."""
        rows = self.calls.row[round_]
        for is_likely in (self._is_empty_wait[round_], self._ends_many[round_]):
            if is_likely.any():
                can_end_all = operation_count == 1 or self._ends_many[round_][is_likely].all()
                return int(rows[is_likely][0]) if is_likely.sum() == 1 and can_end_all else -1
        is_one_loop = not np.ptp(self.calls.path[round_])
        return int(rows[-1]) if is_one_loop and operation_count == 1 else -1

    def left_open(self, round_: slice, operation_count: int) -> int:
        if self._ends_many[round_].any():
            return 0
        return max(operation_count - (round_.stop - round_.start), 0)
