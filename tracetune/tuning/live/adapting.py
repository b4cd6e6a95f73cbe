"""`adapt`: builds and starts a program, watches it, and lets `Steering` replace its kernel while it runs."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil

from tracetune.basics.errors import Cancelled, UsageError
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.live.comparing import Comparer
from tracetune.tuning.live.kernel_builder import KernelBuilder
from tracetune.tuning.live.link import Link
from tracetune.tuning.live.monitor import Monitor, Sample
from tracetune.tuning.live.observer import Observer
from tracetune.tuning.live.steering import Steering
from tracetune.tuning.measure.watching import Watch, Watched
from tracetune.tuning.remedies.choosing import check_requests
from tracetune.tuning.replay.order import shared_through
from tracetune.tuning.running.commands import Control

MOST_REVERSALS = 2


class Adaptation:
    """One run of a program whose kernel may be rebuilt.

    While it runs, another thread may read `samples` and call `decisions` to show its progress.
    """

    def __init__(
        self, experiment: Experiment, kernel: str, remedies: Sequence[str] = (), reversals: int = MOST_REVERSALS
    ) -> None:
        """`kernel` is the source file to rebuild; without one, the program is only watched.

        `remedies` are names or compiler flags; without any, the program's class decides. If the experiment has no
        sources, its run command must start a program that is built already.
        """
        check_requests(remedies)
        can_be_built = experiment.all_sources or experiment.build
        if not can_be_built and "{program}" in experiment.run:
            raise UsageError("name the program's sources, or give the command that runs it")
        self._experiment = experiment
        self._kernel = kernel
        self._remedies = remedies
        self._most_reversals = reversals
        self.samples: list[Sample] = []
        self.decisions: Callable[[], list[tuple[float, str]]] = list  # returns each one's second, and its text

    def run(
        self, control: Control, trace: Path | None = None, passes_through: bool = False, force: bool = False
    ) -> dict[str, Any]:
        """Runs the program to its end, and returns what `adapt` prints as JSON.

        With `trace`, the run is recorded there. With `passes_through`, the program writes to this process's output.
        """
        with closing(Toolbox(self._experiment, control)) as tools, ThreadPoolExecutor(1, "tracetune-live") as pool:
            link_file = tools.work / "link"
            order_file = tools.work / "order"
            link = shared_through(link_file, Link)
            builder = KernelBuilder(tools, self._kernel, link)
            program = builder.build_program()
            variables = {"TRACETUNE_LIVE": str(link_file), "TRACETUNE_ORDER": str(order_file)}
            watch = Watch(tools, program, trace, variables, passes_through, force)
            comparer = Comparer(link, order_file, self._experiment.check)
            steering = Steering(builder, link, comparer, watch.decide, self._remedies, self._most_reversals)
            self.decisions = watch.decisions
            try:
                watched = self._run_and_steer(pool, watch, steering, link)
            except BaseException:
                control.stopped.set()  # ends the program, or the pool would wait for it
                raise
            finally:
                self.decisions = watch.decisions().copy  # their file is about to be deleted with the work folder
        return {
            "class": steering.bound.value if steering.bound else None,
            "flags": steering.flags,
            "swaps": steering.swaps,
            "reversals": steering.reversals,
            "rejected": steering.rejected,
            "unchecked": steering.unchecked,
            **watched.summary(),
            "samples": [asdict(sample) for sample in self.samples],
        }

    def _run_and_steer(self, pool: ThreadPoolExecutor, watch: Watch, steering: Steering, link: Link) -> Watched:
        """The pool's thread waits for the program, while this one samples and steers it."""
        started = queue.SimpleQueue[int | None]()  # gets the id of the program's parent, or None if it never started
        ended = threading.Event()
        running = pool.submit(watch.run, started.put)
        running.add_done_callback(lambda _: started.put(None))
        running.add_done_callback(lambda _: ended.set())

        # The observer raises `Cancelled` when the program ends, which may be at any step of the steering.
        with suppress(Cancelled, psutil.NoSuchProcess):
            if parent := started.get():
                with closing(Monitor(parent)) as monitor:
                    observer = Observer(monitor, link, ended, self.samples)
                    steering.steer(observer)
                    observer.sample_until_the_end()
        if steering.bound is None:
            watch.decide("It ended too soon to be judged, and was left alone")
        return watch.finish(running.result())
