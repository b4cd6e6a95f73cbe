"""Finds a Paraver trace's records (.prv), labels (.pcf) and row names (.row)."""

from pathlib import Path

from tracetune.readers.common.source import Source, stem_of, text_head

_COMPANIONS = (".pcf", ".row")


def locate_paraver(path: Path) -> Source | None:
    if path.suffix.lower() in _COMPANIONS and not _is_paraver(path):
        path = next(filter(_is_paraver, (path.with_suffix(".prv"), path.with_suffix(".prv.gz"))), path)
    if not _is_paraver(path):
        return None
    return Source(path, stem_of(path), tuple(file for suffix in _COMPANIONS if (file := companion(path, suffix))))


def companion(records: Path, suffix: str) -> Path | None:
    """The file of the same name; for records that were renamed, the only one beside them that has no records."""
    for stem in (stem_of(records), records.name):
        for ending in (suffix, suffix.upper()):
            if (own := records.with_name(stem + ending)).is_file():
                return own
    found = list(records.parent.glob(f"*{suffix}"))
    is_orphan = len(found) == 1 and not any(found[0].with_suffix(each).exists() for each in (".prv", ".prv.gz"))
    return found[0] if is_orphan and ".prv" not in records.suffixes else None


def _is_paraver(path: Path) -> bool:
    return text_head(path).startswith("#Paraver")
