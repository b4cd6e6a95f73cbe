"""The user's own knowledge file, and merging others' files into it. `file_format.py` reads and writes them."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tracetune.basics.errors import FileError
from tracetune.basics.folders import is_temporary, locked, results_folder
from tracetune.basics.sheet import Sheet
from tracetune.tuning.knowledge.file_format import Entry, read_entries, write_entries
from tracetune.tuning.toolchain.compilers import FAST_MATH, NO_FMA, find_compiler, flags_of

__all__ = ["Entry", "add_entries", "entries_sheet", "merge", "own_entries", "own_file", "read_entries", "vetted"]


def own_file() -> Path:
    """Returns the file to which this user's experiments add what they find."""
    return results_folder() / "knowledge.jsonl"


def own_entries() -> list[Entry]:
    return _entries_if_any(own_file())


def add_entries(path: Path, entries: Iterable[Entry]) -> None:
    """Of two entries for one program, the one with the larger speed-up stays."""
    with locked(results_folder() / "knowledge.lock"):
        candidates = [*_entries_if_any(path), *entries]
        # The repr breaks ties, so that the result does not depend on the order in which files are merged.
        candidates.sort(key=lambda entry: (entry.speedup, repr(entry)))
        best_by_id = {entry.id: entry for entry in candidates}
        write_entries(path, best_by_id.values())


def merge(sources: Sequence[Path], target: Path) -> list[str]:
    """Adds the sources' entries to the target. Returns a message for each flag or entry that was left out."""
    if is_temporary(target):
        raise FileError(sources[0], "cannot be kept, since the home folder cannot be written; set TRACETUNE_HOME")
    entries = []
    for source in sources:
        entries += read_entries(source)
    kept, refusals = vetted(entries)
    add_entries(target, kept)
    return refusals


def vetted(entries: Sequence[Entry]) -> tuple[list[Entry], list[str]]:
    """Returns the entries with only those flags that the installed compiler has as optimisations, and the refusals.

    The entries may come from anyone, and a flag such as `-fplugin` would run their code.
    """
    optimisations = {}
    for family in {entry.compiler for entry in entries} & {"gcc", "clang"}:
        with suppress(FileError):  # it is not installed
            optimisations[family] = _optimisations_of(family)

    kept = []
    refusals = []
    for entry in entries:
        if entry.compiler not in optimisations:
            refusals.append(f"{entry.name}: its flags cannot be checked without {entry.compiler}")
            continue
        safe_flags = []
        for flag in entry.flags:
            if flag in optimisations[entry.compiler]:
                safe_flags.append(flag)
            else:
                refusals.append(f"{entry.name}: {flag} is no optimisation of {entry.compiler}")
        kept.append(replace(entry, flags=tuple(safe_flags)))
    return kept, refusals


def entries_sheet(entries: Sequence[Entry]) -> Sheet:
    sheet = Sheet(
        {
            "name": [entry.name for entry in entries],
            "compiler": [entry.compiler for entry in entries],
            "machine": [entry.machine for entry in entries],
        }
    )
    sheet.add("speedup", [entry.speedup for entry in entries], "{:.2f}×".format)
    sheet.add("flags", [list(entry.flags) for entry in entries], " ".join)
    return sheet


def _entries_if_any(path: Path) -> list[Entry]:
    return read_entries(path) if path.exists() else []


def _optimisations_of(family: str) -> set[str]:
    """Returns every flag that a search with this compiler could have chosen."""
    compiler = find_compiler(family)
    optimisations = {FAST_MATH}
    for level in ("-O2", "-O3"):
        flags = flags_of(compiler, level)
        for alternatives in (*flags.usual, *flags.others):
            optimisations.update(alternatives)
        for flag in flags.special:
            optimisations.update((flag, f"{flag} {NO_FMA}"))
    return optimisations
