"""Knowledge files: JSON, with one program on a line and in a fixed order, so that git can merge them."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from tracetune.basics.errors import FileError, UsageError
from tracetune.basics.folders import is_temporary, locked, replacing, results_folder
from tracetune.basics.sheet import Sheet
from tracetune.basics.toml_files import from_plain, read_text
from tracetune.tuning.toolchain.compilers import FAST_MATH, NO_FMA, find_compiler, flags_of

VERSION = 1
_FORMAT = "tracetune knowledge"
_LARGEST_MIB = 64


@dataclass(frozen=True)
class Entry:
    id: str  # a digest of the baseline's code and the machine
    name: str
    compiler: str  # gcc or clang
    machine: str
    speedup: float = field(metadata={"range": (1, 1e6)})
    flags: tuple[str, ...] = ()
    static: dict[str, float] = field(default_factory=dict)
    dynamic: dict[str, float] = field(default_factory=dict)


def own_file() -> Path:
    return results_folder() / "knowledge.jsonl"


def own_entries() -> list[Entry]:
    return read_entries(own_file()) if own_file().exists() else []


def read_entries(path: Path) -> list[Entry]:
    entries, has_head = [], False
    for number, line in enumerate(read_text(path, "knowledge", _LARGEST_MIB).split("\n"), 1):
        try:
            if not line.strip():
                continue
            fields = json.loads(line)
            if isinstance(fields, dict) and fields.get("format") == _FORMAT:  # again, where files were concatenated
                if (version := int(fields["version"])) > VERSION:
                    raise FileError(
                        path,
                        f"written by a newer tracetune (knowledge version {version}; this one reads up to {VERSION})",
                    )
                has_head = True
            elif has_head:
                entries.append(entry := from_plain(Entry, fields))
                if not all(0 <= value <= 1 for value in (*entry.static.values(), *entry.dynamic.values())):
                    raise UsageError("a feature must lie between 0 and 1")
            else:
                break
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            raise FileError(path, f"line {number} is no knowledge of tracetune's: {error}") from None
    if not has_head:
        raise FileError(path, "this is no knowledge file")
    return entries


def add_entries(path: Path, entries: Iterable[Entry]) -> list[Entry]:
    """Of two entries for one program, the one with the larger speed-up stays."""
    with locked(results_folder() / "knowledge.lock"):
        ranked = sorted(
            [*(read_entries(path) if path.exists() else []), *entries], key=lambda each: (each.speedup, repr(each))
        )
        merged = sorted({each.id: each for each in ranked}.values(), key=lambda each: (each.name, each.id))
        lines = [{"format": _FORMAT, "version": VERSION}, *map(asdict, merged)]
        with replacing(path) as partial:
            partial.write_text("".join(f"{json.dumps(each)}\n" for each in lines))
    return merged


def vetted(entries: Sequence[Entry]) -> tuple[list[Entry], list[str]]:
    """With only the flags that the compiler here has as optimisations; and what was left out."""
    known: dict[str, set[str]] = {}
    for family in {each.compiler for each in entries} & {"gcc", "clang"}:
        with suppress(FileError):
            offers = [flags_of(find_compiler(family), level) for level in ("-O2", "-O3")]
            words = {flag for own in offers for group in (*own.usual, *own.others, own.special) for flag in group}
            known[family] = {*words, *(f"{flag} {NO_FMA}" for flag in offers[0].special), FAST_MATH}
    kept, refused = [], []
    for entry in entries:
        if entry.compiler in known:
            kept.append(replace(entry, flags=tuple(flag for flag in entry.flags if flag in known[entry.compiler])))
            refused += [
                f"{entry.name}: {flag} is no optimisation of {entry.compiler}"
                for flag in entry.flags
                if flag not in kept[-1].flags
            ]
        else:
            refused.append(f"{entry.name}: its flags cannot be checked without {entry.compiler}")
    return kept, refused


def merge(sources: Sequence[Path], target: Path) -> list[str]:
    """Adds to the target, and returns what was left out."""
    if is_temporary(target):
        raise FileError(sources[0], "cannot be kept, since the home folder cannot be written; set TRACETUNE_HOME")
    kept, refused = vetted([entry for source in sources for entry in read_entries(source)])
    add_entries(target, kept)
    return refused


def entries_sheet(entries: Sequence[Entry]) -> Sheet:
    sheet = Sheet({key: [getattr(each, key) for each in entries] for key in ("name", "compiler", "machine")})
    sheet.add("speedup", [each.speedup for each in entries], "{:.2f}×".format)
    sheet.add("flags", [list(each.flags) for each in entries], " ".join)
    return sheet
