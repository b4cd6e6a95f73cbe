"""The states that a trial of an experiment can be in."""

from enum import StrEnum


class TrialStatus(StrEnum):
    """The values are stored in results.sqlite and printed for scripts to read, so they must not change."""

    RUNNING = "running"
    MEASURED = "measured"
    DROPPED = "dropped"  # clearly behind the leader after its first runs
    SAME_BINARY = "same binary"  # as an earlier trial, whose runs count for both
    SAME_HOT_CODE = "same hot code"  # as the trial that it was derived from, so it was not run
    PREDICTED_SLOWER = "predicted slower"  # than that trial, so it was not run

    COMPILE_ERROR = "compile error"
    CRASH = "crash"
    WRONG_ANSWER = "wrong answer"
    TIME_OUT = "time-out"
    OUT_OF_MEMORY = "out of memory"

    @property
    def is_failure(self) -> bool:
        return self not in _WORKING | _NOT_RUN


class Failure(Exception):
    """A trial did not build, or its run went wrong. That is a result of the trial, and the experiment goes on."""

    def __init__(self, status: TrialStatus, log: str) -> None:
        super().__init__(status, log)
        self.status = status
        self.log = log


_WORKING = frozenset({TrialStatus.RUNNING, TrialStatus.MEASURED, TrialStatus.DROPPED, TrialStatus.SAME_BINARY})
_NOT_RUN = frozenset({TrialStatus.SAME_HOT_CODE, TrialStatus.PREDICTED_SLOWER})
