"""Runs an experiment's program under a plan, with the checks of any trial, and reads which choices it asked for."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from tracetune.basics.errors import FileError
from tracetune.tuning.experiments.settings import variable_setting
from tracetune.tuning.experiments.status import Failure
from tracetune.tuning.measure.runner import Runner
from tracetune.tuning.planning.graph import Asked, Choice, Outcome, Plan, plans_text

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Program:
    """The baseline's build. `learn_baseline` must have been called."""

    def __init__(self, runner: Runner, has_time: Callable[[], bool] = lambda: True) -> None:
        self.has_time = has_time
        self.run_count = 0
        self.failures: Counter[str] = Counter()  # by the first line of what went wrong
        self._runner = runner
        self._inputs: dict[str, ProgramOnInput | None] = {name: ProgramOnInput(self, name) for name in runner.datasets}

    def on(self, dataset: str) -> "ProgramOnInput":
        problem = self._inputs[dataset]
        assert problem
        return problem

    def with_features(self, dataset: str, features: dict[str, int]) -> "ProgramOnInput | None":
        """An input like this dataset, if these features are all that its arguments depend on."""
        runner = self._runner
        like = runner.datasets[dataset]
        if not like.features or not all(name in features and f"{{{name}}}" in like.args for name in like.features):
            return None
        wanted = replace(like, features={name: float(features[name]) for name in like.features})
        name = next(
            (name for name, other in runner.datasets.items() if other == wanted), f"{wanted.args} {wanted.features}"
        )
        if name not in self._inputs:
            try:
                runner.add_dataset(name, wanted)
                self._inputs[name] = ProgramOnInput(self, name)
            except Failure:
                self._inputs[name] = None
        return self._inputs[name]

    def run(self, dataset: str, plan: Plan, seed: int) -> Outcome:
        runner = self._runner
        plans, report = runner.work / "plans", runner.work / "choices"
        plans.write_text(plans_text(plan))
        report.write_text("")
        variables = {"TRACETUNE_PLANS": str(plans), "TRACETUNE_CHOICES": str(report), "TRACETUNE_SEED": str(seed)}
        self.run_count += 1
        try:
            settings = {variable_setting(name): value for name, value in variables.items()}
            cost = runner.cost_of(runner.measure(settings, dataset))
        except Failure as failure:
            self.failures[failure.log.splitlines()[0]] += 1
            cost = math.inf
        asked = {each.choice: each for each in map(self._parsed, report.read_text(errors="replace").splitlines())}
        return Outcome(cost, list(asked.values()))

    def _parsed(self, line: str) -> Asked:
        try:
            key, names, taken, options = line.split("\t")
            name, *features = key.split()
            choice = Choice(name, tuple(map(int, features)))
            return Asked(choice, _feature_names(names, len(features)), tuple(map(int, options.split())), int(taken))
        except ValueError:
            problem = "it reported a choice that cannot be read; only one thread or rank may choose at a time"
            raise FileError(self._runner.experiment.name, problem) from None


class ProgramOnInput:
    def __init__(self, program: Program, dataset: str) -> None:
        self._program = program
        self._dataset = dataset

    def run(self, plan: Plan, seed: int = 0) -> Outcome:
        return self._program.run(self._dataset, plan, seed)

    def part(self, asked: Asked) -> "ProgramOnInput | None":
        features = dict(zip(asked.feature_names, asked.choice.features, strict=True))
        return self._program.with_features(self._dataset, features)

    def has_time(self) -> bool:
        return self._program.has_time()


def _feature_names(expressions: str, count: int) -> tuple[str, ...]:
    """A feature is named as it is written in the call, unless that is no plain name."""
    names = [text.strip() for text in expressions.split(",")]
    if len(names) != count or len(set(names)) != count:
        names = [""] * count
    return tuple(name if _IDENTIFIER.fullmatch(name) else f"feature_{index + 1}" for index, name in enumerate(names))
