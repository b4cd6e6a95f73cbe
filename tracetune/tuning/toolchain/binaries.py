"""What two builds must share to be the same program."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile


def fingerprint(files: Iterable[Path], folder: Path) -> tuple[str, int]:
    """A digest of what gets loaded, and the bytes of code in it. The folder that they were built in does not count."""
    digest, code = hashlib.sha256(), 0
    for file in files:
        with file.open("rb") as opened:
            try:
                program = ELFFile(opened)  # type: ignore[no-untyped-call,unused-ignore]
                sections = list(program.iter_sections()) if program["e_type"] != "ET_REL" else []  # type: ignore[no-untyped-call,unused-ignore]
            except ELFError:
                continue
            for section in sections:
                if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_type"] != "SHT_NOTE":
                    content = b"%d" % section["sh_size"] if section["sh_type"] == "SHT_NOBITS" else section.data()
                    digest.update(content.replace(bytes(folder), b""))
                    code += len(content) * bool(section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR)
    return digest.hexdigest()[:16], code
