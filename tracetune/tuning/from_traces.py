"""Suggests an experiment from a trace. What the trace cannot tell is left for the user to fill in."""

import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tracetune.analyses.charts.source import find_source, read_source
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.remedy import PIN_RANKS
from tracetune.basics.errors import FileError, TracetuneError
from tracetune.traces.trace import Trace
from tracetune.tuning.experiments.experiment import Choices, Experiment, Values
from tracetune.tuning.results.database import find_trial

_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".f", ".for", ".f90", ".f95", ".f03", ".f08")
_MPI_BINDINGS = ("", "--bind-to none", "--bind-to core", "--bind-to socket")
_OPENMP_VARIABLE = re.compile(r"OMP_\w+", re.ASCII)


class _BuildSystem(NamedTuple):
    file: str  # by which it is recognised
    command: str
    program_prefix: str  # where it leaves the program


_BUILD_SYSTEMS = (
    _BuildSystem("Makefile", "make", program_prefix=""),
    _BuildSystem("CMakeLists.txt", "cmake -S . -B build && cmake --build build", program_prefix="build/"),
)


class _RecordedCommand(NamedTuple):
    launcher: list[str]  # such as mpirun, with its options
    program: str
    arguments: list[str]


def for_function(trace: Trace, path: int, remapped: Mapping[str, str]) -> Experiment:
    """Returns an experiment on the source file of a call path, or else of its nearest caller that has one.

    `remapped` says where the user has found the sources that are no longer where the trace has them.
    """
    while path > 0 and not _file_of(trace, path):
        path = int(trace.paths.parent[path])
    name = _file_of(trace, path)
    if not name:
        raise FileError(trace.source, "names no source file for this function; build with -g and record again")
    file = find_source(trace, name, remapped)
    if file is None:
        raise FileError(name, "was not found; show tracetune where it is in the Source pane")
    return _for_source_file(trace, file.absolute(), remapped)


def for_finding(finding: Finding, remapped: Mapping[str, str]) -> Experiment:
    """Returns an experiment on the finding's remedies."""
    trace = finding.trace
    first_function = min(1, len(trace.paths) - 1)  # path 0 is the root, which is no function
    try:
        experiment = for_function(trace, finding.path or first_function, remapped)
    except FileError:
        experiment = _run_as_recorded(trace, Experiment(trace.name, str(Path.cwd())))
    if finding.tries_thread_settings:
        return _varying_threads(trace, experiment)
    if PIN_RANKS in finding.remedies:
        return _varying_binding(experiment)
    return _varying_remedies(finding, experiment)


def _varying_remedies(finding: Finding, experiment: Experiment) -> Experiment:
    """Remedies that can change the results are left out."""
    remedies = [remedy for remedy in finding.remedies if not remedy.changes_results]
    flags = tuple(" ".join(remedy.flags) for remedy in remedies if remedy.flags)
    environment = dict(experiment.space.environment)
    for remedy in remedies:
        for name, value in remedy.environment:
            environment[name] = (*environment.get(name, ("",)), value)
    return replace(experiment, space=replace(experiment.space, flags="none", more_flags=flags, environment=environment))


def _varying_threads(trace: Trace, experiment: Experiment) -> Experiment:
    """The baseline has the recorded number of threads, and the other versions have powers of two."""
    recorded_threads = int(np.bincount(trace.locations.process[trace.is_thread]).max())
    most_threads = max(recorded_threads, os.cpu_count() or 1)
    powers_of_two = [2**exponent for exponent in range(most_threads.bit_length())]
    threads = tuple(str(count) for count in dict.fromkeys([recorded_threads, *powers_of_two]))
    policies: Values = {"OMP_WAIT_POLICY": ("", "active", "passive")}
    return replace(experiment, space=Choices(flags="none", threads=threads, pinning=True, environment=policies))


def _varying_binding(experiment: Experiment) -> Experiment:
    run = re.sub(r"^\S*mpi\S* ", r"\g<0>{binding} ", experiment.run)  # the option goes right after the launcher
    space = replace(experiment.space, flags="none", parameters={"binding": _MPI_BINDINGS})
    return replace(experiment, run=run, space=space)


def _file_of(trace: Trace, path: int) -> str:
    return str(trace.regions.file[trace.paths.region[path]])


def _for_source_file(trace: Trace, file: Path, remapped: Mapping[str, str]) -> Experiment:
    # If the tuner recorded this trace and still has the trial, there is nothing to guess.
    with suppress(TracetuneError, KeyError):
        results, _ = find_trial(trace.header.about["Trial"])
        return results.experiment

    experiment = Experiment(file.stem, str(file.parent))
    sources = _sources_beside(trace, file, remapped)
    is_whole_program = sources == (file.name,) and "main" in read_source(file)
    if not is_whole_program:
        built_by_command = _with_build_system(trace, experiment)
        if built_by_command:
            return _run_as_recorded(trace, built_by_command)
    return _run_as_recorded(trace, replace(experiment, sources=_modules_first(file.parent, sources)))


