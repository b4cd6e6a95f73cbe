"""The bandit against random search, replayed on the recorded timings of every plan of one Fourier transform."""

import random
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from statistics import mean, median

from benchmarks.figures import Figure
from tracetune.tuning.experiments.experiment import EXAMPLES, load_experiment, with_changes
from tracetune.tuning.measure.runner import passing_runner
from tracetune.tuning.planning import bandit
from tracetune.tuning.planning.graph import Asked, Outcome, Plan
from tracetune.tuning.planning.program import Program
from tracetune.tuning.running.commands import Control

_SIZE = 1440
_ROUNDS = 2
_LEADERS = 60
_ROUNDS_OF_LEADERS = 15
_SEEDS = 20
_AS_FAST = 1.03
_MOST_TRIALS = 5000

Options = tuple[int, ...]  # that a run took, in their order


class Recording:
    """Stands for the program. A run gets one of the recorded times of its plan, so the noise is the real one."""

    def __init__(self) -> None:
        self.questions: dict[Options, Asked] = {}  # what is asked after these options
        self.times: dict[Options, list[float]] = {}
        self.rng = random.Random()

    def run(self, plan: Plan, seed: int = 0) -> Outcome:
        completion = random.Random(seed)
        asked: list[Asked] = []
        while question := self.questions.get(_options(asked)):
            asked.append(question._replace(taken=plan.get(question.choice, completion.choice(question.options))))
        return Outcome(self.rng.choice(self.times[_options(asked)]), asked)

    def usual(self, options: Options) -> float:
        """The lower quartile. On a noisy machine the median moves by more than the 3% that are to be told."""
        times = sorted(self.times[options])
        return times[len(times) // 4]


def _options(asked: list[Asked]) -> Options:
    return tuple(each.taken for each in asked)


def record(size: int) -> Recording:
    recording = Recording()
    with passing_runner(with_changes(load_experiment(EXAMPLES / "fft.toml"), {"sizes": [size]}), Control()) as runner:
        runner.learn_baseline()
        problem = Program(runner).on(f"n={size}")
        plans = {}
        unexplored: list[Plan] = [{}]
        while unexplored:
            plan = unexplored.pop()
            outcome = problem.run(plan)
            plans[_options(outcome.asked)] = outcome.plan
            recording.times[_options(outcome.asked)] = [outcome.cost]
            for depth, asked in islice(enumerate(outcome.asked), len(plan), None):
                recording.questions[_options(outcome.asked[:depth])] = asked
                before = {each.choice: each.taken for each in outcome.asked[:depth]}
                unexplored += [before | {asked.choice: option} for option in asked.options[1:]]

        for round_number in range(1, _ROUNDS + _ROUNDS_OF_LEADERS):
            ranked = sorted(plans, key=recording.usual)
            for options in ranked if round_number < _ROUNDS else ranked[:_LEADERS]:
                recording.times[options].append(problem.run(plans[options]).cost)
    return recording


def replay(recording: Recording) -> Figure:
    limit = _AS_FAST * min(map(recording.usual, recording.times))

    def needed(outcomes: Iterator[Outcome]) -> int:
        trials = enumerate(islice(outcomes, _MOST_TRIALS), 1)
        return next((trial for trial, each in trials if recording.usual(_options(each.asked)) <= limit), _MOST_TRIALS)

    by_bandit = []
    at_random = []
    for seed in range(_SEEDS):
        recording.rng.seed(seed)
        by_bandit.append(needed(bandit.trials(recording, {}, random.Random(seed))))
        at_random.append(needed(recording.run({}, seed * _MOST_TRIALS + trial) for trial in count(1)))
    detail = (
        f"means of {mean(by_bandit):.0f} / {mean(at_random):.0f}, medians of {median(by_bandit):.0f} /"
        f" {median(at_random):.0f}; {len(recording.times):,} plans"
    )
    return Figure("trials until within 3%, bandit / random", mean(by_bandit) / mean(at_random), "×", 0.5, detail)


def run(_: Path) -> Iterator[Figure]:
    yield replay(record(_SIZE))
