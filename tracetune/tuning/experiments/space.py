"""An experiment's search space, and what a point in it means for the build and for the run."""

import copy
import math
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path

from tracetune.basics.environment import users_environment
from tracetune.basics.errors import FileError, UsageError, unknown_name
from tracetune.basics.units import counted
from tracetune.tuning.experiments.constraints import C_TRUE, Constraint, Value, as_value
from tracetune.tuning.experiments.dimensions import (
    AFTER_DEFAULT,
    BEFORE_DEFAULT,
    Dimension,
    Kind,
    dimensions_of,
    native_flags,
)
from tracetune.tuning.experiments.experiment import Dataset, Experiment
from tracetune.tuning.experiments.machine_facts import machine_facts
from tracetune.tuning.experiments.settings import (
    COMPILER,
    HOT_FILES,
    POST_LINK,
    REFERENCE,
    Settings,
    added_to,
    file_of,
    file_setting,
    hot_files_in,
    variable_of,
)
from tracetune.tuning.running.commands import filled, words_of
from tracetune.tuning.toolchain.compilers import FAST_MATH, LTO, PGO, Compiler, find_compiler
from tracetune.tuning.toolchain.passes import DEFAULT_PIPELINE


@dataclass(frozen=True)
class Recipe:
    """Everything that a build depends on. Settings that differ only in how the program is run share a recipe."""

    compiler: Compiler
    flags: tuple[str, ...]
    sources: tuple[str, ...]
    revision: str
    passes: tuple[str, ...]
    parameters: tuple[tuple[str, str], ...]  # the name and value of each that the build command or a generator uses
    file_flags: tuple[tuple[str, tuple[str, ...]], ...] = ()  # which those files get after `flags`
    hot_files: tuple[str, ...] = ()  # if there are any, all other files are compiled as `cold` says
    cold: "Recipe | None" = None
    uses_bolt: bool = False
    training: "Recipe | None" = None  # if it uses a profile, the build that gathers it; many recipes share one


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
        self.model = Constraint(experiment.space.model) if experiment.space.model else None
        self._words_of_generators = _words_in(Path(experiment.folder, file) for file in experiment.generator_files)
        self._fixed: Settings = {}  # what all points of the space have in common
        self.learn_own_flags(())
        self._check_names_in_constraints()

    def learn_own_flags(self, own_flags: Sequence[str]) -> None:
        """Takes note of the flags that the user's build files give, which are known once the baseline is built."""
        self._own_flags = tuple(own_flags)
        self._all_dimensions = dimensions_of(self.experiment, self.compilers, own_flags)
        self.dimensions = _searchable(self._all_dimensions.values())

    @property
    def size(self) -> int:
        """The number of points, counting those that break a constraint."""
        return math.prod(len(dimension.choices) for dimension in self.dimensions.values())

    @property
    def baseline_flags(self) -> list[str]:
        return [*self._own_flags, *shlex.split(f"{self.experiment.cflags} {self.experiment.baseline}")]

    @property
    def native_flags(self) -> str:
        return native_flags(self.compiler, self.experiment.space, self.baseline_flags)

    def around(self, origin: Settings, files: Sequence[str] = ()) -> "Space":
        """Returns the space of the versions that keep those settings of `origin` that no dimension varies.

        With `files`, flags vary for each of these alone, and the flags that `origin` gives to all files stay.
        """
        name = self._all_dimensions[COMPILER].choice_in(origin)
        dimensions = list(self.dimensions.values())
        if name not in self.compilers:
            other = {name: self.compiler_of(origin)}
            dimensions = list(_searchable(dimensions_of(self.experiment, other, self._own_flags).values()).values())
        if files:
            flags = [dimension for dimension in dimensions if self._is_compilers_flag(dimension.name)]
            dimensions = [dimension for dimension in dimensions if dimension not in flags]
            for flag in flags:
                if flag.name not in (LTO, PGO, FAST_MATH) and flag.name not in origin:
                    dimensions += [
                        replace(flag, name=file_setting(file, flag.name), kind="file flag") for file in files
                    ]

        nearby = copy.copy(self)
        nearby.dimensions = _searchable(dimensions)
        nearby._fixed = {name: choice for name, choice in origin.items() if name not in nearby.dimensions}
        return nearby

    def contains(self, settings: Settings) -> bool:
        return self.normal(settings) == settings

    def normal(self, settings: Settings) -> dict[str, str]:
        """Returns the nearest point of the space, without the baseline's choices and flags that its compiler lacks."""
        normal = dict(self._fixed)
        compiler = self._all_dimensions[COMPILER].choice_in({**settings, **normal})
        for name, dimension in self.dimensions.items():
            is_accepted = dimension.compilers is None or compiler in dimension.compilers
            if is_accepted and settings.get(name) in dimension.choices[1:]:
                normal[name] = settings[name]
        return normal

    def without(self, settings: Settings, names: Iterable[str]) -> dict[str, str]:
        """Returns the settings without these, and without those that then mean nothing."""
        remaining = {name: choice for name, choice in settings.items() if name not in names}
        if COMPILER in names:
            remaining = self.around(remaining).normal(remaining)
        if not self.changes_compilation(remaining):
            remaining.pop(HOT_FILES, None)
        return remaining

    def changes_compilation(self, settings: Settings) -> bool:
        """Whether the settings have a compiler or flags that could be given to the hot files alone."""
        return any(name in (COMPILER, REFERENCE) or self._is_compilers_flag(name) for name in settings)

    def is_flag(self, name: str) -> bool:
        dimension = self._all_dimensions.get(name)
        return dimension.kind == "flag" if dimension else name.startswith("-") and not file_of(name)

    def is_pass(self, name: str) -> bool:
        return name in self._all_dimensions and self._all_dimensions[name].kind == "pass"

    def is_version(self, name: str) -> bool:
        """Whether a setting is one that the experiment lists, another compiler, or a step after the link."""
        dimension = self._all_dimensions.get(name)
        return dimension.kind not in ("flag", "pass") if dimension else name == POST_LINK

    def is_for_the_run(self, name: str) -> bool:
        """Whether a setting changes the environment alone, and so needs no build."""
        dimension = self._all_dimensions.get(name)
        return dimension.kind in ("environment", "pinning") if dimension else bool(variable_of(name))

    def compiler_of(self, settings: Settings) -> Compiler:
        name = self._all_dimensions[COMPILER].choice_in(settings)
        return self.compilers.get(name) or find_compiler(name, self.experiment.all_sources)

    def chosen(self, settings: Settings, *kinds: Kind) -> dict[str, str]:
        """Returns the choice in every dimension of these kinds, or of any kind, with the baseline's filled in."""
        return {
            name: dimension.choice_in(settings)
            for name, dimension in self._all_dimensions.items()
            if not kinds or dimension.kind in kinds
        }

    def values(self, settings: Settings) -> dict[str, Value]:
        """Returns the machine's facts and the choices that a constraint can name, as numbers where they are."""
        chosen = {name: as_value(choice) for name, choice in self.chosen(settings).items() if name.isidentifier()}
        return {**self._facts_in_use, **chosen}

    @cached_property
    def _facts_in_use(self) -> dict[str, Value]:
        """A dataset's feature hides the fact of its name."""
        features = {name for dataset in self.experiment.inputs.values() for name in dataset.features}
        return {name: float(value) for name, value in machine_facts().items() if name not in features}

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

    def suits_a_dataset(self, settings: Settings) -> bool:
        return any(not self.broken_constraint(settings, [dataset]) for dataset in self.experiment.inputs.values())

    def allowed_points(self) -> list[dict[str, str]]:
        """Returns the versions that are allowed on at least one dataset, the baseline first."""
        points = []
        for choices in product(*(dimension.choices for dimension in self.dimensions.values())):
            settings = self.normal(dict(zip(self.dimensions, choices, strict=True)))
            if self.suits_a_dataset(settings):
                points.append(settings)
        return points

    def conditions(self, settings: Settings) -> list[Constraint]:
        """Returns the constraints that still depend on the input once the settings are fixed."""
        values = self.values(settings)
        return [constraint for constraint in self._constraints if constraint.as_c(values) != C_TRUE]

    def labels(self, settings: Settings) -> list[str]:
        """Returns the settings as people read them, such as `["-flto", "-DBLOCK=32"]`."""
        return [self._label(name, choice) for name, choice in settings.items()]

    def recipe(self, settings: Settings) -> Recipe:
        """Returns what to build for these settings."""
        chosen = self.chosen(settings)
        revision = chosen.get("revision", "")
        parameters = self.chosen(settings, "parameter")
        build_parameters = [
            (name, value)
            for name, value in parameters.items()
            if "{" + name + "}" in self.experiment.build or name in self._words_of_generators
        ]
        cold = None
        if HOT_FILES in settings:
            for_all_files = {name: choice for name, choice in settings.items() if self._reaches_cold_files(name)}
            cold = self.recipe(for_all_files)
        training = None
        if PGO in settings:
            training = self.recipe({name: choice for name, choice in settings.items() if self._shapes_profile(name)})
        return Recipe(
            compiler=self.compiler_of(settings),
            flags=self._flags(settings) if self.experiment.is_built else (),
            sources=self._sources(alternative=chosen.get("sources", ""), revision=revision),
            revision=revision,
            passes=_passes(settings) if self.experiment.space.passes else (),
            parameters=tuple(build_parameters),
            file_flags=_file_flags(settings),
            hot_files=hot_files_in(settings),
            cold=cold,
            uses_bolt=POST_LINK in settings,
            training=training,
        )

    def command(self, program: Path | str | None, settings: Settings, dataset: Dataset) -> list[str]:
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
        for name, value in settings.items():
            if variable := variable_of(name):
                variables[variable] = added_to(users_environment() | variables, variable, value)
        return variables

    def _is_compilers_flag(self, name: str) -> bool:
        """The user's `more_flags` do not count: they may change the layout of types, and so must reach every file."""
        return self.is_flag(name) and not any(name in text for text in self.experiment.space.more_flags)

    def _reaches_cold_files(self, name: str) -> bool:
        if name in (COMPILER, REFERENCE, HOT_FILES, POST_LINK) or file_of(name):
            return False
        return not self._is_compilers_flag(name)

    def _shapes_profile(self, name: str) -> bool:
        """A profile fits every build that has the same branches before they are optimised."""
        if name == POST_LINK or file_of(name):
            return False
        return not self._is_compilers_flag(name) or name.startswith("-O") or "math" in name

    def _label(self, name: str, choice: str) -> str:
        if dimension := self._all_dimensions.get(name):
            return dimension.label(choice)
        if file := file_of(name):
            return file_setting(file, choice)
        if variable := variable_of(name):
            return f"{variable}={choice}"
        if name == HOT_FILES:
            return f"(on {counted(len(shlex.split(choice)), 'hot file')})"
        return choice

    def _flags(self, settings: Settings) -> tuple[str, ...]:
        listed = self.chosen(settings, "flag")
        unlisted = sorted(choice for name, choice in settings.items() if name not in listed and self.is_flag(name))
        flags = []
        for text in [settings.get(REFERENCE, self.experiment.baseline), *listed.values(), *unlisted]:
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
        valid_names = {*self._all_dimensions, *machine_facts()}
        for dataset in self.experiment.inputs.values():
            valid_names.update(dataset.features)
        for group in self.experiment.space.groups:
            if unknown := set(group) - self._all_dimensions.keys():
                listed = sorted(filter(str.isidentifier, self._all_dimensions))
                raise UsageError(f"groups: {unknown_name('name', min(unknown), listed)}")
        for constraint in filter(None, [*self._constraints, self.model]):
            if unknown := constraint.names - valid_names:
                suggestions = sorted(name for name in valid_names if name.isidentifier())
                raise UsageError(f"{constraint.text}: {unknown_name('name', min(unknown), suggestions)}")


