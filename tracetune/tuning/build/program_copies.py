"""Runs a program with the shared libraries that were built with it, and copies them together out of the build."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from elftools.common.exceptions import ELFError

from tracetune.binaries.debug_info import open_elf
from tracetune.overwriting import require_replaceable, writing_output
from tracetune.tuning.build import source_copies

_SHARED_LIBRARY = re.compile(r".*\.so(\.\d+)*")


def copy_program(program: Path, tree: Path | None, target: Path, force: bool = False) -> dict[str, str]:
    """Libraries go into the folder TARGET.libs. Returns the variables that the copy needs to find them."""
    libraries = _libraries_in(tree) if tree else []
    if not libraries:
        _copy(program, target, search_path="")
        return {}

    folder = target.with_name(f"{target.name}.libs")
    require_replaceable([folder / library.name for library in libraries], force=force)
    finds_them = _copy(program, target, search_path=f"$ORIGIN/{folder.name}")
    folder.mkdir(exist_ok=True)
    for library in libraries:
        _copy(library, folder / library.name, search_path="$ORIGIN")
    return {} if finds_them else {"LD_LIBRARY_PATH": str(folder.absolute())}


def own_library_folders(tree: Path) -> list[str]:
    """Returns the folders of the libraries that a build command made, which its program must look in first.

    Many makefiles link with `-L.` and leave the rest to the installation, so the system's library would be measured.
    """
    built = [library for library in _libraries_in(tree) if library.stat().st_mtime > 1]  # copies are dated 1970
    has_namesakes = len({library.name for library in built}) < len(built)  # then only the program knows which
    return [] if has_namesakes else list(dict.fromkeys(str(library.parent) for library in built))


def looking_in(folders: Sequence[str], environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment, with these folders first in the search for libraries."""
    search_path = ":".join(filter(None, [*folders, environment.get("LD_LIBRARY_PATH")]))
    return {**environment, "LD_LIBRARY_PATH": search_path} if folders else dict(environment)


def _libraries_in(tree: Path) -> list[Path]:
    files = [tree / path for path in source_copies.files_in(tree, ())]
    return [file for file in files if _SHARED_LIBRARY.fullmatch(file.name) and file.is_file()]


def _copy(built: Path, target: Path, search_path: str) -> bool:
    """Returns whether the search path could take the place of the build's own folders in the binary."""
    content = bytearray(built.read_bytes())
    offset, folders = _search_path_of(built) if search_path else (0, [])
    kept = [folder for folder in folders if folder.startswith("/") and "/work-" not in folder]
    old = os.fsencode(":".join(folders))
    new = os.fsencode(":".join([search_path, *kept]))
    fits = bool(folders) and len(new) <= len(old)
    if fits:
        content[offset : offset + len(old)] = new.ljust(len(old), b"\0")
    with writing_output(target) as partial:
        partial.write_bytes(content)
        partial.chmod(built.stat().st_mode)
    return fits


def _search_path_of(binary: Path) -> tuple[int, list[str]]:
    """Returns where in the file its search path for libraries is, and the folders of that."""
    with binary.open("rb") as stream:
        try:
            elf = open_elf(stream)
        except ELFError:  # a script, such as libtool leaves
            return 0, []
        dynamic = elf.get_section_by_name(".dynamic")
        for tag in dynamic.iter_tags() if dynamic else ():
            if folders := getattr(tag, "runpath", "") or getattr(tag, "rpath", ""):
                return elf.get_section_by_name(".dynstr")["sh_offset"] + tag["d_val"], folders.split(":")
    return 0, []
