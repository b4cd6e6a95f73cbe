"""Builds a recipe into a program, in a folder of its own."""

import shlex
import shutil
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tracetune.basics.errors import FileError
from tracetune.basics.folders import locked
from tracetune.tuning.build import profiles, source_copies
from tracetune.tuning.build.from_command import CommandBuilder
from tracetune.tuning.build.from_sources import SourceBuilder
from tracetune.tuning.build.generating import Generators
from tracetune.tuning.build.plan import Effort, Plan, Toolchain, short_hash
from tracetune.tuning.build.program_copies import own_library_folders
from tracetune.tuning.build.source_digest import sources_and_headers
from tracetune.tuning.build.steps import Command, Steps
from tracetune.tuning.experiments.experiment import file_name
from tracetune.tuning.experiments.space import Recipe, Space
from tracetune.tuning.experiments.status import Failure, TrialStatus
from tracetune.tuning.running import commands
from tracetune.tuning.toolchain import bolt
from tracetune.tuning.toolchain.binaries import fingerprint
from tracetune.tuning.toolchain.compilers import PGO, Compiler

_WORKING_TREE = ""  # as a revision
# With line tables, which cost little and change no code, any build can be recorded as it is.
_LINE_TABLES = "-g1"


@dataclass(frozen=True)
class Build:
    recipe: Recipe
    folder: Path  # holds everything of this build, and is deleted with it
    program: Path
    tree: Path | None  # the copy of the user's folder in which a build command ran
    flags: tuple[str, ...]  # the recipe's, but naming the profile's folder if it used one
    digest: str  # equal for builds that are the same program
    size: int  # bytes of code
    effort: Effort
    generated: Path | None = None  # the folder of its generated files
    library_folders: tuple[str, ...] = ()

    @property
    def seconds(self) -> float:
        return self.effort.seconds


Train = Callable[[Build], None]  # runs a build that gathers a profile


