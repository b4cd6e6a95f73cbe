"""Builds a program with the user's own command, in a copy of the user's folder and behind stand-in compilers."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any, NamedTuple

from tracetune.tuning.build import configured, source_copies
from tracetune.tuning.build.plan import Effort, Plan, Toolchain, object_names
from tracetune.tuning.build.steps import Steps
from tracetune.tuning.experiments.space import Recipe, Space
from tracetune.tuning.experiments.status import Failure, TrialStatus
from tracetune.tuning.running import commands
from tracetune.tuning.toolchain.compilers import Compiler, is_source

_STAND_IN = Path(__file__).with_name("stand_in.py")
_DRIVERS = {
    "gcc": {"c": "gcc", "c++": "g++", "fortran": "gfortran"},
    "clang": {"c": "clang", "c++": "clang++", "fortran": "gfortran"},
}
_AS_NAMED = "as named"  # the language of a compiler that is no plain driver, such as mpicc
_LOG = "compiled.jsonl"
_NOT_CALLED = "The build never called {}. Name its compiler with `compiler`, or put {{flags}} into the build command."


class Compiled(NamedTuple):
    """How a build command compiled a source."""

    folder: str
    command: list[str]  # with the build's own options alone
    source: str  # as it is named in that folder
    kept: str  # the object, or "" if it was not kept


def compiled_in(tree: Path) -> dict[str, Compiled]:
    """Returns the latest build's calls of the compiler, by source."""
    records = _records(tree.with_name(_LOG))
    return {record["file"]: Compiled(*record["call"]) for record in records if (tree / record["file"]).exists()}


class CommandBuilder:
    def __init__(self, space: Space, steps: Steps, objects: Path) -> None:
        self._experiment = space.experiment
        self._baseline_compiler = space.compiler
        self._steps = steps
        self._objects = objects
        self._jobs: int | None = None  # how many the build can take at once, which its first run shows
        objects.mkdir()

    def build(self, recipe: Recipe, plan: Plan, sources_folder: Path, tree: Path) -> Effort:
        """Builds in `tree`, which becomes a fresh copy of the sources."""
        if self._jobs is not None:
            return self._build(recipe, plan, sources_folder, tree, self._jobs)
        try:
            effort = self._build(recipe, plan, sources_folder, tree, self._steps.cores)
        except Failure:
            # Many makefiles leave out dependencies, and work only one step at a time.
            effort = self._build(recipe, plan, sources_folder, tree, jobs=1)
            self._jobs = 1
        else:
            self._jobs = self._steps.cores
        return effort

    def _build(self, recipe: Recipe, plan: Plan, sources_folder: Path, tree: Path, jobs: int) -> Effort:
        experiment = self._experiment
        files = source_copies.whole_tree(sources_folder, experiment.exclude)
        source_copies.copy_files(sources_folder, files, tree)
        for name in experiment.generate if plan.generated else ():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).unlink(missing_ok=True)  # it may be a link to the user's file
            shutil.copyfile(Path(plan.generated or "", name), tree / name)
        program = tree / experiment.program
        if program.is_file() and source_copies.is_product(program):
            program.unlink()

        make_flags = f"-j{jobs} {os.environ.get('MAKEFLAGS', '')}".strip()
        variables = {"MAKEFLAGS": make_flags, "CMAKE_BUILD_PARALLEL_LEVEL": str(jobs)}
        sources = [str(file) for file in files if is_source(file.name)]
        sources += [name for name in experiment.generate if is_source(name) and name not in sources]
        stand_ins = tree.with_name("bin")
        uses_stand_ins = "{flags}" not in experiment.build
        if uses_stand_ins:
            self._install_stand_ins(stand_ins, recipe, plan, tree, sources)
            variables["PATH"] = f"{stand_ins}{os.pathsep}{_search_path()}"

        placeholders = dict(recipe.parameters) | {
            "flags": shlex.join(plan.hot.flags),
            "cc": recipe.compiler.command,
            "sources": shlex.join(recipe.sources),
        }
        command = commands.filled(experiment.build, placeholders)
        preparations = configured.move_configuration(Path(experiment.folder), tree, files, stand_ins)
        seconds = 0.0
        for step in [*preparations, [commands.SHELL, "-c", command]]:
            seconds += self._steps.run(step, cwd=tree, scratch=tree.parent, variables=variables)

        log = tree.with_name(_LOG)
        if uses_stand_ins and recipe.flags and not log.exists():
            raise Failure(TrialStatus.COMPILE_ERROR, _NOT_CALLED.format(recipe.compiler.command))
        if experiment.program and not program.is_file():
            raise Failure(TrialStatus.COMPILE_ERROR, f"{command} made no {experiment.program}")
        return _effort(seconds, log, sources)

    def _install_stand_ins(self, folder: Path, recipe: Recipe, plan: Plan, tree: Path, sources: list[str]) -> None:
        is_timed = self._experiment.search.objective == "compile_time"
        orders = {
            "path": _search_path(),
            "tree": str(tree.resolve()),
            "folder": self._experiment.folder,
            "log": str(tree.with_name(_LOG)),
            "objects": "" if is_timed else str(self._objects),
            "version": repr((recipe.revision, recipe.sources, recipe.parameters)),
            "hot": _as_order(plan.hot),
            "cold": _as_order(plan.cold),
            "hot_files": plan.hot_files,
            "file_flags": plan.file_flags,
            "given_objects": {source: str(file) for source, file in plan.given_objects.items()},
            "link_flags": plan.link_flags,
            "object_names": object_names(sources),
        }
        folder.mkdir(exist_ok=True)
        orders_file = folder / "orders.json"
        orders_file.write_text(json.dumps(orders))
        tree.with_name(_LOG).unlink(missing_ok=True)

        languages = _languages_by_name(plan.hot.compiler) | _languages_by_name(self._baseline_compiler)
        for name, language in languages.items():
            if shutil.which(_commands_by_language(plan.hot.compiler)[language]):
                call = shlex.join([sys.executable, "-IS", str(_STAND_IN), str(orders_file), language])
                (folder / name).write_text(f'#!/bin/sh\nexec {call} "$@"\n')
                (folder / name).chmod(0o755)


