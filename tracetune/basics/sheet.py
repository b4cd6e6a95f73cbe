"""A result table, on its way to the terminal, a file or a DataFrame."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass
class Sheet:
    """Columns of plain Python values, with None for an absent one."""

    columns: dict[str, list[Any]] = field(default_factory=dict)
    shown_as: dict[str, Callable[[Any], str]] = field(default_factory=dict)  # how to format a column for people
    unavailable: dict[str, str] = field(default_factory=dict)  # why a whole column is absent
    caveats: dict[str, str] = field(default_factory=dict)  # why a column may be inexact

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), []))

    def add(self, key: str, values: list[Any], shown_as: Callable[[Any], str] | None = None) -> None:
        """Adds a column. NaN and infinity become None."""
        self.columns[key] = [
            None if isinstance(value, float) and not math.isfinite(value) else value for value in values
        ]
        if shown_as:
            self.shown_as[key] = shown_as

    @classmethod
    def joined(cls, sheets: Sequence["Sheet"]) -> "Sheet":
        """Puts sheets one under the other. A column that a sheet lacks is absent in its rows."""
        keys = dict.fromkeys(key for sheet in sheets for key in sheet.columns)
        result = cls({key: [] for key in keys})
        for sheet in sheets:
            for key, column in result.columns.items():
                column += sheet.columns.get(key, [None] * len(sheet))
            result.shown_as |= sheet.shown_as
        return result

    def led_by(self, key: str, value: Any) -> "Sheet":
        """Returns the sheet with a first column that has this value in every row."""
        rest = {name: values for name, values in self.columns.items() if name != key}
        return replace(self, columns={key: [value] * len(self), **rest})

    def head(self, count: int | None) -> "Sheet":
        """Returns the first rows, or with None all of them."""
        return replace(self, columns={key: values[:count] for key, values in self.columns.items()})

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*self.columns.values(), strict=True)]
