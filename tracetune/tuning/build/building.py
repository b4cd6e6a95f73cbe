"""Builds a recipe into a program, in a folder of its own."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tracetune.basics.environment import users_environment
from tracetune.basics.errors import FileError
from tracetune.basics.folders import locked
from tracetune.recorder.building import INCLUDE
from tracetune.tuning.build import source_copies
from tracetune.tuning.build.source_digest import as_file_argument, sources_and_headers
from tracetune.tuning.experiments.experiment import file_name
from tracetune.tuning.experiments.space import Recipe, Space
from tracetune.tuning.experiments.status import TrialStatus
from tracetune.tuning.running import commands
from tracetune.tuning.toolchain.binaries import fingerprint
from tracetune.tuning.toolchain.compilers import PGO, Compiler
from tracetune.tuning.toolchain.passes import pipeline

_Command = Sequence[str | Path]

_TIME_LIMIT_S = 3600.0
_WORKING_TREE = ""  # as a revision
_DRIVERS = {"gcc": ("gcc", "g++", "gfortran"), "clang": ("clang", "clang++")}  # C first, and C++ second
_CALLED_MARKER = "called"  # the file that a stand-in compiler leaves in the build's folder
_NOT_CALLED = "The build never called {}. Name its compiler with `compiler`, or put {{flags}} into the build command."


class Failure(Exception):
    """A trial did not build, or its run went wrong. That is a result of the trial, and the experiment goes on."""

    def __init__(self, status: TrialStatus, log: str) -> None:
        super().__init__(status, log)
        self.status = status
        self.log = log


@dataclass(frozen=True)
class Build:
    recipe: Recipe
    folder: Path  # holds everything of this build, and is deleted with it
    program: Path
    tree: Path | None  # the copy of the user's folder in which a build command ran
    flags: tuple[str, ...]  # the recipe's, but naming the profile's folder if it used one
    digest: str  # equal for builds that are the same program
    size: int  # bytes of code
    seconds: float  # of CPU time


class _ProfileFlags(NamedTuple):
    generate: list[str]
    use: list[str]


class Builder:
    """Builds the recipes of one experiment. It only ever reads the user's folder."""

    def __init__(self, space: Space, home: Path, work: Path, control: commands.Control) -> None:
        """Builds go into `work`, which is temporary. Profiles stay in `home`, as a winner's flags name them."""
        self._experiment = space.experiment
        self._home = home
        self._work = work
        self._control = control

        folder = Path(self._experiment.folder)
        self._source_folders = {_WORKING_TREE: folder}  # by revision
        for revision in self._experiment.space.revisions:
            if revision != _WORKING_TREE:
                commit = source_copies.commit_of(folder, revision)
                self._source_folders[revision] = source_copies.check_out(folder, commit, work / commit)

        # Edits must not reach a running experiment. A build command works on a snapshot. Plain sources are compiled
        # where they are, so each build first checks that they are unchanged.
        self._source_digests: dict[Path, str] = {}
        if self._experiment.build:
            snapshot = work / "snapshot"
            self._copy_tree(folder, snapshot)
            self._source_folders[_WORKING_TREE] = snapshot
        else:
            files = [folder / path for path in sources_and_headers(space)]
            self._source_digests = {file: _file_digest(file) for file in files}

    def build(self, recipe: Recipe, train: Callable[[Build], None]) -> Build:
        """Builds a recipe, or raises a Failure.

        If the recipe needs a profile that is not there yet, `train` is called to run an instrumented build first.
        """
        for file, digest in self._source_digests.items():
            if _file_digest(file) != digest:
                raise FileError(file, "was changed while the experiment ran, so its trials cannot be compared")

        name = hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]
        folder = self._work / name
        if PGO in recipe.flags:
            return self._build_with_profile(recipe, folder, self._home / "profiles" / name, train)
        return self._build(recipe, recipe.flags, folder)

    def _build_with_profile(self, recipe: Recipe, folder: Path, profile: Path, train: Callable[[Build], None]) -> Build:
        other_flags = [flag for flag in recipe.flags if flag != PGO]
        profile_flags = self._profile_flags(recipe.compiler, profile)
        profile.parent.mkdir(exist_ok=True)
        with locked(profile.with_suffix(".lock")):  # another worker of a cluster may want the same profile
            if not (profile / "complete").exists():
                shutil.rmtree(profile, ignore_errors=True)
                profile.mkdir(parents=True)
                train(self._build(recipe, [*other_flags, *profile_flags.generate], folder))
                if recipe.compiler.family == "clang":
                    self._merge_clang_profile(recipe.compiler, profile, folder)
                (profile / "complete").touch()
        return self._build(recipe, [*other_flags, *profile_flags.use], folder)

    def _profile_flags(self, compiler: Compiler, profile: Path) -> _ProfileFlags:
        if compiler.family == "clang":
            return _ProfileFlags(generate=[f"-fprofile-generate={profile}"], use=[f"{PGO}={profile}/merged.profdata"])

        lenient = ["-fprofile-correction", "-Wno-missing-profile"]
        if compiler.major >= 11 and not self._experiment.build:
            # Since GCC 11, -dumpdir makes a profile's name independent of the program's, so the flags work anywhere.
            location = ["-dumpdir", f"{profile}/"]
            return _ProfileFlags(
                generate=["-fprofile-generate", *location],
                use=[PGO, *location, "-Wno-coverage-mismatch", *lenient],
            )
        return _ProfileFlags(generate=[f"-fprofile-generate={profile}"], use=[f"{PGO}={profile}", *lenient])

    def _merge_clang_profile(self, compiler: Compiler, profile: Path, folder: Path) -> None:
        if tool := compiler.tool("llvm-profdata"):
            command: _Command = [tool, "merge", "-o", profile / "merged.profdata", *profile.glob("*.profraw")]
            self._run(command, cwd=folder, build_folder=folder)

    def _build(self, recipe: Recipe, flags: Sequence[str], folder: Path) -> Build:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        experiment = self._experiment
        all_flags = [*shlex.split(experiment.cflags), *flags]

        tree = None
        if experiment.build:
            tree = folder / "tree"
            program = tree / experiment.program
            seconds = self._run_build_command(recipe, all_flags, folder, tree)
            products = _new_products(tree)
        else:
            program = folder / f"{file_name(experiment.name)}.out"
            steps = self._compiler_commands(recipe, all_flags, program)
            source_folder = self._source_folders[recipe.revision]
            seconds = sum(self._run(step, cwd=source_folder, build_folder=folder) for step in steps)
            products = [program]

        digest, size = fingerprint(products, folder)
        if not size:
            digest = folder.name  # there is no machine code to compare, so no other recipe counts as the same
        return Build(
            recipe=recipe,
            folder=folder,
            program=program,
            tree=tree,
            flags=tuple(flags),
            digest=digest,
            size=size,
            seconds=seconds,
        )

    def _compiler_commands(self, recipe: Recipe, flags: list[str], program: Path) -> list[_Command]:
        """Returns one command, or with an order of passes first two for each source: to bitcode, and through `opt`."""
        compiler = recipe.compiler
        folder = program.parent
        inputs = [as_file_argument(source) for source in recipe.sources]
        flags = [*flags, f"-I{INCLUDE}"]
        if "Fortran" in compiler.version:
            flags.append(f"-J{folder}")  # where its module files go

        steps: list[_Command] = []
        if recipe.passes:
            flags += ["-Xclang", "-disable-llvm-passes"]
            opt = compiler.tool("opt") or "opt"
            bitcode_files = [f"{folder}/{index}.bc" for index in range(len(inputs))]
            for source, bitcode in zip(inputs, bitcode_files, strict=True):
                steps.append([compiler.command, *flags, "-emit-llvm", "-c", source, "-o", bitcode])
                steps.append([opt, f"-passes={pipeline(recipe.passes)}", bitcode, "-o", bitcode])
            inputs = bitcode_files

        libraries = [*shlex.split(self._experiment.libs), "-lm", "-pthread"]
        steps.append([compiler.command, *flags, *inputs, "-o", program, *libraries])
        return steps

    def _run_build_command(self, recipe: Recipe, flags: list[str], folder: Path, tree: Path) -> float:
        """Runs the user's build command in `tree`, a fresh copy of the sources, and returns its CPU time."""
        experiment = self._experiment
        self._copy_tree(self._source_folders[recipe.revision], tree)
        program = tree / experiment.program
        if program.is_file() and source_copies.is_product(program):
            program.unlink()

        placeholders = dict(recipe.parameters) | {
            "flags": shlex.join(flags),
            "cc": recipe.compiler.command,
            "sources": shlex.join(recipe.sources),
        }
        command = commands.filled(experiment.build, placeholders)
        uses_stand_ins = "{flags}" not in experiment.build
        variables = _install_stand_ins(recipe.compiler, flags, folder) if uses_stand_ins else {}
        seconds = self._run([commands.SHELL, "-c", command], cwd=tree, build_folder=folder, variables=variables)

        if uses_stand_ins and flags and not (folder / _CALLED_MARKER).exists():
            raise Failure(TrialStatus.COMPILE_ERROR, _NOT_CALLED.format(recipe.compiler.command))
        if experiment.program and not program.is_file():
            raise Failure(TrialStatus.COMPILE_ERROR, f"{command} made no {experiment.program}")
        return seconds

    def _copy_tree(self, origin: Path, target: Path) -> None:
        source_copies.copy_files(origin, source_copies.whole_tree(origin, self._experiment.exclude), target)

    def _run(
        self, command: _Command, *, cwd: Path, build_folder: Path, variables: dict[str, str] | None = None
    ) -> float:
        """Runs one step of a build, and returns its CPU time."""
        log = build_folder / "build.log"
        limits = commands.Limits(_TIME_LIMIT_S, commands.half_the_memory())
        environment = users_environment() | {"TMPDIR": str(build_folder)} | (variables or {})
        outcome = commands.run(command, cwd, environment, (log, log), limits, self._control)
        if outcome.problem:
            culprit = "The build" if command[0] == commands.SHELL else Path(command[0]).name
            command_line = shlex.join(map(str, command))
            message = f"{culprit} {outcome.problem}\n{commands.tail(log)}\n$ {command_line}"
            raise Failure(TrialStatus.COMPILE_ERROR, message)
        return outcome.cpu_seconds


