"""An experiment and its TOML file.

The fields of the dataclasses are the file's keys, which docs/tuning.md describes. A new key needs a default that
keeps the earlier behaviour. An existing default must not change: files and stored results leave out whatever is at
its default, so they would silently take on the new value.
"""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tracetune.basics.errors import FileError, UsageError
from tracetune.basics.toml_files import from_plain, read_toml, to_plain, write_toml
from tracetune.overwriting import note_as_ours
from tracetune.tuning.experiments.constraints import Constraint
from tracetune.tuning.experiments.strategy_table import AUTO, STRATEGY_NAMES
from tracetune.tuning.toolchain.compilers import is_source

VERSION = 1
EXAMPLES = Path(__file__).parents[2] / "examples"

Objective = Literal["time", "size", "compile_time", "memory", "energy"]
PRINTED = "printed"  # the objective of an experiment with `objective_from`
FlagSet = Literal["all", "usual", "none"]
Values = dict[str, tuple[str, ...]]  # for each name, the values that it may take

# The TOML reader checks a Literal's choices. A type checker cannot follow one that is computed from a table.
if TYPE_CHECKING:
    StrategyName = str
else:
    StrategyName = Literal[STRATEGY_NAMES]

_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_LONGEST_FILE_NAME = 40


def _between(low: float, high: float, *, default: float) -> Any:
    """Declares a field whose range the TOML reader checks."""
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Dataset:
    """One input of the program: its arguments, and numbers that describe it, such as its size `n`."""

    args: str = ""
    features: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Choices:
    """The table `[space]`: what may vary. In each list of versions, the first is the baseline's."""

    flags: FlagSet = "all"
    more_flags: tuple[str, ...] = ()
    lto: bool = True
    pgo: bool = True
    fast_math: bool = False
    passes: int = _between(0, 200, default=0)
    compilers: tuple[str, ...] = ()
    revisions: tuple[str, ...] = ()
    sources: Values = field(default_factory=dict)
    defines: Values = field(default_factory=dict)
    environment: Values = field(default_factory=dict)
    parameters: Values = field(default_factory=dict)
    threads: tuple[str, ...] = ()
    pinning: bool = False
    constraints: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()
    groups: tuple[tuple[str, ...], ...] = ()
    model: str = ""
    model_keeps: int = _between(1, 10**6, default=8)


@dataclass(frozen=True)
class Check:
    """The table `[check]`: how a run's output is compared with the baseline's."""

    tolerance: float = _between(0, 1, default=0.0)
    absolute_tolerance: float = _between(0, 1e300, default=0.0)
    ignore: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    command: str = ""


@dataclass(frozen=True)
class Search:
    """The table `[search]`: what to minimise, how, and within which limits."""

    strategy: StrategyName = AUTO
    objective: Objective = "time"
    budget: float = _between(0.1, 1e7, default=60.0)
    trials: int = _between(0, 10**6, default=0)
    seed: int = 1
    timeout: float = _between(0, 1e7, default=0.0)
    memory_mb: float = _between(0, 1e9, default=0.0)
    population: int = _between(2, 10_000, default=20)
    generations: int = _between(1, 10**6, default=10)
    warm_start: bool = False
    objective_from: str = ""
    higher_is_better: bool = False
    take_turns: bool = True

    @property
    def quantity(self) -> str:
        """The field of a run that holds the objective."""
        return PRINTED if self.objective_from else self.objective


@dataclass(frozen=True)
class Prediction:
    """The table `[prediction]`: how `predict` picks a version for an input without trying any."""

    profile: str = ""  # the arguments on which each version is timed, once for the machine
    work: str = ""  # those with which the program prints each version's work on an input, as a multiple of that
    setup_from: str = ""  # a pattern for the seconds that a version takes to convert its input
    calls: float = _between(1, 1e18, default=100.0)


