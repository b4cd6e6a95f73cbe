"""Follows a location through its OpenMP teams and tasks.

There the call stack is not the call path: a worker inherits the start of its path without having entered it, and each
task has a stack of its own.
"""

from collections import defaultdict
from dataclasses import dataclass

from tracetune.readers.otf2.library import UNDEFINED_32
from tracetune.traces.codes import ENTER_FLAG, IMPLICIT_TASK, LEAVE_FLAG, ROOT, BuiltIn, Op
from tracetune.traces.tables import Paths
from tracetune.writers.common.regions import PARADIGM_CODES
from tracetune.writers.common.walk import StackChange
from tracetune.writers.otf2.communicators import ArchiveCommunicators
from tracetune.writers.otf2.ids import Event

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
    def __init__(self, paths: Paths, communicators: ArchiveCommunicators, is_sampled: bool) -> None:
        self._paths = paths
        self._communicators = communicators
        self._is_sampled = is_sampled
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

    def follow_row(self, path: int, flags: int, has_thread_event: bool) -> StackChange:
        stack = self.stack
        if self._is_sampled and (flags & (ENTER_FLAG | LEAVE_FLAG) or not has_thread_event):
            return self._move_to(path, is_enter=bool(flags & ENTER_FLAG))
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

    def _move_to(self, path: int, is_enter: bool) -> StackChange:
        """A sample may change any number of frames. Within a team, an empty stack can begin only with a real enter."""
        stack = self.stack
        parent = self._paths.parent
        if self._paths.region[path] == BuiltIn.FORK_JOIN:
            path = int(parent[path])
        kept = int(parent[path]) if is_enter else path
        left = []
        while stack and not stack[-1] <= kept < self._subtree_end[stack[-1]]:
            left.append(stack.pop())
        is_inherited = not stack and len(self._teams) > 1
        outermost = kept if is_inherited else (stack[-1] if stack else ROOT)
        entered = []
        while path != outermost:
            entered.append(path)
            path = int(parent[path])
        stack += reversed(entered)
        return tuple(left), tuple(reversed(entered))

    def follow_event(self, time: int, op: int, subject: int) -> Event:
        """Takes an entry of the trace's thread events into account, and returns it as OTF2's event."""
        if op == Op.FORK:
            return "ThreadFork", time, _OPENMP, subject
        if op == Op.JOIN:
            return "ThreadJoin", time, _OPENMP
        if op == Op.TEAM_BEGIN:
            self._teams.append(_Team(self._team_id(subject)))
            return "ThreadTeamBegin", time, self._team_id(subject)
        if op == Op.TEAM_END:
            if len(self._teams) > 1:
                self._teams.pop()
            return "ThreadTeamEnd", time, self._team_id(subject)
        team = self._teams[-1]
        if op == Op.TASK_SWITCH:
            team.running_task = subject
        return _TASK_RECORDS[Op(op)], time, team.communicator, *_creator_and_generation(subject)

    def _team_id(self, communicator: int) -> int:
        return self._communicators.id_of(communicator) if communicator >= 0 else UNDEFINED_32


def _creator_and_generation(task: int) -> tuple[int, int]:
    """OTF2 names a task by the thread that created it and a running number. The trace packs the two into one."""
    if task == IMPLICIT_TASK:
        return 0, 0
    return (task >> 32) & 0xFFFF, task & 0xFFFFFFFF
