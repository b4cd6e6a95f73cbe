"""Starts a program with the versions that are compiled by then, and hands it the others while it runs."""

import math
import threading
import time
from collections.abc import Callable, Collection, Sequence
from concurrent import futures
from contextlib import suppress
from pathlib import Path

from tracetune.basics.errors import Cancelled, FileError
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.running.commands import Control
from tracetune.tuning.versions.cloning import CHOOSER_SOURCE, Clone, Cloner
from tracetune.tuning.versions.late_linking import LateLinker, has_fixed_address

_POLL_S = 0.05
_BUILT_BEFOREHAND = "Every version was compiled before the start, since {}"


class BackgroundBuild:
    """The compilers work from the moment that this is made until `close`.

    They leave one core to the program, unless that waits for them all.
    """

    def __init__(self, tools: Toolbox, function: str, versions: Sequence[str], wait_s: float) -> None:
        self._wait_s = wait_s
        self._control = tools.control
        self._cloner = Cloner(tools, function)
        self._tools = tools.under(Control())  # the end of the run stops these, and nothing else
        self._linker = LateLinker(self._tools, self._cloner)
        self.variables = self._linker.variables
        self.late: list[Clone] = []  # those that the program started without
        self.failed: dict[str, str] = {}  # why a late version could not be built, by its flags
        self._remark = ""
        self._clones = [self._cloner.plan_clone(flags) for flags in versions]
        self._pool = tools.pool(spared_cores=0 if wait_s == math.inf else 1)
        self._builds = {clone: self._pool.submit(self._cloner.build, clone, self._tools) for clone in self._clones}

    def close(self) -> None:
        self._tools.control.stopped.set()
        self._pool.shutdown(cancel_futures=True)

    def first_program(self) -> Path:
        """Waits for the baseline, and then up to `wait_s` for the others. Raises the error of any that has failed."""
        self._wait_for(self._clones[:1])
        self._wait_for(self._clones, self._wait_s)
        self.late = [clone for clone, build in self._builds.items() if not build.done()]
        self._raise_errors([clone for clone in self._clones if clone not in self.late])
        if self.late and self._linker.has_thread_locals:
            self._remark = _BUILT_BEFOREHAND.format(f"{self._cloner.source} uses thread-local variables")
        elif self.late:
            table = self._linker.build_table()
            program = self._cloner.link(self._clones, CHOOSER_SOURCE, late=self.late, further_objects=[table])
            if not has_fixed_address(program):
                ready = len(self._clones) - len(self.late)
                self._remark = f"Starts with {ready} of {len(self._clones)} versions, while the others are compiled"
                return program
            self._remark = _BUILT_BEFOREHAND.format("the program is not built with -fPIE and -pie")

        self.late = []
        self._wait_for(self._clones)
        self._raise_errors(self._clones)
        return self._cloner.link(self._clones, CHOOSER_SOURCE)

    def deliver(self, decide: Callable[[str], None], ended: threading.Event) -> None:
        """Answers the requests of the program's processes with each late version, until the program has `ended`."""
        if self._remark:
            decide(self._remark)
        with suppress(Cancelled):
            while self.late and not ended.wait(_POLL_S):
                self._hand_over([clone for clone in self.late if self._builds[clone].done()], decide)

    @property
    def is_compiling(self) -> bool:
        return not all(build.done() for build in self._builds.values())

    def whole_program(self, joined: Collection[str]) -> Path:
        """Returns a program that needs nothing of this build, with every version that works.

        `joined` are the flags of the late versions that the run has loaded, which can therefore be linked.
        """
        self._wait_for(self._clones)
        for clone in self.late:
            if error := self._builds[clone].exception():
                self.failed[clone.flags] = str(error)
        try:
            return self._link_working_clones()
        except FileError as error:
            for clone in self.late:
                if clone.flags not in joined:
                    self.failed.setdefault(clone.flags, str(error))
            return self._link_working_clones()

    def _link_working_clones(self) -> Path:
        return self._cloner.link([clone for clone in self._clones if clone.flags not in self.failed], CHOOSER_SOURCE)

    def _hand_over(self, clones: Sequence[Clone], decide: Callable[[str], None]) -> None:
        requests = self._linker.take_requests() if clones else []
        for clone in clones:
            if clone.flags in self.failed:
                continue
            version = self._clones.index(clone)
            try:
                self._builds[clone].result()
                for request in requests:
                    self._linker.answer(request, version, clone)
            except FileError as error:  # which is no reason to end the user's run
                self.failed[clone.flags] = str(error)
                decide(f"Version {version} cannot be built ({error}): {clone.flags}")

    def _wait_for(self, clones: Sequence[Clone], limit_s: float = math.inf) -> None:
        deadline = time.monotonic() + limit_s
        builds = [self._builds[clone] for clone in clones]
        while time.monotonic() < deadline and futures.wait(builds, _POLL_S).not_done:
            self._control.checkpoint()

    def _raise_errors(self, clones: Sequence[Clone]) -> None:
        for clone in clones:
            self._builds[clone].result()
