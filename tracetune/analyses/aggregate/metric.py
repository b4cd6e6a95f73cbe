"""What a metric is, and how a formula combines several."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tracetune.analyses.aggregate.quantities import Quantity, Seconds
from tracetune.basics.arrays import Array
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
    formula: "Operation | None" = None  # that combines other metrics; it then has no amount of its own
    name: str = ""  # of its column, if that is not the key

    @property
    def column(self) -> str:
        return self.name or self.key

    @property
    def varies_in_time(self) -> bool:
        """Whether it has a value for any stretch of one location's time."""
        return all(
            leaf.follows_expansion and not leaf.balance and leaf.amount.has_rows
            for leaf in leaves_of(self.formula or self)
        )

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


@dataclass(frozen=True)
class Constant:
    value: float
    unit: Unit | None


@dataclass(frozen=True)
class Operation:
    operator: str
    parts: tuple["Term", ...]


Term = Metric | Constant | Operation

OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "log": np.log,
    "log10": np.log10,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}


def leaves_of(term: Term) -> list[Metric]:
    if isinstance(term, Operation):
        return [leaf for part in term.parts for leaf in leaves_of(part)]
    return [term] if isinstance(term, Metric) else []


def term_value(term: Term, value_of: Callable[[Metric], Array]) -> Array:
    """What has no value, such as a quotient by zero, is NaN."""
    if not isinstance(term, Operation):
        return value_of(term) if isinstance(term, Metric) else np.asarray(term.value, np.float64)
    parts = [term_value(part, value_of) for part in term.parts]
    with np.errstate(all="ignore"):
        result = OPERATORS[term.operator](*parts)
    return np.where(np.isfinite(result), result, np.nan)


def value_from_sums(metric: Metric, sums_of: Callable[[Quantity], Array]) -> Array:
    """A ratio is always one of sums, whatever they were summed over."""

    def value_of(leaf: Metric) -> Array:
        amount = sums_of(leaf.amount)
        if leaf.per is None:
            return amount
        per = sums_of(leaf.per)
        ratios: Array = np.divide(amount, per, out=np.full(amount.shape, np.nan), where=per != 0)
        return ratios

    return term_value(metric.formula or metric, value_of)
