"""What an experiment may vary, and what a choice of settings means for the build and the run."""

import math
import os
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tracetune.basics.errors import UsageError, unknown_name
from tracetune.recorder.building import IS_X86
from tracetune.tuning.experiments.constraints import Constraint, Value, as_value
from tracetune.tuning.experiments.experiment import Dataset, Experiment
from tracetune.tuning.running.commands import filled, words_of
from tracetune.tuning.toolchain.compilers import FAST_MATH, LTO, NATIVE, NO_FMA, PGO, Compiler, find_compiler, flags_of
from tracetune.tuning.toolchain.passes import known_passes

# By dimension, and only where they differ from the baseline's.
Settings = Mapping[str, str]
Kind = Literal["flag", "define", "environment", "parameter", "sources", "revision", "compiler", "pinning", "pass"]


@dataclass(frozen=True)
class Dimension:
    name: str
    kind: Kind
    choices: tuple[str, ...]  # the first is the baseline's
    is_usual: bool = True  # whether it is likely to matter
    compilers: frozenset[str] | None = None  # that take it, if not all do

    def label(self, choice: str) -> str:
        return choice if self.kind == "flag" else f"{'-D' * (self.kind == 'define')}{self.name}={choice}"


@dataclass(frozen=True)
class Recipe:
    """All that a build depends on."""

    compiler: Compiler
    flags: tuple[str, ...]
    sources: tuple[str, ...]
    revision: str
    passes: tuple[str, ...]
    parameters: tuple[tuple[str, str], ...]


def key_of(settings: Settings) -> frozenset[tuple[str, str]]:
    return frozenset(settings.items())


def arguments_of(dataset: Dataset) -> str:
    return filled(dataset.args, {name: f"{value:.15g}" for name, value in dataset.features.items()})


