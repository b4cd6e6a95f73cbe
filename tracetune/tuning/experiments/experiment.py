"""An experiment and its file. The fields are the keys; docs/tuning.md describes them."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from tracetune.basics.errors import FileError, UsageError
from tracetune.basics.toml_files import from_plain, read_toml, to_plain, write_toml
from tracetune.tuning.experiments.constraints import Constraint

VERSION = 1
EXAMPLES = Path(__file__).parents[2] / "examples"
Objective = Literal["time", "size", "compile_time", "memory", "energy"]
StrategyName = Literal["auto", "exhaustive", "random", "focused", "genetic", "tpe"]
Values = dict[str, tuple[str, ...]]
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def _between(low: float, high: float, default: float) -> Any:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Dataset:
    args: str = ""
    features: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Choices:
    """The first of each list of versions is the baseline's."""

    flags: Literal["all", "usual", "none"] = "all"
    more_flags: tuple[str, ...] = ()
    lto: bool = True
    pgo: bool = True
    fast_math: bool = False
    passes: int = _between(0, 200, 0)
    compilers: tuple[str, ...] = ()
    revisions: tuple[str, ...] = ()
    sources: Values = field(default_factory=dict)
    defines: Values = field(default_factory=dict)
    environment: Values = field(default_factory=dict)
    parameters: Values = field(default_factory=dict)
    threads: tuple[str, ...] = ()
    pinning: bool = False
    constraints: tuple[str, ...] = ()


@dataclass(frozen=True)
class Check:
    tolerance: float = _between(0, 1, 0.0)
    absolute_tolerance: float = _between(0, 1e300, 0.0)
    ignore: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    command: str = ""


@dataclass(frozen=True)
class Search:
    strategy: StrategyName = "auto"
    objective: Objective = "time"
    budget: float = _between(0.1, 1e7, 60.0)
    trials: int = _between(0, 10**6, 0)
    seed: int = 1
    timeout: float = _between(0, 1e7, 0.0)
    memory_mb: float = _between(0, 1e9, 0.0)
    population: int = _between(2, 10_000, 20)
    generations: int = _between(1, 10**6, 10)
    warm_start: bool = False


@dataclass(frozen=True)
class Experiment:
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
    run: str = "{program} {args}"
    args: str = ""
    sizes: tuple[int, ...] = ()
    datasets: dict[str, Dataset | str] = field(default_factory=dict)
    space: Choices = field(default_factory=Choices)
    check: Check = Check()
    search: Search = Search()

    @property
    def inputs(self) -> dict[str, Dataset]:
        sized = {f"n={size}": Dataset(self.args or "{n}", {"n": size}) for size in self.sizes}
        named = {
            name: Dataset(each) if isinstance(each, str) else replace(each, args=each.args or self.args)
            for name, each in self.datasets.items()
        }
        return sized | named or {"default": Dataset(self.args)}

    @property
    def all_sources(self) -> list[str]:
        return list(dict.fromkeys([*self.sources, *(each for own in self.space.sources.values() for each in own)]))

    def spare_sources(self, target: Path | None) -> None:
        """Refuses an output that would replace one of them."""
        if target and target.resolve() in {Path(self.folder, each).resolve() for each in self.all_sources}:
            raise FileError(target, "is one of the sources, and would be overwritten")

    def commands(self) -> list[str]:
        """All that running it would execute, for a user to approve."""
        space = self.space
        compilers = " | ".join(space.compilers) or self.compiler or "cc"
        building = f"{compilers} {self.cflags} {self.baseline} FLAGS {shlex.join(self.all_sources)} {self.libs}"
        lines = [
            f"build: {self.build}" * bool(self.build),
            f"compile: {' '.join(building.split())}",
            *(f"flags: {each}" for each in space.more_flags),
            *(f"run: {self.run.replace('{args}', args)}" for args in {each.args: 0 for each in self.inputs.values()}),
            *(f"with: {name}={' | '.join(own)}" for name, own in (space.environment | space.parameters).items()),
            f"check: {self.check.command}" * bool(self.check.command),
        ]
        return [line for line in lines if line]


