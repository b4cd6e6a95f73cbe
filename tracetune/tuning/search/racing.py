"""Turns candidates into trials, and measures them in rounds beside the baseline.

A round is one run of each of its trials on each dataset, in random order. Only runs of the same round are compared,
so a machine that slowly gets faster or slower favours no trial.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from statistics import fmean, median
from typing import NamedTuple

from tracetune.tuning.experiments.settings import Settings, key_of
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.experiments.status import Failure, TrialStatus
from tracetune.tuning.measure.executors import BuildSummary, Executor, TimedRound
from tracetune.tuning.measure.runner import Entrant
from tracetune.tuning.results.statistics import geometric_mean, noise_of
from tracetune.tuning.results.trial_log import TrialLog
from tracetune.tuning.results.trials import BASELINE, WORTH_A_CLAIM, Run, Trial
from tracetune.tuning.search.strategies.history import Proposal

Round = dict[int, list[Run]]  # by the trial's number, a run for each dataset; a trial that failed is missing


class _RoundsDue(NamedTuple):
    if_behind: int
    if_ahead: int
    of_leader: int


_FOR_WHOLE_RUNS = _RoundsDue(if_behind=3, if_ahead=5, of_leader=15)
_FOR_TURNS = _RoundsDue(if_behind=2, if_ahead=3, of_leader=4)
_MOST_SECOND_CHANCES = 8  # in one round
_BUILDS_KEPT = 16
_RECENT_ROUNDS = 6

_ASSUMED_NOISE = 0.05  # until it has been measured
_ASSUMED_NOISE_IN_TURNS = 0.04
_NOISE_WINDOW = 30  # runs of the baseline
_SIGMAS_TO_DROP = 1.5
_DISTURBED_RUN = 2.0  # the factor by which other work on the machine may slow one run
_DEAR_BUILD = 8  # runs
_HANDICAP_OF_SETTING = 0.005
_SMALLEST_VALUE = 1e-9  # keeps the logarithm of a value of 0 finite


class Racer:
    """Has an executor build and time the trials, and writes all that it learns to the log."""

    def __init__(
        self,
        space: Space,
        executor: Executor,
        log: TrialLog,
        on_change: Callable[[], None],
        began_s: float | None = None,
    ) -> None:
        """`began_s` is the moment on the executor's clock from which the budget is spent. By default that is now."""
        self.space = space
        self.executor = executor
        self.trials = log.trials
        self.objective = space.experiment.search.quantity
        self._log = log
        self._on_change = on_change
        self._datasets = list(space.experiment.inputs)

        # The log is not empty if the experiment is being resumed.
        self._began_s: float = (executor.clock() if began_s is None else began_s) - log.facts["spent_s"]
        self._last_round = max((run.round for run in log.runs), default=0)
        self._numbers = {key_of(trial.settings): trial.number for trial in self.trials}
        self._baseline_values: dict[str, list[float]] = defaultdict(list)  # by worker

        self._run_seconds: dict[int, list[float]] = defaultdict(list)  # by trial, on all datasets
        self._stretches: list[float] = []  # of each round: the time that it took over the sum of its runs
        self._baseline_run_s = 0.0
        self.takes_turns = False  # whether the runs of the latest round that was free to do so did
        self._costs_in_turns: dict[int, list[float]] = defaultdict(list)  # by trial

    def expect_runs_of(self, seconds: float) -> None:
        """Says how long a measurement of the baseline takes, for the time until some rounds have shown it."""
        self._baseline_run_s = seconds

    def run_s(self, number: int) -> float:
        """Returns how much of the budget one more measurement of a trial would take."""
        recent = self._run_seconds[self.trials[number].measured_as] or self._run_seconds[BASELINE]
        if not recent:
            return self._baseline_run_s
        return fmean(recent[-_RECENT_ROUNDS:]) * median(self._stretches[-_RECENT_ROUNDS:])

    def has_tried(self, settings: Settings) -> bool:
        return key_of(settings) in self._numbers

    def doubt(self, trial: Trial) -> float:
        """Returns the standard error of the logarithm of a trial's cost."""
        return self.noise / math.sqrt(len(trial.costs))

    @property
    def spent_s(self) -> float:
        return self.executor.clock() - self._began_s

    @property
    def noise(self) -> float:
        """The standard deviation of the logarithm of a cost."""
        measured = self._measured_noise()
        return _ASSUMED_NOISE if measured is None else measured

    def value(self, runs: Sequence[Run], quantity: str = "") -> float:
        """Returns the geometric mean over the datasets of a quantity, which is the objective by default.

        Lower is always better, so an objective that should be high is inverted.
        """
        mean = geometric_mean(max(getattr(run, quantity or self.objective), _SMALLEST_VALUE) for run in runs)
        return 1 / mean if self.space.experiment.search.higher_is_better and not quantity else mean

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

    def round(self, numbers: Collection[int], phase: str, *, may_take_turns: bool = True) -> Round:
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
        began_s = self.spent_s
        timed_rounds = self.executor.time(entrants, seed, together=phase != "search", may_take_turns=may_take_turns)
        if may_take_turns and len(entrants) > 1:
            self.takes_turns = all(timed.took_turns for timed in timed_rounds)
        self._learn_pace(timed_rounds, self.spent_s - began_s)
        for timed in timed_rounds:
            runs = self._store_round(timed, phase)
        return runs

    def rounds(self, numbers: Collection[int], phase: str, count: int) -> list[Round]:
        return [self.round(numbers, phase) for _ in range(count)]

    def race(self, numbers: Sequence[int], until_s: float, ranking: Callable[[], list[Trial]] | None = None) -> None:
        """Runs new trials until each is clearly behind the leader or has had its rounds.

        `ranking` gives the trials that they compete with, if those are not all.
        """
        ranking = ranking or self.ranking
        racing = [number for number in self._still_running(numbers) if number != BASELINE]
        rounds_done = 0
        while racing:
            entrants = [BASELINE, *racing]
            # The leader runs along, so that one who leads by luck is found out.
            leader = ranking()[0]
            needs_more_runs = rounds_done > 0 and len(leader.costs) < self._rounds_due.of_leader
            if (needs_more_runs or self.takes_turns) and leader.number not in entrants:
                entrants.append(leader.number)
            self.round(entrants, "search")
            rounds_done += 1
            is_late = self.spent_s + sum(map(self.run_s, entrants)) / self.executor.workers() > until_s
            self._retire(self._still_running(racing), ranking()[0], rounds_done, is_late)
            racing = self._still_running(racing)
        self.executor.keep_only([trial.settings for trial in [*self.ranking()[:_BUILDS_KEPT], ranking()[0]]])

    def give_second_chances(self, until_s: float) -> None:
        """Uses spare time to rerun the trials that may be behind only because a run of theirs was disturbed."""
        while self.noise and self.spent_s < until_s and not self.executor.is_hurried():
            ranking = self.ranking()
            doubtful = [trial.number for trial in ranking if self._deserves_second_chance(trial, leader=ranking[0])]
            del doubtful[_MOST_SECOND_CHANCES:]
            while doubtful and self.spent_s + self._round_s([BASELINE, *doubtful]) > until_s:
                doubtful.pop()
            if not doubtful:
                return
            self.round([BASELINE, *doubtful], "search")

    def mark_measured(self, number: int) -> None:
        """Ends a trial that was run outside a race, unless a race has ended it already."""
        trial = self.trials[number]
        if trial.status in (TrialStatus.RUNNING, TrialStatus.SAME_HOT_CODE, TrialStatus.PREDICTED_SLOWER):
            self.put([replace(trial, status=TrialStatus.MEASURED)])

    def put(self, trials: Sequence[Trial], runs: Sequence[Run] = ()) -> None:
        self._log.put(trials, runs, spent_s=self.spent_s)
        self._on_change()

    @property
    def _rounds_due(self) -> _RoundsDue:
        return _FOR_TURNS if self.takes_turns else _FOR_WHOLE_RUNS

    def _deserves_second_chance(self, trial: Trial, leader: Trial) -> bool:
        """The more runs a trial has had, the less likely it is that all were disturbed, and the closer it must be."""
        rounds = len(trial.costs)
        if trial.number == BASELINE or rounds >= self._rounds_due.if_ahead:
            return False
        disturbance = math.exp(2 * _SIGMAS_TO_DROP * self.noise) if self.takes_turns else _DISTURBED_RUN
        reach: float = leader.cost * disturbance ** (1 / rounds**2)
        return min(trial.costs) < reach

    def _round_s(self, numbers: Sequence[int]) -> float:
        """Returns how long a round would take, with the builds that have not been kept."""
        build_s = self.executor.build_seconds([self.trials[number].settings for number in numbers])
        return build_s + sum(map(self.run_s, numbers))

    def _learn_pace(self, timed_rounds: Sequence[TimedRound], taken_s: float) -> None:
        """A round takes longer than its runs: they are started and checked, and may wait for a core."""
        running_s = 0.0
        for timed in timed_rounds:
            for number, outcome in timed.outcomes.items():
                if not isinstance(outcome, Failure):
                    self._run_seconds[number].append(sum(reading.time for reading in outcome))
                    running_s += self._run_seconds[number][-1]
        has_failure = any(isinstance(outcome, Failure) for timed in timed_rounds for outcome in timed.outcomes.values())
        self._stretches.append(1.0 if has_failure or not running_s else max(taken_s / running_s, 1.0))

    def _still_running(self, numbers: Sequence[int]) -> list[int]:
        return [number for number in numbers if self.trials[number].status == TrialStatus.RUNNING]

    def _retire(self, racing: Sequence[int], leader: Trial, rounds_done: int, is_late: bool) -> None:
        """Ends those of the racing trials that need no more rounds."""
        margin = self._margin(rounds_done)
        for number in racing:
            trial = self.trials[number]
            lag = math.log(trial.cost / leader.cost)
            rounds_due = self._rounds_due.if_behind if lag > 0 else self._rounds_due.if_ahead
            # In turns the noise is small enough to tell that a trial gains too little over the leader.
            allowance = math.log(WORTH_A_CLAIM) if self.takes_turns and number != leader.number else 0.0
            is_clearly_behind = lag + allowance > margin
            is_exact = margin == 0
            # One disturbed run must not throw away what took far longer to build.
            is_dear = (trial.compile_time or 0) > _DEAR_BUILD * self.run_s(number)
            if is_dear and rounds_done == 1 and lag < math.log(_DISTURBED_RUN) and not (is_exact or is_late):
                continue
            if is_clearly_behind and rounds_done < self._rounds_due.if_behind:
                self.put([replace(trial, status=TrialStatus.DROPPED)])
            elif is_clearly_behind or is_exact or rounds_done >= rounds_due or is_late:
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
        if self.takes_turns:
            # Each step between two costs has the noise of both.
            steps = noise_of(*self._costs_in_turns.values())
            return _ASSUMED_NOISE_IN_TURNS if steps is None else steps / math.sqrt(2)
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

        changed_trials = self._with_new_costs(runs, timed) if phase == "search" else []
        self.put(changed_trials, [run for runs_of_trial in runs.values() for run in runs_of_trial])
        return runs

    def _with_new_costs(self, runs: Round, timed: TimedRound) -> list[Trial]:
        baseline_values = self._baseline_values[timed.worker]
        baseline_values.append(self.value(runs[BASELINE]))
        baseline_value = baseline_values[-1]
        if not timed.took_turns:
            # One slow run of the baseline would flatter the whole round, so the median of the last three caps it.
            baseline_value = min(baseline_value, median(baseline_values[-3:]))
        else:
            # The baseline's own noise would shift all costs alike. A trial whose cost is well known halves that.
            known = [self.trials[number] for number in runs if len(self.trials[number].costs) >= _FOR_TURNS.if_ahead]
            implied = [self.value(runs[trial.number]) / trial.cost for trial in known]
            baseline_value = geometric_mean([baseline_value, *implied])
        trials = []
        for number, runs_of_trial in runs.items():
            if number != BASELINE:
                trial = self.trials[number]
                cost = self.value(runs_of_trial) / baseline_value
                trials.append(replace(trial, costs=[*trial.costs, cost]))
                if timed.took_turns:
                    self._costs_in_turns[number].append(cost)
        return trials
