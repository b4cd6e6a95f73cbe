"""What follows from a formula's shape: its unit, and whether its values add up."""

from tracetune.analyses.aggregate.metric import Constant, Kind, Metric, Term, leaves_of
from tracetune.basics.units import Unit

_KEEP_THE_UNIT = ("+", "-", "min", "max", "abs")


def adds_up(term: Term) -> bool:
    """Whether the value of a whole is the sum of its parts' values: true of `time - 2 * mpi_time`, not of a ratio."""
    if isinstance(term, Constant):
        return False
    if isinstance(term, Metric):
        return term.kind is Kind.SUM and not term.balance
    if term.operator in ("+", "-"):
        return all(adds_up(part) for part in term.parts)
    if term.operator == "*":
        left, right = term.parts
        return (adds_up(left) and _is_constant(right)) or (_is_constant(left) and adds_up(right))
    if term.operator == "/":
        numerator, denominator = term.parts
        return adds_up(numerator) and _is_constant(denominator)
    return False


def unit_of(term: Term) -> Unit | None:
    """None stands for a bare number. A unit without a name of its own, such as bytes per second, is a COUNT."""
    if isinstance(term, Constant | Metric):
        return term.unit
    part_units = [unit_of(part) for part in term.parts]
    units = [unit for unit in part_units if unit]
    if not units:
        return None
    if term.operator in _KEEP_THE_UNIT:
        return units[0] if len(set(units)) == 1 else None
    if term.operator == "*" and len(units) == 1 and units[0] is not Unit.FRACTION:
        return units[0]
    if term.operator == "/":
        numerator, denominator = part_units
        # `mpi_time / time` is a share, but `time / 1ms` counts milliseconds.
        if numerator is Unit.SECONDS and denominator is Unit.SECONDS and not _is_constant(term.parts[1]):
            return Unit.FRACTION
        if numerator in (Unit.SECONDS, Unit.BYTES) and denominator in (None, Unit.COUNT):
            return numerator
    return Unit.COUNT


def _is_constant(term: Term) -> bool:
    return not leaves_of(term)
