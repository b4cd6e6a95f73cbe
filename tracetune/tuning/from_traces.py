"""Experiments that a trace suggests. What the trace cannot tell is left for the user to fill in."""

import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import numpy as np

from tracetune.analyses.charts.source import find_source, read_source
from tracetune.analyses.findings.finding import Finding
from tracetune.basics.errors import FileError, TracetuneError
from tracetune.traces.trace import Trace
from tracetune.tuning.experiments.experiment import Choices, Experiment, Values
from tracetune.tuning.results.database import find_trial

_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".f", ".for", ".f90", ".f95", ".f03", ".f08")
_BUILDS = {"Makefile": "make", "CMakeLists.txt": "cmake -S . -B build && cmake --build build"}


def for_function(trace: Trace, path: int, remapped: Mapping[str, str]) -> Experiment:
    """On the source file of a call path, or of its nearest caller that has one."""
    while path > 0 and not trace.regions.file[trace.paths.region[path]]:
        path = int(trace.paths.parent[path])
    if not (name := trace.regions.file[trace.paths.region[path]]):
        raise FileError(trace.source, "names no source file for this function; build with -g and record again")
    if (file := find_source(trace, name, remapped)) is None:
        raise FileError(name, "was not found; show tracetune where it is in the Source pane")
    return _around(trace, file.absolute(), remapped)


def for_finding(finding: Finding, remapped: Mapping[str, str]) -> Experiment:
    trace = finding.trace
    try:
        found = for_function(trace, finding.path or min(1, len(trace.paths) - 1), remapped)
    except FileError:
        found = _as_it_ran(trace, Experiment(trace.name, str(Path.cwd())))
    if not len(trace.teams):
        run = re.sub(r"^\S*mpi\S* ", r"\g<0>{binding} ", found.run)
        bindings = ("", "--bind-to none", "--bind-to core", "--bind-to socket")
        return replace(found, run=run, space=replace(found.space, flags="none", parameters={"binding": bindings}))
    used = int(np.bincount(trace.locations.process[trace.is_thread]).max())
    counts = dict.fromkeys([used, *(2**power for power in range(max(used, os.cpu_count() or 1).bit_length()))])
    policies: Values = {"OMP_WAIT_POLICY": ("", "active", "passive")}
    return replace(found, space=Choices("none", threads=tuple(map(str, counts)), pinning=True, environment=policies))


def _around(trace: Trace, file: Path, remapped: Mapping[str, str]) -> Experiment:
    with suppress(TracetuneError, KeyError):
        return find_trial(trace.header.about["Trial"])[0].experiment
    folder, found = file.parent, Experiment(file.stem, str(file.parent))
    others = (find_source(trace, name, remapped) for name in dict.fromkeys(trace.regions.file) if name)
    files = [file, *(each.absolute() for each in others if each and each.absolute().is_relative_to(folder))]
    sources = tuple(dict.fromkeys(str(each.relative_to(folder)) for each in files if each.suffix.lower() in _SOURCES))
    if sources != (file.name,) or "main" not in read_source(file):
        for home in (folder, folder.parent):
            for name in (name for name in _BUILDS if (home / name).is_file()):
                program = "build/" * (name != "Makefile") + Path([*_command(trace)[1], ""][0]).name
                return _as_it_ran(trace, replace(found, folder=str(home), build=_BUILDS[name], program=program))
    return _as_it_ran(trace, replace(found, sources=_modules_first(folder, sources)))


def _modules_first(folder: Path, sources: tuple[str, ...]) -> tuple[str, ...]:
    """Fortran compiles a file only after the modules that it uses."""

    def named(keyword: str, source: str) -> list[str]:
        text = read_source(folder / source).lower() if Path(source).suffix.lower().startswith(".f") else ""
        return re.findall(rf"^[ \t]*{keyword}(?:\s*::\s*|[ \t]+)(\w+)", text, re.MULTILINE)

    homes = {name: source for source in sources for name in named("module", source)}
    needs = {source: {homes.get(name, source) for name in named("use", source)} - {source} for source in sources}
    try:
        return tuple(TopologicalSorter(needs).static_order())
    except CycleError:
        return sources


def _as_it_ran(trace: Trace, found: Experiment) -> Experiment:
    launcher, words = _command(trace)
    settings = (each.partition("=") for each in _words(trace, "Environment"))
    variables: Values = {name: (value,) for name, _, value in settings if re.fullmatch(r"OMP_\w+", name, re.ASCII)}
    space = Choices(threads=variables.pop("OMP_NUM_THREADS", ()), environment=variables)
    found = replace(found, args=shlex.join(words[1:]), cflags="-fopenmp" * bool(len(trace.teams)), space=space)
    if "MPI_Init" not in trace.name_ids and "MPI_Init_thread" not in trace.name_ids:
        return found
    language = Path(found.sources[0]).suffix.lower() if found.sources else ".c"
    compiler = "mpicc" if language == ".c" else "mpif90" if language.startswith(".f") else "mpicxx"
    if not launcher or not Path(launcher[0]).name.startswith("mpi"):
        launcher = ["mpirun", "-n", str(len(trace.processes))]
    compiler += suffix if (suffix := Path(launcher[0]).suffix) in (".openmpi", ".mpich") else ""
    return replace(found, compiler="" if found.build else compiler, run=f"{shlex.join(launcher)} {found.run}")


def _command(trace: Trace) -> tuple[list[str], list[str]]:
    """The launcher with its options, and the recorded program with its arguments."""
    words = _words(trace, "Command")
    if not (words and Path(words[0]).name.startswith(("mpi", "srun"))):
        return [], words
    at = next((at for at, word in enumerate(words) if at and "/" in word), 0)
    return (words[:at], words[at:]) if at else ([], [])


def _words(trace: Trace, label: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(trace.header.about.get(label, ""))
    return []
