"""Which calls cannot return before which others have begun, whether or not they had to wait in this run."""

from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.sites import Sites
from tracetune.analyses.waits.matching.meetings import Meetings
from tracetune.basics.arrays import Array


@dataclass(frozen=True)
class Side:
    """The calls on one side of some dependencies."""

    calls: Sites
    dependency: Array  # the number of the dependency that each call belongs to
    record_time: Array  # when the trace saw each call do its part, such as send or receive the message
    # Whether correct clocks can never show the waiting side's record first. Only then does it help to align clocks.
    is_strict: Array | bool


@dataclass(frozen=True)
class Dependencies:
    """No waiting call can return until every awaited call with the same dependency number has begun.

    A message has one call on each side. A barrier has all of its calls on both.
    """

    awaited: Side
    waiting: Side


def one_to_one(*, awaited: Sites, waiting: Sites) -> Dependencies:
    """Each waiting call depends on the awaited call at the same index."""
    number = np.arange(len(awaited))
    return Dependencies(
        awaited=Side(awaited, number, awaited.start, is_strict=False),
        waiting=Side(waiting, number, waiting.end, is_strict=False),
    )


def all_to_all(meetings: Meetings, *, is_strict: bool) -> Dependencies:
    """Each call depends on all the calls of its meeting."""
    calls = meetings.calls
    return Dependencies(
        awaited=Side(calls, meetings.number, calls.start, is_strict),
        waiting=Side(calls, meetings.number, calls.end, is_strict),
    )
