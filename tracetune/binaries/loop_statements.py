"""Finds a loop's `for`, `while` or `do` in the source, by its indentation.

Debug information often lacks that line. The branch of a vectorised loop has a line of its body, and that of a
`do … while` has its last line.
"""

import re
from functools import lru_cache
from pathlib import Path

_KEYWORD = re.compile(r"\b(for|while)\s*\(|^[\s\w:]*\bdo\b", re.IGNORECASE)
_LOOP_END = re.compile(r"\s*(\}\s*while\b|end\s*do\b)", re.IGNORECASE)
_NO_STATEMENT = re.compile(r"\s*($|#|//|/\*|\*\s|!|\{\s*$|\w+:\s*$)")  # blank, directive, comment, brace or label
_FARTHEST = 400  # lines


def begins_a_loop(file: str, line: int) -> bool:
    lines = _lines_of(file)
    return 0 < line <= len(lines) and _is_loop_statement(lines[line - 1])


def enclosing_statement(file: str, line: int) -> int | None:
    """The line at which the innermost loop around this line begins. None if there is none, or no such file."""
    lines = _lines_of(file)
    if not 0 < line <= len(lines):
        return None
    if _is_loop_statement(lines[line - 1]):
        return line
    # The end of a loop is indented like its beginning, and its body further.
    indentation = _indentation(lines[line - 1])
    if _LOOP_END.match(lines[line - 1]):
        indentation += 1
    for number in range(line - 1, max(line - _FARTHEST, 0), -1):
        text = lines[number - 1]
        if _NO_STATEMENT.match(text) or _indentation(text) >= indentation:
            continue
        if _is_loop_statement(text):
            return number
        indentation = _indentation(text)
    return None


def _is_loop_statement(text: str) -> bool:
    code = re.split(r"//|/\*", text)[0]
    return bool(_KEYWORD.search(code)) and not _LOOP_END.match(code)


def _indentation(text: str) -> int:
    spaced = text.expandtabs(8)
    return len(spaced) - len(spaced.lstrip())


def _lines_of(file: str) -> list[str]:
    path = Path(file)
    try:
        return _read(path, path.stat().st_mtime_ns) if path.is_file() else []
    except OSError:
        return []


@lru_cache(maxsize=32)
def _read(path: Path, modified: int) -> list[str]:
    """`modified` is only part of the cache's key."""
    return path.read_text(errors="replace").split("\n")
