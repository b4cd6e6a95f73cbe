"""Finds the members of an OTF2 archive: NAME.otf2 (the anchor), NAME.def and the folder NAME."""

import contextlib
from pathlib import Path

from tracetune.readers.common.source import Source, Unreadable, head_of

_CHUNK_HEADS = (b"\x03\x42", b"\x03\x23")  # little and big endian
_USUAL_NAMES = ("traces", "eztrace_log")


def locate_archive(path: Path) -> Source | None:
    anchor = _anchor_in(path) if path.is_dir() else path
    if anchor is None:
        return None
    head = head_of(anchor)
    if not _is_anchor(head):
        if head.startswith(_CHUNK_HEADS) and path.suffix in (".def", ".evt", ".otf2"):
            raise Unreadable("this is part of an OTF2 archive, but not a sound anchor file; open the archive's folder")
        return None
    definitions, folder = members_of(anchor)
    files = [definitions, *(sorted(file for file in folder.iterdir() if file.exists()) if folder.is_dir() else [])]
    named_by_folder = path.is_dir() or folder.name in _USUAL_NAMES
    return Source(anchor, anchor.parent.name if named_by_folder else anchor.stem, tuple(files))


def members_of(anchor: Path) -> tuple[Path, Path]:
    """The global definitions and the folder of event files. A renamed anchor takes the only ones beside it."""
    own = anchor.with_suffix(".def")
    if own.is_file() and own != anchor:
        return own, own.with_suffix("")
    unclaimed = [
        file
        for file in sorted(anchor.parent.glob("*.def"))
        if file != anchor and file.with_suffix("").is_dir() and _may_belong_to(file, anchor)
    ]
    if len(unclaimed) == 1:
        return unclaimed[0], unclaimed[0].with_suffix("")
    if unclaimed:
        names = ", ".join(file.name for file in unclaimed)
        raise Unreadable(f"cannot tell which definitions belong to this OTF2 anchor file: {names}")
    raise Unreadable(f"the OTF2 archive's definitions ({own.name}) are missing; copy the whole folder")


def _may_belong_to(definitions: Path, anchor: Path) -> bool:
    its_anchor = definitions.with_suffix(".otf2")
    return not its_anchor.exists() or head_of(its_anchor) == head_of(anchor)


def _is_anchor(head: bytes) -> bool:
    return head.startswith(_CHUNK_HEADS) and head[2:7] == b"OTF2\0"


def _anchors_in(folder: Path) -> list[Path]:
    files = sorted(folder.iterdir())
    anchors = []
    for file in [file for file in files if file.suffix == ".otf2"] or files:
        with contextlib.suppress(PermissionError):
            if file.suffix == ".otf2" or _is_anchor(head_of(file)):
                anchors.append(file)
    return anchors


def _anchor_in(folder: Path) -> Path | None:
    anchors = [anchor for anchor in _anchors_in(folder) if anchor.is_file()]
    if len(anchors) > 1:
        raise Unreadable(f"this folder holds several traces; name one of {', '.join(each.name for each in anchors)}")
    if anchors and not _is_anchor(head_of(anchors[0])):
        raise Unreadable(f"the OTF2 anchor file {anchors[0].name} is damaged")
    if anchors:
        return anchors[0]
    beside = folder.with_name(f"{folder.name}.otf2") if folder.name else folder
    if beside.is_file():
        return beside
    if any(folder.glob("*.evt")) or any(folder.glob("*/*.evt")):
        raise Unreadable(
            "there are OTF2 event files, but no anchor file (*.otf2), which is written last: was the run killed?"
        )
    return None
