"""Tables of results as aligned text, CSV or JSON.

Names come from traces and may hold anything, so they are escaped: none can steer a terminal, or run as a formula in a
spreadsheet.
"""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tracetune.basics.errors import FileError
from tracetune.basics.names import short_names, short_path_texts
from tracetune.basics.sheet import Sheet
from tracetune.basics.units import ABSENT
from tracetune.overwriting import writing_output

# Control characters, and those that change the direction of text.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NAME_COLUMNS = ("callpath", "region", "function")
_WIDEST_PADDING = 90  # one very long name must not push every row's numbers off the screen


def printable(text: str) -> str:
    """The text with its control characters written as escapes, such as \\x1b."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def as_csv(sheet: Sheet, delimiter: str = ",") -> str:
    output = io.StringIO()
    writer = csv.writer(output, delimiter=delimiter, lineterminator="\n")
    writer.writerow(map(_csv_cell, sheet.columns))
    for row in zip(*sheet.columns.values(), strict=True):
        writer.writerow(map(_csv_cell, row))
    return output.getvalue()


def save(sheet: Sheet, target: Path) -> None:
    """Writes JSON if the name says so, and otherwise CSV."""
    text = as_json(sheet.records()) if _is_json(target) else as_csv(sheet)
    with writing_output(target) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")


def heading(sheet: Sheet, target: Path) -> str:
    """What the saved table begins with, whatever its rows are."""
    if _is_json(target):
        return as_json([dict.fromkeys(sheet.columns)]).partition("null")[0]
    return as_csv(Sheet({key: [] for key in sheet.columns}))


def _is_json(target: Path) -> bool:
    return target.suffix.lower() == ".json"


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(folder, f"cannot be made a folder: {error.strerror}") from error


def as_table(sheet: Sheet) -> str:
    """Aligns numbers to the right, and text to the left. An inlined function is marked after its name."""
    sheet = _with_inlined_marked(_with_short_names(sheet))
    is_text = [any(isinstance(value, str) for value in values) for values in sheet.columns.values()]
    columns = [[key, *shown(sheet, key)] for key in sheet.columns]
    return aligned(columns, is_text)


def _with_short_names(sheet: Sheet) -> Sheet:
    columns = dict(sheet.columns)
    for key in columns.keys() & {*_NAME_COLUMNS, "kernel"}:
        names = list({name for name in columns[key] if isinstance(name, str)})
        short = dict(zip(names, short_path_texts(names), strict=True)) if key == "callpath" else short_names(names)
        columns[key] = [short.get(name, name) for name in columns[key]]
    return replace(sheet, columns=columns)


def _with_inlined_marked(sheet: Sheet) -> Sheet:
    names = next((key for key in _NAME_COLUMNS if key in sheet.columns), None)
    if names is None or "inlined" not in sheet.columns:
        return sheet
    columns = dict(sheet.columns)
    rows = zip(columns[names], columns.pop("inlined"), strict=True)
    columns[names] = [f"{name} (inlined)" if is_inlined else name for name, is_inlined in rows]
    return replace(sheet, columns=columns)


def shown(sheet: Sheet, key: str) -> list[str]:
    """The cells of one column as they are shown to a reader."""
    show = sheet.shown_as.get(key, _plain_text)
    return [ABSENT if value is None else show(value) for value in sheet.columns[key]]


def aligned(columns: Sequence[Sequence[str]], to_left: Sequence[bool]) -> str:
    padded_columns = [_padded(cells, is_left) for cells, is_left in zip(columns, to_left, strict=True)]
    lines = ["  ".join(row).rstrip() for row in zip(*padded_columns, strict=True)]
    return "".join(f"{line}\n" for line in lines)


def _padded(cells: Sequence[str], to_left: bool) -> list[str]:
    texts = [printable(cell) for cell in cells]
    width = min(max(map(len, texts)), _WIDEST_PADDING)
    return [text.ljust(width) if to_left else text.rjust(width) for text in texts]


def _plain_text(value: Any) -> str:
    return ", ".join(value) if isinstance(value, list) else str(value)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    if value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{printable(value)}"  # after an apostrophe, a spreadsheet takes the cell as text
    return printable(value)
