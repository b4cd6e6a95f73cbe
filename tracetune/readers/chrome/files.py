"""Recognises Chrome JSON: one file, or a folder in which PyTorch has written a file for each rank."""

import re
from pathlib import Path

from tracetune.readers.common.source import Source, stem_of, text_head

_BEGINS_LIKE_JSON = re.compile(r'\[\s*[{\]]|\{\s*"|\[\s*$')
_HAS_EVENTS = re.compile(r'"traceEvents"\s*:|"ph"\s*:')


def locate_chrome(path: Path) -> Source | None:
    if path.is_dir():
        return _locate_ranks(path)
    # The events may come after much other data, so any JSON file is accepted here, and the reader decides.
    if _BEGINS_LIKE_JSON.match(text_head(path)):
        return Source(path, stem_of(path))
    return None


def _locate_ranks(folder: Path) -> Source | None:
    files = [file for file in sorted(folder.iterdir()) if _HAS_EVENTS.search(text_head(file))]
    is_one_run = len(files) > 1 and all('"distributedInfo"' in text_head(file) for file in files)
    if is_one_run:
        return Source(files[0], folder.name, files=tuple(files[1:]))
    return None
