"""What a metric is."""

import enum
from dataclasses import dataclass

from tracetune.analyses.quantities import Quantity, Seconds
from tracetune.basics.units import Unit, show


class Kind(enum.Enum):
    SUM = enum.auto()
    INCLUSIVE_SUM = enum.auto()
    RATIO = enum.auto()
    MEAN_DURATION = enum.auto()
    LONGEST_DURATION = enum.auto()


@dataclass(frozen=True)
class Metric:
    key: str
    label: str
    unit: Unit
    about: str
    amount: Quantity = Seconds()  # noqa: RUF009 (frozen)
    per: Quantity | None = None
    kind: Kind = Kind.SUM
    parent: str | None = None
    balance: bool = False  # the mean over the maximum, across locations, of the above
    low_is_bad: bool = False
    unit_name: str = ""
    unavailable: str = ""  # why this trace cannot give it
    relevant: bool = True  # whether it is worth a row in the metric tree

    @property
    def adds_up(self) -> bool:
        return self.kind in (Kind.SUM, Kind.INCLUSIVE_SUM) and not self.balance

    @property
    def follows_expansion(self) -> bool:
        """Whether it has an exclusive and an inclusive value. The others always span whole calls."""
        return self.kind in (Kind.SUM, Kind.RATIO)

    def show(self, value: float | None) -> str:
        text = show(value, self.unit)
        return f"{text} {self.unit_name}" if self.unit_name and text[-1:].isalnum() else text
