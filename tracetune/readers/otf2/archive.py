"""Recognises an OTF2 archive and finds its parts.

NAME.otf2   the anchor file
NAME.def    the global definitions
NAME/       for each location, its events (ID.evt) and its local definitions (ID.def)
"""

import contextlib
import os
from pathlib import Path

from tracetune.readers.common.source import SeveralTraces, Source, Unreadable, entries_of, head_of

_CHUNK_SIGNATURES = (b"\x03\x42", b"\x03\x23")  # every file of an archive begins with one: little or big endian
_ANCHOR_SIGNATURES = tuple(signature + b"OTF2\0" for signature in _CHUNK_SIGNATURES)
_DEFAULT_NAMES = ("traces", "eztrace_log")  # all runs of Score-P and EZTrace have these, so the folder's name is used


def locate_archive(path: Path) -> Source | None:
    """The path may be the anchor file, the folder that holds it, or the folder of event files."""
    anchor = _anchor_of_folder(path) if path.is_dir() else path
    if anchor is None:
        return None
    if not _is_anchor(anchor):
        if path.suffix in (".def", ".evt", ".otf2") and head_of(anchor).startswith(_CHUNK_SIGNATURES):
            raise Unreadable("this is part of an OTF2 archive, but not a sound anchor file; open the archive's folder")
        return None

    definitions, event_folder = parts_of(anchor)
    files = [definitions]
    if event_folder.is_dir():
        with os.scandir(event_folder) as entries:  # a link may lead nowhere
            names = sorted(entry.name for entry in entries if entry.is_file() or entry.is_dir())
        files += map(event_folder.joinpath, names)
    is_named_by_folder = path.is_dir() or event_folder.name in _DEFAULT_NAMES
    name = anchor.parent.name if is_named_by_folder else anchor.stem
    return Source(anchor, name, tuple(files))


def parts_of(anchor: Path) -> tuple[Path, Path]:
    """Returns the file of global definitions, and the folder of event files."""
    definitions = anchor.with_suffix(".def")
    if not definitions.is_file() or definitions == anchor:
        definitions = _definitions_of_renamed(anchor)
    return definitions, definitions.with_suffix("")


def _definitions_of_renamed(anchor: Path) -> Path:
    """An anchor that was renamed takes the only definitions beside it that belong to no other archive."""
    candidates = [
        file
        for file in sorted(anchor.parent.glob("[!.]*.def"))
        if file != anchor and file.with_suffix("").is_dir() and _may_belong_to(file, anchor)
    ]
    if not candidates:
        expected = anchor.with_suffix(".def")
        raise Unreadable(f"the OTF2 archive's definitions ({expected.name}) are missing; copy the whole folder")
    if len(candidates) > 1:
        names = ", ".join(file.name for file in candidates)
        raise Unreadable(f"cannot tell which definitions belong to this OTF2 anchor file: {names}")
    return candidates[0]


def _may_belong_to(definitions: Path, anchor: Path) -> bool:
    """They may if they have no anchor of their own name, or if the given anchor is a copy of that one."""
    namesake = definitions.with_suffix(".otf2")
    return not namesake.exists() or head_of(namesake) == head_of(anchor)


def _is_anchor(file: Path) -> bool:
    return head_of(file).startswith(_ANCHOR_SIGNATURES)


def _anchor_of_folder(folder: Path) -> Path | None:
    anchors = _anchors_in(folder)
    if len(anchors) > 1:
        raise SeveralTraces(folder, anchors)
    if anchors:
        if not _is_anchor(anchors[0]):
            raise Unreadable(f"the OTF2 anchor file {anchors[0].name} is damaged")
        return anchors[0]

    if folder.name:  # the root folder has none
        anchor_beside = folder.with_name(f"{folder.name}.otf2")
        if anchor_beside.is_file():
            return anchor_beside
    if any(folder.glob("*.evt")) or any(folder.glob("*/*.evt")):
        raise Unreadable(
            "there are OTF2 event files, but no anchor file (*.otf2), which is written last: was the run killed?"
        )
    return None


def _anchors_in(folder: Path) -> list[Path]:
    """Returns the files named *.otf2, even if they are damaged. If nothing has that ending, the content decides."""
    entries = entries_of(folder)
    named_as_anchors = [entry for entry in entries if entry.suffix == ".otf2"]
    if named_as_anchors:
        return [entry for entry in named_as_anchors if entry.is_file()]
    anchors = []
    for entry in entries:
        with contextlib.suppress(PermissionError):
            if _is_anchor(entry):
                anchors.append(entry)
    return anchors
