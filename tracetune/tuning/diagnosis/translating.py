"""Turns a remedy into the settings of a trial, or into the reason why this experiment cannot try it."""

import ctypes.util
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import takewhile
from pathlib import Path

from tracetune.analyses.findings.remedy import Remedy
from tracetune.basics.environment import users_environment
from tracetune.tuning.experiments.experiment import flag_words
from tracetune.tuning.experiments.settings import HOT_FILES, variable_setting
from tracetune.tuning.experiments.space import Space
from tracetune.tuning.search.leads import Lead
from tracetune.tuning.toolchain.compilers import LTO, NATIVE, NO_FMA, PGO, changes_results

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII | re.DOTALL)
_TAKES_A_VALUE = ("-mllvm", "--param", "-Xclang")
_HUGE_PAGE_MODES = Path("/sys/kernel/mm/transparent_hugepage/enabled")


def remedy_from_text(text: str) -> Remedy:
    """The reverse of `Remedy.text`, for the `remedies` of an experiment."""
    words = flag_words(text)
    # As in a shell, only the assignments before all other words set variables.
    assignments = takewhile(bool, map(_ASSIGNMENT.fullmatch, words))
    environment = tuple((match[1], match[2]) for match in assignments if match)
    flags = tuple(words[len(environment) :])
    return Remedy(sentence=text, flags=flags, environment=environment, changes_results=changes_results(text))


def lead_for(remedy: Remedy, space: Space, *, source: str, promise: float) -> Lead:
    lead = Lead(settings={}, text=remedy.text, source=source, promise=promise, obstacle=_obstacle(remedy, space))
    if lead.obstacle:
        return lead
    settings = _flag_settings(remedy.flags, space)
    present = users_environment() | space.environment({})
    for name, value in remedy.environment:
        if name == "LD_PRELOAD":
            value = _installed_library(value)
        if present.get(name) != value:
            settings[variable_setting(name)] = value
    return replace(lead, settings=settings)


def on_hot_files(lead: Lead, space: Space, hot_files: Sequence[str]) -> Lead:
    """Returns the lead with its compiler and flags confined to these files, if there are any."""
    if not hot_files or not space.changes_compilation(lead.settings):
        return lead
    return replace(lead, settings={**lead.settings, HOT_FILES: shlex.join(sorted(hot_files))})


def _obstacle(remedy: Remedy, space: Space) -> str:
    choices = space.experiment.space
    if not remedy.can_be_tried:
        return "it needs a change that only you can make"
    if remedy.flags and not space.experiment.is_built:
        return "it needs a rebuild, and so the sources or a build command"
    if remedy.compilers and space.compiler.family not in remedy.compilers:
        return f"it needs {' or '.join(remedy.compilers)}"
    if remedy.changes_results and not choices.fast_math:
        return "it can change the results; allow that with --fast-math and --tolerance"
    if (LTO in remedy.flags and not choices.lto) or (PGO in remedy.flags and not choices.pgo):
        return "the experiment rules it out"
    for name, value in remedy.environment:
        if name == "LD_PRELOAD" and not _installed_library(value):
            return f"{value} is not installed"
        if value == "glibc.malloc.hugetlb=1" and not _has_huge_pages():
            return "this machine has no transparent huge pages"
    return ""


def _flag_settings(flags: Sequence[str], space: Space) -> dict[str, str]:
    """Each flag is a setting of its own, so that it can be combined and pruned. The baseline's own are left out."""
    dimension_of = {
        choice: name
        for name, dimension in space.dimensions.items()
        if space.is_flag(name)
        for choice in dimension.choices
    }
    baseline = space.baseline_flags
    level = next((flag for flag in reversed(baseline) if flag.startswith("-O")), "")
    settings = {}
    for flag in _whole_flags(flags):
        if flag == NATIVE:
            flag = space.native_flags
        elif flag == NO_FMA and NATIVE in flags:
            continue  # `native_flags` has it where it is needed
        is_step_down = flag == "-O2" and level in ("-O3", "-Ofast") and len(flags) > 1
        is_present = flag == level or (flag in baseline and not flag.startswith("-O"))
        if flag and not is_present and not is_step_down:
            settings[dimension_of.get(flag, flag)] = flag
    return settings


def _whole_flags(words: Sequence[str]) -> list[str]:
    """Keeps a flag and its value together, as in `--param max-unroll-times=4`."""
    groups: list[list[str]] = []
    for word in words:
        if groups and (groups[-1][-1] in _TAKES_A_VALUE or not word.startswith("-")):
            groups[-1].append(word)
        else:
            groups.append([word])
    return [shlex.join(group) for group in groups]


@cache
def _installed_library(name: str) -> str:
    """Returns the name by which the loader finds a library, in whichever version it is installed, or ""."""
    if "/" in name:
        return name if Path(name).is_file() else ""
    return ctypes.util.find_library(name.removeprefix("lib").partition(".so")[0]) or ""


def _has_huge_pages() -> bool:
    return _HUGE_PAGE_MODES.exists() and "[never]" not in _HUGE_PAGE_MODES.read_text()
