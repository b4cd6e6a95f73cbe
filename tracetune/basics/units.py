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
    """A point in time, with the digits that tell it from one `resolution` later.

    Its unit is the one that suits `largest`, so that the labels of one axis agree.
    """
    scale, name = _scale_for(max(abs(seconds if largest is None else largest), resolution), _TIME_SCALES)
    decimals = max(0, math.ceil(-math.log10(resolution / scale) - 1e-9))
    return f"{seconds / scale:.{decimals}f} {name}"


def show_interval(start: float, end: float) -> str:
    resolution = (end - start) / 100 or 1e-9
    return f"{show_moment(start, resolution, end).split()[0]} – {show_moment(end, resolution)}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def _scale_for(size: float, scales: list[tuple[float, str]]) -> tuple[float, str]:
    return next((scale for scale in scales if size >= scale[0] * 0.9995), scales[-1])


def _scaled(value: float, scales: list[tuple[float, str]]) -> str:
    scale, name = _scale_for(abs(value), scales)
    return f"{_three_digits(value / scale)} {name}"


def _three_digits(value: float) -> str:
    size = abs(value)
    if size < 0.9995:
        return f"{value:.3g}"
    return f"{value:,.{0 if size >= 99.95 else 1 if size >= 9.995 else 2}f}"
