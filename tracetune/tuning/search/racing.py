"""Turns candidates into trials, and measures them in rounds beside the baseline.

A round is one run of each of its trials on each dataset, in random order. Only runs of the same round are compared,
so a machine that slowly gets faster or slower favours no trial.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from statistics import median

from tracetune.tuning.build.building import Failure
from tracetune.tuning.experiments.space import Space, key_of
from tracetune.tuning.experiments.status import TrialStatus
from tracetune.tuning.measure.executors import BuildSummary, Entrant, Executor, TimedRound
from tracetune.tuning.results.statistics import geometric_mean, noise_of
from tracetune.tuning.results.trial_log import TrialLog
from tracetune.tuning.results.trials import BASELINE, Run, Trial
from tracetune.tuning.search.strategies.history import Proposal

Round = dict[int, list[Run]]  # by the trial's number, a run for each dataset; a trial that failed is missing

_ROUNDS_IF_BEHIND = 3
_ROUNDS_IF_AHEAD = 5
_MOST_ROUNDS_OF_LEADER = 15
_MOST_SECOND_CHANCES = 8  # in one round
_BUILDS_KEPT = 16

_ASSUMED_NOISE = 0.05  # until it has been measured
_NOISE_WINDOW = 30  # runs of the baseline
_SIGMAS_TO_DROP = 1.5
_DISTURBED_RUN = 2.0  # the factor by which other work on the machine may slow one run
_HANDICAP_OF_SETTING = 0.005
_SMALLEST_VALUE = 1e-9  # keeps the logarithm of a value of 0 finite


class Racer:
    """Has an executor build and time the trials, and writes all that it learns to the log."""

    def __init__(self, space: Space, executor: Executor, log: TrialLog, on_change: Callable[[], None]) -> None:
        self.space = space
        self.executor = executor
        self.trials = log.trials
        self.objective = space.experiment.search.objective
        self._log = log
        self._on_change = on_change
        self._datasets = list(space.experiment.inputs)

        # The log is not empty if the experiment is being resumed.
        self._began_s: float = executor.clock() - log.facts["spent_s"]
        self._last_round = max((run.round for run in log.runs), default=0)
        self._numbers = {key_of(trial.settings): trial.number for trial in self.trials}
        self._baseline_values: dict[str, list[float]] = defaultdict(list)  # by worker

    @property
    def spent_s(self) -> float:
        return self.executor.clock() - self._began_s

    @property
    def noise(self) -> float:
        """The standard deviation of the logarithm of a cost."""
        measured = self._measured_noise()
        return _ASSUMED_NOISE if measured is None else measured

    def value(self, runs: Sequence[Run], quantity: str = "") -> float:
        """Returns the geometric mean over the datasets of a quantity, which is the objective by default."""
        quantity = quantity or self.objective
        return geometric_mean(max(getattr(run, quantity), _SMALLEST_VALUE) for run in runs)

    def gains(self, rounds: Sequence[Round], *, of: int, over: int, quantity: str = "") -> list[float]:
        """Returns how many times better one trial was than another, in each round that has both."""
        return [
            self.value(runs[over], quantity) / self.value(runs[of], quantity)
            for runs in rounds
            if of in runs and over in runs
        ]

    def ranking(self) -> list[Trial]:
        """Returns the trials that work, the best first. One with few runs or many settings must be ahead by more."""
        noise = self.noise

        def handicapped_cost(trial: Trial) -> float:
            if trial.number == BASELINE:
                return math.log(trial.cost)
            handicap = noise / math.sqrt(len(trial.costs)) + _HANDICAP_OF_SETTING * math.sqrt(len(trial.settings))
            return math.log(trial.cost) + handicap

        working = [trial for trial in self.trials if trial.cost < math.inf and not trial.is_reference]
        return sorted(working, key=handicapped_cost)

    def enter(self, proposals: Sequence[Proposal]) -> list[int]:
        """Builds the proposals that are new and makes trials of them. Returns the numbers of all, new or not."""
        by_key = {key_of(proposal.settings): proposal for proposal in proposals}
        new_proposals = [proposal for key, proposal in by_key.items() if key not in self._numbers]
        builds = self.executor.build([proposal.settings for proposal in new_proposals])
        for proposal, build in zip(new_proposals, builds, strict=True):
            trial = self._new_trial(proposal, build)
            self._numbers[key_of(trial.settings)] = trial.number
            self.put([trial])
        return [self._numbers[key_of(proposal.settings)] for proposal in proposals]

    def round(self, numbers: Collection[int], phase: str) -> Round:
        """Runs a round of those of the trials that have not failed.

        In the search, a cluster may split it into several rounds. All of them are stored, and the last is returned.
        """
        entrants = {}
        for number in numbers:
            trial = self.trials[number]
            if not trial.has_failed:
                entrants[number] = Entrant(trial.settings, is_checked=not trial.is_reference)
        seed = f"{self.space.experiment.search.seed} {self._last_round}"
        runs: Round = {}
        for timed in self.executor.time(entrants, seed, together=phase != "search"):
            runs = self._store_round(timed, phase)
        return runs

    def rounds(self, numbers: Collection[int], phase: str, count: int) -> list[Round]:
        return [self.round(numbers, phase) for _ in range(count)]

    def race(self, numbers: Sequence[int], until_s: float) -> None:
        """Runs new trials until each is clearly behind the leader or has had its rounds."""
        racing = [number for number in self._still_running(numbers) if number != BASELINE]
        rounds_done = 0
        while racing:
            entrants = [BASELINE, *racing]
            if rounds_done:
                # The leader runs along, so that one who leads by luck is found out.
                leader = self.ranking()[0]
                if len(leader.costs) < _MOST_ROUNDS_OF_LEADER and leader.number not in entrants:
                    entrants.append(leader.number)
            self.round(entrants, "search")
            rounds_done += 1
            self._retire(self._still_running(racing), rounds_done, until_s)
            racing = self._still_running(racing)
        self.executor.keep_only([trial.settings for trial in self.ranking()[:_BUILDS_KEPT]])

    def give_second_chances(self, until_s: float) -> None:
        """Uses spare time to rerun the trials that may be behind only because a run of theirs was disturbed."""
        while self.noise and self.spent_s < until_s and not self.executor.is_hurried():
            ranking = self.ranking()
            doubtful = [trial.number for trial in ranking if _deserves_second_chance(trial, leader=ranking[0])]
            if not doubtful:
                return
            self.round([BASELINE, *doubtful[:_MOST_SECOND_CHANCES]], "search")

    def mark_measured(self, number: int) -> None:
        """Ends a trial that was run outside a race, unless it has ended already."""
        trial = self.trials[number]
        if trial.status == TrialStatus.RUNNING:
            self.put([replace(trial, status=TrialStatus.MEASURED)])

    def put(self, trials: Sequence[Trial], runs: Sequence[Run] = ()) -> None:
        self._log.put(trials, runs, spent_s=self.spent_s)
        self._on_change()

    def _still_running(self, numbers: Sequence[int]) -> list[int]:
        return [number for number in numbers if self.trials[number].status == TrialStatus.RUNNING]

    def _retire(self, racing: Sequence[int], rounds_done: int, until_s: float) -> None:
        """Ends those of the racing trials that need no more rounds."""
        leader = self.ranking()[0]
        margin = self._margin(rounds_done)
        for number in racing:
            trial = self.trials[number]
            lag = math.log(trial.cost / leader.cost)
            rounds_due = _ROUNDS_IF_BEHIND if lag > 0 else _ROUNDS_IF_AHEAD
            is_clearly_behind = lag > margin
            is_exact = margin == 0
            if is_clearly_behind and rounds_done < _ROUNDS_IF_BEHIND:
                self.put([replace(trial, status=TrialStatus.DROPPED)])
            elif is_clearly_behind or is_exact or rounds_done >= rounds_due or self.spent_s > until_s:
                self.put([replace(trial, status=TrialStatus.MEASURED)])

    def _margin(self, rounds_done: int) -> float:
        """Returns the logarithm of the largest factor by which noise may have put a trial behind."""
        noise = self._measured_noise()
        if noise is None:
            # Be generous: the likeliest winners are tried first, before the noise is known.
            return math.log(_DISTURBED_RUN) / rounds_done
        return _SIGMAS_TO_DROP * noise / math.sqrt(rounds_done)

    def _measured_noise(self) -> float | None:
        if self.objective == "size":
            return 0.0
        longest_series = max(self._baseline_values.values(), key=len, default=[])
        return noise_of(longest_series[-_NOISE_WINDOW:])

    def _new_trial(self, proposal: Proposal, build: BuildSummary | Failure) -> Trial:
        recipe = self.space.recipe(proposal.settings)
        trial = Trial(
            number=len(self.trials),
            settings=dict(proposal.settings),
            labels=self.space.labels(proposal.settings),
            strategy=proposal.strategy,
            at_s=self.spent_s,
            compiler=recipe.compiler.version,
            flags=list(recipe.flags),
        )
        if isinstance(build, Failure):
            return replace(trial, status=build.status, log=build.log)

        trial = replace(trial, flags=build.flags, identity=build.identity, size=build.size, compile_time=build.seconds)
        if trial.number == BASELINE:
            return replace(trial, status=TrialStatus.MEASURED, costs=[1.0])
        twin = self._earlier_twin(trial)
        if twin is None:
            return trial
        return replace(trial, status=TrialStatus.SAME_BINARY, same_as=twin.number)

    def _earlier_twin(self, trial: Trial) -> Trial | None:
        """Returns the earlier trial of the same binary, if its runs can count for this one.

        The reference's output is not checked. So its runs count for no other trial, and it can still be timed where
        its twin gave a wrong answer.
        """
        for earlier in self.trials:
            if earlier.identity == trial.identity and not earlier.is_reference:
                return None if trial.is_reference and earlier.has_failed else earlier
        return None

    def _store_round(self, timed: TimedRound, phase: str) -> Round:
        self._last_round += 1
        runs: Round = {}
        for number, outcome in timed.outcomes.items():
            if not isinstance(outcome, Failure):
                runs[number] = [
                    Run.of(
                        reading, trial=number, round=self._last_round, phase=phase, dataset=name, worker=timed.worker
                    )
                    for name, reading in zip(self._datasets, outcome, strict=True)
                ]
            elif number == BASELINE:
                raise self.executor.baseline_error(outcome)
            else:
                self.put([replace(self.trials[number], status=outcome.status, log=outcome.log)])

        changed_trials = self._with_new_costs(runs, timed.worker) if phase == "search" else []
        self.put(changed_trials, [run for runs_of_trial in runs.values() for run in runs_of_trial])
        return runs

    def _with_new_costs(self, runs: Round, worker: str) -> list[Trial]:
        baseline_values = self._baseline_values[worker]
        baseline_values.append(self.value(runs[BASELINE]))
        # One slow run of the baseline would flatter the whole round, so the median of the last three caps it.
        baseline_value = min(baseline_values[-1], median(baseline_values[-3:]))
        trials = []
        for number, runs_of_trial in runs.items():
            if number != BASELINE:
                trial = self.trials[number]
                cost = self.value(runs_of_trial) / baseline_value
                trials.append(replace(trial, costs=[*trial.costs, cost]))
        return trials


def _deserves_second_chance(trial: Trial, leader: Trial) -> bool:
    """The more runs a trial has had, the less likely it is that all were disturbed, and the closer it must be."""
    rounds = len(trial.costs)
    if trial.number == BASELINE or rounds >= _ROUNDS_IF_AHEAD:
        return False
    reach: float = leader.cost * _DISTURBED_RUN ** (1 / rounds**2)
    return min(trial.costs) < reach
