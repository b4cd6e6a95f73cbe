"""From a recipe to a program, in a folder of its own."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tracetune.basics.environment import users_environment
from tracetune.basics.errors import FileError
from tracetune.basics.folders import locked
from tracetune.recorder.building import INCLUDE
from tracetune.tuning.build import source_copies as trees
from tracetune.tuning.experiments.experiment import file_name
from tracetune.tuning.experiments.space import Recipe, Space
from tracetune.tuning.running import commands as running
from tracetune.tuning.toolchain.binaries import fingerprint
from tracetune.tuning.toolchain.compilers import PGO
from tracetune.tuning.toolchain.passes import pipeline

_LIMIT_S = 3600.0
_DRIVERS = {"gcc": ("gcc", "g++", "gfortran"), "clang": ("clang", "clang++")}
_NOT_CALLED = "The build never called {}. Name its compiler with `compiler`, or put {{flags}} into the build command."


class Failure(Exception):
    """A trial's bad end, which is a result."""

    def __init__(self, status: str, log: str) -> None:
        super().__init__(status, log)
        self.status, self.log = status, log


@dataclass(frozen=True)
class Build:
    recipe: Recipe
    folder: Path  # to be deleted with it
    program: Path
    tree: Path | None  # the copy that a build command ran in
    flags: tuple[str, ...]  # with the place of the profile, if it used one
    digest: str
    size: int
    seconds: float  # of CPU time


def source_digest(space: Space) -> str:
    """Of the sources and the headers that they include, or with a build command of the whole folder."""
    experiment, folder = space.experiment, Path(space.experiment.folder)
    if not folder.is_dir():
        raise FileError(folder, "no such folder")
    if experiment.build:
        files = trees.whole_tree(folder, [*experiment.exclude, experiment.program, *experiment.check.files])
        return trees.digest_of(
            folder, [each for each in files if (folder / each).is_file() and not trees.is_product(folder / each)]
        )
    return trees.digest_of(folder, _dependencies(space))


def _dependencies(space: Space) -> list[Path]:
    experiment = space.experiment
    for source in experiment.all_sources if not experiment.space.revisions else ():
        if not Path(experiment.folder, source).is_file():
            raise FileError(Path(experiment.folder, source), "no such source file")
    command = [
        space.compiler.command,
        *shlex.split(experiment.cflags),
        "-MM",
        "-MG",
        *map(_as_file, experiment.all_sources),
    ]
    is_fortran = "Fortran" in space.compiler.version  # which would write its modules into the user's folder
    rules = (
        b"" if is_fortran else subprocess.run(command, cwd=experiment.folder, capture_output=True, check=False).stdout
    )
    words = re.split(r"(?<!\\)\s+", os.fsdecode(rules))
    return sorted(
        {Path(each.replace("\\ ", " ")) for each in (*experiment.all_sources, *words) if not each.endswith(":")}
    )


def _as_file(source: str) -> str:
    return f"./{source}" if source.startswith(("-", "@")) else source


