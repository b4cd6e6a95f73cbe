"""Foresees how long builds will take, from what each file of the baseline took and from the builds since."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from tracetune.tuning.build.building import Builder
from tracetune.tuning.build.plan import Effort
from tracetune.tuning.experiments.space import Recipe
from tracetune.tuning.toolchain.compilers import LTO

_WHOLE_PROGRAM = ""  # stands for the files, where they are not compiled one by one
_COST_OF_INSTRUMENTING = 1.3  # times that of an ordinary build
_COST_OF_TRAINING = 1.5  # times that of an ordinary run
_BOLT_S = 2.0
_WEIGHT_OF_LATEST = 0.5


class _Work(NamedTuple):
    cpu_s: float
    longest_path_s: float  # which more cores would not shorten


class BuildForecast:
    def __init__(self, builder: Builder, baseline: Recipe, effort: Effort) -> None:
        self.run_s = 0.0  # of the baseline on all datasets
        self._builder = builder
        self._by_file = effort.by_file or {_WHOLE_PROGRAM: effort.seconds}
        self._overhead_s = effort.seconds - sum(self._by_file.values())  # of configuring and linking
        self._compiled = {_object_key(baseline, file) for file in self._by_file}
        self._stretch = 1.0  # how much longer than foreseen builds have taken, as on a busy machine

    @property
    def first_build_s(self) -> float:
        """How long the baseline's build should have taken, which the first `learn` compares with the truth."""
        by_file = self._by_file.values()
        return max(sum(by_file) / self._builder.cores, *by_file) + self._overhead_s

    def seconds(self, recipes: Sequence[Recipe]) -> float:
        """Returns the wall time of building these side by side."""
        compiled = self._compiled.copy()
        trained: set[Recipe | None] = set()
        works = [self._work(recipe, compiled, trained) for recipe in recipes]
        on_all_cores = sum(work.cpu_s for work in works) / self._builder.cores
        return self._stretch * max([on_all_cores, *(work.longest_path_s for work in works)])

    def learn(self, recipes: Sequence[Recipe], foreseen_s: float, taken_s: float) -> None:
        self._compiled.update(_object_key(recipe, file) for recipe in recipes for file in self._by_file)
        if foreseen_s:
            self._stretch *= (taken_s / foreseen_s) ** _WEIGHT_OF_LATEST

    def _work(self, recipe: Recipe, compiled: set[Hashable], trained: set[Recipe | None]) -> _Work:
        """Adds to the two sets what this build leaves for later ones."""
        hot = [seconds for file, seconds in self._by_file.items() if _is_hot(recipe, file)]
        new = [seconds for file, seconds in self._by_file.items() if _object_key(recipe, file) not in compiled]
        compiled.update(_object_key(recipe, file) for file in self._by_file)
        if LTO in recipe.flags:
            new = hot  # the link generates all their code again

        serial_s = self._overhead_s
        if recipe.uses_bolt:
            serial_s += _BOLT_S + _COST_OF_TRAINING * self.run_s
        cpu_s = sum(new) + serial_s
        longest_path_s = max(new, default=0.0) + serial_s
        if self._builder.needs_training(recipe) and recipe.training not in trained:
            trained.add(recipe.training)
            training_s = self._overhead_s + _COST_OF_TRAINING * self.run_s
            cpu_s += _COST_OF_INSTRUMENTING * sum(hot) + training_s
            longest_path_s += _COST_OF_INSTRUMENTING * max(hot, default=0.0) + training_s
        return _Work(cpu_s, longest_path_s)


def _is_hot(recipe: Recipe, file: str) -> bool:
    return not recipe.hot_files or file in recipe.hot_files


def _object_key(recipe: Recipe, file: str) -> Hashable:
    """Returns a value that is equal for two recipes if they compile the file in the same way."""
    if file == _WHOLE_PROGRAM:
        return recipe
    source = recipe.cold if recipe.cold and not _is_hot(recipe, file) else recipe
    own_flags = dict(recipe.file_flags).get(file)
    return (file, source.compiler, source.flags, source.uses_bolt, source.revision, own_flags)
