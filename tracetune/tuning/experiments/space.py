"""An experiment's search space, and what a point in it means for the build and for the run."""

import math
import os
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tracetune.basics.errors import UsageError, unknown_name
from tracetune.tuning.experiments.constraints import C_TRUE, Constraint, Value, as_value
from tracetune.tuning.experiments.dimensions import Kind, dimensions_of
from tracetune.tuning.experiments.experiment import Dataset, Experiment
from tracetune.tuning.running.commands import filled, words_of
from tracetune.tuning.toolchain.compilers import Compiler, find_compiler

# A point in the space: a choice by the name of its dimension, such as {"BLOCK": "64"}. A dimension that is left out
# has the baseline's choice, so the baseline itself is {}.
Settings = Mapping[str, str]
SettingsKey = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Recipe:
    """Everything that a build depends on. Settings that differ only in how the program is run share a recipe."""

    compiler: Compiler
    flags: tuple[str, ...]
    sources: tuple[str, ...]
    revision: str
    passes: tuple[str, ...]
    parameters: tuple[tuple[str, str], ...]  # the name and value of each that the build command uses


def key_of(settings: Settings) -> SettingsKey:
    """Returns the settings in a form that can be a member of a set or the key of a dict."""
    return frozenset(settings.items())


def arguments_of(dataset: Dataset) -> str:
    """Returns a dataset's arguments, with its features filled in for placeholders such as `{n}`."""
    features = {name: f"{value:.15g}" for name, value in dataset.features.items()}
    return filled(dataset.args, features)


