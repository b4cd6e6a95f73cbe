"""The dimensions of an experiment: each is one thing that may vary, such as a define or a compiler flag."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from tracetune.basics.errors import UsageError
from tracetune.recorder.building import IS_X86
from tracetune.tuning.experiments.experiment import Choices, Experiment
from tracetune.tuning.experiments.settings import file_of, file_setting
from tracetune.tuning.toolchain.compilers import (
    FAST_MATH,
    LTO,
    NATIVE,
    NO_FMA,
    PGO,
    Compiler,
    changes_results,
    flags_of,
    has_fused_multiply_add,
)
from tracetune.tuning.toolchain.passes import known_passes

Kind = Literal[
    "flag", "file flag", "define", "environment", "parameter", "sources", "revision", "compiler", "pinning", "pass"
]
_FlagGroup = tuple[str, ...]  # flags of which a build takes at most one, such as -O2 and -Os

BEFORE_DEFAULT = "before"  # begins the name of a place for a pass that runs before Clang's own
AFTER_DEFAULT = "after"
_ANY_PROCESSOR = ("-march=x86-64", "-march=armv8-a")
_PINNINGS = ("", "close", "spread")


@dataclass(frozen=True)
class Dimension:
    name: str
    kind: Kind
    choices: tuple[str, ...]  # the first is the baseline's
    is_usual: bool = True  # whether it is likely to matter
    compilers: frozenset[str] | None = None  # those that accept it; None if it does not depend on the compiler

    def choice_in(self, settings: Mapping[str, str]) -> str:
        """Returns this dimension's choice, which is the baseline's if the settings leave it out."""
        return settings.get(self.name, self.choices[0])

    def label(self, choice: str) -> str:
        """Returns a choice as people read it: `-flto`, `-DBLOCK=32` or `threads=4`."""
        if self.kind == "flag":
            return choice
        if self.kind == "define":
            return f"-D{self.name}={choice}"
        if self.kind == "file flag":
            return file_setting(file_of(self.name), choice)
        return f"{self.name}={choice}"


def dimensions_of(
    experiment: Experiment, compilers: Mapping[str, Compiler], own_flags: Sequence[str] = ()
) -> dict[str, Dimension]:
    """Returns the dimensions by name, those that tend to matter most first. Some may have only one choice.

    `compilers` are those of the experiment, the baseline's first. `own_flags` are those that its build files give.
    """
    candidates = [
        *_version_dimensions(experiment.space, compilers),
        *_flag_dimensions(experiment, compilers, own_flags),
        *_pass_dimensions(experiment.space, compilers),
    ]
    dimensions: dict[str, Dimension] = {}
    for dimension in candidates:
        if not dimension.choices:
            continue
        if dimension.name not in dimensions:
            dimensions[dimension.name] = dimension
        elif dimension.kind != "flag":
            raise UsageError(f"'{dimension.name}' names two things in the space")
    return dimensions


def _version_dimensions(choices: Choices, compilers: Mapping[str, Compiler]) -> list[Dimension]:
    """Returns what the user listed. A dimension that the user did not ask for has no choices."""
    return [
        Dimension("compiler", "compiler", choices.compilers or tuple(compilers)),
        Dimension("revision", "revision", choices.revisions),
        Dimension("sources", "sources", tuple(choices.sources)),
        Dimension("threads", "environment", choices.threads),
        Dimension("pinning", "pinning", _PINNINGS if choices.pinning else ()),
        *(Dimension(name, "define", values) for name, values in choices.defines.items()),
        *(Dimension(name, "environment", values) for name, values in choices.environment.items()),
        *(Dimension(name, "parameter", values) for name, values in choices.parameters.items()),
    ]


def _pass_dimensions(choices: Choices, compilers: Mapping[str, Compiler]) -> list[Dimension]:
    """Returns a dimension for each place for a pass, a third of them before Clang's own. A place may stay empty."""
    if not choices.passes:
        return []
    baseline_compiler = next(iter(compilers.values()))
    passes = ("", *known_passes(baseline_compiler))
    early = choices.passes // 3
    places = [f"{BEFORE_DEFAULT} {place + 1}" for place in range(early)]
    places += [f"{AFTER_DEFAULT} {place + 1}" for place in range(choices.passes - early)]
    return [Dimension(place, "pass", passes) for place in places]


def _flag_dimensions(
    experiment: Experiment, compilers: Mapping[str, Compiler], own_flags: Sequence[str]
) -> list[Dimension]:
    """Returns a dimension for each group of flags: first the user's `more_flags`, then those of the compilers."""
    choices = experiment.space
    baseline_flags = [*own_flags, *shlex.split(f"{experiment.cflags} {experiment.baseline}")]
    users_groups = [_alternatives_in(text) for text in choices.more_flags]
    accepted_by = {group: set(compilers) for group in users_groups if group}
    rare_groups: set[_FlagGroup] = set()

    if experiment.is_built and choices.flags != "none" and not choices.passes:
        for name, compiler in compilers.items():
            flags = flags_of(compiler, _optimisation_level(baseline_flags))
            native = native_flags(compiler, choices, baseline_flags)
            groups = [*_special_groups(flags.special, choices, native), *flags.usual]
            if choices.flags == "all":
                groups.extend(flags.others)
                rare_groups.update(flags.others)
            for group in groups:
                is_allowed = choices.fast_math or not changes_results(group[0])
                if is_allowed and not set(group) <= set(baseline_flags):
                    accepted_by.setdefault(group, set()).add(name)

    dimensions = []
    for group, names in accepted_by.items():
        is_usual = group in users_groups or group not in rare_groups
        dimensions.append(Dimension(group[0], "flag", ("", *group), is_usual=is_usual, compilers=frozenset(names)))
    return dimensions


def _alternatives_in(text: str) -> _FlagGroup:
    """Splits a line of `more_flags`, such as "-mavx2 | -mavx512f"."""
    return tuple(part.strip() for part in text.split("|") if part.strip())


def _optimisation_level(flags: list[str]) -> str:
    """Returns the last -O flag, which is the one that the compiler obeys."""
    levels = [flag for flag in flags if flag.startswith("-O")]
    return levels[-1] if levels else "-O3"


def native_flags(compiler: Compiler, choices: Choices, baseline_flags: Sequence[str]) -> str:
    """Returns the flags for this processor's instructions, or "" if the baseline names a processor already."""
    if any(flag.startswith(("-march", "-mcpu")) and flag not in _ANY_PROCESSOR for flag in baseline_flags):
        return ""
    # On x86 the native instructions include fused multiply-add, which rounds differently. So a candidate has it only
    # if the baseline has.
    if IS_X86 and not choices.fast_math and not has_fused_multiply_add(compiler, tuple(baseline_flags)):
        return f"{NATIVE} {NO_FMA}"
    return NATIVE


def _special_groups(supported: list[str], choices: Choices, native: str) -> list[_FlagGroup]:
    """Returns those of native instructions, link-time optimisation, a profile and fast math that may be tried."""
    wanted = {NATIVE: native, LTO: LTO if choices.lto else "", PGO: PGO if choices.pgo else ""}
    groups: list[_FlagGroup] = [(wanted[flag],) for flag in supported if wanted[flag]]
    if choices.fast_math:
        groups.append((FAST_MATH,))
    return groups
