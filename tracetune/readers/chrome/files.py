"""Finds Chrome JSON: one file, or a folder with a file for each rank."""

import re
from pathlib import Path

from tracetune.readers.common.source import Source, stem_of, text_head

_LOOKS_LIKE_EVENTS = re.compile(r'"traceEvents"\s*:|"ph"\s*:')


def locate_chrome(path: Path) -> Source | None:
    if not path.is_dir():
        # The events may come after much else, so any JSON gets its chance.
        return Source(path, stem_of(path)) if re.match(r'\[\s*[{\]]|\{\s*"|\[\s*$', text_head(path)) else None
    files = [file for file in sorted(path.iterdir()) if _LOOKS_LIKE_EVENTS.search(text_head(file))]
    is_one_run = len(files) > 1 and all('"distributedInfo"' in text_head(file) for file in files)
    if is_one_run:
        return Source(files[0], path.name, tuple(files[1:]))
    return None