class Space:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, choices = experiment, experiment.space
        names = choices.compilers or (experiment.compiler or "clang" * bool(choices.passes),)
        self.compilers = {name: find_compiler(name, experiment.all_sources) for name in names}
        self.compiler = self.compilers[names[0]]
        self._constraints = [Constraint(text) for text in choices.constraints]
        found = [
            Dimension("compiler", "compiler", names),
            Dimension("revision", "revision", choices.revisions),
            Dimension("sources", "sources", tuple(choices.sources)),
            Dimension("threads", "environment", choices.threads),
            Dimension("pinning", "pinning", ("", "close", "spread") * choices.pinning),
            *(Dimension(name, "define", values) for name, values in choices.defines.items()),
            *(Dimension(name, "environment", values) for name, values in choices.environment.items()),
            *(Dimension(name, "parameter", values) for name, values in choices.parameters.items()),
            *self._flag_dimensions(),
            *(Dimension(f"pass {at + 1}", "pass", ("", *known_passes(self.compiler))) for at in range(choices.passes)),
        ]
        self._all: dict[str, Dimension] = {}
        for each in (each for each in found if each.choices):
            if each.name in self._all and each.kind != "flag":
                raise UsageError(f"'{each.name}' names two things in the space")
            self._all.setdefault(each.name, each)
        self.dimensions = {name: each for name, each in self._all.items() if len(set(each.choices)) > 1}
        known = {*self._all, *(name for dataset in experiment.inputs.values() for name in dataset.features)}
        for constraint in self._constraints:
            for name in constraint.names - known:
                raise UsageError(
                    f"{constraint.text}: {unknown_name('name', name, sorted(filter(str.isidentifier, known)))}"
                )

    @property
    def size(self) -> int:
        return math.prod(len(each.choices) for each in self.dimensions.values())

    def normal(self, settings: Settings) -> dict[str, str]:
        """Without what is the baseline's anyway, or means nothing to the chosen compiler."""
        compiler = settings.get("compiler", self._all["compiler"].choices[0])
        return {
            name: settings[name]
            for name, each in self.dimensions.items()
            if settings.get(name) in each.choices[1:] and (each.compilers is None or compiler in each.compilers)
        }

    def values(self, settings: Settings) -> dict[str, Value]:
        return {name: as_value(choice) for name, choice in self.chosen(settings).items() if name.isidentifier()}

    def chosen(self, settings: Settings, *kinds: Kind) -> dict[str, str]:
        return {
            name: settings.get(name, each.choices[0])
            for name, each in self._all.items()
            if each.kind in kinds or not kinds
        }

    def broken(self, settings: Settings, datasets: Iterable[Dataset] | None = None) -> Constraint | None:
        values, datasets = self.values(settings), list(datasets or self.experiment.inputs.values())
        return next(
            (each for each in self._constraints if not all(each.holds(values | one.features) for one in datasets)), None
        )

    def conditions(self, settings: Settings) -> list[Constraint]:
        """Those that depend on the input."""
        return [each for each in self._constraints if each.as_c(self.values(settings)) != "1"]

    def labels(self, settings: Settings) -> list[str]:
        return [self._all[name].label(choice) if name in self._all else choice for name, choice in settings.items()]

    def recipe(self, settings: Settings) -> Recipe:
        """Settings that are no dimensions are flags that replace the baseline's."""
        experiment, chosen = self.experiment, self.chosen(settings)
        outside = [choice for name, choice in settings.items() if name not in self._all]
        texts = [*(outside or [experiment.baseline]), *self.chosen(settings, "flag").values()]
        defines = [f"-D{name}={value}" for name, value in self.chosen(settings, "define").items() if value]
        in_build = [pair for pair in self.chosen(settings, "parameter").items() if f"{{{pair[0]}}}" in experiment.build]
        sources = (*experiment.sources, *experiment.space.sources.get(chosen.get("sources", ""), ()))
        if chosen.get("revision"):  # they are then taken from a checkout
            sources = tuple(os.path.relpath(Path(experiment.folder, each), experiment.folder) for each in sources)
        return Recipe(
            self.compilers[chosen["compiler"]],
            (*(word for text in texts for word in shlex.split(text)), *defines),
            sources,
            chosen.get("revision", ""),
            tuple(filter(None, self.chosen(settings, "pass").values())),
            tuple(in_build),
        )

    def command(self, program: Path | None, settings: Settings, dataset: Dataset) -> list[str]:
        values = self.chosen(settings, "parameter", "environment", "define")
        values |= {"program": shlex.quote(str(program)), "args": filled(arguments_of(dataset), values)}
        return words_of(filled(self.experiment.run, values))

    def environment(self, settings: Settings) -> dict[str, str]:
        """An empty value leaves a variable as the user has it."""
        variables = {
            "OMP_NUM_THREADS" if name == "threads" else name: value
            for name, value in self.chosen(settings, "environment").items()
            if value
        }
        return variables | ({"OMP_PROC_BIND": bind, "OMP_PLACES": "cores"} if (bind := settings.get("pinning")) else {})

    def _flag_dimensions(self) -> list[Dimension]:
        experiment, choices = self.experiment, self.experiment.space
        given = shlex.split(f"{experiment.cflags} {experiment.baseline}")
        level = next((word for word in reversed(given) if word.startswith("-O")), "-O3")
        own = [tuple(filter(None, map(str.strip, text.split("|")))) for text in choices.more_flags]
        takers: dict[tuple[str, ...], set[str]] = {group: set(self.compilers) for group in own if group}
        rare = set()
        for name, compiler in self.compilers.items() if choices.flags != "none" and not choices.passes else ():
            flags = flags_of(compiler, level)
            wanted = {
                NATIVE: not any(word.startswith(("-march", "-mcpu")) for word in given),
                LTO: choices.lto,
                PGO: choices.pgo,
            }
            # On x86 the native instructions bring fused multiply-add, which rounds differently.
            exact = f" {NO_FMA}" * (IS_X86 and not choices.fast_math)
            special = [(flag + exact * (flag == NATIVE),) for flag in flags.special if wanted[flag]]
            others = flags.others if choices.flags == "all" else []
            rare |= set(others)
            for group in (*special, *[(FAST_MATH,)] * choices.fast_math, *flags.usual, *others):
                if not set(group) <= set(given):
                    takers.setdefault(group, set()).add(name)
        return [
            Dimension(group[0], "flag", ("", *group), group not in rare or group in own, frozenset(names))
            for group, names in takers.items()
        ]
