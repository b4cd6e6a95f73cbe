"""Lets the copy of a folder that was configured already build with the same options, and only within itself."""

import os
import re
from pathlib import Path

from tracetune.tuning.build.source_copies import CMAKE_CACHE
from tracetune.tuning.build.steps import Command

# CMake, Meson and autotools write the folder's own path into these.
_GENERATED = (CMAKE_CACHE, "build.ninja", "config.status", "Makefile")
_CMAKE_COMPILER = re.compile(rb"^(CMAKE_(?:C|CXX|Fortran)_COMPILER:\w+=)(.*)$", re.MULTILINE)


def move_configuration(folder: Path, tree: Path, files: list[Path], stand_ins: Path) -> list[Command]:
    """Changes the generated files of `tree`, a copy of `folder`. Returns the commands that must precede its build."""

    def to_stand_in(match: re.Match[bytes]) -> bytes:
        stand_in = stand_ins / Path(os.fsdecode(match[2])).name
        return match[1] + bytes(stand_in) if stand_in.exists() else match[0]

    spellings = b"|".join(re.escape(bytes(path)) for path in (folder, folder.resolve()))
    own_path = re.compile(rb"(?:%s)(?![\w.+-])" % spellings)
    preparations: list[Command] = []
    for path in files:
        file = tree / path
        if file.name not in _GENERATED or not file.is_file():
            continue
        dates = file.stat()
        text, mentions = own_path.subn(lambda _: bytes(tree), file.read_bytes())
        if file.name == CMAKE_CACHE:
            if b"CMAKE_CACHEFILE_DIR:INTERNAL=%s" % bytes(tree) not in text:
                file.unlink()  # it was made for another folder, into which it would build
                continue
            text = _CMAKE_COMPILER.sub(to_stand_in, text)
            preparations.append(["cmake", file.parent])
        if mentions:
            file.write_bytes(text)
            os.utime(file, ns=(dates.st_atime_ns, dates.st_mtime_ns))  # or make would configure again
    return preparations
