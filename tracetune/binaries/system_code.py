"""Tells the code that came with the system or a package from the code that the user built."""

import re
from functools import lru_cache
from pathlib import Path

from tracetune.binaries.debug_info import Unit, is_readable_file

_OF_THE_SYSTEM = re.compile(r"(/usr)?/(s?bin|lib\w*)/|/(nix|gnu)/store/|/snap/")
# Here a user may also have installed a build of their own.
_INSTALLED = re.compile(
    r"/usr/local/(s?bin|lib\w*|cuda[^/]*)/|/opt/|/cvmfs/"
    r"|.*/((site|dist)-packages|opt/spack|\.(pyenv|rbenv|nvm|rustup|julia|linuxbrew|local/share/uv))/"
)
_RUNTIME_LIBRARY = re.compile(
    r"(ld-linux[\w-]*|lib(c|m|mvec|pthread|gcc_s|stdc\+\+|c\+\+|gfortran|quadmath|[gi]?omp5?|mpi|mpich|tracetune\w*))"
    r"(-[\d.]+)?\.so[\d.]*"
)
# C keeps names with an underscore in front for its library. The others are gfortran's, OpenMP's and C++ templates.
_RESERVED_NAME = re.compile(r"(?!.*(_MOD_|omp_outlined|_omp_fn))_(?!Z|Q)[\w.]+")


def is_system_code(path: Path, function: str, unit: Unit | None) -> bool:
    if _is_of_the_system(path):
        return True
    if unit and is_readable_file(unit.source):
        return False
    is_linked_in = not unit and bool(_RESERVED_NAME.fullmatch(function))
    return is_linked_in or _is_installed(path)


def is_runtime_library(path: Path) -> bool:
    """Whether it is that of a language, or of MPI or OpenMP."""
    return bool(_RUNTIME_LIBRARY.fullmatch(path.name))


@lru_cache
def _is_of_the_system(path: Path) -> bool:
    path = path.resolve()
    return bool(_OF_THE_SYSTEM.match(str(path)) or is_runtime_library(path))


@lru_cache
def _is_installed(path: Path) -> bool:
    path = path.resolve()
    if any(is_readable_file(folder / "conda-meta" / "history") for folder in path.parents):
        return True
    # A project may live in /opt, as in many containers. What is installed there has a folder such as bin or lib.
    is_in_a_project = path.parts[1] == "opt" and not any(re.fullmatch(r"s?bin|lib\d*", part) for part in path.parts)
    return bool(_INSTALLED.match(str(path))) and not is_in_a_project
