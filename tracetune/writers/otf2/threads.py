"""Follows a location through its OpenMP teams and tasks.

There the call stack is not the call path: a worker inherits the start of its path without having entered it, and each
task has a stack of its own.
"""

from collections import defaultdict
from dataclasses import dataclass

from tracetune.readers.otf2.library import UNDEFINED_32
from tracetune.traces.codes import ENTER_FLAG, IMPLICIT_TASK, LEAVE_FLAG, Op
from tracetune.traces.tables import Paths
from tracetune.writers.common.walk import StackChange
from tracetune.writers.otf2.point_events import Event
from tracetune.writers.otf2.regions import PARADIGM_CODES

_OPENMP = PARADIGM_CODES["openmp"]
_TASK_RECORDS = {
    Op.TASK_CREATE: "ThreadTaskCreate",
    Op.TASK_SWITCH: "ThreadTaskSwitch",
    Op.TASK_COMPLETE: "ThreadTaskComplete",
}


@dataclass
class _Team:
    communicator: int
    running_task: int = IMPLICIT_TASK


class ThreadState:
    def __init__(self, paths: Paths) -> None:
        self._subtree_end = paths.subtree_end
        self._stack_of_task: dict[int, list[int]] = defaultdict(list)
        self._teams = [_Team(UNDEFINED_32)]  # innermost last; the first stands for the time outside any team

    @property
    def stack(self) -> list[int]:
        """The call paths that are open. A team's implicit task goes on with the stack of the task that forked it."""
        for team in reversed(self._teams):
            if team.running_task != IMPLICIT_TASK:
                return self._stack_of_task[team.running_task]
        return self._stack_of_task[IMPLICIT_TASK]

    def follow_row(self, path: int, flags: int) -> StackChange:
        stack = self.stack
        if flags & ENTER_FLAG:
            stack.append(path)
            return (), (path,)
        if not (flags & LEAVE_FLAG and stack):
            return (), ()
        # Where the reader repaired a stack, one leave closes several calls: all that the new path is not within.
        left = [stack.pop()]
        while stack and not stack[-1] <= path < self._subtree_end[stack[-1]]:
            left.append(stack.pop())
        return tuple(left), ()

    def follow_event(self, time: int, op: int, subject: int) -> Event:
        """Takes an entry of the trace's thread events into account, and returns it as OTF2's event."""
        if op == Op.FORK:
            return "ThreadFork", time, _OPENMP, subject
        if op == Op.JOIN:
            return "ThreadJoin", time, _OPENMP
        if op == Op.TEAM_BEGIN:
            self._teams.append(_Team(subject % 2**32))
            return "ThreadTeamBegin", time, subject % 2**32
        if op == Op.TEAM_END:
            if len(self._teams) > 1:
                self._teams.pop()
            return "ThreadTeamEnd", time, subject % 2**32
        team = self._teams[-1]
        if op == Op.TASK_SWITCH:
            team.running_task = subject
        return _TASK_RECORDS[Op(op)], time, team.communicator, *_creator_and_generation(subject)


def _creator_and_generation(task: int) -> tuple[int, int]:
    """OTF2 names a task by the thread that created it and a running number. The trace packs the two into one."""
    if task == IMPLICIT_TASK:
        return 0, 0
    return (task >> 32) & 0xFFFF, task & 0xFFFFFFFF
