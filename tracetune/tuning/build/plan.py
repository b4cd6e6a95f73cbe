"""The compiler and the flags of each file in one build, and what that build then took."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from tracetune.tuning.toolchain.compilers import Compiler


@dataclass(frozen=True)
class Toolchain:
    compiler: Compiler
    flags: tuple[str, ...]


@dataclass(frozen=True)
class Plan:
    """Files are named relative to the experiment's folder."""

    hot: Toolchain  # it also links
    cold: Toolchain
    hot_files: tuple[str, ...]  # if there are none, every file is hot
    file_flags: dict[str, tuple[str, ...]]
    generated: Path | None = None  # the folder of the files that were generated for it
    given_objects: dict[str, Path] = field(default_factory=dict)  # that a build command gets in place of compiling
    link_flags: tuple[str, ...] = ()  # for a build command

    def for_file(self, file: str) -> Toolchain:
        toolchain = self.hot if file in self.hot_files or not self.hot_files else self.cold
        return Toolchain(toolchain.compiler, (*toolchain.flags, *self.file_flags.get(file, ())))


@dataclass(frozen=True)
class Effort:
    """CPU times. An object that was kept from an earlier build counts with what it took then."""

    seconds: float
    by_file: dict[str, float] = field(default_factory=dict)  # empty if the files were not compiled one by one
    own_flags: tuple[str, ...] = ()  # that the user's build files gave to the file that took longest


def object_names(files: list[str]) -> dict[str, str]:
    """Returns a name for each source's profile: its stem, as GCC would choose, unless another has that too."""
    by_stem: dict[str, list[str]] = {}
    for file in files:
        by_stem.setdefault(PurePath(file).stem, []).append(file)
    names = {}
    for stem, namesakes in by_stem.items():
        for file in namesakes:
            names[file] = stem if len(namesakes) == 1 else f"{stem}-{short_hash(file)}"
    return names


def short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def flags_to_find_generated(generated: Path | None, sources_folder: Path) -> tuple[str, ...]:
    """With these, the user's files can include generated ones, and the other way round."""
    return (f"-iquote{generated}", f"-iquote{sources_folder}") if generated else ()
