"""Numbers as people read them."""

import enum
import math

ABSENT = "–"


class Unit(enum.Enum):
    SECONDS = enum.auto()
    BYTES = enum.auto()
    COUNT = enum.auto()
    FRACTION = enum.auto()
    RATIO = enum.auto()


_TIME_SCALES = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"), (1e-12, "ps")]
_BYTE_SCALES = [(2.0**40, "TiB"), (2.0**30, "GiB"), (2.0**20, "MiB"), (2.0**10, "KiB"), (1.0, "B")]
_COUNT_SCALES = [(1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M")]


def show(value: float | None, unit: Unit) -> str:
    if value is None or not math.isfinite(value):
        return ABSENT
    if unit is Unit.FRACTION:
        return f"{value:.1%}"
    if unit is Unit.RATIO:
        return f"{value:.2f}"
    if unit is Unit.SECONDS:
        return _scaled(value, _TIME_SCALES) if value else "0 s"
    if unit is Unit.BYTES:
        return _scaled(value, _BYTE_SCALES) if abs(value) >= 1024 else f"{value:.4g} B"
    if abs(value) >= 1e7:
        return _scaled(value, _COUNT_SCALES)
    return f"{value:,.0f}" if value == round(value) else _three_digits(value)


def show_moment(seconds: float, resolution: float, largest: float | None = None) -> str:
    """Formats a point in time, with enough digits to tell it from one that is `resolution` later.

    Its unit is the one that suits `largest`, so that the labels of one axis agree.
    """
    if largest is None:
        largest = seconds
    scale, name = _scale_for(max(abs(largest), resolution), _TIME_SCALES)
    decimals = max(0, math.ceil(-math.log10(resolution / scale) - 1e-9))
    return f"{seconds / scale:.{decimals}f} {name}"


def show_interval(start: float, end: float) -> str:
    """Formats two points in time with one unit, as in "244.100 – 244.300 ms"."""
    resolution = (end - start) / 100 or 1e-9
    start_without_unit = show_moment(start, resolution, largest=end).split()[0]
    return f"{start_without_unit} – {show_moment(end, resolution)}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Returns "1 rank", "2 ranks" or "2,048 processes"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"


def _scale_for(size: float, scales: list[tuple[float, str]]) -> tuple[float, str]:
    """Returns the largest scale at which the size, rounded to three digits, is at least 1."""
    for scale, name in scales:
        if size >= scale * 0.9995:
            return scale, name
    return scales[-1]


def _scaled(value: float, scales: list[tuple[float, str]]) -> str:
    scale, name = _scale_for(abs(value), scales)
    return f"{_three_digits(value / scale)} {name}"


def _three_digits(value: float) -> str:
    size = abs(value)
    if size < 0.9995:
        return f"{value:.3g}"
    if size < 9.995:
        return f"{value:,.2f}"
    if size < 99.95:
        return f"{value:,.1f}"
    return f"{value:,.0f}"