ExperimentLike = Experiment | str | PathLike[str] | Sequence[str | PathLike[str]]


def file_name(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name)[:40].lstrip(".-") or "experiment"


def flag_words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"'{text.strip()}': {error}") from None


def experiment_of(given: ExperimentLike) -> Experiment:
    """From a TOML file, or from source files."""
    if isinstance(given, Experiment):
        return replace(given, folder=str(Path(given.folder).absolute()))
    paths = [Path(each).expanduser() for each in ([given] if isinstance(given, str | PathLike) else given)]
    if not paths or (len(paths) > 1 and any(path.suffix.lower() == ".toml" for path in paths)):
        raise UsageError("name one experiment file, or the source files of one program")
    if paths[0].suffix.lower() == ".toml":
        return load_experiment(paths[0])
    return Experiment(paths[0].stem, str(Path.cwd()), tuple(map(str, paths)))


def with_changes(experiment: Experiment, changes: Mapping[str, Any]) -> Experiment:
    """A key that is not one of the top's is looked for in the tables."""
    plain, tables = to_plain(experiment), {"space": Choices, "check": Check, "search": Search}
    for key, value in json.loads(json.dumps(changes, default=str)).items():
        homes = [name for name, kind in tables.items() if key in kind.__annotations__]
        if key in tables:
            plain[key] = plain.get(key, {}) | value
        else:
            (plain.setdefault(homes[0], {}) if homes and key != "sources" else plain)[key] = value
    return from_plain(Experiment, plain)


def load_experiment(path: Path) -> Experiment:
    found = read_toml(path, Experiment, "experiment", VERSION)
    try:
        validate(found)
    except UsageError as error:
        raise FileError(path, str(error)) from None
    folder = os.path.normpath(path.absolute().parent / os.path.expanduser(found.folder))  # noqa: PTH111 (never raises)
    return replace(found, name=found.name or path.stem, folder=folder)


def save_experiment(experiment: Experiment, path: Path) -> None:
    folder = os.path.relpath(experiment.folder, path.absolute().parent)
    experiment.spare_sources(path)
    write_toml(path, replace(experiment, folder=folder), VERSION, "A tracetune experiment: tracetune tune THIS_FILE")


def validate(experiment: Experiment) -> None:
    """What is wrong on any machine."""
    space, check = experiment.space, experiment.check
    if not (experiment.build or experiment.all_sources):
        raise UsageError("name the program's sources, or give a build command")
    if "\\x00" in repr(experiment):
        raise UsageError("a text holds a NUL character")
    if experiment.build and not experiment.program and "{program}" in experiment.run:
        raise UsageError("with a build command, name the program that it makes, or give a run command")
    if experiment.build and space.sources and "{sources}" not in experiment.build:
        raise UsageError("the build command must say where the alternative sources go, with {sources}")
    if experiment.build and space.passes:
        raise UsageError("the order of passes can be searched only with sources, not with a build command")
    if space.fast_math and not (check.tolerance or check.absolute_tolerance or check.command):
        raise UsageError("fast math changes results, so it needs a tolerance or a check command")
    for text in (experiment.cflags, experiment.libs, experiment.baseline, *space.more_flags):
        flag_words(text)
    for name, values in [*space.defines.items(), *space.environment.items(), *space.parameters.items()]:
        if not (_NAME.fullmatch(name) and values):
            raise UsageError(f"'{name}' must be a plain name with at least one value")
    for file in (experiment.program, *check.files):
        if Path(file).is_absolute() or ".." in Path(file).parts:
            raise UsageError(f"{file} must lie within the experiment's folder, since the runs use a copy of that")
    for pattern in check.ignore:
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(f"ignore: '{pattern}' is no regular expression: {error}") from None
    for text in space.constraints:
        Constraint(text)
