"""The decisions of `adapt`: classify the program, weigh each remedy, swap it in, and keep it or roll it back."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tracetune.basics.errors import FileError
from tracetune.basics.units import Unit, show
from tracetune.tuning.live import bounds
from tracetune.tuning.live.comparing import Comparer
from tracetune.tuning.live.counters import has_counters
from tracetune.tuning.live.kernel_builder import KernelBuilder
from tracetune.tuning.live.link import Link
from tracetune.tuning.live.observer import FEWEST_CALLS, SHORTEST_MEASUREMENT_S, SLOW_TICK_S, Measurement, Observer
from tracetune.tuning.remedies.choosing import Candidate, candidates_for
from tracetune.tuning.remedies.remedy import Bound, Kernel
from tracetune.tuning.toolchain.compilers import changes_results

_CLEARLY_SLOWER = 2.0  # times the earlier duration of a call
_SECOND_LOOK_S = 0.4
_MOST_CALLS = 60  # that a measurement waits for; the link remembers only a few more


class _Forecast(NamedTuple):
    """What trying a remedy would bring, in seconds."""

    remaining: float  # of the run
    gain: float
    cost: float

    @property
    def pays(self) -> bool:
        return self.gain > self.cost


class Steering:
    """The attributes tell how far it got, since the program may end at any moment."""

    def __init__(
        self,
        builder: KernelBuilder,
        link: Link,
        comparer: Comparer,
        announce: Callable[[str], None],
        requests: Sequence[str],
        most_reversals: int,
    ) -> None:
        """`announce` is called with each decision, in words. `requests` are the remedies that the user asked for."""
        self.bound: Bound | None = None
        self.flags = builder.tools.experiment.baseline  # of the best kernel so far
        self.reversals = 0
        self.rejected: list[str] = []  # the remedies that were not trusted
        self.unchecked: list[str] = []  # those that were swapped in, though their results could not be compared
        self._best_library: Path | None = None  # None stands for the program's own kernel
        self._builder = builder
        self._link = link
        self._comparer = comparer
        self._announce = announce
        self._requests = requests
        self._most_reversals = most_reversals
        # Measuring the ceilings keeps a core busy, so it is done before the program starts.
        self._ceilings = bounds.ceilings() if has_counters() else None

    @property
    def swaps(self) -> int:
        """How many new kernels the program took, including those that were rolled back."""
        swaps = self._link.active - self.reversals  # the link counts a rollback as a swap too
        if self._link.failed:
            swaps -= 1
        return int(swaps)

    def steer(self, observer: Observer) -> None:
        """Returns when nothing is left to try."""
        has_kernel = bool(self._builder.kernel)
        observer.tick()
        if has_kernel:
            observer.wait_for_first_call()  # the program's start-up says nothing about its kernel
        measurement = observer.measure(has_kernel=has_kernel)
        self.bound, grounds = bounds.classify(measurement.first, measurement.last, self._ceilings)
        self._announce(f"The program is {self.bound}: {grounds}")
        if not has_kernel:
            return

        candidates = candidates_for(self._describe_kernel(), self.bound, self._requests)
        if not candidates:
            self._announce("No rebuild can help it, so it is left alone")
        for candidate in candidates:
            if self._link.failed:
                return
            if self.reversals >= self._most_reversals:
                self._announce(f"Stops after {self.reversals} reversals")
                return
            if not self._is_worth_trying(candidate, measurement, observer):
                continue
            if self._try(candidate, measurement.call_seconds, observer):
                measurement = observer.measure(has_kernel=True)

    def _describe_kernel(self) -> Kernel:
        tools = self._builder.tools
        return Kernel(
            source=(tools.folder / self._builder.kernel).read_text(errors="replace"),
            flags=f"{tools.experiment.cflags} {self.flags}",
            compiler_family=tools.compiler.family,
            cores=len(os.sched_getaffinity(0)),
        )

    def _is_worth_trying(self, candidate: Candidate, measurement: Measurement, observer: Observer) -> bool:
        """If the run's length is unknown, this waits until the run has lasted long enough for the remedy to pay."""
        forecast = self._forecast(candidate, measurement, observer)
        while not forecast.pays and measurement.progress_rate <= 0:
            observer.tick(SLOW_TICK_S)
            forecast = self._forecast(candidate, measurement, observer)
        self._announce(
            f"{'Tries' if forecast.pays else 'Does not try'} {candidate.label}: the kernel takes "
            f"{measurement.kernel_share:.0%} of the remaining {_seconds(forecast.remaining)}, so "
            f"{candidate.expected_speedup:.1f} times its speed would gain {_seconds(forecast.gain)} "
            f"for a cost of {_seconds(forecast.cost)}"
        )
        return forecast.pays

    def _forecast(self, candidate: Candidate, measurement: Measurement, observer: Observer) -> _Forecast:
        """The gain follows from Amdahl's law. A run of unknown length is assumed to be half over."""
        if measurement.progress_rate > 0:
            remaining = (1 - self._link.progress) / measurement.progress_rate
        else:
            remaining = observer.elapsed
        gain = remaining * measurement.kernel_share * (1 - 1 / candidate.expected_speedup)
        cost = self._builder.build_seconds + observer.cost_of_sampling(remaining)
        return _Forecast(remaining, gain, cost)

    def _try(self, candidate: Candidate, seconds_before: float, observer: Observer) -> bool:
        """Builds the candidate and swaps it in. Returns whether it proved faster, and was therefore kept."""
        flags = candidate.added_to(self.flags)
        try:
            library = self._builder.build_kernel(flags)
        except FileError as error:
            self._announce(f"Gives up {candidate.label}: {error}")
            return False
        # Otherwise noise alone would decide, and half the time keep a remedy that did nothing.
        if not self._builder.is_new(library, candidate.must_call):
            self._announce(f"Gives up {candidate.label}: the compiler found nothing to apply it to")
            return False
        if not self._is_trusted(candidate, library, seconds_before, observer):
            return False
        self._link.ask_for(library)
        self._announce(f"Swaps in the kernel built with {candidate.flags}")
        seconds_after = self._time_new_kernel(seconds_before, observer)

        if self._link.failed == self._link.wanted:
            problem = self._link.problem.decode(errors="replace").removeprefix(f"{library}: ")
            self._announce(
                f"Gives up: the program cannot take the new kernel ({problem}). "
                'It must be linked with -rdynamic, and a kernel in C++ must be extern "C"'
            )
            return False
        comparison = f"a call takes {_seconds(seconds_after)}, and took {_seconds(seconds_before)}"
        if seconds_after < seconds_before:
            self._announce(f"Keeps {candidate.label}: {comparison}")
            self._best_library = library
            self.flags = flags
            return True

        self._link.ask_for(self._best_library)
        self.reversals += 1
        self._announce(f"Rolls {candidate.label} back: {comparison}")
        while self._link.is_swap_pending():
            observer.tick()
        return False

    def _is_trusted(self, candidate: Candidate, library: Path, call_s: float, observer: Observer) -> bool:
        """Where results cannot be compared, only flags that are meant to leave them as they are get through."""
        is_wrong, doubt = self._comparer.compare(library, call_s, observer)
        if self._link.problem:
            return True  # it cannot be loaded, which the swap reports
        if is_wrong or (doubt and changes_results(candidate.flags)):
            self._announce(f"Gives up {candidate.label}: {doubt}")
            self.rejected.append(candidate.label)
            return False
        if doubt:
            self._announce(f"Cannot compare the results of {candidate.label}: {doubt}")
            self.unchecked.append(candidate.label)
        else:
            self._announce(f"A replay with {candidate.label} gives the same results")
        return True

    def _time_new_kernel(self, seconds_before: float, observer: Observer) -> float:
        """Returns the median duration of a call since the swap."""
        clearly_slower = _CLEARLY_SLOWER * seconds_before
        calls = self._warm_calls()
        while not _are_enough(calls):
            if len(calls) > 1 and min(calls) > clearly_slower:
                break
            observer.tick()
            calls = self._warm_calls()

        # New threads may share a core until the scheduler parts them, so a slightly slower kernel gets more time.
        deadline = observer.elapsed + _SECOND_LOOK_S
        while seconds_before <= median(calls) <= clearly_slower and observer.elapsed < deadline:
            observer.tick()
            calls = self._warm_calls()
        return median(calls)

    def _warm_calls(self) -> list[float]:
        """The first call after a swap loads the code and starts the threads, so it does not count."""
        return self._link.calls_since_swap()[1:]


def _are_enough(calls: list[float]) -> bool:
    if len(calls) < FEWEST_CALLS:
        return False
    return sum(calls) >= SHORTEST_MEASUREMENT_S or len(calls) >= _MOST_CALLS


def _seconds(value: float) -> str:
    return show(value, Unit.SECONDS)
