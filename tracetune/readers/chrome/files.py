"""Recognises Chrome JSON: one file, or a folder with a file for each rank of one run."""

import re
from pathlib import Path
from typing import NamedTuple

from tracetune.readers.common.ranks import are_named_by_rank, differ_only_in_numbers
from tracetune.readers.common.source import Source, entries_of, stem_of, text_head

_BEGINS_LIKE_JSON = re.compile(r'\[\s*[{\]]|\{\s*"|\[\s*$')
_HAS_EVENTS = re.compile(r'"(traceEvents|ph|distributedInfo|deviceProperties|stackFrames|callFrame)"\s*:')
_LONGEST_HEADER_BYTES = 1 << 22
_TAIL_BYTES = 1 << 16
_PYTORCH_NAME = re.compile(r"(?P<worker>.+)\.[0-9]+\.pt\.trace\.json(\.\w+)?")
_RANK = re.compile(r'"distributedInfo"\s*:\s*\{[^{}]*?"rank"\s*:\s*([0-9]+)')
_PID = re.compile(r'"pid"\s*:\s*"?([^",}\s]+)')
_TIME = re.compile(r'"ts"\s*:\s*([0-9]+)(?:[^{}]*?"dur"\s*:\s*([0-9]+))?')
_NAME_OF_A_RUN = re.compile(r"(?i)(?<![a-z])(run|trial|try|rep|test|v|n|np|size|threads|ranks|procs)[-_=. ]?[0-9]")
_LEAST_CLOCK_TIME_US = 10**9  # smaller times are probably counted from the start of each file's own run


class _Glance(NamedTuple):
    """What the two ends of a file show."""

    rank: str | None
    pids: set[str]
    first_us: int
    last_us: int


def locate_chrome(path: Path) -> Source | None:
    if path.is_dir():
        return _locate_ranks(path)
    # The events may come after much other data, so any JSON file is accepted here, and the reader decides.
    head = text_head(path)
    if _BEGINS_LIKE_JSON.match(head):
        return Source(path, stem_of(path), is_doubtful=not _HAS_EVENTS.search(head))
    return None


def worker_of(path: Path) -> str:
    """The files of one process have the same worker. PyTorch's differ in their time, or else in a step's number."""
    if match := _PYTORCH_NAME.fullmatch(path.name):
        return match["worker"]
    head = text_head(path, _LONGEST_HEADER_BYTES)
    rank, pid = _RANK.search(head), _PID.search(head)
    return f"{rank[1]} {pid[1]}" if rank and pid else path.name


def _locate_ranks(folder: Path) -> Source | None:
    entries = [entry for entry in entries_of(folder) if entry.is_file()]
    with_events = [file for file in entries if (source := locate_chrome(file)) and not source.is_doubtful]
    if not with_events:
        return None
    # A file that is named like the others is a rank's too, even if its writer was killed before the first event.
    files = [
        file for file in entries if file in with_events or differ_only_in_numbers([file.name, with_events[0].name])
    ]
    if len(files) > 1 and _are_one_run(files, with_events):
        return Source(with_events[0], folder.name, files=tuple(file for file in files if file != with_events[0]))
    return None


def _are_one_run(files: list[Path], with_events: list[Path]) -> bool:
    names = [file.name for file in files]
    if are_named_by_rank(names):
        return True
    if all(map(_PYTORCH_NAME.fullmatch, names)) and len(set(map(worker_of, files))) == 1:
        return True
    glances = [_glance_at(file) for file in with_events]
    if all(glance.rank is not None for glance in glances):
        return True

    # Processes of one run have different ids, and live at the same time.
    have_own_pids = len(set().union(*(glance.pids for glance in glances))) == sum(len(each.pids) for each in glances)
    overlap = max(glance.first_us for glance in glances) <= min(glance.last_us for glance in glances)
    share_a_clock = min(glance.first_us for glance in glances) > _LEAST_CLOCK_TIME_US
    look_like_parts = differ_only_in_numbers(names) and not _NAME_OF_A_RUN.search(names[0])
    have_events = len(glances) > 1 and all(glance.pids for glance in glances)
    return have_events and have_own_pids and overlap and (share_a_clock or look_like_parts)


def _glance_at(path: Path) -> _Glance:
    text = text_head(path)
    if '"ph"' not in text:
        text = text_head(path, _LONGEST_HEADER_BYTES)
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        text += file.read().decode(errors="replace")  # of a compressed file, this shows nothing
    rank = _RANK.search(text)
    spans = [(int(start[:30]), int(length[:30] or 0)) for start, length in _TIME.findall(text)]
    starts = [start for start, _ in spans]
    # Metadata often have the time 0 among times on a real clock.
    first = min((start for start in starts if start > _LEAST_CLOCK_TIME_US), default=min(starts, default=0))
    return _Glance(rank[1] if rank else None, set(_PID.findall(text)), first, max(map(sum, spans), default=0))