def _new_products(tree: Path) -> list[Path]:
    """Returns the programs and libraries that a build command made. Those that were copied in are dated 1970."""
    products = []
    for path in source_copies.files_in(tree, ()):
        file = tree / path
        if file.is_file() and file.stat().st_mtime > 1 and source_copies.is_product(file):
            products.append(file)
    return products


def _install_stand_ins(compiler: Compiler, flags: Sequence[str], folder: Path) -> dict[str, str]:
    """Writes scripts that stand in for the compiler, and returns the variables that make a build find them.

    A stand-in calls the real compiler with the flags added last, so that they win whatever the build files say.
    """
    search_path = os.environ.get("PATH", os.defpath)
    marker = shlex.quote(str(folder / _CALLED_MARKER))
    scripts = folder / "bin"
    scripts.mkdir()
    for name, command in _commands_by_alias(compiler).items():
        if real_compiler := shutil.which(command):
            script = scripts / name
            script.write_text(
                "#!/bin/sh\n"
                f": > {marker}\n"
                f'PATH={shlex.quote(search_path)} exec {shlex.quote(real_compiler)} "$@" {shlex.join(flags)}\n'
            )
            script.chmod(0o755)
    return {"PATH": f"{scripts}{os.pathsep}{search_path}"}


def _commands_by_alias(compiler: Compiler) -> dict[str, str]:
    """Maps each name by which a build may call a compiler to the one meant: for gcc-12, `c++` means `g++-12`."""
    version = re.search(r"-\d+$", compiler.command)
    suffix = version[0] if version else ""
    drivers = _DRIVERS[compiler.family]
    aliases = {driver: driver + suffix for driver in drivers}
    aliases["cc"] = drivers[0] + suffix
    aliases["c++"] = drivers[1] + suffix
    aliases[Path(compiler.command).name] = compiler.command
    return aliases


def _file_digest(file: Path) -> str:
    return source_copies.digest_of(file.parent, [Path(file.name)])
