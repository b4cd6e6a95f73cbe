"""Tells whether two builds are the same program."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile


class Fingerprint(NamedTuple):
    digest: str
    code_bytes: int


class _Section(NamedTuple):
    content: bytes
    is_code: bool


def fingerprint(files: Iterable[Path], folder: Path) -> Fingerprint:
    """Returns a digest of what the files load into memory, and how much of that is code.

    Each build has its own `folder`, whose path may end up in the binary, so that path is left out of the digest.
    """
    digest = hashlib.sha256()
    code_bytes = 0
    for file in files:
        for section in _loaded_sections(file):
            digest.update(section.content.replace(bytes(folder), b""))
            if section.is_code:
                code_bytes += len(section.content)
    return Fingerprint(digest.hexdigest()[:16], code_bytes)


def code_digest(object_file: Path) -> str:
    """Returns a digest of an object's code and constants. It does not tell apart two calls of different functions."""
    with object_file.open("rb") as stream:
        sections = ELFFile(stream).iter_sections()  # type: ignore[no-untyped-call,unused-ignore]
        contents = [section.data() for section in sections if section.name.startswith((".text", ".rodata"))]
    return hashlib.sha256(b"".join(contents)).hexdigest()[:16]


def _loaded_sections(file: Path) -> Iterator[_Section]:
    """Yields nothing for a file that is not a linked ELF binary. Notes are skipped, as they hold the build's id."""
    with file.open("rb") as stream:
        try:
            binary = ELFFile(stream)  # type: ignore[no-untyped-call,unused-ignore]
            if binary["e_type"] == "ET_REL":  # an object file
                return
            sections = list(binary.iter_sections())  # type: ignore[no-untyped-call,unused-ignore]
        except ELFError:
            return
        for section in sections:
            is_loaded = section["sh_flags"] & SH_FLAGS.SHF_ALLOC
            if not is_loaded or section["sh_type"] == "SHT_NOTE":
                continue
            # A section of zeros, such as .bss, has a size but no data in the file.
            content = b"%d" % section["sh_size"] if section["sh_type"] == "SHT_NOBITS" else section.data()
            yield _Section(content, is_code=bool(section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR))