def _words_in(files: Iterable[Path]) -> set[str]:
    """A generator is given only the parameters that its text names, so that the others need no new build."""
    words = set()
    for file in files:
        try:
            words |= set(re.findall(r"\w+", file.read_text(errors="replace")))
        except OSError as error:
            raise FileError(file, error) from None
    return words


def _searchable(dimensions: Iterable[Dimension]) -> dict[str, Dimension]:
    """A dimension with a single choice still shapes every build and run, but there is nothing to search in it."""
    return {dimension.name: dimension for dimension in dimensions if len(set(dimension.choices)) > 1}


def _file_flags(settings: Settings) -> tuple[tuple[str, tuple[str, ...]], ...]:
    by_file: dict[str, tuple[str, ...]] = {}
    for name, choice in sorted(settings.items()):
        if file := file_of(name):
            by_file[file] = (*by_file.get(file, ()), *shlex.split(choice))
    return tuple(by_file.items())


def _passes(settings: Settings) -> tuple[str, ...]:
    def passes_at(prefix: str) -> list[str]:
        places = [name.removeprefix(f"{prefix} ") for name in settings if name.startswith(f"{prefix} ")]
        return [settings[f"{prefix} {place}"] for place in sorted(places, key=int)]

    early = passes_at(BEFORE_DEFAULT)
    late = passes_at(AFTER_DEFAULT)
    if early or late:
        return (*early, DEFAULT_PIPELINE, *late)
    return tuple(passes_at("pass"))  # stored trials may have these, which replace Clang's own pipeline


def _compiler_names(experiment: Experiment) -> tuple[str, ...]:
    """Returns the compilers to try, the baseline's first. An empty name stands for the machine's default."""
    if experiment.space.compilers:
        return experiment.space.compilers
    if experiment.space.passes and not experiment.compiler:
        return ("clang",)
    return (experiment.compiler,)
