"""The loop: watch, weigh gain against cost, rebuild, swap, and keep or roll back."""

import os
import queue
import re
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import asdict, replace
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from tracetune.basics.errors import Cancelled, FileError, UsageError
from tracetune.basics.units import Unit, show
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.live import bounds
from tracetune.tuning.live.link import Link
from tracetune.tuning.live.monitor import Monitor, Sample, has_counters
from tracetune.tuning.live.remedies import Remedy, check_names, remedies
from tracetune.tuning.measure.watching import Watch
from tracetune.tuning.running.commands import Control

_TICK_S, _CALM_TICK_S = 0.02, 0.25
_FEWEST_CALLS, _SHORTEST_LOOK_S, _SECOND_LOOK_S = 4, 0.08, 0.4
_COMPILE_S = 0.3  # until one was timed
_CLEARLY_SLOWER = 2.0
_OF_THE_RUN_TIME = ("completed.", "__", "_", "dtor_idx", ".gomp", "DW.")
_VARIABLE = re.compile(r"^\w+ ([lg]) {5}[O ] \.[tl]?(?:bss|data)\s.*?(\S+)$", re.MULTILINE)
MOST_REVERSALS = 2


class Adaptation:
    def __init__(
        self, experiment: Experiment, kernel: str, chosen: Sequence[str] = (), reversals: int = MOST_REVERSALS
    ) -> None:
        """Without sources, the run command starts a program that is built already. Without a kernel, it is watched."""
        check_names(chosen)
        if not (experiment.all_sources or experiment.build) and "{program}" in experiment.run:
            raise UsageError("name the program's sources, or give the command that runs it")
        self._experiment, self._kernel, self._chosen, self._reversals = experiment, kernel, chosen, reversals
        self.samples: list[Sample] = []  # these two may be read while it runs
        self.decisions: Callable[[], list[tuple[float, str]]] = list
        self._ended, self._compile_s, self._monitoring_s = threading.Event(), _COMPILE_S, 0.0
        self._flags, self._bound, self._builds, self._rolled_back = experiment.baseline, "", 0, 0

    def run(self, control: Control, trace: Path | None = None, passes_through: bool = False) -> dict[str, Any]:
        with (
            closing(Toolbox(self._experiment, control)) as self._tools,
            ThreadPoolExecutor(1, "tracetune-live") as pool,
        ):
            tools, started = self._tools, queue.SimpleQueue[int | None]()
            self._roof = bounds.ceilings() if has_counters() else None
            self._link = Link.create(tools.work / "link")
            program = self._build_program()
            self._watch = watch = Watch(
                tools, program, trace, {"TRACETUNE_LIVE": str(tools.work / "link")}, passes_through
            )
            self.decisions = watch.decisions
            running = pool.submit(watch.run, started.put)
            running.add_done_callback(lambda _: started.put(None))
            running.add_done_callback(lambda _: self._ended.set())
            try:
                with suppress(Cancelled, psutil.NoSuchProcess):
                    if parent := started.get():
                        with closing(Monitor(parent)) as self._monitor:
                            self._steer()
                            while True:
                                self._tick(_CALM_TICK_S)
                if not self._bound:
                    watch.decide("It ended too soon to be judged, and was left alone")
                watched = watch.finish(running.result())
            except BaseException:
                control.stopped.set()
                raise
            finally:
                self.decisions = watch.decisions().copy  # their file goes with the work folder
        swaps = self._link.active - self._rolled_back - bool(self._link.failed)
        found = {"class": self._bound or None, "flags": self._flags, "swaps": swaps}
        return found | {
            "reversals": self._rolled_back,
            **watched.summary(),
            "samples": [asdict(each) for each in self.samples],
        }

    def _build_program(self) -> Path | None:
        tools, kernel = self._tools, self._kernel
        if kernel and not (tools.folder / kernel).is_file():
            raise FileError(tools.folder / kernel, "no such source file")
        if not (sources := [each for each in tools.experiment.sources if each != kernel]):
            return None
        libraries = [self._build_kernel(self._flags)] if kernel else []
        tools.compile(
            sources[0],
            self._flags,
            *sources,
            *libraries,
            "-rdynamic",
            "-o",
            tools.work / Path(sources[0]).stem,
            *tools.libraries,
        )
        return tools.work / Path(sources[0]).stem

    def _build_kernel(self, flags: str) -> Path:
        """Its own functions stay its own, while its global variables remain those that the program already has."""
        tools, self._builds, began = self._tools, self._builds + 1, time.monotonic()
        library = tools.work / f"kernel-{self._builds}.so"
        own = ["-fPIC", "-fno-semantic-interposition", "-shared", "-Wl,-Bsymbolic-functions"]
        tools.compile(self._kernel, flags, *own, self._kernel, "-o", library, *tools.libraries)
        # Not nm, which first loads the linker's plugins while the program waits for its faster kernel.
        for binding, name in _VARIABLE.findall(tools.run(self._kernel, ["objdump", "-t", library])):
            if binding == "g":
                self._link.variable = name.encode()[:511]
            elif not name.startswith(_OF_THE_RUN_TIME):
                raise FileError(
                    self._kernel, f"a swap would lose the value of its static variable {name}; make that global"
                )
        self._compile_s = time.monotonic() - began
        return library

    def _tick(self, seconds: float = _TICK_S) -> None:
        if self._ended.wait(seconds):
            raise Cancelled("the program has ended")
        began = time.thread_time()
        self.samples.append(replace(self._monitor.sample(), call_s=median(self._link.since_swap()[-5:] or [0]) or None))
        self._monitoring_s += time.thread_time() - began

    def _steer(self) -> None:
        link, decide, library = self._link, self._watch.decide, None
        self._tick()
        while self._kernel and not link.calls:  # its start-up says nothing of the kernel
            self._tick(min(_TICK_S + self.samples[-1].at_s / 50, _CALM_TICK_S))
        first, share, level = self._observe()
        self._bound, grounds = bounds.classify(first, self.samples[-1], self._roof)
        decide(f"The program is {self._bound}: {grounds}")
        if not self._kernel:
            return
        source = (self._tools.folder / self._kernel).read_text(errors="replace")
        cores, flags = len(os.sched_getaffinity(0)), f"{self._experiment.cflags} {self._flags}"
        if not (candidates := remedies(self._bound, self._chosen, self._tools.compiler, source, flags, cores)):
            decide("No rebuild can help it, so it is left alone")
        for remedy in candidates:
            if link.failed:
                return
            if self._rolled_back >= self._reversals:
                decide(f"Stops after {self._rolled_back} reversals")
                return
            if self._is_worth(remedy, share) and (built := self._swapped(remedy, level, library)):
                library, self._flags = built, remedy.added_to(self._flags)
                _, share, level = self._observe()

    def _observe(self) -> tuple[Sample, float, float]:
        """The sample at which it began to look, the kernel's share of the time since, and its seconds for a call."""
        link = self._link
        first, calls, busy, done = self.samples[-1], link.calls, link.kernel_seconds, link.progress
        while self.samples[-1].at_s - first.at_s < _SHORTEST_LOOK_S or (
            self._kernel and link.calls < calls + _FEWEST_CALLS - 1
        ):
            self._tick()
        seconds = self.samples[-1].at_s - first.at_s
        self._pace = (link.progress - done) / seconds
        recent = link.since_swap()[calls - link.calls :]
        return first, min((link.kernel_seconds - busy) / seconds, 1), median(recent or [0])

    def _is_worth(self, remedy: Remedy, share: float) -> bool:
        """By Amdahl's law. A run of unknown length is taken to go on for as long as it has lasted."""
        while True:
            elapsed, is_known = self.samples[-1].at_s, self._pace > 0
            left = (1 - self._link.progress) / self._pace if is_known else elapsed
            gain, cost = (
                left * share * (1 - 1 / remedy.gain),
                self._compile_s + left * self._monitoring_s / len(self.samples) / _CALM_TICK_S,
            )
            if gain > cost or is_known:
                break
            self._tick(_CALM_TICK_S)
        self._watch.decide(
            f"{'Tries' if gain > cost else 'Does not try'} {remedy.name}: the kernel takes {share:.0%} of the "
            f"remaining {_seconds(left)}, so {remedy.gain:.1f} times its speed would gain {_seconds(gain)} "
            f"for a cost of {_seconds(cost)}"
        )
        return gain > cost

    def _swapped(self, remedy: Remedy, before: float, kept: Path | None) -> Path | None:
        """The new library, if it proves faster."""
        link, decide = self._link, self._watch.decide
        try:
            library = self._build_kernel(remedy.added_to(self._flags))
        except FileError as error:
            decide(f"Gives up {remedy.name}: {error}")
            return None
        link.ask_for(library)
        decide(f"Swaps in the kernel built with {remedy.flags}")
        # The first call loads the code and starts the threads, and does not count.
        while len(calls := link.since_swap()[1:]) < _FEWEST_CALLS or (
            sum(calls) < _SHORTEST_LOOK_S and len(calls) < 60
        ):
            if len(calls) > 1 and min(calls) > _CLEARLY_SLOWER * before:
                break
            self._tick()
        # New threads may share a core until the scheduler parts them, so a slightly slower kernel gets more time.
        patience = self.samples[-1].at_s + _SECOND_LOOK_S
        while before <= median(calls) <= _CLEARLY_SLOWER * before and self.samples[-1].at_s < patience:
            self._tick()
            calls = link.since_swap()[1:]
        if link.failed == link.wanted:
            problem = link.problem.decode(errors="replace").removeprefix(f"{library}: ")
            decide(
                f"Gives up: the program cannot take the new kernel ({problem}). "
                'It must be linked with -rdynamic, and a kernel in C++ must be extern "C"'
            )
            return None
        if (after := median(calls)) < before:
            decide(f"Keeps {remedy.name}: a call takes {_seconds(after)}, and took {_seconds(before)}")
            return library
        link.ask_for(kept)
        self._rolled_back += 1
        decide(f"Rolls {remedy.name} back: a call takes {_seconds(after)}, and took {_seconds(before)}")
        while link.active != link.wanted:
            self._tick()
        return None


def _seconds(value: float) -> str:
    return show(value, Unit.SECONDS)
