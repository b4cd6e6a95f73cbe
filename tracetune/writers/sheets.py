"""Result tables as text. Whatever a trace calls its regions, it stays text in a terminal and a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tracetune.basics.errors import FileError
from tracetune.basics.folders import replacing
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import ABSENT

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_WIDEST_PADDING = 90  # one very long name must not push every row's numbers off the screen


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def as_csv(sheet: Sheet, delimiter: str = ",") -> str:
    output = io.StringIO()
    writer = csv.writer(output, delimiter=delimiter, lineterminator="\n")
    writer.writerow(map(_csv_cell, sheet.columns))
    writer.writerows(map(_csv_cell, row) for row in zip(*sheet.columns.values(), strict=True))
    return output.getvalue()


def save(sheet: Sheet, target: Path) -> None:
    """As JSON if the name says so, and otherwise as CSV."""
    text = as_json(sheet.records()) if target.suffix.lower() == ".json" else as_csv(sheet)
    with replacing(target) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(folder, f"cannot be made a folder: {error.strerror}") from error


def as_table(sheet: Sheet) -> str:
    """Numbers to the right, text to the left."""
    is_text = [any(isinstance(value, str) for value in values) for values in sheet.columns.values()]
    return aligned([[key, *shown(sheet, key)] for key in sheet.columns], is_text)


def shown(sheet: Sheet, key: str) -> list[str]:
    show = sheet.shown_as.get(key, lambda value: ", ".join(value) if isinstance(value, list) else str(value))
    return [ABSENT if value is None else show(value) for value in sheet.columns[key]]


def aligned(columns: Sequence[Sequence[str]], to_left: Sequence[bool]) -> str:
    padded = []
    for cells, left in zip(columns, to_left, strict=True):
        texts = [printable(cell) for cell in cells]
        width = min(max(map(len, texts)), _WIDEST_PADDING)
        padded.append([text.ljust(width) if left else text.rjust(width) for text in texts])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*padded, strict=True))


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str):
        return ("'" if value.lstrip(" ").startswith(_FORMULA_STARTS) else "") + printable(value)
    return value
