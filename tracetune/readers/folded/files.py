"""Recognises folded stacks."""

import re
from pathlib import Path

from tracetune.readers.common.source import Source, stem_of, text_head

LINE = re.compile(r"(?P<stack>.*\S)[ \t]+(?P<count>[0-9]{1,18}(\.[0-9]*)?)\s*")
_ENDINGS = (".folded", ".collapsed")


def locate_folded(path: Path) -> Source | None:
    lines = [line for line in text_head(path).splitlines()[:50] if line.strip() and not line.startswith("#")]
    whole_lines = lines[:-1] or lines
    has_stacks = any(";" in line for line in lines) or path.suffix in _ENDINGS
    if lines and has_stacks and all(map(LINE.fullmatch, whole_lines)):
        return Source(path, stem_of(path))
    return None