class Builder:
    def __init__(self, space: Space, home: Path, work: Path, control: running.Control) -> None:
        """Profiles stay in `home`, since the winner's flags name them."""
        self._experiment, self._home, self._work, self._control = space.experiment, home, work, control
        self._origins = {"": (folder := Path(space.experiment.folder))}
        for revision in filter(None, space.experiment.space.revisions):
            self._origins[revision] = trees.check_out(
                folder, (commit := trees.commit_of(folder, revision)), work / commit
            )
        if self._experiment.build:  # later edits must not reach a running experiment
            self._origins[""] = work / "snapshot"
            trees.copy_files(folder, trees.whole_tree(folder, self._experiment.exclude), self._origins[""])
        self._watched = {} if self._experiment.build else _stamps([folder / each for each in _dependencies(space)])

    def build(self, recipe: Recipe, train: Callable[[Build], None]) -> Build:
        """`train` runs a build that gathers a profile."""
        for file, stamp in _stamps(list(self._watched)).items():
            if stamp != self._watched[file]:
                raise FileError(file, "was changed while the experiment ran, so its trials cannot be compared")
        name = hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]
        folder, profile = self._work / name, self._home / "profiles" / name
        if PGO not in recipe.flags:
            return self._build(recipe, recipe.flags, folder)
        # Since GCC 11, -dumpdir makes a profile's name independent of the program's, so that the flags work anywhere.
        compiler, rest = recipe.compiler, [flag for flag in recipe.flags if flag != PGO]
        is_portable = compiler.family == "gcc" and compiler.major >= 11 and not self._experiment.build
        gather = ["-fprofile-generate", "-dumpdir", f"{profile}/"] if is_portable else [f"-fprofile-generate={profile}"]
        if compiler.family == "clang":
            use = [f"{PGO}={profile}/merged.profdata"]
        else:
            use = [PGO, *gather[1:], "-Wno-coverage-mismatch"] if is_portable else [f"{PGO}={profile}"]
            use += ["-fprofile-correction", "-Wno-missing-profile"]
        profile.parent.mkdir(exist_ok=True)
        with locked(profile.with_suffix(".lock")):  # against another worker
            if not (profile / "complete").exists():
                shutil.rmtree(profile, ignore_errors=True)
                profile.mkdir(parents=True)
                train(self._build(recipe, [*rest, *gather], folder))
                if merge := compiler.family == "clang" and compiler.tool("llvm-profdata"):
                    self._run(
                        [merge, "merge", "-o", profile / "merged.profdata", *profile.glob("*.profraw")], folder, folder
                    )
                (profile / "complete").touch()
        return self._build(recipe, [*rest, *use], folder)

    def _build(self, recipe: Recipe, flags: Sequence[str], folder: Path) -> Build:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        experiment, origin = self._experiment, self._origins[recipe.revision]
        program = folder / f"{file_name(experiment.name)}.out"
        build = Build(recipe, folder, program, None, tuple(flags), "", 0, 0.0)
        words = [*shlex.split(experiment.cflags), *flags]
        if experiment.build:
            build = replace(build, tree=folder / "tree", program=folder / "tree" / experiment.program)
            seconds, made = self._by_command(build, words, origin)
        else:
            seconds, made = sum(self._run(step, origin, folder) for step in self._steps(build, words)), [program]
        digest, size = fingerprint(made, folder)
        return replace(build, digest=digest if size else folder.name, size=size, seconds=seconds)

    def _steps(self, build: Build, flags: list[str]) -> list[list[str | Path]]:
        compiler, inputs = build.recipe.compiler, list(map(_as_file, build.recipe.sources))
        steps: list[list[str | Path]] = []
        flags = [*flags, f"-I{INCLUDE}", *[f"-J{build.folder}"] * ("Fortran" in compiler.version)]
        if passes := build.recipe.passes:
            flags, opt = [*flags, "-Xclang", "-disable-llvm-passes"], compiler.tool("opt") or "opt"
            for index, source in enumerate(inputs):
                code = inputs[index] = f"{build.folder}/{index}.bc"
                steps.append([compiler.command, *flags, "-emit-llvm", "-c", source, "-o", code])
                steps.append([opt, f"-passes={pipeline(passes)}", code, "-o", code])
        libraries = [*shlex.split(self._experiment.libs), "-lm", "-pthread"]
        return [*steps, [compiler.command, *flags, *inputs, "-o", build.program, *libraries]]

    def _by_command(self, build: Build, flags: list[str], origin: Path) -> tuple[float, list[Path]]:
        experiment, recipe, tree = self._experiment, build.recipe, build.folder / "tree"
        trees.copy_files(origin, trees.whole_tree(origin, experiment.exclude), tree)
        if build.program.is_file() and trees.is_product(build.program):
            build.program.unlink()
        values = {"flags": shlex.join(flags), "cc": recipe.compiler.command, "sources": shlex.join(recipe.sources)}
        command = running.filled(experiment.build, dict(recipe.parameters) | values)
        variables = {} if "{flags}" in experiment.build else _shims(recipe, flags, build.folder)
        seconds = self._run(["sh", "-c", command], tree, build.folder, variables)
        if variables and flags and not (build.folder / "called").exists():
            raise Failure("compile error", _NOT_CALLED.format(recipe.compiler.command))
        if experiment.program and not build.program.is_file():
            raise Failure("compile error", f"{command} made no {experiment.program}")
        files = [tree / each for each in trees.files_in(tree, ())]
        return seconds, [
            each for each in files if each.is_file() and each.stat().st_mtime > 1 and trees.is_product(each)
        ]

    def _run(
        self, command: Sequence[str | Path], where: Path, folder: Path, variables: dict[str, str] | None = None
    ) -> float:
        log, limits = folder / "build.log", running.Limits(_LIMIT_S, running.half_the_memory())
        environment = users_environment() | {"TMPDIR": str(folder), **(variables or {})}
        outcome = running.run(command, where, environment, (log, log), limits, self._control)
        if outcome.problem:
            name = Path(command[0]).name if command[0] != "sh" else "The build"
            raise Failure(
                "compile error", f"{name} {outcome.problem}\n{running.tail(log)}\n$ {shlex.join(map(str, command))}"
            )
        return outcome.cpu_seconds


def _shims(recipe: Recipe, flags: Sequence[str], folder: Path) -> dict[str, str]:
    """Stand-ins for the compiler that add the flags last, so that they win whatever the build files say."""
    compiler, shims, path = recipe.compiler, folder / "bin", os.environ.get("PATH", os.defpath)
    shims.mkdir()
    drivers, suffix = _DRIVERS[compiler.family], re.sub(r"^.*?(-\d+)?$", r"\1", compiler.command)
    targets = {name: name + suffix for name in drivers} | {"cc": drivers[0] + suffix, "c++": drivers[1] + suffix}
    for name, target in (targets | {Path(compiler.command).name: compiler.command}).items():
        if real := shutil.which(target):
            (shims / name).write_text(
                f"#!/bin/sh\n: > {shlex.quote(str(folder / 'called'))}\n"
                f'PATH={shlex.quote(path)} exec {shlex.quote(real)} "$@" {shlex.join(flags)}\n'
            )
            (shims / name).chmod(0o755)
    return {"PATH": f"{shims}{os.pathsep}{path}"}


def _stamps(files: list[Path]) -> dict[Path, str]:
    return {file: trees.digest_of(file.parent, [Path(file.name)]) for file in files}
