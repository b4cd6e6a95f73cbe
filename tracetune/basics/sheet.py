"""A result table, on its way to the terminal, a file or a DataFrame."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass
class Sheet:
    """Columns of plain Python values, with None for an absent one."""

    columns: dict[str, list[Any]] = field(default_factory=dict)
    shown_as: dict[str, Callable[[Any], str]] = field(default_factory=dict)  # for people; others print as they are
    unavailable: dict[str, str] = field(default_factory=dict)  # why a whole column is absent
    caveats: dict[str, str] = field(default_factory=dict)  # why one may be off

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), []))

    def add(self, key: str, values: list[Any], shown_as: Callable[[Any], str] | None = None) -> None:
        self.columns[key] = [None if isinstance(each, float) and not math.isfinite(each) else each for each in values]
        if shown_as:
            self.shown_as[key] = shown_as

    @classmethod
    def joined(cls, sheets: Sequence["Sheet"]) -> "Sheet":
        """One under the other, with every column that any has."""
        keys = dict.fromkeys(key for sheet in sheets for key in sheet.columns)
        columns = {key: [each for one in sheets for each in one.columns.get(key, [None] * len(one))] for key in keys}
        return cls(columns, {key: show for sheet in sheets for key, show in sheet.shown_as.items()})

    def led_by(self, key: str, value: Any) -> "Sheet":
        rest = {name: values for name, values in self.columns.items() if name != key}
        return replace(self, columns={key: [value] * len(self), **rest})

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*self.columns.values(), strict=True)]