class Space:
    """What an experiment may vary on this machine. Making one looks for the compilers and asks for their flags."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        names = _compiler_names(experiment)
        self.compilers = {name: find_compiler(name, experiment.all_sources) for name in names}
        self.compiler = self.compilers[names[0]]  # the baseline's
        self._constraints = [Constraint(text) for text in experiment.space.constraints]

        # A dimension with a single choice still shapes every build and run, but there is nothing to search in it.
        self._all_dimensions = dimensions_of(experiment, self.compilers)
        self.dimensions = {
            name: dimension for name, dimension in self._all_dimensions.items() if len(set(dimension.choices)) > 1
        }
        self._check_names_in_constraints()

    @property
    def size(self) -> int:
        """The number of points, counting those that break a constraint."""
        return math.prod(len(dimension.choices) for dimension in self.dimensions.values())

    def normal(self, settings: Settings) -> dict[str, str]:
        """Returns the settings without the baseline's own choices, and without flags that their compiler lacks."""
        compiler = self._all_dimensions["compiler"].choice_in(settings)
        normal = {}
        for name, dimension in self.dimensions.items():
            is_accepted = dimension.compilers is None or compiler in dimension.compilers
            if is_accepted and settings.get(name) in dimension.choices[1:]:
                normal[name] = settings[name]
        return normal

    def chosen(self, settings: Settings, *kinds: Kind) -> dict[str, str]:
        """Returns the choice in every dimension of these kinds, or of any kind, with the baseline's filled in."""
        return {
            name: dimension.choice_in(settings)
            for name, dimension in self._all_dimensions.items()
            if not kinds or dimension.kind in kinds
        }

    def values(self, settings: Settings) -> dict[str, Value]:
        """Returns the choices that a constraint can name, as numbers where they are numbers."""
        return {name: as_value(choice) for name, choice in self.chosen(settings).items() if name.isidentifier()}

    def broken_constraint(self, settings: Settings, datasets: Iterable[Dataset] | None = None) -> Constraint | None:
        """Returns the first constraint that the settings break on one of the datasets, which are all by default."""
        if not self._constraints:
            return None
        values = self.values(settings)
        datasets = list(datasets or self.experiment.inputs.values())
        for constraint in self._constraints:
            if not all(constraint.holds(values | dataset.features) for dataset in datasets):
                return constraint
        return None

    def conditions(self, settings: Settings) -> list[Constraint]:
        """Returns the constraints that still depend on the input once the settings are fixed."""
        values = self.values(settings)
        return [constraint for constraint in self._constraints if constraint.as_c(values) != C_TRUE]

    def labels(self, settings: Settings) -> list[str]:
        """Returns the settings as people read them, such as `["-flto", "-DBLOCK=32"]`."""
        labels = []
        for name, choice in settings.items():
            dimension = self._all_dimensions.get(name)
            labels.append(dimension.label(choice) if dimension else choice)
        return labels

    def recipe(self, settings: Settings) -> Recipe:
        """Returns what to build for these settings."""
        chosen = self.chosen(settings)
        revision = chosen.get("revision", "")
        passes = [name for name in self.chosen(settings, "pass").values() if name]
        parameters = self.chosen(settings, "parameter")
        build_parameters = [
            (name, value) for name, value in parameters.items() if "{" + name + "}" in self.experiment.build
        ]
        return Recipe(
            compiler=self.compilers[chosen["compiler"]],
            flags=self._flags(settings),
            sources=self._sources(alternative=chosen.get("sources", ""), revision=revision),
            revision=revision,
            passes=tuple(passes),
            parameters=tuple(build_parameters),
        )

    def command(self, program: Path | None, settings: Settings, dataset: Dataset) -> list[str]:
        """Returns the command that runs the program on a dataset, with all its placeholders filled in."""
        placeholders = self.chosen(settings, "parameter", "environment", "define")
        args = filled(arguments_of(dataset), placeholders)
        placeholders |= {"program": shlex.quote(str(program)), "args": args}
        return words_of(filled(self.experiment.run, placeholders))

    def environment(self, settings: Settings) -> dict[str, str]:
        """Returns the variables to set for a run. An empty choice leaves its variable as the user has it."""
        variables = {}
        for name, value in self.chosen(settings, "environment").items():
            if value:
                variable = "OMP_NUM_THREADS" if name == "threads" else name
                variables[variable] = value
        if pinning := settings.get("pinning"):
            variables["OMP_PROC_BIND"] = pinning
            variables["OMP_PLACES"] = "cores"
        return variables

    def _flags(self, settings: Settings) -> tuple[str, ...]:
        # A setting that belongs to no dimension holds flags that replace the baseline's. That is how the proof asks
        # for its reference build, -O3 -march=native.
        replacements = [choice for name, choice in settings.items() if name not in self._all_dimensions]
        base = replacements or [self.experiment.baseline]
        flags = []
        for text in [*base, *self.chosen(settings, "flag").values()]:
            flags.extend(shlex.split(text))
        for name, value in self.chosen(settings, "define").items():
            if value:
                flags.append(f"-D{name}={value}")
        return tuple(flags)

    def _sources(self, alternative: str, revision: str) -> tuple[str, ...]:
        experiment = self.experiment
        sources = (*experiment.sources, *experiment.space.sources.get(alternative, ()))
        if not revision:
            return sources
        # A revision is built in a checkout, and an absolute path would lead out of it to the working tree.
        return tuple(os.path.relpath(Path(experiment.folder, source), experiment.folder) for source in sources)

    def _check_names_in_constraints(self) -> None:
        valid_names = set(self._all_dimensions)
        for dataset in self.experiment.inputs.values():
            valid_names.update(dataset.features)
        for constraint in self._constraints:
            if unknown := constraint.names - valid_names:
                suggestions = sorted(name for name in valid_names if name.isidentifier())
                raise UsageError(f"{constraint.text}: {unknown_name('name', min(unknown), suggestions)}")


def _compiler_names(experiment: Experiment) -> tuple[str, ...]:
    """Returns the compilers to try, the baseline's first. An empty name stands for the machine's default."""
    if experiment.space.compilers:
        return experiment.space.compilers
    if experiment.space.passes and not experiment.compiler:
        return ("clang",)
    return (experiment.compiler,)
