"""Suggests an experiment from a trace. What the trace cannot tell is left for the user to fill in."""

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
from tracetune.analyses.code.machine_code import compiled_function
from tracetune.analyses.findings.finding import Finding
from tracetune.basics.errors import FileError, TracetuneError
from tracetune.binaries.producers import parse_producer
from tracetune.traces.codes import Optimisation
from tracetune.traces.trace import Trace
from tracetune.tuning.experiments.experiment import Choices, Experiment, Values, baseline_only
from tracetune.tuning.experiments.strategy_table import AUTO
from tracetune.tuning.results.database import find_trial
from tracetune.tuning.toolchain.compilers import find_compiler

_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".f", ".for", ".f90", ".f95", ".f03", ".f08")
_SHAPES_CODE = re.compile(
    r"-O\w*|-std=[\w+]+|-m(?!llvm)[\w.=+-]+|-f(?!plugin|pass-plugin|profile|intrinsic|pre-)[\w=-]+"
)
_DEFAULT_FLAGS = ("-mtune=generic", "-march=x86-64", "-fasynchronous-unwind-tables")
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
    """Returns an experiment on just the finding's remedies, whose baseline is the program as it was recorded."""
    trace = finding.trace
    remedies = [remedy for remedy in finding.remedies if remedy.can_be_tried]
    experiment = _stored_experiment(trace)
    if experiment is None and any(remedy.flags for remedy in remedies):
        first_function = min(1, len(trace.paths) - 1)  # path 0 is the root, which is no function
        experiment = _built_as_recorded(trace, for_function(trace, finding.path or first_function, remapped))
    experiment = experiment or _without_building(trace)

    family = find_compiler(experiment.compiler).family
    texts = tuple(remedy.text for remedy in remedies if not remedy.compilers or family in remedy.compilers)
    space = baseline_only(experiment.space)
    return replace(experiment, space=replace(space, remedies=texts), search=replace(experiment.search, strategy=AUTO))


def recorded_program(trace: Trace) -> Path:
    """The file may be gone, and in another tool's trace this is only a folder."""
    return Path(trace.header.about.get("Folder", ""), _recorded_command(trace).program)


def _stored_experiment(trace: Trace) -> Experiment | None:
    """If the tuner recorded this trace and still has the trial, there is nothing to guess."""
    with suppress(TracetuneError, KeyError):
        results, _ = find_trial(trace.header.about["Trial"])
        return results.experiment
    return None


def _without_building(trace: Trace) -> Experiment:
    """Runs the recorded command again. A trace of another tool has none, and the user must then fill it in."""
    words = _header_words(trace, "Command")
    folder = trace.header.about.get("Folder", str(Path.cwd()))
    recorded = _run_as_recorded(trace, Experiment(trace.name, folder))
    return Experiment(trace.name, folder, run=shlex.join(words) or Experiment.run, space=recorded.space)


def _built_as_recorded(trace: Trace, experiment: Experiment) -> Experiment:
    """Gives the baseline the compiler and the flags of the user's hottest function."""
    if experiment.build:
        return replace(experiment, baseline="")
    own_functions = np.flatnonzero(~trace.functions.is_system)
    if not len(own_functions):
        return experiment
    function = compiled_function(trace, int(own_functions[0]))
    producer = parse_producer(function.producer)
    flags = [flag for flag in producer.flags if _SHAPES_CODE.fullmatch(flag) and flag not in _DEFAULT_FLAGS]
    if not producer.optimisation_flag:
        flags.append("-O0" if function.optimisation in (Optimisation.OFF, Optimisation.SEEMS_OFF) else "-O2")
    compiler = experiment.compiler or ("clang" if producer.family == "Clang" else "")
    return replace(experiment, compiler=compiler, baseline=shlex.join(flags) or "-O0")


def _file_of(trace: Trace, path: int) -> str:
    return str(trace.regions.file[trace.paths.region[path]])


def _for_source_file(trace: Trace, file: Path, remapped: Mapping[str, str]) -> Experiment:
    if stored := _stored_experiment(trace):
        return stored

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