class Builder:
    """Builds the recipes of one experiment. It only ever reads the user's folder."""

    def __init__(self, space: Space, home: Path, work: Path, control: commands.Control) -> None:
        """Builds go into `work`, which is temporary. Profiles stay in `home`, as a winner's flags name them."""
        self._experiment = space.experiment
        self._home = home
        self._work = work
        self._steps = Steps(control)
        self._profile_locks: dict[Path, threading.Lock] = defaultdict(threading.Lock)
        self._from_sources = SourceBuilder(self._experiment, self._steps, work / "objects")
        self._from_command = CommandBuilder(space, self._steps, work / "objects")
        self._generators = Generators(self._experiment, self._steps, home)
        self.cores = self._steps.cores

        folder = Path(self._experiment.folder)
        self.source_folders = {_WORKING_TREE: folder}  # by revision
        for revision in self._experiment.space.revisions:
            if revision != _WORKING_TREE:
                commit = source_copies.commit_of(folder, revision)
                self.source_folders[revision] = source_copies.check_out(folder, commit, work / commit)

        # Edits must not reach a running experiment. A build command works on a snapshot. Plain sources are compiled
        # where they are, so each build first checks that they are unchanged.
        self._source_digests: dict[Path, str] = {}
        if self._experiment.build:
            snapshot = work / "snapshot"
            source_copies.copy_files(folder, source_copies.whole_tree(folder, self._experiment.exclude), snapshot)
            self.source_folders[_WORKING_TREE] = snapshot
        elif self._experiment.is_built:
            files = [folder / path for path in sources_and_headers(space)]
            self._source_digests = {file: _file_digest(file) for file in files}

    def build(self, recipe: Recipe, train: Train) -> Build:
        """Builds a recipe, or raises a Failure."""
        for file, digest in self._source_digests.items():
            if _file_digest(file) != digest:
                raise FileError(file, "was changed while the experiment ran, so its trials cannot be compared")

        folder = self._work / short_hash(recipe)
        if not self._experiment.is_built:
            folder.mkdir(exist_ok=True)
            return Build(recipe, folder, program=folder, tree=None, flags=(), digest="", size=0, effort=Effort(0.0))

        flags = [flag for flag in recipe.flags if flag != PGO]
        if PGO in recipe.flags:
            flags += self._flags_for_profile(recipe, folder, train)
        if recipe.uses_bolt:
            return self._with_bolt(self._build(recipe, [*flags, *bolt.flags_for_bolt(recipe.compiler)], folder), train)
        return self._build(recipe, flags, folder)

    def needs_training(self, recipe: Recipe) -> bool:
        return PGO in recipe.flags and not (self._profile_of(recipe) / "complete").exists()

    def _training_recipe(self, recipe: Recipe) -> Recipe:
        is_shared = profiles.is_portable(recipe.compiler, self._experiment)
        return recipe.training if recipe.training and is_shared else recipe

    def _profile_of(self, recipe: Recipe) -> Path:
        return self._home / "profiles" / short_hash(self._training_recipe(recipe))

    def _flags_for_profile(self, recipe: Recipe, folder: Path, train: Train) -> list[str]:
        """Trains the profile first, unless another recipe has left one that fits."""
        profile = self._profile_of(recipe)
        flags = profiles.profile_flags(recipe.compiler, self._experiment, profile)
        profile.parent.mkdir(exist_ok=True)
        # Another thread may want the same profile, and so may another worker of a cluster.
        with self._profile_locks[profile], locked(profile.with_suffix(".lock")):
            if self.needs_training(recipe):
                training = self._training_recipe(recipe)
                other_flags = [flag for flag in training.flags if flag != PGO]
                profile.mkdir(exist_ok=True)
                instrumented = self._build(training, [*other_flags, *flags.generate], folder)
                shutil.rmtree(profile)  # the build may have run instrumented programs of its own
                profile.mkdir()
                train(instrumented)
                if recipe.compiler.family == "clang":
                    self._merge_clang_profile(recipe.compiler, profile, folder)
                (profile / "complete").touch()
        return flags.use

    def _merge_clang_profile(self, compiler: Compiler, profile: Path, folder: Path) -> None:
        if tool := compiler.tool("llvm-profdata"):
            command: Command = [tool, "merge", "-o", profile / profiles.CLANG_PROFILE, *profile.glob("*.profraw")]
            self._steps.run(command, cwd=folder, scratch=folder)

    def _with_bolt(self, build: Build, train: Train) -> Build:
        tool = bolt.find_bolt()
        if tool is None:
            raise Failure(TrialStatus.COMPILE_ERROR, "llvm-bolt is not installed")
        folder = build.folder
        linked = build.program.rename(folder / "linked")
        profile = folder / "bolt.fdata"
        instrument: Command = [tool, linked, "-instrument", f"-instrumentation-file={profile}", "-o", build.program]
        seconds = self._steps.run(instrument, cwd=folder, scratch=folder)
        train(build)
        options = [f"-data={profile}", *bolt.OPTIMISATIONS, "-update-debug-sections"]
        seconds += self._steps.run([tool, linked, *options, "-o", build.program], cwd=folder, scratch=folder)
        digest, size = fingerprint([build.program], folder)
        effort = replace(build.effort, seconds=build.seconds + seconds)
        return replace(build, digest=build.digest + digest, size=size, effort=effort)

    def _build(self, recipe: Recipe, flags: Sequence[str], folder: Path) -> Build:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        experiment = self._experiment
        hot = self._toolchain(recipe.compiler, flags)
        cold = self._toolchain(recipe.cold.compiler, recipe.cold.flags) if recipe.cold else hot
        plan = Plan(hot, cold, recipe.hot_files, dict(recipe.file_flags))
        sources_folder = self.source_folders[recipe.revision]

        generated = self._generators.folder_for(recipe, sources_folder)
        plan = replace(plan, generated=generated)

        tree = None
        if experiment.build:
            tree = folder / "tree"
            program = tree / experiment.program
            effort = self._from_command.build(recipe, plan, sources_folder, tree)
            products = _new_products(tree)
        else:
            program = folder / f"{file_name(experiment.name)}.out"
            effort = self._from_sources.build(recipe, plan, sources_folder, program)
            products = [program]

        digest, size = fingerprint(products, folder)
        if not size:
            digest = folder.name  # there is no machine code to compare, so no other recipe counts as the same
        return Build(
            recipe,
            folder,
            program,
            tree,
            flags=tuple(flags),
            digest=digest,
            size=size,
            effort=effort,
            generated=generated,
            library_folders=tuple(own_library_folders(tree)) if tree else (),
        )

    def _toolchain(self, compiler: Compiler, flags: Sequence[str]) -> Toolchain:
        return Toolchain(compiler, (_LINE_TABLES, *shlex.split(self._experiment.cflags), *flags))


def _new_products(tree: Path) -> list[Path]:
    """Returns the programs and libraries that a build command made. Those that were copied in are dated 1970."""
    products = []
    for path in source_copies.files_in(tree, ()):
        file = tree / path
        if file.is_file() and file.stat().st_mtime > 1 and source_copies.is_product(file):
            products.append(file)
    return products


def _file_digest(file: Path) -> str:
    return source_copies.digest_of(file.parent, [Path(file.name)])
