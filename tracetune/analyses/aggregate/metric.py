"""What a metric is, and how a formula combines several."""

import enum
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tracetune.analyses.aggregate.quantities import Quantity, Seconds
from tracetune.basics.arrays import Array
from tracetune.basics.units import Unit, show

BALANCE_SUFFIX = "_balance"


class Kind(enum.Enum):
    """How a metric's value follows from the sums of its quantities."""

    SUM = enum.auto()
    INCLUSIVE_SUM = enum.auto()  # always includes the callees
    RATIO = enum.auto()
    MEAN_DURATION = enum.auto()
    LONGEST_DURATION = enum.auto()
    SMALLEST = enum.auto()  # these two are of a counter's measurements
    LARGEST = enum.auto()


@dataclass(frozen=True)
class Metric:
    key: str
    label: str
    unit: Unit
    about: str
    amount: Quantity = Seconds()  # noqa: RUF009 (frozen)
    per: Quantity | None = None  # the denominator of a ratio
    kind: Kind = Kind.SUM
    parent: str | None = None  # the key of the metric above it in the metric tree
    balance: bool = False  # if set, the value is the mean over the maximum of the locations' values
    low_is_bad: bool = False
    unit_name: str = ""  # shown after the number, for a counter with a unit of its own
    unavailable: str = ""  # why this trace cannot give it
    relevant: bool = True  # whether it is worth a row in the metric tree
    formula: "Operation | None" = None  # if set, it takes the place of `amount` and `per`
    name: str = ""  # of its column, if that is not the key

    @property
    def column(self) -> str:
        return self.name or self.key

    @property
    def term(self) -> "Term":
        return self.formula or self

    @property
    def quantities(self) -> list[Quantity]:
        """All that must be summed to give its value."""
        quantities = []
        for leaf in leaves_of(self.term):
            quantities.append(leaf.amount)
            if leaf.per is not None:
                quantities.append(leaf.per)
        return quantities

    @property
    def varies_in_time(self) -> bool:
        """Whether it has a value for any stretch of one location's time."""
        leaves = leaves_of(self.term)
        return all(leaf.follows_expansion and not leaf.balance and leaf.amount.has_rows for leaf in leaves)

    @property
    def adds_up(self) -> bool:
        return self.kind in (Kind.SUM, Kind.INCLUSIVE_SUM) and not self.balance

    @property
    def follows_expansion(self) -> bool:
        """Whether it has an exclusive value for an expanded tree node, and an inclusive one for a collapsed node."""
        return self.kind in (Kind.SUM, Kind.RATIO)

    def show(self, value: float | None) -> str:
        text = show(value, self.unit)
        is_number = text[-1:].isalnum()  # and not the sign for an absent value
        if self.unit_name and is_number:
            return f"{text} {self.unit_name}"
        return text


def balance_of(metric: Metric) -> Metric:
    """How evenly the metric is spread over the threads."""
    return replace(
        metric,
        key=metric.key + BALANCE_SUFFIX,
        name=metric.name + BALANCE_SUFFIX if metric.name else "",
        label="Balance",
        unit=Unit.FRACTION,
        unit_name="",
        about=f"{metric.label}: the mean over the maximum, across threads. 100% is even.",
        parent=None,
        balance=True,
    )


@dataclass(frozen=True)
class Constant:
    value: float
    unit: Unit | None  # None for a bare number


@dataclass(frozen=True)
class Operation:
    operator: str  # a key of OPERATORS
    parts: tuple["Term", ...]


# A formula is a tree of operations, whose leaves are metrics and constants.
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
    """The metrics in a term."""
    if isinstance(term, Constant):
        return []
    if isinstance(term, Metric):
        return [term]
    return [leaf for part in term.parts for leaf in leaves_of(part)]


def term_value(term: Term, value_of: Callable[[Metric], Array]) -> Array:
    """Evaluate a term. A result that is no number, such as a quotient by zero, is NaN."""
    if isinstance(term, Constant):
        return np.asarray(term.value, np.float64)
    if isinstance(term, Metric):
        return value_of(term)
    operands = [term_value(part, value_of) for part in term.parts]
    with np.errstate(all="ignore"):
        result = OPERATORS[term.operator](*operands)
    return np.where(np.isfinite(result), result, np.nan)


def value_from_sums(metric: Metric, sums_of: Callable[[Quantity], Array]) -> Array:
    """The metric's values for calls, bursts or pixels, given a way to sum a quantity over each of them."""

    def value_of(leaf: Metric) -> Array:
        if leaf.per is None:
            return sums_of(leaf.amount)
        return ratio(sums_of(leaf.amount), sums_of(leaf.per))

    return term_value(metric.term, value_of)


def ratio(numerators: Array, denominators: Array) -> Array:
    """NaN wherever the denominator is zero."""
    ratios: Array = np.divide(numerators, denominators, out=np.full(numerators.shape, np.nan), where=denominators != 0)
    return ratios