@dataclass(frozen=True)
class Experiment:
    """A program, how to build and run it, and what to try on it."""

    name: str = ""
    folder: str = "."
    sources: tuple[str, ...] = ()
    compiler: str = ""
    cflags: str = ""
    libs: str = ""
    baseline: str = "-O3"
    build: str = ""
    program: str = ""
    exclude: tuple[str, ...] = ()
    generate: dict[str, str] = field(default_factory=dict)
    run: str = "{program} {args}"
    args: str = ""
    stdin: str = ""
    sizes: tuple[int, ...] = ()
    datasets: dict[str, Dataset | str] = field(default_factory=dict)
    space: Choices = field(default_factory=Choices)
    check: Check = Check()
    search: Search = Search()
    prediction: Prediction = Prediction()

    @property
    def inputs(self) -> dict[str, Dataset]:
        """Every dataset by name, from both `sizes` and `datasets`. Without either, there is one called "default"."""
        inputs = {f"n={size}": Dataset(self.args or "{n}", {"n": size}) for size in self.sizes}
        for name, dataset in self.datasets.items():
            if isinstance(dataset, str):
                inputs[name] = Dataset(dataset)
            else:
                inputs[name] = replace(dataset, args=dataset.args or self.args)
        return inputs or {"default": Dataset(self.args)}

    @property
    def is_built(self) -> bool:
        """Whether trials are built. Otherwise `run` starts a program that exists already."""
        return bool(self.build or self.all_sources)

    @property
    def is_about_speed(self) -> bool:
        """Whether what makes the program faster serves the objective, so that a trace can steer the search."""
        return self.search.quantity in ("time", "energy", PRINTED)

    @property
    def all_sources(self) -> list[str]:
        """The common sources and those of every alternative, each once."""
        sources = list(self.sources)
        for alternative in self.space.sources.values():
            sources.extend(alternative)
        return list(dict.fromkeys(sources))

    @property
    def source_files(self) -> list[Path]:
        return [Path(self.folder, source) for source in (*self.written_sources, *self.generator_files)]

    @property
    def written_sources(self) -> list[str]:
        """Those that are not generated."""
        return [source for source in self.all_sources if source not in self.generate]

    @property
    def generator_files(self) -> list[str]:
        return [generator_file(generator) for generator in self.generate.values()]

    def commands(self) -> list[str]:
        """Describes everything that the experiment would execute, a line for each, for a user to approve."""
        lines = [f"generate: {name} by running {generator}" for name, generator in self.generate.items()]
        if self.build:
            lines.append(f"build: {self.build}")

        compilers = " | ".join(self.space.compilers) or self.compiler or "cc"
        compilation = f"{compilers} {self.cflags} {self.baseline} FLAGS {shlex.join(self.all_sources)} {self.libs}"
        if self.is_built:
            lines.append(f"compile: {' '.join(compilation.split())}")
        for flags in self.space.more_flags:
            lines.append(f"flags: {flags}")
        for remedy in self.space.remedies:
            lines.append(f"remedy: {remedy}")

        distinct_args = dict.fromkeys(dataset.args for dataset in self.inputs.values())
        distinct_args |= dict.fromkeys(filter(None, (self.prediction.profile, self.prediction.work)))
        for args in distinct_args:
            lines.append(f"run: {self.run.replace('{args}', args)}")
        for name, values in (self.space.environment | self.space.parameters).items():
            lines.append(f"with: {name}={' | '.join(values)}")

        if self.check.command:
            lines.append(f"check: {self.check.command}")
        return lines


ExperimentLike = Experiment | str | PathLike[str] | Sequence[str | PathLike[str]]

_TABLES = {"space": Choices, "check": Check, "search": Search, "prediction": Prediction}


def generator_file(generator: str) -> str:
    """A generator is a template, or a Python function that is named as FILE.py:FUNCTION."""
    file, separator, _ = generator.rpartition(".py:")
    return f"{file}.py" if separator else generator


def file_name(name: str) -> str:
    """Returns an experiment's name in a form that is safe as part of a file's name."""
    safe = re.sub(r"[^\w.-]", "_", name)
    return safe[:_LONGEST_FILE_NAME].lstrip(".-") or "experiment"


def flag_words(text: str) -> list[str]:
    """Splits flags as a shell would. Bad quoting becomes a message for the user."""
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"'{text.strip()}': {error}") from None


def experiment_of(subject: ExperimentLike) -> Experiment:
    """Returns the experiment in a TOML file, or a default experiment on one or more source files."""
    if isinstance(subject, Experiment):
        return replace(subject, folder=str(Path(subject.folder).absolute()))

    names = [subject] if isinstance(subject, str | PathLike) else subject
    paths = [Path(name).expanduser() for name in names]
    has_experiment_file = any(path.suffix.lower() == ".toml" for path in paths)
    if not paths or (has_experiment_file and len(paths) > 1):
        raise UsageError("name one experiment file, or the source files of one program")
    if has_experiment_file:
        return load_experiment(paths[0])
    return Experiment(name=paths[0].stem, folder=str(Path.cwd()), sources=tuple(map(str, paths)))


def names_sources(words: Sequence[str]) -> bool:
    """Whether what follows `--` is no command, but source files whose names may begin with a dash."""
    return all(is_source(word) or word.lower().endswith(".toml") for word in words)


def experiment_on_command(command: Sequence[str]) -> Experiment:
    """Returns a default experiment on a program that is run as it is.

    Files of the current folder are named by relative paths, so that the runs work on copies of them.
    """
    program, *arguments = command
    folder = str(Path.cwd())
    for index, word in enumerate(arguments):
        if word.startswith(f"{folder}/") and not os.path.isdir(word):  # noqa: PTH112 (Path.is_dir raises for a long name)
            arguments[index] = f".{word.removeprefix(folder)}"
    return Experiment(name=Path(program).stem, folder=folder, run=shlex.join([program, *arguments]))


