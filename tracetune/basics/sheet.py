"""A result table, on its way to the terminal, a file or a DataFrame."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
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

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*self.columns.values(), strict=True)]