def _search_path() -> str:
    return os.environ.get("PATH", os.defpath)


def _as_order(toolchain: Toolchain) -> dict[str, Any]:
    return {"commands": _commands_by_language(toolchain.compiler), "flags": toolchain.flags}


def _commands_by_language(compiler: Compiler) -> dict[str, str]:
    """For gcc-12, C++ is compiled by g++-12."""
    version = re.search(r"-\d+$", compiler.command)
    suffix = version[0] if version else ""
    by_language = {language: driver + suffix for language, driver in _DRIVERS[compiler.family].items()}
    if compiler.family == "clang":
        by_language["fortran"] = _DRIVERS["clang"]["fortran"]
    return by_language | {_AS_NAMED: compiler.command}


def _languages_by_name(compiler: Compiler) -> dict[str, str]:
    """Returns each name by which a build may call a compiler of this family."""
    languages = {driver: language for language, driver in _DRIVERS[compiler.family].items()}
    if compiler.family == "clang":
        del languages["gfortran"]  # it would get Clang's flags
    return languages | {"cc": "c", "c++": "c++", Path(compiler.command).name: _AS_NAMED}


def _records(log: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def _effort(seconds: float, log: Path, sources: list[str]) -> Effort:
    """Leaves out the test programs that the configuration of a build compiles."""
    known = set(sources)
    records = [record for record in _records(log) if record["file"] in known]
    if not records:
        return Effort(seconds)
    by_file = dict.fromkeys((record["file"] for record in records), 0.0)
    for record in records:
        by_file[record["file"]] += record["seconds"]
    slowest = max(records, key=lambda record: record["seconds"])
    return Effort(max(seconds, sum(by_file.values())), by_file, tuple(slowest["own_flags"]))