def _sources_beside(trace: Trace, file: Path, remapped: Mapping[str, str]) -> tuple[str, ...]:
    """Returns the file and the trace's other sources in or below its folder, relative to that folder."""
    folder = file.parent
    files = [file]
    for name in dict.fromkeys(trace.regions.file):
        other = find_source(trace, name, remapped) if name else None
        if other and other.absolute().is_relative_to(folder):
            files.append(other.absolute())
    sources = [str(path.relative_to(folder)) for path in files if path.suffix.lower() in _SOURCE_SUFFIXES]
    return tuple(dict.fromkeys(sources))


def _with_build_system(trace: Trace, experiment: Experiment) -> Experiment | None:
    """Returns the experiment as built by make or CMake, if its folder or the one above has their file."""
    source_folder = Path(experiment.folder)
    for folder in (source_folder, source_folder.parent):
        for system in _BUILD_SYSTEMS:
            if (folder / system.file).is_file():
                program = system.program_prefix + Path(_recorded_command(trace).program).name
                return replace(experiment, folder=str(folder), build=system.command, program=program)
    return None


def _modules_first(folder: Path, sources: tuple[str, ...]) -> tuple[str, ...]:
    """Orders the sources so that each Fortran file comes after those whose modules it uses, as the compiler needs."""
    source_of_module = {}
    for source in sources:
        for module in _fortran_names_after("module", folder / source):
            source_of_module[module] = source
    prerequisites = {}
    for source in sources:
        used_modules = _fortran_names_after("use", folder / source)
        providers = {source_of_module[module] for module in used_modules if module in source_of_module}
        prerequisites[source] = providers - {source}
    try:
        return tuple(TopologicalSorter(prerequisites).static_order())
    except CycleError:
        return sources


def _fortran_names_after(keyword: str, file: Path) -> list[str]:
    """Returns the names in statements such as `use kernels`, in lower case. A file of another language has none."""
    if not file.suffix.lower().startswith(".f"):
        return []
    return re.findall(rf"^[ \t]*{keyword}(?:\s*::\s*|[ \t]+)(\w+)", read_source(file).lower(), re.MULTILINE)


def _run_as_recorded(trace: Trace, experiment: Experiment) -> Experiment:
    """Gives the experiment the arguments, the OpenMP settings and the MPI launcher of the recorded run."""
    command = _recorded_command(trace)
    variables: Values = {}
    for setting in _header_words(trace, "Environment"):
        name, _, value = setting.partition("=")
        if _OPENMP_VARIABLE.fullmatch(name):
            variables[name] = (value,)
    threads = variables.pop("OMP_NUM_THREADS", ())
    experiment = replace(
        experiment,
        args=shlex.join(command.arguments),
        cflags="-fopenmp" if len(trace.teams) else "",
        space=Choices(threads=threads, environment=variables),
    )
    if "MPI_Init" in trace.name_ids or "MPI_Init_thread" in trace.name_ids:
        return _with_mpi(experiment, command.launcher, ranks=len(trace.processes))
    return experiment


def _with_mpi(experiment: Experiment, launcher: list[str], ranks: int) -> Experiment:
    if not launcher or not Path(launcher[0]).name.startswith("mpi"):
        launcher = ["mpirun", "-n", str(ranks)]
    compiler = "" if experiment.build else _mpi_compiler(experiment.sources, launcher[0])
    return replace(experiment, compiler=compiler, run=f"{shlex.join(launcher)} {experiment.run}")


def _mpi_compiler(sources: tuple[str, ...], launcher: str) -> str:
    source_suffix = Path(sources[0]).suffix.lower() if sources else ".c"
    if source_suffix == ".c":
        compiler = "mpicc"
    elif source_suffix.startswith(".f"):
        compiler = "mpif90"
    else:
        compiler = "mpicxx"
    # Debian installs several MPIs side by side, and tells their commands apart as in mpirun.mpich and mpicc.mpich.
    implementation = Path(launcher).suffix
    if implementation in (".openmpi", ".mpich"):
        compiler += implementation
    return compiler


def _recorded_command(trace: Trace) -> _RecordedCommand:
    """Splits the trace's command line. After a launcher, the program is taken to be the first word with a slash."""
    words = _header_words(trace, "Command")
    if words and not Path(words[0]).name.startswith(("mpi", "srun")):
        return _RecordedCommand(launcher=[], program=words[0], arguments=words[1:])
    for index in range(1, len(words)):
        if "/" in words[index]:
            return _RecordedCommand(launcher=words[:index], program=words[index], arguments=words[index + 1 :])
    return _RecordedCommand(launcher=[], program="", arguments=[])


def _header_words(trace: Trace, label: str) -> list[str]:
    try:
        return shlex.split(trace.header.about.get(label, ""))
    except ValueError:
        return []
