"""Copies a trial's program out of its build, with the shared libraries that were built with it."""

import os
import re
from pathlib import Path

from elftools.common.exceptions import ELFError

from tracetune.binaries.debug_info import open_elf
from tracetune.overwriting import require_replaceable, writing_output
from tracetune.tuning.build import source_copies
from tracetune.tuning.build.building import Build

_SHARED_LIBRARY = re.compile(r".*\.so(\.\d+)*")


def copy_program(build: Build, target: Path, force: bool = False) -> dict[str, str]:
    """Libraries go into the folder TARGET.libs. Returns the variables that the copy needs to find them."""
    files = [build.tree / path for path in source_copies.files_in(build.tree, ())] if build.tree else []
    libraries = [file for file in files if _SHARED_LIBRARY.fullmatch(file.name) and file.is_file()]
    if not libraries:
        _copy(build.program, target, search_path="")
        return {}

    folder = target.with_name(f"{target.name}.libs")
    require_replaceable([folder / library.name for library in libraries], force=force)
    finds_them = _copy(build.program, target, search_path=f"$ORIGIN/{folder.name}")
    folder.mkdir(exist_ok=True)
    for library in libraries:
        _copy(library, folder / library.name, search_path="$ORIGIN")
    return {} if finds_them else {"LD_LIBRARY_PATH": str(folder.absolute())}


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
