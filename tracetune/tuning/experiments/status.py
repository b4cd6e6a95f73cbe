"""The states that a trial of an experiment can be in."""

from enum import StrEnum


class TrialStatus(StrEnum):
    """The values are stored in results.sqlite and printed for scripts to read, so they must not change."""

    RUNNING = "running"
    MEASURED = "measured"
    DROPPED = "dropped"  # clearly behind the leader after its first runs
    SAME_BINARY = "same binary"  # as an earlier trial, whose runs count for both

    COMPILE_ERROR = "compile error"
    CRASH = "crash"
    WRONG_ANSWER = "wrong answer"
    TIME_OUT = "time-out"
    OUT_OF_MEMORY = "out of memory"

    @property
    def is_failure(self) -> bool:
        return self not in _WORKING


_WORKING = frozenset({TrialStatus.RUNNING, TrialStatus.MEASURED, TrialStatus.DROPPED, TrialStatus.SAME_BINARY})
