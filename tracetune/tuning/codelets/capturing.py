"""Runs a program with the codelet's driver: once to time the function's calls, and then to replay some of them."""

import ctypes
import math
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tracetune.basics.errors import FileError
from tracetune.basics.units import Unit, show
from tracetune.tuning.build.tools import Toolbox
from tracetune.tuning.measure.run_folder import fill_run_folder
from tracetune.tuning.replay.order import Order, Replayed, shared_through
from tracetune.tuning.running import commands
from tracetune.tuning.versions.cloning import Clone, Cloner

DRIVER_SOURCE = Path(__file__).with_name("driver.c")
SHORTEST_CALL_S = 20e-6  # below this, the cold caches of a fresh process would be timed
LARGEST_SHARE_OF_A_CALL = 0.5  # of the run

_MOST_CAPTURES = 16
_MOST_TIMED_CALLS = 1 << 20
_SHARE_OF_RUN_TO_REPLAY = 0.02
_COPYING_S = 0.002  # roughly, for a replay
_LONGEST_RUN_S = 24 * 3600.0  # each replay has a limit of its own
TOO_SHORT = "its calls take {}, which is too short to time one by one; take a function that calls it"
TOO_LONG = "one call takes {:.0%} of the run, so a replay would be no cheaper; take a function that it calls"


class _Session(ctypes.Structure):
    """The same layout as `struct session` in driver.c."""

    _fields_ = (
        ("owner", ctypes.c_int64),
        ("calls", ctypes.c_int64),
        ("captures", ctypes.c_int64),
        ("captured_calls", ctypes.c_int64 * _MOST_CAPTURES),
        ("orders", Order * _MOST_CAPTURES),
        ("seconds", ctypes.c_double * _MOST_TIMED_CALLS),
    )


class Capture(NamedTuple):
    call: int  # its number in the run
    weight: int  # for how many equal shares of the function's time it stands
    seconds: float


@dataclass(frozen=True)
class Codelet:
    function: str
    calls: int
    share: float  # of the run's time
    run_s: float
    captures: list[Capture]

    @property
    def replay_s(self) -> float:
        """About what it takes to replay each captured call once."""
        return sum(capture.seconds + _COPYING_S for capture in self.captures)

    def whole_gain(self, speedup: float) -> float:
        """By Amdahl's law."""
        return 1 / (1 - self.share + self.share / speedup)


class Replay(NamedTuple):
    """Of one clone, over all captured calls."""

    verdict: Replayed
    speedup: float | None  # over the first clone
    seconds: float  # of replaying each captured call once


def find_codelet(tools: Toolbox, cloner: Cloner, function: str, baseline: Clone) -> Codelet:
    """Times every call, and picks those to capture. Raises a `FileError` that says why, if the function is unfit."""
    session = shared_through(tools.work / "codelet", _Session)
    outcome = _run(tools, cloner.link([baseline], DRIVER_SOURCE))
    seconds = np.ctypeslib.as_array(session.seconds)[: session.calls]
    if outcome.problem:
        raise FileError(function, f"the program {outcome.problem} while its calls were timed")
    if not len(seconds):
        raise FileError(function, "the program never calls it")

    run_s = outcome.seconds
    typical_s = _captures(np.sort(seconds), 1)[0].seconds  # half of its time is in shorter calls
    if typical_s < SHORTEST_CALL_S:
        raise FileError(function, TOO_SHORT.format(show(typical_s, Unit.SECONDS)))
    if typical_s > LARGEST_SHARE_OF_A_CALL * run_s:
        raise FileError(function, TOO_LONG.format(typical_s / run_s))
    if len(seconds) == _MOST_TIMED_CALLS:
        raise FileError(
            function, "it is called over a million times; take a smaller input, or a function that calls it"
        )
    count = int(np.clip(_SHARE_OF_RUN_TO_REPLAY * run_s / (typical_s + _COPYING_S), 1, _MOST_CAPTURES))
    return Codelet(function, len(seconds), min(float(seconds.sum()) / run_s, 1.0), run_s, _captures(seconds, count))


def replay(tools: Toolbox, cloner: Cloner, codelet: Codelet, clones: Sequence[Clone], rounds: int) -> list[Replay]:
    """Runs the program up to its last captured call. The first clone is the baseline."""
    session = shared_through(tools.work / "codelet", _Session)
    session.captures = len(codelet.captures)
    for index, capture in enumerate(codelet.captures):
        session.captured_calls[index] = capture.call
        session.orders[index].ask(len(clones), tools.experiment.check, capture.seconds)
        session.orders[index].timed_rounds = rounds
    _run(tools, cloner.link(clones, DRIVER_SOURCE))

    orders = list(zip(session.orders, codelet.captures, strict=False))
    usable = [(order, capture) for order, capture in orders if order.verdicts[0] == Replayed.SAME]
    if 2 * len(usable) <= len(orders):
        failures = Counter(Replayed(order.verdicts[0]) for order, _ in orders if order.verdicts[0] != Replayed.SAME)
        if not any(order.is_done for order, _ in orders):
            raise FileError(codelet.function, "the program does not make the same calls in each run")
        cause = failures.most_common(1)[0][0]
        reason = ", as it waits for other threads or ranks" if cause is Replayed.TAKES_TOO_LONG else ""
        raise FileError(codelet.function, f"it cannot be a codelet: a replay of it {cause.text}{reason}")
    return [_replay_of(version, usable, rounds) for version in range(len(clones))]


def _replay_of(version: int, usable: list[tuple[Order, Capture]], rounds: int) -> Replay:
    verdicts = [Replayed(order.verdicts[version]) for order, _ in usable]
    if failures := [verdict for verdict in verdicts if verdict is not Replayed.SAME]:
        return Replay(failures[0], None, math.nan)
    ratios = [np.median(np.divide(order.seconds[version][:rounds], order.seconds[0][:rounds])) for order, _ in usable]
    cost = float(np.average(ratios, weights=[capture.weight for _, capture in usable]))
    replays = rounds + (1 if version else 2)  # the first are compared
    return Replay(Replayed.SAME, 1 / cost, sum(order.spent_s[version] for order, _ in usable) / replays)


def _captures(seconds: np.ndarray, count: int) -> list[Capture]:
    """The calls at even steps through the function's time, so that long calls count for as much as in the run."""
    elapsed = np.cumsum(seconds)
    calls = np.searchsorted(elapsed, (np.arange(count) + 0.5) / count * elapsed[-1])
    return [Capture(call, weight, float(seconds[call])) for call, weight in Counter(calls.tolist()).items()]


def _run(tools: Toolbox, program: Path) -> commands.Outcome:
    """On the first dataset, in a fresh copy of the user's folder. A build command has just made one."""
    experiment = tools.experiment
    folder = tools.tree
    if not experiment.build:
        shutil.rmtree(folder, ignore_errors=True)
        fill_run_folder(experiment, folder)
    log = tools.work / "codelet.log"
    job = commands.Job(
        tools.invocation(program),
        folder,
        tools.environment | {"TRACETUNE_CODELET": str(tools.work / "codelet")},
        outputs=(log, log),
        limits=commands.Limits(_LONGEST_RUN_S, experiment.search.memory_mb * 1e6 or commands.half_the_memory()),
        stdin=Path(experiment.folder, experiment.stdin) if experiment.stdin else None,
    )
    with tools.control.machine(alone=True):
        return commands.run_job(job, tools.control)
