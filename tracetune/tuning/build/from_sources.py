"""Builds a program from a list of sources. Objects are kept, so a file is compiled only when its flags are new."""

import hashlib
import os
import re
import shlex
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tracetune.recorder.building import INCLUDE
from tracetune.tuning.build.plan import Effort, Plan, Toolchain, flags_to_find_generated, object_names, short_hash
from tracetune.tuning.build.source_digest import as_file_argument
from tracetune.tuning.build.steps import Steps
from tracetune.tuning.experiments.experiment import Experiment
from tracetune.tuning.experiments.space import Recipe
from tracetune.tuning.toolchain.compilers import LTO, is_fortran, is_source
from tracetune.tuning.toolchain.passes import pipeline

_DEFINES_MODULE = re.compile(rb"^\s*(sub)?module\b", re.IGNORECASE | re.MULTILINE)


class _Object(NamedTuple):
    file: Path  # the Fortran modules that its source defines lie beside it
    seconds: float


def name_in_folder(source: str, folder: Path) -> str:
    """Returns the one name by which settings refer to a source, however the experiment spells it."""
    return os.path.relpath(folder / source, folder)


class SourceBuilder:
    def __init__(self, experiment: Experiment, steps: Steps, objects: Path) -> None:
        self._experiment = experiment
        self._steps = steps
        self._objects_folder = objects
        self._objects: dict[str, _Object] = {}  # by the hash of all that they depend on
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)  # two builds may want the same object

    def build(self, recipe: Recipe, plan: Plan, sources_folder: Path, program: Path) -> Effort:
        inputs = [as_file_argument(source) for source in recipe.sources]
        own_names = dict(zip(inputs, recipe.sources, strict=True))
        if plan.generated:
            inputs = [
                str(plan.generated / own_names[each]) if own_names[each] in self._experiment.generate else each
                for each in inputs
            ]
            own_names = dict(zip(inputs, recipe.sources, strict=True))
            plan = _finding_generated_files(plan, sources_folder)
        is_timed = self._experiment.search.objective == "compile_time"
        if recipe.passes:
            return self._build_through_opt(recipe, plan.hot, inputs, sources_folder, program)
        if len(inputs) == 1:
            toolchain = plan.for_file(name_in_folder(recipe.sources[0], sources_folder))
            return Effort(self._link(toolchain, inputs, sources_folder, program))
        if is_timed:
            return Effort(self._link(plan.hot, inputs, sources_folder, program))

        names = {source: name_in_folder(own_names[source], sources_folder) for source in inputs if is_source(source)}
        objects = self._compile_all(names, plan, sources_folder, scratch=program.parent)
        linked = [str(objects[source].file) if source in objects else source for source in inputs]
        link_seconds = self._link(plan.hot, linked, sources_folder, program)
        by_file = {names[source]: built.seconds for source, built in objects.items()}
        return Effort(sum(by_file.values()) + link_seconds, by_file)

    def _compile_all(self, names: dict[str, str], plan: Plan, folder: Path, scratch: Path) -> dict[str, _Object]:
        """Files that define Fortran modules come first and in their order, since the others may use those."""
        stems = object_names(list(names.values()))
        module_folders: list[Path] = []

        def compile_one(source: str) -> _Object:
            name = names[source]
            return self._object(source, stems[name], plan.for_file(name), module_folders, folder, scratch)

        objects = {}
        for source in names:
            if is_fortran(source) and _DEFINES_MODULE.search((folder / source).read_bytes()):
                objects[source] = compile_one(source)
                module_folders.append(objects[source].file.parent)

        # The largest start first, so that none is left to run alone at the end.
        others = sorted(names.keys() - objects.keys(), key=lambda source: -_size_of(folder / source))
        with ThreadPoolExecutor(self._steps.cores, "tracetune-compile") as pool:
            return objects | dict(zip(others, pool.map(compile_one, others), strict=True))

    def _object(
        self, source: str, stem: str, toolchain: Toolchain, module_folders: list[Path], folder: Path, scratch: Path
    ) -> _Object:
        command = [toolchain.compiler.command, *toolchain.flags, f"-I{INCLUDE}"]
        # Other sources may give a Fortran module other contents, while other flags do not.
        modules = [file.stem for module_folder in module_folders for file in module_folder.glob("*.o")]
        key = short_hash((folder, source, modules, self._what_matters(command, source, folder, scratch)))
        with self._locks[key]:
            if key not in self._objects:
                file = self._objects_folder / key / f"{stem}.o"
                file.parent.mkdir(parents=True, exist_ok=True)
                if is_fortran(source):
                    command += [f"-J{file.parent}", *(f"-I{module_folder}" for module_folder in module_folders)]
                seconds = self._steps.run([*command, "-c", source, "-o", file], cwd=folder, scratch=scratch)
                self._objects[key] = _Object(file, seconds)
            return self._objects[key]

    def _what_matters(self, command: list[str], source: str, folder: Path, scratch: Path) -> list[str]:
        """Returns the command, with the preprocessed text in place of defines and generated headers. Few use those."""
        defines = tuple(f"-D{name}=" for name in self._experiment.space.defines)
        if not (defines or self._experiment.generate) or is_fortran(source):
            return command
        text = scratch / f"{short_hash(source)}.i"
        self._steps.run([*command, "-E", source, "-o", text], cwd=folder, scratch=scratch)
        digest = hashlib.sha256(text.read_bytes()).hexdigest()
        text.unlink()
        return [digest, *(word for word in command if not word.startswith((*defines, "-iquote")))]

    def _build_through_opt(
        self, recipe: Recipe, toolchain: Toolchain, sources: list[str], folder: Path, program: Path
    ) -> Effort:
        """Clang turns each source into bitcode and that into machine code. In between, `opt` runs the passes."""
        compiler = toolchain.compiler
        flags = (*toolchain.flags, "-Xclang", "-disable-llvm-passes")
        opt = compiler.tool("opt") or "opt"
        bitcode_files = [f"{program.parent}/{index}.bc" for index in range(len(sources))]
        seconds = 0.0
        for source, bitcode in zip(sources, bitcode_files, strict=True):
            to_bitcode = [compiler.command, *flags, f"-I{INCLUDE}", "-emit-llvm", "-c", source, "-o", bitcode]
            for step in (to_bitcode, [opt, f"-passes={pipeline(recipe.passes)}", bitcode, "-o", bitcode]):
                seconds += self._steps.run(step, cwd=folder, scratch=program.parent)
        return Effort(seconds + self._link(Toolchain(compiler, flags), bitcode_files, folder, program))

    def _link(self, toolchain: Toolchain, inputs: list[str], folder: Path, program: Path) -> float:
        """The inputs may be sources too."""
        compiler = toolchain.compiler
        flags = [*toolchain.flags, f"-I{INCLUDE}"]
        if "Fortran" in compiler.version:
            flags.append(f"-J{program.parent}")  # where its module files go
        if compiler.family == "gcc" and LTO in flags:
            flags.append(f"{LTO}={self._steps.cores}")
        libraries = [*shlex.split(self._experiment.libs), "-lm", "-pthread"]
        command = [compiler.command, *flags, *inputs, "-o", str(program), *libraries]
        return self._steps.run(command, cwd=folder, scratch=program.parent)


def _finding_generated_files(plan: Plan, sources_folder: Path) -> Plan:
    folders = flags_to_find_generated(plan.generated, sources_folder)
    hot, cold = (replace(toolchain, flags=(*toolchain.flags, *folders)) for toolchain in (plan.hot, plan.cold))
    return replace(plan, hot=hot, cold=cold)


def _size_of(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0
