"""A simulated machine under the real search, so that a thousand experiments take seconds."""

import math
import random
from dataclasses import dataclass
from typing import NamedTuple

from tracetune.basics.errors import FileError
from tracetune.tuning.experiments.experiment import Choices, Experiment, Search
from tracetune.tuning.experiments.settings import key_of
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.measure.executors import BuildSummary, Executor, time_round
from tracetune.tuning.results.trial_log import TrialLog
from tracetune.tuning.results.trials import Reading, Verdict
from tracetune.tuning.search.leads import Screening
from tracetune.tuning.search.racing import Racer
from tracetune.tuning.search.schedule import Schedule
from tracetune.tuning.search.searching import search_and_prove
from tracetune.tuning.search.strategies.history import Proposal

RUN_S = 0.1  # of the baseline, when nothing disturbs it
BUILD_S = 0.3
DRIFT_PERIOD_S = 8.0


@dataclass(frozen=True)
class Machine:
    """What makes two runs of one binary differ."""

    noise: float = 0.0  # the standard deviation of the logarithm of each run's time
    drift: float = 0.0  # the share by which the speed slowly swings to either side, as with temperature
    bursts_per_s: float = 0.0  # how often another program starts to compete
    burst_s: float = 0.5  # how long it does so, on average
    burst_slowdown: float = 2.4  # at worst


EXACT = Machine()
QUIET = Machine(noise=0.02, drift=0.05, bursts_per_s=0.05)
BUSY = Machine(noise=0.05, drift=0.15, bursts_per_s=0.4)


class SimulatedExecutor(Executor):
    """Times a `program`, which is a function from settings to seconds, on a machine with a clock of its own.

    The program may raise a Failure. The rounds are ordered by the product's own `time_round`, for which this class
    also stands in as the runner.
    """

    datasets = ("default",)

    def __init__(self, program, machine, seed):
        self._program = program
        self._machine = machine
        self._rng = random.Random(f"machine {seed}")
        self._now_s = 0.0
        self._built = set()
        self._drift_phase = self._rng.uniform(0, math.tau)
        self._plan_next_burst()

    def workers(self):
        return 1

    def parallel_builds(self):
        return 2

    def clock(self):
        return self._now_s

    def is_hurried(self):
        return False

    def build(self, candidates):
        """Every candidate gets a binary of its own, so that none is spared its runs."""
        self._now_s += BUILD_S * math.ceil(len(candidates) / self.parallel_builds())
        self._built.update(map(key_of, candidates))
        return [BuildSummary([], str(sorted(settings.items())), 1000, BUILD_S) for settings in candidates]

    def build_seconds(self, candidates):
        return BUILD_S * math.ceil(len([each for each in candidates if key_of(each) not in self._built]) / 2)

    def time(self, entrants, seed, *, together, may_take_turns):
        return [time_round(entrants, seed, False, self)]

    def keep_only(self, candidates):
        """Simulated builds take no space."""

    def baseline_error(self, failure):
        return FileError("the baseline", failure.log)

    def build_all(self, candidates):
        """They were all built when they were entered."""

    def measure(self, settings, dataset, *, check):
        seconds = self._program(settings) * self._slowdown()
        self._now_s += seconds
        return Reading(time=seconds, memory=1e6, energy=None, size=1000, compile_time=BUILD_S)

    def _slowdown(self):
        machine = self._machine
        noise = self._rng.lognormvariate(0, machine.noise)
        drift = 1 + machine.drift * math.sin(self._drift_phase + math.tau * self._now_s / DRIFT_PERIOD_S)
        while self._now_s >= self._burst_end_s:
            self._plan_next_burst()
        burst = self._burst_slowdown if self._now_s >= self._burst_start_s else 1
        return noise * drift * burst

    def _plan_next_burst(self):
        machine = self._machine
        calm_s = self._rng.expovariate(machine.bursts_per_s) if machine.bursts_per_s else math.inf
        self._burst_start_s = self._now_s + calm_s
        self._burst_end_s = self._burst_start_s + self._rng.expovariate(1 / machine.burst_s)
        self._burst_slowdown = self._rng.uniform(1, machine.burst_slowdown)


class Simulated(NamedTuple):
    verdict: Verdict
    log: TrialLog

    @property
    def winner(self):
        return self.log.trials[self.verdict.winner].settings


class Model:
    """An advisor that knows no remedy, and predicts these speed-ups of the versions, such as {"3": 1.05}."""

    def __init__(self, speedups):
        self._speedups = speedups

    def leads(self, trial):
        return []

    def files_to_vary(self, trial):
        return []

    def screen(self, parent, candidates):
        return [Screening(speedup=self._speedups.get(trial.settings["V"])) for trial in candidates]

    def diagnosis_s(self, trial):
        return 0.0


def simulate(program, machine, *, seed=1, versions=8, budget=20, advisor=None, **search):
    """Tunes a program whose define V runs from 0, which is the baseline, to `versions` - 1."""
    choices = Choices(flags="none", defines={"V": tuple(str(version) for version in range(versions))})
    space = Space(Experiment(space=choices, search=Search(seed=seed, budget=budget, **search)))
    log = TrialLog()
    racer = Racer(space, SimulatedExecutor(program, machine, seed), log, on_change=lambda: None)
    racer.enter([Proposal({}, "baseline")])
    racer.expect_runs_of(RUN_S)
    verdict, _ = search_and_prove(racer, Schedule(racer, budget), lambda step: None, advisor)
    return Simulated(verdict, log)


def program_with(speedups):
    """Returns a program whose versions have these speed-ups, such as {"3": 1.05}. The others equal the baseline."""
    return lambda settings: RUN_S / speedups.get(settings.get("V"), 1)