def with_changes(experiment: Experiment, changes: Mapping[str, Any]) -> Experiment:
    """Returns the experiment with some keys changed, which are checked as those of a file are.

    A key need not say which table it is in: `{"budget": 30}` means the same as `{"search": {"budget": 30}}`.
    """
    contents = to_plain(experiment)
    # A round trip through JSON turns tuples into lists and paths into texts, as they would be in a file.
    plain_changes = json.loads(json.dumps(changes, default=str))
    for key, value in plain_changes.items():
        if key in _TABLES:
            contents[key] = contents.get(key, {}) | value
        elif table := _table_with(key):
            contents.setdefault(table, {})[key] = value
        else:
            contents[key] = value
    return from_plain(Experiment, contents)


def baseline_only(space: Choices) -> Choices:
    def first_of_each(values: Values) -> Values:
        return {name: choices[:1] for name, choices in values.items()}

    return Choices(
        flags="none",
        fast_math=space.fast_math,
        compilers=space.compilers[:1],
        revisions=space.revisions[:1],
        sources=dict(list(space.sources.items())[:1]),
        defines=first_of_each(space.defines),
        environment=first_of_each(space.environment),
        parameters=first_of_each(space.parameters),
        threads=space.threads[:1],
    )


def _table_with(key: str) -> str | None:
    """Returns the table that a bare key belongs to. `sources` is both in `[space]` and at the top, which wins."""
    if key in Experiment.__annotations__:
        return None
    for name, table in _TABLES.items():
        if key in table.__annotations__:
            return name
    return None


def load_experiment(path: Path) -> Experiment:
    """Reads and validates an experiment's file. The `folder` of the result is absolute."""
    experiment = read_toml(path, Experiment, "experiment", VERSION)
    try:
        validate(experiment)
    except UsageError as error:
        raise FileError(path, str(error)) from None
    expanded = os.path.expanduser(experiment.folder)  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    folder = os.path.normpath(path.absolute().parent / expanded)
    return replace(experiment, name=experiment.name or path.stem, folder=folder)


def save_experiment(experiment: Experiment, path: Path) -> None:
    """Writes an experiment's file, with `folder` relative to it so that the two can move together."""
    folder = os.path.relpath(experiment.folder, path.absolute().parent)
    write_toml(path, replace(experiment, folder=folder), VERSION, "A tracetune experiment: tracetune tune THIS_FILE")
    note_as_ours(path)


def validate(experiment: Experiment) -> None:
    """Raises a UsageError for a mistake that would be one on any machine. It looks at no file and no compiler."""
    if not experiment.is_built:
        _validate_unbuilt(experiment)
    if "\\x00" in repr(experiment):
        raise UsageError("a text holds a NUL character")
    if experiment.build:
        _validate_build_command(experiment)

    space = experiment.space
    check = experiment.check
    if space.fast_math and not (check.tolerance or check.absolute_tolerance or check.command):
        raise UsageError("fast math changes results, so it needs a tolerance or a check command")
    for flags in (experiment.cflags, experiment.libs, experiment.baseline, *space.more_flags, *space.remedies):
        flag_words(flags)
    for name, values in [*space.defines.items(), *space.environment.items(), *space.parameters.items()]:
        if not (_PLAIN_NAME.fullmatch(name) and values):
            raise UsageError(f"'{name}' must be a plain name with at least one value")
    for file in (experiment.program, *check.files, *experiment.generate):
        if Path(file).is_absolute() or ".." in Path(file).parts:
            raise UsageError(f"{file} must lie within the experiment's folder, since the runs use a copy of that")
    for pattern in check.ignore:
        _validate_pattern("ignore", pattern)
    for text in space.constraints:
        Constraint(text)
    if space.model:
        Constraint(space.model)
    for name, generator in experiment.generate.items():
        if generator.endswith(".py"):
            raise UsageError(f"{name}: name the function that generates it, as in {generator}:FUNCTION")
    _validate_pattern("setup_from", experiment.prediction.setup_from)

    search = experiment.search
    _validate_pattern("objective_from", search.objective_from)
    if search.objective_from and search.objective != "time":
        raise UsageError(f"the objective is either {search.objective} or what the program prints")
    if search.higher_is_better and not search.objective_from:
        raise UsageError("higher can be better only for an objective that the program prints")


def _validate_pattern(key: str, pattern: str) -> None:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"{key}: '{pattern}' is no regular expression: {error}") from None


def _validate_unbuilt(experiment: Experiment) -> None:
    if "{program}" in experiment.run or not experiment.run.strip():
        raise UsageError("name the program's sources, give a build command, or give a command to run as it is")
    space = experiment.space
    if space.defines or space.more_flags or space.compilers or space.passes or space.revisions or experiment.generate:
        raise UsageError("defines, flags, compilers, passes, revisions and generators need sources or a build command")
    if experiment.search.objective in ("size", "compile_time"):
        raise UsageError(f"the objective {experiment.search.objective} needs sources or a build command")


def _validate_build_command(experiment: Experiment) -> None:
    if not experiment.program and "{program}" in experiment.run:
        raise UsageError("with a build command, name the program that it makes, or give a run command")
    if experiment.space.sources and "{sources}" not in experiment.build:
        raise UsageError("the build command must say where the alternative sources go, with {sources}")
    if experiment.space.passes:
        raise UsageError("the order of passes can be searched only with sources, not with a build command")
