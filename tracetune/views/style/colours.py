"""A region's colour: the same in every run, with reds kept for MPI and golds for OpenMP."""

import colorsys
import re
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.traces.codes import Activity

_PROGRAM = (
    *(0x4C8FE0, 0x3DB58A, 0x9A7BE0, 0x45B8D6, 0x8CC152, 0x5C6BC9, 0x2A8F8F),
    *(0xB99CEB, 0x86B6EE, 0x4F9A55, 0x7FD3BE, 0x7857B8, 0x2F6FA8, 0xB4CF6B),
)
_MPI_FAMILIES = [
    (re.compile("init|finalize", re.IGNORECASE), (0xB98080, 0x9C6464)),
    (re.compile("wait|test|probe", re.IGNORECASE), (0xF2776B, 0xF59386, 0xE8685A)),
    (re.compile("send|recv", re.IGNORECASE), (0xB52B35, 0xFF9E9E, 0x8F2229, 0xF0605F)),
    (re.compile(""), (0xDE3F46, 0xA8323E, 0xEE5C6E, 0xC9504A, 0x86222F)),
]
_FAMILIES = {
    Activity.OPENMP: (0xE9B23C, 0xF2CC6B, 0xCF9526, 0xF5DC96, 0xB8872E),
    Activity.THREADS: (0xC9A66B, 0xDDC08F),
    Activity.ONE_SIDED: (0xD9719F, 0xE79ABD, 0xB85483),
    Activity.ACCELERATOR_API: (0xEE9A4D, 0xF5B97F, 0xD47F30, 0xF8CFA6),
    Activity.IO: (0xA5805F, 0xC2A183, 0x866347),
    Activity.OVERHEAD: (0x6B7280,),
    Activity.IDLE: (0xA9B2BF,),
}


PATTERN_COLOURS = (  # in the order of Pattern
    *(0xE5484D, 0xF08A5D, 0xB5542F, 0xF2A0A4, 0xD6409F),
    *(0x8E4EC6, 0x3E63DD, 0x12A594, 0x46A758, 0x00A2C7, 0x8D8D86, 0xCBA9EA, 0xA3B5F2),
    *(0xE9B23C, 0xB8872E, 0x866347),
)


def activity_colour(activity: Activity) -> int:
    if activity in (Activity.MPI, Activity.MPI_IO):
        return _MPI_FAMILIES[-1][1][0]
    return _FAMILIES.get(activity, _PROGRAM[1:] if activity is Activity.DEVICE else _PROGRAM)[0]


class RegionColours:
    def __init__(self) -> None:
        self._colours: dict[str, int] = {}
        self.chosen: dict[str, int] = {}  # by the user

    def add(self, names: Sequence[tuple[str, Activity]]) -> None:
        """For one run. The earliest names get the most distinct colours, and a name keeps the one that it has."""
        uses = Counter(self._colours[name] for name, _ in names if name in self._colours)
        for name, activity in names:
            if name not in self._colours:
                colour = min(_family(name, activity), key=uses.__getitem__)
                self._colours[name] = _varied(colour, name) if uses[colour] else colour
                uses[colour] += 1

    def of(self, name: str) -> int:
        """As 0xRRGGBB."""
        return self.chosen.get(name, self._colours[name])

    def channels(self, names: list[str]) -> Array:
        """[name, red green blue]; after the names come the wait patterns."""
        colours = [*map(self.of, names), *PATTERN_COLOURS]
        return np.array([[colour >> shift & 0xFF for shift in (16, 8, 0)] for colour in colours])


def _family(name: str, activity: Activity) -> tuple[int, ...]:
    if activity in (Activity.MPI, Activity.MPI_IO):
        return next(colours for pattern, colours in _MPI_FAMILIES if pattern.search(name))
    return _FAMILIES.get(activity, _PROGRAM)


def _varied(colour: int, name: str) -> int:
    """A lighter or darker shade, for when a family has run out."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*((colour >> shift & 0xFF) / 255 for shift in (16, 8, 0)))
    lightness = min(max(lightness + (zlib.crc32(name.encode()) % 25 - 12) / 100, 0.3), 0.8)
    red, green, blue = (round(255 * each) for each in colorsys.hls_to_rgb(hue, lightness, saturation))
    return red << 16 | green << 8 | blue
