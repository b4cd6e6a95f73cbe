"""Recognises a Paraver trace, and finds its three files: the records (.prv), labels (.pcf) and row names (.row)."""

from pathlib import Path

from tracetune.readers.common.source import Source, stem_of, text_head

_COMPANION_ENDINGS = (".pcf", ".row")
_RECORD_ENDINGS = (".prv", ".prv.gz", ".prv.xz", ".prv.bz2", ".prv.zst")


def locate_paraver(path: Path) -> Source | None:
    """The path may be that of any of the three files."""
    candidates = [path]
    if path.suffix.lower() in _COMPANION_ENDINGS:
        candidates += [path.with_name(path.stem + ending) for ending in _RECORD_ENDINGS]
    for records in candidates:
        if text_head(records).startswith("#Paraver"):
            companions = [companion(records, ending) for ending in _COMPANION_ENDINGS]
            return Source(records, stem_of(records), files=tuple(file for file in companions if file))
    return None


def companion(records: Path, ending: str) -> Path | None:
    """Returns the trace's .pcf or .row file, which normally has the same name as the records.

    If the records were renamed, it is the only such file beside them, provided that it has no records of its own.
    """
    for stem in (stem_of(records), records.name):
        for spelling in (ending, ending.upper()):
            file = records.with_name(stem + spelling)
            if file.is_file():
                return file

    was_renamed = ".prv" not in records.suffixes
    neighbours = list(records.parent.glob(f"[!.]*{ending}"))
    if was_renamed and len(neighbours) == 1 and not _has_records(neighbours[0]):
        return neighbours[0]
    return None


def _has_records(companion_file: Path) -> bool:
    return any(companion_file.with_name(companion_file.stem + ending).exists() for ending in _RECORD_ENDINGS)
